/* The vector kernel that resizes float32 data along one axis. */
#include "std_ops/vision/resize_kernels.h"

#include "common/simd/vf32.h"

/* Blends the first @n_lanes of rows that are @pitch floats apart. */
static inline vf32 blend_lanes(size_t n_taps, const double *weights, const float *x, size_t pitch,
                               size_t n_lanes)
{
    vf32 sum = {0};

    for (size_t t = 0; t < n_taps; t++, x += pitch)
        sum += (float)weights[t] * (n_lanes == VF32_LANES ? vf32_load(x) : vf32_load_n(x, n_lanes));
    return sum;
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

static void blend(const ResizeTaps *taps, size_t n_rows, size_t row_length, const float *x,
                  float *y)
{
    if (row_length == 1) {
        blend_elements(taps, n_rows, x, y);
        return;
    }
    for (size_t row = 0; row < n_rows; row++, y += row_length) {
        const double *weights = taps->weights + row * taps->max_taps;
        const float *from = x + taps->spans[row].first * row_length;
        size_t n_taps = taps->spans[row].n_taps, i = 0;

        for (; i + VF32_LANES <= row_length; i += VF32_LANES)
            vf32_store(y + i, blend_lanes(n_taps, weights, from + i, row_length, VF32_LANES));
        if (i < row_length)
            vf32_store_n(y + i, blend_lanes(n_taps, weights, from + i, row_length, row_length - i),
                         row_length - i);
    }
}

const ResizeKernels ISA_NAME(resize_kernels) = {.blend = blend};
