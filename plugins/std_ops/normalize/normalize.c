/* The steps that several normalisations share. */
#include "std_ops/normalize/normalize.h"

#include "common/lower.h"

TenonStatus normalize_unify_types(TenonCall *call, TenonGraph *patch)
{
    TenonDType wide = TENON_F32;

    for (size_t i = 0; i < call->n_inputs; i++)
        if (call->inputs[i] && call->inputs[i]->dtype == TENON_F64)
            wide = TENON_F64;
    return lower_retyped(call, patch, TENON_FLOATS & ~TENON_DTYPES(wide), wide);
}

void normalize_moments(const TenonCall *call, const Strip *strip, double epsilon, double *out_means,
                       double *out_scales)
{
    const TenonTensor *x = tenon_input(call, 0);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    const double length = (double)strip->length;
    double sums[STRIP_MAX_LINES];

    if (out_means) {
        /* Differences from the first element are as small as the deviations, and sum as well. */
        for (size_t j = 0; j < strip->n_lines; j++)
            out_means[j] = length > 0 ? element_read(x->dtype, x->data, strip_at(strip, j, 0)) : 0;
        kernels->fold(FOLD_SUM, strip, x->data, out_means, sums);
        for (size_t j = 0; j < strip->n_lines; j++)
            out_means[j] += sums[j] / length;
    }
    kernels->fold(FOLD_SQUARES, strip, x->data, out_means, sums);
    for (size_t j = 0; j < strip->n_lines; j++)
        out_scales[j] = 1 / sqrt(sums[j] / length + epsilon);
}

TenonStatus normalize_require_channels(const TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);

    if (x->rank < 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "X (input 0) must have a batch and a channel axis, but is %s",
                          tenon_describe(call, x));
    return TENON_OK;
}
