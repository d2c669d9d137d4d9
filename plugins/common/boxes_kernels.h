/* The vector kernels that hold one box against many. box_overlap() is their plain twin. */
#pragma once

#include "common/boxes.h"
#include "common/simd/isa.h"

/* Boxes as an array for each coordinate. */
typedef struct {
    float *x_min, *y_min, *x_max, *y_max;
    float *area; /* with the margin */
    size_t n_boxes;
    float margin; /* as in a BoxRule */
} BoxColumns;

typedef struct {
    /* The greatest overlap of @box with any of @columns, or sooner one that is above @enough. */
    float (*max_overlap)(const BoxColumns *columns, Box box, float enough);

    /* The sum of the squares of its overlaps with those from @first on. */
    float (*sum_squares)(const BoxColumns *columns, size_t first, Box box);

    /* Matrix NMS's factor for the score of @box, and its greatest overlap. Those of @columns are
     * in @max_overlaps. */
    float (*decay)(const BoxColumns *columns, const float *max_overlaps, const BoxDecay *rule,
                   Box box, float *out_max_overlap);
} BoxKernels;

ISA_DECLARE(BoxKernels, box_kernels)

static inline float box_area_with(Box box, float margin)
{
    return (box.x_max - box.x_min + margin) * (box.y_max - box.y_min + margin);
}
