/* Telling when two nodes are the same, to merge them or to let them share a pack. */
#include "plugin.h"

/* Up to this size a constant is known by its elements. Part of the format of engine files. */
#define MAX_COMPARED_BYTES 256

#define ADD(print, field) add_bytes(print, &(field), sizeof(field))

/* The length goes first, so that no two sequences of fields give the same bytes. */
static void add_bytes(Digester *print, const void *bytes, size_t n_bytes)
{
    digester_add(print, &n_bytes, sizeof n_bytes);
    digester_add(print, bytes, n_bytes);
}

static void add_text(Digester *print, const char *text)
{
    add_bytes(print, text, strlen(text));
}

static void add_strings(Digester *print, size_t n_strings, const TenonString *strings)
{
    for (size_t i = 0; strings && i < n_strings; i++)
        add_bytes(print, strings[i].bytes, strings[i].n_bytes);
}

static bool is_numeric(const TenonValue *value)
{
    return value->data && value->dtype != TENON_STRING;
}

bool value_is_large(const TenonValue *value)
{
    return is_numeric(value) && tenon_tensor_n_bytes(value) > MAX_COMPARED_BYTES;
}

static bool is_small(const TenonValue *value)
{
    return is_numeric(value) && !value_is_large(value);
}

static void add_type(Digester *print, const TenonValue *type)
{
    for (; type; type = type->item_type) {
        ADD(print, type->kind);
        ADD(print, type->dtype);
        ADD(print, type->rank);
        add_bytes(print, type->dims, (size_t)MAX(type->rank, 0) * sizeof *type->dims);
    }
}

static void add_content(Digester *print, const TenonValue *value)
{
    add_type(print, value);
    if (is_numeric(value)) {
        Digest elements = digest_of(value->data, tenon_tensor_n_bytes(value));

        ADD(print, elements);
        return;
    }
    add_strings(print, value->n_elements, value->data);
    ADD(print, value->n_items);
    for (size_t i = 0; i < value->n_items; i++)
        add_content(print, value->items[i]);
}

/* All but its tensor, type or graph. */
static void add_attr(Digester *print, const TenonAttr *attr)
{
    add_text(print, attr->name);
    ADD(print, attr->kind);
    ADD(print, attr->n_values);
    ADD(print, attr->f);
    ADD(print, attr->i);
    if (attr->s)
        add_bytes(print, attr->s, attr->n_values);
    if (attr->ints)
        add_bytes(print, attr->ints, attr->n_values * sizeof *attr->ints);
    if (attr->floats)
        add_bytes(print, attr->floats, attr->n_values * sizeof *attr->floats);
    add_strings(print, attr->n_values, attr->strings);
}

static void add_arity(Digester *print, const Node *node)
{
    ADD(print, node->pub.opset);
    ADD(print, node->pub.n_inputs);
    ADD(print, node->pub.n_outputs);
    ADD(print, node->pub.n_attrs);
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        digester_add(print, node->outputs[i] ? "v" : "-", 1);
}

/* Within a process, all but small things are known by where they lie. */

static void add_at_hand(Digester *print, const TenonValue *value, const void *place)
{
    if (value && is_small(value))
        add_content(print, value);
    else
        ADD(print, place);
}

GBytes *node_fingerprint(const Node *node)
{
    Digester print[1];

    digester_init(print);
    ADD(print, node->candidate);
    add_arity(print, node);
    for (size_t i = 0; i < node->pub.n_inputs; i++)
        add_at_hand(print, node->inputs[i] ? &node->inputs[i]->constant.pub : NULL,
                    node->inputs[i]);
    FOR_EACH_IN (const TenonAttr, attr, node->attrs) {
        add_attr(print, attr);
        ADD(print, attr->graph);
        add_at_hand(print, attr->value, attr->value);
    }
    return g_bytes_new((Digest[]){digester_result(print)}, sizeof(Digest));
}

/* Between processes, large constants are known by their identities, and the other operands by the
 * order in which they come up. */

void operand_identify(Operand *constant)
{
    if (!digests_equal(constant->identity, (Digest){0}))
        return;

    Digester print[1];

    digester_init(print);
    add_content(print, &constant->constant.pub);
    constant->identity = digester_result(print);
}

static void add_operand(Digester *print, Operand *operand, GHashTable *numbers)
{
    digester_add(print, !operand ? "-" : operand->pub.is_constant ? "c" : "v", 1);
    if (!operand)
        return;
    if (!operand->pub.is_constant) {
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, operand));

        number = number ? number : g_hash_table_size(numbers) + 1;
        g_hash_table_insert(numbers, operand, GUINT_TO_POINTER(number));
        ADD(print, number);
        ADD(print, operand->type.pub.dtype);
    } else if (is_small(&operand->constant.pub)) {
        add_content(print, &operand->constant.pub);
    } else {
        operand_identify(operand);
        add_type(print, operand->pub.type);
        ADD(print, operand->identity);
    }
}

static void add_operands(Digester *print, size_t n_operands, TenonOperand *const *operands,
                         GHashTable *numbers)
{
    ADD(print, n_operands);
    for (size_t i = 0; i < n_operands; i++)
        add_operand(print, OPERAND(operands[i]), numbers);
}

static void add_node(Digester *print, const Node *node, GHashTable *numbers);

static void add_graph(Digester *print, const TenonGraph *graph, GHashTable *numbers)
{
    add_operands(print, graph->n_inputs, graph->inputs, numbers);
    ADD(print, graph->n_nodes);
    FOR_EACH_IN (const Node, node, GRAPH(graph)->nodes) {
        add_node(print, node, numbers);
        add_operands(print, node->pub.n_outputs, node->pub.outputs, numbers);
    }
    add_operands(print, graph->n_outputs, graph->outputs, numbers);
}

static void add_node(Digester *print, const Node *node, GHashTable *numbers)
{
    add_text(print, node->pub.opcode);
    if (node->candidate) {
        add_text(print, node->candidate->plugin->build);
        ADD(print, node->candidate->number);
    }
    add_arity(print, node);
    add_operands(print, node->pub.n_inputs, node->pub.inputs, numbers);
    FOR_EACH_IN (const TenonAttr, attr, node->attrs) {
        add_attr(print, attr);
        if (attr->value)
            add_content(print, attr->value);
        if (attr->graph)
            add_graph(print, attr->graph, numbers);
    }
}

Digest node_digest(const Node *node)
{
    Digester print[1];
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);

    digester_init(print);
    add_node(print, node, numbers);
    return digester_result(print);
}
