/* Operators that change the element type or the encoding, and those of complex numbers. */
#include "common/convert.h"
#include "operator.h"

static TenonOperand *reinterpret(const Op *op, TenonOperand *x, TenonDType dtype)
{
    return with_int(NODE("BitCast", x), "to", dtype);
}

static TenonDType unsigned_of_size(size_t n_bytes)
{
    return n_bytes == 1   ? TENON_U8
           : n_bytes == 2 ? TENON_U16
           : n_bytes == 4 ? TENON_U32
                          : TENON_U64;
}

static TenonOperand *shift(const Op *op, TenonOperand *x, TenonOperand *n_bits, const char *way)
{
    return with_string(NODE("BitShift", x, n_bits), "direction", way);
}

/* The bytes of @x as another type. A narrower one gains a last axis, and a wider one uses it up. */
static TenonOperand *change_bits(const Op *op, TenonOperand *x, TenonDType from, TenonDType to)
{
    size_t from_size = tenon_dtype_size(from), to_size = tenon_dtype_size(to);
    size_t narrow = MIN(from_size, to_size), wide = MAX(from_size, to_size);
    int64_t offsets[sizeof(uint64_t)];

    if (narrow == wide || narrow == 0 || wide > sizeof(uint64_t))
        return reinterpret(op, x, to);
    for (size_t i = 0; i < wide / narrow; i++)
        offsets[i] = (int64_t)(8 * narrow * i);

    TenonOperand *places =
        cast(op, lower_ints(op->graph, wide / narrow, offsets), unsigned_of_size(wide));
    TenonOperand *y = reinterpret(op, x, unsigned_of_size(from_size));

    if (to_size < from_size) {
        y = shift(op, NODE("Unsqueeze", y, VECTOR(-1)), places, "RIGHT");
        y = cast(op, y, unsigned_of_size(to_size));
    } else {
        y = shift(op, cast(op, y, unsigned_of_size(to_size)), places, "LEFT");
        y = with_int(NODE("ReduceSum", y, VECTOR(-1)), "keepdims", 0);
    }
    return reinterpret(op, y, to);
}

static TenonStatus bitcast(Op *op)
{
    return put_raw(op, 0, change_bits(op, raw(op, 0), op->inputs[0]->dtype, op->outputs[0]->dtype));
}

/* Input 0 as float32, with a last axis for the real and the imaginary part. */
static TenonStatus split_complex(const Op *op, TenonOperand **out_pairs)
{
    if (op->inputs[0]->dtype != TENON_C64)
        return op_fail(op, TENON_UNSUPPORTED_TYPE, "input 0 is %s, but must be complex64",
                       tenon_dtype_name(op->inputs[0]->dtype));
    *out_pairs = change_bits(op, raw(op, 0), TENON_C64, TENON_F32);
    return TENON_OK;
}

static TenonStatus complex_part(Op *op)
{
    TenonOperand *pairs, *index = scalar(op, TENON_I64, strcmp(op->name, "IMAG") == 0);

    TENON_TRY(split_complex(op, &pairs));

    TenonOperand *y = with_int(NODE("Gather", pairs, index), "axis", -1);

    return put_raw(op, 0, cast(op, y, op->outputs[0]->dtype));
}

static TenonStatus complex_abs(Op *op)
{
    TenonOperand *pairs;

    TENON_TRY(split_complex(op, &pairs));
    return put_raw(op, 0, with_int(NODE("ReduceL2", pairs, VECTOR(-1)), "keepdims", 0));
}

static TenonStatus rfft2d(Op *op)
{
    TenonOperand *y = NODE("Unsqueeze", raw(op, 0), VECTOR(-1));

    for (int i = 1; i >= 0; i--) {
        TenonOperand *length = NODE("Gather", list(op, 1), scalar(op, TENON_I64, i));

        y = with_int(NODE("DFT", y, length, scalar(op, TENON_I64, i - 3)), "onesided", i);
    }
    return put_raw(op, 0, change_bits(op, y, TENON_F32, TENON_C64));
}

static TenonStatus cast_elements(Op *op)
{
    TenonDType from = op->inputs[0]->dtype, to = op->outputs[0]->dtype;

    if (from == to)
        return put_raw(op, 0, raw(op, 0));
    if (from == TENON_C64)
        return complex_part(op);
    if (to != TENON_C64)
        return put_raw(op, 0, cast(op, raw(op, 0), to));

    TenonOperand *bits = reinterpret(op, cast(op, raw(op, 0), TENON_F32), TENON_U32);

    return put_raw(op, 0, reinterpret(op, cast(op, bits, TENON_U64), to));
}

static TenonStatus dequantize(Op *op)
{
    const Tensor *x = op->inputs[0];
    TenonOperand *y = x->scales.n > 0 ? tensor_dequantize(op->graph, x, raw(op, 0)) : real(op, 0);

    if (dtype_is_integral(real_dtype(x)) && x->scales.n == 0)
        return op_fail(op, TENON_MALFORMED_MODEL, "its input '%s' has no scale", x->name);
    return put_raw(op, 0,
                   real_dtype(x) == op->outputs[0]->dtype ? y : cast(op, y, op->outputs[0]->dtype));
}

static TenonStatus quantize(Op *op)
{
    const Tensor *x = op->inputs[0], *y = op->outputs[0];
    TenonOperand *value =
        x->scales.n > 0 ? tensor_dequantize(op->graph, x, raw(op, 0)) : raw(op, 0);

    if (tenon_dtype_in(y->dtype, TENON_FLOATS))
        return put_raw(op, 0, cast(op, value, y->dtype));
    if (y->scales.n == 0)
        return op_fail(op, TENON_MALFORMED_MODEL, "its output '%s' has no scale", y->name);
    return put_raw(op, 0, tensor_quantize(op->graph, y, "tflite::QUANTIZE", value));
}

/* The loader has expanded the constant already. */
static TenonStatus densify(Op *op)
{
    return put_raw(op, 0, raw(op, 0));
}

const Lowering cast_lowerings[] = {
    {"BITCAST", 1, 1, bitcast},         {"CAST", 1, 1, cast_elements},
    {"COMPLEX_ABS", 1, 1, complex_abs}, {"DENSIFY", 1, 1, densify},
    {"DEQUANTIZE", 1, 1, dequantize},   {"IMAG", 1, 1, complex_part},
    {"QUANTIZE", 1, 1, quantize},       {"REAL", 1, 1, complex_part},
    {"RFFT2D", 2, 1, rfft2d},           {NULL},
};
