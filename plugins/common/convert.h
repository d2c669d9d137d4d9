/* Conversion between element types: any but strings and complex numbers.
 *
 * Floats round to nearest even. An integer type takes a float cut towards zero, and keeps the low
 * bits of what does not fit; NaN becomes 0. Positions count elements, so they reach into the types
 * below 8 bits too; two threads may not write to one byte of those. Nothing here can fail. */
#pragma once

#include <tenon/plugin.h>

#include "common/dtypes.h"

#define CONVERTIBLE_DTYPES (TENON_ANY_DTYPE & ~TENON_DTYPES(TENON_STRING, TENON_C64, TENON_C128))

/* How many elements to convert at a time through a buffer on the stack. */
#define CONVERT_CHUNK 256

typedef enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST } PowerRounding;

/* What Cast's attributes choose. All zero is their default. */
typedef struct {
    bool overflows;         /* a float8 that is out of range becomes infinite or NaN */
    PowerRounding rounding; /* to float8e8m0 */
} ConvertMode;

/* Elements @first to @first + @n of @data, exactly unless they are integers beyond 2^53. */
void convert_to_doubles(TenonDType dtype, const void *data, size_t first, size_t n,
                        double *out_values);

/* Writes @values to elements @first to @first + @n of @data. */
void convert_from_doubles(TenonDType dtype, void *data, size_t first, size_t n,
                          const double *values, ConvertMode mode);

/* The same two for bool and the integer types alone, exactly; uint64 keeps its bits. */
void convert_to_integers(TenonDType dtype, const void *data, size_t first, size_t n,
                         int64_t *out_values);
void convert_from_integers(TenonDType dtype, void *data, size_t first, size_t n,
                           const int64_t *values);

/* Converts elements @first to @first + @n of @x into the same elements of @y. */
void convert_elements(TenonDType from, const void *x, TenonDType to, void *y, size_t first,
                      size_t n, ConvertMode mode);

/* Makes each of @n <= CONVERT_CHUNK @values the nearest that @dtype holds. */
void convert_round(TenonDType dtype, size_t n, double *values);

/* The smallest and largest finite value of a type, rounded to doubles. */
void convert_range(TenonDType dtype, double *out_lowest, double *out_highest);

/* Whether @dtype is bool or an integer type of any width. */
static inline bool dtype_is_integral(TenonDType dtype)
{
    return tenon_dtype_in(dtype, TENON_INTEGERS | SUB_BYTE_INTEGERS | BOOLS);
}

static inline double element_read(TenonDType dtype, const void *data, size_t index)
{
    double value;

    convert_to_doubles(dtype, data, index, 1, &value);
    return value;
}

static inline void element_write(TenonDType dtype, void *data, size_t index, double value)
{
    convert_from_doubles(dtype, data, index, 1, &value, (ConvertMode){0});
}

/* The nearest @value that @dtype holds. */
static inline double element_round(TenonDType dtype, double value)
{
    char bytes[sizeof(double)] __attribute__((aligned(sizeof(double)))) = {0};

    element_write(dtype, bytes, 0, value);
    return element_read(dtype, bytes, 0);
}
