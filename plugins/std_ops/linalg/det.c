/* Det, by Gaussian elimination with partial pivoting, in float64. */
#include <math.h>

#include "common/convert.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/linalg/linalg.h"

static TenonStatus det_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);

    if (x->rank < 2 || !dims_agree(x->dims[x->rank - 2], x->dims[x->rank - 1]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "X (input 0) must hold square matrices, but is %s",
                          tenon_describe(call, x));
    return tenon_set_shape(call, 0, x->rank - 2, x->dims);
}

static TenonStatus det_prepare(TenonCall *call)
{
    size_t n = last_dim(call->inputs[0]);

    call->n_flops = 2.0 / 3 * (double)n * (double)call->inputs[0]->n_elements;
    return tenon_reserve_scratch(call, n * n, call->n_workers * sizeof(double), NULL);
}

/* Brings the row with the largest entry in column @k up to row @k. Returns whether rows moved. */
static bool pivot(size_t n, double *matrix, size_t k)
{
    size_t best = k;

    for (size_t i = k + 1; i < n; i++)
        if (fabs(matrix[i * n + k]) > fabs(matrix[best * n + k]) || isnan(matrix[i * n + k]))
            best = i;
    for (size_t j = k; j < n; j++) {
        double kept = matrix[k * n + j];

        matrix[k * n + j] = matrix[best * n + j];
        matrix[best * n + j] = kept;
    }
    return best != k;
}

/* Destroys @matrix. The exponent is kept apart so that no partial product overflows. */
static TenonStatus determinant(const TenonCall *call, size_t n, double *matrix, double *out_value)
{
    double mantissa = 1;
    long exponent = 0;

    for (size_t k = 0; k < n; k++) {
        const double *row = matrix + k * n;
        double sign = pivot(n, matrix, k) ? -1 : 1;
        int shift = 0;

        if (k % 16 == 15)
            TENON_TRY(tenon_check_cancelled(call));
        mantissa = frexp(sign * mantissa * row[k], &shift);
        exponent += shift;
        for (size_t i = k + 1; i < n && row[k] != 0; i++) {
            double factor = matrix[i * n + k] / row[k];

            for (size_t j = k + 1; j < n; j++)
                matrix[i * n + j] -= factor * row[j];
        }
    }
    *out_value = scalbln(mantissa, exponent);
    return TENON_OK;
}

static TenonStatus det_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *x = tenon_input(call, 0), *y = tenon_output(call, 0);
    const size_t n = last_dim(call->inputs[0]);
    double *matrix = (double *)call->scratch + worker * n * n;

    for (size_t i = begin; i < end; i++) {
        double value;

        convert_to_doubles(x->dtype, x->data, i * n * n, n * n, matrix);
        TENON_TRY(determinant(call, n, matrix, &value));
        element_write(y->dtype, y->data, i, value);
    }
    return TENON_OK;
}

static TenonStatus det_run(TenonCall *call)
{
    size_t n = last_dim(call->inputs[0]);

    return tenon_parallel_for(call, tenon_output(call, 0)->n_elements, grain_for(n * n * n),
                              det_task, call);
}

static const TenonOp det = {
    TENON_OP_INIT,
    .name = "Det",
    .since = 11,
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = det_infer,
    .prepare = det_prepare,
    .run = det_run,
};

const TenonOp *const det_ops[] = {&det, NULL};
