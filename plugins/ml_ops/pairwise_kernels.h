/* Dot products and squared distances between each row of the input and each vector of a model. */
#pragma once

#include <stddef.h>

#include "common/simd/isa.h"

typedef struct {
    size_t n_features;
    size_t n_rows;
    const float *rows;
    size_t n_vectors;
    const float *vectors;
} Pairwise;

/* Both write a matrix [n_rows][n_vectors], whose rows lie @stride values apart. */
typedef struct {
    void (*dots)(const Pairwise *pairs, double *out_matrix, size_t stride);
    void (*squared_distances)(const Pairwise *pairs, double *out_matrix, size_t stride);
} PairwiseKernels;

ISA_DECLARE(PairwiseKernels, pairwise_kernels)
