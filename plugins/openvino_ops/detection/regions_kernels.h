/* The vector kernels that pool one bin of a region, in float32 with channels last. */
#pragma once

#include "common/simd/isa.h"

/* The four pixels around a place, and their shares in it. */
typedef struct {
    size_t pixels[4];
    float weights[4];
} Sample;

typedef struct {
    size_t n_channels;
    bool takes_max; /* else the sum */
    bool continues; /* from what @y holds; else from 0 */
} Blending;

typedef struct {
    /* Pools the @samples of @map into @y. */
    void (*blend)(const Sample *samples, size_t n_samples, Blending how, const float *map,
                  float *y);

    /* The maximum over a rectangle that starts at @x and is not empty. */
    void (*max)(size_t n_rows, size_t n_columns, size_t row_stride, size_t n_channels,
                const float *x, float *y);
} RegionKernels;

ISA_DECLARE(RegionKernels, region_kernels)
