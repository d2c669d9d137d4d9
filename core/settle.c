/* Settling a graph: finding each node's operator, inferring it, and expanding or folding it. */
#include "compiler.h"
#include "runtime.h"

static bool serves_opset(const Candidate *candidate, int opset)
{
    return opset >= candidate->op.since && opset <= candidate->op.until;
}

static bool is_bundled(const Candidate *candidate)
{
    return candidate->plugin->info.rank == TENON_RANK_BUNDLED;
}

static bool has_typed_inputs(const Node *node)
{
    for (size_t i = 0; i < node->pub.n_inputs; i++)
        if (node->inputs[i] && !type_is_known(node->inputs[i]->pub.type))
            return false;
    return true;
}

/* A branch that is never taken may well not fit the shapes, and must not stop the load. The same
 * failure comes back when the subgraph is planned. */
static bool can_wait(const Node *node, TenonStatus status)
{
    const Graph *graph = GRAPH(node->pub.graph);

    while (graph->replaced)
        graph = graph_parent(graph);
    return graph->holder && status != TENON_OUT_OF_MEMORY && status != TENON_PLUGIN_ERROR;
}

static void assign(Node *node, const Candidate *candidate)
{
    node->candidate = candidate;
    node->pub.op = candidate ? candidate->descriptor : NULL;
    node->pub.plugin = candidate ? candidate->plugin->name : NULL;
}

static TenonStatus settle_remaining_subgraphs(Compiler *compiler, Node *node)
{
    guint cursor = 0;

    for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));)
        if (!subgraph->is_settled)
            TENON_TRY(settle_subgraph(compiler, subgraph, NULL));
    return TENON_OK;
}

static TenonStatus replace_by(Compiler *compiler, Node *node, Graph *patch)
{
    TENON_TRY(patch_apply(compiler, patch));
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        if (node->outputs[i] && node->outputs[i]->pub.n_users > 0)
            return node_blame(node, fail(TENON_PLUGIN_ERROR, "`expand` left output %zu", i));
    drop_node(node);
    return TENON_OK;
}

static TenonStatus expand(Call *call)
{
    g_autoptr(Graph) patch = patch_new(call->node);

    TENON_TRY(node_blame(call->node, call_expand(call, patch)));
    return replace_by(call->compiler, call->node, patch);
}

/* How many nodes @graph has with its subgraphs and all that it calls, up to just over MAX_NODES.
 * What is recursive or too deep counts as less, and fails when it is settled. */
static size_t count_inlined(Graph *graph, int depth)
{
    size_t n_nodes = 0;

    if (graph->n_inlined > 0 || depth > 2 * MAX_NESTING)
        return graph->n_inlined;
    graph->n_inlined = 1;
    FOR_EACH_IN (const Node, node, graph->nodes) {
        Graph *function = g_hash_table_lookup(graph->store->functions, node->pub.opcode);
        guint cursor = 0;

        n_nodes += 1 + (function ? count_inlined(function, depth + 1) : 0);
        for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));)
            n_nodes += count_inlined(subgraph, depth + 1);
    }
    return graph->n_inlined = MIN(n_nodes, MAX_NODES + 1);
}

static TenonStatus inline_function(Compiler *compiler, Node *node, Graph *function)
{
    if (count_inlined(function, 0) > MAX_NODES)
        return node_blame(node, fail(TENON_LIMIT_EXCEEDED,
                                     "its function expands to more than %d nodes", MAX_NODES));

    g_autoptr(Graph) patch = patch_new(node);

    assign(node, NULL);
    node->is_function_call = true;
    TENON_TRY(node_blame(node, graph_inline_call(patch, function, node)));
    return replace_by(compiler, node, patch);
}

/* `create` proper comes after the rewrites, too late to turn to another candidate. */
static TenonStatus try_creating(Call *call)
{
    TenonStatus status = call_create(call);

    node_destroy_state(call->node);
    call->pub.state = NULL;
    return node_blame(call->node, status);
}

static TenonStatus serve(Compiler *compiler, Node *node, bool may_give_way)
{
    const TenonOp *op = &node->candidate->op;
    g_autoptr(Packs) packs = packs_new(node->store->n_model_bytes);
    g_auto(Call) call = {0};

    TENON_TRY(call_init(&call, node, packs));
    call.compiler = compiler;
    TENON_TRY(node_blame(node, call_infer_types(&call)));
    TENON_TRY(node_blame(node, settle_remaining_subgraphs(compiler, node)));

    TenonStatus inferred = call_can_infer(&call, op->traits) ? call_infer(&call) : TENON_OK;

    if (inferred != TENON_OK && !can_wait(node, inferred))
        return node_blame(node, inferred);
    for (size_t i = 0; inferred != TENON_OK && i < node->pub.n_outputs; i++)
        if (call.outputs[i])
            value_forget_shape(call.outputs[i]);

    TenonStatus status = op->expand ? expand(&call) : TENON_DECLINED;

    if (status != TENON_DECLINED || !(op->run || (op->traits & TENON_VIEW)))
        return status;
    if (may_give_way && !node_has_subgraphs(node))
        TENON_TRY(try_creating(&call));

    status = inferred == TENON_OK ? fold_constants(&call) : TENON_OK;
    return can_wait(node, status) ? TENON_OK : node_blame(node, status);
}

static void note_missing(Compiler *compiler, const Node *node, bool has_other_opsets)
{
    char *text = has_other_opsets
                     ? g_strdup_printf("%s at opset %d", node->pub.opcode, node->pub.opset)
                     : g_strdup(node->pub.opcode);

    compiler->n_unserved++;
    if (g_hash_table_contains(compiler->missing_set, text)) {
        g_free(text);
        return;
    }
    g_hash_table_add(compiler->missing_set, text);
    g_ptr_array_add(compiler->missing, text);
}

/* Of @offers, those that are asked before @function, if there is one, and serve the opset. */
static GPtrArray *select_candidates(const GPtrArray *offers, const Graph *function, int opset)
{
    GPtrArray *candidates = g_ptr_array_new();

    FOR_EACH_IN (Candidate, offer, offers)
        if (serves_opset(offer, opset) && !(function && is_bundled(offer)))
            g_ptr_array_add(candidates, offer);
    return candidates;
}

/* Declines if all of @candidates do. If instead one does not fit the node, and there is no
 * @function to fall back on, fails with the last such reason. */
static TenonStatus ask_candidates(Compiler *compiler, Node *node, const GPtrArray *candidates,
                                  const Graph *function)
{
    const Candidate *last = candidates->pdata[candidates->len - 1];
    TenonStatus misfit = TENON_DECLINED;
    g_autofree char *reason = NULL;

    FOR_EACH_IN (const Candidate, candidate, candidates) {
        assign(node, candidate);
        node->is_overridden = !is_bundled(candidate) && is_bundled(last);

        TenonStatus status = node_blame(node, schema_check(candidate->schema, node));

        if (status == TENON_OK) {
            const Candidate *rival = tie_find(node, candidates, candidate_at);

            status = serve(compiler, node, candidate != last || function);
            if (rival && status != TENON_DECLINED)
                tie_report(node, candidate, rival);
            if (status != TENON_DECLINED)
                return status;
        } else if (!function) {
            misfit = status;
            g_free(reason);
            reason = g_strdup(tenon_error_message());
        }
    }
    return reason ? fail(misfit, "%s", reason) : TENON_DECLINED;
}

static TenonStatus settle_node(Compiler *compiler, Node *node)
{
    Store *store = node->store;
    Graph *function = g_hash_table_lookup(store->functions, node->pub.opcode);
    g_autoptr(GPtrArray) offers = registry_candidates(store->runtime->registry, node->pub.opcode);
    g_autoptr(GPtrArray) candidates = select_candidates(offers, function, node->pub.opset);

    if (candidates->len == 0 && function)
        return inline_function(compiler, node, function);
    if (candidates->len == 0) {
        note_missing(compiler, node, offers->len > 0);
        return settle_remaining_subgraphs(compiler, node);
    }
    /* Past a missing operator there are no types, but there may be more operators missing. */
    if (!has_typed_inputs(node)) {
        assign(node, candidates->pdata[0]);
        if (compiler->n_unserved == 0)
            return node_blame(node, fail(TENON_INVALID_GRAPH, "an input has no declared type"));
        return settle_remaining_subgraphs(compiler, node);
    }

    TenonStatus status = ask_candidates(compiler, node, candidates, function);

    if (status == TENON_DECLINED && function)
        return inline_function(compiler, node, function);
    if (status == TENON_DECLINED)
        return node_blame(node, fail(TENON_UNSUPPORTED_OPERATOR, "every candidate declined it"));
    return status;
}

static TenonStatus settle_nodes(Compiler *compiler, Graph *graph)
{
    /* The nodes that patches append are settled already. */
    for (guint i = 0, n_nodes = graph->nodes->len; i < n_nodes; i++) {
        Node *node = graph->nodes->pdata[i];
        size_t n_unserved = compiler->n_unserved;
        TenonStatus status = node->is_removed ? TENON_OK : settle_node(compiler, node);

        /* A node fails when its subgraph lacks an operator; go on, to list the others too. */
        if (status != TENON_OK && compiler->n_unserved == n_unserved)
            return status;
        TENON_TRY(store_check(graph->store));
    }
    return graph_order(graph);
}

TenonStatus settle_graph(Compiler *compiler, Graph *graph)
{
    if (compiler->depth > 2 * MAX_NESTING)
        return fail(TENON_LIMIT_EXCEEDED,
                    "subgraphs, functions and expansions nest deeper than %d: is one recursive?",
                    2 * MAX_NESTING);
    compiler->depth++;

    TenonStatus status = settle_nodes(compiler, graph);

    compiler->depth--;
    graph->is_settled = true;
    return status;
}

TenonStatus settle_subgraph(Compiler *compiler, Graph *graph, const TenonValue *const *input_types)
{
    for (guint i = 0; input_types && i < graph->inputs->len; i++)
        TENON_TRY(
            value_set_type_and_shape(&OPERAND(graph->inputs->pdata[i])->type, input_types[i]));
    TENON_TRY(graph_order(graph));
    return settle_graph(compiler, graph);
}
