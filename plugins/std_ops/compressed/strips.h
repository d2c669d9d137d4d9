/* The packed form of block-quantised weights [k,n], where k is the axis of the blocks.
 *
 * The columns are cut into strips, STRIP_VECTORS wide, so a lane is a column and no sum crosses
 * lanes. Each vector of a strip lies in a plane of its own, since the hardware fetches four streams
 * faster than one, and best without any prefetch. A plane has strip after strip and block after
 * block: vectors of 32-bit words that hold a column's next unsigned codes, then the scales, then
 * the zero points if they differ. */
#pragma once

#include "common/simd/isa.h"
#include "std_ops/compressed/blocks.h"
#include "std_ops/dense/gemm.h"

enum {
    STRIP_VECTORS = 4,
    /* Blocks are multiples of this: whole words for any codes, and whole vectors of activations. */
    STRIP_BLOCK_STEP = 16,
};

typedef struct {
    size_t k, n;
    size_t width; /* in columns; the last strip is padded */
    size_t n_bits, block_size, n_blocks;
    size_t scale_size; /* in bytes: a float16 or a float */
    size_t zero_size;  /* a byte or a float; or 0, where all are @zero */
    float zero;
    size_t scales_offset, zeros_offset, n_block_bytes; /* within a plane */
    size_t n_plane_bytes;
} Strips;

/* Lays out @blocks, a matrix. Returns false if this form cannot hold it. */
bool strips_plan(TenonIsa isa, const Blocks *blocks, Strips *out_strips);

/* From one strip to the next. */
static inline size_t strip_n_bytes(const Strips *strips)
{
    return strips->n_blocks * strips->n_block_bytes;
}

/* Writes all of strip @index, which starts at @strip in the first plane. */
void strip_pack(const Strips *strips, const Blocks *blocks, size_t index, uint8_t *strip);

/* A staged row of activations has this before the floats or bytes of each block. */
typedef struct {
    float sum, scale;
} StagedBlock;

static inline size_t staged_n_bytes(const Strips *strips, bool is_int8)
{
    return strips->n_blocks *
           (sizeof(StagedBlock) + strips->block_size * (is_int8 ? 1 : sizeof(float)));
}

/* Where a row's products with a strip go: to y[row * stride + column] and on. */
typedef struct {
    const Epilogue *epilogue; /* all but its span is applied */
    float *y;
    size_t stride, row, column;
} StripTarget;

/* Multiplying rows one at a time, straight from the codes. */
typedef struct {
    /* Brings the @k floats at @x into the form that `multiply` reads. Returns false if a block has
     * a NaN, or its largest value is neither 0 nor within 2^-100 and 2^100. */
    bool (*stage)(const Strips *strips, const float *x, uint8_t *staged);
    void (*multiply)(const Strips *strips, const uint8_t *strip, const uint8_t *staged,
                     const StripTarget *target);
} RowKernels;

typedef struct {
    size_t n_lanes;
    RowKernels floats;
    RowKernels bytes; /* rounds each block of a row to int8; for blocks of up to 2^16 */

    /* Writes the values of @depth rows of a strip, from row @first on, which STRIP_BLOCK_STEP
     * divides: as gemm_pack() would if @is_for_gemm, else row by row. */
    void (*expand)(const Strips *strips, const uint8_t *strip, size_t first, size_t depth,
                   bool is_for_gemm, float *values);
} StripKernels;

ISA_DECLARE(StripKernels, strip_kernels)
