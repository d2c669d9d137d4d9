/* The vector kernels that pool one bin of a region, in float32 with channels last. */
#pragma once

#include "common/simd/isa.h"

/* The four pixels around a place, and their shares in it. */
typedef struct {
    size_t pixels[4];
    float weights[4];
} Sample;

typedef struct {
    /* Adds each of the @samples of @map to @y, or raises @y to it. */
    void (*blend)(const Sample *samples, size_t n_samples, bool takes_max, size_t n_channels,
                  const float *map, float *y);

    /* The maximum over a rectangle that starts at @x and is not empty. */
    void (*max)(size_t n_rows, size_t n_columns, size_t row_stride, size_t n_channels,
                const float *x, float *y);
} RegionKernels;

ISA_DECLARE(RegionKernels, region_kernels)
