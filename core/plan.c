/* Planning a program for one set of input shapes: inferring, evaluating and preparing its steps. */
#include "flow.h"
#include "session.h"

/* Chains that compute shapes stay far below this; masks and tables need not be kept. */
#define MAX_EVALUATED_BYTES 16384
#define MAX_EVALUATED_WORK (1 << 22)

static TenonStatus connect_step(Plan *plan, size_t at, Frame *frame)
{
    const Step *step = &plan->program->steps[at];
    Call *call = &plan->steps[at].call;

    plan->steps[at].scratch_offset = NO_OFFSET;
    TENON_TRY(call_init(call, step->node, frame->session->model->packs));
    call->team = &frame->session->team;
    call->pub.n_workers = call->team->n_helpers + 1;
    call->frame = frame;
    call->plan = plan;
    call->step = at;
    for (size_t i = 0; i < call->pub.n_inputs; i++)
        if (step->reads[i] != NO_SLOT)
            call->inputs[i] = &plan->slots[step->reads[i]].value.pub;
    for (size_t i = 0; i < call->pub.n_outputs; i++)
        if (step->writes[i] != NO_SLOT)
            call->outputs[i] = &plan->slots[step->writes[i]].value;
    return TENON_OK;
}

static bool has_known_outputs(const Call *call)
{
    for (size_t i = 0; i < call->pub.n_outputs; i++)
        if (call->outputs[i] && !tenon_shape_is_known(&call->outputs[i]->pub))
            return false;
    return true;
}

static TenonStatus prepare_step(PlannedStep *step)
{
    step->timing = STEP_PREPARED;
    return call_prepare(&step->call);
}

/* What is left for the run has its timeout and its memory limit. */
static bool is_cheap(const Call *call)
{
    const Budget *allowance = allowance_at_hand();

    if (node_has_trait(call->node, TENON_VIEW))
        return true;
    return call_n_output_bytes(call) <= MAX_EVALUATED_BYTES &&
           call_work(call) <= MAX_EVALUATED_WORK &&
           !(allowance && allowance->n_bytes > allowance->max_bytes / 4);
}

static TenonStatus work_ahead(PlannedStep *step)
{
    Call *call = &step->call;

    step->timing = STEP_DEFERRED;
    if (!call_can_infer(call, 0))
        return TENON_OK;
    TENON_TRY(call_infer(call));

    step->timing = STEP_INFERRED;
    if (!call_can_evaluate(call) || !is_cheap(call))
        return has_known_outputs(call) ? TENON_OK : prepare_step(step);
    TENON_TRY(prepare_step(step));
    if (!is_cheap(call))
        return TENON_OK;
    step->timing = STEP_EVALUATED;
    return call_run(call);
}

static TenonStatus plan_step(Plan *plan, size_t at)
{
    const Step *step = &plan->program->steps[at];

    TENON_TRY(node_blame(step->node, work_ahead(&plan->steps[at])));
    for (size_t i = 0; i < step->node->pub.n_outputs; i++) {
        if (step->writes[i] == NO_SLOT)
            continue;

        PlannedSlot *slot = &plan->slots[step->writes[i]];

        slot->is_kept = plan->steps[at].timing == STEP_EVALUATED;
        slot->is_open = !slot->is_kept && !tenon_shape_is_known(&slot->value.pub);
        plan->steps[at].has_open_outputs |= slot->is_open;
        if (slot->is_open)
            value_forget_shape(&slot->value);
    }
    return TENON_OK;
}

/* Gives output @index the pitch that the host's buffer has, if all that touch it can do with one.
 */
static void pitch_output(Plan *plan, size_t index)
{
    const Program *program = plan->program;
    size_t slot = program->output_slots[index], pitch = plan->pitches[program->n_given + index];

    if (pitch == 0 || slot == NO_SLOT || slot < program->n_given ||
        program->slots[slot].needs_dense)
        return;

    size_t maker = program->slots[slot].maker, port = 0;
    const Step *step = &program->steps[maker];
    TenonTensor *output = &plan->slots[slot].value.pub;

    for (size_t i = 0; i < program->graph->pub.n_outputs; i++)
        if (i != index && program->output_slots[i] == slot)
            return;
    for (size_t at = maker; at < program->n_steps; at++)
        for (size_t i = 0; i < program->steps[at].n_reads; i++)
            if (program->steps[at].reads[i] == slot && plan->steps[at].timing == STEP_PREPARED)
                return;
    while (step->writes[port] != slot)
        port++;
    if (plan->steps[maker].timing == STEP_INFERRED && !node_has_trait(step->node, TENON_VIEW) &&
        (node_output_flags(step->node, port) & TENON_PORT_PITCHED) &&
        pitch >= tenon_tensor_pitch(output))
        output->pitch = pitch;
}

TenonStatus plan_new(Frame *frame, Plan **out_plan)
{
    const Program *program = frame->program;
    size_t n_outputs = program->graph->pub.n_outputs;
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    g_autoptr(GArray) parts = plan->parts = parts_new();

    plan->program = program;
    plan->steps = g_new0(PlannedStep, program->n_steps);
    plan->slots = g_new0(PlannedSlot, program->n_slots);
    plan->pitches = g_memdup2(frame->pitches, (program->n_given + n_outputs) * sizeof(size_t));
    for (size_t i = 0; i < program->n_slots; i++) {
        Value *value = &plan->slots[i].value;

        value_init(value);
        plan->slots[i].offset = NO_OFFSET;
        plan->slots[i].root = i;
        plan->slots[i].last_use = program->slots[i].last_use;
        TENON_TRY(i < program->n_given
                      ? value_set_type_and_shape(value, frame->given[i])
                      : value_set_type(value, program->slots[i].operand->pub.type));
        value->pub.pitch = i < program->n_given ? plan->pitches[i] : 0;
    }
    for (size_t at = 0; at < program->n_steps; at++) {
        TENON_TRY(connect_step(plan, at, frame));
        TENON_TRY(plan_step(plan, at));
    }
    plan->parts = NULL;
    for (size_t i = 0; i < n_outputs && frame->session->reuse != REUSE_NONE; i++)
        pitch_output(plan, i);
    if (frame->session->reuse == REUSE_ANY)
        plan_embed_parts(plan, parts);
    for (size_t at = 0; at < program->n_steps; at++)
        if (plan->steps[at].timing == STEP_INFERRED)
            TENON_TRY(node_blame(program->steps[at].node, prepare_step(&plan->steps[at])));
    *out_plan = g_steal_pointer(&plan);
    return TENON_OK;
}

void plan_free(Plan *plan)
{
    for (size_t at = 0; at < plan->program->n_steps; at++)
        call_clear(&plan->steps[at].call);
    for (size_t i = 0; i < plan->program->n_slots; i++)
        value_clear(&plan->slots[i].value);
    g_clear_pointer(&plan->flow, flow_free);
    g_clear_pointer(&plan->trial, trial_free);
    g_free(plan->aimable);
    g_free(plan->pitches);
    g_free(plan->steps);
    g_free(plan->slots);
    g_free(plan);
}

bool plan_fits(const Plan *plan, const Frame *frame)
{
    const Program *program = plan->program;

    for (size_t i = 0; i < program->n_given; i++)
        if (!shapes_equal(&plan->slots[i].value.pub, frame->given[i]))
            return false;
    for (size_t i = 0; i < program->n_given + program->graph->pub.n_outputs; i++)
        if (plan->pitches[i] != frame->pitches[i])
            return false;
    return true;
}

const TenonValue *plan_output(const Plan *plan, size_t index)
{
    size_t slot = plan->program->output_slots[index];

    if (slot == NO_SLOT)
        return plan->program->graph->pub.outputs[index]->type;
    return plan->slots[slot].is_open ? NULL : &plan->slots[slot].value.pub;
}

void plan_find_aimable(Plan *plan)
{
    const size_t *slots = plan->program->output_slots;
    size_t n_outputs = plan->program->graph->pub.n_outputs;
    g_autofree size_t *n_within = g_new0(size_t, plan->program->n_slots);

    plan->aimable = g_new(size_t, n_outputs);
    for (size_t i = 0; i < n_outputs; i++)
        if (slots[i] != NO_SLOT)
            n_within[plan_root_of(plan, slots[i])]++;
    for (size_t i = 0; i < n_outputs; i++) {
        size_t root = slots[i] == NO_SLOT ? NO_SLOT : plan_root_of(plan, slots[i]);
        bool is_aimable = root != NO_SLOT && plan->slots[root].offset != NO_OFFSET &&
                          n_within[root] == 1 && plan_output(plan, i) &&
                          tenon_tensor_n_bytes(plan_output(plan, i)) ==
                              tenon_tensor_n_bytes(&plan->slots[root].value.pub);

        plan->aimable[i] = is_aimable ? root : NO_SLOT;
    }
}

bool plan_aim(Plan *plan, size_t index, void *target)
{
    size_t root = plan->aimable[index];

    if (root != NO_SLOT && plan->slots[root].target != target) {
        plan->slots[root].target = target;
        plan->arena = NULL;
    }
    return root != NO_SLOT && target;
}

void plan_bind(Plan *plan, char *arena)
{
    if (plan->arena == arena)
        return;
    plan->arena = arena;
    for (PlannedSlot *slot = plan->slots; slot < plan->slots + plan->program->n_slots; slot++) {
        char *target = plan->slots[slot->root].target;

        if (slot->offset != NO_OFFSET)
            slot->value.pub.data = target ? target + slot->offset_in_root : arena + slot->offset;
    }
    for (size_t at = 0; at < plan->program->n_steps; at++)
        if (plan->steps[at].scratch_offset != NO_OFFSET)
            plan->steps[at].call.pub.scratch = arena + plan->steps[at].scratch_offset;
}
