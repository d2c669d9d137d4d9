/* The plan of a product with block-quantised weights, and the work that follows it. */
#pragma once

#include "common/util.h"
#include "std_ops/compressed/strips.h"
#include "std_ops/dense/fused.h"

/* The rows of the weights that are floats at one time. A worker has scratch for two such slices. */
enum { SLICE_DEPTH = 256 };

typedef struct {
    Blocks blocks;
    int k_axis; /* of the weights */
    size_t k, n;
    int rank;
    int64_t dims[TENON_MAX_RANK];
} Product;

typedef struct {
    FusedPlan fused;
    Product product;
    Strips strips;
    bool has_strips;               /* else the pack is a copy of the parts, end to end */
    const RowKernels *row_kernels; /* NULL if there are too many rows */
    size_t m, tile_rows;
    size_t n_staged_bytes; /* of a row */
    size_t sorted_offset, staged_offset, slices_offset;
} MatMulPlan;

/* Where @part starts in a copy of all. */
static inline size_t part_offset(const Blocks *blocks, size_t part)
{
    size_t offset = 0;

    for (size_t i = 0; i < part; i++)
        offset += round_up(blocks->parts[i].n_bytes, sizeof(double));
    return offset;
}

/* The FusedProduct, where call->plan is a MatMulPlan. */
TENON_MUST_USE TenonStatus block_product_run(const Operands *operands);
