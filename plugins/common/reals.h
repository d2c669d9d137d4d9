/* Elements of float32 or float64 data, for loops that are written once and compute in double. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline double real_read(bool is_double, const void *data, size_t index)
{
    return is_double ? ((const double *)data)[index] : ((const float *)data)[index];
}

static inline void real_write(bool is_double, void *data, size_t index, double value)
{
    if (is_double)
        ((double *)data)[index] = value;
    else
        ((float *)data)[index] = (float)value;
}
