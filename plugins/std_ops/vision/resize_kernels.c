/* The vector kernel that resizes float32 data along one axis. */
#include "std_ops/vision/resize_kernels.h"

#include "common/simd/vf32.h"
#include "common/util.h"

/* Blends the first @n_lanes of rows that are @stride floats apart. */
static inline vf32 blend_lanes(size_t n_taps, const double *weights, const float *x, size_t stride,
                               size_t n_lanes)
{
    vf32 sum = {0};

    for (size_t t = 0; t < n_taps; t++, x += stride)
        sum += (float)weights[t] * (n_lanes == VF32_LANES ? vf32_load(x) : vf32_load_n(x, n_lanes));
    return sum;
}

SPECIALISED void blend_row(size_t n_taps, const double *restrict weights, ResizeRows rows,
                           const float *x, float *y)
{
    size_t stride = rows.n_runs * rows.x_pitch, n = rows.run_length;

    for (size_t run = 0; run < rows.n_runs; run++) {
        const float *from = x + run * rows.x_pitch;
        float *to = y + run * rows.y_pitch;
        size_t i = 0;

        for (; i + VF32_LANES <= n; i += VF32_LANES)
            vf32_store(to + i, blend_lanes(n_taps, weights, from + i, stride, VF32_LANES));
        if (i < n)
            vf32_store_n(to + i, blend_lanes(n_taps, weights, from + i, stride, n - i), n - i);
    }
}

static void blend_elements(const ResizeTaps *taps, size_t n, const float *x, float *y)
{
    for (size_t i = 0; i < n; i++) {
        const double *weights = taps->weights + i * taps->max_taps;
        ResizeSpan span = taps->spans[i];
        float sum = 0;

        if (span.n_taps == 2) {
            y[i] = (float)weights[0] * x[span.first] + (float)weights[1] * x[span.first + 1];
            continue;
        }
        for (size_t t = 0; t < span.n_taps; t++)
            sum += (float)weights[t] * x[span.first + t];
        y[i] = sum;
    }
}

static void blend(const ResizeTaps *taps, size_t n_rows, ResizeRows rows, const float *x, float *y)
{
    size_t x_stride = rows.n_runs * rows.x_pitch, y_stride = rows.n_runs * rows.y_pitch;

    if (x_stride == 1 && y_stride == 1) {
        blend_elements(taps, n_rows, x, y);
        return;
    }
    for (size_t row = 0; row < n_rows; row++) {
        const double *weights = taps->weights + row * taps->max_taps;
        ResizeSpan span = taps->spans[row];

        if (span.n_taps == 2)
            blend_row(2, weights, rows, x + span.first * x_stride, y + row * y_stride);
        else
            blend_row(span.n_taps, weights, rows, x + span.first * x_stride, y + row * y_stride);
    }
}

const ResizeKernels ISA_NAME(resize_kernels) = {.blend = blend};
