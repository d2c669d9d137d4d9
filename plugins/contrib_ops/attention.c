/* Attention, which projects its input first, and MultiHeadAttention, which does not. */
#include "common/lower_attention.h"
#include "common/shape.h"
#include "contrib_ops/contrib.h"

#define SHARED_ATTRIBUTES                                                                          \
    "num_heads: int, unidirectional: int = 0, scale: float = 0, mask_filter_value: float = -10000"

/* Completes @attend, which has its queries and all its keys and values, from what the two operators
 * have in common, and replaces output 0. */
static TenonNode *attend_padded(const TenonCall *call, TenonGraph *patch, Attend *attend,
                                size_t padding, size_t bias)
{
    TenonOperand *mask = tenon_node_input(call->node, padding);

    attend->n_heads = attend->n_kv_heads = tenon_attr(call, "num_heads")->i;
    attend->scale = tenon_attr(call, "scale")->f;
    attend->has_scale = attend->scale != 0;
    attend->mask = tenon_node_input(call->node, bias);
    if (mask) {
        mask = APPLY(patch, "tenon::PaddingBias", mask, attend->query, attend->key);
        tenon_node_set_attr(mask->producer, "filter", tenon_attr(call, "mask_filter_value"));
        attend->mask =
            contrib_add_input(call, patch, lower_cast(patch, mask, call->outputs[0]->dtype), bias);
    }
    /* The queries are those of the newest keys. */
    if (tenon_attr(call, "unidirectional")->i)
        attend->starts = APPLY(patch, "Sub", lower_dim(patch, attend->key, -2),
                               lower_dim(patch, attend->query, -2));

    TenonNode *node = lower_attend(patch, attend);

    lower_output(call, patch, 0, node->outputs[0]);
    return node;
}

enum { INPUT, WEIGHTS, PROJECTION_BIAS, MASK_INDEX, PAST, ATTENTION_BIAS, PAST_LENGTH };

static TenonStatus projecting_check(TenonCall *call, size_t past)
{
    const TenonAttr *sizes = tenon_attr(call, "qkv_hidden_sizes");

    TENON_TRY(contrib_refuse(call, tenon_attr(call, "do_rotary")->i, "do_rotary"));
    TENON_TRY(contrib_refuse(call, tenon_attr(call, "past_present_share_buffer")->i,
                             "past_present_share_buffer"));
    if (sizes->n_values != 0 && sizes->n_values != 3)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "qkv_hidden_sizes must have 3 values, not %zu", sizes->n_values);
    TENON_TRY(require_rank(call, INPUT, "input", 3));
    TENON_TRY(require_rank(call, WEIGHTS, "weights", 2));
    TENON_TRY(require_rank(call, PROJECTION_BIAS, "bias", 1));
    return require_shape(call, past, "past", LIST(int64_t, 2, -1, -1, -1, -1));
}

static TenonStatus attention_check(TenonCall *call)
{
    return projecting_check(call, PAST);
}

/* The weights are cut, which folds away, so that each product lands where it is read. */
static void project(const TenonCall *call, TenonGraph *patch, TenonOperand *out_qkv[3])
{
    const TenonAttr *stated = tenon_attr(call, "qkv_hidden_sizes");
    TenonOperand *sizes = stated->n_values ? lower_ints(patch, 3, stated->ints) : NULL;
    TenonOperand *bias = tenon_node_input(call->node, PROJECTION_BIAS);
    TenonOperand *const *weights =
        contrib_split_in_three(patch, call->node->inputs[WEIGHTS], 1, sizes);
    TenonOperand *const *biases = bias ? contrib_split_in_three(patch, bias, 0, sizes) : NULL;

    for (size_t i = 0; i < 3; i++) {
        out_qkv[i] = APPLY(patch, "MatMul", call->node->inputs[INPUT], weights[i]);
        if (biases)
            out_qkv[i] = APPLY(patch, "Add", out_qkv[i], biases[i]);
    }
}

/* Puts the past before the keys and values in @kv. One tensor holds both, as it does the present.
 */
static void join_stacked_past(const TenonCall *call, TenonGraph *patch, TenonOperand *past,
                              TenonOperand *kv[2])
{
    TenonOperand *layers[2];

    for (int i = 0; i < 2; i++)
        kv[i] = lower_append_tokens(
            patch, kv[i], tenon_attr(call, "num_heads")->i,
            past ? APPLY(patch, "Gather", past, lower_scalar(patch, TENON_I64, i)) : NULL, NULL,
            NULL);
    if (!tenon_output(call, 1))
        return;
    for (int i = 0; i < 2; i++)
        layers[i] = APPLY(patch, "Unsqueeze", kv[i], INTS(patch, 0));
    lower_output(call, patch, 1, lower_concat(patch, 0, 2, layers));
}

static TenonStatus attention_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *qkv[3];

    if (contrib_is_narrow(call->inputs[INPUT]))
        return lower_widen(call, patch);
    project(call, patch, qkv);
    if (tenon_input(call, PAST) || tenon_output(call, 1))
        join_stacked_past(call, patch, tenon_node_input(call->node, PAST), qkv + 1);
    attend_padded(call, patch, &(Attend){qkv[0], qkv[1], qkv[2]}, MASK_INDEX, ATTENTION_BIAS);
    return TENON_OK;
}

static const TenonOp attention = {
    CONTRIB_OP("Attention"),
    .signature = "input: T, weights: T, bias?: T, mask_index?: int32, past?: T, "
                 "attention_bias?: T, past_sequence_length?: int32 -> output: T, present?: T",
    .attributes =
        SHARED_ATTRIBUTES ", qkv_hidden_sizes?: ints, do_rotary: int = 0, "
                          "rotary_embedding_dim?: int, past_present_share_buffer: int = 0",
    .infer_types = attention_check,
    .expand = attention_expand,
};

enum { QUERY, KEY, VALUE, BIAS, PADDING, SCORE_BIAS, PAST_KEY, PAST_VALUE, SHARED_LENGTH, BEAMS };
enum { OUTPUT, PRESENT_KEY, PRESENT_VALUE, SCORES };

static TenonStatus multi_head_check(TenonCall *call)
{
    TENON_TRY(contrib_refuse(call, !tenon_input(call, KEY), "packed QKV"));
    TENON_TRY(contrib_refuse(call, !tenon_input(call, VALUE), "packed KV"));
    TENON_TRY(contrib_refuse(call, tenon_input(call, SHARED_LENGTH), "past_sequence_length"));
    TENON_TRY(contrib_refuse(call, tenon_input(call, BEAMS), "cache_indirection"));
    TENON_TRY(require_rank(call, QUERY, "query", 3));
    TENON_TRY(require_rank(call, BIAS, "bias", 1));
    return require_both_or_neither(call, PAST_KEY, "past_key and past_value");
}

/* Keys and values of rank 4 come from a cache, and have their biases already. */
static void add_biases(const TenonCall *call, TenonGraph *patch, TenonOperand *qkv[3])
{
    TenonOperand *bias = call->node->inputs[BIAS], *width = lower_dim(patch, qkv[QUERY], -1);
    TenonOperand *ends[] = {INTS(patch, 0), width, APPLY(patch, "Add", width, width),
                            INTS(patch, INT64_MAX)};

    for (size_t i = QUERY; i <= VALUE; i++) {
        if (call->inputs[i]->rank == 4)
            continue;
        /* Changes nothing, but fails in the run if the rank was not 3 after all. */
        if (call->inputs[i]->rank < 0)
            qkv[i] = lower_transpose(patch, qkv[i], LIST(int64_t, 0, 1, 2));
        qkv[i] = APPLY(patch, "Add", qkv[i], APPLY(patch, "Slice", bias, ends[i], ends[i + 1]));
    }
}

static TenonStatus multi_head_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *qkv[] = {inputs[QUERY], inputs[KEY], inputs[VALUE]};

    if (tenon_input(call, BIAS))
        add_biases(call, patch, qkv);
    for (size_t i = 0; i < 2; i++) {
        TenonOperand *past = tenon_node_input(call->node, PAST_KEY + i);

        if (!past && !tenon_output(call, PRESENT_KEY + i))
            continue;
        qkv[KEY + i] = lower_append_tokens(patch, qkv[KEY + i], tenon_attr(call, "num_heads")->i,
                                           past, NULL, NULL);
        lower_output(call, patch, PRESENT_KEY + i, qkv[KEY + i]);
    }

    Attend attend = {qkv[QUERY], qkv[KEY], qkv[VALUE], .has_scores = tenon_output(call, SCORES),
                     .scores_stage = STAGE_MASKED};
    TenonNode *node = attend_padded(call, patch, &attend, PADDING, SCORE_BIAS);

    if (attend.has_scores)
        lower_output(call, patch, SCORES, node->outputs[1]);
    return TENON_OK;
}

static const TenonOp multi_head_attention = {
    CONTRIB_OP("MultiHeadAttention"),
    .signature =
        "query: T, key?: T, value?: T, bias?: T, key_padding_mask?: int32, "
        "attention_bias?: T, past_key?: T, past_value?: T, past_sequence_length?: int32, "
        "cache_indirection?: int32 -> output: T, present_key?: T, present_value?: T, qk?: T",
    .attributes = SHARED_ATTRIBUTES,
    .infer_types = multi_head_check,
    .expand = multi_head_expand,
};

/* The inputs of QAttention after the first three. */
enum { Q_INPUT_SCALE = 3, Q_WEIGHT_SCALE, Q_MASK_INDEX, Q_INPUT_ZERO, Q_WEIGHT_ZERO, Q_PAST };

static TenonStatus quantized_check(TenonCall *call)
{
    TENON_TRY(require_scalar(call, Q_INPUT_SCALE, "input_scale"));
    return projecting_check(call, Q_PAST);
}

static TenonStatus quantized_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonOperand *const *in = node->inputs, *past = tenon_node_input(node, Q_PAST);
    TenonOperand *projected =
        APPLY(patch, "com.microsoft::MatMulIntegerToFloat", in[INPUT], in[WEIGHTS],
              in[Q_INPUT_SCALE], in[Q_WEIGHT_SCALE], tenon_node_input(node, Q_INPUT_ZERO),
              tenon_node_input(node, Q_WEIGHT_ZERO), in[PROJECTION_BIAS]);
    TenonOperand *qkv[3];

    memcpy(qkv, contrib_split_in_three(patch, projected, 2, NULL), sizeof qkv);
    if (past || tenon_output(call, 1))
        join_stacked_past(call, patch, past, qkv + 1);
    attend_padded(call, patch, &(Attend){qkv[0], qkv[1], qkv[2]}, Q_MASK_INDEX, SIZE_MAX);
    return TENON_OK;
}

static const TenonOp quantized = {
    TENON_OP_INIT,
    .domain = "com.microsoft",
    .name = "QAttention",
    .signature = "input: T, weight: W=int8|uint8, bias: float32, input_scale: float32, "
                 "weight_scale: float32, mask_index?: int32, input_zero_point?: T, "
                 "weight_zero_point?: W, past?: float32 -> output: float32, present?: float32",
    .attributes = SHARED_ATTRIBUTES ", do_rotary?: int, past_present_share_buffer?: int",
    .dtypes = BYTE_DTYPES,
    .traits = TENON_PURE,
    .infer_types = quantized_check,
    .expand = quantized_expand,
};

const TenonOp *const contrib_attention_ops[] = {&quantized, &attention, &multi_head_attention,
                                                NULL};
