/* Convolutions and matrix products of quantised tensors. With constant weights they become the
 * private operators of integer.h, and else Conv and MatMul in types that hold every sum exactly. */
#include <float.h>

#include "common/convert.h"
#include "common/lower.h"
#include "common/perm.h"
#include "common/shape.h"
#include "common/window.h"
#include "std_ops/elementwise/align.h"
#include "std_ops/integer/integer.h"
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
    node_copy_attrs(y->producer, node);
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

/* Replaces the node by a private product of @inputs, which yields int32 or, with a scale, is
 * quantised with @y_zero. */
static void expand_to_private(TenonCall *call, TenonGraph *patch, bool is_conv,
                              TenonOperand *y_zero, size_t n_inputs, TenonOperand **inputs)
{
    const TenonNode *node = call->node;
    int rank = inputs[PRODUCT_W]->type->rank;

    if (is_conv)
        inputs[PRODUCT_X] = perm_apply(patch, inputs[PRODUCT_X], perm_to_channels_last(rank));

    TenonOperand *y = lower_apply(patch, is_conv ? INTEGER_CONV : INTEGER_MATMUL, n_inputs, inputs);

    node_copy_attrs(y->producer, node);
    tenon_node_set_int(y->producer, "to", y_zero ? TENON_F32 : TENON_I32);
    if (y_zero)
        y = APPLY(patch, "QuantizeLinear", y, lower_scalar(patch, TENON_F32, 1), y_zero);
    lower_output(call, patch, 0, is_conv ? perm_apply(patch, y, perm_to_channels_first(rank)) : y);
}

/* The channels of a private product of these inputs of @node, or 0 if there can be none. */
static int64_t private_channels(const TenonNode *node, bool is_conv, size_t w, size_t x_zero,
                                size_t w_zero)
{
    const TenonValue *x = node->inputs[0]->type;

    if (!tenon_dtype_in(x->dtype, BYTE_DTYPES) ||
        (is_conv && x->rank >= 0 && x->rank != node->inputs[w]->type->rank))
        return 0;
    return integer_product_channels(is_conv, node->inputs[w], tenon_node_input(node, x_zero),
                                    tenon_node_input(node, w_zero));
}

static bool integer_to_private(TenonCall *call, TenonGraph *patch, bool is_conv)
{
    const TenonNode *node = call->node;

    if (private_channels(node, is_conv, 1, 2, 3) == 0)
        return false;
    expand_to_private(call, patch, is_conv, NULL,
                      LIST(TenonOperand *, node->inputs[0], node->inputs[1],
                           tenon_node_input(node, 2), tenon_node_input(node, 3)));
    return true;
}

static bool qlinear_to_private(TenonCall *call, TenonGraph *patch, bool is_conv)
{
    TenonOperand *const *in = call->node->inputs, *bias = tenon_node_input(call->node, BIAS);
    int64_t n_channels = private_channels(call->node, is_conv, B, A_ZERO, B_ZERO);

    if (n_channels == 0 || !integer_is_per_channel(in[A_SCALE], 1) ||
        !integer_is_per_channel(in[B_SCALE], n_channels) ||
        !integer_is_per_channel(in[Y_SCALE], 1) ||
        (bias && (bias->type->rank != 1 || bias->type->dims[0] != n_channels)))
        return false;

    TenonOperand *scale = APPLY(patch, "Mul", lower_cast(patch, in[A_SCALE], TENON_F32),
                                lower_cast(patch, in[B_SCALE], TENON_F32));

    scale = APPLY(patch, "Div", scale, lower_cast(patch, in[Y_SCALE], TENON_F32));
    expand_to_private(call, patch, is_conv, in[Y_ZERO],
                      LIST(TenonOperand *, in[A], in[B], in[A_ZERO], in[B_ZERO], bias, scale));
    return true;
}

/* The fastest type that holds the sums of bytes along the rows of @a. */
static TenonDType exact_dtype(const TenonTensor *a)
{
    int64_t depth = a->rank > 0 ? last_dim(a) : TENON_UNKNOWN;

    return depth >= 0 && depth <= (1 << FLT_MANT_DIG) / (UINT8_MAX * UINT8_MAX) ? TENON_F32
                                                                                : TENON_I32;
}

static TenonStatus conv_integer_expand(TenonCall *call, TenonGraph *patch)
{
    if (integer_to_private(call, patch, true))
        return TENON_OK;

    TenonOperand *x = centred(call->node, patch, 0, 2, CHANNELS, TENON_F64);
    TenonOperand *w = centred(call->node, patch, 1, 3, FILTERS, TENON_F64);

    return lower_to(call, patch, convolve(call->node, patch, x, w, NULL));
}

static TenonStatus matmul_integer_expand(TenonCall *call, TenonGraph *patch)
{
    if (integer_to_private(call, patch, false))
        return TENON_OK;

    TenonDType dtype = exact_dtype(call->inputs[0]);
    TenonOperand *a = centred(call->node, patch, 0, 2, ROWS, dtype);
    TenonOperand *b = centred(call->node, patch, 1, 3, COLUMNS, dtype);

    return lower_to(call, patch, lower_cast(patch, APPLY(patch, "MatMul", a, b), TENON_I32));
}

static TenonStatus qlinear_conv_expand(TenonCall *call, TenonGraph *patch)
{
    if (qlinear_to_private(call, patch, true))
        return TENON_OK;

    const TenonNode *node = call->node;
    TenonOperand *x = centred(node, patch, A, A_ZERO, CHANNELS, TENON_F64);
    TenonOperand *w = centred(node, patch, B, B_ZERO, FILTERS, TENON_F64);
    TenonOperand *sums = convolve(node, patch, x, w, tenon_node_input(node, BIAS));

    TENON_TRY(require_scalar(call, A_SCALE, "the input's scale"));
    return lower_to(call, patch, requantize(node, patch, sums, CHANNELS, CHANNELS));
}

static TenonStatus qlinear_matmul_expand(TenonCall *call, TenonGraph *patch)
{
    if (qlinear_to_private(call, patch, false))
        return TENON_OK;

    const TenonNode *node = call->node;
    bool is_integral =
        dtype_is_integral(call->inputs[A]->dtype) && dtype_is_integral(call->inputs[B]->dtype);
    TenonDType dtype = is_integral ? exact_dtype(call->inputs[A]) : TENON_F64;
    TenonOperand *a = centred(node, patch, A, A_ZERO, ROWS, dtype);
    TenonOperand *b = centred(node, patch, B, B_ZERO, COLUMNS, dtype);

    /* The product with a vector has lost the axis by which rows are told from columns. */
    if (call->inputs[A]->rank == 1 || call->inputs[B]->rank == 1) {
        TENON_TRY(require_scalar(call, A_SCALE, "a scale in a product with a vector"));
        TENON_TRY(require_scalar(call, B_SCALE, "a scale in a product with a vector"));
    }
    return lower_to(call, patch,
                    requantize(node, patch, APPLY(patch, "MatMul", a, b), ROWS, COLUMNS));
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
