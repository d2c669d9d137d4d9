/* The arithmetic of attention in float64. */
#include <float.h>
#include <math.h>

#include "std_ops/attention/row_kernels.h"

static void dot_rows(const Rows *rows, const void *x_data, void *y_data)
{
    const double *matrix = rows->data, *x = x_data;
    double *y = y_data;

    for (size_t i = 0; i < rows->n_rows; i++) {
        y[i] = 0;
        for (size_t j = 0; j < rows->width; j++)
            y[i] += matrix[i * rows->stride + j] * x[j];
    }
}

static void sum_rows(const Rows *rows, const void *weight_data, void *y_data)
{
    const double *matrix = rows->data, *weights = weight_data;
    double *y = y_data;

    for (size_t j = 0; j < rows->width; j++)
        y[j] = 0;
    for (size_t i = 0; i < rows->n_rows; i++)
        for (size_t j = 0; j < rows->width; j++)
            y[j] += weights[i] * matrix[i * rows->stride + j];
}

static void affine(size_t n, double factor, double shift, void *y_data)
{
    double *y = y_data;

    for (size_t i = 0; i < n; i++)
        y[i] = factor * y[i] + shift;
}

static void blend(size_t n, double x_factor, const void *x_data, double y_factor, void *y_data)
{
    const double *x = x_data;
    double *y = y_data;

    for (size_t i = 0; i < n; i++)
        y[i] = x_factor * x[i] + y_factor * y[i];
}

static void soft_cap(size_t n, double limit, void *y_data)
{
    double *y = y_data;

    for (size_t i = 0; i < n; i++)
        y[i] = limit * tanh(y[i] / limit);
}

static void replace(size_t n, const uint8_t *flags, bool when, double fill, void *y_data)
{
    double *y = y_data;

    for (size_t i = 0; i < n; i++)
        y[i] = (flags[i] != 0) == when ? fill : y[i];
}

static void exponentiate(const Scores *scores, double *out_tops, double *out_totals)
{
    const double *bias = scores->bias;

    for (size_t row = 0; row < scores->n_rows; row++) {
        double *y = (double *)scores->data + row * scores->stride, top = -DBL_MAX, total = 0;

        for (size_t i = 0; i < scores->width; i++) {
            y[i] = scores->scale * y[i] + (bias ? bias[row * scores->bias_stride + i] : 0);
            top = fmax(top, y[i]);
        }
        for (size_t i = 0; i < scores->width; i++) {
            y[i] = exp(y[i] - top);
            total += y[i];
        }
        out_tops[row] = top;
        out_totals[row] = total;
    }
}

const RowKernels row_kernels_f64 = {dot_rows, sum_rows, affine,      blend,
                                    soft_cap, replace,  exponentiate};
