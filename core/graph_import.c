/* Putting one model inside another, under names that keep the two apart. */
#include "graph.h"
#include "runtime.h"

static const char *keep_joined(Store *store, const char *a, const char *b, const char *c)
{
    g_autofree char *joined = g_strconcat(a, b, c, NULL);

    return store_keep_name(store, joined);
}

static bool is_users(const Store *store, const char *opcode)
{
    g_autoptr(GPtrArray) offers = registry_candidates(store->runtime->registry, opcode);

    return offers->len > 0 && ((Candidate *)offers->pdata[0])->plugin->info.rank == TENON_RANK_USER;
}

/* Each function of @part moves to a domain of its own, unless a user's plugin would lose it so. */
static void rename_functions(const Graph *graph, Store *part, const char *name)
{
    FOR_EACH_IN (TenonGraph, function, part->function_list) {
        const char *opcode = function->opcode;

        if (!is_users(part, opcode) || g_hash_table_contains(graph->store->functions, opcode))
            function->opcode = keep_joined(part, name, strstr(opcode, "::") ? "." : "::", opcode);
    }
    FOR_EACH_IN (TenonNode, node, part->nodes) {
        const TenonGraph *function = g_hash_table_lookup(part->functions, node->opcode);

        node->opcode = function ? function->opcode : node->opcode;
    }
}

/* Gives the named dims of @type, one of @part's own, the numbers that they have in @graph. */
static void rename_dims(Graph *graph, Store *part, const TenonValue *type, const char *prefix)
{
    for (; type; type = type->item_type) {
        for (int axis = 0; axis < type->rank; axis++) {
            const char *symbol = symbol_name(part->symbols, type->dims[axis]);

            if (symbol)
                ((int64_t *)type->dims)[axis] =
                    graph_symbol(&graph->pub, keep_joined(part, prefix, symbol, NULL));
        }
    }
}

/* Every node gets a name, which is all that tells later whose it was. */
static void rename_all(Graph *graph, Store *part, const char *prefix)
{
    FOR_EACH_IN (TenonNode, node, part->nodes) {
        const char *result = node->n_outputs > 0 && node->outputs[0] ? node->outputs[0]->name : "";
        const char *label = *node->name ? node->name : *result ? result : node->opcode;

        if (*prefix)
            node->name = keep_joined(part, prefix, label, NULL);
        for (size_t i = 0; i < node->n_attrs; i++)
            if (node->attrs[i]->kind == TENON_ATTR_TYPE)
                rename_dims(graph, part, node->attrs[i]->value, prefix);
    }
    FOR_EACH_IN (TenonOperand, operand, part->operands) {
        if (*operand->name)
            operand->name = keep_joined(part, prefix, operand->name, NULL);
        rename_dims(graph, part, operand->type, prefix);
    }
}

static void copy_entries(TenonGraph *graph, const TenonGraph *part, const char *prefix)
{
    for (size_t i = 0; !*prefix && i < part->n_metadata; i++)
        if (strcmp(part->metadata[i].key, "options") != 0)
            graph_set_entry(graph, false, part->metadata[i].key, part->metadata[i].value);
    for (size_t i = 0; i < part->n_properties; i++) {
        g_autofree char *key = g_strconcat(prefix, part->properties[i].key, NULL);

        graph_set_entry(graph, true, key, part->properties[i].value);
    }
}

static TenonStatus check_name(const Store *store, const char *name, const char *prefix)
{
    if (!name && (store->operands->len > 0 || store->function_list->len > 0))
        return fail(TENON_INVALID_ARGUMENT, "a part needs a name, unless the graph is empty");
    if (name && (!*name || strchr(name, '/')))
        return fail(TENON_INVALID_ARGUMENT, "a part's name, '%s', is empty or has a '/'", name);
    FOR_EACH_IN (const TenonOperand, operand, store->operands)
        if (g_str_has_prefix(operand->name, prefix))
            return fail(TENON_INVALID_ARGUMENT, "the name '%s' is in use: the graph has '%s'", name,
                        operand->name);
    return TENON_OK;
}

static bool carries_options(const TenonGraph *graph)
{
    return GRAPH(graph)->store->options && *GRAPH(graph)->store->options;
}

TenonStatus graph_import(TenonGraph *graph, const TenonGraph *part, const char *name)
{
    Store *store = GRAPH(graph)->store;
    g_autofree char *prefix = name ? g_strconcat(name, "/", NULL) : g_strdup("");
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    g_autoptr(TenonGraph) copy = NULL;

    if (GRAPH(graph) != store->root || store->root->is_settled || carries_options(graph) || !part ||
        GRAPH(part) != GRAPH(part)->store->root || GRAPH(part)->is_settled)
        return fail(TENON_INVALID_ARGUMENT,
                    "an import needs top-level graphs that are not compiled, and cannot be into "
                    "that of an engine with options");
    TENON_TRY(check_name(store, name, prefix));

    /* An engine's options speak of its own names, so they apply first. */
    if (carries_options(part))
        TENON_TRY(tenon_graph_profile(part, NULL, &copy));
    else
        copy = tenon_graph_clone(part);
    TENON_TRY(store_check(GRAPH(copy)->store));

    rename_all(GRAPH(graph), GRAPH(copy)->store, prefix);
    if (name)
        rename_functions(GRAPH(graph), GRAPH(copy)->store, name);
    TENON_TRY(store_check(GRAPH(copy)->store));
    copy_entries(graph, copy, prefix);
    graph_append_copy(GRAPH(graph), GRAPH(copy), twins);
    return store_check(store);
}
