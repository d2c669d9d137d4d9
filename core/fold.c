/* The simplifications that need only traits: constants, twins and dead code. */
#include "compiler.h"

/* Folding may make constants this large, or this many times the size of those that it uses up. */
#define MAX_FOLDED_BYTES ((size_t)1 << 20)
#define MAX_FOLDED_GROWTH 8

static bool is_worth_folding(const Call *call)
{
    size_t n_source_bytes = 0;

    for (size_t i = 0; i < call->pub.n_inputs; i++)
        if (tenon_input_is_constant(&call->pub, i))
            n_source_bytes += tenon_tensor_n_bytes(call->inputs[i]);
    FOR_EACH_IN (const TenonAttr, attr, call->node->attrs)
        n_source_bytes += attr->kind == TENON_ATTR_TENSOR ? tenon_tensor_n_bytes(attr->value)
                                                          : attr->n_values * sizeof(int64_t);
    return call_n_output_bytes(call) <= MAX(MAX_FOLDED_BYTES, MAX_FOLDED_GROWTH * n_source_bytes);
}

static TenonStatus evaluate(Call *call, Value *results)
{
    Node *node = call->node;

    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        TENON_TRY(value_set_type_and_shape(&results[i], node->outputs[i]->pub.type));
        call->outputs[i] = &results[i];
    }
    TENON_TRY(call_create(call));
    TENON_TRY(call_prepare(call));
    TENON_TRY(call_run(call));

    for (size_t i = 0; i < node->pub.n_outputs; i++)
        if (node->outputs[i])
            TENON_TRY(operand_set_constant(node->outputs[i], &results[i].pub));
    return TENON_OK;
}

TenonStatus fold_constants(Call *call)
{
    if (!call_can_evaluate(call) || !is_worth_folding(call))
        return TENON_OK;

    size_t n_outputs = call->pub.n_outputs;
    g_autofree Value *results = g_new(Value, n_outputs);

    for (size_t i = 0; i < n_outputs; i++)
        value_init(&results[i]);

    TenonStatus status = evaluate(call, results);

    for (size_t i = 0; i < n_outputs; i++)
        value_clear(&results[i]);
    node_destroy_state(call->node);
    if (status == TENON_OK)
        drop_node(call->node);
    return status == TENON_DECLINED ? TENON_OK : status;
}

bool node_is_unused(const Node *node)
{
    for (size_t i = 0; i < node->pub.n_outputs; i++)
        if (node->outputs[i] && node->outputs[i]->pub.n_users > 0)
            return false;
    return true;
}

static void release_inputs(Node *node, GPtrArray *released)
{
    for (size_t i = 0; i < node->pub.n_inputs; i++)
        if (node->inputs[i])
            g_ptr_array_add(released, node->inputs[i]);
    node_remove(node);
}

void drop_node(Node *node)
{
    g_autoptr(GPtrArray) released = g_ptr_array_new();

    release_inputs(node, released);
    FOR_EACH_IN (Operand, operand, released) {
        if (operand->pub.n_users > 0)
            continue;
        value_clear(&operand->constant);
        if (operand->pub.producer && node_is_unused(NODE(operand->pub.producer)))
            release_inputs(NODE(operand->pub.producer), released);
    }
}

void merge_twins(const GPtrArray *nodes)
{
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

    FOR_EACH_IN (Node, node, nodes) {
        if (node->is_removed || !node_has_trait(node, TENON_PURE))
            continue;

        GBytes *fingerprint = node_fingerprint(node, false, "");
        const Node *twin = g_hash_table_lookup(seen, fingerprint);

        if (!twin || twin->pub.graph != node->pub.graph) {
            g_hash_table_insert(seen, fingerprint, node);
            continue;
        }
        g_bytes_unref(fingerprint);
        for (size_t i = 0; i < node->pub.n_outputs; i++)
            if (node->outputs[i])
                operand_redirect(node->outputs[i], twin->outputs[i]);
        drop_node(node);
    }
}
