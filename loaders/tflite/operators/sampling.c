/* Operators that draw random numbers: of the same distributions as LiteRT's, but other ones. */
#include "operator.h"

/* With both seeds 0, the system gives one. A float attribute holds 24 bits of the others. */
static TenonOperand *with_seed(const Op *op, TenonOperand *y)
{
    uint64_t first = (uint64_t)option(op, "seed")->i, second = (uint64_t)option(op, "seed2")->i;
    uint64_t mixed = (first * UINT64_C(0x9e3779b97f4a7c15) + second) * UINT64_C(0x9e3779b97f4a7c15);

    return first || second ? with_float(y, "seed", (float)(mixed >> 40)) : y;
}

static TenonStatus draw(Op *op)
{
    TenonOperand *like = NODE("Expand", scalar(op, op->outputs[0]->dtype, 0), list(op, 0));

    return put_raw(op, 0, with_seed(op, NODE(op->opcode, like)));
}

static TenonStatus multinomial(Op *op)
{
    IntList count;

    if (!constant_list(op, 1, &count) || count.n != 1)
        return op_fail(op, TENON_UNSUPPORTED_OPERATOR, "the number of samples must be a constant");

    TenonOperand *y = with_int(NODE("Multinomial", raw(op, 0)), "sample_size", count.at[0]);

    return put_raw(op, 0, with_seed(op, with_int(y, "dtype", op->outputs[0]->dtype)));
}

#define RANDOM_OPTIONS OPTIONS(114, {"seed", LONG}, {"seed2", LONG})

const Lowering sampling_lowerings[] = {
    {"MULTINOMIAL", 2, 1, multinomial, .options = RANDOM_OPTIONS},
    {"RANDOM_STANDARD_NORMAL", 1, 1, draw, "RandomNormalLike", RANDOM_OPTIONS},
    {"RANDOM_UNIFORM", 1, 1, draw, "RandomUniformLike", RANDOM_OPTIONS},
    {NULL},
};
