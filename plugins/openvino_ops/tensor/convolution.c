/* BinaryConvolution and DeformableConvolution, as Conv and DeformConv. */
#include <math.h>

#include "openvino_ops/tensor/tensor.h"

/* @high where @x is positive, else @low. */
static TenonOperand *two_levels(TenonGraph *patch, TenonOperand *x, TenonDType dtype, double low,
                                double high)
{
    TenonOperand *is_set =
        APPLY(patch, "Greater", lower_cast(patch, x, dtype), lower_scalar(patch, dtype, 0));

    return APPLY(patch, "Where", is_set, lower_scalar(patch, dtype, high),
                 lower_scalar(patch, dtype, low));
}

/* A convolution of signs. To pad with p is to take p off the signs, pad with 0, and add p times the
 * sum of each filter. */
static TenonStatus binary_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = call->inputs[0]->dtype == TENON_F64 ? TENON_F64 : TENON_F32;
    double pad = tenon_attr(call, "pad_value")->f;

    TENON_TRY(require_rank(call, 0, "data", 4));
    TENON_TRY(require_rank(call, 1, "kernel", 4));
    if (!(fabs(pad) <= 256))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "pad_value is %g, but must be from -256 to 256", pad);

    TenonOperand *x = two_levels(patch, call->node->inputs[0], dtype, -1 - pad, 1 - pad);
    TenonOperand *w = two_levels(patch, call->node->inputs[1], dtype, -1, 1);
    TenonOperand *sums = APPLY(patch, "ReduceSum", w, INTS(patch, 1, 2, 3));
    TenonOperand *y =
        APPLY(patch, "Conv", x, w, APPLY(patch, "Mul", sums, lower_scalar(patch, dtype, pad)));

    tenon_node_set_int(sums->producer, "keepdims", 0);
    TENON_TRY(window_attrs_copy(call, y->producer));
    /* Whole sums stay whole, even by Winograd's method. */
    output_from(call, patch, 0, pad == floor(pad) ? APPLY(patch, "Round", y) : y, dtype);
    return TENON_OK;
}

/* An element of the data or the kernel stands for 1 if it is positive, and else for -1. */
static const TenonOp binary_convolution = {
    OPENVINO_OP("BinaryConvolution"),
    .signature = "data: T, kernel: numbers|bool -> output: T",
    .attributes = IR_WINDOW_ATTRIBUTES
    ", mode: xnor-popcount|xnor_popcount = xnor-popcount, pad_value: float",
    .dtypes = TENON_FLOATS | TENON_SIGNED,
    .traits = TENON_PURE,
    .expand = binary_expand,
};

static TenonStatus deformable_expand(TenonCall *call, TenonGraph *patch)
{
    enum { DATA, OFFSETS, FILTERS, MASK };
    const TenonNode *layer = call->node;
    bool has_hard_edges = tenon_attr(call, "bilinear_interpolation_pad")->i == 0;
    TenonNode *node =
        APPLY(patch, has_hard_edges ? "tenon::DeformConv" : "DeformConv", layer->inputs[DATA],
              layer->inputs[FILTERS], layer->inputs[OFFSETS], NULL, tenon_node_input(layer, MASK))
            ->producer;

    TENON_TRY(window_attrs_copy(call, node));
    tenon_node_set_attr(node, "group", tenon_attr(call, "group"));
    tenon_node_set_attr(node, "offset_group", tenon_attr(call, "deformable_group"));
    if (has_hard_edges)
        tenon_node_set_int(node, "hard_edges", 1);
    return lower_to(call, patch, node->outputs[0]);
}

static const TenonOp deformable_convolution = {
    OPENVINO_OP("DeformableConvolution"),
    .signature = "data: T, offsets: T, filters: T, mask?: T -> output: T",
    .attributes = IR_WINDOW_ATTRIBUTES
    ", group: int = 1, deformable_group: int = 1, bilinear_interpolation_pad: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .expand = deformable_expand,
};

const TenonOp *const tensor_convolution_ops[] = {&binary_convolution, &deformable_convolution,
                                                 NULL};
