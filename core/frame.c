/* One graph within a session: its plans, and a run of its steps on the plan for the inputs. */
#include "allowance.h"
#include "session.h"

Frame *frame_for(TenonSession *session, const Program *program)
{
    if (session->frames[program->number])
        return session->frames[program->number];

    Frame *frame = session->frames[program->number] = g_new0(Frame, 1);
    size_t n_outputs = program->graph->pub.n_outputs;

    frame->session = session;
    frame->program = program;
    frame->given = g_new0(const TenonValue *, program->n_given);
    frame->pitches = g_new0(size_t, program->n_given + n_outputs);
    frame->step_memory = g_new0(StepMemory, program->n_steps);
    frame->outputs = g_new(Value, n_outputs);
    for (size_t i = 0; i < n_outputs; i++)
        value_init(&frame->outputs[i]);
    return frame;
}

void frame_trim(Frame *frame)
{
    for (size_t i = 0; i < MAX_PLANS; i++)
        g_clear_pointer(&frame->plans[i], plan_free);
    for (size_t i = 0; i < frame->program->graph->pub.n_outputs; i++)
        value_clear(&frame->outputs[i]);
    g_clear_pointer(&frame->arena, owner_unref);
    frame->has_run = false;
}

void frame_free(Frame *frame)
{
    frame_trim(frame);
    g_clear_pointer(&frame->largest, plan_free);
    for (size_t at = 0; at < frame->program->n_steps; at++)
        region_clear(&frame->step_memory[at].memory);
    g_free(frame->outputs);
    g_free(frame->step_memory);
    g_free(frame->pitches);
    g_free(frame->given);
    g_free(frame);
}

static TenonStatus make_plan(Frame *frame, Plan **out_plan)
{
    g_autoptr(Plan) plan = NULL;

    TENON_TRY(plan_new(frame, &plan));
    TENON_TRY(executor_place(frame, plan));
    plan_find_aimable(plan);
    *out_plan = g_steal_pointer(&plan);
    return TENON_OK;
}

/* Plans have an allowance in place of the session's budget, whose limit would else depend on which
 * of them are remembered. Those of subgraphs that are made on the way share it. */
static TenonStatus make_plan_within_allowance(Frame *frame, Plan **out_plan)
{
    if (allowance_at_hand())
        return make_plan(frame, out_plan);

    const Store *store = frame->program->graph->store;
    g_auto(Allowance) allowance = allowance_begin(store->runtime, store->n_model_bytes);

    for (size_t i = 0; i < frame->program->n_given; i++)
        if (frame->given[i]->data)
            allowance_raise(&allowance, tenon_tensor_n_bytes(frame->given[i]));
    return allowance_explain(&allowance, make_plan(frame, out_plan), "planning");
}

TenonStatus frame_plan(Frame *frame)
{
    size_t at = 0;

    while (at < MAX_PLANS && frame->plans[at] && !plan_fits(frame->plans[at], frame))
        at++;

    Plan *plan = at < MAX_PLANS ? frame->plans[at] : NULL;

    if (!plan) {
        TENON_TRY(make_plan_within_allowance(frame, &plan));
        at = MIN(at, MAX_PLANS - 1);
        g_clear_pointer(&frame->plans[at], plan_free);
    }
    for (; at > 0; at--)
        frame->plans[at] = frame->plans[at - 1];
    frame->plans[0] = plan;
    return TENON_OK;
}

/* value_borrow(), with a short cut for what steady runs meet: other bytes of the same shape. */
static TenonStatus borrow(Value *value, const TenonValue *source)
{
    TenonValue *held = &value->pub;

    if (!is_numeric_tensor(source) || !source->data || source->owner || source->pitch != 0 ||
        held->owner || held->n_elements == 0 || held->dtype != source->dtype ||
        !shapes_equal(held, source))
        return value_borrow(value, source);
    held->data = source->data;
    return TENON_OK;
}

static TenonStatus hold_given(const Frame *frame, Value *value, size_t index)
{
    TENON_TRY(borrow(value, frame->given[index]));
    value->pub.pitch = frame->pitches[index];
    return frame_overwrites(frame, value->pub.data) ? value_copy_content(value) : TENON_OK;
}

static TenonStatus begin_run(Frame *frame, Plan *plan)
{
    /* An input that nothing reads may be a mere type. */
    for (size_t i = 0; i < frame->program->n_given; i++)
        if (frame->program->slots[i].operand->pub.n_users > 0)
            TENON_TRY(hold_given(frame, &plan->slots[i].value, i));
    for (size_t i = 0; i < frame->program->graph->pub.n_outputs; i++)
        value_drop_content(&frame->outputs[i]);
    executor_consider(frame);
    TENON_TRY(frame_reserve_arena(frame));
    if (frame->arena)
        plan_bind(plan, frame->arena->bytes);
    return session_check_stopped(frame->session);
}

/* The shape stays: a later step may read that alone. */
void slot_release(PlannedSlot *slot)
{
    if (slot->offset == NO_OFFSET && !slot->is_kept)
        value_drop_content(&slot->value);
}

TenonStatus plan_run_step(Plan *plan, size_t at)
{
    const Step *step = &plan->program->steps[at];
    Call *call = &plan->steps[at].call;

    for (size_t i = 0; plan->steps[at].has_open_outputs && i < call->pub.n_outputs; i++)
        if (call->outputs[i] && plan->slots[step->writes[i]].is_open)
            value_forget_shape(call->outputs[i]);
    if (plan->steps[at].timing == STEP_DEFERRED) {
        TENON_TRY(call_infer(call));
        TENON_TRY(call_prepare(call));
    }
    return call_run(call);
}

TenonStatus frame_run_step(Frame *frame, size_t at)
{
    const TenonSession *session = frame->session;
    TenonStatus status = session->observer || session->check != CHECK_OFF
                             ? observe_step(frame, at)
                             : plan_run_step(frame->plans[0], at);

    if (status != TENON_OK)
        return node_blame(frame->program->steps[at].node, status);
    return session_check_stopped(session);
}

TenonStatus frame_run_linear(Frame *frame)
{
    const Program *program = frame->program;
    Plan *plan = frame->plans[0];
    bool checks = frame->session->check != CHECK_OFF;

    for (size_t at = 0; at < program->n_steps; at++) {
        if (plan->steps[at].timing != STEP_EVALUATED || checks)
            TENON_TRY(frame_run_step(frame, at));
        for (size_t slot = program->steps[at].first_to_die; slot != NO_SLOT;
             slot = program->slots[slot].next_to_die)
            slot_release(&plan->slots[slot]);
    }
    return TENON_OK;
}

static TenonStatus collect_output(Frame *frame, const Plan *plan, size_t index)
{
    size_t slot = frame->program->output_slots[index];
    Value *output = &frame->outputs[index];

    if (slot == NO_SLOT)
        return value_assign(output, &frame->program->graph->exit->inputs[index]->constant.pub);

    const TenonValue *result = &plan->slots[slot].value.pub;

    if (result->pitch != 0) /* it lies in the host's buffer */
        return value_set_type_and_shape(output, result);
    /* What is neither owned nor placed is the caller's input, which may not last. */
    return plan->slots[plan_root_of(plan, slot)].offset != NO_OFFSET ? borrow(output, result)
                                                                     : value_assign(output, result);
}

TenonStatus frame_run(Frame *frame)
{
    Plan *plan = frame->plans[0];
    const Program *program = frame->program;
    TenonStatus status = begin_run(frame, plan);

    if (status == TENON_OK)
        status = executor_run(frame);
    for (size_t i = 0; status == TENON_OK && i < program->graph->pub.n_outputs; i++)
        status = collect_output(frame, plan, i);

    for (size_t slot = 0; slot < program->n_slots; slot++)
        if (status != TENON_OK || program->slots[slot].last_use == program->n_steps)
            slot_release(&plan->slots[slot]);
    return status;
}

void *call_alloc_per_session(TenonCall *pub, size_t n_bytes)
{
    Call *call = CALL(pub);

    /* A pure node that is folded has no session, and runs only once. */
    if (!call->frame)
        return call_alloc(pub, 1, n_bytes);

    StepMemory *kept = &call->frame->step_memory[call->step];

    if (!kept->bytes) {
        region_clear(&kept->memory);
        kept->bytes = region_alloc(&kept->memory, 1, n_bytes);
    }
    return kept->bytes;
}

TenonStatus call_check_cancelled(const TenonCall *call)
{
    return CALL(call)->frame ? session_check_stopped(CALL(call)->frame->session) : TENON_OK;
}
