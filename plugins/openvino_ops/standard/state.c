/* The private StateOrFirst, with which the IR loader gives a variable a computed first value: it
 * yields the state, or that value while the state is empty. `shape` is what the model declares. */
#include "openvino_ops/standard/standard.h"

static const TenonTensor *chosen(const TenonCall *call)
{
    return call->inputs[call->inputs[0]->n_elements == 0];
}

static TenonStatus state_infer(TenonCall *call)
{
    const TenonAttr *shape = tenon_attr(call, "shape");
    int64_t dims[TENON_MAX_RANK];

    if (tenon_shape_is_known(call->inputs[0]) && tenon_shape_is_known(chosen(call)))
        return tenon_set_shape(call, 0, chosen(call)->rank, chosen(call)->dims);
    if (!shape->kind || shape->n_values > TENON_MAX_RANK)
        return TENON_OK;
    for (size_t i = 0; i < shape->n_values; i++)
        dims[i] = MAX(shape->ints[i], TENON_UNKNOWN);
    return tenon_set_shape(call, 0, (int)shape->n_values, dims);
}

/* What follows was compiled for the declared shape. */
static TenonStatus state_check(TenonCall *call)
{
    const TenonAttr *shape = tenon_attr(call, "shape");
    size_t index = chosen(call) == call->inputs[1];

    if (shape->kind && tenon_shape_is_known(call->inputs[0]))
        TENON_TRY(require_shape(call, index, "the variable's value",
                                MIN(shape->n_values, TENON_MAX_RANK), shape->ints));
    return state_infer(call);
}

static TenonStatus state_run(TenonCall *call)
{
    return tenon_set_output(call, 0, chosen(call));
}

static const TenonOp state_or_first = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "StateOrFirst",
    .signature = "state: T, first: T -> value: T",
    .attributes = "shape?: ints",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = state_check,
    .run = state_run,
};

const TenonOp *const standard_state_ops[] = {&state_or_first, NULL};
