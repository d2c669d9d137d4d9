/* The passes over a strip of float32, on vectors: along a row, or across columns. */
#include "common/simd/lanes.h"
#include "common/util.h"
#include "std_ops/reduce/fold.h"

/* For the parts of those that are not worth a copy each. */
#define SHARED static __attribute__((noinline))

/* Terms that a lane takes in float32 before it joins a total in float64. It bounds the rounding
 * error whatever the line's length. */
#define N_TERMS 64
#define N_ACCUMULATORS 4
#define STRIP_VECTORS (STRIP_MAX_LINES / VF32_LANES)

SPECIALISED vi32 lane_numbers(void)
{
    vi32 numbers = {0};

    for (int i = 0; i < VF32_LANES; i++)
        numbers[i] = i;
    return numbers;
}

/* What is lost in rounding @shift to a float; beside a large mean it rivals the deviations. */
static inline float shift_rest(double shift)
{
    float rest = (float)(shift - (float)shift);

    return isnan(rest) ? 0 : rest;
}

SPECIALISED vf32 term(Fold fold, vf32 x, vf32 shift, vf32 rest)
{
    switch (fold) {
    case FOLD_SUM:
        return x - shift;
    case FOLD_SQUARES:
        return (x - shift - rest) * (x - shift - rest);
    case FOLD_EXP:
        return vf32_exp(x - shift);
    case FOLD_ABS:
        return vf32_abs(x);
    default:
        return x;
    }
}

SPECIALISED vf32 merge(Fold fold, vf32 total, vf32 v)
{
    vi32 is_nan = ~(v >= -INFINITY); /* all ones, which is itself a NaN */

    switch (fold) {
    case FOLD_PRODUCT:
        return total * v;
    case FOLD_MAX:
        return (vf32)((vi32)vf32_max(v, total) | is_nan);
    case FOLD_MIN:
        return (vf32)((vi32)vf32_min(v, total) | is_nan);
    default:
        return total + v;
    }
}

SPECIALISED float merge_lanes(Fold fold, vf32 v)
{
#pragma GCC unroll 4
    for (int half = VF32_LANES / 2; half > 0; half /= 2) {
        vf32 other = v;

#pragma GCC unroll 16
        for (int i = 0; i < VF32_LANES; i++)
            other[i] = v[i ^ half];
        v = merge(fold, v, other);
    }
    return v[0];
}

/* The terms of the first @n elements at @at, which also go to @y unless that is NULL. */
SPECIALISED vf32 terms_at(Fold fold, const float *x, float *y, size_t at, size_t n, vf32 shift,
                          vf32 rest)
{
    vf32 v = term(fold, lanes_load_f32(x + at, n), shift, rest);

    if (y)
        lanes_store_f32(y + at, v, n);
    return v;
}

SPECIALISED float fold_span(Fold fold, const float *x, float *y, size_t at, size_t end, vf32 shift,
                            vf32 rest)
{
    const vf32 identity = vf32_splat((float)fold_identity(fold));
    vf32 totals[N_ACCUMULATORS] = {identity, identity, identity, identity};

    while (at + N_ACCUMULATORS * VF32_LANES <= end) {
#pragma GCC unroll 4
        for (int k = 0; k < N_ACCUMULATORS; k++, at += VF32_LANES)
            totals[k] = merge(fold, totals[k], terms_at(fold, x, y, at, VF32_LANES, shift, rest));
    }

    vf32 total = merge(fold, merge(fold, totals[0], totals[1]), merge(fold, totals[2], totals[3]));

    for (; at < end; at += VF32_LANES) {
        size_t n = MIN(end - at, VF32_LANES);
        vf32 v = terms_at(fold, x, y, at, n, shift, rest);

        total = merge(fold, total, vf32_select(lane_numbers() < (int)n, v, identity));
    }
    return merge_lanes(fold, total);
}

SPECIALISED void fold_rows(Fold fold, const Strip *strip, const float *x, const double *shift,
                           float *y, double *out_totals)
{
    const size_t span = N_TERMS * N_ACCUMULATORS * VF32_LANES;

    for (size_t j = 0; j < strip->n_lines; j++) {
        size_t at = strip_at(strip, j, 0), end = at + strip->length;
        vf32 high = vf32_splat(shift ? (float)shift[j] : 0);
        vf32 rest = vf32_splat(shift ? shift_rest(shift[j]) : 0);
        double total = fold_identity(fold);

        for (; at < end; at += span)
            total =
                fold_merge(fold, total, fold_span(fold, x, y, at, MIN(at + span, end), high, rest));
        out_totals[j] = total;
    }
}

/* A value for each column of a strip. */
typedef union {
    float lanes[STRIP_MAX_LINES];
    vf32 vectors[STRIP_VECTORS];
} Columns;

SHARED void columns_fill(Columns *columns, size_t n, const double *values, float otherwise)
{
    for (size_t k = 0; k < divide_up(n, VF32_LANES); k++)
        columns->vectors[k] = vf32_splat(otherwise);
    for (size_t j = 0; values && j < n; j++)
        columns->lanes[j] = (float)values[j];
}

SHARED void columns_fill_shift(Columns *high, Columns *rest, size_t n, const double *shift)
{
    columns_fill(high, n, shift, 0);
    columns_fill(rest, n, NULL, 0);
    for (size_t j = 0; shift && j < n; j++)
        rest->lanes[j] = shift_rest(shift[j]);
}

SHARED void totals_clear(Fold fold, size_t n, double *totals)
{
    for (size_t j = 0; j < n; j++)
        totals[j] = fold_identity(fold);
}

SHARED void totals_merge(Fold fold, size_t n, const Columns *more, double *totals)
{
    for (size_t j = 0; j < n; j++)
        totals[j] = fold_merge(fold, totals[j], more->lanes[j]);
}

SPECIALISED void fold_columns(Fold fold, const Strip *strip, const float *x, const double *shift,
                              float *y, double *out_totals)
{
    const size_t n = strip->n_lines, length = strip->length, step = strip->step;
    Columns high, rest, totals;
    size_t at = strip->offset;

    columns_fill_shift(&high, &rest, n, shift);
    totals_clear(fold, n, out_totals);
    for (size_t first = 0; first < length; first += N_TERMS) {
        columns_fill(&totals, n, NULL, (float)fold_identity(fold));
        for (size_t i = first; i < MIN(first + N_TERMS, length); i++, at += step) {
#pragma GCC unroll 1
            for (size_t j = 0, k = 0; j < n; j += VF32_LANES, k++) {
                size_t n_lanes = MIN(n - j, VF32_LANES);
                vf32 v = terms_at(fold, x, y, at + j, n_lanes, high.vectors[k], rest.vectors[k]);

                totals.vectors[k] = merge(fold, totals.vectors[k], v);
            }
        }
        totals_merge(fold, n, &totals, out_totals);
    }
}

SPECIALISED void fold_strip(Fold fold, const Strip *strip, const float *x, const double *shift,
                            float *y, double *out_totals)
{
    if (strip->step == 1)
        fold_rows(fold, strip, x, shift, y, out_totals);
    else
        fold_columns(fold, strip, x, shift, y, out_totals);
}

static void exp_f32(const Strip *strip, const void *x, const double *shift, void *y,
                    double *out_totals)
{
    fold_strip(FOLD_EXP, strip, x, shift, y, out_totals);
}

static void fold_f32(Fold fold, const Strip *strip, const void *x, const double *shift,
                     double *out_totals)
{
#define SPECIALISE(constant)                                                                       \
    case constant:                                                                                 \
        fold_strip(constant, strip, x, shift, NULL, out_totals);                                   \
        break;

    switch (fold) {
        SPECIALISE(FOLD_SUM)
        SPECIALISE(FOLD_SQUARES)
        SPECIALISE(FOLD_ABS)
        SPECIALISE(FOLD_PRODUCT)
        SPECIALISE(FOLD_MAX)
        SPECIALISE(FOLD_MIN)
    case FOLD_EXP:
        exp_f32(strip, x, shift, NULL, out_totals);
    }
}

static const float *row_values(RowValues values, size_t line)
{
    return values.data ? (const float *)values.data + line * values.line_step : NULL;
}

/* An Affine for one row. */
typedef struct {
    float shift, rest, scale, offset;
    const float *weight, *bias;
} RowAffine;

SPECIALISED void affine_vector(const RowAffine *row, const float *x, float *y, size_t i, size_t n)
{
    vf32 v = (lanes_load_f32(x + i, n) - row->shift - row->rest) * row->scale + row->offset;

    if (row->weight)
        v *= lanes_load_f32(row->weight + i, n);
    if (row->bias)
        v += lanes_load_f32(row->bias + i, n);
    lanes_store_f32(y + i, v, n);
}

static void affine_rows(const Strip *strip, const float *x, const Affine *affine, float *y)
{
    const size_t length = strip->length;

    for (size_t j = 0; j < strip->n_lines; j++) {
        size_t at = strip_at(strip, j, 0);
        RowAffine row = {
            .shift = affine->shift ? (float)affine->shift[j] : 0,
            .rest = affine->shift ? shift_rest(affine->shift[j]) : 0,
            .scale = affine->scale ? (float)affine->scale[j] : 1,
            .offset = affine->offset ? (float)affine->offset[j] : 0,
            .weight = row_values(affine->weight, j),
            .bias = row_values(affine->bias, j),
        };

        EACH_VECTOR(i, n, length, affine_vector(&row, x + at, y + at, i, n));
    }
}

static void affine_columns(const Strip *strip, const float *x, const Affine *affine, float *y)
{
    const size_t n = strip->n_lines;
    Columns high, rest, scale, offset;

    columns_fill_shift(&high, &rest, n, affine->shift);
    columns_fill(&scale, n, affine->scale, 1);
    columns_fill(&offset, n, affine->offset, 0);
    for (size_t i = 0, at = strip->offset; i < strip->length; i++, at += strip->step) {
#pragma GCC unroll 1
        for (size_t j = 0, k = 0; j < n; j += VF32_LANES, k++) {
            size_t n_lanes = MIN(n - j, VF32_LANES);
            vf32 v = lanes_load_f32(x + at + j, n_lanes) - high.vectors[k] - rest.vectors[k];

            lanes_store_f32(y + at + j, v * scale.vectors[k] + offset.vectors[k], n_lanes);
        }
    }
}

static void affine_f32(const Strip *strip, const void *x, const Affine *affine, void *y)
{
    (strip->step == 1 ? affine_rows : affine_columns)(strip, x, affine, y);
}

const FoldKernels ISA_NAME(fold_kernels_f32) = {fold_f32, exp_f32, affine_f32};
