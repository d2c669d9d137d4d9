/* The simplifications that need only traits: constants, twins and dead code. */
#include "compiler.h"
#include "packs.h"

/* Folding may make constants this large, or this many times the size of those that it uses up. */
#define MAX_FOLDED_BYTES ((size_t)1 << 20)
#define MAX_FOLDED_GROWTH 8

/* All folds together may do this much work for each byte of their budget. After that only trifles
 * are folded, such as shapes. */
#define FOLD_WORK_PER_BYTE 16
#define TRIFLING_WORK 4096

/* Smaller results cost less to compute again than to keep track of. */
#define MIN_SAVED_BYTES 16384

static bool is_affordable(const Call *call)
{
    const Compiler *compiler = call->compiler;
    double max_work = FOLD_WORK_PER_BYTE * (double)compiler->fold_budget->max_bytes;
    double work = call_work(call);

    return work <= TRIFLING_WORK ||
           (!compiler->fold_budget->is_spent && compiler->fold_work + work <= max_work);
}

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

/* Whether the results are large numeric tensors, which the node's constants alone determine. */
static bool is_worth_saving(const Call *call)
{
    for (size_t i = 0; i < call->pub.n_inputs; i++)
        if (call->inputs[i] && !tenon_input_is_constant(&call->pub, i))
            return false;
    for (size_t i = 0; i < call->pub.n_outputs; i++) {
        const TenonValue *output = call->pub.outputs[i];

        if (output && (!tenon_shape_is_known(output) || output->dtype == TENON_STRING))
            return false;
    }
    return call->node->store->inherited && call->node->candidate->plugin->has_build_id &&
           call->pub.n_inputs > 0 && call_n_output_bytes(call) >= MIN_SAVED_BYTES;
}

static PackKey key_of_output(Digest node, size_t index)
{
    return (PackKey){node, {index}};
}

/* Gives @results the content that an engine has saved for them, if it has all. */
static bool recall(const Node *node, Digest digest, Value *results)
{
    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        PackKey key = key_of_output(digest, i);
        const Pack *saved = g_hash_table_lookup(node->store->inherited, &key);

        if (!node->outputs[i])
            continue;
        if (!saved || saved->n_bytes != tenon_tensor_n_bytes(&results[i].pub)) {
            while (i-- > 0)
                value_drop_content(&results[i]);
            return false;
        }
        value_view(&results[i], &(TenonValue){.data = (void *)saved->bytes, .owner = saved->owner});
    }
    return true;
}

/* A result is known by how it came about, so nobody need read it to find its packs. */
static void remember(const Call *call, Digest digest, size_t index)
{
    Operand *result = call->node->outputs[index];
    const TenonValue *value = &result->constant.pub;
    PackKey key = key_of_output(digest, index);

    result->identity = digest_of(&key, sizeof key);
    if (node_has_trait(call->node, TENON_VIEW))
        return;
    call->compiler->has_large_folds = true;
    if (call->compiler->folds)
        pack_table_add(call->compiler->folds, &(Pack){key, call->node->candidate, value->owner,
                                                      value->data, tenon_tensor_n_bytes(value)});
}

/* Only `prepare` tells all the work, and by then the operator may have packed its constants. */
static TenonStatus compute(Call *call)
{
    double preparing = call_work(call);

    TENON_TRY(call_create(call));
    TENON_TRY(call_prepare(call));

    bool goes_on = is_affordable(call);

    call->compiler->fold_work += goes_on ? call_work(call) : preparing;
    return goes_on ? call_run(call) : TENON_DECLINED;
}

static TenonStatus compute_within_budget(Call *call)
{
    Budget *budget = call->compiler->fold_budget, *outer = budget_enter(budget);
    TenonStatus status = compute(call);

    budget_enter(outer);
    return status == TENON_OUT_OF_MEMORY && budget->is_spent ? TENON_DECLINED : status;
}

static TenonStatus evaluate(Call *call, Value *results)
{
    Node *node = call->node;
    bool is_saved = is_worth_saving(call);
    Digest digest = is_saved ? node_digest(node) : (Digest){0};

    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        TENON_TRY(value_set_type_and_shape(&results[i], node->outputs[i]->pub.type));
        call->outputs[i] = &results[i];
    }
    if (!is_saved || !recall(node, digest, results))
        TENON_TRY(compute_within_budget(call));
    for (size_t i = 0; i < node->pub.n_outputs; i++) {
        if (!node->outputs[i])
            continue;
        TENON_TRY(operand_set_constant(node->outputs[i], &results[i].pub));
        if (is_saved)
            remember(call, digest, i);
    }
    return TENON_OK;
}

TenonStatus fold_constants(Call *call)
{
    if (!call_can_evaluate(call) || !is_worth_folding(call) || !is_affordable(call))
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

        GBytes *fingerprint = node_fingerprint(node);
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
