/* The arithmetic of attention in float32, on vectors. */
#include "std_ops/attention/row_kernels.h"

#include "common/simd/lanes.h"

/* Sums that are under way at once, to hide the latency of each. */
#define N_SUMS 4

#define INLINE static inline __attribute__((always_inline))

/* The dot products of @x with the @n_rows <= N_SUMS rows from @first on. */
INLINE void dot_some(const Rows *rows, size_t first, size_t n_rows, const float *x, float *y)
{
    const float *matrix = (const float *)rows->data + first * rows->stride;
    vf32 sums[N_SUMS] = {0};

    EACH_VECTOR(j, n, rows->width, {
        for (size_t i = 0; i < n_rows; i++)
            sums[i] += lanes_load_f32(matrix + i * rows->stride + j, n) * lanes_load_f32(x + j, n);
    });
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

static void affine(size_t length, double factor, double shift, void *y_data)
{
    float *y = y_data, a = (float)factor, b = (float)shift;

    EACH_VECTOR(i, n, length, lanes_store_f32(y + i, a * lanes_load_f32(y + i, n) + b, n));
}

static void blend(size_t length, double x_factor, const void *x_data, double y_factor, void *y_data)
{
    const float *x = x_data, a = (float)x_factor, b = (float)y_factor;
    float *y = y_data;

    EACH_VECTOR(i, n, length, {
        lanes_store_f32(y + i, a * lanes_load_f32(x + i, n) + b * lanes_load_f32(y + i, n), n);
    });
}

static void soft_cap(size_t length, double limit, void *y_data)
{
    float *y = y_data, cap = (float)limit;

    EACH_VECTOR(i, n, length,
                lanes_store_f32(y + i, cap * vf32_tanh(lanes_load_f32(y + i, n) / cap), n));
}

static void keep(size_t length, const uint8_t *is_kept, void *y_data)
{
    float *y = y_data;

    EACH_VECTOR(i, n, length, {
        vi32 is_hidden = lanes_load_u8(is_kept + i, n) == 0;

        lanes_store_f32(y + i,
                        vf32_select(is_hidden, vf32_splat(-INFINITY), lanes_load_f32(y + i, n)), n);
    });
}

/* The first @n lanes from @x, and in the others a score that weighs nothing. */
static inline vf32 load_scores(const float *x, size_t n)
{
    vi32 lane;

    for (int i = 0; i < VF32_LANES; i++)
        lane[i] = i;
    return vf32_select(lane < (int32_t)n, lanes_load_f32(x, n), vf32_splat(-INFINITY));
}

static void softmax(size_t length, double sink, void *y_data)
{
    float *y = y_data;
    /* A finite top keeps infinity minus infinity out of a row that is all masked. */
    vf32 tops = vf32_splat(sink > -FLT_MAX ? (float)sink : -FLT_MAX), sums = {0};

    EACH_VECTOR(i, n, length, tops = vf32_max(load_scores(y + i, n), tops));

    float top = vf32_max_lane(tops);

    EACH_VECTOR(i, n, length, {
        vf32 weights = vf32_exp(load_scores(y + i, n) - top);

        lanes_store_f32(y + i, weights, n);
        sums += weights;
    });

    float total = vf32_sum(sums) + (sink == -INFINITY ? 0 : expf((float)sink - top));

    affine(length, total == 0 ? 0 : 1 / total, 0, y);
}

const RowKernels ISA_NAME(row_kernels) = {dot_rows, sum_rows, affine, blend,
                                          soft_cap, keep,     softmax};
