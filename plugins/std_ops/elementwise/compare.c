/* Comparisons, and the tests for NaN and infinity that come down to them. */
#include <math.h>

#include "common/lower.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"

static bool strings_are_equal(TenonString a, TenonString b)
{
    return a.n_bytes == b.n_bytes && (a.n_bytes == 0 || memcmp(a.bytes, b.bytes, a.n_bytes) == 0);
}

#define DEFINE_EQUAL(tag, T, dtype) DEFINE_LOOP(equal_##tag, T, bool, a == b)
FOR_EACH_UNSIGNED_TYPE(DEFINE_EQUAL)
DEFINE_EQUAL(f64, double, TENON_F64)
DEFINE_LOOP(equal_string, TenonString, bool, strings_are_equal(a, b))

#define DEFINE_ORDERS(tag, T, dtype)                                                               \
    DEFINE_LOOP(lt_##tag, T, bool, a < b)                                                          \
    DEFINE_LOOP(le_##tag, T, bool, a <= b)                                                         \
    DEFINE_LOOP(gt_##tag, T, bool, a > b)                                                          \
    DEFINE_LOOP(ge_##tag, T, bool, a >= b)
FOR_EACH_INTEGER_TYPE(DEFINE_ORDERS)
DEFINE_ORDERS(f64, double, TENON_F64)

static const BinaryFunction equal = {
    KERNEL_EQUAL,
    {SIGNLESS_LOOPS(equal), [TENON_F64] = equal_f64, [TENON_BOOL] = equal_u8,
     [TENON_STRING] = equal_string},
};
static const BinaryFunction lt = {KERNEL_LESS, {INTEGER_LOOPS(lt), [TENON_F64] = lt_f64}};
static const BinaryFunction le = {KERNEL_LESS_OR_EQUAL, {INTEGER_LOOPS(le), [TENON_F64] = le_f64}};
static const BinaryFunction gt = {KERNEL_GREATER, {INTEGER_LOOPS(gt), [TENON_F64] = gt_f64}};
static const BinaryFunction ge = {KERNEL_GREATER_OR_EQUAL,
                                  {INTEGER_LOOPS(ge), [TENON_F64] = ge_f64}};

/* Input 0 in a type that Equal computes in. */
static TenonOperand *comparable_input(TenonCall *call, TenonGraph *patch, TenonDType *out_dtype)
{
    TenonOperand *x = call->node->inputs[0];

    *out_dtype = x->type->dtype == TENON_F64 ? TENON_F64 : TENON_F32;
    return x->type->dtype == *out_dtype ? x : lower_cast(patch, x, *out_dtype);
}

static TenonStatus is_nan_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype;
    TenonOperand *x = comparable_input(call, patch, &dtype);

    return lower_to(call, patch, APPLY(patch, "Not", APPLY(patch, "Equal", x, x)));
}

static TenonStatus is_inf_expand(TenonCall *call, TenonGraph *patch)
{
    bool positive = tenon_attr(call, "detect_positive")->i != 0;
    bool negative = tenon_attr(call, "detect_negative")->i != 0;
    /* Nothing equals NaN. */
    double sought = positive ? INFINITY : negative ? -INFINITY : NAN;
    TenonDType dtype;
    TenonOperand *x = comparable_input(call, patch, &dtype);

    if (positive && negative)
        x = APPLY(patch, "Abs", x);
    return lower_to(call, patch, APPLY(patch, "Equal", x, lower_scalar(patch, dtype, sought)));
}

#define COMPARISON_OP(opcode, first_opset, types, function)                                        \
    BINARY_OP(opcode, first_opset, types, function, .signature = COMPARISON_SIGNATURE,             \
              .expand = lower_widen)

#define FLOAT_TEST_OP(opcode, first_opset, attrs, lowering)                                        \
    (&(const TenonOp){TENON_OP_INIT, .name = (opcode), .since = (first_opset),                     \
                      .signature = "x: T -> y: bool", .attributes = (attrs),                       \
                      .dtypes = TENON_FLOATS | FLOAT8_DTYPES, .traits = ELEMENTWISE_TRAITS,        \
                      .expand = (lowering)})

const TenonOp *const compare_ops[] = {
    COMPARISON_OP("Equal", NUMPY_OPSET, TENON_NUMBERS | TENON_DTYPES(TENON_BOOL, TENON_STRING),
                  equal),
    COMPARISON_OP("Less", NUMPY_OPSET, TENON_NUMBERS, lt),
    COMPARISON_OP("LessOrEqual", 12, TENON_NUMBERS, le),
    COMPARISON_OP("Greater", NUMPY_OPSET, TENON_NUMBERS, gt),
    COMPARISON_OP("GreaterOrEqual", 12, TENON_NUMBERS, ge),
    FLOAT_TEST_OP("IsNaN", 9, NULL, is_nan_expand),
    FLOAT_TEST_OP("IsInf", 10, "detect_negative: int = 1, detect_positive: int = 1", is_inf_expand),
    NULL,
};
