/* Rewrites that move a Transpose to channels-first past Reshapes. */
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "common/shape.h"
#include "std_ops/families.h"
#include "std_ops/layout/layout.h"

enum { MAX_GROUPS = 64 };

static bool swaps_axes_1_and_2(Perm perm)
{
    for (int axis = 0; axis < perm.rank; axis++)
        if (perm.at[axis] != (axis == 1 ? 2 : axis == 2 ? 1 : axis))
            return false;
    return true;
}

bool reshape_is_fixed(const TenonNode *node)
{
    return tenon_node_is(node, "Reshape") &&
           (!tenon_node_input(node, 1) || node->inputs[1]->is_constant);
}

/* Whether @grouped is @image with its channels on two axes. The elements are as many, which settles
 * one unknown dim. */
static bool is_grouping_of(const TenonTensor *grouped, const TenonTensor *image)
{
    int n_unknown = 0;

    if (image->rank < 3 || grouped->rank != image->rank + 1 || grouped->dims[1] <= 0 ||
        grouped->dims[2] <= 0 || grouped->dims[1] * grouped->dims[2] != image->dims[1])
        return false;
    for (int axis = 0; axis < image->rank; axis += axis == 0 ? 2 : 1) {
        int64_t dim = image->dims[axis], other = grouped->dims[axis + (axis > 0)];

        if (dim < 0 && other < 0)
            n_unknown++;
        else if (dim != other || dim == 0)
            return false;
    }
    return n_unknown <= 1;
}

/* Whether @node joins just such groups as Interleave takes. */
static bool joins_groups(const TenonNode *node, size_t n_groups, int64_t group_size, int rank)
{
    if (!tenon_node_is(node, "Concat") || node->n_inputs != n_groups ||
        (tenon_node_attr(node, "axis")->i + rank) % rank != rank - 1)
        return false;
    for (size_t i = 0; i < n_groups; i++)
        if (node->inputs[i]->type->rank != rank ||
            node->inputs[i]->type->dims[rank - 1] != group_size)
            return false;
    return true;
}

/* Exporters spell a channel shuffle as a Reshape that splits the channels into groups, a Transpose
 * of the two new axes, and a Reshape back. */
static TenonStatus sink_through_shuffle(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *swap = tenon_node_sole_source(node, 0);
    Perm perm;

    if (!reshape_is_fixed(node) || !perm_of_node(swap, &perm) || !swaps_axes_1_and_2(perm))
        return TENON_DECLINED;

    const TenonNode *grouping = tenon_node_sole_source(swap, 0);

    if (!reshape_is_fixed(grouping) || !comes_from_channels_last(grouping, 0, &perm))
        return TENON_DECLINED;

    const TenonTensor *grouped = swap->inputs[0]->type;

    if (!tenon_dtype_in(grouped->dtype, TENON_DTYPES(TENON_F32, TENON_I8, TENON_U8)) ||
        !is_grouping_of(grouped, grouping->inputs[0]->type) ||
        !is_grouping_of(grouped, node->outputs[0]->type) || grouped->dims[1] > MAX_GROUPS)
        return TENON_DECLINED;

    TenonOperand *x = grouping->inputs[0]->producer->inputs[0];
    size_t n_groups = (size_t)grouped->dims[1];
    TenonOperand *const *groups = joins_groups(x->producer, n_groups, grouped->dims[2], perm.rank)
                                      ? x->producer->inputs
                                      : lower_split(patch, x, -1, n_groups, NULL);

    x = lower_apply(patch, PRIVATE_DOMAIN "::Interleave", n_groups, groups);
    tenon_graph_replace(patch, node->outputs[0], perm_apply(patch, x, perm));
    return TENON_OK;
}

bool reshape_keeps_batch(const TenonNode *node)
{
    const TenonTensor *x = node->inputs[0]->type, *y = node->outputs[0]->type, *shape;
    int64_t n_sample = dims_product(x->dims, 1, x->rank);

    if ((x->dims[0] > 0 && x->dims[0] == y->dims[0]) ||
        (n_sample > 0 && n_sample == dims_product(y->dims, 1, y->rank)))
        return true;
    return tenon_node_input(node, 1) && tenon_node_attr(node, "allowzero")->i == 0 &&
           tenon_operand_value(node->inputs[1], &shape) == TENON_OK && tensor_int_at(shape, 0) == 0;
}

/* For a Reshape of the pixels alone, as between an image and its tokens. */
static TenonStatus sink_through_reshape(const TenonNode *node, TenonGraph *patch)
{
    const TenonTensor *x = node->inputs[0]->type, *y = node->outputs[0]->type;
    int64_t dims[TENON_MAX_RANK] = {0};
    int n_unknown = 0;
    Perm perm;

    if (!reshape_is_fixed(node) || !comes_from_channels_last(node, 0, &perm) || x->rank < 3 ||
        y->rank < 3 || x->dims[1] <= 0 || x->dims[1] != y->dims[1] || !reshape_keeps_batch(node))
        return TENON_DECLINED;
    for (int axis = 2; axis < y->rank; axis++) {
        dims[axis - 1] = MAX(y->dims[axis], -1);
        n_unknown += y->dims[axis] < 0;
        if (y->dims[axis] == 0 || n_unknown > 1)
            return TENON_DECLINED;
    }
    dims[y->rank - 1] = y->dims[1];

    TenonOperand *last = APPLY(patch, "Reshape", node->inputs[0]->producer->inputs[0],
                               lower_ints(patch, (size_t)y->rank, dims));

    tenon_graph_replace(patch, node->outputs[0],
                        perm_apply(patch, last, perm_to_channels_first(y->rank)));
    return TENON_OK;
}

const TenonRule *const reshape_rules[] = {
    RULE(sink_through_reshape, "Reshape", TENON_PHASE_LAYOUT),
    RULE(sink_through_shuffle, "Reshape", TENON_PHASE_LAYOUT),
    NULL,
};
