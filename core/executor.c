/* Choosing a plan's executor. For `auto`, a plan with branches is timed in the host's own runs, in
 * rounds that alternate between the two, linear first. Each has its own places in the arena. */
#include <math.h>

#include "flow.h"
#include "session.h"

#define MAX_CRITICAL_SHARE 0.85  /* above it, too little could run side by side */
#define MIN_SECONDS 10e-6        /* a shorter run is over before a second thread has helped */
#define MAX_TIME_RATIO 0.95      /* dataflow must win by this much, since it takes more memory */
#define HOPELESS_RATIO 1.2       /* further rounds would not make up for that */
#define MIN_ROUND_SECONDS 500e-6 /* time enough for sleeping workers to wake */

enum { N_ROUNDS = 4, MIN_ROUND_RUNS = 4 };

struct Trial {
    size_t *offsets; /* of the slots, then of the scratch, for the executor that is resting */
    Flow *flow;      /* while that is dataflow */
    size_t linear_arena_size;
    unsigned round, n_runs;
    double round_seconds, least_seconds[2]; /* linear, dataflow */
};

void trial_free(Trial *trial)
{
    g_clear_pointer(&trial->flow, flow_free);
    g_free(trial->offsets);
    g_free(trial);
}

#define SWAP(a, b)                                                                                 \
    do {                                                                                           \
        __auto_type swapped = (a);                                                                 \
        (a) = (b);                                                                                 \
        (b) = swapped;                                                                             \
    } while (0)

static void swap_places(Plan *plan, size_t *offsets)
{
    for (size_t slot = 0; slot < plan->program->n_slots; slot++, offsets++)
        SWAP(plan->slots[slot].offset, *offsets);
    for (size_t at = 0; at < plan->program->n_steps; at++, offsets++)
        SWAP(plan->steps[at].scratch_offset, *offsets);
    plan->arena = NULL;
}

static TenonStatus place_tightly(const Frame *frame, Plan *plan)
{
    TENON_TRY(plan_place(plan, frame->session->reuse, false));
    if (frame->largest && plan->arena_size > frame->largest->arena_size)
        plan_place_like(plan, frame->largest);
    return TENON_OK;
}

/* Keeps branches apart if that takes at most @max_bytes; else some will wait for others' bytes. */
static TenonStatus place_for_dataflow(const Frame *frame, Plan *plan, size_t max_bytes)
{
    if (frame->largest)
        max_bytes = frame->largest->arena_size;
    if (plan_place(plan, frame->session->reuse, true) != TENON_OK || plan->arena_size > max_bytes)
        TENON_TRY(place_tightly(frame, plan));
    plan->flow = flow_new(plan);
    return TENON_OK;
}

TenonStatus executor_place(const Frame *frame, Plan *plan)
{
    return frame->session->executor == EXECUTOR_DATAFLOW
               ? place_for_dataflow(frame, plan, MAX_BYTES)
               : place_tightly(frame, plan);
}

static void begin_trial(const Frame *frame, Plan *plan)
{
    const TenonSession *session = frame->session;
    size_t n_offsets = plan->program->n_slots + plan->program->n_steps, n_bytes = plan->arena_size;
    bool is_confined = session->host_arena || session->budget->max_bytes < SIZE_MAX;
    Trial *trial = plan->trial = g_new(Trial, 1);

    *trial =
        (Trial){g_new(size_t, n_offsets), NULL, n_bytes, .least_seconds = {INFINITY, INFINITY}};
    for (size_t i = 0; i < n_offsets; i++)
        trial->offsets[i] = NO_OFFSET;
    swap_places(plan, trial->offsets);
    /* It has been placed tightly before, so this cannot fail. */
    (void)place_for_dataflow(frame, plan,
                             is_confined ? n_bytes : n_bytes + n_bytes / 4 + (1 << 20));
    swap_places(plan, trial->offsets);
    SWAP(plan->flow, trial->flow);
    plan->arena_size = MAX(plan->arena_size, n_bytes);
}

void executor_consider(Frame *frame)
{
    Plan *plan = frame->plans[0];

    /* A frame's first plan is likely to stay, and later runs of it then allocate nothing. Any other
     * must come up again first: where each run has new shapes, a trial would never end. */
    if (frame->session->executor != EXECUTOR_AUTO || plan->is_considered)
        return;
    plan->is_considered = plan->has_run || !frame->has_run;
    plan->has_run = frame->has_run = true;
    if (plan->is_considered && plan_critical_share(plan) <= MAX_CRITICAL_SHARE)
        begin_trial(frame, plan);
}

static bool is_hopeless(const Trial *trial)
{
    double linear = trial->least_seconds[0], dataflow = trial->least_seconds[1];

    return linear < MIN_SECONDS || (trial->round > 0 && dataflow > HOPELESS_RATIO * linear);
}

static bool is_round_over(const Trial *trial)
{
    if (trial->round_seconds < MIN_ROUND_SECONDS)
        return trial->n_runs >= MIN_ROUND_RUNS && trial->least_seconds[0] < MIN_SECONDS;
    /* The first run of a round meets cold caches. */
    return trial->n_runs >= (is_hopeless(trial) ? 2 : MIN_ROUND_RUNS);
}

static void end_round(Plan *plan)
{
    Trial *trial = plan->trial;
    bool has_won = trial->least_seconds[1] <= MAX_TIME_RATIO * trial->least_seconds[0];
    bool is_over = is_hopeless(trial) || ++trial->round == N_ROUNDS;
    bool wants_dataflow = is_over ? has_won : !plan->flow;

    trial->n_runs = 0;
    trial->round_seconds = 0;
    if (wants_dataflow != (plan->flow != NULL)) {
        swap_places(plan, trial->offsets);
        SWAP(plan->flow, trial->flow);
    }
    if (is_over && !wants_dataflow)
        plan->arena_size = trial->linear_arena_size;
    if (is_over)
        g_clear_pointer(&plan->trial, trial_free);
}

static TenonStatus run_steps(Frame *frame)
{
    return frame->plans[0]->flow ? frame_run_dataflow(frame) : frame_run_linear(frame);
}

TenonStatus executor_run(Frame *frame)
{
    Plan *plan = frame->plans[0];
    Trial *trial = plan->trial;

    if (!trial || frame->session->observer)
        return run_steps(frame);

    double start = platform_seconds();

    TENON_TRY(run_steps(frame));

    double seconds = platform_seconds() - start, *least = &trial->least_seconds[plan->flow != NULL];

    *least = MIN(*least, seconds);
    trial->round_seconds += seconds;
    trial->n_runs++;
    if (is_round_over(trial))
        end_round(plan);
    return TENON_OK;
}

const char *tenon_session_executor(const TenonSession *session)
{
    const Plan *plan = top_frame(session)->plans[0];

    return (plan ? plan->flow != NULL : session->executor == EXECUTOR_DATAFLOW) ? "dataflow"
                                                                                : "linear";
}
