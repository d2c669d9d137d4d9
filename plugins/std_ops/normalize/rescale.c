/* The normalisations without learnt parameters: LpNormalization, LRN and
 * MeanVarianceNormalization. */
#include "common/lower.h"
#include "std_ops/normalize/normalize.h"

static TenonStatus lp_norm_infer_types(TenonCall *call)
{
    int64_t p = tenon_attr(call, "p")->i;

    if (p != 1 && p != 2)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "p must be 1 or 2, but is %" PRId64, p);
    return TENON_OK;
}

static void lp_norm_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const TenonTensor *x = tenon_input(call, 0);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    const bool is_euclidean = tenon_attr(call, "p")->i == 2;
    double scale[STRIP_MAX_LINES];

    (void)worker;
    kernels->fold(is_euclidean ? FOLD_SQUARES : FOLD_ABS, strip, x->data, NULL, scale);
    for (size_t j = 0; j < strip->n_lines; j++)
        if (scale[j] != 0)
            scale[j] = 1 / (is_euclidean ? sqrt(scale[j]) : scale[j]);
    kernels->affine(strip, x->data, &(Affine){.scale = scale}, tenon_output(call, 0)->data);
}

static TenonStatus lp_norm_run(TenonCall *call)
{
    Lines lines;

    TENON_TRY(lines_of_axis(call, &lines));
    return lines_visit(call, lines, lp_norm_strip);
}

static const TenonOp lp_norm = {
    TENON_OP_INIT,
    .name = "LpNormalization",
    .attributes = "axis: int = -1, p: int = 2",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer_types = lp_norm_infer_types,
    .infer = lines_infer_like_input,
    .run = lp_norm_run,
    .expand = lower_widen,
};

static TenonStatus lrn_infer(TenonCall *call)
{
    int64_t size = tenon_attr(call, "size")->i;

    if (size < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "size must be positive, but is %" PRId64,
                          size);
    TENON_TRY(normalize_require_channels(call));
    return tenon_infer_like_input(call);
}

static TenonStatus lrn_prepare(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    double n_summed = fmin((double)tenon_attr(call, "size")->i, (double)x->dims[1]);

    call->n_flops = 2 * n_summed * (double)x->n_elements;
    return TENON_OK;
}

/* Nearly every model has this exponent, and two roots are far cheaper than a power. */
static double inverse_power(double base, double exponent)
{
    return exponent == 0.75 ? 1 / sqrt(base * sqrt(base)) : pow(base, -exponent);
}

static void lrn_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const TenonTensor *x = tenon_input(call, 0);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    const size_t size = tenon_attr(call, "size")->i;
    const double alpha = tenon_attr(call, "alpha")->f / (double)size;
    const double beta = tenon_attr(call, "beta")->f, bias = tenon_attr(call, "bias")->f;
    double scale[STRIP_MAX_LINES];

    (void)worker;
    for (size_t c = 0; c < strip->length; c++) {
        size_t first = c - MIN(c, (size - 1) / 2), end = MIN(c + size / 2 + 1, strip->length);
        Strip window = strip_part(*strip, first, end - first), channel = strip_part(*strip, c, 1);

        if (c % 1024 == 1023 && tenon_check_cancelled(call) != TENON_OK)
            return;
        kernels->fold(FOLD_SQUARES, &window, x->data, NULL, scale);
        for (size_t j = 0; j < strip->n_lines; j++)
            scale[j] = inverse_power(bias + alpha * scale[j], beta);
        kernels->affine(&channel, x->data, &(Affine){.scale = scale}, tenon_output(call, 0)->data);
    }
}

static TenonStatus lrn_run(TenonCall *call)
{
    TENON_TRY(lines_visit(call, lines_along(tenon_input(call, 0), 1, 2), lrn_strip));
    return tenon_check_cancelled(call);
}

static const TenonOp lrn = {
    TENON_OP_INIT,
    .name = "LRN",
    .attributes = "size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = lrn_infer,
    .prepare = lrn_prepare,
    .run = lrn_run,
    .expand = lower_widen,
};

static TenonStatus mean_variance_expand(TenonCall *call, TenonGraph *patch)
{
    TenonStatus status = lower_widen(call, patch);

    if (status != TENON_DECLINED)
        return status;

    const TenonAttr *listed = tenon_attr(call, "axes");
    TenonOperand *x = call->node->inputs[0];
    TenonOperand *axes = lower_ints(patch, listed->n_values, listed->ints);
    TenonOperand *deviation = APPLY(patch, "Sub", x, APPLY(patch, "ReduceMean", x, axes));
    TenonOperand *squares = APPLY(patch, "Mul", deviation, deviation);
    TenonOperand *spread = APPLY(patch, "Sqrt", APPLY(patch, "ReduceMean", squares, axes));
    TenonOperand *divisor = APPLY(patch, "Add", spread, lower_scalar(patch, x->type->dtype, 1e-9));

    return lower_to(call, patch, APPLY(patch, "Div", deviation, divisor));
}

static const TenonOp mean_variance_norm = {
    TENON_OP_INIT,
    .name = "MeanVarianceNormalization",
    .since = 9,
    .attributes = "axes: ints = [0 2 3]",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .expand = mean_variance_expand,
};

const TenonOp *const rescale_ops[] = {&lp_norm, &lrn, &mean_variance_norm, NULL};
