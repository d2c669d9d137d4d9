/* W and R of a recurrent layer: getting them ready, and multiplying by them in either float.
 * In float32 they are packed for the GEMM. In float64 a "pack" is the rows as they are. */
#include "std_ops/recurrent/weights.h"

#include <stdio.h>

#include "common/util.h"
#include "std_ops/dense/gemm.h"

/* Smaller weights stay in the second-level cache in any order. */
#define MIN_REVERSED_BYTES 131072
#define N_REVERSED_BLOCKS 16
/* Most of these are still there at the next step. */
#define MAX_CACHED_BYTES (3 << 19)

static void weights_pack(const TenonCall *call, const Weights *weights, char *packed)
{
    const TenonTensor *source = call->inputs[weights->input];
    size_t n_columns = source->dims[2];

    for (int64_t direction = 0; direction < source->dims[0] && n_columns > 0; direction++) {
        size_t first = (direction * source->dims[1] + weights->first_row) * n_columns;
        void *to = packed + direction * weights->n_bytes;

        if (source->dtype == TENON_F64)
            memcpy(to, (const double *)source->data + first, weights->n_bytes);
        else
            gemm_pack(call->isa,
                      &(GemmMatrix){(const float *)source->data + first, n_columns, weights->n_rows,
                                    .k_stride = 1, .n_stride = n_columns},
                      to);
    }
}

static TenonStatus weights_fill(TenonCall *call, const void *weights, void *bytes)
{
    weights_pack(call, weights, bytes);
    return TENON_OK;
}

TenonStatus weights_prepare(TenonCall *call, Weights *weights)
{
    const TenonTensor *source = call->inputs[weights->input];
    size_t n_directions = source->dims[0], n_columns = source->dims[2];
    size_t length = source->dtype == TENON_F64
                        ? weights->n_rows * n_columns
                        : gemm_packed_length(call->isa, n_columns, weights->n_rows);
    size_t n_bytes;
    char key[64];

    if (__builtin_mul_overflow(length, n_directions * tenon_dtype_size(source->dtype), &n_bytes))
        return tenon_fail(call, TENON_OVERFLOW, "%s is too large to pack",
                          tenon_describe(call, source));
    weights->n_bytes = n_bytes / n_directions;
    if (!tenon_input_is_constant(call, weights->input))
        return tenon_reserve_scratch(call, n_bytes, 1, &weights->scratch_offset);
    snprintf(key, sizeof key, "input %zu from row %zu", weights->input, weights->first_row);
    return tenon_pack(call, key, n_bytes, weights_fill, weights, &weights->pack);
}

void weights_refresh(const TenonCall *call, const Weights *weights)
{
    if (!weights->pack)
        weights_pack(call, weights, tenon_scratch(call, weights->scratch_offset));
}

static void product_run_f64(const Product *product, const double *weights, size_t k)
{
    const double *bias = product->bias;

    for (size_t row = 0; row < product->n_rows; row++) {
        const double *x = (const double *)product->x + row * k;
        double *y = (double *)product->y + row * product->y_stride;

        for (size_t j = 0; j < product->weights->n_rows; j++) {
            double sum = bias ? bias[j] : 0;

            for (size_t i = 0; i < k; i++)
                sum += x[i] * weights[j * k + i];
            y[j] = product->accumulates ? y[j] + sum : sum;
        }
    }
}

static void run_backwards(const Gemm *gemm)
{
    size_t step = round_up(divide_up(gemm->n, N_REVERSED_BLOCKS), GEMM_COLUMN_STEP);

    for (size_t i = divide_up(gemm->n, step); i-- > 0;)
        gemm_run_block(gemm, (GemmBlock){0, gemm->m, i * step, MIN((i + 1) * step, gemm->n)});
}

TenonStatus product_run(const TenonCall *call, const Product *product)
{
    const Weights *weights = product->weights;
    const TenonTensor *source = call->inputs[weights->input];
    const char *all = weights->pack ? weights->pack : tenon_scratch(call, weights->scratch_offset);
    const void *packed = all + product->direction * weights->n_bytes;
    size_t k = source->dims[2];

    if (source->dtype == TENON_F64) {
        product_run_f64(product, packed, k);
        return TENON_OK;
    }

    Gemm gemm = {
        .isa = call->isa,
        .m = product->n_rows,
        .n = weights->n_rows,
        .k = k,
        .a = product->x,
        .a_stride = k,
        .b = packed,
        .c = product->y,
        .c_stride = product->y_stride,
        .epilogue = {.bias = product->bias,
                     .addend = product->accumulates ? product->y : NULL,
                     .addend_stride = product->y_stride},
        .is_cached = product->accumulates && weights->n_bytes <= MAX_CACHED_BYTES,
    };

    if (product->uses_all_threads)
        return gemm_run_parallel(call, &gemm);
    if (product->runs_backwards && weights->n_bytes >= MIN_REVERSED_BYTES)
        run_backwards(&gemm);
    else
        gemm_run(&gemm);
    return TENON_OK;
}
