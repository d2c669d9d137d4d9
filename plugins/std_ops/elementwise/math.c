/* The functions of one number that mathematics names: Abs, Exp, Sin and their kin. */
#include <math.h>

#include "common/lower.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/elementwise/unary.h"

DEFINE_FORMULA(abs_of, fabs(x))
DEFINE_FORMULA(acos_of, acos(x))
DEFINE_FORMULA(acosh_of, acosh(x))
DEFINE_FORMULA(asin_of, asin(x))
DEFINE_FORMULA(asinh_of, asinh(x))
DEFINE_FORMULA(atan_of, atan(x))
DEFINE_FORMULA(atanh_of, atanh(x))
DEFINE_FORMULA(ceil_of, ceil(x))
DEFINE_FORMULA(cos_of, cos(x))
DEFINE_FORMULA(cosh_of, cosh(x))
DEFINE_FORMULA(erf_of, erf(x))
DEFINE_FORMULA(exp_of, exp(x))
DEFINE_FORMULA(floor_of, floor(x))
DEFINE_FORMULA(log_of, log(x))
DEFINE_FORMULA(neg_of, -x)
DEFINE_FORMULA(reciprocal_of, 1 / x)
DEFINE_FORMULA(round_of, rint(x))
DEFINE_FORMULA(sign_of, fabs(x) > 0 ? copysign(1, x) : fabs(x))
DEFINE_FORMULA(sin_of, sin(x))
DEFINE_FORMULA(sinh_of, sinh(x))
DEFINE_FORMULA(sqrt_of, sqrt(x))
DEFINE_FORMULA(tan_of, tan(x))
DEFINE_FORMULA(tanh_of, tanh(x))

static TenonOperand *neg_lower(TenonGraph *patch, TenonOperand *x, TenonDType dtype)
{
    return APPLY(patch, "Sub", lower_scalar(patch, dtype, 0), x);
}

static TenonOperand *abs_lower(TenonGraph *patch, TenonOperand *x, TenonDType dtype)
{
    if (tenon_dtype_in(dtype, TENON_UNSIGNED))
        return x;
    return APPLY(patch, "Max", x, neg_lower(patch, x, dtype));
}

const TenonOp *const math_ops[] = {
    UNARY_OP("Abs", 1, TENON_NUMBERS, NULL, abs_of, KERNEL_ABS, .lower_integers = abs_lower),
    UNARY_OP("Acos", 7, TENON_FLOATS, NULL, acos_of),
    UNARY_OP("Acosh", 9, TENON_FLOATS, NULL, acosh_of),
    UNARY_OP("Asin", 7, TENON_FLOATS, NULL, asin_of),
    UNARY_OP("Asinh", 9, TENON_FLOATS, NULL, asinh_of),
    UNARY_OP("Atan", 7, TENON_FLOATS, NULL, atan_of),
    UNARY_OP("Atanh", 9, TENON_FLOATS, NULL, atanh_of),
    UNARY_OP("Ceil", 1, TENON_FLOATS, NULL, ceil_of, KERNEL_CEIL),
    UNARY_OP("Cos", 7, TENON_FLOATS, NULL, cos_of, KERNEL_COS),
    UNARY_OP("Cosh", 9, TENON_FLOATS, NULL, cosh_of),
    UNARY_OP("Erf", 9, TENON_NUMBERS, NULL, erf_of, KERNEL_ERF),
    UNARY_OP("Exp", 1, TENON_FLOATS, NULL, exp_of, KERNEL_EXP),
    UNARY_OP("Floor", 1, TENON_FLOATS, NULL, floor_of, KERNEL_FLOOR),
    UNARY_OP("Log", 1, TENON_FLOATS, NULL, log_of, KERNEL_LOG),
    UNARY_OP("Neg", 1, TENON_NUMBERS, NULL, neg_of, KERNEL_NEG, .lower_integers = neg_lower),
    UNARY_OP("Reciprocal", 1, TENON_FLOATS, NULL, reciprocal_of, KERNEL_RECIPROCAL),
    UNARY_OP("Round", 11, TENON_FLOATS, NULL, round_of, KERNEL_ROUND),
    UNARY_OP("Sign", 9, TENON_NUMBERS, NULL, sign_of, KERNEL_SIGN),
    UNARY_OP("Sin", 7, TENON_FLOATS, NULL, sin_of, KERNEL_SIN),
    UNARY_OP("Sinh", 9, TENON_FLOATS, NULL, sinh_of),
    UNARY_OP("Sqrt", 1, TENON_FLOATS, NULL, sqrt_of, KERNEL_SQRT),
    UNARY_OP("Tan", 7, TENON_FLOATS, NULL, tan_of),
    UNARY_OP("Tanh", 1, TENON_FLOATS, NULL, tanh_of, KERNEL_TANH),
    NULL,
};
