/* Operators that turn a shape into data: Shape and Size. */
#include "std_ops/movement/movement.h"

typedef struct {
    int64_t begin, end;
} AxisRange;

static int64_t axis_clamp(int64_t axis, int rank)
{
    return axis < 0 ? MAX(axis + rank, 0) : MIN(axis, rank);
}

static AxisRange shape_range(const TenonCall *call)
{
    const TenonAttr *end = tenon_attr(call, "end");
    int rank = call->inputs[0]->rank;

    return (AxisRange){axis_clamp(tenon_attr(call, "start")->i, rank),
                       end->kind == TENON_ATTR_NONE ? rank : axis_clamp(end->i, rank)};
}

static TenonStatus shape_infer(TenonCall *call)
{
    if (call->inputs[0]->rank < 0)
        return output_set_rank(call, 1);

    AxisRange range = shape_range(call);
    int64_t length = MAX(range.end - range.begin, 0);

    return tenon_set_shape(call, 0, 1, &length);
}

static TenonStatus shape_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];

    memcpy(y->data, call->inputs[0]->dims + shape_range(call).begin, tenon_tensor_n_bytes(y));
    return TENON_OK;
}

static const TenonOp shape = {
    TENON_OP_INIT,
    .name = "Shape",
    .signature = "data: T shape -> shape: int64",
    .attributes = "start: int = 0, end?: int",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = shape_infer,
    .run = shape_run,
};

static TenonStatus size_infer(TenonCall *call)
{
    return output_set_rank(call, 0);
}

static TenonStatus size_run(TenonCall *call)
{
    *(int64_t *)call->outputs[0]->data = input_length(call, 0);
    return TENON_OK;
}

static const TenonOp size = {
    TENON_OP_INIT,
    .name = "Size",
    .signature = "data: T shape -> size: int64",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = size_infer,
    .run = size_run,
};

const TenonOp *const shape_ops[] = {&shape, &size, NULL};
