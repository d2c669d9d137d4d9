/* ReadValue and Assign as state. Each variable is an input with its id for a name. */
#include "common/util.h"
#include "ir.h"

typedef struct {
    TenonOperand *input, *value, *next;
    const TenonValue *initial; /* NULL for zeros */
    Type empty;
} Variable;

static const char *variable_id(const Layer *layer)
{
    return xml_text(layer->data, "variable_id", "");
}

/* A first value that the model computes is known only in a run. So the state starts empty, and a
 * node puts that value in the place of an empty one. */
static void start_empty(Variable *variable, TenonGraph *graph, const char *id, const Type *type,
                        TenonOperand *first)
{
    Type open = {.value = type->value};
    int rank = type->value.rank;

    for (int axis = 0; axis < rank; axis++)
        open.dims[axis] = type->dims[axis];
    if (tenon_shape_is_known(&type->value))
        open.dims[0] = TENON_UNKNOWN;
    open.value.rank = rank > 0 ? rank : TENON_UNKNOWN;
    open.value.dims = open.dims;

    variable->empty.value = (TenonValue){TENON_VALUE_INIT, .dtype = type->value.dtype,
                                         .rank = MAX(rank, 1), .dims = variable->empty.dims};
    for (int axis = 0; axis < rank; axis++)
        variable->empty.dims[axis] = MAX(open.dims[axis], 0);
    variable->initial = &variable->empty.value;
    variable->input = tenon_graph_add_input(graph, id, &open.value);

    TenonNode *node = tenon_graph_add_node(graph, "tenon::StateOrFirst", TENON_NEWEST_OPSET, id,
                                           LIST(TenonOperand *, variable->input, first), 1, NULL);

    if (rank >= 0)
        tenon_node_set_ints(node, "shape", (size_t)rank, type->dims);
    variable->value = node->outputs[0];
}

static TenonStatus variable_declare(const Ir *ir, const Layer *layer, TenonGraph *graph,
                                    Variable *variable)
{
    TenonOperand *first = layer->inputs->len > 0 ? layer_source(layer, 0)->operand : NULL;
    Type type;

    TENON_TRY(type_read(ir, layer, "variable_type", "variable_shape", &type));
    if (first && first->is_constant) {
        TENON_TRY(tenon_operand_value(first, &variable->initial));
        type.value.dtype = first->type->dtype;
    }
    if (!*variable_id(layer) || type.value.dtype == TENON_NO_DTYPE)
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                        "it needs a variable_id, and a variable_type or a precision");
    if (first && !first->is_constant)
        start_empty(variable, graph, variable_id(layer), &type, first);
    else
        variable->input = variable->value =
            tenon_graph_add_input(graph, variable_id(layer), &type.value);
    return TENON_OK;
}

static TenonStatus variable_assign(const Ir *ir, const Layer *layer, TenonGraph *graph,
                                   Variable *variable)
{
    if (!variable || variable->next)
        return xml_fail(ir->source, layer->xml, TENON_MALFORMED_MODEL,
                        variable ? "variable '%s' is assigned twice"
                                 : "no ReadValue has the variable '%s'",
                        variable_id(layer));
    variable->next = layer_source(layer, 0)->operand;
    if (layer->outputs->len > 0)
        graph_pass_on(graph, variable->next, TENON_NO_DTYPE, layer_output(layer, 0)->operand);
    return TENON_OK;
}

static void state_add(TenonGraph *graph, const Variable *variable)
{
    g_autofree char *name = g_strconcat(variable->input->name, ".next", NULL);
    TenonOperand *next = graph_pass_on(graph, variable->next ? variable->next : variable->value,
                                       TENON_NO_DTYPE, tenon_graph_add_operand(graph, name));

    tenon_graph_add_state(graph, variable->input, next, variable->initial);
}

TenonStatus variables_add(const Ir *ir, const Net *net, TenonGraph *graph)
{
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH_LAYER (layer, net) {
        if (layer->kind != LAYER_READ_VALUE)
            continue;

        Variable *variable = g_hash_table_lookup(ids, variable_id(layer));

        if (!variable) {
            g_ptr_array_add(variables, variable = g_new0(Variable, 1));
            g_hash_table_insert(ids, (gpointer)variable_id(layer), variable);
            TENON_TRY(variable_declare(ir, layer, graph, variable));
        }
        graph_pass_on(graph, variable->value, TENON_NO_DTYPE, layer_output(layer, 0)->operand);
    }
    FOR_EACH_LAYER (layer, net)
        if (layer->kind == LAYER_ASSIGN)
            TENON_TRY(
                variable_assign(ir, layer, graph, g_hash_table_lookup(ids, variable_id(layer))));
    for (guint i = 0; i < variables->len; i++)
        state_add(graph, variables->pdata[i]);
    return TENON_OK;
}
