/* Vector kernels that pool float32 pixels whose channels lie side by side. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/pooling/plan.h"

/* Some channels of the pixels of two tensors. A pitch is the floats from one pixel to the next. */
typedef struct {
    size_t n_channels;
    const float *x;
    size_t x_pitch;
    float *y;
    size_t y_pitch;
} PoolChannels;

/* Pools each window in @strip into consecutive pixels of y. A NaN in a window makes its result
 * NaN. */
typedef void (*PoolKernel)(const PoolStrip *strip, const PoolChannels *channels);

typedef struct {
    PoolKernel max, average;
} PoolKernels;

ISA_DECLARE(PoolKernels, pool_kernels)
