/* The dataflow executor: what each step of a plan must wait for, and a run that keeps to no more
 * order than that. */
#pragma once

#include "plan.h"

struct Flow {
    guint *first_follower; /* for each step and one more, where its followers begin */
    guint *followers;      /* the steps that wait for it */
    guint *n_needs;        /* for each step, how many it waits for */
    guint *n_readers;      /* for each slot that a run must release; else 0 */

    /* In a run. */
    atomic_uint *n_unmet, *n_unread; /* the two above, counting down */
    atomic_uint *ready;              /* a queue of steps, each plus one; 0 while it is unfilled */
};

/* flow.c */

/* For @plan as it is placed now. */
Flow *flow_new(const Plan *plan);
void flow_free(Flow *flow);

/* A guess at the least share of a linear run's time that any number of threads would need. */
double plan_critical_share(const Plan *plan);

/* dataflow.c: runs the latest plan by its flow. */
TenonStatus frame_run_dataflow(Frame *frame);
