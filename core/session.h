/* Running a model: a session, and its frame for each of the model's graphs. */
#pragma once

#include "buffer.h"
#include "model.h"
#include "plan.h"
#include "platform.h"

/* Plans that a frame remembers; the least recently used gives way. */
#define MAX_PLANS 8

typedef struct Runner Runner;

/* These two are in the order of their options' choices. */
typedef enum { EXECUTOR_AUTO, EXECUTOR_LINEAR, EXECUTOR_DATAFLOW } Executor;
typedef enum { CHECK_OFF, CHECK_NAN, CHECK_NAN_OR_INF } Check;

typedef enum { SESSION_IDLE, SESSION_BUSY, SESSION_CANCELLED } SessionPhase;

typedef struct {
    void *bytes;
    Region *memory;
} StepMemory;

struct Frame {
    TenonSession *session;
    const Program *program;
    const TenonValue **given; /* for the caller to fill: inputs, then captures */
    size_t *pitches;          /* likewise: of those, then what it would like for the outputs */
    Plan *plans[MAX_PLANS];   /* the latest first */
    Plan *largest;            /* for `max_shape`; it never runs */
    TenonOwner *arena;        /* one for all plans, since only one runs at a time */
    Value *outputs;
    StepMemory *step_memory; /* see tenon_alloc_per_session() */
    bool has_run;
};

typedef struct {
    guint input, output;
    const TenonValue *initial; /* or NULL */
    bool is_fresh;             /* no run has succeeded since it was reset */
    Value value, next;
    TenonOwner *spare; /* the bytes of the value before, and of the next */
} State;

typedef struct {
    Buffer buffer;
    Value view; /* what the frame is given for a scattered buffer */
    TenonOwner *gathered;
    State *state;  /* or NULL */
    Value largest; /* from `max_shape`; else of unknown rank */
} Input;

typedef struct {
    Buffer buffer;
    bool has_strides;
    bool is_state;
    bool is_direct; /* this run makes it in its buffer */
    Value type;     /* for tenon_session_output_type() */
} Output;

struct TenonSession {
    TenonModel *model;
    Frame **frames; /* by program number, each made when first needed */
    size_t n_inputs, n_outputs, n_states;
    Input *inputs;
    Output *outputs;
    State *states;
    bool has_outputs;

    Team team;
    Executor executor;
    Reuse reuse;
    Budget *budget;
    char *host_arena; /* or NULL */
    size_t n_host_bytes;
    atomic_size_t n_host_bytes_taken;

    _Atomic SessionPhase phase;
    size_t timeout_ms;
    double deadline; /* of the run, or 0 */
    Runner *_Atomic runner;

    Check check;
    TenonObserver observer;
    void *observer_context;
    pthread_mutex_t observer_lock;
};

static inline Frame *top_frame(const TenonSession *session)
{
    return session->frames[0];
}

/* session.c */

/* One thread's hold on a session, with the session's budget and float mode. Starts zeroed. */
typedef struct {
    TenonSession *session;
    Budget *callers_budget;
    uint64_t callers_float_mode;
} Turn;

/* Marks the session as busy, or fails with BUSY. */
TenonStatus session_claim(TenonSession *session);

/* The first takes over a claim, perhaps another thread's; the second makes its own. */
Turn turn_take_over(TenonSession *session);
TenonStatus turn_begin(Turn *turn, TenonSession *session);
void turn_end(Turn *turn);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Turn, turn_end)

/* During a turn. */
TenonStatus session_run(TenonSession *session);

/* Fails if the run is cancelled or overdue. Any thread. */
static inline TenonStatus session_check_stopped(const TenonSession *session)
{
    if (session->phase == SESSION_CANCELLED)
        return fail(TENON_CANCELLED, "the run was cancelled");
    if (session->deadline > 0 && platform_seconds() > session->deadline)
        return fail(TENON_TIMED_OUT, "the run took more than %zu ms", session->timeout_ms);
    return TENON_OK;
}

void session_destroy(TenonSession *session);

/* async.c: ends the session's thread. False if that is the caller, which then destroys the session
 * once its callback returns. */
bool runner_close(TenonSession *session);

/* binding.c: the host's buffers, before planning, before the run and after it. */

TenonStatus bindings_give(TenonSession *session);
TenonStatus bindings_aim(TenonSession *session);
TenonStatus bindings_deliver(TenonSession *session);

/* state.c: likewise for state, which changes only in the last. */

TenonStatus states_init(TenonSession *session, const char *const *options);
void states_clear(TenonSession *session);
TenonStatus states_give(TenonSession *session);
TenonStatus states_aim(TenonSession *session);
TenonStatus states_stage(TenonSession *session);

/* Commits what is staged if @status is OK, else drops it. Yields @status. */
TenonStatus states_finish(TenonSession *session, TenonStatus status);

/* Copies the elements of @source. */
TenonStatus state_set(TenonSession *session, State *state, const Buffer *source);

/* session_memory.c */

/* Reads `memory_limit` and makes the budget. */
TenonStatus session_limit_memory(TenonSession *session, const char *const *options);

/* Reads `max_shape` and plans for it. */
TenonStatus session_plan_largest(TenonSession *session, const char *const *options);

/* Plans if the model alone settles the inputs' shapes. */
TenonStatus session_plan_ahead(TenonSession *session);

/* Fails if an input that is given is above its `max_shape`. */
TenonStatus session_check_largest(const TenonSession *session);

/* Makes the frame's arena large enough for its latest plan. */
TenonStatus frame_reserve_arena(Frame *frame);

/* Whether a run of @frame may overwrite the byte at @address. */
bool frame_overwrites(const Frame *frame, const void *address);

/* observe.c */

/* Runs a step, and shows it to the observer and the check. */
TenonStatus observe_step(Frame *frame, size_t at);

/* Fails if @value, called @what and @name, holds a number that the `check` option forbids. */
TenonStatus check_numbers(Check check, const TenonValue *value, const char *what, const char *name);

/* executor.c */

/* Places a new plan, for the executor that it starts on. */
TenonStatus executor_place(const Frame *frame, Plan *plan);

/* Before the arena is reserved: lets `auto` begin a trial. */
void executor_consider(Frame *frame);

/* Runs the steps of the latest plan. */
TenonStatus executor_run(Frame *frame);
void trial_free(Trial *trial);

/* frame.c */

Frame *frame_for(TenonSession *session, const Program *program);
void frame_free(Frame *frame);

/* Drops the plans that ran, the arena and the outputs. */
void frame_trim(Frame *frame);

/* Makes plans[0] the plan for the shapes in frame->given. */
TenonStatus frame_plan(Frame *frame);

/* Runs plans[0] on frame->given, which may be the frame's own former outputs, and sets
 * frame->outputs. */
TenonStatus frame_run(Frame *frame);

/* The parts of a run: the bare step; that with its observer, blame and stop; and all in order. */
TenonStatus plan_run_step(Plan *plan, size_t at);
TenonStatus frame_run_step(Frame *frame, size_t at);
TenonStatus frame_run_linear(Frame *frame);

/* Lets go of a slot's content, unless the arena or the plan holds it. */
void slot_release(PlannedSlot *slot);

/* Fails unless @value has the type that @input has, and a shape that it allows. */
TenonStatus check_input(const Operand *input, const TenonValue *value);

/* Likewise for @operand, called @what and @name. */
TenonStatus check_value(const Operand *operand, const TenonValue *value, const char *what,
                        const char *name);

/* For the host table. */
void *call_alloc_per_session(TenonCall *call, size_t n_bytes);
TenonStatus call_check_cancelled(const TenonCall *call);
