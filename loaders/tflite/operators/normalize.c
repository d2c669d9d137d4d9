/* Softmax and the norms. */
#include "operator.h"

static TenonStatus softmax(Op *op)
{
    const TenonAttr *beta = option(op, "beta");
    TenonOperand *x = real(op, 0);

    if (beta->kind && beta->f != 1)
        x = NODE("Mul", x, scalar(op, real_dtype(op->inputs[0]), beta->f));
    return put_real(op, 0, NODE(op->opcode, x));
}

static TenonStatus l2_normalization(Op *op)
{
    TenonOperand *x = real(op, 0), *floor = scalar(op, real_dtype(op->inputs[0]), 1e-6);

    return put_activated(op, NODE("Div", x, NODE("Max", NODE("ReduceL2", x, VECTOR(-1)), floor)));
}

/* Each pixel is an image of its own, whose channels are first as well as last. */
static TenonStatus local_response_normalization(Op *op)
{
    int64_t size = 2 * option(op, "radius")->i + 1;
    TenonOperand *x = real(op, 0), *pixels = with_int(NODE("Flatten", x), "axis", -1);
    TenonOperand *y = with_int(NODE("LRN", NODE("Unsqueeze", pixels, VECTOR(2, 3))), "size", size);

    with_float(y, "alpha", option(op, "alpha")->f * (float)size);
    with_float(with_float(y, "beta", option(op, "beta")->f), "bias", option(op, "bias")->f);
    return put_real(op, 0, lower_reshape(op->graph, y, NODE("Shape", x)));
}

static TenonOperand *with_epsilon(const Op *op, TenonOperand *y, float fallback)
{
    float epsilon = option(op, "epsilon")->f;

    return with_float(y, "epsilon", epsilon != 0 ? epsilon : fallback);
}

/* Input @index as a vector with an item for each channel; files may give one for all. */
static TenonOperand *per_channel(const Op *op, size_t index)
{
    const Tensor *x = op->inputs[0];
    TenonOperand *vector = NODE("Reshape", real(op, index), VECTOR(-1));

    if (x->rank > 0 && x->dims[x->rank - 1] >= 0)
        return NODE("Expand", vector, VECTOR(x->dims[x->rank - 1]));
    return NODE("Expand", vector, dims(op, raw(op, 0), -1, INT64_MAX));
}

static TenonStatus instance_norm(Op *op)
{
    TENON_TRY(require_input_rank(op, 0, 4));

    TenonOperand *y = NODE("InstanceNormalization", channels_first(op, real(op, 0), 4),
                           per_channel(op, 1), per_channel(op, 2));

    return put_activated(op, channels_last(op, with_epsilon(op, y, 1e-5F), 4));
}

static TenonStatus rms_norm(Op *op)
{
    TenonOperand *y = NODE("RMSNormalization", real(op, 0), per_channel(op, 1));

    return put_real(op, 0, with_epsilon(op, y, 1e-6F));
}

/* In training, which is TensorFlow's default, the batch gives the mean and the variance. */
static TenonStatus fused_batch_norm(Op *op)
{
    const TenonAttr *format = option(op, "data_format"), *trains = option(op, "is_training");
    bool is_last = !format->s || !g_str_has_prefix(format->s, "NC");
    TenonOperand *x = real(op, 0), *mean = real(op, 3), *variance = real(op, 4);

    TENON_TRY(require_input_rank(op, 0, 4));
    x = is_last ? channels_first(op, x, 4) : x;
    if (!trains->kind || trains->i) {
        TenonOperand *axes = VECTOR(0, 2, 3), *center = NODE("ReduceMean", x, axes);
        TenonOperand *away = NODE("Sub", x, center);

        mean = NODE("Squeeze", center, axes);
        variance = with_int(NODE("ReduceMean", NODE("Mul", away, away), axes), "keepdims", 0);
    }

    TenonOperand *y = NODE("BatchNormalization", x, real(op, 1), real(op, 2), mean, variance);

    with_float(y, "epsilon", option(op, "epsilon")->kind ? option(op, "epsilon")->f : 1e-4F);
    return put_real(op, 0, is_last ? channels_last(op, y, 4) : y);
}

const Lowering normalize_lowerings[] = {
    {"FusedBatchNormV3", 3, 1, fused_batch_norm},
    {"INSTANCE_NORM", 3, 1, instance_norm, .options = OPTIONS(254, {"epsilon", FLOAT}, ACTIVATION)},
    {"L2_NORMALIZATION", 1, 1, l2_normalization, .options = OPTIONS(12, ACTIVATION)},
    {"LOCAL_RESPONSE_NORMALIZATION", 1, 1, local_response_normalization,
     .options = OPTIONS(13, {"radius", INT}, {"bias", FLOAT}, {"alpha", FLOAT}, {"beta", FLOAT})},
    {"LOG_SOFTMAX", 1, 1, softmax, "LogSoftmax"},
    {"RMS_NORM", 2, 1, rms_norm, .options = OPTIONS(250, {"epsilon", FLOAT})},
    {"SOFTMAX", 1, 1, softmax, "Softmax", OPTIONS(9, {"beta", FLOAT})},
    {NULL},
};
