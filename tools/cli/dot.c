/* Graphs in Graphviz's DOT language. */
#include "dot.h"

#include "text.h"

/* Numbers nodes and operands as they are met, so that the output is the same every time. */
static guint id_of(GHashTable *ids, const void *thing)
{
    if (!g_hash_table_contains(ids, thing))
        g_hash_table_insert(ids, (gpointer)thing, GUINT_TO_POINTER(g_hash_table_size(ids)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(ids, thing));
}

static char *escape(const char *text)
{
    GString *escaped = g_string_new(text);

    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    g_string_replace(escaped, "&", "&amp;", 0);
    return g_string_free(escaped, FALSE);
}

static void print_vertex(guint id, const char *title, const char *subtitle, const char *style)
{
    g_autofree char *first = escape(title), *second = escape(subtitle);

    print_line("  v%u [label=\"%s%s%s\" %s];", id, first, *second ? "\\n" : "", second, style);
}

static void print_edge(const TenonGraph *graph, GHashTable *ids, const TenonOperand *operand,
                       guint to)
{
    if (!operand || operand->is_constant)
        return;

    g_autofree char *type = escape(tenon_graph_describe(graph, operand->type));
    const void *source = operand->producer ? (const void *)operand->producer : operand;

    print_line("  v%u -> v%u [label=\"%s\"];", id_of(ids, source), to, type);
}

static void print_graph(const TenonGraph *graph, GHashTable *ids)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        print_vertex(id_of(ids, graph->inputs[i]), graph->inputs[i]->name, "", "shape=oval");
    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];
        guint id = id_of(ids, node);

        print_vertex(id, node->opcode, node->name,
                     node->plugin ? "shape=box" : "shape=box color=red");
        for (size_t i = 0; i < node->n_inputs; i++)
            print_edge(graph, ids, node->inputs[i], id);
        for (size_t i = 0; i < node->n_attrs; i++) {
            if (!node->attrs[i]->graph)
                continue;

            g_autofree char *opcode = escape(node->opcode), *name = escape(node->attrs[i]->name);

            print_line("  subgraph cluster_%u_%zu { label=\"%s: %s\";", id, i, opcode, name);
            print_graph(node->attrs[i]->graph, ids);
            print_line("  }");
        }
    }
    for (size_t i = 0; i < graph->n_outputs; i++) {
        guint id = id_of(ids, &graph->outputs[i]);

        print_vertex(id, graph->outputs[i]->name, "", "shape=oval peripheries=2");
        print_edge(graph, ids, graph->outputs[i], id);
    }
}

void print_dot(const TenonGraph *graph)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);

    print_line("digraph model {");
    print_graph(graph, ids);
    print_line("}");
}
