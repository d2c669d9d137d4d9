/* Arithmetic on two tensors: Add, Sub, Mul, Div, Mod, Pow and PRelu. Integers wrap around. */
#include <math.h>

#include "common/convert.h"
#include "common/lower.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"

/* Dividing the lowest integer by -1 traps, so these three never divide by it. */
static int64_t quotient(int64_t a, int64_t b)
{
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static int64_t remainder_like_dividend(int64_t a, int64_t b)
{
    return b == -1 ? 0 : a % b;
}

static int64_t remainder_like_divisor(int64_t a, int64_t b)
{
    int64_t rest = remainder_like_dividend(a, b);

    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static uint64_t integer_power(int64_t base, int64_t exponent)
{
    uint64_t result = 1, square = (uint64_t)base;

    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits >>= 1, square *= square)
        if (bits & 1)
            result *= square;
    return result;
}

#define DEFINE_UNSIGNED_LOOPS(tag, T, dtype)                                                       \
    DEFINE_LOOP(add_##tag, T, T, a + b)                                                            \
    DEFINE_LOOP(sub_##tag, T, T, a - b)                                                            \
    DEFINE_LOOP(mul_##tag, T, T, ((uint64_t)a * b))                                                \
    DEFINE_CHECKED_LOOP(div_##tag, T, T, b == 0, a / b)                                            \
    DEFINE_CHECKED_LOOP(mod_##tag, T, T, b == 0, a % b)                                            \
    DEFINE_LOOP(prelu_##tag, T, T, ((void)b, a))
FOR_EACH_UNSIGNED_TYPE(DEFINE_UNSIGNED_LOOPS)

#define DEFINE_SIGNED_LOOPS(tag, T, dtype)                                                         \
    DEFINE_CHECKED_LOOP(div_##tag, T, T, b == 0, quotient(a, b))                                   \
    DEFINE_CHECKED_LOOP(mod_##tag, T, T, b == 0, remainder_like_divisor(a, b))                     \
    DEFINE_CHECKED_LOOP(fmod_##tag, T, T, b == 0, remainder_like_dividend(a, b))                   \
    DEFINE_LOOP(prelu_##tag, T, T, (uint64_t)a *(uint64_t)(a < 0 ? b : 1))
FOR_EACH_SIGNED_TYPE(DEFINE_SIGNED_LOOPS)

DEFINE_LOOP(add_f64, double, double, a + b)
DEFINE_LOOP(sub_f64, double, double, a - b)
DEFINE_LOOP(mul_f64, double, double, (a * b))
DEFINE_LOOP(div_f64, double, double, a / b)
DEFINE_LOOP(prelu_f64, double, double, a < 0 ? a * b : a)
DEFINE_LOOP(fmod_f32, float, float, fmodf(a, b))
DEFINE_LOOP(fmod_f64, double, double, fmod(a, b))
DEFINE_LOOP(pow_f64, double, double, pow(a, b))
DEFINE_CHECKED_LOOP(pow_i64, int64_t, int64_t, a == 0 && b < 0, integer_power(a, b))

static const BinaryFunction add = {KERNEL_ADD, {SIGNLESS_LOOPS(add), [TENON_F64] = add_f64}};
static const BinaryFunction sub = {KERNEL_SUB, {SIGNLESS_LOOPS(sub), [TENON_F64] = sub_f64}};
static const BinaryFunction mul = {KERNEL_MUL, {SIGNLESS_LOOPS(mul), [TENON_F64] = mul_f64}};
static const BinaryFunction divide = {KERNEL_DIV, {INTEGER_LOOPS(div), [TENON_F64] = div_f64}};
static const BinaryFunction prelu = {KERNEL_PRELU, {INTEGER_LOOPS(prelu), [TENON_F64] = prelu_f64}};
static const BinaryFunction power = {KERNEL_POW, {[TENON_I64] = pow_i64, [TENON_F64] = pow_f64}};

static TenonStatus mod_check(TenonCall *call)
{
    int64_t like_c = tenon_attr(call, "fmod")->i;
    TenonDType dtype = call->inputs[0]->dtype;

    if (like_c != 1 && (like_c != 0 || !dtype_is_integral(dtype)))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "fmod is %" PRId64 ", but %s needs %s",
                          like_c, tenon_dtype_name(dtype),
                          dtype_is_integral(dtype) ? "0 or 1" : "1");
    return TENON_OK;
}

static TenonStatus mod_create(TenonCall *call)
{
    static const BinaryFunction like_python = {.loops = {INTEGER_LOOPS(mod)}};
    static const BinaryFunction like_c = {
        .loops = {UNSIGNED_LOOPS(mod),
                  SIGNED_LOOPS_FROM(fmod_i), [TENON_F32] = fmod_f32, [TENON_F64] = fmod_f64},
    };

    return binary_bind(call, tenon_attr(call, "fmod")->i ? &like_c : &like_python);
}

static const TenonOp mod = {
    BINARY_OP_INIT,
    .name = "Mod",
    .since = 10,
    .signature = BINARY_SIGNATURE,
    .attributes = "fmod: int = 0",
    .dtypes = TENON_NUMBERS,
    .infer_types = mod_check,
    .create = mod_create,
    .expand = lower_widen,
};

static TenonDType pow_working_dtype(TenonDType base, TenonDType exponent)
{
    if (dtype_is_integral(base))
        return dtype_is_integral(exponent) ? TENON_I64 : TENON_F64;
    return base == TENON_F64 || exponent == TENON_F64 ? TENON_F64 : TENON_F32;
}

static TenonStatus pow_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType working = pow_working_dtype(call->inputs[0]->dtype, call->inputs[1]->dtype);

    return lower_retyped(call, patch, TENON_NUMBERS & ~TENON_DTYPES(working), working);
}

#define ARITHMETIC_OP(opcode, function)                                                            \
    BINARY_OP(opcode, NUMPY_OPSET, TENON_NUMBERS, function, .signature = BINARY_SIGNATURE,         \
              .expand = lower_widen, .span = binary_span)

const TenonOp *const arithmetic_ops[] = {
    ARITHMETIC_OP("Add", add),
    ARITHMETIC_OP("Sub", sub),
    ARITHMETIC_OP("Mul", mul),
    ARITHMETIC_OP("Div", divide),
    ARITHMETIC_OP("PRelu", prelu),
    BINARY_OP("Pow", NUMPY_OPSET, TENON_NUMBERS, power,
              .signature = "x: T in_place, exponent: numbers -> y: T", .expand = pow_expand,
              .span = binary_span),
    &mod,
    NULL,
};
