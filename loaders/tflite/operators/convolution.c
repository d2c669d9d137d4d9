/* Convolutions and poolings. They stand between Transposes, which the layout rewrites cancel. */
#include "operator.h"

typedef struct {
    int n_axes;
    bool is_same;
    int64_t strides[3], dilations[3];
} Window;

static TenonStatus read_window(const Op *op, int n_axes, Window *out_window)
{
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d_factor", "dilation_h_factor",
                                            "dilation_w_factor"};
    int64_t padding = option(op, "padding")->i;

    if (padding != PADDING_SAME && padding != PADDING_VALID)
        return op_fail(op, TENON_INVALID_ATTRIBUTE, "there is no padding %" PRId64, padding);
    *out_window = (Window){n_axes, padding == PADDING_SAME};
    for (int i = 0; i < n_axes; i++) {
        const TenonAttr *dilation = option(op, dilations[3 - n_axes + i]);

        out_window->strides[i] = option(op, strides[3 - n_axes + i])->i;
        out_window->dilations[i] = dilation->kind ? dilation->i : 1;
        if (out_window->strides[i] < 1 || out_window->dilations[i] < 1)
            return op_fail(op, TENON_INVALID_ATTRIBUTE,
                           "the stride %" PRId64 " and the dilation %" PRId64 " must be positive",
                           out_window->strides[i], out_window->dilations[i]);
    }
    return TENON_OK;
}

static TenonOperand *with_steps(TenonOperand *y, const Window *window)
{
    tenon_node_set_ints(y->producer, "strides", (size_t)window->n_axes, window->strides);
    tenon_node_set_ints(y->producer, "dilations", (size_t)window->n_axes, window->dilations);
    return y;
}

static TenonOperand *with_window(TenonOperand *y, const Window *window)
{
    return with_string(with_steps(y, window), "auto_pad", window->is_same ? "SAME_UPPER" : "VALID");
}

static int64_t channels_of(const Tensor *tensor)
{
    return tensor->rank > 0 ? tensor->dims[tensor->rank - 1] : TENON_UNKNOWN;
}

/* @w has the axes of a standard Conv's weights. */
static TenonStatus convolve(const Op *op, int n_axes, TenonOperand *w, int64_t n_groups)
{
    Window window;

    TENON_TRY(read_window(op, n_axes, &window));

    TenonOperand *x = channels_first(op, real(op, 0), n_axes + 2);
    TenonOperand *y = with_window(NODE("Conv", x, w, bias(op, 2, 0, 1)), &window);

    return put_activated(op, channels_last(op, with_int(y, "group", n_groups), n_axes + 2));
}

static TenonStatus conv_2d(Op *op)
{
    int64_t n_channels = channels_of(op->inputs[0]), n_in_group = channels_of(op->inputs[1]);

    return convolve(op, 2, channels_first(op, weights(op, 1), 4),
                    n_in_group > 0 ? MAX(n_channels / n_in_group, 1) : 1);
}

/* Converters have written wrong multipliers, so the channels count if they are known. */
static TenonStatus depthwise_conv_2d(Op *op)
{
    int64_t n_groups = channels_of(op->inputs[0]);

    if (n_groups < 0)
        n_groups = channels_of(op->inputs[1]) / MAX(option(op, "depth_multiplier")->i, 1);
    return convolve(op, 2, PERMUTE(weights(op, 1), 3, 0, 1, 2), n_groups);
}

static TenonStatus conv_3d(Op *op)
{
    return convolve(op, 3, PERMUTE(weights(op, 1), 4, 3, 0, 1, 2), 1);
}

enum { TRANSPOSED_SHAPE, TRANSPOSED_W, TRANSPOSED_X, TRANSPOSED_BIAS };

/* The shape that is asked for, as far as the file tells. Where a model computes it, as Keras's do
 * for the sake of the batch, only a signature says which of the result's dims are fixed. */
static bool read_wanted_shape(const Op *op, IntList *out_shape)
{
    const Tensor *y = op->outputs[0];

    if (constant_list(op, TRANSPOSED_SHAPE, out_shape))
        return true;
    for (int axis = 0; axis < y->rank; axis++)
        out_shape->at[out_shape->n++] = y->dims[axis];
    return flat_vector(y->table, TENSOR_SHAPE_SIGNATURE, sizeof(int32_t)).n > 0;
}

/* Sets the pads that cut the whole result to the shape that is asked for, if all is known now. They
 * are those of the convolution whose gradient this is. */
static bool set_fixed_pads(const Op *op, const Window *window, const int64_t *kernel,
                           TenonNode *node)
{
    const Tensor *x = op->inputs[TRANSPOSED_X];
    int64_t pads[6], extras[3];
    int n_axes = window->n_axes;
    IntList shape;

    if (!read_wanted_shape(op, &shape) || shape.n != n_axes + 2 || x->rank != shape.n)
        return false;
    for (int i = 0; i < n_axes; i++) {
        int64_t stride = window->strides[i], n_out = shape.at[1 + i], n_in = x->dims[1 + i];
        int64_t reach = (kernel[i] - 1) * window->dilations[i] + 1;

        if (kernel[i] < 1 || n_in < 1 || n_out < 1 || n_out > INT32_MAX ||
            n_in != (n_out - (window->is_same ? 1 : reach) + stride) / stride)
            return false;

        int64_t excess = (n_in - 1) * stride + reach - n_out;

        pads[i] = MAX(excess, 0) / 2;
        pads[n_axes + i] = MAX(excess, 0) - pads[i];
        extras[i] = MAX(-excess, 0);
    }
    tenon_node_set_ints(node, "pads", 2 * (size_t)n_axes, pads);
    tenon_node_set_ints(node, "output_padding", (size_t)n_axes, extras);
    return true;
}

/* Does the same to the whole result @y, with channels last, for shapes that a run gives. */
static TenonOperand *cut_to_shape(const Op *op, const Window *window, TenonOperand *w,
                                  TenonOperand *y)
{
    size_t n_axes = (size_t)window->n_axes;
    TenonOperand *axes = lower_ints(op->graph, n_axes, (int64_t[]){1, 2, 3}), *one = VECTOR(1);
    TenonOperand *wanted = NODE("Gather", list(op, TRANSPOSED_SHAPE), axes);
    TenonOperand *before = lower_ints(op->graph, n_axes, (int64_t[3]){0});

    if (window->is_same) {
        TenonOperand *span = NODE("Mul", NODE("Sub", dims(op, w, 2, INT64_MAX), one),
                                  lower_ints(op->graph, n_axes, window->dilations));
        TenonOperand *rest =
            NODE("Mod", NODE("Sub", wanted, one), lower_ints(op->graph, n_axes, window->strides));

        before = NODE("Div", NODE("Max", NODE("Sub", span, rest), before), VECTOR(2));
    }

    TenonOperand *after = NODE("Sub", NODE("Add", wanted, before), dims(op, y, 1, -1));

    return NODE("Pad", y, CONCAT(NODE("Neg", before), after), NULL, axes);
}

static TenonStatus convolve_transposed(const Op *op, int n_axes, TenonOperand *w, int first_axis)
{
    TenonOperand *b = bias(op, TRANSPOSED_BIAS, TRANSPOSED_X, TRANSPOSED_W);
    Window window;

    TENON_TRY(read_window(op, n_axes, &window));
    TENON_TRY(require_input_rank(op, TRANSPOSED_W, n_axes + 2));

    TenonOperand *x = channels_first(op, real(op, TRANSPOSED_X), n_axes + 2);
    TenonNode *node = with_steps(NODE("ConvTranspose", x, w), &window)->producer;
    TenonOperand *y = channels_last(op, node->outputs[0], n_axes + 2);

    if (set_fixed_pads(op, &window, op->inputs[TRANSPOSED_W]->dims + first_axis, node)) {
        tenon_node_set_input(node, 2, b);
        return put_activated(op, y);
    }
    y = cut_to_shape(op, &window, w, y);
    return put_activated(op, b ? NODE("Add", y, b) : y);
}

static TenonStatus transpose_conv(Op *op)
{
    return convolve_transposed(op, 2, PERMUTE(weights(op, TRANSPOSED_W), 3, 0, 1, 2), 1);
}

static TenonStatus conv_3d_transpose(Op *op)
{
    return convolve_transposed(op, 3, PERMUTE(real(op, TRANSPOSED_W), 4, 3, 0, 1, 2), 0);
}

static TenonStatus pool(Op *op)
{
    bool is_l2 = strcmp(op->name, "L2_POOL_2D") == 0;
    TenonOperand *x = real(op, 0);
    Window window;

    TENON_TRY(read_window(op, 2, &window));

    TenonOperand *y = NODE(op->opcode, channels_first(op, is_l2 ? NODE("Mul", x, x) : x, 4));

    tenon_node_set_ints(
        with_window(y, &window)->producer, "kernel_shape",
        LIST(int64_t, option(op, "filter_height")->i, option(op, "filter_width")->i));
    y = channels_last(op, y, 4);
    return put_activated(op, is_l2 ? NODE("Sqrt", y) : y);
}

/* clang-format off */
#define PADDING_AND_STRIDES {"padding", BYTE}, {"stride_w", INT}, {"stride_h", INT}
#define DILATIONS {"dilation_w_factor", INT, 1}, {"dilation_h_factor", INT, 1}
/* clang-format on */
#define POOL_OPTIONS                                                                               \
    OPTIONS(5, PADDING_AND_STRIDES, {"filter_width", INT}, {"filter_height", INT}, ACTIVATION)
#define CONV_3D_OPTIONS                                                                            \
    OPTIONS(106, {"padding", BYTE}, {"stride_d", INT}, {"stride_w", INT}, {"stride_h", INT},       \
            ACTIVATION, {"dilation_d_factor", INT, 1}, DILATIONS)

const Lowering convolution_lowerings[] = {
    {"AVERAGE_POOL_2D", 1, 1, pool, "AveragePool", POOL_OPTIONS},
    {"CONV_2D", 2, 1, conv_2d, .options = OPTIONS(1, PADDING_AND_STRIDES, ACTIVATION, DILATIONS)},
    {"CONV_3D", 2, 1, conv_3d, .options = CONV_3D_OPTIONS},
    {"CONV_3D_TRANSPOSE", 3, 1, conv_3d_transpose, .options = CONV_3D_OPTIONS},
    {"DEPTHWISE_CONV_2D", 2, 1, depthwise_conv_2d,
     .options = OPTIONS(2, PADDING_AND_STRIDES, {"depth_multiplier", INT}, ACTIVATION, DILATIONS)},
    {"L2_POOL_2D", 1, 1, pool, "AveragePool", POOL_OPTIONS},
    {"MAX_POOL_2D", 1, 1, pool, "MaxPool", POOL_OPTIONS},
    {"TRANSPOSE_CONV", 3, 1, transpose_conv,
     .options = OPTIONS(49, PADDING_AND_STRIDES, ACTIVATION)},
    {NULL},
};
