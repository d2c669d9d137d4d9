/* Operators that work element by element: arithmetic, activations, comparisons and logic. */
#include <math.h>

#include "operator.h"

static TenonOperand *like_input(const Op *op, double value)
{
    return scalar(op, real_dtype(op->inputs[0]), value);
}

static TenonStatus unary(Op *op)
{
    return put_real(op, 0, NODE(op->opcode, real(op, 0)));
}

static TenonStatus binary(Op *op)
{
    return put_activated(op, NODE(op->opcode, real(op, 0), real(op, 1)));
}

static TenonStatus add_n(Op *op)
{
    TenonOperand *sum = real(op, 0);

    for (size_t i = 1; i < op->n_inputs; i++)
        sum = NODE("Add", sum, real(op, i));
    return put_real(op, 0, sum);
}

static TenonStatus square(Op *op)
{
    TenonOperand *x = real(op, 0);

    return put_real(op, 0, NODE("Mul", x, x));
}

static TenonStatus squared_difference(Op *op)
{
    TenonOperand *x = NODE("Sub", real(op, 0), real(op, 1));

    return put_real(op, 0, NODE("Mul", x, x));
}

static TenonStatus rsqrt(Op *op)
{
    return put_real(op, 0, NODE("Reciprocal", NODE("Sqrt", real(op, 0))));
}

/* The remainder has the sign of the divisor, as Mod's has for integers alone. */
static TenonStatus floor_mod(Op *op)
{
    TenonOperand *a = real(op, 0), *b = real(op, 1);

    if (!tenon_dtype_in(real_dtype(op->inputs[0]), TENON_FLOATS))
        return put_real(op, 0, NODE("Mod", a, b));

    TenonOperand *rest = with_int(NODE("Mod", a, b), "fmod", 1);
    TenonOperand *signs_differ =
        NODE("Less", NODE("Mul", rest, NODE("Sign", b)), like_input(op, 0));

    return put_real(op, 0, NODE("Where", signs_differ, NODE("Add", rest, b), rest));
}

static TenonStatus clip(Op *op, double low, double high)
{
    return put_real(op, 0, NODE("Clip", real(op, 0), like_input(op, low), like_input(op, high)));
}

static TenonStatus relu6(Op *op)
{
    return clip(op, 0, 6);
}

static TenonStatus relu_0_to_1(Op *op)
{
    return clip(op, 0, 1);
}

static TenonStatus relu_n1_to_1(Op *op)
{
    return clip(op, -1, 1);
}

static TenonStatus leaky_relu(Op *op)
{
    return put_real(op, 0,
                    with_float(NODE("LeakyRelu", real(op, 0)), "alpha", option(op, "alpha")->f));
}

static TenonStatus gelu(Op *op)
{
    const char *form = option(op, "approximate")->i ? "tanh" : "none";

    return put_real(op, 0, with_string(NODE("Gelu", real(op, 0)), "approximate", form));
}

static TenonStatus not_equal(Op *op)
{
    return put_raw(op, 0, NODE("Not", NODE("Equal", real(op, 0), real(op, 1))));
}

static TenonStatus select_v2(Op *op)
{
    return put_raw(op, 0, NODE("Where", raw(op, 0), raw(op, 1), raw(op, 2)));
}

/* The condition may lack the last axes, where broadcasting would have it lack the first. */
static TenonStatus select_v1(Op *op)
{
    int rank = op->inputs[0]->rank;

    if (rank == 0 || (rank > 0 && rank == op->inputs[1]->rank))
        return select_v2(op);

    TenonOperand *shape = NODE("Shape", raw(op, 0));
    TenonOperand *n_lacking =
        NODE("Sub", NODE("Shape", NODE("Shape", raw(op, 1))), NODE("Shape", shape));

    shape = NODE("Pad", shape, CONCAT(VECTOR(0), n_lacking), scalar(op, TENON_I64, 1));
    op->operands[0] = lower_reshape(op->graph, raw(op, 0), shape);
    return select_v2(op);
}

/* BitShift takes unsigned numbers, so a negative one is shifted as its complement. */
static TenonStatus right_shift(Op *op)
{
    double n_bits = (double)tenon_dtype_info(op->inputs[0]->dtype).n_bits;
    TenonOperand *x = raw(op, 0), *zero = like_input(op, 0);
    TenonOperand *n = NODE("Clip", raw(op, 1), zero, like_input(op, n_bits - 1));
    TenonOperand *flip = NODE("Where", NODE("Less", x, zero), NODE("BitwiseNot", zero), zero);
    TenonOperand *y =
        NODE("BitShift", cast(op, NODE("BitwiseXor", x, flip), TENON_U64), cast(op, n, TENON_U64));

    y = cast(op, with_string(y, "direction", "RIGHT"), op->inputs[0]->dtype);
    return put_raw(op, 0, NODE("BitwiseXor", y, flip));
}

static TenonStatus bucketize(Op *op)
{
    const TenonAttr *bounds = option(op, "boundaries");
    int64_t n_bounds = (int64_t)bounds->n_values;
    TenonValue vector = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = 1, .dims = &n_bounds,
                         .data = (void *)bounds->floats};
    TenonOperand *x = NODE("Unsqueeze", cast(op, raw(op, 0), TENON_F64), VECTOR(-1));
    TenonOperand *is_below =
        NODE("Less", x, cast(op, tenon_graph_add_constant(op->graph, NULL, &vector), TENON_F64));
    TenonOperand *passed = cast(op, NODE("Not", is_below), TENON_I32);

    return put_raw(op, 0, with_int(NODE("ReduceSum", passed, VECTOR(-1)), "keepdims", 0));
}

/* Rounds to a grid between min and max, which is shifted to have a point at 0. */
static TenonStatus fake_quant(Op *op)
{
    float min = option(op, "min")->f, max = option(op, "max")->f;
    int64_t n_bits = option(op, "num_bits")->i;

    if (n_bits < 2 || n_bits > 16 || !(min < max))
        return op_fail(op, TENON_INVALID_ATTRIBUTE, "%" PRId64 " bits cannot span %g to %g", n_bits,
                       min, max);

    float first = option(op, "narrow_range")->i != 0, last = (float)((1 << n_bits) - 1);
    float step = (max - min) / (last - first);
    float zero = roundf(fminf(fmaxf(first - min / step, first), last));
    TenonOperand *low = like_input(op, (first - zero) * step);
    TenonOperand *y = NODE("Clip", real(op, 0), low, like_input(op, (last - zero) * step));

    y = NODE("Mul", NODE("Sub", y, low), like_input(op, 1 / step));
    y = NODE("Floor", NODE("Add", y, like_input(op, 0.5)));
    return put_real(op, 0, NODE("Add", NODE("Mul", y, like_input(op, step)), low));
}

const Lowering arithmetic_lowerings[] = {
    {"ABS", 1, 1, unary, "Abs"},
    {"ADD", 2, 1, binary, "Add", OPTIONS(11, ACTIVATION)},
    {"ADD_N", 1, 1, add_n},
    {"AddV2", 2, 1, binary, "Add"},
    {"BITWISE_XOR", 2, 1, binary, "BitwiseXor"},
    {"BUCKETIZE", 1, 1, bucketize, .options = OPTIONS(115, {"boundaries", FLOAT_LIST})},
    {"CEIL", 1, 1, unary, "Ceil"},
    {"COS", 1, 1, unary, "Cos"},
    {"DIV", 2, 1, binary, "Div", OPTIONS(29, ACTIVATION)},
    {"ELU", 1, 1, unary, "Elu"},
    {"EQUAL", 2, 1, binary, "Equal"},
    {"Erf", 1, 1, unary, "Erf"},
    {"EXP", 1, 1, unary, "Exp"},
    {"FAKE_QUANT", 1, 1, fake_quant,
     .options =
         OPTIONS(58, {"min", FLOAT}, {"max", FLOAT}, {"num_bits", INT}, {"narrow_range", BYTE})},
    {"FlexErf", 1, 1, unary, "Erf"},
    {"FLOOR", 1, 1, unary, "Floor"},
    {"FLOOR_MOD", 2, 1, floor_mod},
    {"GELU", 1, 1, gelu, .options = OPTIONS(116, {"approximate", BYTE})},
    {"GREATER", 2, 1, binary, "Greater"},
    {"GREATER_EQUAL", 2, 1, binary, "GreaterOrEqual"},
    {"HARD_SWISH", 1, 1, unary, "HardSwish"},
    {"LEAKY_RELU", 1, 1, leaky_relu, .options = OPTIONS(75, {"alpha", FLOAT})},
    {"LESS", 2, 1, binary, "Less"},
    {"LESS_EQUAL", 2, 1, binary, "LessOrEqual"},
    {"LOG", 1, 1, unary, "Log"},
    {"LOGICAL_AND", 2, 1, binary, "And"},
    {"LOGICAL_NOT", 1, 1, unary, "Not"},
    {"LOGICAL_OR", 2, 1, binary, "Or"},
    {"LOGISTIC", 1, 1, unary, "Sigmoid"},
    {"MAXIMUM", 2, 1, binary, "Max"},
    {"MINIMUM", 2, 1, binary, "Min"},
    {"MUL", 2, 1, binary, "Mul", OPTIONS(21, ACTIVATION)},
    {"NEG", 1, 1, unary, "Neg"},
    {"NOT_EQUAL", 2, 1, not_equal},
    {"POW", 2, 1, binary, "Pow"},
    {"PRELU", 2, 1, binary, "PRelu"},
    {"RELU", 1, 1, unary, "Relu"},
    {"RELU6", 1, 1, relu6},
    {"RELU_0_TO_1", 1, 1, relu_0_to_1},
    {"RELU_N1_TO_1", 1, 1, relu_n1_to_1},
    {"RIGHT_SHIFT", 2, 1, right_shift},
    {"ROUND", 1, 1, unary, "Round"},
    {"RSQRT", 1, 1, rsqrt},
    {"SELECT", 3, 1, select_v1},
    {"SELECT_V2", 3, 1, select_v2},
    {"SIGN", 1, 1, unary, "Sign"},
    {"SIN", 1, 1, unary, "Sin"},
    {"SQRT", 1, 1, unary, "Sqrt"},
    {"SQUARE", 1, 1, square},
    {"SQUARED_DIFFERENCE", 2, 1, squared_difference},
    {"STABLEHLO_ADD", 2, 1, binary, "Add"},
    {"STABLEHLO_MAXIMUM", 2, 1, binary, "Max"},
    {"STABLEHLO_MINIMUM", 2, 1, binary, "Min"},
    {"STABLEHLO_MULTIPLY", 2, 1, binary, "Mul"},
    {"SUB", 2, 1, binary, "Sub", OPTIONS(28, ACTIVATION)},
    {"TANH", 1, 1, unary, "Tanh"},
    {NULL},
};
