/* The inner loops of this folder's operators, on float32. */
#pragma once

#include "common/simd/isa.h"

/* Where Philox's blocks come from: see philox_at(). */
typedef struct {
    uint64_t key, stream, index;
} PhiloxPlace;

typedef struct {
    /* The first place of the largest of @n > 0 values. A NaN is never that, unless all are. */
    size_t (*argmax)(size_t n, const float *x);

    /* log(sum(exp(x))) of @n > 0 values. */
    double (*log_sum_exp)(size_t n, const float *x);

    /* Adds @n_rows of @width, each times its weight, to @y, or with @starts to zeros. */
    void (*rows_add)(size_t n_rows, const float *const *rows, const float *weights, size_t width,
                     bool starts, float *y);

    /* The four words of each of @n_blocks from @place on. */
    void (*philox_words)(PhiloxPlace place, size_t n_blocks, uint32_t *words);

    /* philox_float() of each word, times @range plus @low, with one rounding. */
    void (*philox_floats)(size_t n, const uint32_t *words, float low, float range, float *y);
} SequenceKernels;

ISA_DECLARE(SequenceKernels, sequence_kernels)
