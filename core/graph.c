/* The lifetime of graphs, and the builder that hosts, loaders and rules share. */
#include "graph.h"

#include "program.h"
#include "runtime.h"

#define NAME_CHUNK_BYTES 4096

Graph *graph_new(Store *store, Node *holder)
{
    Graph *graph = g_new0(Graph, 1);

    graph->pub = (TenonGraph){&host_table, sizeof(TenonGraph)};
    graph->store = store;
    graph->holder = holder;
    graph->inputs = g_ptr_array_new();
    graph->nodes = g_ptr_array_new();
    graph->captures = g_ptr_array_new();
    return graph;
}

void graph_free(gpointer data)
{
    Graph *graph = data;

    g_ptr_array_unref(graph->inputs);
    g_ptr_array_unref(graph->nodes);
    g_ptr_array_unref(graph->captures);
    g_clear_pointer(&graph->replaced, g_ptr_array_unref);
    g_clear_pointer(&graph->defaults, g_ptr_array_unref);
    g_clear_pointer(&graph->program, program_free);
    g_free(graph);
}

static Entries entries_new(void)
{
    return (Entries){g_array_new(FALSE, FALSE, sizeof(TenonEntry)),
                     g_hash_table_new(g_str_hash, g_str_equal)};
}

static void entries_clear(Entries *entries)
{
    g_array_unref(entries->list);
    g_hash_table_unref(entries->positions);
}

TenonGraph *tenon_graph_new(TenonRuntime *runtime)
{
    Store *store = g_new0(Store, 1);

    store->runtime = runtime_ref(runtime);
    store->operands = g_ptr_array_new_with_free_func(operand_free);
    store->nodes = g_ptr_array_new_with_free_func(node_free);
    store->graphs = g_ptr_array_new_with_free_func(graph_free);
    store->names = g_string_chunk_new(NAME_CHUNK_BYTES);
    store->symbols = g_ptr_array_new();
    store->symbol_dims = g_hash_table_new(g_str_hash, g_str_equal);
    store->functions = g_hash_table_new(g_str_hash, g_str_equal);
    store->function_list = g_ptr_array_new();
    store->metadata = entries_new();
    store->properties = entries_new();
    store->tie_winners = g_hash_table_new(NULL, NULL);
    store->root = graph_new(store, NULL);
    g_ptr_array_add(store->graphs, store->root);
    return &store->root->pub;
}

void tenon_graph_free(TenonGraph *graph)
{
    if (!graph || GRAPH(graph) != GRAPH(graph)->store->root)
        return;

    Store *store = GRAPH(graph)->store;

    g_ptr_array_unref(store->nodes);
    g_ptr_array_unref(store->operands);
    g_ptr_array_unref(store->graphs);
    g_string_chunk_free(store->names);
    region_clear(&store->long_texts);
    g_ptr_array_unref(store->symbols);
    g_hash_table_unref(store->symbol_dims);
    g_hash_table_unref(store->functions);
    g_ptr_array_unref(store->function_list);
    g_clear_pointer(&store->states, g_array_unref);
    entries_clear(&store->metadata);
    entries_clear(&store->properties);
    g_hash_table_unref(store->tie_winners);
    g_strfreev(store->options);
    g_clear_pointer(&store->inherited, g_hash_table_unref);
    tenon_runtime_free(store->runtime);
    g_free(store->message);
    g_free(store);
}

bool store_grow(Store *store, size_t n_bytes)
{
    TenonStatus status = allowance_spend(n_bytes);

    if (!allowance_at_hand())
        store->n_model_bytes += n_bytes;
    store_note(store, status);
    return status == TENON_OK;
}

const char *store_keep_name(Store *store, const char *name)
{
    size_t n_bytes = name ? strlen(name) : 0;

    if (n_bytes == 0 || !store_grow(store, n_bytes))
        return "";
    if (n_bytes < NAME_CHUNK_BYTES)
        return g_string_chunk_insert(store->names, name);

    char *copy = region_alloc(&store->long_texts, n_bytes + 1, 1);

    store_note(store, copy ? TENON_OK : TENON_OUT_OF_MEMORY);
    return copy ? memcpy(copy, name, n_bytes + 1) : "";
}

void store_note(Store *store, TenonStatus status)
{
    if (status == TENON_OK || store->status != TENON_OK)
        return;
    store->status = status;
    store->message = g_strdup(tenon_error_message());
}

TenonStatus store_check(const Store *store)
{
    return store->status == TENON_OK ? TENON_OK : fail(store->status, "%s", store->message);
}

void graph_sync(Graph *graph)
{
    graph->pub.n_inputs = graph->inputs->len;
    graph->pub.inputs = (TenonOperand *const *)graph->inputs->pdata;
    graph->pub.n_outputs = graph->exit ? graph->exit->pub.n_inputs : 0;
    graph->pub.outputs = graph->exit ? graph->exit->pub.inputs : NULL;
    graph->pub.n_nodes = graph->nodes->len;
    graph->pub.nodes = (TenonNode *const *)graph->nodes->pdata;
}

Graph *graph_parent(const Graph *graph)
{
    return graph->holder ? GRAPH(graph->holder->pub.graph) : NULL;
}

bool graph_is_within(const Graph *graph, const Graph *outer)
{
    while (graph && graph != outer)
        graph = graph_parent(graph);
    return graph != NULL;
}

void graph_collect_nodes(const Graph *graph, GPtrArray *nodes)
{
    FOR_EACH_IN (Node, node, graph->nodes) {
        guint cursor = 0;

        for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));)
            graph_collect_nodes(subgraph, nodes);
        g_ptr_array_add(nodes, node);
    }
}

TenonOperand *graph_add_operand(TenonGraph *graph, const char *name)
{
    return &operand_new(GRAPH(graph)->store, name)->pub;
}

TenonOperand *graph_add_input(TenonGraph *graph, const char *name, const TenonValue *type)
{
    Operand *input = operand_new(GRAPH(graph)->store, name);

    input->graph = GRAPH(graph);
    if (type)
        store_note(input->store, error_in(value_set_type_and_shape(&input->type, type),
                                          "input '%s'", input->pub.name));
    g_ptr_array_add(GRAPH(graph)->inputs, input);
    graph_sync(GRAPH(graph));
    return &input->pub;
}

TenonOperand *graph_add_constant(TenonGraph *graph, const char *name, const TenonValue *value)
{
    Operand *constant = operand_new(GRAPH(graph)->store, name);

    store_note(constant->store, error_in(operand_set_constant(constant, value), "constant '%s'",
                                         constant->pub.name));
    return &constant->pub;
}

/* What the owner of a host's bytes holds in place of bytes of its own. */
typedef struct {
    void (*release)(void *context);
    void *context;
} Loan;

static Loan *loan_of(TenonOwner *owner)
{
    return (Loan *)((char *)owner + ALIGNMENT);
}

static void loan_end(TenonOwner *owner)
{
    loan_of(owner)->release(loan_of(owner)->context);
}

static TenonStatus borrow(Operand *constant, const TenonTensor *tensor, TenonOwner *owner)
{
    g_auto(Value) view;

    value_init(&view);
    TENON_TRY(value_set_type_and_shape(&view, tensor));
    if (tensor->kind != TENON_TENSOR || tensor->dtype == TENON_STRING)
        return fail(TENON_INVALID_ARGUMENT, "only a numeric tensor can be borrowed, not %s",
                    type_describe(tensor, NULL));
    TENON_TRY(value_require_dense(tensor));
    view.pub.data = owner->bytes = tensor->data;
    view.pub.owner = owner_ref(owner);
    owner->n_bytes = tenon_tensor_n_bytes(&view.pub);
    return operand_set_constant(constant, &view.pub);
}

TenonOperand *tenon_graph_borrow_constant(TenonGraph *graph, const char *name,
                                          const TenonTensor *tensor, void (*release)(void *context),
                                          void *context)
{
    Operand *constant = operand_new(GRAPH(graph)->store, name);
    g_autoptr(TenonOwner) owner = owner_new(sizeof(Loan));

    if (owner && release) {
        *loan_of(owner) = (Loan){release, context};
        owner->finalize = loan_end;
    } else if (release) {
        release(context);
    }
    store_note(constant->store,
               error_in(owner ? borrow(constant, tensor, owner) : TENON_OUT_OF_MEMORY,
                        "constant '%s'", constant->pub.name));
    return &constant->pub;
}

void graph_add_output(TenonGraph *pub, TenonOperand *operand, const TenonValue *type)
{
    Graph *graph = GRAPH(pub);

    if (!operand) {
        store_note(graph->store, fail(TENON_INVALID_ARGUMENT, "a graph's output is NULL"));
        return;
    }
    if (!graph->exit)
        graph->exit = node_new(graph, "", 0, NULL);
    node_set_input(&graph->exit->pub, graph->exit->pub.n_inputs, operand);
    graph_sync(graph);
    if (type && !type_is_known(operand->type))
        store_note(graph->store, error_in(value_set_type_and_shape(&OPERAND(operand)->type, type),
                                          "output '%s'", operand->name));
}

void graph_adopt(Graph *graph, Node *node)
{
    node->pub.graph = &graph->pub;
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        if (node->outputs[i])
            node->outputs[i]->graph = graph;
    g_ptr_array_add(graph->nodes, node);
    graph_sync(graph);
}

TenonNode *graph_add_node(TenonGraph *graph, const char *opcode, int opset, const char *name,
                          size_t n_inputs, TenonOperand *const *inputs, size_t n_outputs,
                          TenonOperand *const *outputs)
{
    Node *node = node_new(GRAPH(graph), opcode, opset, name);

    /* Backwards, so that each array is sized once. */
    for (size_t i = n_inputs; i-- > 0;)
        node_set_input(&node->pub, i, inputs[i]);
    for (size_t i = n_outputs; i-- > 0;)
        node_set_output(node, i, outputs ? OPERAND(outputs[i]) : operand_new(node->store, NULL));
    graph_adopt(GRAPH(graph), node);
    return &node->pub;
}

TenonGraph *graph_add_function(TenonGraph *graph, const char *opcode, size_t n_defaults,
                               const TenonAttr *const *defaults)
{
    Store *store = GRAPH(graph)->store;
    Graph *function = graph_new(store, NULL);

    g_ptr_array_add(store->graphs, function);
    g_ptr_array_add(store->function_list, function);
    store->root->pub.n_functions = store->function_list->len;
    store->root->pub.functions = (const TenonGraph *const *)store->function_list->pdata;
    function->pub.opcode = store_keep_name(store, opcode);
    if (!g_hash_table_insert(store->functions, (gpointer)function->pub.opcode, function))
        store_note(store, fail(TENON_INVALID_GRAPH, "function %s is defined twice", opcode));

    function->defaults = g_ptr_array_new_with_free_func(attr_free);
    for (size_t i = 0; i < n_defaults; i++) {
        TenonAttr *attr = NULL;

        if (defaults[i]->kind == TENON_ATTR_GRAPH || defaults[i]->kind == TENON_ATTR_REFERENCE)
            store_note(store, fail(TENON_INVALID_ATTRIBUTE, "function %s has a %s as a default",
                                   opcode, attr_kind_name(defaults[i]->kind)));
        else
            store_note(store, attr_new(defaults[i]->name, defaults[i], &attr));
        if (attr)
            g_ptr_array_add(function->defaults, attr);
    }
    function->pub.n_defaults = function->defaults->len;
    function->pub.defaults = (const TenonAttr *const *)function->defaults->pdata;
    return &function->pub;
}

void graph_replace(TenonGraph *pub, TenonOperand *old, TenonOperand *replacement)
{
    Graph *graph = GRAPH(pub);

    if (!old || !replacement || OPERAND(old)->store != graph->store ||
        OPERAND(replacement)->store != graph->store) {
        store_note(graph->store, fail(TENON_INVALID_ARGUMENT,
                                      "an operand of a replacement is NULL or another graph's"));
    } else if (graph->replaced) {
        g_ptr_array_add(graph->replaced, old);
        graph_add_output(pub, replacement, NULL);
    } else {
        operand_redirect(OPERAND(old), OPERAND(replacement));
    }
}

int64_t graph_symbol(TenonGraph *graph, const char *name)
{
    Store *store = GRAPH(graph)->store;
    intptr_t dim = (intptr_t)g_hash_table_lookup(store->symbol_dims, name);

    if (dim == 0) {
        char *kept = (char *)store_keep_name(store, name);

        dim = TENON_UNKNOWN - 1 - (intptr_t)store->symbols->len;
        g_ptr_array_add(store->symbols, kept);
        g_hash_table_insert(store->symbol_dims, kept, (gpointer)dim);
    }
    return dim;
}

const char *graph_symbol_name(const TenonGraph *graph, int64_t dim)
{
    return symbol_name(GRAPH(graph)->store->symbols, dim);
}

const char *graph_describe(const TenonGraph *graph, const TenonValue *value)
{
    return type_describe(value, GRAPH(graph)->store->symbols);
}
