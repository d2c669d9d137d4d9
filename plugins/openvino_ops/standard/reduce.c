/* Reductions, CumSum and AvgPool. */
#include "openvino_ops/standard/standard.h"

/* OpenVINO's converter writes a global pooling as a mean, and poolings have kernels for bytes. */
static TenonStatus mean_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *x = call->inputs[0], *axes = call->inputs[1];
    uint32_t mask = 0;

    if (x->dtype != TENON_F32 || x->rank < 4 || !tenon_input_is_constant(call, 1))
        return twin_expand(call, patch);
    for (size_t i = 0; i < axes->n_elements; i++) {
        int axis;

        TENON_TRY(axis_resolve(call, tensor_int_at(axes, i), x->rank, &axis));
        mask |= BIT(axis);
    }
    if (mask != BIT(x->rank) - BIT(2))
        return twin_expand(call, patch);

    TenonOperand *y = APPLY(patch, "GlobalAveragePool", call->node->inputs[0]);

    return lower_to(call, patch, tenon_attr(call, "keep_dims")->i ? y : APPLY(patch, "Flatten", y));
}

static TenonStatus cum_sum_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *sum = twin_add(call, patch, call->op->data);

    if (!tenon_input(call, 1))
        tenon_node_set_input(sum, 1, lower_scalar(patch, TENON_I64, 0));
    return lower_to(call, patch, sum->outputs[0]);
}

/* Rounding up adds padding that never counts. So where the layer's own padding counts, it becomes
 * zeros in the input of @pool, which then counts none. */
static void pad_beforehand(const TenonCall *call, TenonGraph *patch, TenonNode *pool)
{
    const TenonAttr *pads = tenon_node_attr(pool, "pads");
    const TenonAttr *own[] = {tenon_attr(call, "pads_begin"), tenon_attr(call, "pads_end")};
    bool is_valid = strcmp(tenon_attr(call, "auto_pad")->s, "valid") == 0, has_own = false;
    size_t n_axes = pads->n_values / 2;
    int64_t zeros[2 * TENON_MAX_RANK] = {0}, rest[2 * TENON_MAX_RANK];

    for (size_t i = 0; i < 2 * n_axes; i++) {
        size_t side = i / n_axes, axis = i % n_axes;
        int64_t n_zeros = !is_valid && own[side]->n_values ? MAX(own[side]->ints[axis], 0) : 0;

        zeros[side * (2 + n_axes) + 2 + axis] = n_zeros;
        rest[i] = pads->ints[i] - n_zeros;
        has_own |= n_zeros > 0;
    }
    tenon_node_set_int(pool, "count_include_pad", 0);
    if (!has_own)
        return;
    tenon_node_set_ints(pool, "pads", 2 * n_axes, rest);
    tenon_node_set_input(
        pool, 0, APPLY(patch, "Pad", pool->inputs[0], lower_ints(patch, 2 * (2 + n_axes), zeros)));
}

static TenonStatus avg_pool_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *pool = APPLY(patch, "AveragePool", call->node->inputs[0])->producer;
    const TenonAttr *strides = tenon_attr(call, "strides");
    bool counts_padding = !tenon_attr(call, "exclude-pad")->i, skips = false;

    TENON_TRY(window_attrs_copy(call, pool));
    tenon_node_set_int(pool, "count_include_pad", counts_padding);
    for (size_t i = 0; i < strides->n_values; i++)
        skips |= strides->ints[i] > 1;
    if (counts_padding && skips && tenon_node_attr(pool, "pads")->kind &&
        strcmp(tenon_attr(call, "rounding_type")->s, "ceil") == 0)
        pad_beforehand(call, patch, pool);
    return lower_to(call, patch, pool->outputs[0]);
}

#define REDUCTION(type, opcode, types) REDUCTION_BY(type, twin_expand, opcode, types)
#define REDUCTION_BY(type, lowering, opcode, types)                                                             \
    LAYER(type, lowering, .signature = "x: T, axes: integers value -> y: T",                    \
          .attributes = "keep_dims: int = 0", .dtypes = (types),                                   \
          TWIN(opcode, .indices = BIT(1), .attrs = {{"keep_dims", "keepdims"}},                    \
               .fixed = {{"noop_with_empty_axes", 1}}))

const TenonOp *const standard_reduce_ops[] = {
    REDUCTION("ReduceL1", "ReduceL1", TENON_NUMBERS),
    REDUCTION("ReduceL2", "ReduceL2", TENON_NUMBERS),
    REDUCTION("ReduceLogicalAnd", "ReduceMin", BOOLS),
    REDUCTION("ReduceLogicalOr", "ReduceMax", BOOLS),
    REDUCTION("ReduceMax", "ReduceMax", TENON_NUMBERS | BOOLS),
    REDUCTION_BY("ReduceMean", mean_expand, "ReduceMean", TENON_NUMBERS),
    REDUCTION("ReduceMin", "ReduceMin", TENON_NUMBERS | BOOLS),
    REDUCTION("ReduceProd", "ReduceProd", TENON_NUMBERS),
    REDUCTION("ReduceSum", "ReduceSum", TENON_NUMBERS),
    LAYER("CumSum", cum_sum_expand, .signature = "x: T, axis?: integers value -> y: T",
          .attributes = "exclusive: int = 0, reverse: int = 0", .dtypes = TENON_NUMBERS,
          TWIN("CumSum", .indices = BIT(1), .attrs = {{"exclusive"}, {"reverse"}})),
    LAYER("AvgPool", avg_pool_expand, .dtypes = TENON_FLOATS,
          .attributes = IR_WINDOW_ATTRIBUTES ", kernel: ints, exclude-pad: int = 1, "
                                             "rounding_type: floor|ceil|ceil_torch = floor"),
    NULL,
};
