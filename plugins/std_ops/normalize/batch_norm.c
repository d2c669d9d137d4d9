/* BatchNormalization. Training expands to the batch's statistics and the inference form, so the
 * nodes that rules see have one output and use the statistics that they are given. */
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/normalize/normalize.h"

enum { IN_X, IN_SCALE, IN_BIAS, IN_MEAN, IN_VARIANCE, N_INPUTS };
enum { OUT_Y, OUT_RUNNING_MEAN, OUT_RUNNING_VARIANCE, OUT_MEAN, OUT_VARIANCE, N_OUTPUTS };

typedef struct {
    Lines lines; /* line j has the parameters at j % n_channels */
    size_t n_channels;
    double epsilon;
} Plan;

static bool has_statistics_outputs(const TenonCall *call)
{
    for (size_t i = OUT_RUNNING_MEAN; i < N_OUTPUTS; i++)
        if (tenon_output(call, i))
            return true;
    return false;
}

static bool is_training(const TenonCall *call)
{
    if (call->node->opset < 7)
        return !tenon_attr(call, "is_test")->i;
    if (call->node->opset < 14)
        return has_statistics_outputs(call);
    return tenon_attr(call, "training_mode")->i;
}

static TenonStatus batch_norm_infer_types(TenonCall *call)
{
    if (!is_training(call) && has_statistics_outputs(call))
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "the node has %zu outputs, but outside training there is only one",
                          call->n_outputs);
    return TENON_OK;
}

/* Parameters span the channel axis, or without `spatial` all axes from it to the one returned.
 * Before opset 7 they span the channel axis all the same. */
static int parameter_axes_end(const TenonCall *call)
{
    int rank = tenon_input(call, IN_X)->rank;
    bool is_spatial = tenon_attr(call, "spatial")->i ||
                      (call->node->opset < 7 && tenon_input(call, IN_SCALE)->rank == 1);

    return is_spatial ? MIN(rank, 2) : rank;
}

static TenonStatus batch_norm_infer(TenonCall *call)
{
    static const char *const names[] = {"X", "scale", "B", "mean", "var"};
    const TenonTensor *x = tenon_input(call, IN_X);

    if (x->rank == 0)
        return normalize_require_channels(call);

    /* A vector is a batch with one channel. */
    int rank = MAX(parameter_axes_end(call) - 1, 1);
    const int64_t one = 1, *dims = x->rank > 1 ? x->dims + 1 : &one;

    for (size_t i = IN_SCALE; i < N_INPUTS; i++)
        TENON_TRY(require_shape(call, i, names[i], rank, dims));
    for (size_t i = OUT_RUNNING_MEAN; i < N_OUTPUTS; i++)
        TENON_TRY(tenon_set_shape(call, i, rank, dims));
    return tenon_infer_like_input(call);
}

static TenonStatus batch_norm_prepare(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, IN_X);
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->n_channels = tenon_input(call, IN_SCALE)->n_elements;
    plan->epsilon = tenon_attr(call, "epsilon")->f;
    plan->lines = lines_along(x, parameter_axes_end(call), x->rank);
    if (plan->lines.length == 1)
        plan->lines = lines_along(x, 0, 1);
    call->plan = plan;
    return TENON_OK;
}

static double parameter(const TenonCall *call, size_t input, size_t channel)
{
    const TenonTensor *values = tenon_input(call, input);

    return element_read(values->dtype, values->data, channel);
}

static void batch_norm_strip(const TenonCall *call, const Strip *strip, size_t worker)
{
    const Plan *plan = call->plan;
    const TenonTensor *x = tenon_input(call, IN_X);
    double shift[STRIP_MAX_LINES], scale[STRIP_MAX_LINES], offset[STRIP_MAX_LINES];

    (void)worker;
    for (size_t j = 0; j < strip->n_lines; j++) {
        size_t channel = (strip->first_line + j) % plan->n_channels;

        shift[j] = parameter(call, IN_MEAN, channel);
        scale[j] = parameter(call, IN_SCALE, channel) /
                   sqrt(parameter(call, IN_VARIANCE, channel) + plan->epsilon);
        offset[j] = parameter(call, IN_BIAS, channel);
    }
    fold_kernels(call, x->dtype)
        ->affine(strip, x->data, &(Affine){shift, scale, offset}, tenon_output(call, OUT_Y)->data);
}

static TenonStatus batch_norm_run(TenonCall *call)
{
    return lines_visit(call, ((const Plan *)call->plan)->lines, batch_norm_strip);
}

/* The axes that the statistics are taken over, for an input of any rank. */
static TenonOperand *lower_batch_axes(const TenonCall *call, TenonGraph *patch)
{
    if (!tenon_attr(call, "spatial")->i)
        return INTS(patch, 0);

    TenonOperand *rank = APPLY(patch, "Size", APPLY(patch, "Shape", call->node->inputs[IN_X]));
    TenonOperand *spatial = APPLY(patch, "Range", lower_scalar(patch, TENON_I64, 2), rank,
                                  lower_scalar(patch, TENON_I64, 1));

    return JOIN(patch, INTS(patch, 0), spatial);
}

static TenonOperand *lower_running(const TenonCall *call, TenonGraph *patch, size_t input,
                                   TenonOperand *current)
{
    TenonDType dtype = tenon_input(call, input)->dtype;
    double momentum = tenon_attr(call, "momentum")->f;

    return APPLY(
        patch, "Add",
        APPLY(patch, "Mul", call->node->inputs[input], lower_scalar(patch, dtype, momentum)),
        APPLY(patch, "Mul", current, lower_scalar(patch, dtype, 1 - momentum)));
}

static void lower_training(const TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *axes = lower_batch_axes(call, patch);
    TenonOperand *centre = APPLY(patch, "ReduceMean", inputs[IN_X], axes);
    TenonOperand *deviation = APPLY(patch, "Sub", inputs[IN_X], centre);
    TenonOperand *squares = APPLY(patch, "Mul", deviation, deviation);
    TenonOperand *shape = APPLY(patch, "Shape", inputs[IN_MEAN]);
    TenonOperand *mean = lower_reshape(patch, centre, shape);
    TenonOperand *variance = lower_reshape(patch, APPLY(patch, "ReduceMean", squares, axes), shape);
    TenonOperand *y = APPLY(patch, "BatchNormalization", inputs[IN_X], inputs[IN_SCALE],
                            inputs[IN_BIAS], mean, variance);

    tenon_node_set_attr(y->producer, "epsilon", tenon_attr(call, "epsilon"));
    tenon_node_set_int(y->producer, "spatial", tenon_attr(call, "spatial")->i);
    lower_output(call, patch, OUT_Y, y);
    lower_output(call, patch, OUT_RUNNING_MEAN, lower_running(call, patch, IN_MEAN, mean));
    lower_output(call, patch, OUT_RUNNING_VARIANCE,
                 lower_running(call, patch, IN_VARIANCE, variance));
    lower_output(call, patch, OUT_MEAN, mean);
    lower_output(call, patch, OUT_VARIANCE, variance);
}

static TenonStatus batch_norm_expand(TenonCall *call, TenonGraph *patch)
{
    TenonStatus status = normalize_unify_types(call, patch);

    if (status != TENON_DECLINED || !is_training(call))
        return status;
    lower_training(call, patch);
    return TENON_OK;
}

static const TenonOp batch_norm = {
    TENON_OP_INIT,
    .name = "BatchNormalization",
    .signature = "X: T, scale: S=floats, B: S, mean: U=floats, var: U -> "
                 "Y: T, running_mean?: U, running_var?: U, saved_mean?: U, saved_var?: U",
    .attributes = "epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0, "
                  "spatial: int = 1, is_test: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer_types = batch_norm_infer_types,
    .infer = batch_norm_infer,
    .prepare = batch_norm_prepare,
    .run = batch_norm_run,
    .expand = batch_norm_expand,
};

const TenonOp *const batch_norm_ops[] = {&batch_norm, NULL};
