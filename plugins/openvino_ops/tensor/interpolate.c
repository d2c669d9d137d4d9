/* Interpolate, as a Resize where that provably gives the same, and else as the private Resample,
 * which is the same code with OpenVINO's rules. */
#include <math.h>

#include "common/convert.h"
#include "common/rules.h"
#include "openvino_ops/tensor/tensor.h"

enum { IMAGE };

/* Converters leave cube_coeff at its default in bicubic_pillow, and the CPU plugin ignores it. */
#define PILLOW_CUBIC_A (-0.5F)

/* In the order of the `mode` attribute; opset 1 has `area` after the first four. */
typedef enum { NEAREST, LINEAR, LINEAR_ONNX, CUBIC, BILINEAR_PILLOW, BICUBIC_PILLOW } Mode;

/* A node of any opset. */
typedef struct {
    Mode mode;
    const char *transform, *rounding;
    float cubic_a;
    bool has_scales, is_padded, antialiases;
    size_t target;            /* the input that has the sizes or the scales */
    TenonOperand *axes_input; /* if only the run gives the axes */
    IntList axes;             /* else these; none for all */
} Interpolation;

static bool is_pillow(const Interpolation *layer)
{
    return layer->mode >= BILINEAR_PILLOW;
}

/* Yields the image with its pads. Their lists may be shorter or longer than its rank. */
static TenonStatus image_pad(const TenonCall *call, TenonGraph *patch, Interpolation *layer,
                             TenonOperand **out_image)
{
    static const char *const names[] = {"pads_begin", "pads_end"};
    int rank = call->inputs[IMAGE]->rank;
    size_t n_axes = rank < 0 ? TENON_MAX_RANK : (size_t)rank;
    int64_t pads[2 * TENON_MAX_RANK] = {0};

    for (size_t side = 0; side < 2; side++) {
        const TenonAttr *listed = tenon_attr(call, names[side]);

        for (size_t i = 0; i < MIN(listed->n_values, n_axes); i++) {
            if (listed->ints[i] < 0)
                return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                                  "%s[%zu] is %" PRId64 ", but cannot be negative", names[side], i,
                                  listed->ints[i]);
            pads[side * n_axes + i] = listed->ints[i];
            layer->is_padded |= listed->ints[i] > 0;
        }
    }
    *out_image = call->node->inputs[IMAGE];
    if (layer->is_padded)
        *out_image = APPLY(patch, "Pad", *out_image, lower_ints(patch, 2 * n_axes, pads));
    return require_known(call, rank >= 0 || !layer->is_padded, "the rank of a padded image");
}

/* The length that entry @i of the sizes or scales applies to, or NaN if it is not known. */
static double length_at(const TenonCall *call, const Interpolation *layer, size_t i)
{
    const TenonTensor *image = call->inputs[IMAGE];
    int64_t axis = i < (size_t)layer->axes.n ? layer->axes.at[i] : (int64_t)i;

    axis += axis < 0 ? image->rank : 0;
    if (layer->is_padded || axis < 0 || axis >= image->rank || image->dims[axis] <= 0)
        return NAN;
    return (double)image->dims[axis];
}

/* Whether the standard's rules and OpenVINO's agree on an axis, of which NaNs tell nothing. */
static bool axis_is_standard(const Interpolation *layer, double length, double scale)
{
    bool is_whole =
        !layer->has_scales || scale == floor(scale) || length * scale == floor(length * scale);
    bool goes_by_lengths = is_pillow(layer) || strcmp(layer->transform, "align_corners") == 0;
    bool changes_length = scale < 1 - 1e-6 || scale >= 2 || length * scale >= length + 1;

    if (layer->mode == NEAREST && strcmp(layer->rounding, "simple") == 0 && !(scale >= 1))
        return false;
    if (layer->mode == LINEAR && layer->antialiases && !(scale <= 1))
        return false;
    return is_whole || (changes_length && !goes_by_lengths);
}

static bool is_standard(const TenonCall *call, const Interpolation *layer)
{
    const TenonTensor *target = call->inputs[layer->target];
    bool agrees = !layer->axes_input;

    if (!tenon_input_is_constant(call, layer->target))
        return agrees && axis_is_standard(layer, NAN, NAN);
    for (size_t i = 0; agrees && i < target->n_elements; i++) {
        double length = length_at(call, layer, i);
        double value = element_read(target->dtype, target->data, i);

        agrees = axis_is_standard(layer, length, layer->has_scales ? value : value / length);
    }
    return agrees;
}

static void filter_set(TenonNode *resize, const Interpolation *layer, bool is_resample)
{
    static const char *const modes[] = {"nearest", "linear", "linear", "cubic", "linear", "cubic"};
    bool is_simple = strcmp(layer->rounding, "simple") == 0;
    bool antialiases = is_pillow(layer) || (layer->mode == LINEAR && layer->antialiases);

    tenon_node_set_string(resize, "mode", modes[layer->mode]);
    tenon_node_set_string(resize, "coordinate_transformation_mode",
                          is_pillow(layer) ? "half_pixel" : layer->transform);
    tenon_node_set_string(resize, "nearest_mode",
                          !is_simple    ? layer->rounding
                          : is_resample ? "by_scale"
                                        : "floor");
    tenon_node_set_float(resize, "cubic_coeff_a",
                         is_pillow(layer) ? PILLOW_CUBIC_A : layer->cubic_a);
    tenon_node_set_int(resize, "antialias", antialiases);
    tenon_node_set_int(resize, "exclude_outside", antialiases);
    if (is_resample)
        tenon_node_set_int(resize, is_pillow(layer) ? "whole_scales" : "antialias_all", 1);
}

static TenonStatus interpolation_lower(TenonCall *call, TenonGraph *patch, Interpolation *layer)
{
    enum { SCALES = 2, SIZES, AXES };
    TenonOperand *image;

    if (!layer->has_scales && !dtype_is_integral(call->inputs[layer->target]->dtype))
        return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "the sizes must be integers, but are %s",
                          tenon_describe(call, call->inputs[layer->target]));
    TENON_TRY(image_pad(call, patch, layer, &image));
    if (layer->axes.is_given && layer->axes.n == 0) {
        lower_output(call, patch, 0, image);
        return require_shape(call, layer->target, "without axes, the list", LIST(int64_t, 0));
    }

    bool is_resample = !is_standard(call, layer);
    TenonNode *resize = APPLY(patch, is_resample ? "tenon::Resample" : "Resize", image)->producer;
    size_t n_axes = (size_t)layer->axes.n;

    tenon_node_set_input(
        resize, layer->has_scales ? SCALES : SIZES,
        input_as(call, patch, layer->target, layer->has_scales ? TENON_F32 : TENON_I64));
    if (layer->axes_input)
        tenon_node_set_input(resize, AXES, lower_cast(patch, layer->axes_input, TENON_I64));
    else if (n_axes > 0 && is_resample)
        tenon_node_set_input(resize, AXES, lower_ints(patch, n_axes, layer->axes.at));
    else if (n_axes > 0)
        tenon_node_set_ints(resize, "axes", n_axes, layer->axes.at);
    filter_set(resize, layer, is_resample);
    return lower_to(call, patch, resize->outputs[0]);
}

/* Opset 4 has both sizes and scales, where opset 11 has one of them. */
static TenonStatus interpolate_expand(TenonCall *call, TenonGraph *patch)
{
    bool has_both = call->op->since < 11,
         has_scales = tenon_attr(call, "shape_calculation_mode")->i;
    size_t axes_input = has_both ? 3 : 2;
    Interpolation layer = {
        .mode = (Mode)tenon_attr(call, "mode")->i,
        .transform = tenon_attr(call, "coordinate_transformation_mode")->s,
        .rounding = tenon_attr(call, "nearest_mode")->s,
        .cubic_a = tenon_attr(call, "cube_coeff")->f,
        .has_scales = has_scales,
        .antialiases = tenon_attr(call, "antialias")->i != 0,
        .target = has_both && has_scales ? 2 : 1,
    };

    if (tenon_input_is_constant(call, axes_input))
        TENON_TRY(int_list_read(call, axes_input, NULL, &layer.axes));
    else
        layer.axes_input = tenon_node_input(call->node, axes_input);
    return interpolation_lower(call, patch, &layer);
}

/* Opset 1 states no transform. OpenVINO takes pixels by their centres only for a linear mode
 * without pads, and then not for the two spatial axes of a 4-D image. */
static const char *implied_transform(const TenonCall *call, Mode mode, uint32_t axes)
{
    if (tenon_attr(call, "align_corners")->i)
        return "align_corners";
    if ((mode != LINEAR && mode != LINEAR_ONNX) || !node_has_only(call->node, "pads_begin", 0) ||
        !node_has_only(call->node, "pads_end", 0) ||
        (call->inputs[IMAGE]->rank == 4 && axes == (BIT(2) | BIT(3))))
        return "asymmetric";
    return "half_pixel";
}

static TenonStatus interpolate_1_expand(TenonCall *call, TenonGraph *patch)
{
    int rank = call->inputs[IMAGE]->rank;
    Interpolation layer = {
        .mode = (Mode)tenon_attr(call, "mode")->i,
        .rounding = "simple",
        .cubic_a = -0.75F,
        .antialiases = tenon_attr(call, "antialias")->i && rank >= 5,
        .target = 1,
    };
    uint32_t mask;

    if (layer.mode > CUBIC)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "mode area is not supported; OpenVINO does not define it");
    TENON_TRY(require_known_rank(call, IMAGE, "the image"));
    TENON_TRY(int_list_read(call, SIZE_MAX, "axes", &layer.axes));
    TENON_TRY(axes_resolve(call, &layer.axes, rank, &mask));

    /* The axes are a set, so the sizes follow them in rising order. */
    for (int axis = 0, n = 0; axis < rank; axis++)
        if (mask & BIT(axis))
            layer.axes.at[n++] = axis;
    layer.transform = implied_transform(call, layer.mode, mask);
    return interpolation_lower(call, patch, &layer);
}

#define SHARED_ATTRIBUTES "antialias: int = 0, pads_begin?: ints, pads_end?: ints"
#define ATTRIBUTES                                                                                 \
    "mode: nearest|linear|linear_onnx|cubic|bilinear_pillow|bicubic_pillow, "                      \
    "shape_calculation_mode: sizes|scales, coordinate_transformation_mode: half_pixel|"            \
    "pytorch_half_pixel|asymmetric|tf_half_pixel_for_nn|align_corners = half_pixel, "              \
    "nearest_mode: round_prefer_floor|round_prefer_ceil|floor|ceil|simple = round_prefer_floor, "  \
    "cube_coeff: float = -0.75, " SHARED_ATTRIBUTES

#define INTERPOLATE_OP(...)                                                                        \
    (&(const TenonOp){OPENVINO_OP("Interpolate"), .dtypes = TENON_NUMBERS, .traits = TENON_PURE,   \
                      __VA_ARGS__})

const TenonOp *const tensor_interpolate_ops[] = {
    INTERPOLATE_OP(.until = 3, .signature = "image: T, sizes: integers -> output: T",
                   .attributes = "mode: nearest|linear|linear_onnx|cubic|area, axes: ints, "
                                 "align_corners: int = 1, " SHARED_ATTRIBUTES,
                   .expand = interpolate_1_expand),
    INTERPOLATE_OP(.since = 4, .until = 10,
                   .signature =
                       "image: T, sizes: numbers, scales: floats, axes?: integers -> output: T",
                   .attributes = ATTRIBUTES, .expand = interpolate_expand),
    INTERPOLATE_OP(.since = 11,
                   .signature = "image: T, scales_or_sizes: numbers, axes?: integers -> output: T",
                   .attributes = ATTRIBUTES, .expand = interpolate_expand),
    NULL,
};
