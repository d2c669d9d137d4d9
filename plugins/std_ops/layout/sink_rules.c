/* Rewrites that move a Transpose to channels-first past its user, which then works channels-last,
 * until it meets the Transpose before the next convolution and the two cancel.
 *
 * No other order sinks, so the Transposes that these rules put on a node's other inputs stay. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "common/shape.h"
#include "std_ops/families.h"
#include "std_ops/layout/layout.h"

/* @x's dims as broadcasting sees them at @rank. */
static void dims_pad(const TenonOperand *x, int rank, int64_t *out_dims)
{
    int n_new = rank - x->type->rank;

    for (int axis = 0; axis < rank; axis++)
        out_dims[axis] = axis < n_new ? 1 : x->type->dims[axis - n_new];
}

static bool is_sinking(const TenonNode *node, size_t input, int rank)
{
    Perm perm;

    return comes_from_channels_last(node, input, &perm) && perm.rank == rank;
}

/* Finds a Transpose to sink among the first @n_data inputs, if all can go channels-last. */
static bool sink_find(const TenonNode *node, size_t n_data, Perm *out_perm)
{
    int rank = 0;
    bool saves_a_copy = false, costs_a_copy = false, is_found = false;

    for (size_t i = 0; i < n_data; i++) {
        const TenonOperand *x = node->inputs[i];

        if (x && (x->type->kind != TENON_TENSOR || x->type->rank < 0))
            return false;
        rank = x ? MAX(rank, x->type->rank) : rank;
    }
    if (rank < 3)
        return false;
    for (size_t i = 0; i < n_data; i++) {
        int64_t dims[TENON_MAX_RANK];

        if (!node->inputs[i] || node->inputs[i]->is_constant)
            continue;
        dims_pad(node->inputs[i], rank, dims);

        bool sinks = is_sinking(node, i, rank);

        is_found |= sinks;
        *(sinks ? &saves_a_copy : &costs_a_copy) |=
            !perm_is_free(perm_to_channels_last(rank), dims);
    }
    *out_perm = perm_to_channels_first(rank);
    /* At rank 3 the order is its own inverse: a Transpose put on an input would sink in its turn.
     */
    return is_found && (!costs_a_copy || (saves_a_copy && rank > 3));
}

static TenonOperand *input_to_channels_last(const TenonNode *node, size_t input, TenonGraph *patch,
                                            int rank)
{
    TenonOperand *x = node->inputs[input];
    Perm perm = perm_to_channels_last(rank);
    int64_t dims[TENON_MAX_RANK], new_axes[TENON_MAX_RANK];
    int n_new = rank - x->type->rank;

    if (is_sinking(node, input, rank))
        return x->producer->inputs[0];
    if (operand_is_single(x))
        return x;
    dims_pad(x, rank, dims);
    for (int axis = 0; axis < n_new; axis++)
        new_axes[axis] = axis;
    if (n_new > 0)
        x = APPLY(patch, "Unsqueeze", x, lower_ints(patch, (size_t)n_new, new_axes));
    return rank == 3 && perm_is_free(perm, dims) ? perm_apply_free(patch, x, perm, dims)
                                                 : perm_apply(patch, x, perm);
}

/* Replaces @node by a copy whose first @n_data inputs are channels-last, and whose outputs are
 * transposed by @back. Returns the copy, for its axes to be put right. */
static TenonNode *sink(const TenonNode *node, TenonGraph *patch, size_t n_data, int rank, Perm back)
{
    TenonNode *copy = tenon_graph_copy_node(patch, node);

    for (size_t i = 0; i < n_data; i++)
        if (node->inputs[i])
            tenon_node_set_input(copy, i, input_to_channels_last(node, i, patch, rank));
    for (size_t i = 0; i < node->n_outputs; i++)
        if (node->outputs[i])
            tenon_graph_replace(patch, node->outputs[i], perm_apply(patch, copy->outputs[i], back));
    return copy;
}

static TenonStatus sink_through_elementwise(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;

    /* A Transpose of packed elements expands to one between Casts, which would sink for ever. */
    if (!node->op || !(node->op->traits & TENON_ELEMENTWISE) || !node->outputs[0] ||
        tenon_dtype_in(node->outputs[0]->type->dtype, SUB_BYTE_DTYPES) ||
        !sink_find(node, node->n_inputs, &perm))
        return TENON_DECLINED;
    sink(node, patch, node->n_inputs, perm.rank, perm);
    return TENON_OK;
}

static bool is_axis(int64_t axis, int rank)
{
    return axis >= -rank && axis < rank;
}

/* Where @axis of the Transpose's output is in its input. */
static int64_t axis_before(Perm perm, int64_t axis)
{
    return perm.at[axis < 0 ? axis + perm.rank : axis];
}

static TenonStatus sink_with_axis(const TenonNode *node, TenonGraph *patch, size_t n_data)
{
    const TenonAttr *axis = tenon_node_attr(node, "axis");
    Perm perm;

    if (!axis->kind || !sink_find(node, n_data, &perm) || !is_axis(axis->i, perm.rank))
        return TENON_DECLINED;
    for (size_t i = 0; i < n_data; i++)
        if (node->inputs[i]->type->rank != perm.rank)
            return TENON_DECLINED;
    tenon_node_set_int(sink(node, patch, n_data, perm.rank, perm), "axis",
                       axis_before(perm, axis->i));
    return TENON_OK;
}

static TenonStatus sink_through_concat(const TenonNode *node, TenonGraph *patch)
{
    return sink_with_axis(node, patch, node->n_inputs);
}

static TenonStatus sink_through_split(const TenonNode *node, TenonGraph *patch)
{
    return sink_with_axis(node, patch, 1);
}

/* Reads the axes that @node lists in input @input or in `axes`, as they are before the Transpose.
 * Declines unless they are constant and in range. */
static TenonStatus axes_before(const TenonNode *node, size_t input, Perm perm, IntList *out_axes)
{
    TENON_TRY(node_axes_read(node, input, out_axes));
    if (out_axes->n > perm.rank)
        return TENON_DECLINED;
    for (int i = 0; i < out_axes->n; i++) {
        if (!is_axis(out_axes->at[i], perm.rank))
            return TENON_DECLINED;
        out_axes->at[i] = axis_before(perm, out_axes->at[i]);
    }
    return TENON_OK;
}

/* The counterpart of axes_before(). */
static void axes_set(TenonNode *copy, size_t input, const IntList *axes)
{
    const TenonOperand *old = tenon_node_input(copy, input);

    if (old) {
        TenonOperand *listed = lower_ints(copy->graph, (size_t)axes->n, axes->at);

        tenon_node_set_input(copy, input, lower_cast(copy->graph, listed, old->type->dtype));
    } else {
        tenon_node_set_ints(copy, "axes", (size_t)axes->n, axes->at);
    }
}

/* The order for a list that has one or two values for each axis: all starts, then all ends. */
static void list_order(Perm perm, int64_t *out_order)
{
    for (int axis = 0; axis < perm.rank; axis++) {
        out_order[perm.at[axis]] = axis;
        out_order[perm.rank + perm.at[axis]] = perm.rank + axis;
    }
}

static bool is_list_for(const TenonOperand *list, int rank)
{
    int64_t length = list->type->rank == 1 ? list->type->dims[0] : TENON_UNKNOWN;

    return length == 0 || length == rank || length == 2 * rank;
}

/* For a node that names its axes in @axes_input or `axes`, or else has values for all of them in
 * the inputs of the mask @lists. */
static TenonStatus sink_with_lists(const TenonNode *node, TenonGraph *patch, size_t axes_input,
                                   uint32_t lists)
{
    int64_t order[2 * TENON_MAX_RANK];
    IntList axes;
    Perm perm;

    if (!sink_find(node, 1, &perm))
        return TENON_DECLINED;
    TENON_TRY(axes_before(node, axes_input, perm, &axes));
    if (axes.n > 0) {
        axes_set(sink(node, patch, 1, perm.rank, perm), axes_input, &axes);
        return TENON_OK;
    }
    if (axes.is_given || !lists || node->n_inputs < 2)
        return TENON_DECLINED;
    for (size_t i = 1; i < node->n_inputs; i++)
        if (lists & BIT(i) && node->inputs[i] && !is_list_for(node->inputs[i], perm.rank))
            return TENON_DECLINED;

    TenonNode *copy = sink(node, patch, 1, perm.rank, perm);

    list_order(perm, order);
    for (size_t i = 1; i < node->n_inputs; i++) {
        TenonOperand *list = lists & BIT(i) ? node->inputs[i] : NULL;
        size_t length = list ? (size_t)list->type->dims[0] : 0;

        if (length > 0)
            tenon_node_set_input(copy, i,
                                 APPLY(patch, "Gather", list, lower_ints(patch, length, order)));
    }
    return TENON_OK;
}

static TenonStatus sink_through_pad(const TenonNode *node, TenonGraph *patch)
{
    if (!tenon_node_is(node, "Pad") && !tenon_node_is(node, PRIVATE_DOMAIN "::Pad"))
        return TENON_DECLINED;
    return sink_with_lists(node, patch, 3, BIT(1));
}

/* Whether @node grows its input and only the host reads the result, as a segmentation ends. It is
 * cheaper to transpose before that than after. */
static bool enlarges_for_host(const TenonNode *node)
{
    const TenonOperand *y = node->outputs[0];

    for (size_t i = 0; i < y->n_users; i++)
        if (*y->users[i]->opcode)
            return false;
    return y->type->n_elements >= node->inputs[0]->type->n_elements;
}

static TenonStatus sink_through_resize(const TenonNode *node, TenonGraph *patch)
{
    if (enlarges_for_host(node))
        return TENON_DECLINED;
    return sink_with_lists(node, patch, SIZE_MAX, BIT(1) | BIT(2) | BIT(3));
}

static TenonStatus sink_through_resample(const TenonNode *node, TenonGraph *patch)
{
    return enlarges_for_host(node) ? TENON_DECLINED
                                   : sink_with_lists(node, patch, 4, BIT(2) | BIT(3));
}

static TenonStatus sink_through_upsample(const TenonNode *node, TenonGraph *patch)
{
    return sink_with_lists(node, patch, SIZE_MAX, BIT(1));
}

static TenonStatus sink_through_slice(const TenonNode *node, TenonGraph *patch)
{
    return sink_with_lists(node, patch, 3, 0);
}

/* Whether the vector kernel repays Transposes of its own: it needs channels to fill its lanes, and
 * regions that read a good part of the map. */
static bool roi_align_repays_transposes(const TenonNode *node)
{
    enum { LEAST_CHANNELS = 8, PIXELS_PER_BIN = 16 };
    const TenonTensor *x = node->inputs[0]->type, *y = node->outputs[0]->type;

    return x->rank == 4 && x->dims[1] >= LEAST_CHANNELS &&
           (!tenon_shape_is_known(x) || !tenon_shape_is_known(y) ||
            y->n_elements >= x->n_elements / PIXELS_PER_BIN);
}

static TenonStatus sink_through_roi_align(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;
    bool sinks = sink_find(node, 1, &perm) && perm.rank == 4;

    if (node->inputs[0]->type->dtype != TENON_F32 ||
        strcmp(tenon_node_attr(node, "mode")->s, "avg") != 0 ||
        !(sinks || roi_align_repays_transposes(node)))
        return TENON_DECLINED;
    perm = perm_to_channels_first(4);

    TenonOperand *inputs[] = {sinks ? node->inputs[0]->producer->inputs[0]
                                    : perm_apply(patch, node->inputs[0], perm_inverse(perm)),
                              node->inputs[1], node->inputs[2]};
    TenonNode *last = tenon_graph_add_node(patch, PRIVATE_DOMAIN "::RoiAlignChannelsLast",
                                           node->opset, NULL, N_ITEMS(inputs), inputs, 1, NULL);

    for (size_t i = 0; i < node->n_attrs; i++)
        if (strcmp(node->attrs[i]->name, "mode") != 0)
            tenon_node_set_attr(last, node->attrs[i]->name, node->attrs[i]);
    tenon_graph_replace(patch, node->outputs[0], perm_apply(patch, last->outputs[0], perm));
    return TENON_OK;
}

static TenonStatus sink_through_blocks(const TenonNode *node, TenonGraph *patch)
{
    bool widens =
        tenon_node_is(node, "DepthToSpace") || tenon_node_is(node, PRIVATE_DOMAIN "::DepthToSpace");
    Perm perm;

    if ((!widens && !tenon_node_is(node, "SpaceToDepth") &&
         !tenon_node_is(node, PRIVATE_DOMAIN "::SpaceToDepth")) ||
        tenon_node_attr(node, "channels_last")->i || !sink_find(node, 1, &perm) ||
        enlarges_for_host(node))
        return TENON_DECLINED;

    TenonOperand *y =
        APPLY(patch, widens ? PRIVATE_DOMAIN "::DepthToSpace" : PRIVATE_DOMAIN "::SpaceToDepth",
              node->inputs[0]->producer->inputs[0]);

    node_copy_attrs(y->producer, node);
    tenon_node_set_int(y->producer, "channels_last", 1);
    tenon_graph_replace(patch, node->outputs[0], perm_apply(patch, y, perm));
    return TENON_OK;
}

/* What is left of @perm when @axes of its input are gone. */
static Perm perm_without(Perm perm, const IntList *axes)
{
    uint32_t gone = 0;
    Perm rest = {0};

    for (int i = 0; i < axes->n; i++)
        gone |= BIT(axes->at[i]);
    for (int axis = 0; axis < perm.rank; axis++)
        if (!(gone & BIT(perm.at[axis])))
            rest.at[rest.rank++] = __builtin_popcount(~gone & (BIT(perm.at[axis]) - 1));
    return rest;
}

static TenonStatus sink_through_reduction(const TenonNode *node, TenonGraph *patch)
{
    IntList axes;
    Perm perm;

    if (!node_is_among(node, "ReduceMean|ReduceSum|ReduceMax|ReduceMin|ReduceL2|ReduceSumSquare") ||
        !sink_find(node, 1, &perm))
        return TENON_DECLINED;
    TENON_TRY(axes_before(node, 1, perm, &axes));
    if (axes.n == 0)
        return TENON_DECLINED;

    Perm back = tenon_node_attr(node, "keepdims")->i ? perm : perm_without(perm, &axes);

    axes_set(sink(node, patch, 1, perm.rank, back), 1, &axes);
    return TENON_OK;
}

const TenonRule *const sink_rules[] = {
    RULE(sink_through_elementwise, NULL, TENON_PHASE_LAYOUT),
    RULE(sink_through_concat, "Concat", TENON_PHASE_LAYOUT),
    RULE(sink_through_split, "Split", TENON_PHASE_LAYOUT),
    RULE(sink_through_pad, NULL, TENON_PHASE_LAYOUT),
    RULE(sink_through_resize, "Resize", TENON_PHASE_LAYOUT),
    RULE(sink_through_resample, PRIVATE_DOMAIN "::Resample", TENON_PHASE_LAYOUT),
    RULE(sink_through_upsample, "Upsample", TENON_PHASE_LAYOUT),
    RULE(sink_through_slice, "Slice", TENON_PHASE_LAYOUT),
    RULE(sink_through_roi_align, "RoiAlign", TENON_PHASE_LAYOUT),
    RULE(sink_through_blocks, NULL, TENON_PHASE_LAYOUT),
    RULE(sink_through_reduction, NULL, TENON_PHASE_LAYOUT),
    NULL,
};
