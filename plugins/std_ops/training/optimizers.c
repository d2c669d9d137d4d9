/* Adagrad, Adam and Momentum: one step for each of several tensors, in elementwise operators.
 *
 * After the rate and the step count come all tensors, all gradients, then all states of each kind.
 * The outputs are the same without the gradients. */
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/training/training.h"

enum { IN_RATE, IN_COUNT, IN_TENSORS };

#define MAX_STATES 2

/* The step of one tensor, in that tensor's type. An update replaces @x and @states. */
typedef struct {
    const TenonCall *call;
    TenonGraph *patch;
    TenonDType dtype;
    TenonOperand *rate, *count; /* float64 scalars, since 1 - beta^count cancels badly */
    TenonOperand *x, *gradient, *states[MAX_STATES];
} Step;

typedef struct {
    size_t n_states;
    void (*update)(Step *step);
} Optimizer;

#define OP(...) APPLY(step->patch, __VA_ARGS__)

static double setting(const Step *step, const char *name)
{
    return tenon_attr(step->call, name)->f;
}

static TenonOperand *number(const Step *step, double value)
{
    return lower_scalar(step->patch, TENON_F64, value);
}

/* @x times a float64 scalar. */
static TenonOperand *scaled(const Step *step, TenonOperand *x, TenonOperand *factor)
{
    return OP("Mul", x, lower_cast(step->patch, factor, step->dtype));
}

static TenonOperand *moving_average(const Step *step, TenonOperand *old, TenonOperand *new,
                                    double decay)
{
    return OP("Add", scaled(step, old, number(step, decay)),
              scaled(step, new, number(step, 1 - decay)));
}

static TenonOperand *unless_first(const Step *step, TenonOperand *factor)
{
    return OP("Where", OP("Greater", step->count, number(step, 0)), factor, number(step, 1));
}

/* x -= rate * direction / (sqrt(squares) + epsilon) */
static void descend_adaptively(Step *step, TenonOperand *rate, TenonOperand *direction,
                               TenonOperand *squares)
{
    TenonOperand *epsilon = lower_scalar(step->patch, step->dtype, setting(step, "epsilon"));
    TenonOperand *divisor = OP("Add", OP("Sqrt", squares), epsilon);

    step->x = OP("Sub", step->x, scaled(step, OP("Div", direction, divisor), rate));
}

static void adagrad_update(Step *step)
{
    TenonOperand *decay = OP("Mul", step->count, number(step, setting(step, "decay_factor")));
    TenonOperand *rate = OP("Div", step->rate, OP("Add", decay, number(step, 1)));

    step->states[0] = OP("Add", step->states[0], OP("Mul", step->gradient, step->gradient));
    descend_adaptively(step, rate, step->gradient, step->states[0]);
}

static TenonOperand *adam_warm_up(const Step *step, double decay)
{
    return unless_first(step,
                        OP("Sub", number(step, 1), OP("Pow", number(step, decay), step->count)));
}

static void adam_update(Step *step)
{
    double alpha = setting(step, "alpha"), beta = setting(step, "beta");
    TenonOperand *root = OP("Sqrt", adam_warm_up(step, beta));
    TenonOperand *correction = OP("Div", root, adam_warm_up(step, alpha));
    TenonOperand *square = OP("Mul", step->gradient, step->gradient);

    step->states[0] = moving_average(step, step->states[0], step->gradient, alpha);
    step->states[1] = moving_average(step, step->states[1], square, beta);
    descend_adaptively(step, OP("Mul", step->rate, correction), step->states[0], step->states[1]);
    step->x = scaled(step, step->x, number(step, 1 - setting(step, "norm_coefficient_post")));
}

static void momentum_update(Step *step)
{
    TenonOperand *alpha = number(step, setting(step, "alpha"));
    TenonOperand *beta = unless_first(step, number(step, setting(step, "beta")));
    TenonOperand *direction =
        OP("Add", scaled(step, step->states[0], alpha), scaled(step, step->gradient, beta));

    step->states[0] = direction;
    if (strcmp(tenon_attr(step->call, "mode")->s, "nesterov") == 0)
        direction = OP("Add", step->gradient, scaled(step, direction, alpha));
    step->x = OP("Sub", step->x, scaled(step, direction, step->rate));
}

static size_t optimizer_n_tensors(const TenonCall *call)
{
    return (call->n_inputs - IN_TENSORS) / (2 + ((const Optimizer *)call->op->data)->n_states);
}

static TenonStatus optimizer_infer_types(TenonCall *call)
{
    size_t n_states = ((const Optimizer *)call->op->data)->n_states, n = optimizer_n_tensors(call);

    if (call->n_inputs != IN_TENSORS + n * (2 + n_states) || call->n_outputs != n * (1 + n_states))
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "n tensors take 2 + %zun inputs and %zun outputs, but there are %zu "
                          "and %zu",
                          2 + n_states, 1 + n_states, call->n_inputs, call->n_outputs);
    for (size_t i = 0; i < call->n_outputs; i++)
        TENON_TRY(tenon_set_dtype(call, i, tenon_input(call, IN_TENSORS + i % n)->dtype));
    return TENON_OK;
}

static TenonOperand *lower_float64_scalar(TenonGraph *patch, TenonOperand *x)
{
    return lower_cast(patch, lower_as_scalar(patch, x), TENON_F64);
}

static TenonStatus optimizer_expand(TenonCall *call, TenonGraph *patch)
{
    const Optimizer *optimizer = call->op->data;
    const size_t n = optimizer_n_tensors(call);
    Step step = {call, patch};

    TENON_TRY(require_scalar(call, IN_RATE, "R"));
    TENON_TRY(require_scalar(call, IN_COUNT, "T"));
    step.rate = lower_float64_scalar(patch, call->node->inputs[IN_RATE]);
    step.count = lower_float64_scalar(patch, call->node->inputs[IN_COUNT]);
    for (size_t i = 0; i < n; i++) {
        TenonOperand *const *inputs = call->node->inputs + IN_TENSORS + i;
        TenonOperand *norm_coefficient = number(&step, setting(&step, "norm_coefficient"));

        step.x = inputs[0];
        step.dtype = step.x->type->dtype;
        step.gradient = APPLY(patch, "Add", inputs[n], scaled(&step, step.x, norm_coefficient));
        for (size_t k = 0; k < optimizer->n_states; k++)
            step.states[k] = inputs[(2 + k) * n];
        optimizer->update(&step);
        lower_output(call, patch, i, step.x);
        for (size_t k = 0; k < optimizer->n_states; k++)
            lower_output(call, patch, (1 + k) * n + i, step.states[k]);
    }
    return TENON_OK;
}

#define OPTIMIZER_FIELDS(n_states, update)                                                         \
    .domain = "ai.onnx.preview.training",                                                          \
    .signature = "R: floats, T: int64, inputs...: floats -> outputs...: floats",                   \
    .traits = TENON_PURE, .data = &(const Optimizer){n_states, update},                            \
    .infer_types = optimizer_infer_types, .expand = optimizer_expand

static const TenonOp adagrad = {
    TENON_OP_INIT,
    .name = "Adagrad",
    .attributes = "decay_factor: float = 0, epsilon: float = 1e-6, norm_coefficient: float = 0",
    OPTIMIZER_FIELDS(1, adagrad_update),
};

static const TenonOp adam = {
    TENON_OP_INIT,
    .name = "Adam",
    .attributes = "alpha: float = 0.9, beta: float = 0.999, epsilon: float = 1e-6, "
                  "norm_coefficient: float = 0, norm_coefficient_post: float = 0",
    OPTIMIZER_FIELDS(2, adam_update),
};

static const TenonOp momentum = {
    TENON_OP_INIT,
    .name = "Momentum",
    .attributes = "alpha: float, beta: float, mode: standard|nesterov, norm_coefficient: float",
    OPTIMIZER_FIELDS(1, momentum_update),
};

const TenonOp *const optimizer_ops[] = {&adagrad, &adam, &momentum, NULL};
