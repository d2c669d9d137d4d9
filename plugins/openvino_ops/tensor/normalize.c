/* The normalisations without learnt parameters: MVN, NormalizeL2, GRN and LRN. */
#include <math.h>

#include "openvino_ops/tensor/tensor.h"

enum { DATA, AXES };

static TenonOperand *attr_scalar(const TenonCall *call, TenonGraph *patch, const char *name)
{
    return lower_scalar(patch, call->inputs[DATA]->dtype, tenon_attr(call, name)->f);
}

/* A reduction that takes an empty list of axes at its word. */
static TenonOperand *reduce(TenonGraph *patch, const char *opcode, TenonOperand *x,
                            TenonOperand *axes)
{
    TenonOperand *y = APPLY(patch, opcode, x, axes);

    tenon_node_set_int(y->producer, "noop_with_empty_axes", 1);
    return y;
}

/* The axes that the node states, unless only the run gives them. */
static TenonStatus mvn_axes_read(const TenonCall *call, IntList *out_axes)
{
    int rank = call->inputs[DATA]->rank;

    *out_axes = (IntList){0};
    if (tenon_input(call, AXES) && !tenon_input_is_constant(call, AXES))
        return TENON_OK;
    TENON_TRY(int_list_read(call, AXES, "reduction_axes", out_axes));
    if (tenon_input(call, AXES) || out_axes->n > 0)
        return TENON_OK;
    TENON_TRY(require_known_rank(call, DATA, "the data"));
    for (int axis = tenon_attr(call, "across_channels")->i ? 1 : 2; axis < rank; axis++)
        out_axes->at[out_axes->n++] = axis;
    out_axes->is_given = true;
    return TENON_OK;
}

static TenonOperand *mvn_in_steps(const TenonCall *call, TenonGraph *patch, TenonOperand *axes)
{
    TenonOperand *x = call->node->inputs[DATA], *epsilon = attr_scalar(call, patch, "eps");
    TenonOperand *deviation = APPLY(patch, "Sub", x, reduce(patch, "ReduceMean", x, axes));

    if (!tenon_attr(call, "normalize_variance")->i)
        return deviation;

    TenonOperand *variance =
        reduce(patch, "ReduceMean", APPLY(patch, "Mul", deviation, deviation), axes);

    return APPLY(patch, "Div", deviation,
                 tenon_attr(call, "eps_mode")->i
                     ? APPLY(patch, "Add", APPLY(patch, "Sqrt", variance), epsilon)
                     : APPLY(patch, "Sqrt", APPLY(patch, "Add", variance, epsilon)));
}

static TenonStatus mvn_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[DATA], *y;
    IntList axes;

    TENON_TRY(mvn_axes_read(call, &axes));

    int n_last_axes = axes_count_last(&axes, x->type->rank);

    if (n_last_axes > 0 && tenon_attr(call, "normalize_variance")->i &&
        !tenon_attr(call, "eps_mode")->i) {
        y = APPLY(patch, "LayerNormalization", x, lower_scalar(patch, x->type->dtype, 1));
        tenon_node_set_int(y->producer, "axis", -n_last_axes);
        tenon_node_set_float(y->producer, "epsilon", tenon_attr(call, "eps")->f);
    } else if (lower_widen(call, patch) == TENON_DECLINED) {
        y = mvn_in_steps(call, patch,
                         axes.is_given ? lower_ints(patch, (size_t)axes.n, axes.at)
                                       : input_as_indices(call, patch, AXES));
    } else {
        return TENON_OK;
    }
    return lower_to(call, patch, y);
}

/* @x over the root of its squares' sum, which @opcode joins with @epsilon. */
static TenonOperand *over_length(TenonGraph *patch, TenonOperand *x, TenonOperand *axes,
                                 const char *opcode, TenonOperand *epsilon)
{
    TenonOperand *sum = reduce(patch, "ReduceSumSquare", x, axes);

    return APPLY(patch, "Div", x, APPLY(patch, "Sqrt", APPLY(patch, opcode, sum, epsilon)));
}

/* With no axes, each element but 0 is divided by itself. */
static TenonStatus normalize_l2_expand(TenonCall *call, TenonGraph *patch)
{
    if (lower_widen(call, patch) != TENON_DECLINED)
        return TENON_OK;

    int64_t n_axes = input_length(call, AXES);
    TenonOperand *x = call->node->inputs[DATA], *axes = input_as_indices(call, patch, AXES);
    TenonOperand *ones = lower_cast(patch, lower_cast(patch, x, TENON_BOOL), x->type->dtype);
    TenonOperand *y = over_length(patch, x, axes, tenon_attr(call, "eps_mode")->i ? "Max" : "Add",
                                  attr_scalar(call, patch, "eps"));

    if (n_axes < 0)
        y = APPLY(patch, "Where", lower_cast(patch, APPLY(patch, "Size", axes), TENON_BOOL), y,
                  ones);
    return lower_to(call, patch, n_axes == 0 ? ones : y);
}

static TenonStatus grn_expand(TenonCall *call, TenonGraph *patch)
{
    if (lower_widen(call, patch) == TENON_DECLINED)
        lower_output(call, patch, 0,
                     over_length(patch, call->node->inputs[DATA], INTS(patch, 1), "Add",
                                 attr_scalar(call, patch, "bias")));
    return TENON_OK;
}

/* The mean of the squares in a window of @width on each of the axes in @mask. A pooling spares its
 * first two axes, so the data gets two more if the window needs those. */
static TenonOperand *mean_squares(TenonGraph *patch, TenonOperand *x, uint32_t mask, int64_t width)
{
    int first = mask & (BIT(0) | BIT(1)) ? 0 : 2;
    size_t n_axes = (size_t)(x->type->rank - first);
    int64_t kernel[TENON_MAX_RANK], pads[2 * TENON_MAX_RANK];
    TenonOperand *y = APPLY(patch, "Mul", x, x);

    for (size_t i = 0; i < n_axes; i++) {
        kernel[i] = mask & BIT(first + i) ? width : 1;
        pads[i] = pads[n_axes + i] = kernel[i] / 2;
    }
    y = APPLY(patch, "AveragePool", first ? y : APPLY(patch, "Unsqueeze", y, INTS(patch, 0, 1)));
    tenon_node_set_ints(y->producer, "kernel_shape", n_axes, kernel);
    tenon_node_set_ints(y->producer, "pads", 2 * n_axes, pads);
    tenon_node_set_int(y->producer, "count_include_pad", 1);
    return first ? y : APPLY(patch, "Squeeze", y, INTS(patch, 0, 1));
}

static TenonOperand *lrn_over(const TenonCall *call, TenonGraph *patch, uint32_t mask,
                              int64_t width, double alpha)
{
    TenonOperand *x = call->node->inputs[DATA], *y;

    if (mask == BIT(1)) {
        y = APPLY(patch, "LRN", x);
        tenon_node_set_int(y->producer, "size", width);
        tenon_node_set_float(y->producer, "alpha", (float)alpha);
        tenon_node_set_attr(y->producer, "beta", tenon_attr(call, "beta"));
        tenon_node_set_attr(y->producer, "bias", tenon_attr(call, "bias"));
        return y;
    }
    y = mask ? mean_squares(patch, x, mask, width) : APPLY(patch, "Mul", x, x);
    y = APPLY(patch, "Mul", y, lower_scalar(patch, x->type->dtype, alpha));
    y = APPLY(patch, "Add", y, attr_scalar(call, patch, "bias"));
    return APPLY(patch, "Div", x, APPLY(patch, "Pow", y, attr_scalar(call, patch, "beta")));
}

/* The window reaches (size - 1) / 2 either way, so an even size makes it one narrower. */
static TenonStatus lrn_expand(TenonCall *call, TenonGraph *patch)
{
    int64_t size = tenon_attr(call, "size")->i;
    int rank = call->inputs[DATA]->rank;
    uint32_t mask;
    IntList axes;

    if (size < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "size must be positive, but is %" PRId64,
                          size);
    TENON_TRY(require_known_rank(call, DATA, "the data"));
    TENON_TRY(require_constant(call, AXES, "the axes"));
    TENON_TRY(int_list_read(call, AXES, NULL, &axes));
    TENON_TRY(axes_resolve(call, &axes, rank, &mask));

    int64_t width = size - (size % 2 == 0);
    double alpha = tenon_attr(call, "alpha")->f * pow((double)width / (double)size, axes.n);

    if (lower_widen(call, patch) == TENON_DECLINED)
        lower_output(call, patch, 0, lrn_over(call, patch, mask, width, alpha));
    return TENON_OK;
}

#define NORM_OP(type, lowering, ...)                                                               \
    (&(const TenonOp){OPENVINO_OP(type), .dtypes = TENON_FLOATS,                                   \
                      .traits = TENON_PURE | TENON_PARTIAL_DIMS, .infer = tenon_infer_like_input,  \
                      .expand = (lowering), __VA_ARGS__})

#define WITH_AXES .signature = "data: T, axes: integers -> output: T"

const TenonOp *const tensor_normalize_ops[] = {
    NORM_OP("MVN", mvn_expand, .until = 5,
            .attributes = "eps: float, normalize_variance: int, across_channels: int = 0, "
                          "reduction_axes?: ints"),
    NORM_OP("MVN", mvn_expand, .since = 6, WITH_AXES,
            .attributes = "eps: float, normalize_variance: int, "
                          "eps_mode: inside_sqrt|outside_sqrt"),
    NORM_OP("NormalizeL2", normalize_l2_expand, WITH_AXES,
            .attributes = "eps: float, eps_mode: add|max"),
    NORM_OP("GRN", grn_expand, .attributes = "bias: float"),
    NORM_OP("LRN", lrn_expand, WITH_AXES,
            .attributes = "alpha: float, beta: float, bias: float, size: int"),
    NULL,
};
