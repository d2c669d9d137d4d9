/* LayerNormalization, and RMSNormalization, which is the same without the mean. */
#include "common/broadcast.h"
#include "common/shape.h"
#include "std_ops/normalize/normalize.h"

enum { IN_X, IN_SCALE, IN_BIAS, N_INPUTS };
enum { OUT_Y, OUT_MEAN, OUT_INV_STD_DEV, N_OUTPUTS };

/* How the rows find their scale or bias. One that is not a whole row for all, or one for each, is
 * first spread out to that in scratch. */
typedef struct {
    size_t line_step;
    bool is_spread;
    size_t scratch_offset;
    Broadcast walk;
} Parameter;

typedef struct {
    Lines lines;
    double epsilon;
    Parameter parameters[N_INPUTS];
} Plan;

static TenonStatus layer_norm_infer_types(TenonCall *call)
{
    int64_t stash_type = tenon_attr(call, "stash_type")->i;

    TENON_TRY(tenon_set_dtype(call, OUT_MEAN, stash_type));
    return tenon_set_dtype(call, OUT_INV_STD_DEV, stash_type);
}

static TenonStatus require_broadcast_to_x(const TenonCall *call, size_t index, const char *what)
{
    const TenonTensor *x = tenon_input(call, IN_X), *values = tenon_input(call, index);
    bool fits = !values || values->rank <= x->rank;

    for (int i = 1; values && fits && i <= values->rank; i++) {
        int64_t dim = values->dims[values->rank - i];

        fits = dim == 1 || dims_agree(dim, x->dims[x->rank - i]);
    }
    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s (input %zu) is %s, which does not broadcast to %s", what, index,
                          tenon_describe(call, values), tenon_describe(call, x));
    return TENON_OK;
}

static TenonStatus layer_norm_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, IN_X);
    int64_t dims[TENON_MAX_RANK];
    int axis;

    TENON_TRY(axis_read(call, &axis));
    TENON_TRY(require_broadcast_to_x(call, IN_SCALE, "scale"));
    TENON_TRY(require_broadcast_to_x(call, IN_BIAS, "B"));
    for (int i = 0; i < x->rank; i++)
        dims[i] = i < axis ? x->dims[i] : 1;
    for (size_t i = OUT_MEAN; i < N_OUTPUTS; i++)
        TENON_TRY(tenon_set_shape(call, i, x->rank, dims));
    return tenon_infer_like_input(call);
}

static TenonStatus parameter_prepare(TenonCall *call, const TenonTensor *values, int axis,
                                     Parameter *out_parameter)
{
    TenonTensor spread = *tenon_input(call, IN_X);
    int n_leading = MAX(values->rank - (spread.rank - axis), 0);
    bool varies_by_row = dims_product(values->dims, 0, n_leading) != 1;
    size_t length = dims_product(spread.dims, axis, spread.rank);
    int64_t dims[TENON_MAX_RANK];

    for (int i = 0; i < spread.rank; i++)
        dims[i] = i < axis && !varies_by_row ? 1 : spread.dims[i];
    spread.dims = dims;
    spread.n_elements = dims_product(dims, 0, spread.rank);
    out_parameter->line_step = varies_by_row ? length : 0;
    out_parameter->is_spread = values->n_elements < spread.n_elements;
    if (!out_parameter->is_spread)
        return TENON_OK;
    broadcast_plan(&spread, 1, &values, &out_parameter->walk);
    return tenon_reserve_scratch(call, spread.n_elements, tenon_dtype_size(values->dtype),
                                 &out_parameter->scratch_offset);
}

static TenonStatus layer_norm_prepare(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, IN_X);
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);
    int axis;

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(axis_read(call, &axis));
    plan->lines = lines_along(x, axis, x->rank);
    plan->epsilon = tenon_attr(call, "epsilon")->f;
    for (size_t i = IN_SCALE; i < N_INPUTS; i++)
        if (tenon_input(call, i))
            TENON_TRY(parameter_prepare(call, tenon_input(call, i), axis, &plan->parameters[i]));
    call->plan = plan;
    return TENON_OK;
}

typedef struct {
    const TenonTensor *from;
    void *to;
} Spread;

static TenonStatus spread_run(const void *context, const BroadcastRun *run)
{
    const Spread *spread = context;

    for (size_t k = 0, at = run->at[0]; k < run->n; k++, at += run->step[0]) {
        if (spread->from->dtype == TENON_F32)
            ((float *)spread->to)[run->output + k] = ((const float *)spread->from->data)[at];
        else
            ((double *)spread->to)[run->output + k] = ((const double *)spread->from->data)[at];
    }
    return TENON_OK;
}

static RowValues parameter_rows(const TenonCall *call, size_t input, const Strip *strip)
{
    const Parameter *parameter = &((const Plan *)call->plan)->parameters[input];
    const TenonTensor *values = tenon_input(call, input);

    if (!values)
        return (RowValues){0};

    const char *data =
        parameter->is_spread ? tenon_scratch(call, parameter->scratch_offset) : values->data;
    size_t first = strip->first_line * parameter->line_step;

    return (RowValues){data + first * tenon_dtype_size(values->dtype), parameter->line_step};
}

static void statistic_write(const TenonTensor *output, const Strip *strip, const double *values)
{
    if (output)
        convert_from_doubles(output->dtype, output->data, strip->first_line, strip->n_lines, values,
                             (ConvertMode){0});
}

static void layer_norm_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const Plan *plan = call->plan;
    const TenonTensor *x = tenon_input(call, IN_X);
    const FoldKernels *kernels = fold_kernels(call, x->dtype);
    double means[STRIP_MAX_LINES], scales[STRIP_MAX_LINES];
    double *centres = *(const bool *)call->op->data ? means : NULL;
    Affine affine = {centres, scales, .weight = parameter_rows(call, IN_SCALE, strip),
                     .bias = parameter_rows(call, IN_BIAS, strip)};

    (void)worker;
    normalize_moments(call, strip, plan->epsilon, centres, scales);
    kernels->affine(strip, x->data, &affine, tenon_output(call, OUT_Y)->data);
    statistic_write(tenon_output(call, OUT_MEAN), strip, means);
    statistic_write(tenon_output(call, OUT_INV_STD_DEV), strip, scales);
}

static TenonStatus layer_norm_run(TenonCall *call)
{
    const Plan *plan = call->plan;

    for (size_t i = IN_SCALE; i < N_INPUTS; i++) {
        const Parameter *parameter = &plan->parameters[i];

        if (parameter->is_spread) {
            Spread spread = {tenon_input(call, i), tenon_scratch(call, parameter->scratch_offset)};

            TENON_TRY(broadcast_walk(call, &parameter->walk, spread_run, &spread));
        }
    }
    return lines_visit(call, plan->lines, layer_norm_strip);
}

/* Statistics are never less precise than `stash_type` asks. ONNX Runtime serves
 * LayerNormalization before its opset 17, and models rely on that. */
#define LAYER_NORM_FIELDS(subtracts_mean)                                                          \
    .attributes = "axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1",                    \
    .dtypes = TENON_FLOATS, .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,            \
    .data = &(const bool){subtracts_mean}, .infer = layer_norm_infer,                              \
    .prepare = layer_norm_prepare, .run = layer_norm_run, .expand = normalize_unify_types

static const TenonOp layer_norm = {
    TENON_OP_INIT,
    .name = "LayerNormalization",
    .signature = "X: T, Scale: S=floats, B?: S -> Y: T, Mean?: floats, InvStdDev?: floats",
    .infer_types = layer_norm_infer_types,
    LAYER_NORM_FIELDS(true),
};

static const TenonOp rms_norm = {
    TENON_OP_INIT,
    .name = "RMSNormalization",
    .since = 23,
    .signature = "X: T, scale: V=floats -> Y: V",
    LAYER_NORM_FIELDS(false),
};

const TenonOp *const layer_norm_ops[] = {&layer_norm, &rms_norm, NULL};
