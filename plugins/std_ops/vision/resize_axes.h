/* The geometry of Resize and Upsample: each axis's new length, and the taps of each position. */
#pragma once

#include <tenon/plugin.h>

/* As the `mode` attribute lists them; any later choice is another name for linear. */
typedef enum { RESIZE_NEAREST, RESIZE_CUBIC, RESIZE_LINEAR } ResizeMode;

#define RESIZE_MODE_ATTRIBUTE "mode: nearest|cubic|linear|bilinear = nearest"
#define RESIZE_TRANSFORM_ATTRIBUTE                                                                 \
    "coordinate_transformation_mode: asymmetric|half_pixel|half_pixel_symmetric|"                  \
    "pytorch_half_pixel|tf_half_pixel_for_nn|align_corners|tf_crop_and_resize = half_pixel"
#define RESIZE_ATTRIBUTES                                                                          \
    RESIZE_MODE_ATTRIBUTE                                                                          \
    ", " RESIZE_TRANSFORM_ATTRIBUTE ", "                                                           \
    "nearest_mode: round_prefer_floor|round_prefer_ceil|floor|ceil = round_prefer_floor, "         \
    "keep_aspect_ratio_policy: stretch|not_larger|not_smaller = stretch, axes?: ints, "            \
    "antialias: int = 0, exclude_outside: int = 0, cubic_coeff_a: float = -0.75, "                 \
    "extrapolation_value: float = 0"

/* The private Resample is Resize as OpenVINO has it. Its axes are an input, an axis that keeps its
 * length is left alone, and align_corners goes by whole lengths. Rounding `by_scale` is up on an
 * axis that shrinks, else down. With `whole_scales`, a scale is the ratio of the whole lengths.
 * With `antialias_all`, an axis that shrinks makes each axis's filter follow its scale. */
#define RESAMPLE_ATTRIBUTES                                                                        \
    RESIZE_MODE_ATTRIBUTE                                                                          \
    ", " RESIZE_TRANSFORM_ATTRIBUTE                                                                \
    ", nearest_mode: round_prefer_floor|round_prefer_ceil|floor|ceil|by_scale = floor, "           \
    "antialias: int = 0, exclude_outside: int = 0, cubic_coeff_a: float = -0.75, "                 \
    "whole_scales: int = 0, antialias_all: int = 0"

typedef struct {
    int64_t n_in, n_out; /* negative while unknown */
    double scale;
    double sharpness;          /* below 1, the filter is stretched against aliasing */
    double roi_begin, roi_end; /* 0 and 1 unless the node crops */
} ResizeAxis;

/* The neighbouring input positions that make one output position; none if it is extrapolated. */
typedef struct {
    size_t first, n_taps;
} ResizeSpan;

/* Tap t of output position p has the weight weights[p * max_taps + t]. */
typedef struct {
    const ResizeSpan *spans;
    const double *weights;
    size_t max_taps;
    bool extrapolates; /* whether any span is empty */
} ResizeTaps;

/* Checks the node, in the form of any opset, and describes each axis of input 0. */
TENON_MUST_USE TenonStatus resize_axes_read(const TenonCall *call, ResizeAxis *out_axes);

static inline bool resize_axis_is_unchanged(const ResizeAxis *axis)
{
    return axis->scale == 1 && axis->roi_begin == 0 && axis->roi_end == 1;
}

/* In `prepare`: the taps of an axis that is not empty. Fails with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus resize_taps_make(TenonCall *call, const ResizeAxis *axis,
                                            ResizeTaps *out_taps);
