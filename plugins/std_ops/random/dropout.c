/* Dropout, which passes its input on unless it is told to train. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/random/stream.h"

enum { DATA, RATIO, TRAINING_MODE };
enum { OUTPUT, MASK };

static TenonStatus dropout_infer_types(TenonCall *call)
{
    return tenon_set_dtype(call, MASK,
                           call->node->opset < 10 ? call->inputs[DATA]->dtype : TENON_BOOL);
}

static TenonStatus dropout_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];

    TENON_TRY(require_scalar(call, RATIO, "ratio"));
    TENON_TRY(require_scalar(call, TRAINING_MODE, "training_mode"));
    TENON_TRY(tenon_set_shape(call, OUTPUT, x->rank, x->dims));
    return tenon_set_shape(call, MASK, x->rank, x->dims);
}

/* False if the node is known not to train; in `run` that is always known. */
static bool may_train(const TenonCall *call)
{
    const TenonTensor *mode = tenon_input(call, TRAINING_MODE);

    if (call->node->opset < 7)
        return tenon_attr(call, "is_test")->i == 0;
    return mode && (!mode->data || mode->n_elements != 1 || *(const uint8_t *)mode->data);
}

/* The share of the elements to drop in this run. */
static double dropout_ratio(const TenonCall *call)
{
    const TenonTensor *ratio = tenon_input(call, RATIO);

    if (!may_train(call))
        return 0;
    return ratio ? element_read(ratio->dtype, ratio->data, 0) : tenon_attr(call, "ratio")->f;
}

static void drop(const TenonCall *call, size_t first, size_t n, double *values)
{
    const TenonTensor *x = call->inputs[DATA], *mask = tenon_output(call, MASK);
    double ratio = dropout_ratio(call), scale = 1 / (1 - ratio), inputs[CONVERT_CHUNK];

    for (size_t i = 0; i < n; i++)
        values[i] = values[i] >= ratio;
    if (mask)
        convert_from_doubles(mask->dtype, mask->data, first, n, values, (ConvertMode){0});
    convert_to_doubles(x->dtype, x->data, first, n, inputs);
    for (size_t i = 0; i < n; i++)
        values[i] *= inputs[i] * scale;
}

static TenonStatus dropout_run(TenonCall *call)
{
    double ratio = dropout_ratio(call);

    if (!(ratio >= 0 && ratio < 1))
        return tenon_fail(call, TENON_INVALID_DATA, "ratio is %g, but must be in [0, 1)", ratio);
    return stream_fill_output(call, drop);
}

static TenonStatus dropout_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *mask = tenon_output(call, MASK);
    TenonOperand *x = call->node->inputs[DATA];

    if (may_train(call))
        return TENON_DECLINED;
    lower_output(call, patch, OUTPUT, x);
    if (mask)
        lower_output(
            call, patch, MASK,
            APPLY(patch, "Expand", lower_scalar(patch, mask->dtype, 1), APPLY(patch, "Shape", x)));
    return TENON_OK;
}

static const TenonOp dropout = {
    TENON_OP_INIT,
    .name = "Dropout",
    .signature = "data: T, ratio?: floats|float8e4m3fn|float8e4m3fnuz|float8e5m2|float8e5m2fnuz, "
                 "training_mode?: bool -> output: T, mask?: tensor",
    .attributes = "ratio: float = 0.5, is_test: int = 0, seed?: int",
    .dtypes = TENON_FLOATS | FLOAT8_DTYPES,
    .traits = TENON_PARTIAL_DIMS | TENON_IN_PLACE,
    .infer_types = dropout_infer_types,
    .infer = dropout_infer,
    .run = dropout_run,
    .expand = dropout_expand,
};

const TenonOp *const dropout_ops[] = {&dropout, NULL};
