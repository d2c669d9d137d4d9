/* Telling when two nodes are the same, to merge them or to let them share a pack. */
#include "graph.h"

/* Up to this size a constant is known by its elements, above it by where they lie. */
#define MAX_COMPARED_BYTES 256

#define ADD(print, field) add_bytes(print, &(field), sizeof(field))

/* The length goes first, so that no two sequences of fields give the same bytes. */
static void add_bytes(GString *print, const void *bytes, size_t n_bytes)
{
    g_string_append_len(print, (const char *)&n_bytes, sizeof n_bytes);
    if (n_bytes > 0)
        g_string_append_len(print, bytes, (gssize)n_bytes);
}

static void add_value(GString *print, const TenonValue *value)
{
    bool is_small = value->data && value->dtype != TENON_STRING &&
                    tenon_tensor_n_bytes(value) <= MAX_COMPARED_BYTES;

    ADD(print, is_small);
    if (!is_small) {
        ADD(print, value);
        return;
    }
    ADD(print, value->dtype);
    add_bytes(print, value->dims, (size_t)value->rank * sizeof *value->dims);
    add_bytes(print, value->data, tenon_tensor_n_bytes(value));
}

static void add_attr(GString *print, const TenonAttr *attr)
{
    add_bytes(print, attr->name, strlen(attr->name));
    ADD(print, attr->kind);
    ADD(print, attr->n_values);
    ADD(print, attr->graph);
    ADD(print, attr->f);
    ADD(print, attr->i);
    if (attr->s)
        add_bytes(print, attr->s, attr->n_values);
    if (attr->ints)
        add_bytes(print, attr->ints, attr->n_values * sizeof *attr->ints);
    if (attr->floats)
        add_bytes(print, attr->floats, attr->n_values * sizeof *attr->floats);
    for (size_t i = 0; attr->strings && i < attr->n_values; i++)
        add_bytes(print, attr->strings[i].bytes, attr->strings[i].n_bytes);
    if (attr->value)
        add_value(print, attr->value);
}

GBytes *node_fingerprint(const Node *node, bool only_constants, const char *key)
{
    GString *print = g_string_new(NULL);

    add_bytes(print, key, strlen(key));
    ADD(print, node->candidate);
    ADD(print, node->pub.opset);
    ADD(print, node->pub.n_inputs);
    ADD(print, node->pub.n_outputs);
    for (size_t i = 0; i < node->pub.n_inputs; i++) {
        const Operand *input = node->inputs[i];
        char presence = (char)(!input ? '-' : input->pub.is_constant ? 'c' : 'v');

        ADD(print, presence);
        if (presence == 'c')
            add_value(print, &input->constant.pub);
        else if (presence == 'v' && only_constants)
            ADD(print, input->type.pub.dtype);
        else
            ADD(print, input);
    }
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        g_string_append_c(print, node->outputs[i] ? 'v' : '-');
    FOR_EACH_IN (const TenonAttr, attr, node->attrs)
        add_attr(print, attr);
    return g_string_free_to_bytes(print);
}
