/* Vector kernels that pool float32 pixels whose channels lie side by side. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/pooling/plan.h"

/* Pools the first @n_channels of each window in @strip into consecutive pixels of @y. The pixels
 * of both tensors are @pitch floats apart. A NaN in a window makes its result NaN. */
typedef void (*PoolKernel)(const PoolStrip *strip, size_t n_channels, size_t pitch, const float *x,
                           float *y);

typedef struct {
    PoolKernel max, average;
} PoolKernels;

ISA_DECLARE(PoolKernels, pool_kernels)
