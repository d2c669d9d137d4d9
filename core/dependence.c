/* Telling the shapes that depend on data from those that only wait for the inputs' open dims. */
#include "model.h"

/* The highest rank that is tried for an input of unknown rank. */
#define MAX_GUESSED_RANK 5

static bool has_open_shape(const Operand *operand)
{
    return operand && operand->type.pub.kind == TENON_TENSOR && type_is_known(operand->pub.type) &&
           !tenon_shape_is_known(operand->pub.type);
}

static bool shape_waits_for_run(const Operand *operand)
{
    return operand->pub.shape_depends_on_data || operand->type.pub.kind != TENON_TENSOR;
}

static TenonStatus close_shape(Value *stand_in, const TenonValue *type, int guessed_rank)
{
    int rank = type->rank < 0 ? guessed_rank : type->rank;
    int64_t dims[TENON_MAX_RANK];

    for (int axis = 0; axis < rank; axis++)
        dims[axis] = type->rank < 0 || type->dims[axis] < 0 ? 1 : type->dims[axis];
    TENON_TRY(value_set_type(stand_in, type));
    return value_set_shape(stand_in, rank, dims);
}

/* Infers with ones for the open dims, and marks the outputs that stay open even so. @stand_ins has
 * a Value for each input and output. */
static TenonStatus probe(Call *call, Value *stand_ins, int guessed_rank)
{
    const Node *node = call->node;

    for (size_t i = 0; i < node->pub.n_inputs; i++) {
        if (!has_open_shape(node->inputs[i]))
            continue;
        TENON_TRY(close_shape(&stand_ins[i], node->inputs[i]->pub.type, guessed_rank));
        call->inputs[i] = &stand_ins[i].pub;
    }
    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        call->outputs[i] = &stand_ins[node->pub.n_inputs + i];
        TENON_TRY(value_set_type(call->outputs[i], node->outputs[i]->pub.type));
    }
    /* It waits for a value that a plan computes from shapes. */
    if (!call_can_infer(call, 0))
        return TENON_OK;
    TENON_TRY(call_infer(call));
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        if (has_open_shape(node->outputs[i]) && !tenon_shape_is_known(&call->outputs[i]->pub))
            node->outputs[i]->pub.shape_depends_on_data = true;
    return TENON_OK;
}

/* An operator that refuses all the made-up shapes computes with shapes, so nothing is marked. */
static TenonStatus ask_operator(Node *node)
{
    size_t n_values = node->pub.n_inputs + node->pub.n_outputs;
    g_auto(Call) call = {0};

    TENON_TRY(call_init(&call, node, NULL));

    g_autofree Value *stand_ins = g_new(Value, n_values);

    for (size_t i = 0; i < n_values; i++)
        value_init(&stand_ins[i]);
    for (int rank = 1; rank <= MAX_GUESSED_RANK && probe(&call, stand_ins, rank) != TENON_OK;)
        rank++;
    for (size_t i = 0; i < n_values; i++)
        value_clear(&stand_ins[i]);
    return TENON_OK;
}

/* What a subgraph will do is not asked: its results depend on data unless their dims have names. */
static bool has_nameless_dim(const TenonValue *type)
{
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] == TENON_UNKNOWN)
            return true;
    return type->rank < 0;
}

/* @planned holds the operands whose content follows from the inputs' shapes. */
static TenonStatus mark_node(Node *node, GHashTable *planned)
{
    bool has_subgraphs = node_has_subgraphs(node), inherits = false, is_open = false;
    bool is_planned = node_has_trait(node, TENON_PURE) && !has_subgraphs;

    for (size_t i = 0; i < node->pub.n_inputs; i++) {
        const Operand *input = node->inputs[i];

        if (!input || input->pub.is_constant || g_hash_table_contains(planned, input))
            continue;
        if (!type_is_known(input->pub.type))
            return TENON_OK;
        inherits |= shape_waits_for_run(input) || (node_input_flags(node, i) & TENON_PORT_VALUE);
        is_planned &= (node_input_flags(node, i) & TENON_PORT_SHAPE) && !shape_waits_for_run(input);
    }
    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        Operand *output = node->outputs[i];

        if (is_planned)
            g_hash_table_add(planned, output);
        else if (has_open_shape(output))
            output->pub.shape_depends_on_data =
                inherits || (has_subgraphs && has_nameless_dim(output->pub.type));
        is_open |= has_open_shape(output);
    }
    return is_open && !is_planned && !inherits && !has_subgraphs ? ask_operator(node) : TENON_OK;
}

TenonStatus mark_data_dependence(Graph *graph)
{
    g_autoptr(GHashTable) planned = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    graph_collect_nodes(graph, nodes);
    FOR_EACH_IN (Node, node, nodes)
        if (node->candidate)
            TENON_TRY(mark_node(node, planned));
    return TENON_OK;
}
