/* FakeQuantize: rounds to one of `levels` even steps of an input range, and yields that step of an
 * output range.
 *
 * On weights it becomes codes that weights.h hands to their product. On the activations of
 * a quantised model it becomes QuantizeLinear and DequantizeLinear. The rest is float arithmetic.
 */
#include <math.h>

#include "common/rules.h"
#include "openvino_ops/standard/standard.h"
#include "openvino_ops/standard/weights.h"

enum { X, INPUT_LOW, INPUT_HIGH, OUTPUT_LOW, OUTPUT_HIGH, N_INPUTS };
enum { N_BYTE_LEVELS = 256, MAX_LOOKS = 64 };

/* What float32 alone makes of an integer zero point, in steps. */
#define ROUNDING_SLACK 1e-4

/* A constant range: level k stands for (k - zero) * step. */
typedef struct {
    const TenonTensor *like; /* the larger of its two bounds, whose shape both lists have */
    float *steps, *zeros;
    double least, most; /* of all its bounds */
    bool rises;         /* each step is positive and normal */
} Grid;

static int64_t last_level(const TenonCall *call)
{
    return tenon_attr(call, "levels")->i - 1;
}

/* Reads the range whose low bound is input @index. Declines unless it is constant, adds no axis to
 * the data, and has a zero point for each step. */
static TenonStatus grid_read(TenonCall *call, size_t index, Grid *out_grid)
{
    const TenonTensor *low = call->inputs[index], *high = call->inputs[index + 1];
    const TenonTensor *like = low->n_elements > high->n_elements ? low : high;
    size_t n = like->n_elements;

    if (!tenon_input_is_constant(call, index) || !tenon_input_is_constant(call, index + 1) ||
        strcmp(tenon_attr(call, "auto_broadcast")->s, "numpy") != 0 ||
        MAX(low->rank, high->rank) > MAX(call->inputs[X]->rank, 0) ||
        MIN(low->n_elements, high->n_elements) == 0 ||
        (low->n_elements != 1 && high->n_elements != 1 && !shapes_equal(low, high)))
        return TENON_DECLINED;
    *out_grid = (Grid){like,
                       tenon_alloc(call, n, sizeof(float)),
                       tenon_alloc(call, n, sizeof(float)),
                       INFINITY,
                       -INFINITY,
                       true};
    if (!out_grid->steps || !out_grid->zeros)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < n; i++) {
        double from = element_read(low->dtype, low->data, i % low->n_elements);
        double to = element_read(high->dtype, high->data, i % high->n_elements);
        double step = (to - from) / (double)last_level(call);

        out_grid->steps[i] = (float)step;
        out_grid->zeros[i] = from == 0 ? 0 : (float)(-from / step);
        out_grid->least = MIN(out_grid->least, from);
        out_grid->most = MAX(out_grid->most, to);
        out_grid->rises &= step > 0 && isnormal(out_grid->steps[i]);
        if (!isfinite(out_grid->steps[i]) || !isfinite(out_grid->zeros[i]))
            return TENON_DECLINED;
    }
    return TENON_OK;
}

/* @values, one for each step of @grid, as a constant. */
static TenonOperand *grid_constant(TenonGraph *patch, const Grid *grid, float *values)
{
    TenonTensor tensor = {TENON_VALUE_INIT, .dtype = TENON_F32, .dims = grid->like->dims,
                          .rank = grid->like->n_elements == 1 ? 0 : grid->like->rank,
                          .data = values};

    return tenon_graph_add_constant(patch, NULL, &tensor);
}

/* The zero points of @grid less @code. */
static TenonOperand *zeros_less(TenonGraph *patch, const Grid *grid, double code)
{
    return APPLY(patch, "Sub", grid_constant(patch, grid, grid->zeros),
                 lower_scalar(patch, TENON_F32, code));
}

/* The byte that is nearest to the first zero point, and how far any is from it. */
static double nearest_zero(const Grid *grid, double *out_distance)
{
    double code = MIN(MAX(rintf(grid->zeros[0]), 0), UINT8_MAX);

    *out_distance = 0;
    for (size_t i = 0; i < grid->like->n_elements; i++)
        *out_distance = MAX(*out_distance, fabs(grid->zeros[i] - code));
    return code;
}

/* Each element's level, from 0 up. @inputs are the node's, lined up. Unless the range is known to
 * rise, it may be a point, which is a threshold, or run backwards. */
static TenonOperand *levels_of(const TenonCall *call, TenonGraph *patch,
                               TenonOperand *const *inputs, bool rises)
{
    TenonOperand *x = inputs[X], *low = inputs[INPUT_LOW], *high = inputs[INPUT_HIGH];
    TenonOperand *first = lower_scalar(patch, call->inputs[X]->dtype, 0);
    TenonOperand *last = lower_scalar(patch, call->inputs[X]->dtype, (double)last_level(call));
    TenonOperand *density = APPLY(patch, "Div", last, APPLY(patch, "Sub", high, low));
    TenonOperand *y = APPLY(patch, "Mul", APPLY(patch, "Sub", x, low), density);

    if (rises)
        return APPLY(patch, "Round", APPLY(patch, "Clip", y, first, last));
    y = APPLY(patch, "Where", APPLY(patch, "Greater", x, APPLY(patch, "Max", low, high)), last,
              APPLY(patch, "Round", y));
    return APPLY(patch, "Where", APPLY(patch, "LessOrEqual", x, APPLY(patch, "Min", low, high)),
                 first, y);
}

static TenonOperand *as_floats(const TenonCall *call, TenonGraph *patch,
                               TenonOperand *const *inputs, TenonOperand *levels)
{
    TenonOperand *last = lower_scalar(patch, call->inputs[X]->dtype, (double)last_level(call));
    TenonOperand *step =
        APPLY(patch, "Div", APPLY(patch, "Sub", inputs[OUTPUT_HIGH], inputs[OUTPUT_LOW]), last);

    return APPLY(patch, "Add", APPLY(patch, "Mul", levels, step), inputs[OUTPUT_LOW]);
}

static TenonOperand *as_weights(const TenonCall *call, TenonGraph *patch, const Grid *out,
                                TenonOperand *levels)
{
    int64_t middle = (last_level(call) + 1) / 2;
    TenonOperand *y = APPLY(patch, "Sub", levels, lower_scalar(patch, TENON_F32, (double)middle));

    y = weights_hold(patch, lower_cast(patch, y, TENON_I8), call->node->outputs[0]);
    y = APPLY(patch, "Sub", lower_cast(patch, y, TENON_F32),
              zeros_less(patch, out, (double)middle));
    return APPLY(patch, "Mul", y, grid_constant(patch, out, out->steps));
}

/* Whether @node, which is not lowered yet, is a product whose weights are computed from constants
 * by more than a Convert. */
static bool is_quantized_product(const TenonNode *node)
{
    const TenonOperand *w = tenon_node_input(node, 1);

    return w && w->producer && !tenon_node_is(w->producer, "openvino::Convert") &&
           !tenon_node_is(w->producer, "Cast") && node_is_among(node, PRODUCT_LAYERS);
}

/* Looks at no more than *@n_looks of the nodes that follow @x. */
static bool leads_to_quantized_product(const TenonOperand *x, int *n_looks)
{
    for (size_t i = 0; x && i < x->n_users && i < MAX_LOOKS; i++)
        if (is_quantized_product(x->users[i]))
            return true;
    for (size_t i = 0; x && i < x->n_users && (*n_looks)-- > 0; i++)
        if (x->users[i]->n_outputs > 0 &&
            leads_to_quantized_product(x->users[i]->outputs[0], n_looks))
            return true;
    return false;
}

/* @x before a clamp that the range @in makes idle, so that the scales fuse into its product. */
static TenonOperand *before_clamp(TenonOperand *x, const Grid *in)
{
    const TenonNode *clamp = x->producer;
    bool is_idle = tenon_node_is(clamp, "Clip")
                       ? operand_number(tenon_node_input(clamp, 1)) <= in->least &&
                             operand_number(tenon_node_input(clamp, 2)) >= in->most
                       : tenon_node_is(clamp, "Relu") && in->least >= 0;

    return is_idle ? clamp->inputs[0] : x;
}

/* The input side stays exact. Declines unless the output's zero points round to one byte. */
static TenonStatus lower_to_codes(const TenonCall *call, TenonGraph *patch, const Grid *in,
                                  const Grid *out)
{
    bool is_single_in = in->like->n_elements == 1, is_single_out = out->like->n_elements == 1;
    double in_distance, out_distance;
    double in_zero = nearest_zero(in, &in_distance), out_zero = nearest_zero(out, &out_distance);

    if (!in->rises || !out->rises || out_distance > ZERO_POINT_SLACK)
        return TENON_DECLINED;

    TenonOperand *y = before_clamp(call->node->inputs[X], in),
                 *one = lower_scalar(patch, TENON_F32, 1);
    TenonOperand *in_steps = grid_constant(patch, in, in->steps);
    TenonOperand *out_steps = grid_constant(patch, out, out->steps);

    if (in_distance > ROUNDING_SLACK)
        y = APPLY(patch, "Add", y, APPLY(patch, "Mul", zeros_less(patch, in, in_zero), in_steps));
    if (!is_single_in)
        y = APPLY(patch, "Mul", y, APPLY(patch, "Reciprocal", in_steps));
    y = APPLY(patch, "QuantizeLinear", y, is_single_in ? in_steps : one,
              lower_scalar(patch, TENON_U8, in_zero));
    if (last_level(call) < UINT8_MAX)
        y = APPLY(patch, "Min", y, lower_scalar(patch, TENON_U8, (double)last_level(call)));
    y = APPLY(patch, "DequantizeLinear", y, is_single_out ? out_steps : one,
              lower_scalar(patch, TENON_U8, out_zero));
    return lower_to(call, patch, is_single_out ? y : APPLY(patch, "Mul", y, out_steps));
}

static TenonStatus unless_declined(TenonStatus status, bool *out_is_ok)
{
    *out_is_ok = status == TENON_OK;
    return status == TENON_DECLINED ? TENON_OK : status;
}

static TenonStatus fake_quantize_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *inputs[N_INPUTS] = {call->node->inputs[X]}, *y = call->node->outputs[0];
    TenonDType dtype = call->inputs[X]->dtype;
    bool has_in, has_out;
    Grid in, out;

    if (dtype != TENON_F32 && dtype != TENON_F64)
        return lower_retyped(call, patch, TENON_DTYPES(dtype), TENON_F32);
    for (size_t i = INPUT_LOW; i < N_INPUTS; i++)
        TENON_TRY(auto_broadcast_align(call, patch, i, X, &inputs[i]));
    TENON_TRY(unless_declined(grid_read(call, INPUT_LOW, &in), &has_in));
    TENON_TRY(unless_declined(grid_read(call, OUTPUT_LOW, &out), &has_out));

    bool fits_bytes = has_in && has_out && dtype == TENON_F32 && last_level(call) < N_BYTE_LEVELS;

    if (fits_bytes && !inputs[X]->is_constant &&
        (comes_from_codes(inputs[X]) || leads_to_quantized_product(y, &(int){MAX_LOOKS})) &&
        lower_to_codes(call, patch, &in, &out) == TENON_OK)
        return TENON_OK;

    TenonOperand *levels = levels_of(call, patch, inputs, has_in && in.rises);

    if (fits_bytes && inputs[X]->is_constant && is_weights(y))
        return lower_to(call, patch, as_weights(call, patch, &out, levels));
    return lower_to(call, patch, as_floats(call, patch, inputs, levels));
}

static TenonStatus levels_check(TenonCall *call)
{
    int64_t n_levels = tenon_attr(call, "levels")->i;

    if (n_levels < 2)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "levels is %" PRId64 ", but must be 2 or more", n_levels);
    return TENON_OK;
}

const TenonOp *const standard_fake_quantize_ops[] = {
    LAYER("FakeQuantize", fake_quantize_expand,
          .signature = "x: T, input_low: T, input_high: T, output_low: T, output_high: T -> y: T",
          .attributes = "levels: int, " AUTO_BROADCAST_ATTRIBUTES, .dtypes = TENON_NUMBERS,
          .infer_types = levels_check),
    NULL,
};
