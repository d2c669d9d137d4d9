/* The geometry of a sliding window, as convolutions and poolings describe it in attributes. */
#include "common/window.h"

#include "common/shape.h"
#include "common/util.h"

/* Reads @n values of at least @least, which is also their default. */
static TenonStatus read_list(const TenonCall *call, const char *name, int n, int64_t least,
                             int64_t *out_values)
{
    const TenonAttr *attr = tenon_attr(call, name);

    if (attr->n_values != 0 && attr->n_values != (size_t)n)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s has %zu values, but needs %d", name,
                          attr->n_values, n);
    for (int i = 0; i < n; i++) {
        out_values[i] = attr->n_values ? attr->ints[i] : least;
        if (out_values[i] < least || out_values[i] > WINDOW_MAX_EXTENT)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "%s[%d] is %" PRId64 ", but must be from %" PRId64 " to %d", name, i,
                              out_values[i], least, WINDOW_MAX_EXTENT);
    }
    return TENON_OK;
}

static TenonStatus read_kernel(const TenonCall *call, int n_axes, const int64_t *kernel_dims,
                               int64_t *out_kernel)
{
    bool is_stated = tenon_attr(call, "kernel_shape")->n_values > 0;

    if (!is_stated && !kernel_dims)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "kernel_shape is missing");
    TENON_TRY(read_list(call, "kernel_shape", n_axes, 1, out_kernel));
    for (int i = 0; kernel_dims && i < n_axes; i++) {
        if (kernel_dims[i] == 0 || kernel_dims[i] > WINDOW_MAX_EXTENT)
            return tenon_fail(call, TENON_SHAPE_MISMATCH, "the weights' window cannot be %s",
                              dims_describe(call, (size_t)n_axes, kernel_dims));
        if (!is_stated)
            out_kernel[i] = kernel_dims[i];
        else if (!dims_agree(out_kernel[i], kernel_dims[i]))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "kernel_shape is %s, but the weights' window is %s",
                              dims_describe(call, (size_t)n_axes, out_kernel),
                              dims_describe(call, (size_t)n_axes, kernel_dims));
    }
    return TENON_OK;
}

TenonStatus window_read_attrs(const TenonCall *call, int n_axes, const int64_t *in_dims,
                              const int64_t *kernel_dims, Window *out_window)
{
    int64_t kernel[WINDOW_MAX_AXES] = {0}, strides[WINDOW_MAX_AXES] = {0};
    int64_t dilations[WINDOW_MAX_AXES] = {0}, pads[2 * WINDOW_MAX_AXES] = {0};

    if (n_axes < 1 || n_axes > WINDOW_MAX_AXES)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "input 0 is %s, but needs batch, channel and spatial axes",
                          tenon_describe(call, call->inputs[0]));
    TENON_TRY(read_kernel(call, n_axes, kernel_dims, kernel));
    TENON_TRY(read_list(call, "strides", n_axes, 1, strides));
    TENON_TRY(read_list(call, "dilations", n_axes, 1, dilations));
    out_window->n_axes = n_axes;
    out_window->auto_pad = (AutoPad)tenon_attr(call, "auto_pad")->i;
    if (out_window->auto_pad == PAD_NOTSET)
        TENON_TRY(read_list(call, "pads", 2 * n_axes, 0, pads));

    for (int i = 0; i < n_axes; i++)
        out_window->axis[i] = (WindowAxis){
            .n_in = in_dims[i],
            .n_out = TENON_UNKNOWN,
            .kernel = kernel[i],
            .stride = strides[i],
            .dilation = dilations[i],
            .pad_begin = pads[i],
            .pad_end = pads[n_axes + i],
        };
    return TENON_OK;
}

static void pad_to_same(WindowAxis *axis, AutoPad auto_pad)
{
    axis->n_out = (int64_t)divide_up((size_t)axis->n_in, (size_t)axis->stride);

    int64_t total = MAX((axis->n_out - 1) * axis->stride + window_extent(axis) - axis->n_in, 0);

    axis->pad_begin = auto_pad_begin(auto_pad, total);
    axis->pad_end = total - axis->pad_begin;
}

TenonStatus window_read(const TenonCall *call, int n_axes, const int64_t *in_dims,
                        const int64_t *kernel_dims, Window *out_window)
{
    bool rounds_up = tenon_attr(call, "ceil_mode")->i != 0;

    TENON_TRY(window_read_attrs(call, n_axes, in_dims, kernel_dims, out_window));
    for (int i = 0; i < n_axes; i++) {
        WindowAxis *axis = &out_window->axis[i];

        if (axis->n_in < 0 || axis->kernel < 0)
            continue;
        if (auto_pad_is_same(out_window->auto_pad)) {
            pad_to_same(axis, out_window->auto_pad);
            continue;
        }

        int64_t n_padded = axis->n_in + axis->pad_begin + axis->pad_end;
        int64_t room = n_padded - window_extent(axis) + (rounds_up ? axis->stride - 1 : 0);

        if (room < 0 && axis->n_in > 0)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "on spatial axis %d a window of %" PRId64
                              " does not fit the padded input's %" PRId64,
                              i, window_extent(axis), n_padded);
        axis->n_out = room < 0 ? 0 : room / axis->stride + 1;
        /* Rounding up adds no window that would start in the end's padding. */
        if (rounds_up && axis->n_out > 0 &&
            (axis->n_out - 1) * axis->stride >= axis->n_in + axis->pad_begin)
            axis->n_out--;
    }
    return TENON_OK;
}
