/* The inner loops of this folder's operators, on float32. */
#pragma once

#include "common/simd/isa.h"

#define TWISTER_LENGTH 624

/* Where Philox's blocks come from: see philox_at(). */
typedef struct {
    uint64_t key, stream, index;
} PhiloxPlace;

typedef struct {
    /* The first place of the largest of @n > 0 values. A NaN is less than any finite one. */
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

    /* MT19937, of Matsumoto and Nishimura (1998): renews @state, and yields as many words. */
    void (*twister_advance)(uint32_t *restrict state, uint32_t *restrict out_words);

    /* As philox_floats, but from the low 24 bits, and with the product rounded too. */
    void (*twister_floats)(size_t n, const uint32_t *words, float low, float range, float *y);
} SequenceKernels;

ISA_DECLARE(SequenceKernels, sequence_kernels)
