/* Cutting tensors apart along an axis and joining them again, for every element type.
 *
 * Seen from an axis, a tensor is a matrix: the axes before it count the rows, and a step along it
 * is a band of columns. */
#pragma once

#include <tenon/plugin.h>

/* A band of columns in a dense matrix, counted in elements. */
typedef struct {
    void *data;
    size_t row_length;
    size_t first_column;
} Columns;

/* Copies @n_columns of each of @n_rows. Strings are copied shallowly. For types below 8 bits,
 * the destination must start as zeros. */
void columns_copy(TenonDType dtype, size_t n_rows, size_t n_columns, Columns from, Columns to);

/* Writes to @out_dims the dims of @x with the @n_removed at @axis replaced by @inserted, and
 * returns their number. */
int dims_splice(const TenonTensor *x, int axis, int n_removed, int n_inserted,
                const int64_t *inserted, int64_t *out_dims);
