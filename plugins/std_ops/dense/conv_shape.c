/* The geometry of a convolution or a transposed one, in either layout. */
#include "std_ops/dense/conv_shape.h"

#include "common/shape.h"
#include "common/util.h"
#include "std_ops/dense/fused.h"

static const char *layout_hint(const TenonTensor *x, int64_t n_channels)
{
    for (int axis = 1; x->rank == 4 && axis < 4; axis++)
        if (x->dims[axis] == n_channels)
            return ": perhaps NHWC and NCHW are mixed up";
    return "";
}

/* The weights are [out, in / groups, ...], or [in, out / groups, ...] when transposed. */
static TenonStatus channels_read(const TenonCall *call, ConvShape *shape)
{
    const TenonTensor *w = call->inputs[1];
    int64_t n_groups = shape->n_groups, n_grouped = TENON_UNKNOWN;

    if (n_groups < 1 || (w->dims[0] >= 0 && w->dims[0] % n_groups != 0) ||
        (w->dims[1] >= 0 && __builtin_mul_overflow(w->dims[1], n_groups, &n_grouped)))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "group %" PRId64 " must divide the first axis of the weights, %s",
                          n_groups, tenon_describe(call, w));

    int64_t n_expected = shape->is_transposed ? w->dims[0] : n_grouped;

    if (!dims_agree(shape->n_in_channels, n_expected))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the input has %" PRId64
                          " channels, but weights of %s with group %" PRId64 " take %" PRId64 "%s",
                          shape->n_in_channels, tenon_describe(call, w), n_groups, n_expected,
                          layout_hint(call->inputs[0], n_expected));
    shape->n_out_channels = shape->is_transposed ? n_grouped : w->dims[0];
    return TENON_OK;
}

/* Sizes one axis of a transposed convolution. @n_wanted is from output_shape, or negative. */
static TenonStatus transposed_axis_size(const TenonCall *call, AutoPad auto_pad, int64_t n_extra,
                                        int64_t n_wanted, WindowAxis *axis)
{
    const int64_t limit = INT64_MAX / 4;

    axis->n_out = n_wanted;
    if (axis->n_in < 0 || axis->kernel < 0)
        return TENON_OK;
    if (axis->n_in > limit / axis->stride || n_wanted > limit)
        return tenon_fail(call, TENON_OVERFLOW,
                          "the output is too large for %" PRId64 " inputs at a stride of %" PRId64,
                          axis->n_in, axis->stride);

    int64_t n_full = (axis->n_in - 1) * axis->stride + window_extent(axis) + n_extra;

    if (n_wanted < 0 && auto_pad_is_same(auto_pad))
        n_wanted = axis->n_in * axis->stride;
    if (n_wanted >= 0) {
        int64_t total = MAX(n_full - n_wanted, 0);

        axis->pad_begin = auto_pad_begin(auto_pad, total);
        axis->pad_end = n_full - n_wanted - axis->pad_begin;
    }
    axis->n_out = n_full - axis->pad_begin - axis->pad_end;
    if (axis->n_out < 0 && axis->n_in > 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "pads of %" PRId64 " and %" PRId64 " exceed an output of %" PRId64,
                          axis->pad_begin, axis->pad_end, n_full);
    axis->n_out = MAX(axis->n_out, 0);
    return TENON_OK;
}

static TenonStatus transposed_window_size(const TenonCall *call, Window *window)
{
    const TenonAttr *extra = tenon_attr(call, "output_padding");
    const TenonAttr *wanted = tenon_attr(call, "output_shape");
    size_t n_axes = (size_t)window->n_axes;

    if (extra->n_values != 0 && extra->n_values != n_axes)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "output_padding has %zu values, but needs %zu", extra->n_values, n_axes);
    /* Some exporters put the batch and the channels in front. */
    if (wanted->n_values != 0 && wanted->n_values != n_axes && wanted->n_values != n_axes + 2)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "output_shape has %zu values, but needs %zu", wanted->n_values, n_axes);
    for (size_t i = 0; i < n_axes; i++) {
        int64_t n_extra = attr_int_or(extra, i, 0);
        int64_t n_wanted = wanted->n_values ? wanted->ints[wanted->n_values - n_axes + i] : -1;

        if (n_extra < 0 || n_extra > WINDOW_MAX_EXTENT)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "output_padding[%zu] is %" PRId64 ", but must be from 0 to %d", i,
                              n_extra, WINDOW_MAX_EXTENT);
        if (wanted->n_values && n_wanted < 0)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "output_shape is %" PRId64 " on spatial axis %zu", n_wanted, i);
        TENON_TRY(
            transposed_axis_size(call, window->auto_pad, n_extra, n_wanted, &window->axis[i]));
    }
    return TENON_OK;
}

/* Checks the expansion of fused.h, and makes its output the convolution's input. */
static TenonStatus expansion_read(const TenonCall *call, ConvShape *shape)
{
    const TenonTensor *w = call->inputs[FUSED_W];
    int64_t dims[] = {shape->n_groups, shape->n_in_channels, 1, 1};

    if (w->rank != 4 || w->dims[0] != shape->n_groups || w->dims[1] != 1 ||
        !tenon_input_is_constant(call, FUSED_W))
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "an expansion needs constant depthwise weights, not %s",
                          tenon_describe(call, w));
    TENON_TRY(require_shape(call, EXPANSION_W, "the pointwise weights", 4, dims));
    TENON_TRY(require_shape(call, EXPANSION_BIAS, "the pointwise bias", 1, dims));
    TENON_TRY(require_shape(call, EXPANSION_SCALE, "the pointwise scale", 1, dims));
    shape->n_in_channels = shape->n_groups;
    return TENON_OK;
}

/* Checks the gate of fused.h, whose images broadcast with the input's. */
static TenonStatus gate_read(const TenonCall *call, ConvShape *shape)
{
    const TenonTensor *gate = call->inputs[CONV_GATE];
    int64_t dims[] = {TENON_UNKNOWN, 1, 1, shape->n_in_channels};
    bool is_pointwise = !tenon_input(call, EXPANSION_W) && shape->n_groups == 1 && shape->rank == 4;

    for (const WindowAxis *axis = shape->window.axis; is_pointwise && axis < shape->window.axis + 2;
         axis++)
        is_pointwise =
            axis->kernel == 1 && axis->stride == 1 && (axis->n_in < 0 || axis->n_in == axis->n_out);
    if (!is_pointwise)
        return tenon_fail(call, TENON_INVALID_GRAPH, "a gate needs a pointwise convolution");
    TENON_TRY(require_shape(call, CONV_GATE, "the gate", 4, dims));
    if (!dims_broadcast(&(int){1}, &shape->n_images, 1, gate->dims))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s and %s do not broadcast",
                          tenon_describe(call, call->inputs[FUSED_X]), tenon_describe(call, gate));
    return TENON_OK;
}

TenonStatus conv_shape_read(const TenonCall *call, ConvShape *out_shape)
{
    const ConvForm *form = call->op->data;
    const TenonTensor *x = call->inputs[0], *w = call->inputs[1];
    int channel_axis = form->is_channels_last ? x->rank - 1 : 1;
    int first_axis = form->is_channels_last ? 1 : 2;
    Window *window = &out_shape->window;

    if (x->rank < 3 || w->rank != x->rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the input is %s and the weights are %s, but they need one rank of at "
                          "least 3",
                          tenon_describe(call, x), tenon_describe(call, w));
    *out_shape = (ConvShape){
        .is_transposed = form->is_transposed,
        .n_images = x->dims[0],
        .n_groups = tenon_attr(call, "group")->i,
        .n_in_channels = x->dims[channel_axis],
        .rank = x->rank,
    };
    if (!form->is_integer && tenon_input(call, EXPANSION_W))
        TENON_TRY(expansion_read(call, out_shape));
    TENON_TRY(channels_read(call, out_shape));
    if (form->is_transposed) {
        TENON_TRY(window_read_attrs(call, x->rank - 2, x->dims + first_axis, w->dims + 2, window));
        TENON_TRY(transposed_window_size(call, window));
    } else {
        TENON_TRY(window_read(call, x->rank - 2, x->dims + first_axis, w->dims + 2, window));
    }
    if (!form->is_integer && tenon_input(call, CONV_GATE))
        TENON_TRY(gate_read(call, out_shape));
    out_shape->dims[0] = out_shape->n_images;
    out_shape->dims[channel_axis] = out_shape->n_out_channels;
    for (int i = 0; i < window->n_axes; i++)
        out_shape->dims[first_axis + i] = window->axis[i].n_out;
    return TENON_OK;
}

ConvSizes conv_sizes(const ConvShape *shape)
{
    ConvSizes sizes = {
        .n_images = (size_t)shape->n_images,
        .n_groups = (size_t)shape->n_groups,
        .n_in_channels = (size_t)shape->n_in_channels,
        .n_out_channels = (size_t)shape->n_out_channels,
        .group_in = (size_t)(shape->n_in_channels / shape->n_groups),
        .group_out = (size_t)(shape->n_out_channels / shape->n_groups),
        .n_in_pixels = 1,
        .n_out_pixels = 1,
        .n_taps = 1,
    };

    for (int i = 0; i < shape->window.n_axes; i++) {
        sizes.n_in_pixels *= (size_t)shape->window.axis[i].n_in;
        sizes.n_out_pixels *= (size_t)shape->window.axis[i].n_out;
        sizes.n_taps *= (size_t)shape->window.axis[i].kernel;
    }
    return sizes;
}

double conv_n_flops(const ConvShape *shape)
{
    ConvSizes sizes = conv_sizes(shape);
    size_t n_pixels = shape->is_transposed ? sizes.n_in_pixels : sizes.n_out_pixels;

    return 2.0 * (double)(sizes.n_images * n_pixels) *
           (double)(sizes.n_taps * sizes.group_in * sizes.n_out_channels);
}

int64_t conv_tap_source(const WindowAxis *axis, bool is_transposed, int64_t at, int64_t tap)
{
    int64_t shift = tap * axis->dilation - axis->pad_begin;
    int64_t source = !is_transposed                     ? at * axis->stride + shift
                     : (at - shift) % axis->stride == 0 ? (at - shift) / axis->stride
                                                        : -1;

    return source < axis->n_in ? source : -1;
}

size_t conv_terms(const ConvShape *shape, int n_axes, size_t pixel, ConvTerm *out_terms)
{
    size_t n_terms = 1, pixel_step = 1, tap_step = 1;

    /* Each axis repeats the list of those after it, once for each tap that finds an input. */
    out_terms[0] = (ConvTerm){0, 0};
    for (int i = n_axes - 1; i >= 0; i--) {
        const WindowAxis *axis = &shape->window.axis[i];
        int64_t at = (int64_t)(pixel % (size_t)axis->n_out);
        bool skips = shape->is_transposed && axis->dilation == 1;
        ConvTerm first = out_terms[0];
        size_t n_inner = n_terms;

        n_terms = 0;
        for (int64_t tap = skips ? (at + axis->pad_begin) % axis->stride : 0; tap < axis->kernel;
             tap += skips ? axis->stride : 1) {
            int64_t source = conv_tap_source(axis, shape->is_transposed, at, tap);
            /* The first copy overwrites the list, so the others are made relative to it. */
            ConvTerm move = {first.pixel + (size_t)source * pixel_step - out_terms[0].pixel,
                             first.tap + (size_t)tap * tap_step - out_terms[0].tap};

            for (size_t j = 0; source >= 0 && j < n_inner; j++)
                out_terms[n_terms++] =
                    (ConvTerm){out_terms[j].pixel + move.pixel, out_terms[j].tap + move.tap};
        }
        pixel /= (size_t)axis->n_out;
        pixel_step *= (size_t)axis->n_in;
        tap_step *= (size_t)axis->kernel;
    }
    return n_terms;
}

/* Workers do not share a cache line. */
static size_t terms_per_worker(const ConvSizes *sizes)
{
    return round_up(sizes->n_taps, 64 / sizeof(ConvTerm));
}

TenonStatus conv_reserve_terms(TenonCall *call, const ConvSizes *sizes)
{
    return tenon_reserve_scratch(call, terms_per_worker(sizes), call->n_workers * sizeof(ConvTerm),
                                 NULL);
}

ConvTerm *conv_worker_terms(const TenonCall *call, const ConvSizes *sizes, size_t worker)
{
    return (ConvTerm *)call->scratch + worker * terms_per_worker(sizes);
}
