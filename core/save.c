/* From a graph to a file or to memory: a tidy copy of it, shown to the plugin that writes the
 * format. */
#include "options.h"
#include "runtime.h"
#include "sink.h"

static TenonStatus find_writer(Registry *registry, const char *path, const TenonLoader **out_writer)
{
    const char *suffix = strrchr(path, '.');
    g_autoptr(GPtrArray) matching = registry_loaders(registry, suffix ? suffix : "");

    FOR_EACH_IN (const TenonLoader, loader, matching) {
        *out_writer = loader;
        if (loader->save)
            return TENON_OK;
    }

    g_autoptr(GPtrArray) loaders = registry_loaders(registry, NULL);
    g_autoptr(GString) suffixes = g_string_new(NULL);

    FOR_EACH_IN (const TenonLoader, loader, loaders)
        if (loader->save)
            list_append(suffixes, loader->suffix);
    return fail(TENON_UNKNOWN_FORMAT, "no plugin writes files with this suffix; they write: %s",
                suffixes->len ? suffixes->str : "none");
}

static void add_all(GPtrArray *operands, size_t n_items, TenonOperand *const *items)
{
    for (size_t i = 0; i < n_items; i++)
        if (items[i])
            g_ptr_array_add(operands, items[i]);
}

/* The ends of a graph come before its other operands, and so keep their names in a clash. */
static void collect_operands(const Graph *graph, GPtrArray *operands)
{
    add_all(operands, graph->pub.n_inputs, graph->pub.inputs);
    add_all(operands, graph->pub.n_outputs, graph->pub.outputs);
    FOR_EACH_IN (const Node, node, graph->nodes) {
        guint cursor = 0;

        add_all(operands, node->pub.n_inputs, node->pub.inputs);
        add_all(operands, node->pub.n_outputs, node->pub.outputs);
        for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));)
            collect_operands(subgraph, operands);
    }
}

static void name_operands(const Graph *graph)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) name = g_string_new(NULL);
    size_t n_made = 0;

    collect_operands(graph, operands);
    FOR_EACH_IN (TenonOperand, operand, operands)
        if (*operand->name && !g_hash_table_contains(owners, operand->name))
            g_hash_table_insert(owners, (gpointer)operand->name, operand);
    FOR_EACH_IN (TenonOperand, operand, operands) {
        if (g_hash_table_lookup(owners, operand->name) == operand)
            continue;
        do
            g_string_printf(name, "%s_%zu", *operand->name ? operand->name : "value", n_made++);
        while (g_hash_table_contains(owners, name->str));
        operand->name = store_keep_name(graph->store, name->str);
        g_hash_table_insert(owners, (gpointer)operand->name, operand);
    }
}

static bool needs_inference(const Graph *graph)
{
    for (size_t i = 0; i < graph->pub.n_outputs; i++)
        if (!type_is_known(graph->pub.outputs[i]->type))
            return true;
    FOR_EACH_IN (const Node, node, graph->store->nodes)
        if (node->pub.opset == TENON_NEWEST_OPSET)
            return true;
    return false;
}

static TenonStatus tidy(Graph *copy, const TenonGraph *source)
{
    TENON_TRY(store_check(copy->store));
    graph_expose_states(copy);
    if (copy->pub.n_outputs == 0)
        return fail(TENON_INVALID_GRAPH, "the graph has no outputs");
    TENON_TRY(graph_order(copy));
    name_operands(copy);
    FOR_EACH_IN (Graph, function, copy->store->function_list) {
        TENON_TRY(error_in(graph_order(function), "function %s", function->pub.opcode));
        name_operands(function);
    }
    if (!needs_inference(copy))
        return TENON_OK;
    TENON_TRY(tenon_graph_infer(&copy->pub, NULL));
    /* What the author declared may say more than inference finds, such as the names of dims. */
    for (size_t i = 0; i < source->n_outputs; i++)
        if (types_equal(source->outputs[i]->type, copy->pub.outputs[i]->type) &&
            shapes_agree(source->outputs[i]->type, copy->pub.outputs[i]->type))
            value_merge_shape(&OPERAND(copy->pub.outputs[i])->type, source->outputs[i]->type);
    return TENON_OK;
}

/* Fills the sink that @open makes for @path. */
static TenonStatus save(const TenonGraph *graph, const char *path, const char *const *options,
                        TenonStatus (*open)(const char *, const char *const *, Sink **),
                        Sink **out_sink)
{
    const TenonLoader *writer = NULL;

    if (!path)
        return fail(TENON_INVALID_ARGUMENT, "the path or suffix to save to is NULL");
    if (!graph || GRAPH(graph) != GRAPH(graph)->store->root)
        return fail(TENON_INVALID_ARGUMENT, "only a top-level graph can be saved");
    TENON_TRY(find_writer(GRAPH(graph)->store->runtime->registry, path, &writer));
    TENON_TRY(options_check(options, writer->save_options ? writer->save_options : "(none)"));

    g_autoptr(TenonGraph) copy = &graph_clone(GRAPH(graph), NULL)->pub;

    TENON_TRY(tidy(GRAPH(copy), graph));
    TENON_TRY(open(path, options, out_sink));
    error_clear();

    TenonStatus status = error_explain(writer->save(copy, (TenonSink *)*out_sink));

    if (status == TENON_DECLINED)
        return fail(TENON_PLUGIN_ERROR, "the writer of %s declined it", writer->name);
    return status;
}

TenonStatus tenon_graph_save(const TenonGraph *graph, const char *path, const char *const *options)
{
    g_autoptr(Sink) sink = NULL;
    TenonStatus status = save(graph, path, options, sink_new, &sink);

    return error_in(status == TENON_OK ? sink_commit(sink) : status, "saving %s",
                    path ? path : "a graph");
}

TenonStatus tenon_graph_save_memory(const TenonGraph *graph, const char *suffix,
                                    const char *const *options, void **out_bytes,
                                    size_t *out_n_bytes)
{
    g_autoptr(Sink) sink = NULL;

    *out_bytes = NULL;
    *out_n_bytes = 0;
    TENON_TRY(save(graph, suffix, options, sink_new_in_memory, &sink));
    return sink_take_bytes(sink, out_bytes, out_n_bytes);
}

void tenon_free(void *bytes)
{
    g_free(bytes);
}
