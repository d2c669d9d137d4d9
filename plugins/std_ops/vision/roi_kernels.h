/* The vector kernel that averages one bin of RoiAlign, in float32 with channels last. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/vision/sampling.h"

typedef struct {
    const Tap *taps;
    size_t n_taps;
    size_t stride; /* floats from one position to the next */
} AxisTaps;

typedef struct {
    /* Each pixel of @image that a row's tap and a column's pick, times both weights, summed. */
    void (*weigh)(AxisTaps rows, AxisTaps columns, size_t n_channels, const float *image, float *y);
} RoiKernels;

ISA_DECLARE(RoiKernels, roi_kernels)
