/* Convolutions and matrix products of quantised tensors, lowered to Conv and MatMul in types that
 * hold every sum exactly. */
#include "common/convert.h"
#include "common/lower.h"
#include "common/shape.h"
#include "common/window.h"
#include "std_ops/elementwise/align.h"
#include "std_ops/quantize/quantize.h"

/* The inputs of QLinearConv and QLinearMatMul. */
enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, Y_SCALE, Y_ZERO, BIAS };

/* The axes along which a vector of scales or zero points lies. */
enum { FILTERS = 0, CHANNELS = 1, ROWS = -2, COLUMNS = -1 };

/* Scales or zero points as a @dtype that broadcasts with @like. Those of a stack of matrices come
 * in such a shape already. */
static TenonOperand *lined_up(TenonGraph *patch, TenonOperand *values, TenonDType dtype,
                              TenonOperand *like, int64_t axis)
{
    bool is_stacked = values->type->rank > 1 && (axis == ROWS || axis == COLUMNS);

    return lower_cast(patch, is_stacked ? values : lower_align(patch, values, like, axis), dtype);
}

/* Input @index as a @dtype, less the zero points in input @zero_index. */
static TenonOperand *centred(const TenonNode *node, TenonGraph *patch, size_t index,
                             size_t zero_index, int64_t axis, TenonDType dtype)
{
    TenonOperand *x = lower_cast(patch, node->inputs[index], dtype);
    TenonOperand *zero = tenon_node_input(node, zero_index);

    return zero ? APPLY(patch, "Sub", x, lined_up(patch, zero, dtype, x, axis)) : x;
}

/* The int32 sums of a Conv with @node's attributes. */
static TenonOperand *convolve(const TenonNode *node, TenonGraph *patch, TenonOperand *x,
                              TenonOperand *w, TenonOperand *bias)
{
    TenonOperand *y = APPLY(patch, "Conv", x, w);

    if (bias)
        tenon_node_set_input(y->producer, 2, lower_cast(patch, bias, TENON_F64));
    for (size_t i = 0; i < node->n_attrs; i++)
        tenon_node_set_attr(y->producer, node->attrs[i]->name, node->attrs[i]);
    return lower_cast(patch, y, TENON_I32);
}

/* Scales @sums, whose axes @a_axis and @b_axis go with the operands' scales, and quantises them. */
static TenonOperand *requantize(const TenonNode *node, TenonGraph *patch, TenonOperand *sums,
                                int64_t a_axis, int64_t b_axis)
{
    TenonOperand *real = lower_cast(patch, sums, TENON_F32);
    TenonOperand *a = lined_up(patch, node->inputs[A_SCALE], TENON_F32, real, a_axis);
    TenonOperand *b = lined_up(patch, node->inputs[B_SCALE], TENON_F32, real, b_axis);
    TenonOperand *y = lined_up(patch, node->inputs[Y_SCALE], TENON_F32, real, a_axis);
    TenonOperand *factor = APPLY(patch, "Div", APPLY(patch, "Mul", a, b), y);

    return APPLY(patch, "QuantizeLinear", APPLY(patch, "Mul", real, factor),
                 lower_scalar(patch, TENON_F32, 1), node->inputs[Y_ZERO]);
}

static TenonStatus conv_integer_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = centred(call->node, patch, 0, 2, CHANNELS, TENON_F64);
    TenonOperand *w = centred(call->node, patch, 1, 3, FILTERS, TENON_F64);

    lower_output(call, patch, 0, convolve(call->node, patch, x, w, NULL));
    return TENON_OK;
}

static TenonStatus matmul_integer_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *a = centred(call->node, patch, 0, 2, ROWS, TENON_I32);
    TenonOperand *b = centred(call->node, patch, 1, 3, COLUMNS, TENON_I32);

    lower_output(call, patch, 0, APPLY(patch, "MatMul", a, b));
    return TENON_OK;
}

static TenonStatus qlinear_conv_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonOperand *x = centred(node, patch, A, A_ZERO, CHANNELS, TENON_F64);
    TenonOperand *w = centred(node, patch, B, B_ZERO, FILTERS, TENON_F64);
    TenonOperand *sums = convolve(node, patch, x, w, tenon_node_input(node, BIAS));

    TENON_TRY(require_scalar(call, A_SCALE, "the input's scale"));
    lower_output(call, patch, 0, requantize(node, patch, sums, CHANNELS, CHANNELS));
    return TENON_OK;
}

static TenonStatus qlinear_matmul_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    bool is_integral =
        dtype_is_integral(call->inputs[A]->dtype) && dtype_is_integral(call->inputs[B]->dtype);
    TenonDType dtype = is_integral ? TENON_I32 : TENON_F64;
    TenonOperand *a = centred(node, patch, A, A_ZERO, ROWS, dtype);
    TenonOperand *b = centred(node, patch, B, B_ZERO, COLUMNS, dtype);

    /* The product with a vector has lost the axis by which rows are told from columns. */
    if (call->inputs[A]->rank == 1 || call->inputs[B]->rank == 1) {
        TENON_TRY(require_scalar(call, A_SCALE, "a scale in a product with a vector"));
        TENON_TRY(require_scalar(call, B_SCALE, "a scale in a product with a vector"));
    }
    lower_output(call, patch, 0,
                 requantize(node, patch, APPLY(patch, "MatMul", a, b), ROWS, COLUMNS));
    return TENON_OK;
}

#define BYTES "int8|uint8"
#define ANY_8_BITS BYTES "|float8e4m3fn|float8e4m3fnuz|float8e5m2|float8e5m2fnuz"
#define INTEGER_SIGNATURE                                                                          \
    "a: A=" BYTES ", b: B=" BYTES ", a_zero_point?: A, b_zero_point?: B -> y: int32"
#define QLINEAR_SIGNATURE(types, more_inputs)                                                      \
    "a: A=" types ", a_scale: floats, a_zero_point: A, b: B=" types ", b_scale: floats, "          \
    "b_zero_point: B, y_scale: floats, y_zero_point: Y=" types more_inputs " -> y: Y"
#define CONV_ATTRIBUTES WINDOW_ATTRIBUTES ", group: int = 1"

#define PRODUCT_OP(opcode, inputs_and_outputs, attrs, lowering)                                    \
    (&(const TenonOp){TENON_OP_INIT, .name = (opcode), .since = 10,                                \
                      .signature = (inputs_and_outputs), .attributes = (attrs),                    \
                      .traits = TENON_PURE, .expand = (lowering)})

const TenonOp *const quantize_product_ops[] = {
    PRODUCT_OP("ConvInteger", INTEGER_SIGNATURE, CONV_ATTRIBUTES, conv_integer_expand),
    PRODUCT_OP("MatMulInteger", INTEGER_SIGNATURE, NULL, matmul_integer_expand),
    PRODUCT_OP("QLinearConv", QLINEAR_SIGNATURE(BYTES, ", bias?: int32"), CONV_ATTRIBUTES,
               qlinear_conv_expand),
    PRODUCT_OP("QLinearMatMul", QLINEAR_SIGNATURE(ANY_8_BITS, ""), NULL, qlinear_matmul_expand),
    NULL,
};
