/* The activation functions: Relu, Sigmoid, Gelu and their kin. */
#include <math.h>

#include "common/lower.h"
#include "std_ops/elementwise/elementwise.h"
#include "std_ops/elementwise/unary.h"

static double unit_clamp(double x)
{
    return x < 0 ? 0 : x > 1 ? 1 : x;
}

DEFINE_FORMULA(celu, x < 0 ? alpha * expm1(x / alpha) : x)
DEFINE_FORMULA(elu, x < 0 ? alpha * expm1(x) : x)
DEFINE_FORMULA(gelu, x / 2 * erfc(-M_SQRT1_2 * x))
DEFINE_FORMULA(gelu_tanh, x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))))
DEFINE_FORMULA(hard_sigmoid, unit_clamp(beta + alpha * x))
DEFINE_FORMULA(hard_swish, unit_clamp(x / 6 + 0.5) * x)
DEFINE_FORMULA(leaky_relu, x < 0 ? alpha * x : x)
DEFINE_FORMULA(relu, x < 0 ? 0 : x)
DEFINE_FORMULA(selu, elu(x, alpha, 0) * beta)
DEFINE_FORMULA(shrink, x<-alpha ? x + beta : x> alpha ? x - beta : 0)
DEFINE_FORMULA(sigmoid, 1 / (1 + exp(-x)))
DEFINE_FORMULA(softplus, relu(x, 0, 0) + log1p(exp(-fabs(x))))
DEFINE_FORMULA(mish, tanh(softplus(x, 0, 0)) * x)
DEFINE_FORMULA(softsign, x / (1 + fabs(x)))
DEFINE_FORMULA(swish, x / (1 + exp(-alpha * x)))
DEFINE_FORMULA(thresholded_relu, x > alpha ? x : 0)

static TenonOperand *relu_lower(TenonGraph *patch, TenonOperand *x, TenonDType dtype)
{
    return APPLY(patch, "Max", x, lower_scalar(patch, dtype, 0));
}

static TenonStatus gelu_create(TenonCall *call)
{
    static const UnaryFunction forms[] = {{gelu, KERNEL_GELU}, {gelu_tanh, KERNEL_GELU_TANH}};

    return unary_bind(call, &forms[tenon_attr(call, "approximate")->i], (UnaryParams){0});
}

static const TenonOp gelu_op = {
    UNARY_OP_INIT,
    .name = "Gelu",
    .since = 20,
    .attributes = "approximate: none|tanh = none",
    .dtypes = TENON_FLOATS,
    .infer = tenon_infer_like_input,
    .create = gelu_create,
    .run = unary_run,
    .expand = lower_widen,
};

const TenonOp *const activation_ops[] = {
    UNARY_OP("Celu", 12, TENON_FLOATS, "alpha: float = 1", celu, KERNEL_CELU, "alpha"),
    UNARY_OP("Elu", 1, TENON_FLOATS, "alpha: float = 1", elu, KERNEL_ELU, "alpha"),
    &gelu_op,
    UNARY_OP("HardSigmoid", 1, TENON_FLOATS, "alpha: float = 0.2, beta: float = 0.5", hard_sigmoid,
             KERNEL_HARD_SIGMOID, "alpha", "beta"),
    UNARY_OP("HardSwish", 14, TENON_FLOATS, NULL, hard_swish, KERNEL_HARD_SWISH),
    UNARY_OP("LeakyRelu", 1, TENON_FLOATS, "alpha: float = 0.01", leaky_relu, KERNEL_LEAKY_RELU,
             "alpha"),
    UNARY_OP("Mish", 18, TENON_FLOATS, NULL, mish, KERNEL_MISH),
    UNARY_OP("Relu", 1, TENON_NUMBERS, NULL, relu, KERNEL_RELU, .lower_integers = relu_lower),
    UNARY_OP("Selu", 1, TENON_FLOATS, "alpha: float = 1.67326319, gamma: float = 1.05070102", selu,
             KERNEL_SELU, "alpha", "gamma"),
    UNARY_OP("Shrink", 9, TENON_NUMBERS, "lambd: float = 0.5, bias: float = 0", shrink,
             KERNEL_SHRINK, "lambd", "bias"),
    UNARY_OP("Sigmoid", 1, TENON_FLOATS, NULL, sigmoid, KERNEL_SIGMOID),
    UNARY_OP("Softplus", 1, TENON_FLOATS, NULL, softplus, KERNEL_SOFTPLUS),
    UNARY_OP("Softsign", 1, TENON_FLOATS, NULL, softsign, KERNEL_SOFTSIGN),
    UNARY_OP("Swish", 24, TENON_FLOATS, "alpha: float = 1", swish, KERNEL_SWISH, "alpha"),
    UNARY_OP("ThresholdedRelu", 1, TENON_FLOATS, "alpha: float = 1", thresholded_relu,
             KERNEL_THRESHOLDED_RELU, "alpha"),
    NULL,
};
