/* The geometry of a MatMul, whose operands may be read transposed. */
#pragma once

#include <tenon/plugin.h>

/* As in Transpose; a_perm leaves the last axis in place. */
#define MATRICES_ATTRIBUTES "a_perm?: ints, b_perm?: ints"

/* An operand as a batch of matrices. Strides count elements. */
typedef struct {
    int n_batch_axes;
    int64_t dims[TENON_MAX_RANK];
    size_t strides[TENON_MAX_RANK];
    int64_t n_rows, n_columns;
    size_t row_stride, column_stride;
} Matrices;

typedef struct {
    Matrices a, b;
    int rank, n_batch_axes;
    int64_t dims[TENON_MAX_RANK];
} Product;

/* Reads and checks inputs 0 and 1 and the attributes. */
TENON_MUST_USE TenonStatus product_read(const TenonCall *call, Product *out);

size_t matrices_count(const Matrices *x);

/* Where matrix @index of @x starts. */
size_t matrices_offset(const Matrices *x, size_t index);

/* The matrix of @x that broadcasts to matrix @index of @product. */
size_t matrices_source(const Matrices *x, const Product *product, size_t index);
