/* What decoders with rotary positions use: RotaryEmbedding and GroupQueryAttention. */
#include "common/lower_attention.h"
#include "common/shape.h"
#include "contrib_ops/contrib.h"

/* [batch or 1, tokens]: for each token of @x, its place counted on from @starts. */
static TenonOperand *positions_from(TenonGraph *patch, TenonOperand *starts, TenonOperand *x)
{
    return APPLY(patch, "Add", APPLY(patch, "Reshape", starts, INTS(patch, -1, 1)),
                 contrib_count_along(patch, x, -2));
}

/* The first of the position ids @ids, in a vector of one. */
static TenonOperand *first_position(TenonGraph *patch, TenonOperand *ids)
{
    return APPLY(patch, "Slice", APPLY(patch, "Reshape", ids, INTS(patch, -1)), INTS(patch, 0),
                 INTS(patch, 1));
}

static TenonOperand *rotate(TenonGraph *patch, TenonOperand *x, TenonOperand *const caches[2],
                            TenonOperand *positions, int64_t n_heads, int64_t n_turned,
                            int64_t is_interleaved)
{
    TenonOperand *y = APPLY(patch, "RotaryEmbedding", x, caches[0], caches[1], positions);

    tenon_node_set_int(y->producer, "num_heads", n_heads);
    tenon_node_set_int(y->producer, "rotary_embedding_dim", n_turned);
    tenon_node_set_int(y->producer, "interleaved", is_interleaved);
    return y;
}

static TenonStatus rotary_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0], *positions = call->node->inputs[1];

    TENON_TRY(
        contrib_refuse(call, tenon_attr(call, "is_packed_batching")->i, "is_packed_batching"));
    TENON_TRY(contrib_refuse(call, tenon_attr(call, "scale")->f != 1, "a scale other than 1"));
    /* A lone id is where all batches start. */
    if (call->inputs[1]->rank != 2) {
        TenonOperand *is_lone =
            APPLY(patch, "Equal", APPLY(patch, "Size", positions), INTS(patch, 1));

        positions = APPLY(patch, "Where", is_lone,
                          positions_from(patch, first_position(patch, positions), x), positions);
    }
    return lower_to(
        call, patch,
        rotate(patch, x, call->node->inputs + 2, positions, tenon_attr(call, "num_heads")->i,
               tenon_attr(call, "rotary_embedding_dim")->i, tenon_attr(call, "interleaved")->i));
}

static const TenonOp rotary_embedding = {
    CONTRIB_OP("RotaryEmbedding"),
    .signature = "input: T, position_ids: int64, cos_cache: T, sin_cache: T -> output: T",
    .attributes = "interleaved: int = 0, num_heads: int = 0, rotary_embedding_dim: int = 0, "
                  "is_packed_batching: int = 0, scale: float = 1",
    .expand = rotary_expand,
};

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_KEY,
    PAST_VALUE,
    LAST_KEYS,
    TOTAL_LENGTH,
    COS,
    SIN,
    POSITIONS,
    BIAS,
    SINKS
};
enum { OUTPUT, PRESENT_KEY, PRESENT_VALUE, SCORES };

static TenonStatus grouped_check(TenonCall *call)
{
    const TenonTensor *past = tenon_input(call, PAST_KEY);
    bool is_quantised = tenon_attr(call, "k_quant_type")->i ||
                        tenon_attr(call, "v_quant_type")->i ||
                        (past && past->dtype != call->inputs[QUERY]->dtype);
    int64_t window = tenon_attr(call, "local_window_size")->i;

    TENON_TRY(contrib_refuse(call, is_quantised, "a quantised cache"));
    TENON_TRY(contrib_refuse(call, tenon_attr(call, "qk_output")->i || tenon_output(call, SCORES),
                             "qk_output"));
    if (window == 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "local_window_size 0 hides every key");
    if (tenon_attr(call, "do_rotary")->i && !tenon_input(call, COS))
        return tenon_fail(call, TENON_INVALID_GRAPH, "do_rotary needs cos_cache and sin_cache");
    TENON_TRY(require_both_or_neither(call, KEY, "key and value"));
    TENON_TRY(require_both_or_neither(call, PAST_KEY, "past_key and past_value"));
    TENON_TRY(require_both_or_neither(call, COS, "cos_cache and sin_cache"));
    return require_rank(call, QUERY, "query", 3);
}

/* The query input holds the keys and values too. */
static void unpack(const TenonCall *call, TenonGraph *patch, Attend *attend)
{
    TenonOperand *packed = call->node->inputs[QUERY];
    TenonOperand *n_heads = INTS(patch, attend->n_heads, attend->n_kv_heads, attend->n_kv_heads);
    TenonOperand *size =
        APPLY(patch, "Div", lower_dim(patch, packed, -1), APPLY(patch, "ReduceSum", n_heads));
    TenonOperand *const *parts =
        contrib_split_in_three(patch, packed, -1, APPLY(patch, "Mul", n_heads, size));

    attend->query = parts[QUERY];
    attend->key = parts[KEY];
    attend->value = parts[VALUE];
}

static void rotate_queries_and_keys(const TenonCall *call, TenonGraph *patch, Attend *attend)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *positions = tenon_node_input(call->node, POSITIONS);
    const TenonTensor *cos = call->inputs[COS];
    /* Caches of unknown width must span whole heads, which RotaryEmbedding checks. */
    int64_t n_turned = cos->rank == 2 && cos->dims[1] > 0 ? 2 * cos->dims[1] : 0;
    int64_t is_interleaved = tenon_attr(call, "rotary_interleaved")->i;

    if (positions) {
        /* A first prompt counts on from the first id, and ignores the others. */
        TenonOperand *is_first = APPLY(patch, "Equal", lower_dim(patch, attend->query, -2),
                                       lower_cast(patch, inputs[TOTAL_LENGTH], TENON_I64));

        positions = APPLY(patch, "Where", is_first,
                          positions_from(patch, first_position(patch, positions), attend->query),
                          positions);
    } else {
        positions = positions_from(patch, attend->starts, attend->query);
    }
    attend->query = rotate(patch, attend->query, inputs + COS, positions, attend->n_heads, n_turned,
                           is_interleaved);
    attend->key = rotate(patch, attend->key, inputs + COS, positions, attend->n_kv_heads, n_turned,
                         is_interleaved);
}

static TenonOperand *update_cache(const TenonCall *call, TenonGraph *patch, const Attend *attend,
                                  TenonOperand *tokens, size_t past, size_t present)
{
    TenonOperand *cache =
        lower_append_tokens(patch, tokens, attend->n_kv_heads, call->node->inputs[past],
                            attend->starts, call->node->inputs[TOTAL_LENGTH]);

    lower_output(call, patch, present, cache);
    return cache;
}

static TenonStatus grouped_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *last_keys = APPLY(patch, "Reshape", inputs[LAST_KEYS], INTS(patch, -1));
    Attend attend = {
        .query = inputs[QUERY],
        .key = inputs[KEY],
        .value = inputs[VALUE],
        .mask = tenon_node_input(call->node, BIAS),
        .key_counts = APPLY(patch, "Add", lower_cast(patch, last_keys, TENON_I64), INTS(patch, 1)),
        .sinks = tenon_node_input(call->node, SINKS),
        .n_heads = tenon_attr(call, "num_heads")->i,
        .n_kv_heads = tenon_attr(call, "kv_num_heads")->i,
        .window = tenon_attr(call, "local_window_size")->i,
        .pads_mask = true,
        .has_scale = tenon_attr(call, "scale")->f != 0,
        .scale = tenon_attr(call, "scale")->f,
        .soft_cap = tenon_attr(call, "softcap")->f,
    };

    if (!attend.key)
        unpack(call, patch, &attend);
    /* Only a first prompt, padded on the right, has more queries than keys. */
    attend.starts =
        APPLY(patch, "Max", INTS(patch, 0),
              APPLY(patch, "Sub", attend.key_counts, lower_dim(patch, attend.query, -2)));
    if (tenon_attr(call, "do_rotary")->i)
        rotate_queries_and_keys(call, patch, &attend);
    if (!attend.sinks && tenon_attr(call, "smooth_softmax")->i == 1)
        attend.sinks = APPLY(patch, "Expand", lower_scalar(patch, call->inputs[QUERY]->dtype, 0),
                             INTS(patch, attend.n_heads));
    attend.key = update_cache(call, patch, &attend, attend.key, PAST_KEY, PRESENT_KEY);
    attend.value = update_cache(call, patch, &attend, attend.value, PAST_VALUE, PRESENT_VALUE);
    lower_output(call, patch, OUTPUT, lower_attend(patch, &attend)->outputs[0]);
    return TENON_OK;
}

static const TenonOp group_query_attention = {
    CONTRIB_OP("GroupQueryAttention"),
    .signature =
        "query: T, key?: T, value?: T, past_key?: C, past_value?: C, seqlens_k: int32, "
        "total_sequence_length: int32, cos_cache?: T, sin_cache?: T, position_ids?: int64, "
        "attention_bias?: T, head_sink?: T, k_scale?: float32, v_scale?: float32 -> "
        "output: T, present_key?: T, present_value?: T, output_qk?: T",
    .attributes = "num_heads: int, kv_num_heads: int, scale: float = 0, softcap: float = 0, "
                  "local_window_size: int = -1, do_rotary: int = 0, rotary_interleaved: int = 0, "
                  "smooth_softmax: int = -1, qk_output: int = 0, kv_cache_bit_width?: int, "
                  "k_quant_type: NONE|PER_TENSOR|PER_CHANNEL = NONE, "
                  "v_quant_type: NONE|PER_TENSOR|PER_CHANNEL = NONE",
    .infer_types = grouped_check,
    .expand = grouped_expand,
};

const TenonOp *const contrib_grouped_ops[] = {&rotary_embedding, &group_query_attention, NULL};
