/* Dot products and squared distances, compiled for each instruction set. */
#include "ml_ops/pairwise_kernels.h"

#include "common/simd/vf32.h"
#include "common/util.h"

typedef vf32 (*Term)(vf32 a, vf32 b);

static inline vf32 product(vf32 a, vf32 b)
{
    return a * b;
}

static inline vf32 squared_difference(vf32 a, vf32 b)
{
    return (a - b) * (a - b);
}

static inline float lanes_sum(vf32 v)
{
    typedef float Quad __attribute__((vector_size(16)));
    Quad sum = {v[0], v[1], v[2], v[3]};

#pragma GCC unroll 4
    for (int i = 4; i < VF32_LANES; i += 4)
        sum += (Quad){v[i], v[i + 1], v[i + 2], v[i + 3]};
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

SPECIALISED void pairs_sum(const Pairwise *pairs, Term term, double *out_matrix, size_t stride)
{
    size_t n = pairs->n_features, n_tail = n % VF32_LANES, n_whole = n - n_tail;

    /* The rows are few enough to stay in cache; the vectors pass through once. */
    for (size_t v = 0; v < pairs->n_vectors; v++) {
        const float *b = pairs->vectors + v * n;
        vf32 b_tail = vf32_load_n(b + n_whole, n_tail);

        for (size_t row = 0; row < pairs->n_rows; row++) {
            const float *a = pairs->rows + row * n;
            vf32 sum = term(vf32_load_n(a + n_whole, n_tail), b_tail);

            for (size_t i = 0; i < n_whole; i += VF32_LANES)
                sum += term(vf32_load(a + i), vf32_load(b + i));
            out_matrix[row * stride + v] = lanes_sum(sum);
        }
    }
}

static void dots(const Pairwise *pairs, double *out_matrix, size_t stride)
{
    pairs_sum(pairs, product, out_matrix, stride);
}

static void squared_distances(const Pairwise *pairs, double *out_matrix, size_t stride)
{
    pairs_sum(pairs, squared_difference, out_matrix, stride);
}

const PairwiseKernels ISA_NAME(pairwise_kernels) = {dots, squared_distances};
