/* The geometry of Resize and Upsample: each axis's new length, and the taps of each position. */
#include "std_ops/vision/resize_axes.h"

#include "common/convert.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/vision/sampling.h"

enum { X, ROI, SCALES, SIZES, AXES };

/* In the order of the attributes' choices. The forms before opset 11 are asymmetric. */
typedef enum {
    ASYMMETRIC,
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    TF_HALF_PIXEL_FOR_NN,
    ALIGN_CORNERS,
    TF_CROP_AND_RESIZE,
} Transform;
typedef enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, FLOOR, CEIL, BY_SCALE } Rounding;
typedef enum { STRETCH, NOT_LARGER, NOT_SMALLER } AspectPolicy;

/* A scale is a float32 that stands for a ratio such as 0.7, so a length or a nearest position
 * that comes from it is rounded likewise before it is cut, as long as that loses no pixel. */
static double as_float32(double x)
{
    return fabs(x) < 0x1p22 ? (float)x : x;
}

static bool is_old_form(const TenonCall *call)
{
    return tenon_attr(call, "nearest_mode")->kind == TENON_ATTR_NONE;
}

static bool is_resample(const TenonCall *call)
{
    return tenon_attr(call, "whole_scales")->kind != TENON_ATTR_NONE;
}

static Transform transform_of(const TenonCall *call)
{
    return (Transform)tenon_attr(call, "coordinate_transformation_mode")->i;
}

/* Input @index, or NULL if it is left out or empty. */
static const TenonTensor *stated_input(const TenonCall *call, size_t index)
{
    const TenonTensor *input = tenon_input(call, index);

    return input && input->n_elements > 0 ? input : NULL;
}

static TenonStatus require_count(const TenonCall *call, const char *what, size_t n, int n_needed)
{
    if (n != (size_t)n_needed)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s has %zu values, but needs %d for %s",
                          what, n, n_needed, tenon_describe(call, call->inputs[X]));
    return TENON_OK;
}

static TenonStatus set_scale(const TenonCall *call, ResizeAxis *axis, double scale, double n_out)
{
    if (!(scale > 0 && scale < INFINITY && n_out < 0x1p62))
        return tenon_fail(call, TENON_INVALID_DATA, "cannot scale a length of %" PRId64 " by %g",
                          axis->n_in, scale);
    axis->scale = scale;
    if (scale != 1)
        axis->n_out = axis->n_in < 0 ? TENON_UNKNOWN : (int64_t)n_out;
    return TENON_OK;
}

static TenonStatus apply_scales(const TenonCall *call, const IntList *listed, size_t n_scales,
                                const float *scales, ResizeAxis *axes)
{
    TENON_TRY(require_count(call, "scales", n_scales, listed->n));
    for (size_t i = 0; i < n_scales; i++) {
        ResizeAxis *axis = &axes[listed->at[i]];

        TENON_TRY(set_scale(call, axis, scales[i], as_float32((double)axis->n_in * scales[i])));
    }
    return TENON_OK;
}

/* Gives the listed axes one scale: the least or the greatest of those that their sizes imply. */
static TenonStatus keep_aspect_ratio(const TenonCall *call, const IntList *listed,
                                     AspectPolicy policy, ResizeAxis *axes)
{
    double scale = axes[listed->at[0]].scale;
    bool is_known = true;

    for (int i = 0; i < listed->n; i++) {
        const ResizeAxis *axis = &axes[listed->at[i]];

        scale = policy == NOT_LARGER ? MIN(scale, axis->scale) : MAX(scale, axis->scale);
        is_known &= axis->n_in >= 0;
    }
    for (int i = 0; i < listed->n; i++) {
        ResizeAxis *axis = &axes[listed->at[i]];

        axis->n_out = !is_known ? TENON_UNKNOWN : scale == 0 ? 0 : axis->n_in;
        if (is_known && scale > 0)
            TENON_TRY(set_scale(call, axis, scale, round((double)axis->n_in * scale)));
    }
    return TENON_OK;
}

static TenonStatus apply_sizes(const TenonCall *call, const IntList *listed,
                               const TenonTensor *sizes, ResizeAxis *axes)
{
    AspectPolicy policy = (AspectPolicy)tenon_attr(call, "keep_aspect_ratio_policy")->i;

    TENON_TRY(require_count(call, "sizes", sizes->n_elements, listed->n));
    for (int i = 0; i < listed->n; i++) {
        ResizeAxis *axis = &axes[listed->at[i]];

        axis->n_out = tensor_int_at(sizes, (size_t)i);
        if (axis->n_out < 0 || (axis->n_in == 0 && axis->n_out > 0))
            return tenon_fail(call, TENON_INVALID_DATA,
                              "cannot resize axis %" PRId64 " of %s to %" PRId64, listed->at[i],
                              tenon_describe(call, call->inputs[X]), axis->n_out);
        if (axis->n_in > 0)
            axis->scale = (double)axis->n_out / (double)axis->n_in;
    }
    return policy == STRETCH ? TENON_OK : keep_aspect_ratio(call, listed, policy, axes);
}

static TenonStatus apply_roi(const TenonCall *call, const IntList *listed, ResizeAxis *axes)
{
    const TenonTensor *roi = stated_input(call, ROI);

    if (!roi || transform_of(call) != TF_CROP_AND_RESIZE)
        return TENON_OK;
    TENON_TRY(require_count(call, "roi", roi->n_elements, 2 * listed->n));
    for (int i = 0; i < listed->n; i++) {
        axes[listed->at[i]].roi_begin = element_read(roi->dtype, roi->data, (size_t)i);
        axes[listed->at[i]].roi_end = element_read(roi->dtype, roi->data, (size_t)listed->n + i);
    }
    return TENON_OK;
}

/* Upsample has had its scales in two attributes, then in one, then as input 1. */
static TenonStatus apply_old_scales(const TenonCall *call, const IntList *listed, ResizeAxis *axes)
{
    const TenonAttr *height = tenon_attr(call, "height_scale"), *list = tenon_attr(call, "scales");
    const TenonTensor *input = tenon_input(call, 1);

    if (input)
        return apply_scales(call, listed, input->n_elements, input->data, axes);
    if (height->kind == TENON_ATTR_NONE)
        return apply_scales(call, listed, list->n_values, list->floats, axes);
    return apply_scales(call, listed,
                        LIST(float, 1, 1, height->f, tenon_attr(call, "width_scale")->f), axes);
}

static TenonStatus lengths_read(const TenonCall *call, ResizeAxis *out_axes)
{
    const TenonTensor *x = call->inputs[X];
    const TenonTensor *scales = stated_input(call, SCALES), *sizes = stated_input(call, SIZES);
    IntList listed;
    uint32_t mask;

    for (int i = 0; i < x->rank; i++)
        out_axes[i] = (ResizeAxis){x->dims[i], x->dims[i], .scale = 1, .roi_end = 1};
    TENON_TRY(int_list_read(call, AXES, "axes", &listed));
    TENON_TRY(axes_resolve(call, &listed, x->rank, &mask));
    for (; mask == 0 && listed.n < x->rank; listed.n++)
        listed.at[listed.n] = listed.n;

    if (is_old_form(call))
        return apply_old_scales(call, &listed, out_axes);
    if (!scales == !sizes)
        return tenon_fail(call, TENON_INVALID_GRAPH, "needs scales or sizes, but has %s",
                          scales ? "both" : "neither");
    TENON_TRY(apply_roi(call, &listed, out_axes));
    return sizes ? apply_sizes(call, &listed, sizes, out_axes)
                 : apply_scales(call, &listed, scales->n_elements, scales->data, out_axes);
}

TenonStatus resize_axes_read(const TenonCall *call, ResizeAxis *out_axes)
{
    ResizeAxis *end = out_axes + call->inputs[X]->rank;
    bool has_whole_scales = tenon_attr(call, "whole_scales")->i != 0, shrinks = false;
    double max_sharpness = 1;

    TENON_TRY(lengths_read(call, out_axes));
    for (ResizeAxis *axis = out_axes; axis < end; axis++) {
        if (is_resample(call) && axis->n_in > 0 && (has_whole_scales || axis->n_out == axis->n_in))
            axis->scale = (double)axis->n_out / (double)axis->n_in;
        shrinks |= axis->scale < 1;
    }
    if (shrinks && tenon_attr(call, "antialias_all")->i)
        max_sharpness = INFINITY;
    for (ResizeAxis *axis = out_axes; axis < end; axis++)
        axis->sharpness = tenon_attr(call, "antialias")->i ? MIN(axis->scale, max_sharpness) : 1;
    return TENON_OK;
}

/* How one axis is sampled. */
typedef struct {
    ResizeAxis axis;
    ResizeMode mode;
    Transform transform;
    Rounding rounding;
    bool excludes_outside;
    double cubic_a;
    double n_exact; /* the output's length before it is cut to a whole number */
    double radius;  /* of the filter, in input positions */
} Filter;

static Filter filter_read(const TenonCall *call, const ResizeAxis *axis)
{
    Filter filter = {
        .axis = *axis,
        .mode = (ResizeMode)MIN(tenon_attr(call, "mode")->i, RESIZE_LINEAR),
        .transform = transform_of(call),
        .rounding = (Rounding)tenon_attr(call, "nearest_mode")->i,
        .excludes_outside = tenon_attr(call, "exclude_outside")->i != 0,
        .cubic_a = tenon_attr(call, "cubic_coeff_a")->f,
        .n_exact = as_float32((double)axis->n_in * axis->scale),
    };

    if (is_old_form(call) || filter.rounding == BY_SCALE)
        filter.rounding = axis->scale < 1 ? CEIL : FLOOR;
    if (is_old_form(call))
        filter.cubic_a = -0.75;
    if (is_resample(call))
        filter.n_exact = (double)axis->n_out;
    if (filter.mode == RESIZE_NEAREST)
        filter.axis.scale = as_float32(axis->scale);
    filter.radius = (filter.mode == RESIZE_CUBIC ? 2 : 1) / axis->sharpness;
    return filter;
}

/* Where output position @at lies in the input. */
static double source_of(const Filter *filter, double at)
{
    const ResizeAxis *axis = &filter->axis;
    double n_in = (double)axis->n_in, n_out = (double)axis->n_out;
    double n_exact = filter->n_exact, centred = (at + 0.5) / axis->scale;

    if (filter->mode == RESIZE_NEAREST)
        centred = as_float32(centred);
    switch (filter->transform) {
    case ASYMMETRIC:
        return at / axis->scale;
    case HALF_PIXEL:
        return centred - 0.5;
    case HALF_PIXEL_SYMMETRIC:
        return n_in / 2 * (1 - n_out / n_exact) + centred - 0.5;
    case PYTORCH_HALF_PIXEL:
        return n_out > 1 ? centred - 0.5 : 0;
    case TF_HALF_PIXEL_FOR_NN:
        return centred;
    case ALIGN_CORNERS:
        /* The standard's own cases divide by the length before it is cut to a whole number. */
        return n_out > 1 ? at * (n_in - 1) / (n_exact - 1) : 0;
    default: {
        double part = n_out > 1 ? at / (n_out - 1) : 0.5;

        return as_float32((axis->roi_begin * (1 - part) + axis->roi_end * part) * (n_in - 1));
    }
    }
}

static size_t clamp_position(const Filter *filter, double position)
{
    return (size_t)fmin(fmax(position, 0), (double)filter->axis.n_in - 1);
}

static ResizeSpan nearest_span(const Filter *filter, double source)
{
    double at = as_float32(source);
    double nearest = filter->rounding == FLOOR               ? floor(at)
                     : filter->rounding == CEIL              ? ceil(at)
                     : filter->rounding == ROUND_PREFER_CEIL ? floor(at + 0.5)
                                                             : ceil(at - 0.5);

    return (ResizeSpan){clamp_position(filter, nearest), 1};
}

/* Adds the filter's weights to the zeroed @weights; those beyond an edge go to the edge. The span
 * is empty if a narrow filter meets no position. */
static ResizeSpan blended_span(const Filter *filter, double source, size_t max_taps,
                               double *weights)
{
    int64_t low = (int64_t)floor(source - filter->radius) + 1;
    int64_t high = (int64_t)ceil(source + filter->radius) - 1;
    size_t first = clamp_position(filter, (double)low);
    size_t n_taps = MIN(clamp_position(filter, (double)high) - first + 1, max_taps);
    double total = 0;

    for (int64_t at = low; at <= high; at++) {
        double distance = fabs((double)at - source) * filter->axis.sharpness;
        double weight =
            filter->mode == RESIZE_CUBIC ? cubic_weight(distance, filter->cubic_a) : 1 - distance;

        if (filter->excludes_outside && (at < 0 || at >= filter->axis.n_in))
            continue;
        weights[MIN(clamp_position(filter, (double)at) - first, n_taps - 1)] += weight;
        total += weight;
    }
    if (total == 0)
        return (ResizeSpan){0};
    for (size_t t = 0; t < n_taps; t++)
        weights[t] /= total;
    return (ResizeSpan){first, n_taps};
}

TenonStatus resize_taps_make(TenonCall *call, const ResizeAxis *axis, ResizeTaps *out_taps)
{
    Filter filter = filter_read(call, axis);
    bool is_nearest = filter.mode == RESIZE_NEAREST;
    size_t n_out = (size_t)axis->n_out;
    size_t max_taps = is_nearest ? 1 : (size_t)MIN(ceil(2 * filter.radius), (double)axis->n_in);
    ResizeSpan *spans = tenon_alloc(call, n_out, sizeof *spans);
    double *weights = tenon_alloc(call, is_nearest ? 1 : n_out, max_taps * sizeof *weights);

    if (!spans || !weights)
        return TENON_OUT_OF_MEMORY;
    *out_taps = (ResizeTaps){spans, weights, max_taps};
    for (size_t at = 0; at < n_out; at++) {
        double source = source_of(&filter, (double)at);

        if (filter.transform != TF_CROP_AND_RESIZE ||
            (source >= 0 && source <= (double)axis->n_in - 1))
            spans[at] = is_nearest
                            ? nearest_span(&filter, source)
                            : blended_span(&filter, source, max_taps, weights + at * max_taps);
        out_taps->extrapolates |= spans[at].n_taps == 0;
    }
    return TENON_OK;
}
