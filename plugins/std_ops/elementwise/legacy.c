/* The operators of two tensors before opset 7, where an axis says how the second broadcasts. */
#include "common/lower.h"
#include "std_ops/elementwise/align.h"
#include "std_ops/elementwise/binary.h"
#include "std_ops/elementwise/elementwise.h"

static TenonStatus legacy_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonAttr *axis = tenon_attr(call, "axis");
    TenonOperand *a = call->node->inputs[0], *b = call->node->inputs[1];

    if (tenon_attr(call, "broadcast")->i && axis->kind != TENON_ATTR_NONE)
        b = lower_align(patch, b, a, axis->i);
    return lower_to(call, patch, APPLY(patch, call->op->name, a, b));
}

/* The slopes are one for each channel. */
static TenonStatus prelu_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    TenonOperand *slope = lower_align(patch, call->node->inputs[1], x, 1);

    return lower_to(call, patch, APPLY(patch, "PRelu", x, slope));
}

static const TenonOp prelu = {
    TENON_OP_INIT,
    .name = "PRelu",
    .until = NUMPY_OPSET - 1,
    .signature = "x: T, slope: T -> y: T",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .expand = prelu_expand,
};

#define LEGACY_OP(opcode, types, result)                                                           \
    (&(const TenonOp){TENON_OP_INIT, .name = (opcode), .until = NUMPY_OPSET - 1,                   \
                      .signature = "a: T, b: T -> y: " result,                                     \
                      .attributes = "broadcast: int = 0, axis?: int", .dtypes = (types),           \
                      .traits = TENON_PURE, .expand = legacy_expand})

const TenonOp *const legacy_ops[] = {
    LEGACY_OP("Add", TENON_NUMBERS, "T"),
    LEGACY_OP("Sub", TENON_NUMBERS, "T"),
    LEGACY_OP("Mul", TENON_NUMBERS, "T"),
    LEGACY_OP("Div", TENON_NUMBERS, "T"),
    LEGACY_OP("Pow", TENON_NUMBERS, "T"),
    LEGACY_OP("And", BOOLS, "T"),
    LEGACY_OP("Or", BOOLS, "T"),
    LEGACY_OP("Xor", BOOLS, "T"),
    LEGACY_OP("Equal", TENON_NUMBERS | BOOLS, "bool"),
    LEGACY_OP("Less", TENON_NUMBERS, "bool"),
    LEGACY_OP("Greater", TENON_NUMBERS, "bool"),
    &prelu,
    NULL,
};
