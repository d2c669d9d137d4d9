/* The part of gemm.h that is compiled for each instruction set. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/dense/gemm.h"

/* The rows of C that are in registers at once. */
#define GEMM_TILE_ROWS 6

/* In a kernel file: the vectors across a tile, and so across a panel of a packed B. */
#define GEMM_TILE_VECTORS (VF32_REGISTERS / 8)

/* The most rows of a block. */
#define GEMM_MAX_ROWS (170 * GEMM_TILE_ROWS)

typedef struct {
    void (*pack_rows)(const GemmMatrix *b, size_t first_row, size_t n_rows, float *packed);
    /* Copies a packed matrix, with each of its @k rows multiplied by a factor. */
    void (*scale_rows)(size_t k, size_t n, const float *packed, const float *factors,
                       float *scaled);
} GemmPackingKernels;

ISA_DECLARE(GemmPackingKernels, gemm_packing_kernels)

typedef struct {
    size_t n_lanes;
    /* All but the span, for a block whose rows of A fit the cache. */
    void (*multiply)(const Gemm *gemm, const GemmBlock *block);
} GemmKernels;

ISA_DECLARE(GemmKernels, gemm_kernels)

/* For where gemm_can_pair() holds. */
extern const GemmKernels gemm_kernels_paired;
