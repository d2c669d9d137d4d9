/* The passes over a strip from which reductions, Softmax and normalisations are composed.
 *
 * A value for each line is passed as an array of doubles, whatever the elements' type, so that an
 * operator is written once for float32 and float64. Nothing here can fail. Any thread. */
#pragma once

#include <math.h>

#include "common/simd/isa.h"
#include "std_ops/reduce/lines.h"

/* What to make of a line. MAX and MIN yield NaN if the line holds one. */
typedef enum {
    FOLD_SUM,     /* of x - shift */
    FOLD_SQUARES, /* of (x - shift)^2 */
    FOLD_EXP,     /* of e^(x - shift) */
    FOLD_ABS,     /* of |x| */
    FOLD_PRODUCT,
    FOLD_MAX,
    FOLD_MIN
} Fold;

/* One value for each element of a strip of rows: row j finds its own at @data[j * @line_step]. */
typedef struct {
    const void *data;
    size_t line_step;
} RowValues;

/* y = ((x - shift) * scale + offset) * weight + bias. Each part that is NULL is left out. */
typedef struct {
    const double *shift, *scale, *offset;
    RowValues weight, bias;
} Affine;

/* @x and @y are whole tensors, and may be the same one. */
typedef struct {
    /* @shift may be NULL. For SUM and EXP it must hold values that the element type has. */
    void (*fold)(Fold fold, const Strip *strip, const void *x, const double *shift,
                 double *out_totals);
    /* FOLD_EXP that also keeps the terms, in @y. */
    void (*exp)(const Strip *strip, const void *x, const double *shift, void *y,
                double *out_totals);
    void (*affine)(const Strip *strip, const void *x, const Affine *affine, void *y);
} FoldKernels;

ISA_DECLARE(FoldKernels, fold_kernels_f32)
extern const FoldKernels fold_kernels_f64;

/* @dtype is float32 or float64. */
static inline const FoldKernels *fold_kernels(const TenonCall *call, TenonDType dtype)
{
    return dtype == TENON_F32 ? fold_kernels_f32(call->isa) : &fold_kernels_f64;
}

/* The fold of an empty line. */
static inline double fold_identity(Fold fold)
{
    return fold == FOLD_MAX ? -INFINITY : fold == FOLD_MIN ? INFINITY : fold == FOLD_PRODUCT;
}

/* The fold of a line, from the folds of two parts of it. */
static inline double fold_merge(Fold fold, double a, double b)
{
    switch (fold) {
    case FOLD_PRODUCT:
        return a * b;
    case FOLD_MAX:
        return b > a || isnan(b) ? b : a;
    case FOLD_MIN:
        return b < a || isnan(b) ? b : a;
    default:
        return a + b;
    }
}
