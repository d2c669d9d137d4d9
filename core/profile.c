/* The host's say in what is compiled: where the graph starts and ends, its inputs' types and
 * shapes, and its transforms. */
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

static void append_input(Graph *graph, Operand *operand)
{
    g_autoptr(GPtrArray) inputs = g_ptr_array_copy(graph->inputs, NULL, NULL);

    g_ptr_array_add(inputs, operand);
    graph_set_inputs(&graph->pub, inputs->len, (TenonOperand **)inputs->pdata);
}

/* Makes any constant called @name the last input, of the same element type and any shape. */
static TenonStatus open_constant(Graph *graph, const char *name)
{
    Operand *operand = find_constant(graph, name, NULL);

    if (!operand)
        return TENON_OK;
    if (find_constant(graph, name, operand))
        return fail(TENON_INVALID_ARGUMENT, "several constants are called '%s'", name);
    append_input(graph, operand);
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

/* The name in "NAME=VALUE", to be freed. It may hold a '=' itself. */
static char *name_in(const char *setting)
{
    return g_strndup(setting, (gsize)(strrchr(setting, '=') - setting));
}

static TenonStatus find_type(Graph *graph, const char *name, Value **out_type)
{
    guint index;

    if (graph_find_input(graph, name, &index) != TENON_OK)
        TENON_TRY(open_constant(graph, name));
    TENON_TRY(graph_find_input(graph, name, &index));
    *out_type = &OPERAND(graph->inputs->pdata[index])->type;
    return TENON_OK;
}

static TenonStatus fix_shape(Graph *graph, const char *name, const char *text)
{
    g_auto(Value) shape;
    Value *declared;

    value_init(&shape);
    TENON_TRY(find_type(graph, name, &declared));
    shape.pub.dtype = declared->pub.dtype;
    TENON_TRY(parse_shape(text, &shape));
    if (declared->pub.kind != TENON_TENSOR || !shapes_agree(&declared->pub, &shape.pub))
        return fail(TENON_SHAPE_MISMATCH, "input '%s' is %s, and cannot be %s", name,
                    graph_describe(&graph->pub, &declared->pub), type_describe(&shape.pub, NULL));
    value_merge_shape(declared, &shape.pub);
    return TENON_OK;
}

static TenonStatus fix_type(Graph *graph, const char *name, const char *text)
{
    TenonValue type = {TENON_VALUE_INIT, .dtype = TENON_F32};
    int64_t dims[TENON_MAX_RANK];
    Value *declared;

    TENON_TRY(find_type(graph, name, &declared));
    while (type.dtype < 64 && strcmp(tenon_dtype_name(type.dtype), text) != 0)
        type.dtype++;
    if (tenon_dtype_info(type.dtype).n_bits == 0)
        return fail(TENON_INVALID_ARGUMENT, "'%s' is no element type like float32", text);
    type.rank = declared->pub.rank;
    type.dims = memcpy(dims, declared->dims, sizeof dims);
    return value_set_type_and_shape(declared, &type);
}

/* Applies the `type` and `shape` options: those for the operands that @cuts names, or the others.
 */
static TenonStatus fix_inputs(Graph *graph, const char *const *options, GHashTable *cuts,
                              bool are_cuts)
{
    static const struct {
        const char *key, *example;
        TenonStatus (*fix)(Graph *graph, const char *name, const char *text);
    } kinds[] = {{"type", "float32", fix_type}, {"shape", "1x3x224x224", fix_shape}};

    for (size_t k = 0; k < G_N_ELEMENTS(kinds); k++) {
        const char *const *cursor = options;

        for (const char *setting; (setting = options_next(&cursor, kinds[k].key));) {
            if (!strchr(setting, '='))
                return fail(TENON_INVALID_ARGUMENT, "%s '%s' is not like NAME=%s", kinds[k].key,
                            setting, kinds[k].example);

            g_autofree char *name = name_in(setting);

            if (g_hash_table_contains(cuts, name) == are_cuts)
                TENON_TRY(kinds[k].fix(graph, name, setting + strlen(name) + 1));
        }
    }
    return TENON_OK;
}

static bool is_given(const char *const *options, const char *key, const char *name)
{
    for (const char *setting; (setting = options_next(&options, key));) {
        g_autofree char *subject = name_in(setting);

        if (strcmp(subject, name) == 0)
            return true;
    }
    return false;
}

static TenonStatus refuse_operand(const Graph *graph, const char *name)
{
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t i = 0; i < graph->pub.n_outputs; i++)
        if (graph->pub.outputs[i])
            list_append(names, graph->pub.outputs[i]->name);
    return fail(TENON_NOT_FOUND, "the model has no operand '%s'; its outputs are: %s", name,
                names->len ? names->str : "none");
}

/* Appends the operands that the options with @key name. */
static TenonStatus find_operands(const Graph *graph, const char *const *options, const char *key,
                                 GPtrArray *operands)
{
    for (const char *name; (name = options_next(&options, key));) {
        TenonOperand *operand = graph_find_operand(&graph->pub, name);

        if (!operand)
            return refuse_operand(graph, name);
        g_ptr_array_add(operands, operand);
    }
    return TENON_OK;
}

static bool is_input(const Operand *operand)
{
    return !operand->pub.producer && !operand->pub.is_constant;
}

/* Infers as much of @graph as leads to those of @cuts whose type the host does not give. */
static TenonStatus infer_cuts(Graph *graph, const GPtrArray *cuts, const char *const *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    FOR_EACH_IN (const TenonOperand, cut, cuts) {
        g_autofree char *option = g_strconcat("output=", cut->name, NULL);

        if (cut->producer && !is_given(options, "type", cut->name))
            g_strv_builder_add(builder, option);
    }

    g_auto(GStrv) outputs = g_strv_builder_end(builder);

    return *outputs ? tenon_graph_infer(&graph->pub, (const char *const *)outputs) : TENON_OK;
}

static TenonStatus set_inputs(Graph *graph, const char *const *options)
{
    g_autoptr(GPtrArray) cuts = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    TENON_TRY(find_operands(graph, options, "input", cuts));
    FOR_EACH_IN (const Operand, cut, cuts)
        if (!is_input(cut))
            g_hash_table_add(names, (gpointer)cut->pub.name);
    TENON_TRY(fix_inputs(graph, options, names, false));
    TENON_TRY(infer_cuts(graph, cuts, options));

    FOR_EACH_IN (Operand, cut, cuts) {
        if (is_input(cut))
            continue;
        append_input(graph, cut);
        if (is_given(options, "shape", cut->pub.name))
            value_forget_shape(&cut->type);
        if (!type_is_known(cut->pub.type) && !is_given(options, "type", cut->pub.name))
            return fail(TENON_INVALID_ARGUMENT,
                        "the type of '%s' cannot be inferred, since an operator before it is "
                        "missing: give an option like type=%s=float32",
                        cut->pub.name, cut->pub.name);
    }
    return fix_inputs(graph, options, names, true);
}

/* Keeps those that are read, and those that the host has named. */
static TenonStatus drop_unused_inputs(Graph *graph, const char *const *options)
{
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    g_autoptr(GPtrArray) kept = g_ptr_array_new();

    TENON_TRY(find_operands(graph, options, "input", named));
    graph_expose_states(graph);
    TENON_TRY(graph_order(graph));
    FOR_EACH_IN (TenonOperand, input, graph->inputs)
        if (input->n_users > 0 || g_ptr_array_find(named, input, NULL))
            g_ptr_array_add(kept, input);
    graph_set_inputs(&graph->pub, kept->len, (TenonOperand **)kept->pdata);
    return TENON_OK;
}

static TenonStatus set_ends(Graph *graph, const char *const *options)
{
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();

    TENON_TRY(set_inputs(graph, options));
    TENON_TRY(find_operands(graph, options, "output", outputs));
    if (outputs->len > 0)
        graph_set_outputs(&graph->pub, outputs->len, (TenonOperand **)outputs->pdata);
    if (options_get(options, "input", NULL))
        TENON_TRY(drop_unused_inputs(graph, options));
    return store_check(graph->store);
}

TenonStatus profile_apply(Graph *graph, const char *const *options)
{
    while (options && *options) {
        const char *const *start = options;
        const char *command = options_next(&options, "transform");
        g_autofree const char **stretch = g_new0(const char *, options - start + 1);

        memcpy(stretch, start, (size_t)(options - start) * sizeof *start);
        TENON_TRY(set_ends(graph, stretch));
        if (command)
            TENON_TRY(transform_option_apply(graph, command));
    }
    return TENON_OK;
}
