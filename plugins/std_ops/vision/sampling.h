/* What the operators that read an image between its pixels share. */
#pragma once

#include <math.h>
#include <tenon/plugin.h>

#include "common/reals.h"

/* The types that can be blended: all but strings and the floats below 16 bits. */
#define BLENDABLE_DTYPES (TENON_NUMBERS | TENON_DTYPES(TENON_BOOL, TENON_C64, TENON_C128))
#define IMAGE_DTYPES (BLENDABLE_DTYPES | TENON_DTYPES(TENON_STRING))

/* Keys' cubic convolution filter with parameter @a, at @distance from its centre. */
static inline double cubic_weight(double distance, double a)
{
    double d = fabs(distance);

    if (d < 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/* For the `expand` of an operator that blends elements of input 0: leaves to `run` only float32,
 * float64 and complex numbers. Integers round to the nearest and saturate. Fails on strings. */
TenonStatus lower_blended(TenonCall *call, TenonGraph *patch);

/* A blendable type that `run` sees is one or two reals. */
static inline size_t dtype_n_reals(TenonDType dtype)
{
    return dtype == TENON_C64 || dtype == TENON_C128 ? 2 : 1;
}

static inline bool dtype_has_doubles(TenonDType dtype)
{
    return dtype == TENON_F64 || dtype == TENON_C128;
}

/* A pixel's share in a sample. */
typedef struct {
    size_t index;
    double weight;
} Tap;

/* The taps of a run of samples, worked out once and applied to every channel. */
typedef struct {
    size_t n_samples;
    size_t *ends; /* sample i has the taps from ends[i - 1], or 0, to ends[i] */
    Tap *taps;
} Stencils;

/* In `prepare`: reserves all the scratch, for stencils of @n_axis_taps along each of @n_axes, and
 * sets call->plan. Fails with LIMIT_EXCEEDED if they are absurdly large. */
TENON_MUST_USE TenonStatus stencils_prepare(TenonCall *call, size_t n_axis_taps, int n_axes);

/* How many samples a Stencils holds. */
size_t stencils_capacity(const TenonCall *call);

/* @worker's stencils, emptied. */
Stencils stencils_begin(const TenonCall *call, size_t worker);

/* Appends a sample of no axes yet, with this @weight. */
void stencils_add(Stencils *stencils, double weight);

/* Gives the newest sample one more axis, inside the others, of @n_pixels. */
void stencils_extend(Stencils *stencils, size_t n_pixels, size_t n_taps, const Tap *taps);

/* Samples the image at element @x_first of @x into the elements of @y from @y_first on. */
void stencils_blend(const Stencils *stencils, const TenonTensor *x, size_t x_first,
                    const TenonTensor *y, size_t y_first);

/* Likewise for samples of one tap, or none for zero, by copying elements of any type. */
void stencils_copy(const Stencils *stencils, const TenonTensor *x, size_t x_first,
                   const TenonTensor *y, size_t y_first);
