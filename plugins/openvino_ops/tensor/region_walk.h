/* Pooling channels-last images over regions that differ in size from one output pixel to the next.
 */
#pragma once

#include "common/window.h"

/* The @n input positions from @first on that make one output position, and what their sum is
 * multiplied by. */
typedef struct {
    size_t first, n;
    double weight;
} RegionSpan;

typedef struct {
    size_t n_in, n_out;
    RegionSpan *spans; /* for each output position */
    double *weights;   /* for each input position, or NULL for ones */
} RegionAxis;

typedef struct {
    bool finds_maximum; /* and its pixel's index in the image, for output 1; else it sums */
    int n_axes;
    RegionAxis axis[WINDOW_MAX_AXES];
} Regions;

/* In `prepare`: makes call->plan a Regions from input 0 to output 0, and yields it for its spans to
 * be filled in. Fails with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus regions_prepare(TenonCall *call, Regions **out_regions);

/* The `run` for that plan, for float32 and float64. No region of a maximum may be empty. */
TenonStatus regions_run(TenonCall *call);
