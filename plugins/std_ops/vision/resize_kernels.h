/* The vector kernel that resizes float32 data along one axis. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/vision/resize_axes.h"

typedef struct {
    /* Blends rows of @x into the first @n_rows of @y, where a row is @row_length floats and @taps
     * count rows. */
    void (*blend)(const ResizeTaps *taps, size_t n_rows, size_t row_length, const float *x,
                  float *y);
} ResizeKernels;

ISA_DECLARE(ResizeKernels, resize_kernels)
