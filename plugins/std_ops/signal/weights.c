/* Tables of weights for spectra: HannWindow, HammingWindow, BlackmanWindow and MelWeightMatrix. */
#include <math.h>

#include "common/convert.h"
#include "common/shape.h"

static TenonStatus infer_output_type(TenonCall *call)
{
    return tenon_set_dtype(call, 0, tenon_attr(call, "output_datatype")->i);
}

static TenonStatus read_count(const TenonCall *call, size_t index, const char *what, int64_t least,
                              int64_t *out_count)
{
    TENON_TRY(require_scalar(call, index, what));
    *out_count = tensor_int_at(call->inputs[index], 0);
    if (*out_count < least)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "%s is %" PRId64 ", but must be at least %" PRId64, what, *out_count,
                          least);
    return TENON_OK;
}

static TenonStatus window_infer(TenonCall *call)
{
    int64_t size;

    TENON_TRY(read_count(call, 0, "size", 0, &size));
    return tenon_set_shape(call, 0, 1, &size);
}

/* The descriptor's data are the factors of cos(0), cos(x) and cos(2x). */
static TenonStatus window_run(TenonCall *call)
{
    const double *factors = call->op->data;
    const TenonTensor *y = call->outputs[0];
    size_t period = tenon_attr(call, "periodic")->i ? y->n_elements : y->n_elements - 1;

    for (size_t i = 0; i < y->n_elements; i++) {
        /* A symmetric window of one element is its peak. */
        double x = period ? 2 * M_PI * (double)i / (double)period : M_PI;

        element_write(y->dtype, y->data, i,
                      factors[0] + factors[2] * cos(2 * x) + factors[1] * cos(x));
    }
    return TENON_OK;
}

#define WINDOW_OP(opcode, ...)                                                                     \
    (&(const TenonOp){TENON_OP_INIT, .name = opcode, .since = 17,                                  \
                      .signature = "size: int32|int64 value -> output: numbers",                   \
                      .attributes = "periodic: int = 1, output_datatype: int = 1",                 \
                      .traits = TENON_PURE, .data = (const double[]){__VA_ARGS__},                 \
                      .infer_types = infer_output_type, .infer = window_infer, .run = window_run})

enum { N_BANDS, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE };

static TenonStatus mel_infer(TenonCall *call)
{
    int64_t n_bands, dft_length;

    TENON_TRY(read_count(call, N_BANDS, "num_mel_bins", 0, &n_bands));
    TENON_TRY(read_count(call, DFT_LENGTH, "dft_length", 1, &dft_length));
    TENON_TRY(require_scalar(call, LOWER_EDGE, "lower_edge_hertz"));
    TENON_TRY(require_scalar(call, UPPER_EDGE, "upper_edge_hertz"));
    return tenon_set_shape(call, 0, 2, (int64_t[]){dft_length / 2 + 1, n_bands});
}

/* The corners of the bands: equal steps in mel, that is equal factors of 700 Hz + f. */
typedef struct {
    double lower_hertz, upper_hertz, n_steps;
    double dft_length, sample_rate;
} MelScale;

static double bin_of(const MelScale *scale, double hertz)
{
    return floor((scale->dft_length + 1) * hertz / scale->sample_rate);
}

static size_t corner_bin(const MelScale *scale, size_t corner)
{
    double ratio = (700 + scale->upper_hertz) / (700 + scale->lower_hertz);
    double hertz = (700 + scale->lower_hertz) * pow(ratio, (double)corner / scale->n_steps) - 700;

    return (size_t)bin_of(scale, fmin(fmax(hertz, scale->lower_hertz), scale->upper_hertz));
}

static TenonStatus mel_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    const TenonTensor *lower = call->inputs[LOWER_EDGE], *upper = call->inputs[UPPER_EDGE];
    size_t n_bins = (size_t)y->dims[0], n_bands = (size_t)y->dims[1];
    int64_t sample_rate;

    TENON_TRY(read_count(call, SAMPLE_RATE, "sample_rate", 1, &sample_rate));

    MelScale scale = {
        .lower_hertz = element_read(lower->dtype, lower->data, 0),
        .upper_hertz = element_read(upper->dtype, upper->data, 0),
        .n_steps = (double)n_bands + 2,
        .dft_length = (double)tensor_int_at(call->inputs[DFT_LENGTH], 0),
        .sample_rate = (double)sample_rate,
    };

    if (!(scale.lower_hertz >= 0 && scale.lower_hertz <= scale.upper_hertz &&
          bin_of(&scale, scale.upper_hertz) <= (double)n_bins &&
          corner_bin(&scale, n_bands + 1) < n_bins))
        return tenon_fail(call, TENON_INVALID_DATA,
                          "%g to %g Hz is no range of a spectrum sampled at %" PRId64 " Hz",
                          scale.lower_hertz, scale.upper_hertz, sample_rate);
    memset(y->data, 0, tenon_tensor_n_bytes(y));
    for (size_t band = 0; band < n_bands; band++) {
        size_t low = corner_bin(&scale, band), peak = corner_bin(&scale, band + 1);
        size_t high = corner_bin(&scale, band + 2);

        for (size_t bin = low; bin <= high; bin++)
            element_write(y->dtype, y->data, bin * n_bands + band,
                          bin < peak   ? (double)(bin - low) / (double)(peak - low)
                          : bin > peak ? (double)(high - bin) / (double)(high - peak)
                                       : 1);
    }
    return TENON_OK;
}

static const TenonOp mel_weight_matrix = {
    TENON_OP_INIT,
    .name = "MelWeightMatrix",
    .since = 17,
    .signature = "num_mel_bins: int32|int64 value, dft_length: int32|int64 value, "
                 "sample_rate: int32|int64, lower_edge_hertz: floats, upper_edge_hertz: floats "
                 "-> output: numbers",
    .attributes = "output_datatype: int = 1",
    .traits = TENON_PURE,
    .infer_types = infer_output_type,
    .infer = mel_infer,
    .run = mel_run,
};

const TenonOp *const spectrum_weight_ops[] = {
    WINDOW_OP("HannWindow", 0.5, -0.5, 0),
    WINDOW_OP("HammingWindow", 25.0 / 46, -21.0 / 46, 0),
    WINDOW_OP("BlackmanWindow", 0.42, -0.5, 0.08),
    &mel_weight_matrix,
    NULL,
};
