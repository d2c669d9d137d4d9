/* The transposition of a matrix of 4-byte elements. */
#pragma once

#include "common/simd/isa.h"

enum { MAX_ZIPPED = 4 };

/* Whether zip_32 and unzip_32 take so many rows. */
static inline bool is_zipped(size_t n_rows)
{
    return n_rows >= 2 && n_rows <= MAX_ZIPPED;
}

typedef struct {
    /* dst[column * dst_stride + row] = src[row * src_stride + column], bit for bit. */
    void (*transpose_32)(size_t n_rows, size_t n_columns, const float *src, size_t src_stride,
                         float *dst, size_t dst_stride);

    /* zipped[column * n_rows + row] = rows[row][column], and the reverse. */
    void (*zip_32)(size_t n_rows, size_t n_columns, const float *const *rows, float *zipped);
    void (*unzip_32)(size_t n_rows, size_t n_columns, const float *zipped, float *const *rows);
} TransposeKernels;

ISA_DECLARE(TransposeKernels, transpose_kernels)
