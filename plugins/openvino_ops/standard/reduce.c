/* Reductions, CumSum and AvgPool. */
#include "common/dtypes.h"
#include "common/rules.h"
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

static bool states_padding(const TenonCall *call, const char *name)
{
    return !node_has_only(call->node, name, 0) && !node_has_string(call->node, "auto_pad", "valid");
}

/* Has @pool reach the windows of its ceil_mode by more padding instead, which then counts. */
static void pad_for_ceil_mode(TenonNode *pool)
{
    const TenonAttr *stated = tenon_node_attr(pool, "pads");
    int64_t pads[2 * TENON_MAX_RANK];
    size_t n_axes = stated->n_values / 2;

    memcpy(pads, stated->ints, stated->n_values * sizeof *pads);
    for (size_t i = 0; i < n_axes; i++) {
        int64_t extent =
            (window_entry(pool, "kernel_shape", i, 1) - 1) * window_entry(pool, "dilations", i, 1);
        int64_t *end = &pads[n_axes + i];

        if (*end >= 0 && *end < extent)
            *end = MIN(*end + window_entry(pool, "strides", i, 1) - 1, extent);
    }
    tenon_node_set_ints(pool, "pads", 2 * n_axes, pads);
    tenon_node_set_int(pool, "ceil_mode", 0);
}

/* As in OpenVINO's CPU plugin, the padding that rounding up adds counts where the layer has padding
 * of its own that does. */
static TenonStatus avg_pool_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *pool = APPLY(patch, "AveragePool", call->node->inputs[0])->producer;

    TENON_TRY(window_attrs_copy(call, pool));

    bool is_automatic = tenon_node_attr(pool, "auto_pad")->kind != TENON_ATTR_NONE;
    bool counts_padding =
        !tenon_attr(call, "exclude-pad")->i &&
        (is_automatic || states_padding(call, "pads_begin") || states_padding(call, "pads_end"));

    tenon_node_set_int(pool, "count_include_pad", counts_padding);
    if (counts_padding && tenon_node_attr(pool, "ceil_mode")->i)
        pad_for_ceil_mode(pool);
    return lower_to(call, patch, pool->outputs[0]);
}

#define REDUCTION(type, opcode, types) REDUCTION_BY(type, twin_expand, opcode, types)
#define REDUCTION_BY(type, lowering, opcode, types)                                                \
    LAYER(type, lowering, .signature = "x: T, axes: integers value -> y: T",                       \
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
