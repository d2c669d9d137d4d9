/* Round and Quantize, whose ways of rounding are built from Round, Floor and Ceil. */
#include "common/convert.h"
#include "openvino_ops/tensor/tensor.h"

/* In the order of Quantize's attribute. The last four do to a magnitude what the four before them
 * do to a number. */
typedef enum {
    HALF_TO_EVEN,
    HALF_UP,
    HALF_DOWN,
    UP,
    DOWN,
    HALF_FROM_ZERO,
    HALF_TO_ZERO,
    FROM_ZERO,
    TO_ZERO,
} Rounding;

/* Adding a half would round too, so ties go by the distance to the next whole number. */
static TenonOperand *round_by(TenonGraph *patch, TenonOperand *x, TenonDType dtype,
                              Rounding rounding)
{
    if (rounding == HALF_TO_EVEN)
        return APPLY(patch, "Round", x);
    if (rounding >= HALF_FROM_ZERO)
        return APPLY(
            patch, "Mul", APPLY(patch, "Sign", x),
            round_by(patch, APPLY(patch, "Abs", x), dtype, rounding - HALF_FROM_ZERO + HALF_UP));

    TenonOperand *whole =
        APPLY(patch, rounding == DOWN || rounding == HALF_UP ? "Floor" : "Ceil", x);

    if (rounding == UP || rounding == DOWN)
        return whole;

    TenonOperand *distance =
        rounding == HALF_UP ? APPLY(patch, "Sub", x, whole) : APPLY(patch, "Sub", whole, x);
    TenonOperand *is_far =
        APPLY(patch, "GreaterOrEqual", distance, lower_scalar(patch, dtype, 0.5));

    return APPLY(patch, rounding == HALF_UP ? "Add" : "Sub", whole,
                 lower_cast(patch, is_far, dtype));
}

static TenonStatus round_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    TenonDType dtype = x->type->dtype;
    Rounding rounding = tenon_attr(call, "mode")->i ? HALF_FROM_ZERO : HALF_TO_EVEN;

    if (lower_widen(call, patch) == TENON_DECLINED)
        lower_output(call, patch, 0,
                     dtype_is_integral(dtype) ? x : round_by(patch, x, dtype, rounding));
    return TENON_OK;
}

static const TenonOp round_op = {
    OPENVINO_OP("Round"),
    .since = 5,
    .attributes = "mode: half_to_even|half_away_from_zero = half_to_even",
    .dtypes = TENON_NUMBERS | BOOLS,
    .traits = TENON_PURE,
    .expand = round_expand,
};

enum { DATA, SCALE, ZERO_POINT };

/* Checks that the scale and the zero point have the data's dims on `axes`, in rising order, and
 * yields the data's other axes. */
static TenonStatus quantize_read(const TenonCall *call, IntList *out_other_axes)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t dims[TENON_MAX_RANK];
    size_t rank = 0;
    uint32_t mask;
    IntList axes;

    TENON_TRY(int_list_read(call, SIZE_MAX, "axes", &axes));
    TENON_TRY(require_known(call, x->rank >= 0 || axes.n == 0, "the rank of the data"));
    TENON_TRY(axes_resolve(call, &axes, x->rank, &mask));
    out_other_axes->n = 0;
    for (int axis = 0; mask && axis < x->rank; axis++) {
        if (mask & BIT(axis))
            dims[rank++] = x->dims[axis];
        else
            out_other_axes->at[out_other_axes->n++] = axis;
    }
    TENON_TRY(require_shape(call, SCALE, "scale", rank, dims));
    return require_shape(call, ZERO_POINT, "zero_point", rank, dims);
}

static TenonOperand *quantize_in_steps(const TenonCall *call, TenonGraph *patch,
                                       const IntList *other_axes)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *axes = lower_ints(patch, (size_t)other_axes->n, other_axes->at);
    TenonDType real = call->inputs[DATA]->dtype, dtype = call->outputs[0]->dtype;
    TenonDType exact = tenon_dtype_size(dtype) > 2 ? TENON_F64 : real;
    TenonOperand *y =
        APPLY(patch, "Div", inputs[DATA], APPLY(patch, "Unsqueeze", inputs[SCALE], axes));
    double lowest, highest;

    convert_range(dtype, &lowest, &highest);
    y = round_by(patch, y, real, (Rounding)tenon_attr(call, "round_mode")->i);
    y = APPLY(patch, "Add", lower_cast(patch, y, exact),
              APPLY(patch, "Unsqueeze", input_as(call, patch, ZERO_POINT, exact), axes));
    y = APPLY(patch, "Clip", y, lower_scalar(patch, exact, lowest),
              lower_scalar(patch, exact, highest));
    return lower_cast(patch, y, dtype);
}

static TenonStatus quantize_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonAttr *axes = tenon_attr(call, "axes");
    IntList other_axes;
    TenonOperand *y;

    TENON_TRY(quantize_read(call, &other_axes));
    if (lower_widen(call, patch) != TENON_DECLINED)
        return TENON_OK;
    if (tenon_attr(call, "round_mode")->i == HALF_TO_EVEN && axes->n_values <= 1 &&
        call->inputs[DATA]->dtype == TENON_F32 && tenon_dtype_size(call->outputs[0]->dtype) <= 2) {
        y = lower_apply(patch, "QuantizeLinear", call->n_inputs, call->node->inputs);
        if (axes->n_values == 1)
            tenon_node_set_int(y->producer, "axis", axes->ints[0]);
    } else {
        y = quantize_in_steps(call, patch, &other_axes);
    }
    return lower_to(call, patch, y);
}

/* round(data / scale) + zero_point, saturated. No opset has it; the names are those of the kernel
 * in OpenVINO's reference library. */
static const TenonOp quantize = {
    OPENVINO_OP("Quantize"),
    .signature =
        "data: T, scale: T, zero_point: Q=int8|uint8|int16|uint16|int32|uint32 -> output: Q",
    .attributes = "axes?: ints, round_mode: round_nearest_toward_even|round_nearest_upward|"
                  "round_nearest_downward|round_up|round_down|round_nearest_toward_infinity|"
                  "round_nearest_toward_zero|round_toward_infinity|round_toward_zero"
                  " = round_nearest_toward_even",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .expand = quantize_expand,
};

const TenonOp *const tensor_rounding_ops[] = {&round_op, &quantize, NULL};
