/* The passes over a strip of float64, in plain C: also the naive twins of the float32 kernels. */
#include "std_ops/reduce/fold.h"

static double term(Fold fold, double x)
{
    return fold == FOLD_SQUARES ? x * x
           : fold == FOLD_EXP   ? exp(x)
           : fold == FOLD_ABS   ? fabs(x)
                                : x;
}

static void fold_and_keep(Fold fold, const Strip *strip, const double *x, const double *shift,
                          double *terms, double *out_totals)
{
    for (size_t j = 0; j < strip->n_lines; j++)
        out_totals[j] = fold_identity(fold);
    for (size_t i = 0; i < strip->length; i++) {
        for (size_t j = 0; j < strip->n_lines; j++) {
            size_t at = strip_at(strip, j, i);
            double value = term(fold, shift ? x[at] - shift[j] : x[at]);

            if (terms)
                terms[at] = value;
            out_totals[j] = fold_merge(fold, out_totals[j], value);
        }
    }
}

static void fold_f64(Fold fold, const Strip *strip, const void *x, const double *shift,
                     double *out_totals)
{
    fold_and_keep(fold, strip, x, shift, NULL, out_totals);
}

static void exp_f64(const Strip *strip, const void *x, const double *shift, void *y,
                    double *out_totals)
{
    fold_and_keep(FOLD_EXP, strip, x, shift, y, out_totals);
}

static void affine_f64(const Strip *strip, const void *x, const Affine *affine, void *y)
{
    const double *weight = affine->weight.data, *bias = affine->bias.data;

    for (size_t i = 0; i < strip->length; i++) {
        for (size_t j = 0; j < strip->n_lines; j++) {
            size_t at = strip_at(strip, j, i);
            double value = ((const double *)x)[at];

            if (affine->shift)
                value -= affine->shift[j];
            if (affine->scale)
                value *= affine->scale[j];
            if (affine->offset)
                value += affine->offset[j];
            if (weight)
                value *= weight[j * affine->weight.line_step + i];
            if (bias)
                value += bias[j * affine->bias.line_step + i];
            ((double *)y)[at] = value;
        }
    }
}

const FoldKernels fold_kernels_f64 = {fold_f64, exp_f64, affine_f64};
