/* The vector kernel that resizes float32 data along one axis. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/vision/resize_axes.h"

/* The rows along the axis that is resized. Each is @n_runs of @run_length neighbouring elements,
 * which start @x_pitch apart in the input and @y_pitch apart in the output. */
typedef struct {
    size_t n_runs, run_length;
    size_t x_pitch, y_pitch;
} ResizeRows;

typedef struct {
    /* Blends rows of @x into the first @n_rows of @y, where @taps count rows. */
    void (*blend)(const ResizeTaps *taps, size_t n_rows, ResizeRows rows, const float *x, float *y);
} ResizeKernels;

ISA_DECLARE(ResizeKernels, resize_kernels)
