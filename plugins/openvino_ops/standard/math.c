/* Functions of one number: Abs, Sin, IsNaN and their kin. */
#include <math.h>

#include "common/dtypes.h"
#include "openvino_ops/standard/standard.h"

/* What a function that ONNX has only for floats does to integers. */
typedef enum { INTEGERS_KEPT, INTEGERS_ROUNDED, INTEGERS_CUT } IntegerRule;

typedef struct {
    const char *opcode;
    IntegerRule rule;
} Function;

static TenonStatus function_expand(TenonCall *call, TenonGraph *patch)
{
    const Function *function = call->op->data;
    TenonOperand *x = call->node->inputs[0];
    TenonDType dtype = x->type->dtype;

    if (tenon_dtype_in(dtype, TENON_FLOATS))
        return lower_to(call, patch, APPLY(patch, function->opcode, x));
    if (function->rule == INTEGERS_KEPT)
        return lower_to(call, patch, APPLY(patch, "Identity", x));

    TenonOperand *y = APPLY(patch, function->opcode, lower_cast(patch, x, TENON_F64));

    if (function->rule == INTEGERS_ROUNDED)
        y = APPLY(patch, "Round", y);
    return lower_to(call, patch, lower_cast(patch, y, dtype));
}

static TenonStatus is_finite_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    TenonOperand *is_odd = APPLY(patch, "Or", APPLY(patch, "IsNaN", x), APPLY(patch, "IsInf", x));

    return lower_to(call, patch, APPLY(patch, "Not", is_odd));
}

static TenonStatus not_expand(TenonCall *call, TenonGraph *patch)
{
    const char *opcode = call->inputs[0]->dtype == TENON_BOOL ? "Not" : "BitwiseNot";

    return lower_to(call, patch, APPLY(patch, opcode, call->node->inputs[0]));
}

/* Winitzki's estimate is good to three digits, and each of Newton's steps doubles them. */
static double inverse_erf(double y)
{
    double size = fabs(y), tail = log1p(-size) + log1p(size), a = 0.147;
    double middle = M_2_PI / a + tail / 2, x = sqrt(sqrt(middle * middle - tail / a) - middle);

    if (!(size < 1))
        return size == 1 ? y * INFINITY : NAN;
    for (int step = 0; step < 5; step++)
        x -= (size < 0.5 ? erf(x) - size : 1 - size - erfc(x)) * exp(x * x) / M_2_SQRTPI;
    return copysign(x, y);
}

static TenonStatus erf_inv_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const double *y = call->inputs[0]->data;
    double *x = call->outputs[0]->data;

    (void)worker;
    for (size_t i = begin; i < end; i++)
        x[i] = inverse_erf(y[i]);
    return TENON_OK;
}

static TenonStatus erf_inv_run(TenonCall *call)
{
    return tenon_parallel_for(call, call->inputs[0]->n_elements, grain_for(64), erf_inv_task, call);
}

static const TenonOp erf_inv = {
    OPENVINO_OP("ErfInv"),
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_ELEMENTWISE | TENON_PARTIAL_DIMS,
    .infer = tenon_infer_like_input,
    .run = erf_inv_run,
    .expand = lower_to_doubles,
};

#define FUNCTION(type, opcode, rule)                                                               \
    LAYER(type, function_expand, .dtypes = TENON_NUMBERS, .data = &(const Function){opcode, rule})
#define ROUNDED(type) FUNCTION(type, type, INTEGERS_ROUNDED)
#define TEST(type, lowering, ...)                                                                  \
    LAYER(type, lowering, .signature = "x: floats -> y: bool", __VA_ARGS__)

const TenonOp *const standard_math_ops[] = {
    LAYER("Abs", twin_expand, .dtypes = TENON_NUMBERS, TWIN("Abs")),
    LAYER("Negative", twin_expand, .dtypes = TENON_NUMBERS, TWIN("Neg")),
    LAYER("Sign", twin_expand, .dtypes = TENON_NUMBERS, TWIN("Sign")),
    FUNCTION("Ceiling", "Ceil", INTEGERS_KEPT),
    FUNCTION("Floor", "Floor", INTEGERS_KEPT),
    FUNCTION("Exp", "Exp", INTEGERS_CUT),
    FUNCTION("Log", "Log", INTEGERS_CUT),
    FUNCTION("Sin", "Sin", INTEGERS_CUT),
    ROUNDED("Acos"),
    ROUNDED("Acosh"),
    ROUNDED("Asin"),
    ROUNDED("Asinh"),
    ROUNDED("Atan"),
    ROUNDED("Atanh"),
    ROUNDED("Cos"),
    ROUNDED("Cosh"),
    ROUNDED("Erf"),
    ROUNDED("Sigmoid"),
    ROUNDED("Sinh"),
    ROUNDED("Sqrt"),
    ROUNDED("Tan"),
    ROUNDED("Tanh"),
    &erf_inv,
    TEST("IsFinite", is_finite_expand),
    TEST("IsNaN", twin_expand, TWIN("IsNaN")),
    TEST("IsInf", twin_expand, .attributes = "detect_negative: int = 1, detect_positive: int = 1",
         TWIN("IsInf", .attrs = {{"detect_negative"}, {"detect_positive"}})),
    LAYER("LogicalNot", not_expand, .dtypes = BOOLS),
    LAYER("BitwiseNot", not_expand, .dtypes = TENON_INTEGERS | BOOLS),
    NULL,
};
