/* The arithmetic of attention in float32, on vectors. */
#include "std_ops/attention/row_kernels.h"

#include "common/simd/vmath.h"

/* Sums that are under way at once, to hide the latency of each. */
#define N_SUMS 4

#define INLINE static inline __attribute__((always_inline))

/* The dot products of @x with the @n_rows <= N_SUMS rows from @first on. */
INLINE void dot_some(const Rows *rows, size_t first, size_t n_rows, const float *x, float *y)
{
    const float *matrix = (const float *)rows->data + first * rows->stride;
    vf32 sums[N_SUMS] = {0};
    size_t j = 0;

    for (; j + VF32_LANES <= rows->width; j += VF32_LANES)
        for (size_t i = 0; i < n_rows; i++)
            sums[i] += vf32_load(matrix + i * rows->stride + j) * vf32_load(x + j);

    size_t rest = rows->width - j;

    for (size_t i = 0; rest > 0 && i < n_rows; i++)
        sums[i] += vf32_load_n(matrix + i * rows->stride + j, rest) * vf32_load_n(x + j, rest);
    for (size_t i = 0; i < n_rows; i++)
        y[first + i] = vf32_sum(sums[i]);
}

static void dot_rows(const Rows *rows, const void *x, void *y)
{
    size_t i = 0;

    for (; i + N_SUMS <= rows->n_rows; i += N_SUMS)
        dot_some(rows, i, N_SUMS, x, y);
    for (; i < rows->n_rows; i++)
        dot_some(rows, i, 1, x, y);
}

static void sum_rows(const Rows *rows, const void *weight_data, void *y_data)
{
    const float *matrix = rows->data, *weights = weight_data;
    float *y = y_data;
    size_t j = 0;

    for (; j + N_SUMS * VF32_LANES <= rows->width; j += N_SUMS * VF32_LANES) {
        vf32 sums[N_SUMS] = {0};

        for (size_t i = 0; i < rows->n_rows; i++)
            for (size_t v = 0; v < N_SUMS; v++)
                sums[v] += weights[i] * vf32_load(matrix + i * rows->stride + j + v * VF32_LANES);
        for (size_t v = 0; v < N_SUMS; v++)
            vf32_store(y + j + v * VF32_LANES, sums[v]);
    }
    for (; j < rows->width; j += VF32_LANES) {
        size_t n = rows->width - j < VF32_LANES ? rows->width - j : VF32_LANES;
        vf32 sum = {0};

        for (size_t i = 0; i < rows->n_rows; i++)
            sum += weights[i] * vf32_load_n(matrix + i * rows->stride + j, n);
        vf32_store_n(y + j, sum, n);
    }
}

/* The compiler vectorises these three. */

static void affine(size_t n, double factor, double shift, void *y)
{
    for (float *at = y, *end = at + n; at < end; at++)
        *at = (float)factor * *at + (float)shift;
}

static void blend(size_t n, double x_factor, const void *x_data, double y_factor, void *y_data)
{
    const float *restrict x = x_data;
    float *restrict y = y_data;

    for (size_t i = 0; i < n; i++)
        y[i] = (float)x_factor * x[i] + (float)y_factor * y[i];
}

static void keep(size_t n, const uint8_t *restrict is_kept, void *y_data)
{
    float *restrict y = y_data;

    for (size_t i = 0; i < n; i++) {
        float score = y[i];

        y[i] = is_kept[i] ? score : -INFINITY;
    }
}

static void soft_cap(size_t n, double limit, void *y_data)
{
    float *y = y_data, cap = (float)limit;

    for (; n >= VF32_LANES; n -= VF32_LANES, y += VF32_LANES)
        vf32_store(y, cap * vf32_tanh(vf32_load(y) / cap));
    vf32_store_n(y, cap * vf32_tanh(vf32_load_n(y, n) / cap), n);
}

/* The first @n lanes from @x, and in the others a score that weighs nothing. */
static inline vf32 load_scores(const float *x, size_t n)
{
    vi32 lane;

    for (int i = 0; i < VF32_LANES; i++)
        lane[i] = i;
    return vf32_select(lane < (int32_t)n, vf32_load_n(x, n), vf32_splat(-INFINITY));
}

static void softmax(size_t n, double sink, void *y_data)
{
    float *y = y_data;
    size_t n_rest = n % VF32_LANES, n_whole = n - n_rest;
    vf32 rest = load_scores(y + n_whole, n_rest);
    /* A finite top keeps infinity minus infinity out of a row that is all masked. */
    vf32 tops = vf32_max(rest, vf32_splat(sink > -FLT_MAX ? (float)sink : -FLT_MAX));

    for (size_t i = 0; i < n_whole; i += VF32_LANES)
        tops = vf32_max(vf32_load(y + i), tops);

    float top = vf32_max_lane(tops);
    vf32 sums = {0};

    for (size_t i = 0; i < n_whole; i += VF32_LANES) {
        vf32 weights = vf32_exp(vf32_load(y + i) - top);

        vf32_store(y + i, weights);
        sums += weights;
    }
    if (n_rest > 0) {
        rest = vf32_exp(rest - top);
        sums += rest;
    }

    float total = vf32_sum(sums) + (sink == -INFINITY ? 0 : expf((float)sink - top));
    float factor = total == 0 ? 0 : 1 / total;

    for (size_t i = 0; i < n_whole; i += VF32_LANES)
        vf32_store(y + i, vf32_load(y + i) * factor);
    if (n_rest > 0)
        vf32_store_n(y + n_whole, rest * factor, n_rest);
}

const RowKernels ISA_NAME(row_kernels) = {dot_rows, sum_rows, affine, blend,
                                          soft_cap, keep,     softmax};
