/* Vector kernels that normalise float32 pixels whose channels lie side by side. */
#pragma once

#include "common/simd/isa.h"

typedef struct {
    size_t n_pixels, n_channels;
    const float *x;
    size_t pitch; /* floats from one pixel to the next */
} Pixels;

typedef struct {
    /* For each channel, the sums of d and of d * d, where d is x less its first pixel. */
    void (*sum_deviations)(Pixels pixels, float *out_sums, float *out_squares);

    /* y = (x - mean) * factor + bias, with a value of each for each channel. @y may be x. */
    void (*rescale)(Pixels pixels, const float *mean, const float *factor, const float *bias,
                    float *y, size_t y_pitch);
} GroupNormKernels;

ISA_DECLARE(GroupNormKernels, group_norm_kernels)
