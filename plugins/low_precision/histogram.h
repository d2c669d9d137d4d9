/* What is kept of one operand's values over all samples, and the range that a method gives. */
#pragma once

#include "low_precision/ranges.h"

typedef struct Histogram Histogram;

/* Its size does not depend on how many values it is shown. NULL for want of memory. */
Histogram *histogram_new(const Method *method);
void histogram_free(Histogram *histogram);

/* Shows it one sample's values. After an infinity or a NaN, the range is infinite. */
void histogram_add(Histogram *histogram, size_t n_values, const float *values);

Range histogram_range(const Histogram *histogram);
