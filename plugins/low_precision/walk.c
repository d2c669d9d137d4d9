/* An inferred graph as the transforms see it: in order, with names, and with its literals. */
#include "low_precision/walk.h"

#include "common/rules.h"
#include "low_precision/options.h"

/* PyTorch's exporter shares equal weights through Identity nodes. */
static const TenonOperand *skip_identities(const TenonOperand *operand)
{
    while (operand && tenon_node_is(operand->producer, "Identity"))
        operand = tenon_node_input(operand->producer, 0);
    return operand;
}

bool operand_is_literal(const TenonOperand *operand)
{
    operand = skip_identities(operand);
    if (!operand || operand->type->kind != TENON_TENSOR)
        return false;
    return operand->is_constant || (tenon_node_is(operand->producer, "Constant") &&
                                    tenon_node_attr(operand->producer, "value")->value);
}

TenonStatus operand_literal(const TenonOperand *operand, const TenonTensor **out_tensor)
{
    *out_tensor = NULL;
    if (!operand_is_literal(operand))
        return TENON_OK;
    operand = skip_identities(operand);
    if (operand->is_constant)
        return tenon_operand_value((TenonOperand *)operand, out_tensor);
    *out_tensor = tenon_node_attr(operand->producer, "value")->value;
    return TENON_OK;
}

TenonOperand *operand_name_after(TenonOperand *operand, const TenonOperand *base,
                                 const char *suffix)
{
    g_autofree char *name = g_strconcat(base->name, suffix, NULL);

    tenon_operand_set_name(operand, name);
    return operand;
}

int64_t node_int(const TenonNode *node, const char *name, int64_t fallback)
{
    const TenonAttr *attr = tenon_node_attr(node, name);

    return attr->kind == TENON_ATTR_INT ? attr->i : fallback;
}

float node_float(const TenonNode *node, const char *name, float fallback)
{
    const TenonAttr *attr = tenon_node_attr(node, name);

    return attr->kind == TENON_ATTR_FLOAT ? attr->f : fallback;
}

static void note_results(Walk *walk, TenonNode *node)
{
    g_autoptr(GPtrArray) reads = node_reads(node);
    bool varies = false;

    FOR_EACH_IN (const TenonOperand, read, reads)
        varies |= walk_varies(walk, read);
    for (size_t i = 0; i < node->n_outputs; i++) {
        TenonOperand *output = node->outputs[i];

        if (output && varies && !node_is_among(node, "Shape|Size"))
            g_hash_table_add(walk->varying, output);
        if (operand_is_f32(output) && !operand_is_literal(output))
            g_ptr_array_add(walk->activations, output);
    }
}

static void name_activations(const Walk *walk)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) name = g_string_new(NULL);
    size_t n_made = 0;

    FOR_EACH_IN (TenonOperand, operand, walk->activations)
        if (*operand->name)
            g_hash_table_insert(owners, (gpointer)operand->name, operand);
    FOR_EACH_IN (TenonOperand, operand, walk->activations) {
        if (!operand->producer || g_hash_table_lookup(owners, operand->name) == operand)
            continue;
        do
            g_string_printf(name, "%s_%zu", operand->producer->opcode, n_made++);
        while (g_hash_table_contains(owners, name->str));
        tenon_operand_set_name(operand, name->str);
    }
}

Walk walk_new(TenonGraph *graph)
{
    Walk walk = {graph, nodes_in_order(graph), g_ptr_array_new(), g_hash_table_new(NULL, NULL)};

    for (size_t i = 0; i < graph->n_inputs; i++) {
        g_hash_table_add(walk.varying, graph->inputs[i]);
        if (operand_is_f32(graph->inputs[i]))
            g_ptr_array_add(walk.activations, graph->inputs[i]);
    }
    FOR_EACH_IN (TenonNode, node, walk.nodes)
        note_results(&walk, node);
    name_activations(&walk);
    return walk;
}

void walk_clear(Walk *walk)
{
    g_clear_pointer(&walk->nodes, g_ptr_array_unref);
    g_clear_pointer(&walk->activations, g_ptr_array_unref);
    g_clear_pointer(&walk->varying, g_hash_table_unref);
}
