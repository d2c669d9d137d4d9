/* The packed form of sparse weights, and the part of sparse.h that is compiled for each
 * instruction set. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/dense/gemm.h"

enum {
    SPARSE_GROUP = 4,
    SPARSE_MAX_DEPTH = UINT16_MAX,
    SPARSE_TILE_VECTORS = 4,
    /* The columns whose sums are turned back into rows together. */
    SPARSE_TILE_COLUMNS = 64,
};

/* Some weights of one column. Its last group is filled up with zeros in row k, where x is 0 too. */
typedef struct {
    float weights[SPARSE_GROUP];
    uint16_t rows[SPARSE_GROUP];
} SparseGroup;

/* Column j has the groups from starts[j] to starts[j + 1]. */
typedef struct {
    size_t k, n;
    const uint32_t *starts;
    const SparseGroup *groups;
} SparseMatrix;

/* The groups that hold any @n_nonzeros in @n columns. */
static inline size_t sparse_most_groups(size_t n, size_t n_nonzeros)
{
    return n_nonzeros / SPARSE_GROUP + n;
}

/* Packs @b into n + 1 @starts and the @groups, neither of which need be initialised. */
void sparse_pack(const GemmMatrix *b, uint32_t *starts, SparseGroup *groups);

/* Up to SPARSE_TILE_VECTORS vectors' worth of rows of C = epilogue(A B), but for the span. */
typedef struct {
    const SparseMatrix *b;
    const float *a;
    float *c;
    size_t a_stride, c_stride;
    const Epilogue *epilogue;
    GemmBlock block;
    float *scratch; /* for k + 1 rows of SPARSE_TILE_VECTORS vectors */
} SparseTile;

typedef struct {
    size_t n_lanes;
    void (*multiply)(const SparseTile *tile);
} SparseKernels;

ISA_DECLARE(SparseKernels, sparse_kernels)
