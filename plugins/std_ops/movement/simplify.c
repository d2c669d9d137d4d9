/* Rules that drop a node whose output is provably one of its inputs, or whose user can do without.
 *
 * Two unknown dims that share a name may still differ, so names prove nothing. */
#include "common/rules.h"
#include "std_ops/families.h"
#include "std_ops/movement/movement.h"

/* Whether input @index is a constant whose elements are all @expected. */
static bool input_is_all(const TenonNode *node, size_t index, int64_t expected)
{
    TenonOperand *input = tenon_node_input(node, index);
    const TenonTensor *list;

    if (!input || !input->is_constant || tenon_operand_value(input, &list) != TENON_OK)
        return false;
    for (size_t i = 0; i < list->n_elements; i++)
        if (tensor_int_at(list, i) != expected)
            return false;
    return true;
}

/* Whether output 0 has the rank and the dims of input 0, at most @n_open of them unknown.
 * An argument that only the run gives may be wrong, and the node must stay to say so. */
static bool keeps_shape(const TenonNode *node, int n_open)
{
    const TenonTensor *x = node->inputs[0]->type, *y = node->outputs[0]->type;

    for (size_t i = 1; i < node->n_inputs; i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return false;
    if (x->rank < 0 || x->rank != y->rank)
        return false;
    for (int axis = 0; axis < x->rank; axis++) {
        if (x->dims[axis] < 0 && y->dims[axis] < 0)
            n_open--;
        else if (x->dims[axis] != y->dims[axis])
            return false;
    }
    return n_open >= 0;
}

static TenonStatus bypass_if(bool is_idle, const TenonNode *node, size_t input, TenonGraph *patch)
{
    if (!is_idle)
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], node->inputs[input]);
    return TENON_OK;
}

static TenonStatus drop_identity(const TenonNode *node, TenonGraph *patch)
{
    return bypass_if(true, node, 0, patch);
}

/* The number of elements is kept, which settles one unknown dim unless another is 0. */
static TenonStatus drop_idle_reshape(const TenonNode *node, TenonGraph *patch)
{
    const TenonTensor *x = node->inputs[0]->type;
    int n_open = 1;

    for (int axis = 0; axis < x->rank; axis++)
        if (x->dims[axis] == 0)
            n_open = 0;
    return bypass_if(keeps_shape(node, n_open), node, 0, patch);
}

/* For Expand and Tile alike. */
static TenonStatus drop_idle_repeat(const TenonNode *node, TenonGraph *patch)
{
    bool is_idle = keeps_shape(node, input_is_all(node, 1, 1) ? TENON_MAX_RANK : 0);

    return bypass_if(is_idle, node, 0, patch);
}

static TenonStatus drop_idle_slice(const TenonNode *node, TenonGraph *patch)
{
    bool is_forwards = !tenon_node_input(node, 4) || input_is_all(node, 4, 1);
    bool is_unbounded = input_is_all(node, 1, 0) && input_is_all(node, 2, INT64_MAX);

    return bypass_if(is_forwards && keeps_shape(node, is_unbounded ? TENON_MAX_RANK : 0), node, 0,
                     patch);
}

static TenonStatus drop_idle_pad(const TenonNode *node, TenonGraph *patch)
{
    return bypass_if(input_is_all(node, 1, 0) && keeps_shape(node, TENON_MAX_RANK), node, 0, patch);
}

static TenonStatus drop_idle_concat(const TenonNode *node, TenonGraph *patch)
{
    int64_t axis = tenon_node_attr(node, "axis")->i;
    size_t n_filled = 0, filled = 0;

    for (size_t i = 0; i < node->n_inputs; i++) {
        const TenonTensor *part = node->inputs[i]->type;

        if (part->rank <= 0 || axis < -part->rank || axis >= part->rank)
            return TENON_DECLINED;
        if (part->dims[axis < 0 ? axis + part->rank : axis] != 0) {
            n_filled++;
            filled = i;
        }
    }
    return bypass_if(n_filled == 1, node, filled, patch);
}

/* Indices are expanded so that each picks a whole slice, which is best moved as one. */
static TenonStatus drop_index_expansion(const TenonNode *node, TenonGraph *patch)
{
    bool gathers = tenon_node_is(node, "GatherElements");

    if (!gathers && !tenon_node_is(node, "ScatterElements"))
        return TENON_DECLINED;

    const TenonNode *expand = node->inputs[1]->producer;
    int rank = node->inputs[0]->type->rank;

    if (!tenon_node_is(expand, "Expand") || expand->graph != node->graph || rank < 1 ||
        expand->inputs[0]->type->rank != rank || node->inputs[1]->type->rank != rank)
        return TENON_DECLINED;

    TenonOperand *data = node->inputs[0], *indices = expand->inputs[0], *shape = expand->inputs[1];
    TenonOperand *y =
        gathers ? APPLY(patch, PRIVATE_DOMAIN "::GatherElementsExpanded", data, indices, shape)
                : APPLY(patch, PRIVATE_DOMAIN "::ScatterElementsExpanded", data, indices,
                        node->inputs[2], shape);

    node_copy_attrs(y->producer, node);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

const TenonRule *const movement_rules[] = {
    RULE(drop_identity, "Identity", TENON_PHASE_SIMPLIFY),
    RULE(drop_idle_reshape, "Reshape", TENON_PHASE_SIMPLIFY),
    NAMED_RULE("drop_idle_flatten", drop_idle_reshape, "Flatten", TENON_PHASE_SIMPLIFY),
    NAMED_RULE("drop_idle_expand", drop_idle_repeat, "Expand", TENON_PHASE_SIMPLIFY),
    NAMED_RULE("drop_idle_tile", drop_idle_repeat, "Tile", TENON_PHASE_SIMPLIFY),
    RULE(drop_idle_slice, "Slice", TENON_PHASE_SIMPLIFY),
    RULE(drop_idle_pad, "Pad", TENON_PHASE_SIMPLIFY),
    RULE(drop_idle_concat, "Concat", TENON_PHASE_SIMPLIFY),
    RULE(drop_index_expansion, NULL, TENON_PHASE_SIMPLIFY),
    NULL,
};
