/* Variables as values that flow through the graph, and from one run to the next as its state. */
#include "common/shape.h"
#include "loader.h"

Memory memory_new(TenonGraph *graph, Memory *outer, int kind)
{
    return (Memory){graph, outer, kind, g_hash_table_new(NULL, NULL), g_ptr_array_new()};
}

void memory_clear(Memory *memory)
{
    g_hash_table_unref(memory->values);
    g_ptr_array_unref(memory->changed);
}

/* A loop carries each variable that it touches, since a later operator of it may assign that. */
static TenonOperand *enter(Memory *memory, Variable *variable)
{
    g_ptr_array_add(memory->changed, variable);
    return memory->kind == MEMORY_LOOP ? tenon_graph_add_input(memory->graph, NULL, NULL) : NULL;
}

TenonOperand *memory_read(Memory *memory, Variable *variable)
{
    TenonOperand *value = g_hash_table_lookup(memory->values, variable);

    if (!value && memory->kind == MEMORY_LOOP)
        g_hash_table_insert(memory->values, variable, value = enter(memory, variable));
    if (value)
        return value;
    return memory->outer ? memory_read(memory->outer, variable) : variable->first;
}

void memory_write(Memory *memory, Variable *variable, TenonOperand *value)
{
    if (g_hash_table_insert(memory->values, variable, value))
        enter(memory, variable);
    if (memory->kind == MEMORY_INITIAL)
        variable->initial = value;
}

Variable *variable_for(Loader *loader, const char *key, const char *name)
{
    Variable *variable = g_hash_table_lookup(loader->variables_by_key, key);

    if (!variable) {
        variable = g_new0(Variable, 1);
        variable->type.name = variable->name = g_strdup(name);
        variable->first = tenon_graph_add_operand(loader->graph, NULL);
        g_ptr_array_add(loader->variables, variable);
        g_hash_table_insert(loader->variables_by_key, g_strdup(key), variable);
    }
    return variable;
}

Variable *variable_of_tensor(Loader *loader, const Tensor *tensor)
{
    g_autofree char *key = g_strdup_printf("tensor %p", (const void *)tensor);
    Variable *variable = variable_for(loader, key, tensor->name);

    variable_admit(variable, tensor);
    return variable;
}

void variable_free(gpointer variable)
{
    g_free(((Variable *)variable)->name);
    g_free(variable);
}

void variable_admit(Variable *variable, const Tensor *tensor)
{
    Tensor *type = &variable->type;

    if (!type->dtype) {
        *type = *tensor;
        type->name = variable->name;
    }
    if (type->rank != tensor->rank)
        type->rank = TENON_UNKNOWN;
    for (int axis = 0; axis < type->rank; axis++)
        if (type->dims[axis] != tensor->dims[axis])
            type->dims[axis] = TENON_UNKNOWN;
}

/* Makes @input state, called @name, whose next value is @value. */
static void add_state(Loader *loader, const char *name, TenonOperand *input, TenonOperand *value,
                      const TenonValue *initial)
{
    TenonOperand *output = APPLY(loader->graph, "Identity", value);

    loader_name_end(loader, input, name);

    g_autofree char *next_name = g_strconcat(input->name, "_next", NULL);

    loader_name_end(loader, output, next_name);
    tenon_graph_add_state(loader->graph, input, output, initial);
}

/* An initial value that operators compute is chosen by a flag, which the first run sets. */
static TenonOperand *choose_first(Loader *loader, const Variable *variable, TenonOperand *input)
{
    TenonGraph *graph = loader->graph;
    TenonValue type = {TENON_VALUE_INIT, .dtype = TENON_BOOL};
    TenonOperand *is_set = tenon_graph_add_input(graph, NULL, &type);
    TenonOperand *value = APPLY(graph, "If", is_set);
    g_autofree char *name = g_strconcat(variable->name, "_is_set", NULL);

    tenon_graph_add_output(tenon_node_add_subgraph(value->producer, "then_branch"), input, NULL);
    tenon_graph_add_output(tenon_node_add_subgraph(value->producer, "else_branch"),
                           variable->initial, NULL);
    add_state(loader, name, is_set, lower_scalar(graph, TENON_BOOL, 1), NULL);
    return value;
}

/* A value of @type, with 0 for what is unknown of its shape, whose elements are all @fill. */
static TenonStatus make_filled(const Loader *loader, TenonValue type, const TenonValue *fill,
                               TenonValue **out_value)
{
    int64_t dims[TENON_MAX_RANK];

    type.rank = MAX(type.rank, 0);
    for (int axis = 0; axis < type.rank; axis++)
        dims[axis] = MAX(type.dims[axis], 0);
    type.dims = dims;
    TENON_TRY(tenon_value_new(loader->source, &type, out_value));

    size_t n_bytes = fill && fill->dtype == type.dtype ? tenon_dtype_size(type.dtype) : 0;

    for (size_t i = 0; n_bytes > 0 && i < (*out_value)->n_elements; i++)
        memcpy((char *)(*out_value)->data + i * n_bytes, fill->data, n_bytes);
    return TENON_OK;
}

static TenonStatus make_state(Loader *loader, Variable *variable, TenonOperand *last,
                              TenonOperand **out_first)
{
    bool is_computed = variable->initial && !variable->initial->is_constant;
    g_autoptr(TenonValue) filled = NULL;
    const TenonValue *initial = NULL;
    TenonValue type;

    TENON_TRY(tensor_type(loader, &variable->type, &type));
    if (variable->initial && !is_computed)
        TENON_TRY(tenon_operand_value(variable->initial, &initial));

    /* A variable tensor starts as its zero point. */
    bool is_zero_point = initial && variable->type.is_variable && variable->type.data.n == 0;

    if (is_zero_point || (!initial && !tenon_shape_is_known(&type)))
        TENON_TRY(make_filled(loader, type, initial, &filled));

    TenonOperand *input = tenon_graph_add_input(loader->graph, NULL, &type);

    add_state(loader, variable->name, input, last, filled ? filled : initial);
    *out_first = is_computed ? choose_first(loader, variable, input) : input;
    return TENON_OK;
}

TenonStatus variables_finish(Loader *loader, Memory *memory)
{
    for (guint i = 0; i < loader->variables->len; i++) {
        Variable *variable = loader->variables->pdata[i];
        TenonOperand *first = variable->initial;

        if (g_hash_table_contains(memory->values, variable) || variable->type.is_variable ||
            (!first && variable->type.dtype))
            TENON_TRY(make_state(loader, variable, memory_read(memory, variable), &first));
        if (first)
            tenon_graph_add_node(loader->graph, "Identity", TENON_NEWEST_OPSET, NULL, 1, &first, 1,
                                 &variable->first);
    }
    return TENON_OK;
}
