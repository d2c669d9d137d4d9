/* The calibrated range of each activation, and the text that holds them. */
#pragma once

#include <math.h>

#include "low_precision/options.h"

typedef struct {
    float min, max;
} Range;

static inline float range_magnitude(Range range)
{
    return fmaxf(fabsf(range.min), fabsf(range.max));
}

/* Such values are a mask's "never", and no measurement. */
static inline bool range_is_huge(Range range)
{
    return range_magnitude(range) >= 1e9F;
}

/* The text for @ranges, which has one for each of @walk's activations; to be freed. */
TenonStatus ranges_write(const Walk *walk, const Method *method, size_t n_samples,
                         const Range *ranges, char **out_text);

/* Reads the option `ranges` or the file `cache` into a table from operand to Range, which is NULL
 * without either. Refuses ranges of another model, or by another @method if that is stated. */
TenonStatus ranges_read(const Walk *walk, const char *const *options, const Method *method,
                        GHashTable **out_ranges);
