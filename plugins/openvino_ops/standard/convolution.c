/* Convolution and ConvolutionBackpropData, and their grouped forms, whose weights have a further
 * first axis for the groups. */
#include "openvino_ops/standard/standard.h"
#include "openvino_ops/standard/weights.h"

static bool is_grouped(const TenonCall *call)
{
    return call->op->data != NULL;
}

static TenonStatus groups_read(const TenonCall *call, int64_t *out_n_groups)
{
    const TenonTensor *w = call->inputs[1];

    *out_n_groups = 1;
    if (w->rank >= 0 && w->rank < 3 + is_grouped(call))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "the weights are %s, which has no window",
                          tenon_describe(call, w));
    if (!is_grouped(call))
        return TENON_OK;
    if (w->rank < 0 || w->dims[0] < 0)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "the weights are %s, but the number of groups must be known on load",
                          tenon_describe(call, w));
    *out_n_groups = w->dims[0];
    return TENON_OK;
}

/* The shape of the weights as ONNX has them. Dims may be unknown. */
static WeightsForm form_of(const TenonCall *call)
{
    const TenonTensor *w = call->inputs[1];
    WeightsForm form = {w->rank - is_grouped(call)};

    for (int axis = 0; axis < form.rank; axis++)
        form.dims[axis] = axis == 0 ? dims_product(w->dims, 0, 1 + is_grouped(call))
                                    : w->dims[axis + is_grouped(call)];
    return form;
}

static TenonOperand *without_groups(const TenonCall *call, TenonGraph *patch, TenonOperand *w)
{
    WeightsForm form = form_of(call);

    if (!is_grouped(call))
        return w;
    return lower_reshape(patch, w,
                         tenon_shape_is_known(call->inputs[1])
                             ? lower_ints(patch, (size_t)form.rank, form.dims)
                             : JOIN(patch, INTS(patch, -1), lower_dims(patch, w, 2, INT64_MAX)));
}

/* The activations of a depthwise convolution may be quantised with a scale for each channel, which
 * can join that of the weights. Yields it for each output channel, or NULL if @x has none. */
static TenonOperand *channel_factors(const TenonCall *call, TenonGraph *patch,
                                     const TenonOperand *x)
{
    const TenonTensor *w = call->inputs[1];
    const TenonNode *product = x->producer;

    if (!is_grouped(call) || !tenon_shape_is_known(w) || w->dims[2] != 1 ||
        !tenon_node_is(product, "Mul") || !product->inputs[1]->is_constant ||
        !tenon_node_is(product->inputs[0]->producer, "DequantizeLinear"))
        return NULL;

    const TenonTensor *codes = product->inputs[0]->type, *factors = product->inputs[1]->type;
    int axis = factors->rank - codes->rank + 1;

    if (codes->rank != w->rank - 1 || codes->dims[1] != w->dims[0] || axis < 0 || axis > 1 ||
        factors->dims[axis] != w->dims[0] || (int64_t)factors->n_elements != w->dims[0])
        return NULL;

    TenonOperand *column = APPLY(patch, "Reshape", product->inputs[1], INTS(patch, -1, 1));

    return APPLY(patch, "Reshape", APPLY(patch, "Expand", column, INTS(patch, w->dims[1])),
                 INTS(patch, -1));
}

static TenonOperand *integer_convolution(const TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x, *x_zero, *w, *w_zero;

    if (!bytes_behind(patch, call->node->inputs[0], &x, &x_zero) ||
        !bytes_behind(patch, call->node->inputs[1], &w, &w_zero))
        return NULL;
    return APPLY(patch, "ConvInteger", x, without_groups(call, patch, w), x_zero, w_zero);
}

static TenonOperand *float_convolution(const TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    WeightsForm form = form_of(call);

    form.factors = channel_factors(call, patch, x);

    TenonOperand *w = weights_dequantized(call, patch, &form);

    if (!w)
        return APPLY(patch, "Conv", x, without_groups(call, patch, weights_released(call, patch)));
    return APPLY(patch, "Conv", form.factors ? x->producer->inputs[0] : x, w);
}

/* Float64 keeps sums of integers exact. */
static TenonStatus lower_from_integers(TenonCall *call, TenonGraph *patch)
{
    TenonNode *copy = tenon_graph_copy_node(patch, call->node);

    tenon_node_set_input(copy, 0, input_as(call, patch, 0, TENON_F64));
    tenon_node_set_input(copy, 1, input_as(call, patch, 1, TENON_F64));
    return lower_to(call, patch, lower_cast(patch, copy->outputs[0], call->outputs[0]->dtype));
}

static TenonStatus convolution_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = call->inputs[0]->dtype;
    int64_t n_groups;

    TENON_TRY(groups_read(call, &n_groups));
    if (tenon_dtype_in(dtype, NARROW_FLOATS))
        return lower_widen(call, patch);

    TenonOperand *y = tenon_dtype_in(dtype, TENON_FLOATS) ? float_convolution(call, patch)
                                                          : integer_convolution(call, patch);

    if (!y)
        return lower_from_integers(call, patch);
    tenon_node_set_int(y->producer, "group", n_groups);
    TENON_TRY(window_attrs_copy(call, y->producer));
    return lower_to(call, patch, y);
}

typedef enum { CUT_AS_STATED, CUT_AT_END, CUT_MORE_AT_END, CUT_MORE_AT_START } Cut;

/* "upper" and "lower" mean the opposite of what they do in ONNX. */
static Cut cut_of(const TenonCall *call)
{
    const char *rule = tenon_attr(call, "auto_pad")->s;

    if (strcmp(rule, "explicit") == 0 || strcmp(rule, "notset") == 0)
        return CUT_AS_STATED;
    return strcmp(rule, "valid") == 0        ? CUT_AT_END
           : strcmp(rule, "same_upper") == 0 ? CUT_MORE_AT_START
                                             : CUT_MORE_AT_END;
}

/* Has @node, which yields the whole transposed convolution, yield the output_shape instead, so that
 * what follows still fuses into it. False unless all the sizes are known. */
static bool cut_by_attributes(const TenonCall *call, TenonNode *node, int n_axes)
{
    const TenonTensor *x = call->inputs[0], *w = call->inputs[1];
    int64_t pads[2 * TENON_MAX_RANK], extras[TENON_MAX_RANK];
    Cut cut = cut_of(call);

    if (!tenon_input_is_constant(call, 2) || x->rank != n_axes + 2 ||
        w->rank != x->rank + is_grouped(call))
        return false;
    for (size_t i = 0; i < (size_t)n_axes; i++) {
        int64_t n_in = x->dims[2 + i], n_taps = w->dims[w->rank - n_axes + i];
        int64_t n_out = tensor_int_at(call->inputs[2], i), limit = INT32_MAX / 4;

        if (n_in < 1 || n_in > limit || n_taps < 1 || n_taps > limit || n_out < 0)
            return false;

        int64_t n_spare = (n_in - 1) * window_entry(call->node, "strides", i, 1) +
                          (n_taps - 1) * window_entry(call->node, "dilations", i, 1) + 1 -
                          MIN(n_out, limit * limit);
        int64_t n_cut = MAX(n_spare + window_entry(call->node, "output_padding", i, 0), 0);

        pads[i] = cut == CUT_AS_STATED ? window_entry(call->node, "pads_begin", i, 0)
                  : cut == CUT_AT_END  ? 0
                                       : (n_cut + (cut == CUT_MORE_AT_START)) / 2;
        pads[n_axes + i] = MAX(n_spare - pads[i], 0);
        extras[i] = MAX(pads[i] - n_spare, 0);
    }
    tenon_node_set_ints(node, "pads", 2 * (size_t)n_axes, pads);
    tenon_node_set_ints(node, "output_padding", (size_t)n_axes, extras);
    return true;
}

/* Likewise for sizes that only a run knows: cuts @whole, or pads its end. */
static TenonOperand *cut_by_pad(const TenonCall *call, TenonGraph *patch, TenonOperand *whole,
                                int n_axes)
{
    int64_t starts[TENON_MAX_RANK], axes[TENON_MAX_RANK];
    Cut cut = cut_of(call);

    for (int i = 0; i < n_axes; i++) {
        starts[i] = cut == CUT_AS_STATED ? window_entry(call->node, "pads_begin", i, 0) : 0;
        axes[i] = 2 + i;
    }

    TenonOperand *n_spare =
        APPLY(patch, "Sub", lower_dims(patch, whole, 2, INT64_MAX), input_as_list(call, patch, 2));
    TenonOperand *start = lower_ints(patch, (size_t)n_axes, starts);

    if (cut == CUT_MORE_AT_END || cut == CUT_MORE_AT_START)
        start = APPLY(patch, "Div",
                      APPLY(patch, "Add", APPLY(patch, "Relu", n_spare),
                            INTS(patch, cut == CUT_MORE_AT_START)),
                      INTS(patch, 2));
    return APPLY(patch, "Pad", whole,
                 JOIN(patch, APPLY(patch, "Neg", start), APPLY(patch, "Sub", start, n_spare)), NULL,
                 lower_ints(patch, (size_t)n_axes, axes));
}

/* Without an output_shape, automatic padding is none. */
static TenonStatus backprop_expand(TenonCall *call, TenonGraph *patch)
{
    int64_t n_groups;
    int n_axes;

    TENON_TRY(groups_read(call, &n_groups));
    if (!tenon_dtype_in(call->inputs[0]->dtype, TENON_FLOATS))
        return lower_from_integers(call, patch);

    WeightsForm form = form_of(call);

    form.is_transposed = true;

    TenonOperand *w = form.rank >= 3 ? weights_dequantized(call, patch, &form) : NULL;
    TenonOperand *y = APPLY(patch, "ConvTranspose", call->node->inputs[0],
                            w ? w : without_groups(call, patch, weights_released(call, patch)));
    TenonNode *node = y->producer;

    tenon_node_set_int(node, "group", n_groups);
    tenon_node_set_attr(node, "strides", tenon_attr(call, "strides"));
    tenon_node_set_attr(node, "dilations", tenon_attr(call, "dilations"));
    tenon_node_set_attr(node, "output_padding", tenon_attr(call, "output_padding"));
    if (!tenon_input(call, 2)) {
        TENON_TRY(cut_of(call) == CUT_AS_STATED ? window_attrs_copy(call, node) : TENON_OK);
        return lower_to(call, patch, y);
    }
    TENON_TRY(list_length_read(call, 2, "output_shape", &n_axes));
    for (size_t i = 0; i < (size_t)n_axes; i++)
        if (window_entry(call->node, "pads_begin", i, 0) < 0)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "pads_begin[%zu] is negative", i);
    TENON_TRY(require_rank(call, 0, "for this output_shape, the data", n_axes + 2));
    return lower_to(call, patch,
                    cut_by_attributes(call, node, n_axes) ? y : cut_by_pad(call, patch, y, n_axes));
}

#define FORWARD(type, ...)                                                                         \
    LAYER(type, convolution_expand, .signature = "x: T, w: T packed -> y: T",                      \
          .attributes = IR_WINDOW_ATTRIBUTES, .dtypes = TENON_NUMBERS, __VA_ARGS__)
#define BACKWARD(type, ...)                                                                        \
    LAYER(type, backprop_expand,                                                                   \
          .signature = "x: T, w: T packed, output_shape?: integers value -> y: T",                 \
          .attributes = IR_WINDOW_ATTRIBUTES ", output_padding?: ints", .dtypes = TENON_NUMBERS,   \
          __VA_ARGS__)

const TenonOp *const standard_convolution_ops[] = {
    FORWARD("Convolution"),
    FORWARD("GroupConvolution", .data = "grouped"),
    BACKWARD("ConvolutionBackpropData"),
    BACKWARD("GroupConvolutionBackpropData", .data = "grouped"),
    NULL,
};
