/* Where a resized image lies in its frame, and which source pixels make each of its own. */
#include "transforms/image_axis.h"

#include <glib.h>
#include <math.h>

/* Weights are multiples of 1 / WEIGHT_STEPS that sum to 1. A byte times one is exact in a float, so
 * a flat colour stays exactly that. */
#define WEIGHT_STEPS 65536.0

/* Rounds as torchvision's Resize and CenterCrop do. */
static void crop(ImageAxis *a, ImageAxis *b, double ratio)
{
    double least_a = rint((double)a->n_frame / ratio), least_b = rint((double)b->n_frame / ratio);
    double source_a = (double)a->n_source, source_b = (double)b->n_source;

    a->n_resized = (int64_t)MAX(least_a, least_b * source_a / source_b);
    b->n_resized = (int64_t)MAX(least_b, least_a * source_b / source_a);
    a->offset = -llrint((double)(a->n_resized - a->n_frame) / 2);
    b->offset = -llrint((double)(b->n_resized - b->n_frame) / 2);
}

/* The odd pixel of a border goes after the image. */
static void letterbox(ImageAxis *axis, double scale)
{
    axis->n_resized = CLAMP(llrint((double)axis->n_source * scale), 1, axis->n_frame);
    axis->offset = (axis->n_frame - axis->n_resized) / 2;
}

void image_axes_fit(ImageAxis *height, ImageAxis *width, Fit fit, double crop_ratio)
{
    ImageAxis *axes[] = {height, width};
    double least_scale = MIN((double)height->n_frame / (double)height->n_source,
                             (double)width->n_frame / (double)width->n_source);

    if (fit == CROP)
        crop(height, width, crop_ratio);
    for (size_t i = 0; i < G_N_ELEMENTS(axes); i++) {
        ImageAxis *axis = axes[i];

        if (fit == LETTERBOX)
            letterbox(axis, least_scale);
        else if (fit == STRETCH)
            axis->n_resized = axis->n_frame;
        axis->begin = (size_t)MAX(axis->offset, 0);
        axis->end = (size_t)MIN(axis->offset + axis->n_resized, axis->n_frame);
    }
}

/* Pixel i has its centre at i + 1/2. Those beyond the edge are left out. */
static Taps weigh(double centre, double radius, int64_t n_source, float *weights)
{
    int64_t first = MAX((int64_t)floor(centre - radius + 0.5), 0);
    int64_t end = MIN((int64_t)ceil(centre + radius - 0.5), n_source);
    double sum = 0, partial = 0, n_steps = 0;

    for (int64_t i = first; i < end; i++)
        sum += radius - fabs((double)i + 0.5 - centre);
    for (int64_t i = first; i < end; i++) {
        double n_earlier_steps = n_steps;

        partial += radius - fabs((double)i + 0.5 - centre);
        n_steps = rint(partial / sum * WEIGHT_STEPS);
        weights[i - first] = (float)((n_steps - n_earlier_steps) / WEIGHT_STEPS);
    }
    return (Taps){(size_t)first, (size_t)(end - first), weights};
}

TenonStatus image_axis_weigh(TenonCall *call, ImageAxis *axis, bool antialiases)
{
    double step = (double)axis->n_source / (double)axis->n_resized;
    double radius = antialiases ? MAX(step, 1) : 1;
    size_t n_pixels = axis->end - axis->begin, max_taps = (size_t)ceil(2 * radius) + 1;
    Taps *taps = tenon_alloc(call, n_pixels, sizeof *taps);
    float *weights = tenon_alloc(call, n_pixels, max_taps * sizeof *weights);

    if (!taps || !weights)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < n_pixels; i++)
        taps[i] = weigh(((double)((int64_t)(axis->begin + i) - axis->offset) + 0.5) * step, radius,
                        axis->n_source, weights + i * max_taps);
    axis->taps = taps;
    return TENON_OK;
}
