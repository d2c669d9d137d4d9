/* The scheduler: runs a graph's steps in order, on the plan for its inputs' shapes. */
#include <time.h>

#include "session.h"

Frame *frame_for(TenonSession *session, const Program *program)
{
    if (session->frames[program->number])
        return session->frames[program->number];

    Frame *frame = session->frames[program->number] = g_new0(Frame, 1);

    frame->session = session;
    frame->program = program;
    frame->given = g_new0(const TenonValue *, program->n_given);
    frame->states = g_new0(void *, program->n_steps);
    frame->outputs = g_new(Value, program->graph->pub.n_outputs);
    for (size_t i = 0; i < program->graph->pub.n_outputs; i++)
        value_init(&frame->outputs[i]);
    return frame;
}

void frame_free(Frame *frame)
{
    for (size_t i = 0; i < MAX_PLANS; i++)
        g_clear_pointer(&frame->plans[i], plan_free);
    for (size_t i = 0; i < frame->program->graph->pub.n_outputs; i++)
        value_clear(&frame->outputs[i]);
    owner_unref(frame->arena);
    region_clear(&frame->state_memory);
    g_free(frame->outputs);
    g_free(frame->states);
    g_free(frame->given);
    g_free(frame);
}

TenonStatus frame_plan(Frame *frame)
{
    size_t at = 0;

    while (at < MAX_PLANS - 1 && frame->plans[at] && !plan_fits(frame->plans[at], frame->given))
        at++;

    Plan *plan = frame->plans[at];

    if (!plan || !plan_fits(plan, frame->given)) {
        TENON_TRY(
            plan_new(frame, frame->program, frame->session->model->packs, frame->given, &plan));

        TenonStatus status = frame->session->reuses_memory ? plan_place(plan) : TENON_OK;

        if (status != TENON_OK) {
            plan_free(plan);
            return status;
        }
        g_clear_pointer(&frame->plans[at], plan_free);
    }
    memmove(frame->plans + 1, frame->plans, at * sizeof *frame->plans);
    frame->plans[0] = plan;
    return TENON_OK;
}

TenonStatus check_input(const Operand *input, const TenonValue *value)
{
    const TenonValue *type = input->pub.type;
    TenonStatus status = !types_equal(type, value)    ? TENON_TYPE_MISMATCH
                         : !shapes_agree(type, value) ? TENON_SHAPE_MISMATCH
                                                      : TENON_OK;

    if (status == TENON_OK)
        return TENON_OK;
    return fail(status, "input '%s' must be %s, but is %s", input->pub.name,
                type_describe(type, input->store->symbols), type_describe(value, NULL));
}

TenonStatus frame_hold(const Frame *frame, Value *value, const TenonValue *source)
{
    TENON_TRY(value_borrow(value, source));
    return owner_holds(frame->arena, value->pub.data, 1) ? value_copy_content(value) : TENON_OK;
}

static TenonStatus grow_arena(Frame *frame, size_t n_bytes)
{
    if (n_bytes <= (frame->arena ? frame->arena->n_bytes : 0))
        return TENON_OK;
    owner_unref(frame->arena);
    frame->arena = owner_new_pages(n_bytes);
    return frame->arena ? TENON_OK : TENON_OUT_OF_MEMORY;
}

static TenonStatus begin_run(Frame *frame, Plan *plan)
{
    /* An input that nothing reads may be a mere type. */
    for (size_t i = 0; i < frame->program->n_given; i++)
        if (frame->program->slots[i].operand->pub.n_users > 0)
            TENON_TRY(frame_hold(frame, &plan->slots[i].value, frame->given[i]));
    for (size_t i = 0; i < frame->program->graph->pub.n_outputs; i++)
        value_drop_content(&frame->outputs[i]);
    TENON_TRY(grow_arena(frame, plan->arena_size));
    if (frame->arena)
        plan_bind(plan, frame->arena->bytes);
    return TENON_OK;
}

/* The shape stays: a later step may read that alone. */
static void release(PlannedSlot *slot)
{
    if (slot->offset == NO_OFFSET && !slot->is_kept)
        value_drop_content(&slot->value);
}

static TenonStatus run_step(Plan *plan, size_t at)
{
    const Step *step = &plan->program->steps[at];
    Call *call = &plan->steps[at].call;

    for (size_t i = 0; i < call->pub.n_outputs; i++)
        if (call->outputs[i] && plan->slots[step->writes[i]].is_open)
            value_forget_shape(call->outputs[i]);
    if (plan->steps[at].timing == STEP_DEFERRED) {
        TENON_TRY(call_infer(call));
        TENON_TRY(call_prepare(call));
    }
    return call_run(call);
}

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static TenonStatus observe_step(const TenonSession *session, Plan *plan, size_t at)
{
    double start = seconds_now();

    TENON_TRY(run_step(plan, at));

    TenonEvent event = {sizeof event, &plan->steps[at].call.pub, start, seconds_now() - start};

    return error_explain(session->observer(session->observer_context, &event));
}

static TenonStatus check_cancelled(const TenonSession *session)
{
    return session->is_cancelled ? fail(TENON_CANCELLED, "the run was cancelled") : TENON_OK;
}

static TenonStatus run_steps(const TenonSession *session, Plan *plan)
{
    const Program *program = plan->program;

    TENON_TRY(check_cancelled(session));
    for (size_t at = 0; at < program->n_steps; at++) {
        const Step *step = &program->steps[at];

        if (plan->steps[at].timing != STEP_EVALUATED) {
            TENON_TRY(node_blame(step->node, session->observer ? observe_step(session, plan, at)
                                                               : run_step(plan, at)));
            TENON_TRY(check_cancelled(session));
        }
        for (size_t slot = step->first_to_die; slot != NO_SLOT;
             slot = program->slots[slot].next_to_die)
            release(&plan->slots[slot]);
    }
    return TENON_OK;
}

static TenonStatus collect_outputs(Frame *frame, const Plan *plan)
{
    const Graph *graph = frame->program->graph;

    for (size_t i = 0; i < graph->pub.n_outputs; i++) {
        size_t slot = frame->program->output_slots[i];
        const TenonValue *result =
            slot == NO_SLOT ? &graph->exit->inputs[i]->constant.pub : &plan->slots[slot].value.pub;

        /* What is neither owned nor in the arena is the caller's input, which may not last. */
        TENON_TRY(owner_holds(frame->arena, result->data, 1)
                      ? value_borrow(&frame->outputs[i], result)
                      : value_assign(&frame->outputs[i], result));
    }
    return TENON_OK;
}

TenonStatus frame_run(Frame *frame)
{
    TENON_TRY(frame_plan(frame));

    Plan *plan = frame->plans[0];
    const Program *program = frame->program;
    TenonStatus status = begin_run(frame, plan);

    if (status == TENON_OK)
        status = run_steps(frame->session, plan);
    if (status == TENON_OK)
        status = collect_outputs(frame, plan);

    for (size_t slot = 0; slot < program->n_slots; slot++)
        if (status != TENON_OK || program->slots[slot].last_use == program->n_steps)
            release(&plan->slots[slot]);
    return status;
}

void *call_session_state(TenonCall *pub, size_t n_bytes)
{
    Call *call = CALL(pub);

    /* A pure node that is folded has no session, and runs only once. */
    if (!call->frame)
        return call_alloc(pub, 1, n_bytes);

    void **state = &call->frame->states[call->step];

    if (!*state)
        *state = region_alloc(&call->frame->state_memory, 1, n_bytes);
    return *state;
}

TenonStatus call_check_cancelled(const TenonCall *call)
{
    return CALL(call)->frame ? check_cancelled(CALL(call)->frame->session) : TENON_OK;
}
