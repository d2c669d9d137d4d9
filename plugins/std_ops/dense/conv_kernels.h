/* The convolution steps that are no matrix products. Their vectors run along the channels. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/dense/conv_shape.h"
#include "std_ops/dense/gemm.h"

/* One row of a depthwise convolution's output, along the last spatial axis. Each array has
 * @n_channels of interest at each pixel or tap, and those are a pitch apart. */
typedef struct {
    size_t n_channels;
    const WindowAxis *axis;
    size_t n_terms;
    const ConvTerm *terms; /* rows of @x, and the rows of @w that weigh them */
    const float *x;        /* [rows, axis->n_in, x_pitch] */
    const float *w;        /* [rows, axis->kernel, w_pitch] */
    float *y;              /* [axis->n_out, y_pitch] */
    size_t x_pitch, w_pitch, y_pitch;
    Epilogue epilogue;
} DepthwiseRow;

/* Neither applies the epilogue's span. */
typedef struct {
    /* Writes pixels @begin to @end of @row, @end excluded. */
    void (*depthwise)(const DepthwiseRow *row, size_t begin, size_t end);
    /* y[c] is the sum of x[pixel * pixel_stride + tap * n_channels + c] over @terms. */
    void (*gather)(size_t n_channels, size_t n_terms, const ConvTerm *terms, const float *x,
                   size_t pixel_stride, const Epilogue *epilogue, float *y);
} ConvKernels;

ISA_DECLARE(ConvKernels, conv_kernels)
