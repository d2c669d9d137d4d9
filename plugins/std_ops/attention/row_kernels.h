/* The arithmetic of attention on one row at a time, as a table for each element type. */
#pragma once

#include "common/simd/isa.h"

/* A matrix that is used where it lies. @stride counts elements. */
typedef struct {
    const void *data;
    size_t n_rows, width, stride;
} Rows;

/* Rows of scores on their way to being weights. The strides count elements. */
typedef struct {
    void *data;
    size_t n_rows, width, stride;
    double scale;
    const void *bias; /* or NULL */
    size_t bias_stride;
} Scores;

/* Any count may be 0. Nothing here keeps state, so any thread may call it. */
typedef struct {
    /* y[i] = the sum of rows[i][j] x[j] */
    void (*dot_rows)(const Rows *rows, const void *x, void *y);
    /* y[j] = the sum of weights[i] rows[i][j] */
    void (*sum_rows)(const Rows *rows, const void *weights, void *y);
    /* y = factor y + shift */
    void (*affine)(size_t n, double factor, double shift, void *y);
    /* y = x_factor x + y_factor y */
    void (*blend)(size_t n, double x_factor, const void *x, double y_factor, void *y);
    /* y = limit tanh(y / limit) */
    void (*soft_cap)(size_t n, double limit, void *y);
    /* y = fill where the flag's truth is @when */
    void (*replace)(size_t n, const uint8_t *flags, bool when, double fill, void *y);
    /* With x = scale data + bias, makes data exp(x - top), where a row's top is its largest x but
     * never minus infinity. Yields each row's top and the sum of its new data. */
    void (*exponentiate)(const Scores *scores, double *out_tops, double *out_totals);
} RowKernels;

ISA_DECLARE(RowKernels, row_kernels)

/* Plain loops, which the vector ones for float32 are tested against. */
extern const RowKernels row_kernels_f64;
