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
    const TenonTensor *value = chosen(call);
    size_t rank = MIN(shape->n_values, TENON_MAX_RANK);
    int64_t dims[TENON_MAX_RANK];

    for (size_t axis = 0; axis < rank; axis++)
        dims[axis] = MAX(shape->ints[axis], TENON_UNKNOWN);
    if (!tenon_shape_is_known(call->inputs[0]) || !tenon_shape_is_known(value))
        return shape->kind ? tenon_set_shape(call, 0, (int)rank, dims) : TENON_OK;
    if (shape->kind)
        TENON_TRY(
            require_shape(call, value != call->inputs[0], "the variable's value", rank, dims));
    return tenon_set_shape(call, 0, value->rank, value->dims);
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
    .infer = state_infer,
    .run = state_run,
};

const TenonOp *const standard_state_ops[] = {&state_or_first, NULL};
