/* Layers on matrices: MatMul, GroupedMatMul, Einsum and Inverse. */
#include <math.h>

#include "openvino_ops/standard/standard.h"
#include "openvino_ops/standard/weights.h"

static TenonOperand *oriented(const TenonCall *call, TenonGraph *patch, size_t index,
                              TenonOperand *x)
{
    if (!tenon_attr(call, index == 0 ? "transpose_a" : "transpose_b")->i)
        return x;
    return matrices_transposed(call, patch, x, call->inputs[index]->rank);
}

static TenonOperand *integer_product(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *a, *a_zero, *b, *b_zero;

    if (!bytes_behind(patch, call->node->inputs[0], &a, &a_zero))
        return NULL;
    if (!bytes_behind(patch, call->node->inputs[1], &b, &b_zero) &&
        !matrix_as_bytes(call, patch, !tenon_attr(call, "transpose_b")->i, &b, &b_zero))
        return NULL;
    return APPLY(patch, "MatMulInteger", oriented(call, patch, 0, a), oriented(call, patch, 1, b),
                 a_zero, b_zero);
}

static TenonStatus matmul_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *w = call->inputs[1];
    bool is_transposed = tenon_attr(call, "transpose_b")->i != 0;

    if (tenon_dtype_in(w->dtype, NARROW_FLOATS))
        return lower_widen(call, patch);
    if (tenon_dtype_size(w->dtype) < sizeof(int32_t))
        return lower_retyped(call, patch, TENON_DTYPES(w->dtype), TENON_I32);

    TenonOperand *y = integer_product(call, patch);

    if (y)
        return lower_to(call, patch, y);

    TenonOperand *a = oriented(call, patch, 0, call->node->inputs[0]), *b = NULL;

    if (w->rank == 2)
        b = weights_dequantized(call, patch,
                                &(WeightsForm){2, {w->dims[0], w->dims[1]}, !is_transposed, true});
    if (b || !is_transposed || w->rank != 2 || w->dtype != TENON_F32) {
        b = oriented(call, patch, 1, b ? b : weights_released(call, patch));
        return lower_to(call, patch, APPLY(patch, "MatMul", a, b));
    }
    /* As for a Gemm: packing transposes the weights anyway, which saves a copy of them. */
    y = APPLY(patch, "tenon::MatMul", a, weights_released(call, patch));
    tenon_node_set_ints(y->producer, "b_perm", LIST(int64_t, 1, 0));
    return lower_to(call, patch, y);
}

/* With offsets, every row meets every group's weights, and keeps its own group's product. */
static TenonStatus grouped_matmul_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *a = call->node->inputs[0], *ends = input_as_list(call, patch, 2);
    TenonOperand *y =
        APPLY(patch, "MatMul", a, matrices_transposed(call, patch, call->node->inputs[1], 3));

    TENON_TRY(require_rank(call, 0, "mat_a", ends ? 2 : 3));
    if (!ends)
        return lower_to(call, patch, y);

    TenonOperand *last = INTS(patch, -1);
    TenonOperand *rows =
        APPLY(patch, "Unsqueeze", lower_count_to(patch, dim_of(patch, a, 0)), last);
    TenonOperand *is_past = lower_cast(patch, APPLY(patch, "LessOrEqual", ends, rows), TENON_I64);
    TenonOperand *places = CONCAT_ALONG(patch, 1, APPLY(patch, "ReduceSum", is_past, last), rows);

    return lower_to(call, patch, APPLY(patch, "GatherND", y, places));
}

static TenonStatus inverse_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    if (x->rank < 2 || !dims_agree(x->dims[x->rank - 1], x->dims[x->rank - 2]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s does not hold square matrices",
                          tenon_describe(call, x));
    return tenon_infer_like_input(call);
}

static TenonStatus inverse_prepare(TenonCall *call)
{
    size_t n = last_dim(call->inputs[0]);

    return tenon_reserve_scratch(call, 2 * n * n, call->n_workers * sizeof(double), NULL);
}

/* One step of Gauss and Jordan on @n rows of 2 @n: makes @column that of the identity. A singular
 * matrix yields infinities and NaNs. */
static void eliminate(size_t n, double *rows, size_t column)
{
    size_t width = 2 * n, best = column;
    double *pivot_row = rows + column * width;

    for (size_t row = column; row < n; row++)
        best = fabs(rows[row * width + column]) > fabs(rows[best * width + column]) ? row : best;

    double pivot = rows[best * width + column];

    for (size_t i = column; i < width; i++) {
        double scaled = rows[best * width + i] / pivot;

        rows[best * width + i] = pivot_row[i];
        pivot_row[i] = scaled;
    }
    for (double *row = rows; row < rows + n * width; row += width) {
        double factor = row[column];

        for (size_t i = column; row != pivot_row && i < width; i++)
            row[i] -= factor * pivot_row[i];
    }
}

static TenonStatus inverse_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    size_t n = last_dim(call->inputs[0]);
    bool is_adjoint = tenon_attr(call, "adjoint")->i != 0;
    double *rows = (double *)call->scratch + worker * 2 * n * n;

    for (size_t matrix = begin; matrix < end; matrix++) {
        const double *x = (const double *)call->inputs[0]->data + matrix * n * n;
        double *y = (double *)call->outputs[0]->data + matrix * n * n;

        for (size_t i = 0; i < n; i++) {
            for (size_t j = 0; j < n; j++) {
                rows[i * 2 * n + j] = is_adjoint ? x[j * n + i] : x[i * n + j];
                rows[i * 2 * n + n + j] = i == j;
            }
        }
        for (size_t column = 0; column < n; column++) {
            TENON_TRY(tenon_check_cancelled(call));
            eliminate(n, rows, column);
        }
        for (size_t i = 0; i < n; i++)
            memcpy(y + i * n, rows + i * 2 * n + n, n * sizeof *y);
    }
    return TENON_OK;
}

static TenonStatus inverse_run(TenonCall *call)
{
    size_t n = last_dim(call->inputs[0]);

    return tenon_parallel_for(call, call->inputs[0]->n_elements / (n * n), grain_for(n * n * n),
                              inverse_task, call);
}

static const TenonOp inverse = {
    OPENVINO_OP("Inverse"), .attributes = "adjoint: int = 0",
    .dtypes = TENON_FLOATS, .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = inverse_infer, .prepare = inverse_prepare,
    .run = inverse_run,     .expand = lower_to_doubles,
};

const TenonOp *const standard_matmul_ops[] = {
    LAYER("MatMul", matmul_expand, .signature = "a: T, b: T packed -> y: T",
          .attributes = "transpose_a: int = 0, transpose_b: int = 0", .dtypes = TENON_NUMBERS),
    LAYER("GroupedMatMul", grouped_matmul_expand, .dtypes = TENON_FLOATS,
          .signature = "mat_a: T, mat_b: T, offsets?: integers -> y: T"),
    LAYER("Einsum", twin_expand, .signature = "terms...: T -> y: T", .dtypes = TENON_NUMBERS,
          .attributes = "equation: string", TWIN("Einsum", .attrs = {{"equation"}})),
    &inverse,
    NULL,
};
