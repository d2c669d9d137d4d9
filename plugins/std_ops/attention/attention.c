/* Attention and FlexAttention, lowered to tenon::Attend or, around subgraphs, to matrix products.
 */
#include "common/lower_attention.h"
#include "common/shape.h"
#include "std_ops/attention/heads.h"

enum { Q, K, V, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
enum { Y, PRESENT_KEY, PRESENT_VALUE, SCORES };

static TenonStatus check_precision(TenonCall *call)
{
    const TenonAttr *precision = tenon_attr(call, "softmax_precision");

    if (precision->kind != TENON_ATTR_NONE &&
        (precision->i < 0 || precision->i >= 64 || !(TENON_FLOATS >> precision->i & 1)))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "softmax_precision %" PRId64 " is no floating-point type", precision->i);
    return TENON_OK;
}

/* The type to compute in: never narrower than float32, nor than what the node asks for. */
static TenonDType working_dtype(const TenonCall *call)
{
    bool is_double = call->inputs[Q]->dtype == TENON_F64 || call->inputs[V]->dtype == TENON_F64 ||
                     tenon_attr(call, "softmax_precision")->i == TENON_F64;

    return is_double ? TENON_F64 : TENON_F32;
}

static TenonOperand *convert(TenonGraph *patch, TenonOperand *x, TenonDType from, TenonDType to)
{
    return from == to ? x : lower_cast(patch, x, to);
}

/* All the keys, or all the values, in the working type. */
static TenonOperand *with_past(const TenonCall *call, TenonGraph *patch, size_t input, size_t past,
                               size_t present)
{
    TenonOperand *x = call->node->inputs[input];

    if (tenon_input(call, past) || tenon_output(call, present)) {
        x = lower_append_tokens(patch, x, tenon_attr(call, "kv_num_heads")->i,
                                tenon_node_input(call->node, past), NULL, NULL);
        lower_output(call, patch, present, x);
    }
    return convert(patch, x, call->inputs[input]->dtype, working_dtype(call));
}

static TenonStatus attention_expand(TenonCall *call, TenonGraph *patch)
{
    TENON_TRY(require_both_or_neither(call, PAST_KEY, "past_key and past_value"));

    TenonDType dtype = working_dtype(call);
    const TenonTensor *mask = tenon_input(call, MASK);
    TenonOperand *past = tenon_node_input(call->node, PAST_KEY);
    Attend attend = {
        .query = input_as(call, patch, Q, dtype),
        .key = with_past(call, patch, K, PAST_KEY, PRESENT_KEY),
        .value = with_past(call, patch, V, PAST_VALUE, PRESENT_VALUE),
        .mask = tenon_node_input(call->node, MASK),
        .key_counts = tenon_node_input(call->node, KEY_COUNTS),
        .n_heads = tenon_attr(call, "q_num_heads")->i,
        .n_kv_heads = tenon_attr(call, "kv_num_heads")->i,
        .pads_mask = call->node->opset >= 24,
        .has_scale = tenon_attr(call, "scale")->kind != TENON_ATTR_NONE,
        .scale = tenon_attr(call, "scale")->f,
        .soft_cap = tenon_attr(call, "softcap")->f,
        .has_scores = tenon_output(call, SCORES) != NULL,
        .scores_stage = tenon_attr(call, "qk_matmul_output_mode")->i,
    };

    if (mask && mask->dtype != TENON_BOOL)
        attend.mask = input_as(call, patch, MASK, dtype);
    if (tenon_attr(call, "is_causal")->i)
        attend.starts = past ? lower_dim(patch, past, -2) : INTS(patch, 0);

    TenonNode *node = lower_attend(patch, &attend);

    output_from(call, patch, Y, node->outputs[0], dtype);
    if (attend.has_scores)
        output_from(call, patch, SCORES, node->outputs[1], dtype);
    return TENON_OK;
}

static const TenonOp attention = {
    TENON_OP_INIT,
    .name = "Attention",
    .since = 23,
    .signature = "q: T, k: T, v: U=floats, attn_mask?: bool|numbers, past_key?: T, past_value?: U, "
                 "nonpad_kv_seqlen?: int64 -> y: T, present_key?: T, present_value?: U, "
                 "qk_matmul_output?: T",
    .attributes = "is_causal: int = 0, q_num_heads: int = 0, kv_num_heads: int = 0, scale?: float, "
                  "softcap: float = 0, softmax_precision?: int, qk_matmul_output_mode: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .infer_types = check_precision,
    .expand = attention_expand,
};

/* What FlexAttention's subgraphs take and give. */
static TenonDType modifier_dtype(const TenonCall *call)
{
    int64_t precision = tenon_attr(call, "softmax_precision")->i;

    return precision ? (TenonDType)precision : working_dtype(call);
}

static TenonStatus infer_modifier(TenonCall *call, const char *name)
{
    const TenonGraph *body = tenon_attr(call, name)->graph;
    const TenonValue type = {TENON_VALUE_INIT, .dtype = modifier_dtype(call), .rank = 4,
                             .dims = (int64_t[]){-1, -1, -1, -1}};
    const TenonValue *result;

    if (!body)
        return TENON_OK;
    if (body->n_inputs != 1 || body->n_outputs != 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s must have one input and one output, not %zu and %zu", name,
                          body->n_inputs, body->n_outputs);
    TENON_TRY(tenon_subgraph_infer(call, body, (const TenonValue *[]){&type}, &result));
    if (result->kind != TENON_TENSOR || result->dtype != type.dtype)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "%s must yield %s, not %s", name,
                          tenon_describe(call, &type), tenon_describe(call, result));
    return TENON_OK;
}

static TenonStatus flex_infer_types(TenonCall *call)
{
    TENON_TRY(check_precision(call));
    TENON_TRY(infer_modifier(call, "score_mod"));
    return infer_modifier(call, "prob_mod");
}

static TenonStatus flex_infer(TenonCall *call)
{
    static const char *const names[] = {"query", "key", "value"};
    Heads heads[3];

    for (size_t i = Q; i <= V; i++) {
        TENON_TRY(require_rank(call, i, names[i], 4));
        TENON_TRY(heads_read(call, call->inputs[i], names[i], 0, &heads[i]));
    }
    TENON_TRY(heads_check_attention(call, &heads[Q], &heads[K], &heads[V]));
    heads[Q].size = heads[V].size;
    return heads_set_shape(call, Y, 4, &heads[Q]);
}

static TenonOperand *modify(const TenonCall *call, TenonGraph *patch, const char *name,
                            TenonOperand *x)
{
    const TenonGraph *body = tenon_attr(call, name)->graph;

    if (!body)
        return x;

    TenonOperand *input = convert(patch, x, working_dtype(call), modifier_dtype(call));
    TenonOperand *shape = APPLY(patch, "Shape", input);

    tenon_graph_inline(patch, body, &input, &x);
    /* Together these refuse a result that does not broadcast to the shape of the scores. */
    x = APPLY(patch, "Reshape", APPLY(patch, "Expand", x, shape), shape);
    tenon_node_set_int(x->producer, "allowzero", 1);
    return convert(patch, x, modifier_dtype(call), working_dtype(call));
}

/* [batch, heads, m, k] times [batch, fewer heads, k, n], without repeating the latter. */
static TenonOperand *grouped_product(TenonGraph *patch, TenonOperand *a, TenonOperand *b)
{
    TenonOperand *batch = lower_dim(patch, a, 0), *n_heads = lower_dim(patch, a, 1);
    TenonOperand *m = lower_dim(patch, a, 2), *n_groups = lower_dim(patch, b, 1);
    TenonOperand *rows = APPLY(patch, "Mul", APPLY(patch, "Div", n_heads, n_groups), m);
    TenonOperand *grouped =
        lower_reshape(patch, a, JOIN(patch, batch, n_groups, rows, lower_dim(patch, b, 2)));

    return lower_reshape(patch, APPLY(patch, "MatMul", grouped, b),
                         JOIN(patch, batch, n_heads, m, lower_dim(patch, b, 3)));
}

static TenonOperand *attend_with_modifiers(const TenonCall *call, TenonGraph *patch,
                                           const Attend *attend)
{
    TenonDType dtype = working_dtype(call);
    TenonOperand *query = attend->query;
    TenonOperand *key = lower_transpose(patch, attend->key, LIST(int64_t, 0, 1, 3, 2));

    if (attend->has_scale)
        query = APPLY(patch, "Mul", query, lower_scalar(patch, dtype, attend->scale));
    else
        query = APPLY(patch, "Div", query,
                      APPLY(patch, "Sqrt", lower_cast(patch, lower_dim(patch, query, 3), dtype)));

    TenonOperand *scores = modify(call, patch, "score_mod", grouped_product(patch, query, key));
    TenonOperand *weights = modify(call, patch, "prob_mod", APPLY(patch, "Softmax", scores));

    return grouped_product(patch, weights, attend->value);
}

static TenonStatus flex_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = working_dtype(call);
    const TenonAttr *scale = tenon_attr(call, "scale");
    Attend attend = {input_as(call, patch, Q, dtype), input_as(call, patch, K, dtype),
                     input_as(call, patch, V, dtype), .has_scale = scale->kind != TENON_ATTR_NONE,
                     .scale = scale->f};
    bool is_modified = tenon_attr(call, "score_mod")->graph || tenon_attr(call, "prob_mod")->graph;

    output_from(call, patch, Y,
                is_modified ? attend_with_modifiers(call, patch, &attend)
                            : lower_attend(patch, &attend)->outputs[0],
                dtype);
    return TENON_OK;
}

static const TenonOp flex_attention = {
    TENON_OP_INIT,
    .domain = "ai.onnx.preview",
    .name = "FlexAttention",
    .signature = "q: T, k: T, v: T -> y: T",
    .attributes = "scale?: float, softmax_precision?: int, score_mod?: graph, prob_mod?: graph",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PARTIAL_DIMS,
    .infer_types = flex_infer_types,
    .infer = flex_infer,
    .expand = flex_expand,
};

const TenonOp *const attention_ops[] = {&attention, &flex_attention, NULL};
