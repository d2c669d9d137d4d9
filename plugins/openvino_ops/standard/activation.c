/* Activations, softmax and the normalisations that ONNX has too. */
#include <math.h>

#include "common/convert.h"
#include "openvino_ops/standard/standard.h"

/* @opcode on input 0, with the node's further inputs as the float attributes @names. NULL unless
 * they are constants that a float holds; only then does the activation fuse into a product. */
static TenonOperand *with_parameters(const TenonCall *call, TenonGraph *patch, const char *opcode,
                                     size_t n_names, const char *const *names)
{
    double values[2];

    for (size_t i = 0; i < n_names; i++)
        if (!tenon_dtype_in(call->inputs[0]->dtype, TENON_FLOATS) ||
            !input_is_number(call, 1 + i, &values[i]) || (float)values[i] != values[i])
            return NULL;

    TenonOperand *y = APPLY(patch, opcode, call->node->inputs[0]);

    for (size_t i = 0; i < n_names; i++)
        tenon_node_set_float(y->producer, names[i], (float)values[i]);
    return y;
}

#define WITH_PARAMETERS(call, patch, opcode, ...)                                                  \
    with_parameters(call, patch, opcode, LIST(const char *, __VA_ARGS__))

/* Input @index, which must have one element, as a scalar of the type of input 0. */
static TenonOperand *parameter(const TenonCall *call, TenonGraph *patch, size_t index)
{
    return lower_as_scalar(patch, input_as(call, patch, index, call->inputs[0]->dtype));
}

static TenonOperand *number(const TenonCall *call, TenonGraph *patch, double value)
{
    return lower_scalar(patch, call->inputs[0]->dtype, value);
}

static TenonStatus hard_sigmoid_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = WITH_PARAMETERS(call, patch, "HardSigmoid", "alpha", "beta");

    if (y)
        return lower_to(call, patch, y);
    y = APPLY(patch, "Mul", call->node->inputs[0], parameter(call, patch, 1));
    y = APPLY(patch, "Add", y, parameter(call, patch, 2));
    y = APPLY(patch, "Clip", y, number(call, patch, 0), number(call, patch, 1));
    return lower_to(call, patch, y);
}

static TenonStatus h_sigmoid_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = APPLY(patch, "HardSigmoid", call->node->inputs[0]);

    tenon_node_set_float(y->producer, "alpha", 1.0F / 6);
    return lower_to(call, patch, y);
}

static TenonStatus selu_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = WITH_PARAMETERS(call, patch, "Selu", "alpha", "gamma");

    if (y)
        return lower_to(call, patch, y);
    y = APPLY(patch, "PRelu", APPLY(patch, "Elu", call->node->inputs[0]),
              parameter(call, patch, 1));
    return lower_to(call, patch, APPLY(patch, "Mul", y, parameter(call, patch, 2)));
}

static TenonStatus swish_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    TenonOperand *y = tenon_input(call, 1) ? WITH_PARAMETERS(call, patch, "Swish", "alpha")
                                           : APPLY(patch, "Swish", x);

    if (y)
        return lower_to(call, patch, y);
    y = APPLY(patch, "Sigmoid", APPLY(patch, "Mul", x, parameter(call, patch, 1)));
    return lower_to(call, patch, APPLY(patch, "Mul", x, y));
}

/* A vector as long as axis 1 has a slope for each channel. Any other broadcasts as in NumPy. */
static TenonStatus prelu_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *x = call->inputs[0], *slopes = call->inputs[1];
    TenonOperand *y = slopes->rank <= MAX(x->rank, 1) && x->rank != 0
                          ? WITH_PARAMETERS(call, patch, "LeakyRelu", "alpha")
                          : NULL;

    if (y)
        return lower_to(call, patch, y);
    TENON_TRY(require_known_rank(call, 1, "the slope"));
    if (slopes->rank == 1)
        TENON_TRY(require_known_rank(call, 0, "the data"));

    TenonOperand *slope = input_as(call, patch, 1, x->dtype);
    int64_t dims[TENON_MAX_RANK] = {-1};

    if (slopes->rank == 1 && x->rank > 2 && dims_agree(slopes->dims[0], x->dims[1])) {
        for (int axis = 1; axis < x->rank - 1; axis++)
            dims[axis] = 1;

        TenonOperand *shape = lower_ints(patch, (size_t)x->rank - 1, dims);

        if (slopes->dims[0] < 0 || x->dims[1] < 0) {
            TenonOperand *is_per_channel =
                APPLY(patch, "Equal", dim_of(patch, call->node->inputs[1], 0),
                      dim_of(patch, call->node->inputs[0], 1));

            dims[0] = 1;
            dims[x->rank - 2] = -1;
            shape = APPLY(patch, "Where", is_per_channel, shape,
                          lower_ints(patch, (size_t)x->rank - 1, dims));
        }
        slope = APPLY(patch, "Reshape", slope, shape);
    }
    return lower_to(call, patch, APPLY(patch, "PRelu", call->node->inputs[0], slope));
}

static TenonStatus gelu_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y = APPLY(patch, "Gelu", call->node->inputs[0]);

    if (tenon_attr(call, "approximation_mode")->i != 0)
        tenon_node_set_string(y->producer, "approximate", "tanh");
    return lower_to(call, patch, y);
}

/* Integers keep within the bounds, so those round inwards. */
static TenonStatus clamp_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = call->inputs[0]->dtype;
    double low = tenon_attr(call, "min")->f, high = tenon_attr(call, "max")->f, least, most;

    if (!(low <= high))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "min is %g and max is %g", low, high);
    if (tenon_dtype_in(dtype, TENON_INTEGERS)) {
        convert_range(dtype, &least, &most);
        /* The largest 64-bit integers round up to doubles that are out of their range. */
        most = most > 0x1p53 ? nextafter(most, 0) : most;
        return lower_to(call, patch,
                        APPLY(patch, "Clip", call->node->inputs[0],
                              low <= least ? NULL : number(call, patch, MIN(ceil(low), most)),
                              high >= most ? NULL : number(call, patch, MAX(floor(high), least))));
    }
    return lower_to(call, patch,
                    APPLY(patch, "Clip", call->node->inputs[0], number(call, patch, low),
                          number(call, patch, high)));
}

#define ACTIVATION(type, lowering, ...) LAYER(type, lowering, .dtypes = TENON_FLOATS, __VA_ARGS__)
#define BATCH_NORM(inputs, order, ...)                                                             \
    ACTIVATION("BatchNormInference", twin_expand,                                                  \
               .signature = inputs ", mean: T, variance: T -> y: T",                               \
               .attributes = "epsilon: float",                                                     \
               TWIN("BatchNormalization", order, .attrs = {{"epsilon"}}), __VA_ARGS__)

const TenonOp *const standard_activation_ops[] = {
    LAYER("Relu", twin_expand, .dtypes = TENON_NUMBERS, TWIN("Relu")),
    LAYER("Clamp", clamp_expand, .dtypes = TENON_NUMBERS, .attributes = "min: float, max: float"),
    LAYER("PRelu", prelu_expand, .dtypes = TENON_NUMBERS,
          .signature = "x: T, slope: numbers -> y: T"),
    ACTIVATION("Elu", twin_expand, .attributes = "alpha: float", TWIN("Elu", .attrs = {{"alpha"}})),
    ACTIVATION("Gelu", gelu_expand, .attributes = "approximation_mode: erf|tanh = erf"),
    ACTIVATION("HardSigmoid", hard_sigmoid_expand,
               .signature = "x: T, alpha: floats, beta: floats -> y: T"),
    ACTIVATION("HSigmoid", h_sigmoid_expand),
    ACTIVATION("HSwish", twin_expand, TWIN("HardSwish")),
    ACTIVATION("Mish", twin_expand, TWIN("Mish")),
    ACTIVATION("Selu", selu_expand, .signature = "x: T, alpha: floats, lambda: floats -> y: T"),
    ACTIVATION("SoftPlus", twin_expand, TWIN("Softplus")),
    ACTIVATION("SoftSign", twin_expand, TWIN("Softsign")),
    ACTIVATION("Swish", swish_expand, .signature = "x: T, beta?: floats -> y: T"),
    ACTIVATION("Softmax", twin_expand, .attributes = "axis: int = 1",
               TWIN("Softmax", .attrs = {{"axis"}})),
    ACTIVATION("LogSoftmax", twin_expand, .attributes = "axis: int = 1",
               TWIN("LogSoftmax", .attrs = {{"axis"}})),
    BATCH_NORM("gamma: T, beta: T, x: T", "20134", .until = 4),
    BATCH_NORM("x: T, gamma: T, beta: T", NULL, .since = 5),
    ACTIVATION("GroupNormalization", twin_expand, .signature = "x: T, scale: T, bias: T -> y: T",
               .attributes = "num_groups: int, epsilon: float",
               TWIN("GroupNormalization", .attrs = {{"num_groups"}, {"epsilon"}})),
    NULL,
};
