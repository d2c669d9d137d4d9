/* Rewrites that move a Transpose to channels-first past the layers that run as they are. */
#include "common/rules.h"
#include "common/perm.h"
#include "openvino_ops/tensor/tensor.h"

/* Replaces @node by a copy that works channels-last, if its data comes from there. Returns the
 * copy, for its axes to be put right, or NULL. */
static TenonNode *sink(const TenonNode *node, TenonGraph *patch, Perm *out_perm)
{
    if (!comes_from_channels_last(node, 0, out_perm) || out_perm->rank < 3)
        return NULL;

    TenonNode *copy = tenon_graph_copy_node(patch, node);

    tenon_node_set_input(copy, 0, node->inputs[0]->producer->inputs[0]);
    tenon_graph_replace(patch, node->outputs[0], perm_apply(patch, copy->outputs[0], *out_perm));
    return copy;
}

static TenonStatus sink_through_bucketize(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;

    return sink(node, patch, &perm) ? TENON_OK : TENON_DECLINED;
}

static TenonStatus sink_through_roll(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;
    TenonNode *copy = sink(node, patch, &perm);

    if (!copy)
        return TENON_DECLINED;
    tenon_node_set_input(copy, 2,
                         APPLY(patch, "Gather", lower_ints(patch, (size_t)perm.rank, perm.at),
                               lower_cast(patch, node->inputs[2], TENON_I64)));
    return TENON_OK;
}

static TenonStatus sink_through_shuffle_channels(const TenonNode *node, TenonGraph *patch)
{
    int64_t axis = tenon_node_attr(node, "axis")->i, rank = node->inputs[0]->type->rank;
    Perm perm;
    TenonNode *copy = axis >= -rank && axis < rank ? sink(node, patch, &perm) : NULL;

    if (!copy)
        return TENON_DECLINED;
    tenon_node_set_int(copy, "axis", perm.at[axis < 0 ? axis + rank : axis]);
    return TENON_OK;
}

const TenonRule *const tensor_rules[] = {
    RULE(sink_through_bucketize, "openvino::Bucketize", TENON_PHASE_LAYOUT),
    RULE(sink_through_roll, "openvino::Roll", TENON_PHASE_LAYOUT),
    RULE(sink_through_shuffle_channels, "openvino::ShuffleChannels", TENON_PHASE_LAYOUT),
    NULL,
};
