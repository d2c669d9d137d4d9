/* Pad, which pads before it crops where the standard one crops first. */
#include "openvino_ops/tensor/tensor.h"

enum { DATA, PADS_BEGIN, PADS_END, VALUE };
enum { MODE_CONSTANT, MODE_EDGE, MODE_REFLECT, MODE_SYMMETRIC };

static bool may_crop(const TenonCall *call, size_t index)
{
    const TenonTensor *pads = call->inputs[index];
    bool crops = !tenon_input_is_constant(call, index);

    for (size_t i = 0; !crops && i < pads->n_elements; i++)
        crops = tensor_int_at(pads, i) < 0;
    return crops;
}

/* The value to pad with, or NULL for zero, which lets quantised data stay quantised. */
static TenonOperand *pad_value(const TenonCall *call)
{
    static const char zero[16];
    const TenonTensor *value = tenon_input(call, VALUE);

    if (tenon_attr(call, "pad_mode")->i != MODE_CONSTANT ||
        (tenon_input_is_constant(call, VALUE) && value->n_elements == 1 &&
         memcmp(value->data, zero, tenon_tensor_n_bytes(value)) == 0))
        return NULL;
    return tenon_node_input(call->node, VALUE);
}

static TenonStatus pad_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonAttr *mode = tenon_attr(call, "pad_mode");
    int64_t rank = call->inputs[DATA]->rank;

    TENON_TRY(require_shape(call, PADS_BEGIN, "pads_begin", 1, &rank));
    TENON_TRY(require_shape(call, PADS_END, "pads_end", 1, &rank));

    TenonOperand *x = call->node->inputs[DATA], *value = pad_value(call), *zero = INTS(patch, 0);
    TenonOperand *begin = input_as(call, patch, PADS_BEGIN, TENON_I64);
    TenonOperand *end = input_as(call, patch, PADS_END, TENON_I64);

    /* Lists of unlike lengths must not pass for one of the right length. */
    if (rank < 0 || input_length(call, PADS_BEGIN) < 0)
        begin = lower_reshape(patch, begin, APPLY(patch, "Shape", end));

    TenonOperand *pads = JOIN(patch, begin, end);
    bool crops_later =
        mode->i != MODE_CONSTANT && (may_crop(call, PADS_BEGIN) || may_crop(call, PADS_END));
    TenonOperand *y = APPLY(patch, mode->i == MODE_SYMMETRIC ? "tenon::Pad" : "Pad", x,
                            crops_later ? APPLY(patch, "Max", pads, zero) : pads);

    tenon_node_set_string(y->producer, "mode", mode->s);
    if (value)
        tenon_node_set_input(y->producer, 2, value);
    if (crops_later)
        y = APPLY(patch, "Pad", y, APPLY(patch, "Min", pads, zero));
    return lower_to(call, patch, y);
}

static const TenonOp pad = {
    OPENVINO_OP("Pad"),
    .signature = "data: T, pads_begin: integers, pads_end: integers, pad_value?: T -> output: T",
    .attributes = "pad_mode: constant|edge|reflect|symmetric",
    .traits = TENON_PURE,
    .expand = pad_expand,
};

const TenonOp *const tensor_pad_ops[] = {&pad, NULL};
