/* If: runs one of two subgraphs, or becomes one of them when the condition is a constant. */
#include "common/container.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/control/control.h"
#include "std_ops/control/subgraph.h"

/* Indexed by the condition. */
static const char *const branch_names[] = {"else_branch", "then_branch"};

static const TenonGraph *branch(const TenonCall *call, bool condition)
{
    return tenon_attr(call, branch_names[condition])->graph;
}

static const TenonValue *branch_type(const TenonCall *call, bool condition, size_t output)
{
    return branch(call, condition)->outputs[output]->type;
}

static bool condition_holds(const TenonCall *call)
{
    return *(const uint8_t *)call->inputs[0]->data != 0;
}

static TenonStatus if_infer_types(TenonCall *call)
{
    for (int condition = 0; condition < 2; condition++) {
        TENON_TRY(require_subgraph(call, branch_names[condition], 0, 0, call->n_outputs));
        TENON_TRY(tenon_subgraph_infer(call, branch(call, condition), NULL, NULL));
    }
    for (size_t i = 0; i < call->n_outputs; i++) {
        const TenonValue *a = branch_type(call, true, i), *b = branch_type(call, false, i);
        TenonValue type = type_of(a->kind == TENON_OPTIONAL ? a : b);

        TENON_TRY(require_one_type(call, i, a, b));
        TENON_TRY(tenon_set_type(call, i, &type));
    }
    return TENON_OK;
}

static TenonStatus if_infer(TenonCall *call)
{
    TENON_TRY(require_scalar(call, 0, "the condition"));
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(
            set_shared_shape(call, i, branch_type(call, true, i), branch_type(call, false, i)));
    return TENON_OK;
}

static TenonStatus if_expand(TenonCall *call, TenonGraph *patch)
{
    if (!tenon_input_is_constant(call, 0) || call->inputs[0]->n_elements != 1)
        return TENON_DECLINED;

    bool condition = condition_holds(call);
    TenonOperand **results = tenon_alloc(call, call->n_outputs, sizeof *results);

    if (!results)
        return TENON_OUT_OF_MEMORY;
    tenon_graph_inline(patch, branch(call, condition), NULL, results);
    for (size_t i = 0; i < call->n_outputs; i++) {
        if (call->outputs[i] && call->outputs[i]->kind != branch_type(call, condition, i)->kind)
            results[i] = APPLY(patch, "Optional", results[i]);
        lower_output(call, patch, i, results[i]);
    }
    return TENON_OK;
}

static TenonStatus if_create(TenonCall *call)
{
    const TenonGraph **branches = tenon_alloc(call, 2, sizeof *branches);

    if (!branches)
        return TENON_OUT_OF_MEMORY;
    branches[false] = branch(call, false);
    branches[true] = branch(call, true);
    call->state = branches;
    return TENON_OK;
}

static TenonStatus if_prepare(TenonCall *call)
{
    return tenon_reserve_scratch(call, call->n_outputs, sizeof(TenonValue *), NULL);
}

static TenonStatus if_run(TenonCall *call)
{
    const TenonGraph *const *branches = call->state;
    const TenonValue **results = call->scratch;

    TENON_TRY(tenon_subgraph_run(call, branches[condition_holds(call)], NULL, results));
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(set_adapted_output(call, i, results[i]));
    return TENON_OK;
}

static const TenonOp if_op = {
    TENON_OP_INIT,
    .name = "If",
    .signature = "cond: bool -> outputs...: any",
    .attributes = "then_branch: graph, else_branch: graph",
    .traits = TENON_PARTIAL_INPUTS,
    .infer_types = if_infer_types,
    .infer = if_infer,
    .expand = if_expand,
    .create = if_create,
    .prepare = if_prepare,
    .run = if_run,
};

const TenonOp *const if_ops[] = {&if_op, NULL};
