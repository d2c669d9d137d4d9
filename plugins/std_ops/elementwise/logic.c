/* Logic on bools, and on the bits of integers. */
#include "common/lower.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"

/* A shift by the type's width or more leaves no bit. */
#define DEFINE_BIT_LOOPS(tag, T, dtype)                                                            \
    DEFINE_LOOP(and_##tag, T, T, (a & b))                                                          \
    DEFINE_LOOP(or_##tag, T, T, a | b)                                                             \
    DEFINE_LOOP(xor_##tag, T, T, a ^ b)                                                            \
    DEFINE_LOOP(left_##tag, T, T, b < 64 ? (uint64_t)a << b : 0)                                   \
    DEFINE_LOOP(right_##tag, T, T, b < 64 ? (uint64_t)a >> b : 0)
FOR_EACH_UNSIGNED_TYPE(DEFINE_BIT_LOOPS)

static const BinaryFunction both = {KERNEL_AND, {SIGNLESS_LOOPS(and)}};
static const BinaryFunction either = {KERNEL_OR, {SIGNLESS_LOOPS(or)}};
static const BinaryFunction differ = {KERNEL_XOR, {SIGNLESS_LOOPS(xor)}};

static TenonStatus shift_create(TenonCall *call)
{
    static const BinaryFunction shifts[] = {{.loops = {UNSIGNED_LOOPS(left)}},
                                            {.loops = {UNSIGNED_LOOPS(right)}}};

    return binary_bind(call, &shifts[tenon_attr(call, "direction")->i]);
}

static const TenonOp bit_shift = {
    BINARY_OP_INIT,
    .name = "BitShift",
    .since = 11,
    .signature = BINARY_SIGNATURE,
    .attributes = "direction: LEFT|RIGHT",
    .dtypes = TENON_UNSIGNED,
    .create = shift_create,
};

/* The operator's `data` names the exclusive or of its type; -1 is true, and has every bit set. */
static TenonStatus not_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *ones = lower_scalar(patch, call->inputs[0]->dtype, -1);

    return lower_to(call, patch, APPLY(patch, call->op->data, call->node->inputs[0], ones));
}

#define LOGIC_OP(opcode, first_opset, types, function)                                             \
    BINARY_OP(opcode, first_opset, types, function, .signature = BINARY_SIGNATURE)

#define NOT_OP(opcode, first_opset, types, xor_opcode)                                             \
    (&(const TenonOp){TENON_OP_INIT, .name = (opcode), .since = (first_opset), .dtypes = (types),  \
                      .traits = ELEMENTWISE_TRAITS, .data = (xor_opcode), .expand = not_expand})

const TenonOp *const logic_ops[] = {
    LOGIC_OP("And", NUMPY_OPSET, BOOLS, both),
    LOGIC_OP("Or", NUMPY_OPSET, BOOLS, either),
    LOGIC_OP("Xor", NUMPY_OPSET, BOOLS, differ),
    NOT_OP("Not", 1, BOOLS, "Xor"),
    LOGIC_OP("BitwiseAnd", 18, TENON_INTEGERS, both),
    LOGIC_OP("BitwiseOr", 18, TENON_INTEGERS, either),
    LOGIC_OP("BitwiseXor", 18, TENON_INTEGERS, differ),
    NOT_OP("BitwiseNot", 18, TENON_INTEGERS, "BitwiseXor"),
    &bit_shift,
    NULL,
};
