/* The arithmetic of attention in float32, on vectors. */
#include "std_ops/attention/row_kernels.h"

#include "common/simd/lanes.h"
#include "common/util.h"

/* Sums that are under way at once, to hide the latency of each. */
#define N_SUMS 4

/* The dot products of @x with the @n_rows <= N_SUMS rows from @first on. */
SPECIALISED void dot_some(const Rows *rows, size_t first, size_t n_rows, const float *x, float *y)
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

static void replace(size_t length, const uint8_t *flags, bool when, double fill, void *y_data)
{
    float *y = y_data;

    EACH_VECTOR(i, n, length, {
        vi32 is_filled = (lanes_load_u8(flags + i, n) == 0) ^ -(int32_t)when;

        lanes_store_f32(
            y + i, vf32_select(is_filled, vf32_splat((float)fill), lanes_load_f32(y + i, n)), n);
    });
}

/* The first @n lanes of @x, and in the others a score that weighs nothing. */
SPECIALISED vf32 pad_scores(vf32 x, size_t n)
{
    vi32 lane;

    for (int i = 0; i < VF32_LANES; i++)
        lane[i] = i;
    return n == VF32_LANES ? x : vf32_select(lane < (int32_t)n, x, vf32_splat(-INFINITY));
}

/* Does the @n_rows <= N_SUMS rows from @first on. If @defers_scale, which needs a positive scale
 * and no bias, the first pass only reads. */
SPECIALISED void exponentiate_some(Scores scores, size_t first, size_t n_rows, bool defers_scale,
                                   double *out_tops, double *out_totals)
{
    float *y = (float *)scores.data + first * scores.stride, scale = (float)scores.scale;
    const float *bias = scores.bias;
    float to_base_2 = (float)(defers_scale ? scores.scale * M_LOG2E : M_LOG2E);
    vf32 tops[N_SUMS], sums[N_SUMS] = {0};

    /* A finite top keeps infinity minus infinity out of a row that is all masked. */
    for (size_t r = 0; r < n_rows; r++)
        tops[r] = vf32_splat(-FLT_MAX);
    EACH_VECTOR(i, n, scores.width, {
        for (size_t r = 0; r < n_rows; r++) {
            vf32 x = lanes_load_f32(y + r * scores.stride + i, n);

            if (!defers_scale) {
                x = x * scale +
                    (bias ? lanes_load_f32(bias + (first + r) * scores.bias_stride + i, n)
                          : vf32_splat(0));
                lanes_store_f32(y + r * scores.stride + i, x, n);
            }
            tops[r] = vf32_max(pad_scores(x, n), tops[r]);
        }
    });
    for (size_t r = 0; r < n_rows; r++)
        tops[r] = vf32_splat(vf32_max_lane(tops[r]));
    EACH_VECTOR(i, n, scores.width, {
        for (size_t r = 0; r < n_rows; r++) {
            vf32 x = pad_scores(lanes_load_f32(y + r * scores.stride + i, n), n);
            vf32 weights = vf32_exp2_within((x - tops[r]) * to_base_2, -INFINITY, 0);

            lanes_store_f32(y + r * scores.stride + i, weights, n);
            sums[r] += weights;
        }
    });
    for (size_t r = 0; r < n_rows; r++) {
        out_tops[first + r] = tops[r][0] * (defers_scale ? scores.scale : 1);
        out_totals[first + r] = vf32_sum(sums[r]);
    }
}

SPECIALISED void exponentiate_all(const Scores *scores, bool defers_scale, double *out_tops,
                                  double *out_totals)
{
    size_t i = 0;

    for (; i + N_SUMS <= scores->n_rows; i += N_SUMS)
        exponentiate_some(*scores, i, N_SUMS, defers_scale, out_tops, out_totals);
    for (; i < scores->n_rows; i++)
        exponentiate_some(*scores, i, 1, defers_scale, out_tops, out_totals);
}

static void exponentiate(const Scores *scores, double *out_tops, double *out_totals)
{
    /* A scale above 1 might overflow a score, which deferring it would hide. */
    if (!scores->bias && scores->scale >= FLT_MIN && scores->scale <= 1)
        exponentiate_all(scores, true, out_tops, out_totals);
    else
        exponentiate_all(scores, false, out_tops, out_totals);
}

const RowKernels ISA_NAME(row_kernels) = {dot_rows, sum_rows, affine,      blend,
                                          soft_cap, replace,  exponentiate};
