/* The transposition of a matrix of 4-byte elements. */
#pragma once

#include "common/simd/isa.h"

typedef struct {
    /* dst[column * dst_stride + row] = src[row * src_stride + column], bit for bit. */
    void (*transpose_32)(size_t n_rows, size_t n_columns, const float *src, size_t src_stride,
                         float *dst, size_t dst_stride);
} TransposeKernels;

ISA_DECLARE(TransposeKernels, transpose_kernels)
