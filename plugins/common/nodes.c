/* For transforms, which link GLib: what nodes read, their order, and choosing them by name. */
#include "common/nodes.h"

void operands_append(GPtrArray *list, size_t n_operands, TenonOperand *const *operands)
{
    for (size_t i = 0; i < n_operands; i++)
        if (operands[i])
            g_ptr_array_add(list, operands[i]);
}

static void add_reads(GPtrArray *reads, const TenonNode *node)
{
    operands_append(reads, node->n_inputs, node->inputs);
    for (size_t i = 0; i < node->n_attrs; i++) {
        const TenonGraph *body = node->attrs[i]->graph;

        if (!body)
            continue;
        for (size_t at = 0; at < body->n_nodes; at++)
            add_reads(reads, body->nodes[at]);
        operands_append(reads, body->n_outputs, body->outputs);
    }
}

GPtrArray *node_reads(const TenonNode *node)
{
    GPtrArray *reads = g_ptr_array_new();

    add_reads(reads, node);
    return reads;
}

/* Depth first, on a stack of its own, since a chain of nodes can be longer than the thread's. */
GPtrArray *nodes_in_order(const TenonGraph *graph)
{
    g_autoptr(GHashTable) opened = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) placed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    GPtrArray *nodes = g_ptr_array_new();

    for (size_t i = 0; i < graph->n_inputs; i++)
        operands_append(pending, 1, (TenonOperand *[]){tenon_operand_next_state(graph->inputs[i])});
    operands_append(pending, graph->n_outputs, graph->outputs);
    while (pending->len > 0) {
        TenonNode *node = ((TenonOperand *)pending->pdata[pending->len - 1])->producer;

        if (!node || node->graph != graph || g_hash_table_contains(placed, node)) {
            g_ptr_array_set_size(pending, (gint)pending->len - 1);
        } else if (g_hash_table_add(opened, node)) {
            g_autoptr(GPtrArray) reads = node_reads(node);

            for (guint i = reads->len; i-- > 0;)
                g_ptr_array_add(pending, reads->pdata[i]);
        } else {
            g_hash_table_add(placed, node);
            g_ptr_array_add(nodes, node);
        }
    }
    return nodes;
}

static const char *result_name(const TenonNode *node)
{
    return node->n_outputs > 0 && node->outputs[0] ? node->outputs[0]->name : "";
}

const char *node_label(const TenonNode *node)
{
    return *node->name ? node->name : result_name(node);
}

TenonStatus nodes_match(const TenonGraph *graph, const GPtrArray *nodes, const char *pattern,
                        GPtrArray *matches)
{
    g_autoptr(GError) error = NULL;

    FOR_EACH_IN (TenonNode, node, nodes)
        if (strcmp(node->name, pattern) == 0 || strcmp(result_name(node), pattern) == 0 ||
            (g_str_has_prefix(pattern, "op:") && strcmp(node->opcode, pattern + 3) == 0))
            g_ptr_array_add(matches, node);
    if (matches->len > 0)
        return TENON_OK;

    /* Raw, since a model's names need not be UTF-8. */
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, &error);

    if (!regex)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "'%s' is neither a layer's name nor a regular expression: %s", pattern,
                          error->message);
    FOR_EACH_IN (TenonNode, node, nodes)
        if (g_regex_match(regex, node_label(node), 0, NULL) ||
            g_regex_match(regex, result_name(node), 0, NULL))
            g_ptr_array_add(matches, node);
    return TENON_OK;
}

int nodes_latest_opset(const TenonGraph *graph, int least)
{
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (!strstr(graph->nodes[i]->opcode, "::"))
            least = MAX(least, graph->nodes[i]->opset);
    return least;
}
