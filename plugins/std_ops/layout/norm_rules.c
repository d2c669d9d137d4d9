/* Rewrites that keep the norms among convolutions channels-last, and off copies of their input. */
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "std_ops/families.h"
#include "std_ops/layout/layout.h"

#define GROUP_NORM PRIVATE_DOMAIN "::GroupNormChannelsLast"

/* @list, which has a value for each group or each channel, with one for each channel. */
static TenonOperand *for_channels(TenonGraph *patch, TenonOperand *list, int64_t n_channels)
{
    if (list->type->dims[0] == n_channels)
        return list;

    TenonOperand *column = APPLY(patch, "Unsqueeze", list, INTS(patch, 1));
    TenonOperand *repeats = INTS(patch, 1, n_channels / list->type->dims[0]);

    return APPLY(patch, "Reshape", APPLY(patch, "Tile", column, repeats), INTS(patch, -1));
}

/* Whether input @index is a float32 vector of known length, which the node has then checked. */
static bool has_list(const TenonNode *node, size_t index)
{
    const TenonTensor *list = node->inputs[index]->type;

    return list->dtype == TENON_F32 && list->rank == 1 && list->dims[0] > 0;
}

/* Replaces @y by @norm applied to input 0 of @reader in @n_groups, if that comes from
 * channels-last. */
static TenonStatus sink_norm(const TenonNode *norm, const TenonNode *reader, int64_t n_groups,
                             TenonOperand *y, TenonGraph *patch)
{
    const TenonTensor *image = reader->inputs[0]->type;
    Perm perm;

    if (!comes_from_channels_last(reader, 0, &perm) || image->rank < 3 ||
        image->dtype != TENON_F32 || !has_list(norm, 1) || !has_list(norm, 2) || n_groups < 1 ||
        image->dims[1] < 1 || image->dims[1] % n_groups != 0)
        return TENON_DECLINED;

    TenonOperand *last = APPLY(patch, GROUP_NORM, reader->inputs[0]->producer->inputs[0],
                               for_channels(patch, norm->inputs[1], image->dims[1]),
                               for_channels(patch, norm->inputs[2], image->dims[1]));

    tenon_node_set_int(last->producer, "num_groups", n_groups);
    tenon_node_set_attr(last->producer, "epsilon", tenon_node_attr(norm, "epsilon"));
    tenon_graph_replace(patch, y, perm_apply(patch, last, perm));
    return TENON_OK;
}

static int64_t channels_of(const TenonOperand *x)
{
    return x->type->rank >= 2 ? x->type->dims[1] : TENON_UNKNOWN;
}

static TenonStatus sink_through_instance_norm(const TenonNode *node, TenonGraph *patch)
{
    return sink_norm(node, node, channels_of(node->inputs[0]), node->outputs[0], patch);
}

static TenonStatus sink_through_group_norm(const TenonNode *node, TenonGraph *patch)
{
    return sink_norm(node, node, tenon_node_attr(node, "num_groups")->i, node->outputs[0], patch);
}

/* Formats that have one norm for all purposes write an instance norm, or a group norm of one group,
 * as a layer norm without weights. Among convolutions, the rules here are to see it as such. */
static TenonStatus layer_norm_as_group_norm(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *x = node->inputs[0], *scale = node->inputs[1];
    const TenonNode *reader = reshape_is_fixed(x->producer) ? x->producer : node;
    int64_t axis = tenon_node_attr(node, "axis")->i, n_channels = channels_of(x);

    axis += axis < 0 ? x->type->rank : 0;
    if (node->n_outputs != 1 || tenon_node_input(node, 2) || scale->type->rank != 0 ||
        x->type->rank < 3 || (axis != 1 && axis != 2) || n_channels < 1 ||
        x->type->dtype != TENON_F32 || !comes_from_channels_last(reader, 0, &(Perm){0}))
        return TENON_DECLINED;

    TenonOperand *length = INTS(patch, n_channels);
    TenonOperand *y =
        APPLY(patch, axis == 1 ? "GroupNormalization" : "InstanceNormalization", x,
              APPLY(patch, "Expand", scale, length), APPLY(patch, "ConstantOfShape", length));

    if (axis == 1)
        tenon_node_set_int(y->producer, "num_groups", 1);
    tenon_node_set_attr(y->producer, "epsilon", tenon_node_attr(node, "epsilon"));
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

/* Whether @list is the Shape of @x, a Transpose's output, as shape_before_transpose leaves it. */
static bool is_shape_of(const TenonOperand *list, const TenonOperand *x)
{
    const TenonNode *gather = list ? list->producer : NULL;
    const TenonTensor *axes;
    Perm perm;

    if (!tenon_node_is(gather, "Gather") || !perm_of_node(x->producer, &perm))
        return false;

    const TenonNode *shape = gather->inputs[0]->producer;

    return tenon_node_is(shape, "Shape") && shape->n_attrs == 0 &&
           shape->inputs[0] == x->producer->inputs[0] && gather->inputs[1]->is_constant &&
           tenon_operand_value(gather->inputs[1], &axes) == TENON_OK && axes->dtype == TENON_I64 &&
           axes->n_elements == (size_t)perm.rank &&
           memcmp(axes->data, perm.at, tenon_tensor_n_bytes(axes)) == 0;
}

/* Whether the Reshape @node gives back the shape of @x. */
static bool restores_shape(const TenonNode *node, const TenonOperand *x)
{
    const TenonTensor *y = node->outputs[0]->type;

    if (is_shape_of(tenon_node_input(node, 1), x))
        return true;
    for (int axis = 1; axis < y->rank && y->rank == x->type->rank; axis++)
        if (y->dims[axis] <= 0 || y->dims[axis] != x->type->dims[axis])
            return false;
    return y->rank == x->type->rank && reshape_is_fixed(node);
}

/* PyTorch exports a group norm as an instance norm between two Reshapes. */
static TenonStatus sink_through_reshaped_norm(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *norm = tenon_node_sole_source(node, 0);
    const TenonNode *grouping =
        tenon_node_is(norm, "InstanceNormalization") ? tenon_node_sole_source(norm, 0) : NULL;

    if (!grouping || !reshape_is_fixed(grouping) || grouping->inputs[0]->type->rank < 3 ||
        norm->inputs[0]->type->rank < 3 || !reshape_keeps_batch(grouping) ||
        !restores_shape(node, grouping->inputs[0]))
        return TENON_DECLINED;
    return sink_norm(norm, grouping, channels_of(norm->inputs[0]), node->outputs[0], patch);
}

/* Whether @list is a constant with a value for each channel of the channels-last @x. */
static bool is_for_channels(const TenonOperand *list, const TenonOperand *x)
{
    const TenonTensor *type = list->type;

    return list->is_constant && type->rank >= 1 && type->rank <= x->type->rank &&
           type->n_elements > 0 && last_dim(type) == (int64_t)type->n_elements &&
           last_dim(type) == last_dim(x->type);
}

/* Folds a Mul or an Add by a constant for each channel into the norm before it. */
static TenonStatus group_norm_absorbs_affine(const TenonNode *node, TenonGraph *patch)
{
    bool scales = tenon_node_is(node, "Mul");

    if (!scales && !tenon_node_is(node, "Add"))
        return TENON_DECLINED;

    size_t side = node->inputs[0]->is_constant;
    const TenonNode *norm = tenon_node_sole_source(node, side);
    TenonOperand *list = node->inputs[1 - side];

    if (!tenon_node_is(norm, GROUP_NORM) || !is_for_channels(list, norm->outputs[0]))
        return TENON_DECLINED;

    TenonNode *copy = node_absorb(norm, node, patch);

    list = APPLY(patch, "Reshape", list, INTS(patch, -1));
    if (scales)
        tenon_node_set_input(copy, 1, APPLY(patch, "Mul", norm->inputs[1], list));
    tenon_node_set_input(copy, 2, APPLY(patch, node->opcode, norm->inputs[2], list));
    return TENON_OK;
}

static bool is_joined(const TenonOperand *x)
{
    bool is_found = tenon_node_is(x->producer, "Concat");

    for (size_t i = 0; i < x->n_users; i++)
        is_found |= tenon_node_is(x->users[i], "Concat");
    return is_found;
}

static bool is_shifted(const TenonOperand *x)
{
    return x->n_users == 1 && tenon_node_is(x->users[0], "Add") &&
           is_for_channels(x->users[0]->inputs[1], x);
}

/* A batch norm of joined channels has no convolution before it to fold into, so its Mul becomes
 * one. That takes in the Add and the activation too, and reads a part where it lies. */
static TenonStatus scale_as_convolution(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *x = node->inputs[0], *scale = node->inputs[1];

    if (x->type->rank != 4 || x->type->dtype != TENON_F32 || !is_for_channels(scale, x) ||
        !is_joined(x) || !is_shifted(node->outputs[0]))
        return TENON_DECLINED;

    TenonOperand *y = APPLY(patch, "Conv", perm_apply(patch, x, perm_to_channels_first(4)),
                            APPLY(patch, "Reshape", scale, INTS(patch, -1, 1, 1, 1)));

    tenon_node_set_int(y->producer, "group", x->type->dims[3]);
    tenon_graph_replace(patch, node->outputs[0], perm_apply(patch, y, perm_to_channels_last(4)));
    return TENON_OK;
}

const TenonRule *const norm_sink_rules[] = {
    RULE(layer_norm_as_group_norm, "LayerNormalization", TENON_PHASE_LAYOUT),
    RULE(sink_through_instance_norm, "InstanceNormalization", TENON_PHASE_LAYOUT),
    RULE(sink_through_group_norm, "GroupNormalization", TENON_PHASE_LAYOUT),
    RULE(sink_through_reshaped_norm, "Reshape", TENON_PHASE_LAYOUT),
    RULE(group_norm_absorbs_affine, NULL, TENON_PHASE_LAYOUT),
    RULE(scale_as_convolution, "Mul", TENON_PHASE_LAYOUT),
    NULL,
};
