/* Gelu, BiasGelu, FastGelu and QuickGelu. */
#include "contrib_ops/contrib.h"

/* The descriptor's data is the standard Gelu's `approximate`. */
static TenonStatus gelu_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y =
        APPLY(patch, "Gelu", contrib_add_input(call, patch, call->node->inputs[0], 1));

    tenon_node_set_string(y->producer, "approximate", call->op->data);
    return lower_to(call, patch, y);
}

static TenonStatus quick_gelu_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = APPLY(patch, "Swish", call->node->inputs[0]);

    tenon_node_set_attr(y->producer, "alpha", tenon_attr(call, "alpha"));
    return lower_to(call, patch, y);
}

static const TenonOp gelu = {CONTRIB_OP("Gelu"), .data = "none", .expand = gelu_expand};

static const TenonOp bias_gelu = {
    CONTRIB_OP("BiasGelu"),
    .signature = "x: T, bias: T -> y: T",
    .data = "none",
    .expand = gelu_expand,
};

static const TenonOp fast_gelu = {
    CONTRIB_OP("FastGelu"),
    .signature = "x: T, bias?: T -> y: T",
    .data = "tanh",
    .expand = gelu_expand,
};

static const TenonOp quick_gelu = {
    CONTRIB_OP("QuickGelu"),
    .attributes = "alpha: float = 1.702",
    .expand = quick_gelu_expand,
};

const TenonOp *const contrib_activation_ops[] = {&gelu, &bias_gelu, &fast_gelu, &quick_gelu, NULL};
