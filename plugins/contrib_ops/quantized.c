/* The operators that ONNX Runtime's quantiser and optimiser leave in an 8-bit model. */
#include "common/shape.h"
#include "contrib_ops/contrib.h"

/* An @opcode on @inputs, with the attributes of @node that are not about quantising. */
static TenonNode *add_twin(const TenonNode *node, TenonGraph *patch, const char *opcode,
                           size_t n_inputs, TenonOperand *const *inputs)
{
    const TenonAttr *opset = tenon_node_attr(node, "opset");
    TenonNode *twin =
        tenon_graph_add_node(patch, opcode, opset->i > 0 && opset->i < 13 ? 11 : TENON_NEWEST_OPSET,
                             NULL, n_inputs, inputs, node->n_outputs, NULL);

    for (size_t i = 0; i < node->n_attrs; i++)
        if (node->attrs[i] != opset && strcmp(node->attrs[i]->name, "channels_last") != 0)
            tenon_node_set_attr(twin, node->attrs[i]->name, node->attrs[i]);
    return twin;
}

/* Input @index as floats. A vector of scales lies along axis 1. */
static TenonOperand *dequantized(const TenonNode *node, TenonGraph *patch, size_t index,
                                 size_t scale_index, size_t zero_index)
{
    return APPLY(patch, "DequantizeLinear", node->inputs[index], node->inputs[scale_index],
                 tenon_node_input(node, zero_index));
}

/* @y by the scale in input @scale_index and the zero point after it. */
static TenonOperand *quantized(const TenonNode *node, TenonGraph *patch, TenonOperand *y,
                               size_t scale_index, TenonDType dtype)
{
    y = APPLY(patch, "QuantizeLinear", y, node->inputs[scale_index],
              tenon_node_input(node, scale_index + 1));
    tenon_node_set_int(y->producer, "output_dtype", dtype);
    return y;
}

/* Inputs come as a tensor, its scale and its zero point, with the output's two at the end. */
static TenonStatus qlinear_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonNode *twin = add_twin(node, patch, call->op->name + strlen("QLinear"), 0, NULL);
    size_t at = call->inputs[0]->dtype == TENON_BOOL; /* Where's condition is not quantised */

    TENON_TRY(contrib_refuse(call, tenon_attr(call, "channels_last")->i, "channels_last"));
    if (at > 0)
        tenon_node_set_input(twin, 0, node->inputs[0]);
    for (; call->inputs[at]->dtype != TENON_F32; at += 3) {
        TENON_TRY(require_scalar(call, at + 1, "an input's scale"));
        tenon_node_set_input(twin, twin->n_inputs, dequantized(node, patch, at, at + 1, at + 2));
    }
    TENON_TRY(require_scalar(call, at, "the output's scale"));
    return lower_to(call, patch,
                    quantized(node, patch, twin->outputs[0], at, call->outputs[0]->dtype));
}

static TenonStatus concat_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonNode *twin = add_twin(node, patch, "Concat", 0, NULL);

    for (size_t at = 2; at < node->n_inputs; at += 3) {
        if (!node->inputs[at] || !tenon_node_input(node, at + 1))
            return tenon_fail(call, TENON_INVALID_GRAPH, "input %zu is no tensor with a scale", at);
        tenon_node_set_input(twin, twin->n_inputs, dequantized(node, patch, at, at + 1, at + 2));
    }
    return lower_to(call, patch,
                    quantized(node, patch, twin->outputs[0], 0, call->outputs[0]->dtype));
}

static TenonOperand *rescaled(TenonGraph *patch, TenonOperand *sums, TenonOperand *a_scale,
                              TenonOperand *b_scale)
{
    return APPLY(patch, "Mul", lower_cast(patch, sums, TENON_F32),
                 APPLY(patch, "Mul", a_scale, b_scale));
}

static TenonStatus integer_to_float_expand(TenonCall *call, TenonGraph *patch)
{
    enum { A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS };
    const TenonNode *node = call->node;
    TenonOperand *sums = APPLY(patch, "MatMulInteger", node->inputs[A], node->inputs[B],
                               tenon_node_input(node, A_ZERO), tenon_node_input(node, B_ZERO));
    TenonOperand *y = rescaled(patch, sums, node->inputs[A_SCALE], node->inputs[B_SCALE]);

    return lower_to(call, patch, contrib_add_input(call, patch, y, BIAS));
}

static TenonStatus dynamic_matmul_expand(TenonCall *call, TenonGraph *patch)
{
    enum { A, B, B_SCALE, B_ZERO, BIAS };
    const TenonNode *node = call->node;
    TenonOperand *const *a =
        tenon_graph_add_node(patch, "DynamicQuantizeLinear", TENON_NEWEST_OPSET, NULL, 1,
                             &node->inputs[A], 3, NULL)
            ->outputs;

    return lower_to(call, patch,
                    APPLY(patch, "com.microsoft::MatMulIntegerToFloat", a[0], node->inputs[B], a[1],
                          node->inputs[B_SCALE], a[2], tenon_node_input(node, B_ZERO),
                          tenon_node_input(node, BIAS)));
}

enum { GEMM_A, GEMM_B = 3, GEMM_C = 6, GEMM_Y_SCALE, GEMM_Y_ZERO };

static TenonStatus gemm_infer_types(TenonCall *call)
{
    const TenonTensor *zero = tenon_input(call, GEMM_Y_ZERO);

    if (!zero != !tenon_input(call, GEMM_Y_SCALE))
        return tenon_fail(call, TENON_INVALID_GRAPH, "y_scale and y_zero_point go together");
    return tenon_set_dtype(call, 0, zero ? zero->dtype : TENON_F32);
}

static TenonOperand *matrix(const TenonCall *call, TenonGraph *patch, size_t index,
                            const char *flag)
{
    int64_t first = tenon_attr(call, flag)->i != 0;

    return lower_transpose(patch, call->node->inputs[index], LIST(int64_t, first, 1 - first));
}

static TenonStatus gemm_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *sums =
        APPLY(patch, "MatMulInteger", matrix(call, patch, GEMM_A, "transA"),
              matrix(call, patch, GEMM_B, "transB"), inputs[GEMM_A + 2], inputs[GEMM_B + 2]);
    TenonOperand *alpha = lower_scalar(patch, TENON_F32, tenon_attr(call, "alpha")->f);
    TenonOperand *y = rescaled(patch, contrib_add_input(call, patch, sums, GEMM_C),
                               APPLY(patch, "Mul", alpha, inputs[GEMM_A + 1]), inputs[GEMM_B + 1]);

    TENON_TRY(require_scalar(call, GEMM_A + 1, "a_scale"));
    if (tenon_input(call, GEMM_Y_SCALE))
        y = quantized(call->node, patch, y, GEMM_Y_SCALE, call->outputs[0]->dtype);
    return lower_to(call, patch, y);
}

static TenonStatus embed_expand(TenonCall *call, TenonGraph *patch)
{
    enum { FIRST_TABLE = 2, N_TABLES = 5, FIRST_SCALE = 8 };
    const TenonNode *node = call->node;
    TenonNode *twin =
        add_twin(node, patch, "com.microsoft::EmbedLayerNormalization", FIRST_SCALE, node->inputs);

    for (size_t i = 0; i < N_TABLES; i++)
        if (node->inputs[FIRST_TABLE + i])
            tenon_node_set_input(twin, FIRST_TABLE + i,
                                 dequantized(node, patch, FIRST_TABLE + i, FIRST_SCALE + i,
                                             FIRST_SCALE + N_TABLES + i));
    return lower_to_each(call, patch, twin->outputs);
}

/* ONNX Runtime had these for 16 and 4 bits before the standard did. */
static TenonStatus standard_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;

    return lower_to_each(
        call, patch, add_twin(node, patch, call->op->name, node->n_inputs, node->inputs)->outputs);
}

static TenonStatus quantize_infer_types(TenonCall *call)
{
    return tenon_set_dtype(call, 0, tenon_input(call, 2) ? call->inputs[2]->dtype : TENON_U8);
}

/* Weights are stored transposed, with scales for each direction and perhaps each gate's row. */
static TenonOperand *lstm_weights(const TenonNode *node, TenonGraph *patch, size_t index,
                                  size_t scale_index)
{
    TenonOperand *shape = INTS(patch, 0, -1, 1);
    TenonOperand *w = lower_transpose(patch, node->inputs[index], LIST(int64_t, 0, 2, 1));
    TenonOperand *zero = APPLY(patch, "Reshape", node->inputs[scale_index + 1], shape);

    w = APPLY(patch, "Sub", lower_cast(patch, w, TENON_F32), lower_cast(patch, zero, TENON_F32));
    return APPLY(patch, "Mul", w, APPLY(patch, "Reshape", node->inputs[scale_index], shape));
}

static TenonStatus lstm_expand(TenonCall *call, TenonGraph *patch)
{
    enum { W = 1, R, W_SCALE = 8, R_SCALE = 10 };
    const TenonNode *node = call->node;
    TenonNode *twin = add_twin(node, patch, "LSTM", W_SCALE, node->inputs);

    tenon_node_set_input(twin, W, lstm_weights(node, patch, W, W_SCALE));
    tenon_node_set_input(twin, R, lstm_weights(node, patch, R, R_SCALE));
    return lower_to_each(call, patch, twin->outputs);
}

#define BYTES "int8|uint8"
#define CODES BYTES "|int16|uint16|int4|uint4"
#define SCALED(name) name "_scale: float32, " name "_zero_point?: T"
#define UNARY "x: T, " SCALED("x") ", " SCALED("y") " -> y: T"
#define BINARY "a: T, " SCALED("a") ", b: T, " SCALED("b") ", " SCALED("y") " -> y: T"

#define CONVERSION_OP(op_name, ...)                                                                \
    (&(const TenonOp){CONTRIB_OP(op_name), .attributes = "axis?: int", .expand = standard_expand,  \
                      .signature = __VA_ARGS__})

#define QUANTIZED_OP(op_name, lowering, ...)                                                       \
    (&(const TenonOp){TENON_OP_INIT, .domain = "com.microsoft", .name = (op_name),                 \
                      .dtypes = BYTE_DTYPES, .traits = TENON_PURE, .expand = (lowering),           \
                      .signature = __VA_ARGS__})

const TenonOp *const contrib_quantized_ops[] = {
    QUANTIZED_OP("QLinearAdd", qlinear_expand, BINARY),
    QUANTIZED_OP("QLinearMul", qlinear_expand, BINARY),
    QUANTIZED_OP("QLinearWhere", qlinear_expand, "condition: bool, " BINARY),
    QUANTIZED_OP("QLinearSigmoid", qlinear_expand, UNARY),
    QUANTIZED_OP("QLinearLeakyRelu", qlinear_expand, UNARY, .attributes = "alpha?: float"),
    QUANTIZED_OP("QLinearSoftmax", qlinear_expand, UNARY, .attributes = "axis: int, opset: int"),
    QUANTIZED_OP("QLinearGlobalAveragePool", qlinear_expand, UNARY,
                 .attributes = "channels_last?: int"),
    QUANTIZED_OP("QLinearAveragePool", qlinear_expand, UNARY,
                 .attributes =
                     "auto_pad?: string, ceil_mode?: int, channels_last?: int, "
                     "count_include_pad?: int, kernel_shape: ints, pads?: ints, strides?: ints"),
    QUANTIZED_OP("QLinearConcat", concat_expand,
                 "y_scale: float32, y_zero_point: T, inputs...: float32|" BYTES " -> y: T",
                 .attributes = "axis: int"),
    QUANTIZED_OP("MatMulIntegerToFloat", integer_to_float_expand,
                 "a: T, b: B=" BYTES ", a_scale: float32, b_scale: float32, a_zero_point?: T, "
                 "b_zero_point?: B, bias?: float32 -> y: float32"),
    QUANTIZED_OP("DynamicQuantizeMatMul", dynamic_matmul_expand,
                 "a: float32, b: T, " SCALED("b") ", bias?: float32 -> y: float32"),
    QUANTIZED_OP("QGemm", gemm_expand,
                 "a: T, a_scale: float32, a_zero_point: T, b: B=" BYTES ", b_scale: float32, "
                 "b_zero_point: B, c?: int32, y_scale?: float32, y_zero_point?: " BYTES
                 " -> y: float32|" BYTES,
                 .attributes = "alpha: float = 1, transA: int = 0, transB: int = 0",
                 .infer_types = gemm_infer_types),
    QUANTIZED_OP("QEmbedLayerNormalization", embed_expand,
                 "input_ids: int32, segment_ids?: int32, word: T, position: T, segment?: T, "
                 "gamma: T, beta: T, mask?: int32, word_scale: float32, position_scale: float32, "
                 "segment_scale?: float32, gamma_scale: float32, beta_scale: float32, "
                 "word_zero_point: T, position_zero_point: T, segment_zero_point?: T, "
                 "gamma_zero_point: T, beta_zero_point: T -> output: float32, mask_index?: int32",
                 .attributes = "epsilon?: float"),
    CONVERSION_OP("QuantizeLinear", "x: T, scale: T, zero_point?: " CODES " -> y: " CODES,
                  .infer_types = quantize_infer_types),
    CONVERSION_OP("DequantizeLinear", "x: Q=int32|" CODES ", scale: T, zero_point?: Q -> y: T"),
    QUANTIZED_OP("DynamicQuantizeLSTM", lstm_expand,
                 "X: float32, W: T, R: T, B?: float32, sequence_lens?: int32, initial_h?: float32, "
                 "initial_c?: float32, P?: float32, W_scale: float32, W_zero_point: T, "
                 "R_scale: float32, R_zero_point: T -> Y?: float32, Y_h?: float32, Y_c?: float32",
                 .attributes = "activation_alpha?: floats, activation_beta?: floats, "
                               "activations?: strings, clip?: float, direction?: string, "
                               "hidden_size?: int, input_forget?: int"),
    NULL,
};
