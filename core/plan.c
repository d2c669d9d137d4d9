/* Planning a program for one set of input shapes: inferring, evaluating and preparing its steps. */
#include "session.h"

/* Chains that compute shapes stay far below this; masks and tables need not be kept. */
#define MAX_EVALUATED_BYTES 16384

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

static TenonStatus connect_step(Plan *plan, size_t at, Frame *frame, Packs *packs)
{
    const Step *step = &plan->program->steps[at];
    Call *call = &plan->steps[at].call;

    plan->steps[at].scratch_offset = NO_OFFSET;
    TENON_TRY(call_init(call, step->node, packs));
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

static TenonStatus work_ahead(PlannedStep *step)
{
    Call *call = &step->call;

    step->timing = STEP_DEFERRED;
    if (!call_can_infer(call, 0))
        return TENON_OK;
    TENON_TRY(call_infer(call));

    step->timing = STEP_INFERRED;
    if (!call_can_evaluate(call) || (call_n_output_bytes(call) > MAX_EVALUATED_BYTES &&
                                     !node_has_trait(call->node, TENON_VIEW)))
        return has_known_outputs(call) ? TENON_OK : prepare_step(step);
    TENON_TRY(prepare_step(step));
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
        if (slot->is_open)
            value_forget_shape(&slot->value);
    }
    return TENON_OK;
}

TenonStatus plan_new(Frame *frame, const Program *program, Packs *packs,
                     const TenonValue *const *given, Plan **out_plan)
{
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    g_autoptr(GArray) parts = plan->parts = parts_new();

    plan->program = program;
    plan->steps = g_new0(PlannedStep, program->n_steps);
    plan->slots = g_new0(PlannedSlot, program->n_slots);
    for (size_t i = 0; i < program->n_slots; i++) {
        Value *value = &plan->slots[i].value;

        value_init(value);
        plan->slots[i].offset = NO_OFFSET;
        plan->slots[i].root = i;
        plan->slots[i].last_use = program->slots[i].last_use;
        TENON_TRY(i < program->n_given
                      ? value_set_type_and_shape(value, given[i])
                      : value_set_type(value, program->slots[i].operand->pub.type));
    }
    for (size_t at = 0; at < program->n_steps; at++) {
        TENON_TRY(connect_step(plan, at, frame, packs));
        TENON_TRY(plan_step(plan, at));
    }
    plan->parts = NULL;
    if (frame->session->reuses_memory)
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
    g_free(plan->steps);
    g_free(plan->slots);
    g_free(plan);
}

bool plan_fits(const Plan *plan, const TenonValue *const *given)
{
    for (size_t i = 0; i < plan->program->n_given; i++)
        if (!shapes_equal(&plan->slots[i].value.pub, given[i]))
            return false;
    return true;
}

void plan_bind(Plan *plan, char *arena)
{
    if (plan->arena == arena)
        return;
    plan->arena = arena;
    for (size_t i = 0; i < plan->program->n_slots; i++)
        if (plan->slots[i].offset != NO_OFFSET)
            plan->slots[i].value.pub.data = arena + plan->slots[i].offset;
    for (size_t at = 0; at < plan->program->n_steps; at++)
        if (plan->steps[at].scratch_offset != NO_OFFSET)
            plan->steps[at].call.pub.scratch = arena + plan->steps[at].scratch_offset;
}
