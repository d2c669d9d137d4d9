/* Rewrites that move a DequantizeLinear later and a QuantizeLinear earlier, so that what lies
 * between them works on bytes, and that let Transposes sink through both. None changes a value. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "std_ops/integer/quantization.h"
#include "std_ops/quantize/scales.h"

/* A copy of @like, applied to @x. */
static TenonOperand *convert_like(const TenonNode *like, TenonGraph *patch, TenonOperand *x)
{
    TenonNode *copy = tenon_graph_copy_node(patch, like);

    tenon_node_set_input(copy, 0, x);
    return copy->outputs[0];
}

/* Whether each element of @node's outputs is one of input 0's, chosen by place or by order. */
static bool only_picks(const TenonNode *node)
{
    if (node_is_among(node, "Transpose|Reshape|Flatten|Squeeze|Unsqueeze|Slice|Split|Gather|"
                            "DepthToSpace|SpaceToDepth"))
        return true;
    if (tenon_node_is(node, "Resize"))
        return node_has_string(node, "mode", "nearest") &&
               !node_has_string(node, "coordinate_transformation_mode", "tf_crop_and_resize");
    return tenon_node_is(node, "MaxPool") && node->n_outputs == 1;
}

/* Since opset 11, the value is an input. */
static bool pads_with_zero(const TenonNode *node)
{
    return tenon_node_is(node, "Pad") && node->n_inputs >= 2 && !tenon_node_input(node, 2);
}

/* Whether @node is a Concat of tensors that are all dequantised with @first. */
static bool joins_alike(const TenonNode *node, Quantization first)
{
    bool is_alike = tenon_node_is(node, "Concat");
    Quantization other;

    for (size_t i = 1; is_alike && i < node->n_inputs; i++)
        is_alike = quantization_of(node_source(node, i), "DequantizeLinear", &other) == TENON_OK &&
                   other.dtype == first.dtype && other.scale == first.scale &&
                   other.zero == first.zero;
    return is_alike;
}

static TenonStatus delay_dequantize(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *dequantize = node_source(node, 0);
    Quantization quantization;

    TENON_TRY(quantization_of(dequantize, "DequantizeLinear", &quantization));
    if (!only_picks(node) && !pads_with_zero(node) && !joins_alike(node, quantization))
        return TENON_DECLINED;

    TenonNode *copy = tenon_graph_copy_node(patch, node);

    for (size_t i = 0; i < (tenon_node_is(node, "Concat") ? node->n_inputs : 1); i++)
        tenon_node_set_input(copy, i, node->inputs[i]->producer->inputs[0]);
    if (pads_with_zero(node))
        tenon_node_set_input(copy, 2, lower_scalar(patch, quantization.dtype, quantization.zero));
    for (size_t i = 0; i < node->n_outputs; i++)
        if (node->outputs[i])
            tenon_graph_replace(patch, node->outputs[i],
                                convert_like(dequantize, patch, copy->outputs[i]));
    return TENON_OK;
}

/* Asking for a shape must not keep alive floats that nothing else reads. */
static TenonStatus shape_before_dequantize(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *source = node_source(node, 0);

    if (!tenon_node_is(source, "DequantizeLinear"))
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], convert_like(node, patch, source->inputs[0]));
    return TENON_OK;
}

/* Quantising keeps the order of values, so a clamp may follow it, with its bounds quantised. */
static TenonOperand *clamp_after(const TenonNode *quantize, const TenonNode *clamp,
                                 TenonGraph *patch)
{
    static const char *const names[] = {"min", "max"}, *const opcodes[] = {"Max", "Min"};
    TenonOperand *y = convert_like(quantize, patch, clamp->inputs[0]);

    for (size_t side = 0; side < 2; side++) {
        const TenonAttr *attr = tenon_node_attr(clamp, names[side]);
        TenonOperand *bound = tenon_node_input(clamp, 1 + side);

        if (!bound && (attr->kind || (side == 0 && tenon_node_is(clamp, "Relu"))))
            bound = lower_scalar(patch, TENON_F32, attr->f);
        if (bound)
            y = APPLY(patch, opcodes[side], y, convert_like(quantize, patch, bound));
    }
    return y;
}

static bool has_scalar_bounds(const TenonNode *clip)
{
    for (size_t i = 1; i < clip->n_inputs; i++)
        if (clip->inputs[i] && (!clip->inputs[i]->is_constant || clip->inputs[i]->type->rank != 0))
            return false;
    return true;
}

/* Whether @x comes, through Transposes and biases, from a node that the rules will have yield
 * bytes. */
static bool can_yield_bytes(const TenonOperand *x)
{
    const TenonNode *node = x->producer;

    while (tenon_node_is(node, "Transpose") || tenon_node_is(node, SPREAD_PHASES) ||
           (tenon_node_is(node, "Add") && node->inputs[1]->is_constant))
        node = node->inputs[0]->producer;
    if (!node)
        return false;
    if (tenon_node_is(node, INTEGER_CONV) || tenon_node_is(node, INTEGER_MATMUL))
        return true;
    for (size_t i = 0; i < node->n_inputs; i++)
        if (!tenon_node_is(node_source(node, i), "DequantizeLinear"))
            return false;
    return node_is_among(node, "Add|Sub|Mul|AveragePool|MatMul");
}

static TenonStatus hasten_quantize(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *source = tenon_node_sole_source(node, 0);
    Quantization quantization;

    TENON_TRY(quantization_of(node, "QuantizeLinear", &quantization));
    if (node_is_among(source, "Concat|Transpose|Flatten")) {
        TenonNode *copy = node_absorb(source, node, patch);

        for (size_t i = 0; i < source->n_inputs; i++)
            tenon_node_set_input(copy, i, convert_like(node, patch, source->inputs[i]));
        return TENON_OK;
    }
    if (!(tenon_node_is(source, "Relu") || tenon_node_is(source, "Clip")) ||
        !has_scalar_bounds(source) || !can_yield_bytes(source->inputs[0]))
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], clamp_after(node, source, patch));
    return TENON_OK;
}

static TenonStatus sink_through_quantization(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;

    if (!quantization_is_per_tensor(node, "QuantizeLinear") &&
        !quantization_is_per_tensor(node, "DequantizeLinear") &&
        !tenon_node_is(node, "DynamicQuantizeLinear") && !tenon_node_is(node, LOOKUP))
        return TENON_DECLINED;
    if (!comes_from_channels_last(node, 0, &perm) || perm.rank < 3 ||
        tenon_dtype_in(node->outputs[0]->type->dtype, SUB_BYTE_DTYPES))
        return TENON_DECLINED;

    TenonNode *copy = convert_like(node, patch, node->inputs[0]->producer->inputs[0])->producer;

    tenon_graph_replace(patch, node->outputs[0], perm_apply(patch, copy->outputs[0], perm));
    for (size_t i = 1; i < node->n_outputs; i++)
        tenon_graph_replace(patch, node->outputs[i], copy->outputs[i]);
    return TENON_OK;
}

const TenonRule *const integer_travel_rules[] = {
    RULE(delay_dequantize, NULL, TENON_PHASE_SIMPLIFY),
    RULE(shape_before_dequantize, "Shape", TENON_PHASE_SIMPLIFY),
    RULE(hasten_quantize, "QuantizeLinear", TENON_PHASE_SIMPLIFY),
    RULE(sink_through_quantization, NULL, TENON_PHASE_LAYOUT),
    NULL,
};
