/* Replaces a TensorIterator that only steps a recurrent cell by one layer for the whole sequence,
 * which multiplies all steps by W at once. Older converters write every LSTM as such an iterator.
 *
 * The body has been expanded, so the cell is a standard layer of one step between reshapes. */
#include "common/lower.h"
#include "common/rules.h"
#include "common/shape.h"
#include "openvino_ops/sequence/loop.h"

enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_HIDDEN, IN_MEMORY };
enum { OUT_Y, OUT_HIDDEN, OUT_MEMORY };

/* What @x is, but for its shape. */
static const TenonOperand *content_of(const TenonOperand *x)
{
    while (x && x->producer && x->producer->op && (x->producer->op->traits & TENON_VIEW))
        x = x->producer->inputs[0];
    return x;
}

/* The feed of @kind that input @index of @cell is, or NULL. */
static const Feed *feed_of(const Ports *ports, const TenonNode *cell, size_t index, FeedKind kind)
{
    const TenonOperand *x = content_of(tenon_node_input(cell, index));

    for (size_t i = 0; i < ports->body->n_inputs; i++)
        if (ports->body->inputs[i] == x && ports->feeds[i].kind == kind)
            return &ports->feeds[i];
    return NULL;
}

/* Which state of @cell the body's output @index is; OUT_Y if it is neither. */
static size_t state_of(const Ports *ports, const TenonNode *cell, size_t index)
{
    for (size_t i = OUT_HIDDEN; i < cell->n_outputs; i++)
        if (cell->outputs[i] == content_of(ports->body->outputs[index]))
            return i;
    return OUT_Y;
}

static bool is_one_step(const TenonNode *node)
{
    if (!node_is_among(node, "LSTM|GRU|RNN"))
        return false;
    for (size_t i = IN_W; i < node->n_inputs; i++)
        if (i != IN_HIDDEN && i != IN_MEMORY && node->inputs[i] && !node->inputs[i]->is_constant)
            return false;

    const TenonTensor *x = node->inputs[IN_X]->type;

    return x->rank == 3 && x->dims[1] == 1 && tenon_node_attr(node, "layout")->i == 1 &&
           tenon_node_attr(node, "direction")->i == 0 && !tenon_node_input(node, IN_LENGTHS) &&
           node->inputs[IN_W]->type->rank == 3 && node->inputs[IN_R]->type->rank == 3;
}

/* Whether the cell reads the only sliced input, and each of its states comes back to it. */
static bool is_stepped(const Ports *ports, const TenonNode *cell)
{
    size_t n_sliced = 0;

    for (size_t i = 0; i < ports->body->n_inputs; i++)
        n_sliced += ports->feeds[i].kind == FEED_SLICED;
    for (size_t i = 0; i < (tenon_node_is(cell, "LSTM") ? 2 : 1); i++) {
        const Feed *state = feed_of(ports, cell, IN_HIDDEN + i, FEED_CARRIED);

        if (!state || state_of(ports, cell, state->result) != OUT_HIDDEN + i)
            return false;
    }
    return n_sliced == 1 && feed_of(ports, cell, IN_X, FEED_SLICED);
}

/* Whether the node's output comes from the layer, in a shape that Reshape can be told. */
static bool is_served(const Ports *ports, const TenonNode *cell, const PortRule *rule)
{
    const TenonTensor *type = ports->body->outputs[rule->internal]->type;
    size_t state = state_of(ports, cell, rule->internal), n_open = 0;

    for (int axis = 0; axis < type->rank; axis++)
        n_open += type->dims[axis] < 1;
    return type->rank >= 0 && n_open <= 1 &&
           (state == OUT_HIDDEN || (state == OUT_MEMORY && rule->part_size == 0));
}

static const TenonNode *cell_find(const TenonCall *call, const Ports *ports)
{
    const TenonNode *cell = content_of(ports->body->outputs[ports->gathered->internal])->producer;

    if (!ports_make_scan(ports) || !is_one_step(cell) || !is_stepped(ports, cell))
        return NULL;
    for (size_t i = 0; i < call->n_outputs; i++)
        if (!is_served(ports, cell, &ports->gathered[i]))
            return NULL;
    return cell;
}

/* The layer, with time as its first axis. */
static TenonNode *layer_build(const TenonCall *call, TenonGraph *patch, const Ports *ports,
                              const TenonNode *cell, TenonOperand *steps)
{
    TenonNode *layer = tenon_graph_add_node(patch, cell->opcode, cell->opset, NULL, cell->n_inputs,
                                            cell->inputs, cell->n_outputs, NULL);
    TenonOperand *x_shape = INTS(patch, 0, -1, cell->inputs[IN_W]->type->dims[2]);
    TenonOperand *state_shape = INTS(patch, 1, -1, cell->inputs[IN_R]->type->dims[2]);

    node_copy_attrs(layer, cell);
    tenon_node_set_int(layer, "layout", 0);
    tenon_node_set_input(layer, IN_X, APPLY(patch, "Reshape", steps, x_shape));
    for (size_t i = IN_HIDDEN; i <= IN_MEMORY && tenon_node_input(cell, i); i++) {
        TenonOperand *first =
            call->node->inputs[feed_of(ports, cell, i, FEED_CARRIED)->rule.external];

        tenon_node_set_input(layer, i, APPLY(patch, "Reshape", first, state_shape));
    }
    return layer;
}

static TenonStatus output_build(const TenonCall *call, TenonGraph *patch, const PortRule *rule,
                                const TenonTensor *type, TenonOperand *y)
{
    int64_t dims[TENON_MAX_RANK + 1] = {0};
    bool is_stack = rule->part_size > 0;

    for (int axis = 0; axis < type->rank; axis++)
        dims[1 + axis] = type->dims[axis] < 1 ? -1 : type->dims[axis];
    y = APPLY(patch, "Reshape", y, lower_ints(patch, type->rank + is_stack, dims + !is_stack));
    if (is_stack)
        TENON_TRY(parts_join(call, patch, rule, type, &y));
    lower_output(call, patch, rule->external, y);
    return TENON_OK;
}

TenonStatus loop_lower_cell(TenonCall *call, TenonGraph *patch, const Ports *ports)
{
    const TenonNode *cell = call->n_outputs > 0 ? cell_find(call, ports) : NULL;
    const Feed *sliced = cell ? feed_of(ports, cell, IN_X, FEED_SLICED) : NULL;
    TenonOperand *x = sliced ? call->node->inputs[sliced->rule.external] : NULL;
    int64_t perm[TENON_MAX_RANK + 1];
    int axis;

    if (!x || x->type->rank < 0)
        return TENON_DECLINED;
    TENON_TRY(axis_resolve(call, sliced->rule.axis, x->type->rank, &axis));
    for (int i = 0; i <= x->type->rank; i++)
        perm[i] = i == 0 ? axis : i - (i <= axis);

    TenonOperand *steps =
        lower_transpose(patch, parts_cut(patch, &sliced->rule, x), x->type->rank + 1, perm);
    const TenonNode *layer = layer_build(call, patch, ports, cell, steps);

    for (const PortRule *rule = ports->gathered; rule < ports->gathered + call->n_outputs; rule++)
        TENON_TRY(output_build(
            call, patch, rule, ports->body->outputs[rule->internal]->type,
            layer->outputs[rule->part_size > 0 ? OUT_Y : state_of(ports, cell, rule->internal)]));
    return TENON_OK;
}
