/* The vector kernel of local response normalisation, for channels that lie side by side. */
#pragma once

#include "common/simd/isa.h"

enum { LRN_MAX_SIZE = 256 };

/* y = x * (bias + factor * sum) ^ -beta, where the sum is of the squares in a window of @size
 * channels, with (size - 1) / 2 of them before x. The base must be positive. */
typedef struct {
    size_t size;
    float bias, factor, beta;
} LrnFormula;

typedef struct {
    /* One pixel. @y must not overlap @x. */
    void (*normalize)(const LrnFormula *formula, size_t n_channels, const float *x, float *y);
} LrnKernels;

ISA_DECLARE(LrnKernels, lrn_kernels)
