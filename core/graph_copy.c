/* Copying nodes: to clone a graph, to inline a subgraph, to call a function. */
#include "graph.h"

typedef struct {
    Store *store;       /* that the copies go to */
    const Graph *scope; /* what is being copied; operands from outside it are read as they are */
    GHashTable *twins;  /* original to copy; NULL for an input that a caller leaves out */
    const Graph *function;
    const Node *caller;
} Copier;

static void copy_graph(Copier *copier, Graph *graph, const Graph *original);

static TenonOperand *twin_of(Copier *copier, Operand *original)
{
    gpointer known;

    if (!original)
        return NULL;
    if (g_hash_table_lookup_extended(copier->twins, original, NULL, &known))
        return known;
    if (original->store == copier->store && !graph_is_within(original->graph, copier->scope))
        return &original->pub;

    Operand *twin = operand_new(copier->store, original->pub.name);

    g_hash_table_insert(copier->twins, original, twin);
    operand_set_quantization(&twin->pub, original->pub.scale, original->pub.zero_point);
    if (original->pub.is_constant)
        store_note(copier->store, operand_set_constant(twin, &original->constant.pub));
    else
        store_note(copier->store, value_set_type_and_shape(&twin->type, original->pub.type));
    return &twin->pub;
}

static void copy_attr(Copier *copier, TenonNode *node, const TenonAttr *attr)
{
    if (attr->kind == TENON_ATTR_GRAPH) {
        copy_graph(copier, GRAPH(node_add_subgraph(node, attr->name)), GRAPH(attr->graph));
    } else if (attr->kind == TENON_ATTR_REFERENCE && copier->caller) {
        const TenonAttr *given = attr_find(copier->caller->attrs, attr->s);

        given = given ? given : attr_find(copier->function->defaults, attr->s);
        node_set_attr(node, attr->name, given ? given : &no_attr);
    } else {
        node_set_attr(node, attr->name, attr);
    }
}

static void copy_nodes(Copier *copier, Graph *graph, const Graph *original)
{
    /* Of a graph that is inlined into itself, only the nodes that it had. */
    for (guint at = 0, n_nodes = original->nodes->len; at < n_nodes; at++) {
        Node *node = original->nodes->pdata[at];

        if (node->is_removed || copier->store->status != TENON_OK)
            continue;

        Node *twin = node_new(graph, node->pub.opcode, node->pub.opset, node->pub.name);

        for (size_t i = node->pub.n_inputs; i-- > 0;)
            node_set_input(&twin->pub, i, twin_of(copier, node->inputs[i]));
        for (size_t i = node->pub.n_outputs; i-- > 0;)
            node_set_output(twin, i, OPERAND(twin_of(copier, node->outputs[i])));
        graph_adopt(graph, twin);
        if (node->store == copier->store)
            twin->origin = copier->caller ? copier->caller->origin : node->origin;
        FOR_EACH_IN (const TenonAttr, attr, node->attrs)
            copy_attr(copier, &twin->pub, attr);
        g_hash_table_insert(copier->twins, node, twin);
    }
}

static void copy_graph(Copier *copier, Graph *graph, const Graph *original)
{
    FOR_EACH_IN (TenonOperand, input, original->inputs) {
        TenonOperand *twin = graph_add_input(&graph->pub, input->name, input->type);

        operand_set_quantization(twin, input->scale, input->zero_point);
        g_hash_table_insert(copier->twins, input, twin);
    }
    copy_nodes(copier, graph, original);
    for (size_t i = 0; i < original->pub.n_outputs; i++)
        graph_add_output(&graph->pub, twin_of(copier, original->exit->inputs[i]), NULL);
}

void graph_copy_subgraph(Graph *subgraph, const Graph *body)
{
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);

    copy_graph(&(Copier){subgraph->store, body, twins}, subgraph, body);
}

void graph_append_copy(Graph *graph, const Graph *original, GHashTable *twins)
{
    Copier copier = {graph->store, original, twins};

    copy_graph(&copier, graph, original);
    graph_copy_states(graph, original, twins);
    FOR_EACH_IN (const Graph, body, original->store->function_list) {
        TenonGraph *function = graph_add_function(&graph->pub, body->pub.opcode,
                                                  body->pub.n_defaults, body->pub.defaults);

        copy_graph(&copier, GRAPH(function), body);
    }
}

/* Identities mean nothing in another graph, so only a clone gets them. */
static void copy_heritage(Store *clone, const Store *store, GHashTable *twins)
{
    clone->n_model_bytes = store->n_model_bytes;
    clone->options = g_strdupv(store->options);
    if (!store->inherited)
        return;
    clone->inherited = g_hash_table_ref(store->inherited);
    FOR_EACH_IN (const Operand, operand, store->operands) {
        Operand *twin = g_hash_table_lookup(twins, operand);

        if (twin)
            twin->identity = operand->identity;
    }
}

Graph *graph_clone(const Graph *graph, GHashTable *twins)
{
    Graph *clone = GRAPH(tenon_graph_new(graph->store->runtime));
    g_autoptr(GHashTable) map = twins ? g_hash_table_ref(twins) : g_hash_table_new(NULL, NULL);

    store_note(clone->store, store_check(graph->store));
    FOR_EACH_IN (const char, symbol, graph->store->symbols)
        graph_symbol(&clone->pub, symbol);
    for (size_t i = 0; i < graph->pub.n_metadata; i++)
        graph_set_entry(&clone->pub, false, graph->pub.metadata[i].key,
                        graph->pub.metadata[i].value);
    for (size_t i = 0; i < graph->pub.n_properties; i++)
        graph_set_entry(&clone->pub, true, graph->pub.properties[i].key,
                        graph->pub.properties[i].value);
    graph_append_copy(clone, graph, map);
    copy_heritage(clone->store, graph->store, map);
    return clone;
}

TenonGraph *tenon_graph_clone(const TenonGraph *graph)
{
    Graph *clone = graph_clone(GRAPH(graph), NULL);

    if (GRAPH(graph) != GRAPH(graph)->store->root)
        store_note(clone->store,
                   fail(TENON_INVALID_ARGUMENT, "only a top-level graph can be cloned"));
    return &clone->pub;
}

TenonNode *graph_copy_node(TenonGraph *graph, const TenonNode *node)
{
    TenonNode *copy = graph_add_node(graph, node->opcode, node->opset, node->name, node->n_inputs,
                                     node->inputs, 0, NULL);
    Store *store = NODE(copy)->store;

    for (size_t i = node->n_outputs; i-- > 0;)
        node_set_output(NODE(copy), i, node->outputs[i] ? operand_new(store, NULL) : NULL);
    for (size_t i = 0; i < node->n_attrs; i++)
        node_set_attr(copy, node->attrs[i]->name, node->attrs[i]);
    if (NODE(node)->store == store)
        NODE(copy)->origin = NODE(node)->origin;
    return copy;
}

void graph_inline(TenonGraph *graph, const TenonGraph *body, TenonOperand *const *inputs,
                  TenonOperand **out_outputs)
{
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    Copier copier = {GRAPH(graph)->store, GRAPH(body), twins};

    for (size_t i = 0; i < body->n_inputs; i++)
        g_hash_table_insert(twins, body->inputs[i], inputs[i]);
    copy_nodes(&copier, GRAPH(graph), GRAPH(body));
    for (size_t i = 0; i < body->n_outputs; i++)
        out_outputs[i] = twin_of(&copier, OPERAND(body->outputs[i]));
}

TenonStatus graph_inline_call(Graph *patch, const Graph *function, const Node *caller)
{
    const TenonGraph *body = &function->pub;
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    Copier copier = {patch->store, function, twins, function, caller};

    if (caller->pub.n_inputs > body->n_inputs || caller->pub.n_outputs > body->n_outputs)
        return fail(TENON_INVALID_GRAPH,
                    "it has %zu inputs and %zu outputs, but its function has %zu and %zu",
                    caller->pub.n_inputs, caller->pub.n_outputs, body->n_inputs, body->n_outputs);
    for (size_t i = 0; i < body->n_inputs; i++)
        g_hash_table_insert(twins, body->inputs[i], tenon_node_input(&caller->pub, i));
    copy_nodes(&copier, patch, function);
    for (size_t i = 0; i < caller->pub.n_outputs; i++)
        if (caller->outputs[i])
            graph_replace(&patch->pub, &caller->outputs[i]->pub,
                          twin_of(&copier, OPERAND(body->outputs[i])));
    return TENON_OK;
}
