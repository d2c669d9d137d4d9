/* A graph as text for people, and in Graphviz's DOT language. */
#include "graph.h"

/* How many values of an attribute's list are shown. */
#define MAX_LISTED 16

typedef struct {
    GString *text;
    GHashTable
        *ids; /* things are numbered as they are met, so that the text is the same each time */
    GHashTable *shown_constants;
} Dump;

static guint id_of(Dump *dump, const void *thing)
{
    if (!g_hash_table_contains(dump->ids, thing))
        g_hash_table_insert(dump->ids, (gpointer)thing,
                            GUINT_TO_POINTER(g_hash_table_size(dump->ids)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(dump->ids, thing));
}

G_GNUC_PRINTF(1, 2)
static char *printable(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = printable_valist(format, arguments);
    va_end(arguments);
    return text;
}

/* Text */

static void put_words(Dump *dump, const char *before, const char *words, const char *after)
{
    g_autofree char *shown = printable("%s", words);

    g_string_append_printf(dump->text, "%s%s%s", before, shown, after);
}

static void put_operands(Dump *dump, const TenonGraph *graph, size_t n_operands,
                         TenonOperand *const *operands, bool with_types)
{
    for (size_t i = 0; i < n_operands; i++) {
        const TenonOperand *operand = operands[i];

        put_words(dump, i ? ", " : "", operand ? operand->name : "-", "");
        if (operand && !*operand->name)
            g_string_append_printf(dump->text, "%%%u", id_of(dump, operand));
        if (operand && with_types && type_is_known(operand->type))
            put_words(dump, ": ", graph_describe(graph, operand->type),
                      operand->shape_depends_on_data ? " (depends on data)" : "");
    }
}

static void put_float(Dump *dump, float value)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];

    g_string_append(dump->text, g_ascii_formatd(digits, sizeof digits, "%g", value));
}

static void put_list(Dump *dump, const TenonAttr *attr)
{
    g_string_append_c(dump->text, '[');
    for (size_t i = 0; i < MIN(attr->n_values, MAX_LISTED); i++) {
        g_string_append(dump->text, i ? ", " : "");
        if (attr->kind == TENON_ATTR_INTS)
            g_string_append_printf(dump->text, "%" PRId64, attr->ints[i]);
        else if (attr->kind == TENON_ATTR_FLOATS)
            put_float(dump, attr->floats[i]);
        else
            put_words(dump, "\"", attr->strings[i].bytes, "\"");
    }
    g_string_append(dump->text, attr->n_values > MAX_LISTED ? ", ...]" : "]");
}

static void put_indent(Dump *dump, int depth, const char *words)
{
    g_string_append_printf(dump->text, "%*s%s", 4 * depth, "", words);
}

static void put_graph(Dump *dump, const TenonGraph *graph, int depth);

static void put_attr(Dump *dump, const TenonNode *node, const TenonAttr *attr, int depth)
{
    put_words(dump, " ", attr->name, "=");
    if (attr->kind == TENON_ATTR_INT) {
        g_string_append_printf(dump->text, "%" PRId64, attr->i);
    } else if (attr->kind == TENON_ATTR_FLOAT) {
        put_float(dump, attr->f);
    } else if (attr->kind == TENON_ATTR_STRING) {
        put_words(dump, "\"", attr->s, "\"");
    } else if (attr->kind == TENON_ATTR_REFERENCE) {
        put_words(dump, "@", attr->s, "");
    } else if (attr->value) {
        put_words(dump, "", graph_describe(node->graph, attr->value), "");
    } else if (attr->graph) {
        g_string_append(dump->text, "{\n");
        put_graph(dump, attr->graph, depth + 1);
        put_indent(dump, depth, "}");
    } else {
        put_list(dump, attr);
    }
}

static void put_line(Dump *dump, const TenonGraph *graph, int depth, const char *role,
                     TenonOperand *operand)
{
    put_indent(dump, depth, role);
    put_operands(dump, graph, 1, &operand, true);
    g_string_append_c(dump->text, '\n');
}

static void put_node(Dump *dump, const TenonNode *node, int depth)
{
    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] && node->inputs[i]->is_constant &&
            g_hash_table_add(dump->shown_constants, node->inputs[i]))
            put_line(dump, node->graph, depth, "constant ", node->inputs[i]);
    put_indent(dump, depth, "");
    put_operands(dump, node->graph, node->n_outputs, node->outputs, true);
    put_words(dump, " = ", node->opcode, "(");
    put_operands(dump, node->graph, node->n_inputs, node->inputs, false);
    g_string_append_c(dump->text, ')');
    for (size_t i = 0; i < node->n_attrs; i++)
        put_attr(dump, node, node->attrs[i], depth);
    put_words(dump, *node->name ? "  # " : "", node->name, "\n");
}

static void put_graph(Dump *dump, const TenonGraph *graph, int depth)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        put_line(dump, graph, depth, "input ", graph->inputs[i]);
    for (size_t i = 0; i < graph->n_nodes; i++)
        put_node(dump, graph->nodes[i], depth);
    for (size_t i = 0; i < graph->n_outputs; i++)
        put_line(dump, graph, depth, "output ", graph->outputs[i]);
    for (size_t i = 0; i < graph->n_functions; i++) {
        put_words(dump, "function ", graph->functions[i]->opcode, " {\n");
        put_graph(dump, graph->functions[i], depth + 1);
        g_string_append(dump->text, "}\n");
    }
}

/* DOT */

static void draw_label(Dump *dump, const char *first, const char *gap, const char *second)
{
    g_string_append(dump->text, "label=\"");
    for (int part = 0; part < 2; part++) {
        g_autofree char *shown = printable("%s", part ? second : first);
        g_autoptr(GString) escaped = g_string_new(shown);

        g_string_replace(escaped, "\\", "\\\\", 0);
        g_string_replace(escaped, "\"", "\\\"", 0);
        g_string_replace(escaped, "&", "&amp;", 0);
        g_string_append_printf(dump->text, "%s%s", part && *second ? gap : "", escaped->str);
    }
    g_string_append_c(dump->text, '"');
}

static void draw_vertex(Dump *dump, const void *thing, const char *title, const char *subtitle,
                        const char *style)
{
    g_string_append_printf(dump->text, "  v%u [", id_of(dump, thing));
    draw_label(dump, title, "\\n", subtitle);
    g_string_append_printf(dump->text, " %s];\n", style);
}

static void draw_edge(Dump *dump, const TenonGraph *graph, const TenonOperand *operand,
                      const void *to)
{
    if (!operand || operand->is_constant)
        return;

    guint from = id_of(dump, operand->producer ? (const void *)operand->producer : operand);

    g_string_append_printf(dump->text, "  v%u -> v%u [", from, id_of(dump, to));
    draw_label(dump, graph_describe(graph, operand->type), "", "");
    g_string_append(dump->text, "];\n");
}

static void draw_graph(Dump *dump, const TenonGraph *graph)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        draw_vertex(dump, graph->inputs[i], graph->inputs[i]->name, "", "shape=oval");
    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];

        draw_vertex(dump, node, node->opcode, node->name,
                    node->plugin ? "shape=box" : "shape=box color=red");
        for (size_t i = 0; i < node->n_inputs; i++)
            draw_edge(dump, graph, node->inputs[i], node);
        for (size_t i = 0; i < node->n_attrs; i++) {
            if (!node->attrs[i]->graph)
                continue;
            g_string_append_printf(dump->text, "  subgraph cluster_%u_%zu { ", id_of(dump, node),
                                   i);
            draw_label(dump, node->opcode, ": ", node->attrs[i]->name);
            g_string_append(dump->text, ";\n");
            draw_graph(dump, node->attrs[i]->graph);
            g_string_append(dump->text, "  }\n");
        }
    }
    for (size_t i = 0; i < graph->n_outputs; i++) {
        if (!graph->outputs[i])
            continue;
        draw_vertex(dump, &graph->outputs[i], graph->outputs[i]->name, "",
                    "shape=oval peripheries=2");
        draw_edge(dump, graph, graph->outputs[i], &graph->outputs[i]);
    }
}

char *tenon_graph_dump(const TenonGraph *graph, TenonDumpFormat format)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shown_constants = g_hash_table_new(NULL, NULL);
    Dump dump = {g_string_new(NULL), ids, shown_constants};

    if (format == TENON_DUMP_DOT) {
        g_string_append(dump.text, "digraph model {\n");
        draw_graph(&dump, graph);
        g_string_append(dump.text, "}\n");
    } else {
        put_graph(&dump, graph, 0);
    }
    return g_string_free(dump.text, FALSE);
}
