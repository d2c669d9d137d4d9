/* ScaledDotProductAttention, in the pieces that std_ops recognises and fuses. */
#include <math.h>

#include "common/dtypes.h"
#include "openvino_ops/standard/standard.h"

enum { QUERY, KEY, VALUE, MASK, SCALE, SINK };

static TenonOperand *scale_of(const TenonCall *call, TenonGraph *patch)
{
    TenonOperand *query = call->node->inputs[QUERY];

    if (tenon_input(call, SCALE))
        return lower_as_scalar(patch, call->node->inputs[SCALE]);

    TenonOperand *size = APPLY(patch, "Squeeze", dim_of(patch, query, -1));

    return APPLY(patch, "Reciprocal",
                 APPLY(patch, "Sqrt", lower_cast(patch, size, query->type->dtype)));
}

/* Query i sees the keys up to i, however many there are. */
static TenonOperand *causal_mask(const TenonCall *call, TenonGraph *patch)
{
    TenonOperand *queries = lower_count_to(patch, dim_of(patch, call->node->inputs[QUERY], -2));
    TenonOperand *keys = lower_count_to(patch, dim_of(patch, call->node->inputs[KEY], -2));

    return APPLY(patch, "LessOrEqual", keys, APPLY(patch, "Unsqueeze", queries, INTS(patch, 1)));
}

/* `causal` overrides the mask, and a scalar stands for none. */
static TenonOperand *masked(const TenonCall *call, TenonGraph *patch, TenonOperand *scores)
{
    TenonOperand *mask = tenon_node_input(call->node, MASK);

    if (tenon_attr(call, "causal")->i)
        mask = causal_mask(call, patch);
    else if (!mask || mask->type->rank == 0)
        return scores;
    else if (mask->type->dtype != TENON_BOOL)
        return APPLY(patch, "Add", scores, input_as(call, patch, MASK, call->inputs[QUERY]->dtype));
    return APPLY(patch, "Where", mask, scores,
                 lower_scalar(patch, call->inputs[QUERY]->dtype, -INFINITY));
}

/* The sink is a further score for each query, which has no value. */
static TenonOperand *softmax_with_sink(TenonGraph *patch, TenonOperand *scores, TenonOperand *sink)
{
    TenonOperand *last = INTS(patch, -1);
    TenonOperand *column =
        APPLY(patch, "Expand", sink, JOIN(patch, lower_dims(patch, scores, 0, -1), INTS(patch, 1)));
    TenonOperand *all = CONCAT_ALONG(patch, -1, scores, column);

    return APPLY(patch, "Slice", APPLY(patch, "Softmax", all), INTS(patch, 0), last, last);
}

static TenonStatus attention_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs, *sink = tenon_node_input(call->node, SINK);

    for (size_t i = QUERY; i <= VALUE; i++)
        if (call->inputs[i]->rank == 0 || call->inputs[i]->rank == 1)
            return tenon_fail(call, TENON_SHAPE_MISMATCH, "input %zu is %s, but needs two axes", i,
                              tenon_describe(call, call->inputs[i]));
    if (tenon_dtype_in(call->inputs[QUERY]->dtype, NARROW_FLOATS))
        return lower_widen(call, patch);

    TenonOperand *y = APPLY(patch, "MatMul", inputs[QUERY],
                            matrices_transposed(call, patch, inputs[KEY], call->inputs[KEY]->rank));

    y = masked(call, patch, APPLY(patch, "Mul", y, scale_of(call, patch)));
    y = sink ? softmax_with_sink(patch, y, sink) : APPLY(patch, "Softmax", y);
    return lower_to(call, patch, APPLY(patch, "MatMul", y, inputs[VALUE]));
}

const TenonOp *const standard_attention_ops[] = {
    LAYER("ScaledDotProductAttention", attention_expand,
          .signature =
              "query: T, key: T, value: T, mask?: floats|bool, scale?: T, sink?: T -> y: T",
          .attributes = "causal: int = 0", .dtypes = TENON_FLOATS),
    NULL,
};
