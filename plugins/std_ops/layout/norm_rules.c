/* The rewrite that keeps an InstanceNormalization among convolutions channels-last. */
#include "common/lower.h"
#include "std_ops/layout/layout.h"
#include "std_ops/layout/perm.h"

static TenonOperand *count_of(TenonGraph *patch, TenonOperand *x)
{
    return lower_cast(patch, APPLY(patch, "Size", x), TENON_F32);
}

static bool has_channels(const TenonOperand *list, const TenonOperand *x)
{
    return list->type->rank == 1 && list->type->dims[0] >= 0 &&
           list->type->dims[0] == x->type->dims[1];
}

/* It is spelled out in reductions and arithmetic, which cost less than the two Transposes. */
static TenonStatus sink_through_instance_norm(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *const *inputs = node->inputs;
    int64_t pixel_axes[TENON_MAX_RANK];
    Perm perm;

    if (!perm_of_input(node, 0, &perm) || perm.rank < 3 ||
        !perm_equal(perm, perm_to_channels_first(perm.rank)) ||
        inputs[0]->type->dtype != TENON_F32 || !has_channels(inputs[1], inputs[0]) ||
        !has_channels(inputs[2], inputs[0]))
        return TENON_DECLINED;
    for (int axis = 1; axis < perm.rank; axis++)
        pixel_axes[axis - 1] = axis;

    TenonOperand *x = inputs[0]->producer->inputs[0];
    TenonOperand *axes = lower_ints(patch, (size_t)perm.rank - 2, pixel_axes);
    TenonOperand *mean = APPLY(patch, "ReduceMean", x, axes), *y = APPLY(patch, "Sub", x, mean);
    TenonOperand *n_pixels = APPLY(patch, "Div", count_of(patch, x), count_of(patch, mean));
    TenonOperand *variance =
        APPLY(patch, "Div", APPLY(patch, "ReduceSumSquare", y, axes), n_pixels);
    TenonOperand *epsilon = lower_scalar(patch, TENON_F32, tenon_node_attr(node, "epsilon")->f);
    TenonOperand *deviation = APPLY(patch, "Sqrt", APPLY(patch, "Add", variance, epsilon));

    y = APPLY(patch, "Mul", y, APPLY(patch, "Div", inputs[1], deviation));
    tenon_graph_replace(patch, node->outputs[0],
                        perm_apply(patch, APPLY(patch, "Add", y, inputs[2]), perm));
    return TENON_OK;
}

const TenonRule *const norm_sink_rules[] = {
    RULE(sink_through_instance_norm, "InstanceNormalization", TENON_PHASE_LAYOUT),
    NULL,
};
