/* The convolution steps that are no matrix products. Their vectors run along the channels. */
#include "std_ops/dense/conv_kernels.h"

#include "common/util.h"
#include "std_ops/dense/epilogue_vf32.h"

enum { MOST_PIXELS = 4 };

/* Neighbouring output pixels whose windows have the same taps inside the input. */
typedef struct {
    size_t pixel;
    size_t first_source; /* the input pixel under the first one's first tap */
    size_t first_tap, n_taps;
} Stretch;

UNROLLED void depthwise_lanes(const DepthwiseRow *row, Stretch stretch, size_t n_pixels,
                              size_t channel, size_t n_lanes)
{
    const WindowAxis *axis = row->axis;
    size_t n_channels = row->n_channels;
    size_t pixel_step = (size_t)axis->stride * n_channels;
    size_t tap_step = (size_t)axis->dilation * n_channels;
    vf32 sums[MOST_PIXELS] = {0};

    for (size_t i = 0; i < row->n_terms; i++) {
        size_t x = (row->terms[i].pixel * (size_t)axis->n_in + stretch.first_source) * n_channels;
        size_t w = (row->terms[i].tap * (size_t)axis->kernel + stretch.first_tap) * n_channels;

        for (size_t tap = 0; tap < stretch.n_taps; tap++, x += tap_step, w += n_channels) {
            vf32 weight = lanes_load_f32(row->w + w + channel, n_lanes);

            UNROLLED_FOR (p, n_pixels)
                sums[p] += lanes_load_f32(row->x + x + p * pixel_step + channel, n_lanes) * weight;
        }
    }
    UNROLLED_FOR (p, n_pixels)
        finish_lanes(&row->epilogue, sums[p], (stretch.pixel + p) * n_channels + channel, channel,
                     n_lanes, row->y);
}

UNROLLED void depthwise_pixels(const DepthwiseRow *row, Stretch stretch, size_t n_pixels)
{
    EACH_VECTOR(channel, n_lanes, row->n_channels,
                depthwise_lanes(row, stretch, n_pixels, channel, n_lanes));
}

static Stretch stretch_at(const WindowAxis *axis, size_t pixel)
{
    int64_t start = (int64_t)pixel * axis->stride - axis->pad_begin;
    int64_t first = 0, end = axis->kernel;

    while (first < end && start + first * axis->dilation < 0)
        first++;
    while (first < end && start + (end - 1) * axis->dilation >= axis->n_in)
        end--;
    return (Stretch){pixel, (size_t)(start + first * axis->dilation), (size_t)first,
                     (size_t)(end - first)};
}

static void depthwise(const DepthwiseRow *row, size_t begin, size_t end)
{
    size_t n_taps = (size_t)row->axis->kernel;

    while (begin < end) {
        Stretch stretch = stretch_at(row->axis, begin);

        if (stretch.n_taps == n_taps && begin + MOST_PIXELS <= end &&
            stretch_at(row->axis, begin + MOST_PIXELS - 1).n_taps == n_taps) {
            depthwise_pixels(row, stretch, MOST_PIXELS);
            begin += MOST_PIXELS;
        } else {
            depthwise_pixels(row, stretch, 1);
            begin++;
        }
    }
}

static void gather(size_t n_channels, size_t n_terms, const ConvTerm *terms, const float *x,
                   size_t pixel_stride, const Epilogue *epilogue, float *y)
{
    for (size_t channel = 0; channel < n_channels; channel += VF32_LANES) {
        size_t n_lanes = MIN(n_channels - channel, (size_t)VF32_LANES);
        vf32 sum = {0};

        for (size_t i = 0; i < n_terms; i++)
            sum += lanes_load_f32(
                x + terms[i].pixel * pixel_stride + terms[i].tap * n_channels + channel, n_lanes);
        finish_lanes(epilogue, sum, channel, channel, n_lanes, y);
    }
}

const ConvKernels ISA_NAME(conv_kernels) = {depthwise, gather};
