/* Running independent steps side by side.
 *
 * A lane is a thread that runs ready steps; it follows its own branch while it can, whose operands
 * are in its cache. No lane waits for work. One that finds none goes back to the pool, where it can
 * help the loops of the steps that still run, and the last hands what is left to the caller. */
#include "flow.h"
#include "session.h"

/* How often a lane may in turn call for further lanes, which costs it stack. */
#define MAX_FORK_DEPTH 4

typedef struct {
    Frame *frame;
    Flow *flow;
    atomic_bool has_failed;
    atomic_uint head, tail; /* of flow->ready */
    atomic_size_t n_lanes;  /* at work, or about to be */
} Dataflow;

typedef struct {
    Dataflow *run;
    unsigned depth;
} Fork;

static TenonStatus fork_lanes(Dataflow *run, unsigned depth);

static void push(Dataflow *run, size_t at)
{
    if (at != NO_STEP)
        run->flow->ready[run->tail++] = (guint)at + 1;
}

static size_t pop(Dataflow *run)
{
    for (guint head = run->head; head < run->tail;) {
        guint entry = run->flow->ready[head];

        if (entry == 0)
            break;
        if (atomic_compare_exchange_weak(&run->head, &head, head + 1))
            return entry - 1;
    }
    return NO_STEP;
}

static size_t n_ready(const Dataflow *run)
{
    guint head = run->head;

    return run->tail - head;
}

/* Runs step *@at, and sets that to the first follower that it makes ready, or NO_STEP. */
static TenonStatus advance(Dataflow *run, size_t *at)
{
    Flow *flow = run->flow;
    const Step *step = &run->frame->program->steps[*at];
    guint first = flow->first_follower[*at], end = flow->first_follower[*at + 1];

    TENON_TRY(frame_run_step(run->frame, *at));
    for (size_t i = 0; i < step->n_reads; i++) {
        size_t slot = step->reads[i];

        if (slot != NO_SLOT && flow->n_readers[slot] > 0 && --flow->n_unread[slot] == 0)
            slot_release(&run->frame->plans[0]->slots[slot]);
    }
    *at = NO_STEP;
    for (guint i = first; i < end; i++) {
        guint follower = flow->followers[i];

        if (flow->n_needs[follower] > 1 && --flow->n_unmet[follower] > 0)
            continue;
        if (*at == NO_STEP)
            *at = follower;
        else
            push(run, follower);
    }
    return TENON_OK;
}

static TenonStatus drain(Dataflow *run, unsigned depth)
{
    size_t n_threads = run->frame->session->team.n_helpers + 1;

    for (size_t at = pop(run); at != NO_STEP && !run->has_failed;) {
        TENON_TRY(advance(run, &at));

        size_t n_lanes = run->n_lanes;

        if (n_lanes == 1) {
            push(run, at);
            break;
        }
        if (n_lanes < n_threads && depth < MAX_FORK_DEPTH && n_ready(run) + (at != NO_STEP) > 1) {
            push(run, at);
            return fork_lanes(run, depth + 1);
        }
        if (at == NO_STEP)
            at = pop(run);
    }
    return TENON_OK;
}

static TenonStatus lane(void *context, G_GNUC_UNUSED size_t begin, G_GNUC_UNUSED size_t end,
                        G_GNUC_UNUSED size_t worker)
{
    const Fork *fork = context;
    Budget *budget = budget_enter(fork->run->frame->session->budget);
    TenonStatus status = drain(fork->run, fork->depth);

    budget_enter(budget);
    if (status != TENON_OK)
        fork->run->has_failed = true;
    fork->run->n_lanes--;
    return status;
}

/* A lane that calls this gives its place to the first of the new ones meanwhile. */
static TenonStatus fork_lanes(Dataflow *run, unsigned depth)
{
    const Team *team = &run->frame->session->team;
    size_t n_wanted = n_ready(run), n_lanes = CLAMP(n_wanted, 1, team->n_helpers + 1);

    run->n_lanes += n_lanes - (depth > 0);

    TenonStatus status = pool_parallel_for(team, n_lanes, 1, lane, &(Fork){run, depth});

    run->n_lanes += depth > 0;
    return status;
}

TenonStatus frame_run_dataflow(Frame *frame)
{
    const Program *program = frame->program;
    Plan *plan = frame->plans[0];
    Flow *flow = plan->flow;
    Dataflow run = {frame, flow};

    for (size_t slot = 0; slot < program->n_slots; slot++)
        atomic_store_explicit(&flow->n_unread[slot], flow->n_readers[slot], memory_order_relaxed);
    for (size_t at = 0; at < program->n_steps; at++) {
        atomic_store_explicit(&flow->n_unmet[at], flow->n_needs[at], memory_order_relaxed);
        atomic_store_explicit(&flow->ready[at], 0, memory_order_relaxed);
    }
    for (size_t at = 0; at < program->n_steps; at++)
        if (flow->n_needs[at] == 0 && plan->steps[at].timing != STEP_EVALUATED)
            push(&run, at);

    while (n_ready(&run) > 0) {
        if (n_ready(&run) > 1 && frame->session->team.n_helpers > 0) {
            TENON_TRY(fork_lanes(&run, 0));
            continue;
        }

        size_t at = pop(&run);

        TENON_TRY(advance(&run, &at));
        push(&run, at);
    }
    for (size_t slot = 0; slot < program->n_slots; slot++)
        if (program->slots[slot].last_use < program->n_steps)
            slot_release(&plan->slots[slot]);
    return TENON_OK;
}
