/* The call that an operator under test gets in place of Tenon's, with a host table of its own. */
#pragma once

#include "conform/guard.h"
#include "conform/probe.h"

/* The call->state and call->plan that Tenon keeps for a probe. */
typedef struct {
    const Probe *probe;
    const void *state;
} ProbeState;

typedef struct {
    const void *plan;
    size_t n_scratch_bytes;
} ProbePlan;

/* The operator's view of an input or output. */
typedef struct {
    TenonValue value;
    Guarded *data; /* where `run` finds its elements, if not where Tenon has them */
} Mirror;

typedef struct {
    TenonCall pub;
    TenonCall *real;
    const Probe *probe;
    Mirror *inputs, *outputs;
    GPtrArray *buffers; /* of Guarded: freed with the proxy */
    GPtrArray *lasting; /* of Guarded: what `create` or `prepare` allocates; else NULL */
    size_t n_scratch_bytes;
    bool is_rehearsal; /* an `infer` whose shapes are only held against the real ones */
} Proxy;

void proxy_init(Proxy *proxy, TenonCall *real);

/* Checks the guarded buffers too. */
void proxy_clear(Proxy *proxy);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Proxy, proxy_clear)

/* Guarded bytes that last as long as @proxy, or NULL if there is no room. */
Guarded *proxy_guard(Proxy *proxy, size_t n_bytes, size_t alignment, const char *name);

/* staging.c */

/* Gives the `pitched` ports a pitch, in that variant. */
void stage_pitches(Proxy *proxy);

/* Moves output @index, which has its shape and data, to guarded and poisoned memory. */
void stage_output(Proxy *proxy, size_t index);

/* Runs the operator on guarded copies of its buffers, in the variant asked for, and checks them. */
TenonStatus stage_and_run(Proxy *proxy);
