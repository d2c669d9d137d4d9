/* Layers that combine tensors element by element, as their `auto_broadcast` lines them up. */
#include "common/dtypes.h"
#include "openvino_ops/standard/standard.h"

typedef struct Binary Binary;

struct Binary {
    const char *opcode;
    const char *on_bools; /* the OpCode for them, where that is another */
    /* For what takes more than @opcode alone. */
    TenonOperand *(*lower)(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                           TenonOperand *b);
};

static TenonStatus binary_expand(TenonCall *call, TenonGraph *patch)
{
    const Binary *binary = call->op->data;
    TenonOperand *a = call->node->inputs[0], *b;

    TENON_TRY(auto_broadcast_align(call, patch, 1, 0, &b));
    if (binary->lower)
        return lower_to(call, patch, binary->lower(call, patch, a, b));
    if (a->type->dtype != TENON_BOOL)
        return lower_to(call, patch, APPLY(patch, binary->opcode, a, b));
    if (binary->on_bools)
        return lower_to(call, patch, APPLY(patch, binary->on_bools, a, b));
    return lower_to(call, patch,
                    APPLY(patch, binary->opcode, lower_cast(patch, a, TENON_U8),
                          lower_cast(patch, b, TENON_U8)));
}

static TenonOperand *not_equal(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                               TenonOperand *b)
{
    (void)call;
    return APPLY(patch, "Not", APPLY(patch, "Equal", a, b));
}

static TenonOperand *squared_difference(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                                        TenonOperand *b)
{
    TenonOperand *difference = APPLY(patch, "Sub", a, b);

    (void)call;
    return APPLY(patch, "Mul", difference, difference);
}

static TenonOperand *remainder_of(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                                  TenonOperand *b)
{
    TenonOperand *y = APPLY(patch, "Mod", a, b);

    (void)call;
    tenon_node_set_int(y->producer, "fmod", 1);
    return y;
}

/* OpenVINO's converter writes roots and reciprocals as powers. */
static TenonOperand *power(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                           TenonOperand *b)
{
    double exponent = 0;

    if (tenon_dtype_in(a->type->dtype, TENON_FLOATS) &&
        call->inputs[1]->rank <= MAX(a->type->rank, 0))
        input_is_number(call, 1, &exponent);
    if (exponent != -1 && exponent != 0.5 && exponent != -0.5)
        return APPLY(patch, "Pow", a, b);

    TenonOperand *y = exponent == -1 ? a : APPLY(patch, "Sqrt", a);

    return exponent < 0 ? APPLY(patch, "Reciprocal", y) : y;
}

/* ONNX shifts only unsigned integers, and 64 bits hold the result for any narrower type. */
static TenonOperand *shift(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                           TenonOperand *b, const char *direction)
{
    TenonDType dtype = call->inputs[0]->dtype;
    bool is_signed = tenon_dtype_in(dtype, TENON_SIGNED);
    TenonOperand *y = APPLY(patch, "BitShift", is_signed ? lower_cast(patch, a, TENON_U64) : a,
                            is_signed ? lower_cast(patch, b, TENON_U64) : b);

    tenon_node_set_string(y->producer, "direction", direction);
    return is_signed ? lower_cast(patch, y, dtype) : y;
}

static TenonOperand *shift_left(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                                TenonOperand *b)
{
    return shift(call, patch, a, b, "LEFT");
}

/* A negative number is shifted as its complement, so that ones come in. */
static TenonOperand *shift_right(const TenonCall *call, TenonGraph *patch, TenonOperand *a,
                                 TenonOperand *b)
{
    TenonDType dtype = call->inputs[0]->dtype;

    if (!tenon_dtype_in(dtype, TENON_SIGNED))
        return shift(call, patch, a, b, "RIGHT");

    TenonOperand *sign =
        APPLY(patch, "Min", APPLY(patch, "Sign", a), lower_scalar(patch, dtype, 0));
    TenonOperand *y = shift(call, patch, APPLY(patch, "BitwiseXor", a, sign), b, "RIGHT");

    return APPLY(patch, "BitwiseXor", y, sign);
}

static TenonStatus select_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *condition, *otherwise;

    TENON_TRY(auto_broadcast_align(call, patch, 0, 1, &condition));
    TENON_TRY(auto_broadcast_align(call, patch, 2, 1, &otherwise));
    return lower_to(call, patch,
                    APPLY(patch, "Where", condition, call->node->inputs[1], otherwise));
}

#define BINARY(type, result, types, ...)                                                           \
    LAYER(type, binary_expand, .signature = "a: T, b: T -> y: " result, .dtypes = (types),         \
          .attributes = AUTO_BROADCAST_ATTRIBUTES, .data = &(const Binary){__VA_ARGS__})
#define ARITHMETIC(type, ...) BINARY(type, "T", TENON_NUMBERS, __VA_ARGS__)
#define ON_BOOLS_TOO(type, types, ...) BINARY(type, "T", (types) | BOOLS, __VA_ARGS__)
#define COMPARISON(type, ...) BINARY(type, "bool", TENON_NUMBERS | BOOLS, __VA_ARGS__)
#define LOGIC(type, opcode) BINARY(type, "T", BOOLS, .on_bools = (opcode))

const TenonOp *const standard_arithmetic_ops[] = {
    ON_BOOLS_TOO("Add", TENON_NUMBERS, "Add", "Or"),
    ON_BOOLS_TOO("Multiply", TENON_NUMBERS, "Mul", "And"),
    ON_BOOLS_TOO("Maximum", TENON_NUMBERS, "Max", "Or"),
    ON_BOOLS_TOO("Minimum", TENON_NUMBERS, "Min", "And"),
    ARITHMETIC("Subtract", "Sub"),
    ARITHMETIC("Mod", .lower = remainder_of),
    ARITHMETIC("Power", .lower = power),
    ARITHMETIC("SquaredDifference", .lower = squared_difference),
    COMPARISON("Equal", "Equal", "Equal"),
    COMPARISON("NotEqual", .lower = not_equal),
    COMPARISON("Greater", "Greater"),
    COMPARISON("GreaterEqual", "GreaterOrEqual"),
    COMPARISON("Less", "Less"),
    COMPARISON("LessEqual", "LessOrEqual"),
    LOGIC("LogicalAnd", "And"),
    LOGIC("LogicalOr", "Or"),
    LOGIC("LogicalXor", "Xor"),
    LOGIC("Xor", "Xor"),
    ON_BOOLS_TOO("BitwiseAnd", TENON_INTEGERS, "BitwiseAnd", "And"),
    ON_BOOLS_TOO("BitwiseOr", TENON_INTEGERS, "BitwiseOr", "Or"),
    ON_BOOLS_TOO("BitwiseXor", TENON_INTEGERS, "BitwiseXor", "Xor"),
    BINARY("BitwiseLeftShift", "T", TENON_INTEGERS, .lower = shift_left),
    BINARY("BitwiseRightShift", "T", TENON_INTEGERS, .lower = shift_right),
    LAYER("Select", select_expand, .signature = "condition: bool, then: T, else: T -> y: T",
          .attributes = AUTO_BROADCAST_ATTRIBUTES),
    NULL,
};
