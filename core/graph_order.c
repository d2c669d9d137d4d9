/* The verifier: which nodes are needed, whether they make sense, and in which order they run.
 * Nothing here recurses along edges, since a chain of nodes can be longer than the stack. */
#include "graph.h"

/* The node of the same graph that makes what @node reads at @index, or NULL. */
static Node *source_at(const Node *node, size_t index)
{
    Operand *operand = node_read_at(node, index);

    return operand && operand->graph == GRAPH(node->pub.graph) ? NODE(operand->pub.producer) : NULL;
}

static TenonStatus order_subgraphs(Node *node)
{
    guint cursor = 0;

    g_ptr_array_set_size(node->captures, 0);
    for (Graph *subgraph; (subgraph = node_next_subgraph(node, &cursor));) {
        TENON_TRY(node_blame(node, graph_order(subgraph)));
        g_ptr_array_extend(node->captures, subgraph->captures, NULL, NULL);
    }
    return TENON_OK;
}

static TenonStatus check_read(Graph *graph, const Node *node, Operand *operand,
                              GHashTable *captured)
{
    if (!operand || operand->pub.is_constant || operand->graph == graph)
        return TENON_OK;
    if (operand->graph && graph_is_within(graph, operand->graph)) {
        if (g_hash_table_add(captured, operand))
            g_ptr_array_add(graph->captures, operand);
        return TENON_OK;
    }
    if (node == graph->exit)
        return fail(TENON_UNDEFINED_OPERAND, "nothing defines the output '%s'", operand->pub.name);
    return node_blame(node, fail(TENON_UNDEFINED_OPERAND, "it reads '%s', which nothing defines",
                                 operand->pub.name));
}

static TenonStatus mark_needed(Graph *graph)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_autoptr(GHashTable) captured = g_hash_table_new(NULL, NULL);

    g_ptr_array_set_size(graph->captures, 0);
    FOR_EACH_IN (Node, node, graph->nodes)
        node->mark = UNSEEN;
    if (graph->exit)
        g_ptr_array_add(pending, graph->exit);

    while (pending->len > 0) {
        Node *node = g_ptr_array_steal_index(pending, pending->len - 1);

        TENON_TRY(order_subgraphs(node));
        for (size_t i = 0; i < node_n_reads(node); i++) {
            Node *source = source_at(node, i);

            TENON_TRY(check_read(graph, node, node_read_at(node, i), captured));
            if (source && source->mark == UNSEEN) {
                source->mark = NEEDED;
                g_ptr_array_add(pending, source);
            }
        }
    }
    return TENON_OK;
}

typedef struct {
    Node *node;
    size_t n_followed;
} Visit;

/* The last visit in @path has just followed an edge back to @start. */
static TenonStatus report_cycle(const GArray *path, const Node *start)
{
    enum { MAX_SHOWN = 8 };
    g_autoptr(GString) names = g_string_new(NULL);

    for (guint n_shown = 0; n_shown < path->len; n_shown++) {
        const Visit *visit = &g_array_index(path, Visit, path->len - 1 - n_shown);

        if (n_shown == MAX_SHOWN) {
            g_string_append(names, "... -> ");
            break;
        }
        g_string_append_printf(names, "'%s' -> ",
                               node_read_at(visit->node, visit->n_followed - 1)->pub.name);
        if (visit->node == start)
            break;
    }
    return node_blame(
        start, fail(TENON_GRAPH_CYCLE, "it depends on its own output: %sitself", names->str));
}

/* Appends @root to @ordered, after whatever it needs that is not there yet. */
static TenonStatus place(Node *root, GArray *path, GPtrArray *ordered)
{
    root->mark = OPEN;
    g_array_append_vals(path, &(Visit){root}, 1);
    while (path->len > 0) {
        Visit *visit = &g_array_index(path, Visit, path->len - 1);

        if (visit->n_followed == node_n_reads(visit->node)) {
            visit->node->mark = PLACED;
            g_ptr_array_add(ordered, visit->node);
            g_array_set_size(path, path->len - 1);
            continue;
        }

        Node *source = source_at(visit->node, visit->n_followed++);

        if (source && source->mark == OPEN)
            return report_cycle(path, source);
        if (source && source->mark == NEEDED) {
            source->mark = OPEN;
            g_array_append_vals(path, &(Visit){source}, 1);
        }
    }
    return TENON_OK;
}

TenonStatus graph_order(Graph *graph)
{
    g_autoptr(GPtrArray) ordered = g_ptr_array_sized_new(graph->nodes->len);
    g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(Visit));

    TENON_TRY(mark_needed(graph));
    FOR_EACH_IN (Node, node, graph->nodes) {
        if (node->mark == UNSEEN)
            node_remove(node);
        else if (node->mark == NEEDED)
            TENON_TRY(place(node, path, ordered));
    }
    g_ptr_array_unref(graph->nodes);
    graph->nodes = g_steal_pointer(&ordered);
    graph_sync(graph);
    return TENON_OK;
}
