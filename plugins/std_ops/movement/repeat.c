/* Operators that repeat their input: Expand and Tile. */
#include "std_ops/movement/movement.h"

/* Plans to fill output 0 with copies of input 0, whose last axes are the output's last. */
static TenonStatus repeat_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    int64_t src_strides[TENON_MAX_RANK], dst_strides[TENON_MAX_RANK];
    Strided copy = {.element_size = element_size_of(x)};

    strides_of_dims(x->rank, x->dims, src_strides);
    strides_of_dims(y->rank, y->dims, dst_strides);
    for (int axis = 0, from = x->rank - y->rank; axis < y->rank; axis++, from++) {
        int64_t period = from < 0 ? 1 : x->dims[from];

        strided_add_axis(&copy, y->dims[axis] / period, 0, period * dst_strides[axis]);
        if (from >= 0)
            strided_add_axis(&copy, period, src_strides[from], dst_strides[axis]);
    }
    return movement_set_plan(call, &copy);
}

static TenonStatus expand_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t length = input_length(call, 1);
    IntList shape = {0};

    if (x->rank < 0 || length < 0)
        return TENON_OK;
    if (length > TENON_MAX_RANK)
        return output_set_rank(call, length);
    if (input_is_settled(call, 1))
        TENON_TRY(dims_read(call, 1, "shape", &shape));
    while (shape.n < length)
        shape.at[shape.n++] = TENON_UNKNOWN;

    IntList result = shape;

    if (!dims_broadcast(&result.n, result.at, x->rank, x->dims))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot expand %s to %s",
                          tenon_describe(call, x), dims_describe(call, (size_t)shape.n, shape.at));
    return tenon_set_shape(call, 0, result.n, result.at);
}

static const TenonOp expand = {
    TENON_OP_INIT,
    .name = "Expand",
    .since = 8,
    .signature = "input: T, shape: int32|int64 value -> output: T",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = expand_infer,
    .prepare = repeat_prepare,
    .run = movement_run_plan,
    .expand = lower_unpack,
};

static TenonStatus tile_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    IntList repeats;

    if (x->rank < 0 || !input_is_settled(call, 1))
        return output_set_rank(call, x->rank < 0 ? input_length(call, 1) : x->rank);
    TENON_TRY(dims_read(call, 1, "repeats", &repeats));
    if (repeats.n != x->rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "repeats has %d values, but the input is %s",
                          repeats.n, tenon_describe(call, x));
    for (int axis = 0; axis < x->rank; axis++)
        TENON_TRY(dim_multiply(call, x->dims[axis], repeats.at[axis], &dims[axis]));
    return tenon_set_shape(call, 0, x->rank, dims);
}

static const TenonOp tile = {
    TENON_OP_INIT,
    .name = "Tile",
    .since = 6,
    .signature = "input: T, repeats: int32|int64 value -> output: T",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = tile_infer,
    .prepare = repeat_prepare,
    .run = movement_run_plan,
    .expand = lower_unpack,
};

static TenonOperand *as_list(TenonGraph *patch, TenonOperand *scalar)
{
    return APPLY(patch, "Reshape", lower_cast(patch, scalar, TENON_I64), INTS(patch, 1));
}

static TenonStatus tile_1_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *rank = APPLY(patch, "Shape", APPLY(patch, "Shape", inputs[0]));
    TenonOperand *ones = APPLY(patch, "Expand", INTS(patch, 1), rank);
    TenonOperand *repeats =
        APPLY(patch, "ScatterElements", ones, as_list(patch, inputs[2]), as_list(patch, inputs[1]));

    return lower_to(call, patch, APPLY(patch, "Tile", inputs[0], repeats));
}

/* It repeats along one axis. */
static const TenonOp tile_1 = {
    TENON_OP_INIT,
    .name = "Tile",
    .until = 5,
    .signature = "input: T, tiles: numbers, axis: numbers -> output: T",
    .expand = tile_1_expand,
};

const TenonOp *const repeat_ops[] = {&expand, &tile, &tile_1, NULL};
