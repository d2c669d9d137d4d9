/* Where a resized image lies in its frame, and which source pixels make each of its own. */
#pragma once

#include <tenon/plugin.h>

/* The longest side of a source or a frame. */
#define MAX_SIDE ((int64_t)1 << 24)

#define MIN_CROP_RATIO 0.01

#define FITS "stretch|crop|letterbox"

typedef enum { STRETCH, CROP, LETTERBOX } Fit;

/* The source pixels that are blended into one, with their weights. */
typedef struct {
    size_t first, count;
    const float *weights;
} Taps;

/* The height or the width. */
typedef struct {
    int64_t n_source, n_frame;
    int64_t n_resized; /* the whole source's length, in the frame's pixels */
    int64_t offset;    /* where it starts in the frame; negative if it is cropped */
    size_t begin, end; /* the frame's pixels that it covers */
    const Taps *taps;  /* for each of those */
} ImageAxis;

/* From the lengths of source and frame, sets n_resized, offset, begin and end. A crop keeps
 * @crop_ratio of the side that fits. */
void image_axes_fit(ImageAxis *height, ImageAxis *width, Fit fit, double crop_ratio);

/* Sets the taps of a triangle filter, which with @antialiases widens as the image shrinks. They
 * live as long as tenon_alloc() memory does. */
TenonStatus image_axis_weigh(TenonCall *call, ImageAxis *axis, bool antialiases);
