/* Recognises the layers that OpenVINO's converter makes of a DynamicQuantizeLinear:
 *
 *     low   = min(0, least of x)
 *     span  = max(0, most of x) - low
 *     scale = span / 255
 *     zero  = byte(round((0 - low) / scale))
 *     y     = byte(round(x * 255 / span) + zero)
 *
 * The operator rounds x / scale, so a near tie may move by one code. Where x is all zeros its scale
 * is 1, while the layers divide 0 by 0.
 *
 * The helpers pass a NULL on, so that a chain of them fails as a whole. */
#include "common/convert.h"
#include "common/rules.h"
#include "openvino_ops/standard/standard.h"

/* Input @index of the @opcode that makes @y. */
static TenonOperand *source(const TenonOperand *y, const char *opcode, size_t index)
{
    return y && tenon_node_is(y->producer, opcode) ? tenon_node_input(y->producer, index) : NULL;
}

/* The other input of the binary @opcode that makes @y, if input @index is the constant @number. */
static TenonOperand *beside(const TenonOperand *y, const char *opcode, size_t index, float number)
{
    if (operand_number(source(y, opcode, index)) != number || y->producer->n_inputs != 2)
        return NULL;
    return source(y, opcode, 1 - index);
}

/* Likewise with the constant on either side. */
static TenonOperand *paired_with(const TenonOperand *y, const char *opcode, float number)
{
    TenonOperand *other = beside(y, opcode, 0, number);

    return other ? other : beside(y, opcode, 1, number);
}

/* What was divided by 255 to make @scale. The converter multiplies by the reciprocal, which is
 * rounded to float16 when it compresses a model. */
static TenonOperand *span_behind(const TenonOperand *scale)
{
    const float step = 1.0F / UINT8_MAX;
    TenonOperand *span = beside(scale, "Div", 1, UINT8_MAX);

    span = span ? span : paired_with(scale, "Mul", step);
    return span ? span : paired_with(scale, "Mul", (float)element_round(TENON_F16, step));
}

/* What was saturated and cast to make the bytes @y. */
static TenonOperand *before_bytes(const TenonOperand *y)
{
    const TenonOperand *clipped = source(y, "Cast", 0);

    if (!clipped || y->type->dtype != TENON_U8 || operand_number(source(clipped, "Clip", 1)) != 0 ||
        operand_number(source(clipped, "Clip", 2)) != UINT8_MAX)
        return NULL;
    return source(clipped, "Clip", 0);
}

static TenonStatus recognise_dynamic_quantize(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *sum = before_bytes(node->outputs[0]);
    TenonOperand *steps = source(source(sum, "Add", 0), "Round", 0);
    TenonOperand *x = paired_with(source(steps, "Div", 0), "Mul", UINT8_MAX);
    TenonOperand *span = source(steps, "Div", 1), *low = source(span, "Sub", 1);
    TenonOperand *zero = source(source(sum, "Add", 1), "Cast", 0);
    TenonOperand *zero_steps = source(before_bytes(zero), "Round", 0);
    TenonOperand *scale = source(zero_steps, "Div", 1);

    if (!x || !low || !scale || x->type->dtype != TENON_F32 || x->type->rank < 0 ||
        x->type->rank != node->outputs[0]->type->rank)
        return TENON_DECLINED;
    /* A scalar zero point shows that the reductions take every axis. */
    if (zero->type->rank != 0 || source(paired_with(low, "Min", 0), "ReduceMin", 0) != x ||
        source(paired_with(source(span, "Sub", 0), "Max", 0), "ReduceMax", 0) != x ||
        beside(source(zero_steps, "Div", 0), "Sub", 0, 0) != low || span_behind(scale) != span)
        return TENON_DECLINED;

    TenonNode *whole = tenon_graph_add_node(patch, "DynamicQuantizeLinear", TENON_NEWEST_OPSET,
                                            NULL, 1, &x, 3, NULL);

    tenon_graph_replace(patch, node->outputs[0], whole->outputs[0]);
    tenon_graph_replace(patch, scale, whole->outputs[1]);
    tenon_graph_replace(patch, zero, whole->outputs[2]);
    return TENON_OK;
}

const TenonRule *const standard_rules[] = {
    RULE(recognise_dynamic_quantize, "Cast", TENON_PHASE_SIMPLIFY),
    NULL,
};
