/* The host's say in what is compiled: its inputs' shapes, and which operands are outputs. */
#include "model.h"
#include "options.h"

/* The first constant called @name, other than @except; or NULL. */
static Operand *find_constant(const Graph *graph, const char *name, const Operand *except)
{
    FOR_EACH_IN (Operand, operand, graph->store->operands)
        if (operand->pub.is_constant && operand != except && *name &&
            strcmp(operand->pub.name, name) == 0)
            return operand;
    return NULL;
}

/* Makes any constant called @name the last input, of the same element type and any shape. */
static TenonStatus open_constant(Graph *graph, const char *name)
{
    Operand *operand = find_constant(graph, name, NULL);

    if (!operand)
        return TENON_OK;
    if (find_constant(graph, name, operand))
        return fail(TENON_INVALID_ARGUMENT, "several constants are called '%s'", name);
    operand->pub.is_constant = false;
    operand->graph = graph;
    value_clear(&operand->constant);
    g_ptr_array_add(graph->inputs, operand);
    graph_sync(graph);
    return value_set_shape(&operand->type, TENON_UNKNOWN, NULL);
}

TenonStatus graph_find_input(const Graph *graph, const char *name, guint *out_index)
{
    for (*out_index = 0; name && *out_index < graph->inputs->len; ++*out_index)
        if (strcmp(graph->pub.inputs[*out_index]->name, name) == 0)
            return TENON_OK;

    if (name && find_constant(graph, name, NULL))
        return fail(TENON_NOT_FOUND,
                    "'%s' is a constant; to feed it, load the model with a `shape` option for it",
                    name);

    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH_IN (const TenonOperand, input, graph->inputs)
        list_append(names, input->name);
    return fail(TENON_NOT_FOUND, "the model has no input '%s'; it has: %s", name ? name : "(NULL)",
                names->len ? names->str : "none");
}

TenonStatus parse_shape(const char *text, Value *shape)
{
    g_auto(GStrv) parts = g_strsplit_set(text, "x,", TENON_MAX_RANK + 1);
    int64_t dims[TENON_MAX_RANK + 1];
    int rank = 0;

    for (; parts[rank]; rank++) {
        dims[rank] = TENON_UNKNOWN;
        if (strcmp(parts[rank], "?") != 0 &&
            !g_ascii_string_to_signed(parts[rank], 10, 0, INT64_MAX, &dims[rank], NULL))
            return fail(TENON_INVALID_ARGUMENT, "'%s' is no shape like 1x3x224x224", text);
    }
    return value_set_shape(shape, rank, dims);
}

static TenonStatus fix_shape(Graph *graph, const char *option)
{
    const char *equals = strrchr(option, '=');

    if (!equals)
        return fail(TENON_INVALID_ARGUMENT, "shape '%s' is not like NAME=1x3x224x224", option);

    g_autofree char *name = g_strndup(option, (gsize)(equals - option));
    g_auto(Value) shape;
    guint index;

    value_init(&shape);
    if (graph_find_input(graph, name, &index) != TENON_OK)
        TENON_TRY(open_constant(graph, name));
    TENON_TRY(graph_find_input(graph, name, &index));

    Value *declared = &OPERAND(graph->inputs->pdata[index])->type;

    shape.pub.dtype = declared->pub.dtype;
    TENON_TRY(parse_shape(equals + 1, &shape));
    if (declared->pub.kind != TENON_TENSOR || !shapes_agree(&declared->pub, &shape.pub))
        return fail(TENON_SHAPE_MISMATCH, "input '%s' is %s, and cannot be %s", name,
                    graph_describe(&graph->pub, &declared->pub), type_describe(&shape.pub, NULL));
    value_merge_shape(declared, &shape.pub);
    return TENON_OK;
}

static Operand *find_operand(const Graph *graph, const char *name)
{
    FOR_EACH_IN (Operand, operand, graph->store->operands)
        if ((operand->graph == graph || operand->pub.is_constant) &&
            strcmp(operand->pub.name, name) == 0)
            return operand;
    return NULL;
}

static TenonStatus choose_outputs(Graph *graph, const char *const *options)
{
    if (graph->exit)
        node_remove(g_steal_pointer(&graph->exit));
    for (const char *name; (name = options_next(&options, "output"));) {
        Operand *operand = *name ? find_operand(graph, name) : NULL;

        if (!operand)
            return fail(TENON_NOT_FOUND, "the model has no operand '%s'", name);
        graph_add_output(&graph->pub, &operand->pub, NULL);
    }
    return TENON_OK;
}

TenonStatus profile_apply(Graph *graph, const char *const *options)
{
    const char *const *cursor = options;

    for (const char *shape; (shape = options_next(&cursor, "shape"));)
        TENON_TRY(fix_shape(graph, shape));
    return options_get(options, "output", NULL) ? choose_outputs(graph, options) : TENON_OK;
}
