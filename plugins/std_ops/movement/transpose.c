/* Permuting axes, and Transpose. */
#include "std_ops/movement/movement.h"
#include "std_ops/movement/transpose_kernels.h"

enum {
    TILE_SIDE = 64,   /* a tile of both matrices stays in the first-level cache */
    LEAST_SIDE = 5,   /* a thinner matrix goes faster along its long side */
    LEAST_MATRIX = 64 /* a smaller one is not worth a task's set-up */
};

/* When the last axis moves, the copy is a stack of matrices, contiguous along @columns in the input
 * and along @rows in the output, which go tile by tile. Else @stack is the whole copy. */
typedef struct {
    Strided stack;
    bool is_tiled;
    StridedAxis rows, columns;
    size_t tile_rows, tile_columns;
    size_t n_row_tiles, n_column_tiles;
} Permutation;

static void permutation_tile(Permutation *plan)
{
    Strided *stack = &plan->stack;
    int last = stack->n_axes - 1, dense = 0;

    while (dense < last && stack->axis[dense].src_step != (ptrdiff_t)stack->element_size)
        dense++;
    if (dense >= last || stack->axis[last].dst_step != (ptrdiff_t)stack->element_size ||
        stack->axis[dense].n * stack->axis[last].n < LEAST_MATRIX)
        return;

    plan->is_tiled = true;
    plan->rows = strided_take_axis(stack, last);
    plan->columns = strided_take_axis(stack, dense);
    /* A tile that is cut short one way grows the other. */
    plan->tile_rows = MIN(plan->rows.n, TILE_SIDE * divide_up(TILE_SIDE, plan->columns.n));
    plan->tile_columns = MIN(plan->columns.n, TILE_SIDE * divide_up(TILE_SIDE, plan->rows.n));
    plan->n_row_tiles = divide_up(plan->rows.n, plan->tile_rows);
    plan->n_column_tiles = divide_up(plan->columns.n, plan->tile_columns);
}

TenonStatus permutation_prepare(TenonCall *call, int rank, const int64_t *dims, const int64_t *perm,
                                const int64_t *src_strides, const int64_t *dst_strides)
{
    Permutation *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->stack.element_size = element_size_of(call->inputs[0]);
    for (int axis = 0; axis < rank; axis++)
        strided_add_axis(&plan->stack, dims[perm[axis]], src_strides[perm[axis]],
                         dst_strides[axis]);
    permutation_tile(plan);
    call->plan = plan;
    return TENON_OK;
}

/* Whether the kernels have a way to copy this tile of 4-byte elements, and have done so. */
static bool tile_copy_32(const TransposeKernels *kernels, StridedAxis rows, StridedAxis columns,
                         const float *src, float *dst)
{
    size_t src_stride = (size_t)rows.src_step / sizeof *src;
    size_t dst_stride = (size_t)columns.dst_step / sizeof *dst;

    if (is_zipped(rows.n) && dst_stride == rows.n) {
        const float *from[MAX_ZIPPED];

        for (size_t i = 0; i < rows.n; i++)
            from[i] = src + i * src_stride;
        kernels->zip_32(rows.n, columns.n, from, dst);
    } else if (is_zipped(columns.n) && src_stride == columns.n) {
        float *to[MAX_ZIPPED];

        for (size_t i = 0; i < columns.n; i++)
            to[i] = dst + i * dst_stride;
        kernels->unzip_32(columns.n, rows.n, src, to);
    } else if (MIN(rows.n, columns.n) >= LEAST_SIDE) {
        kernels->transpose_32(rows.n, columns.n, src, src_stride, dst, dst_stride);
    } else {
        return false;
    }
    return true;
}

static void tile_copy(TenonIsa isa, StridedAxis rows, StridedAxis columns, size_t element_size,
                      const char *src, char *dst)
{
    if (element_size == sizeof(float) &&
        tile_copy_32(transpose_kernels(isa), rows, columns, (const float *)src, (float *)dst))
        return;

    StridedAxis along = rows.n >= columns.n ? rows : columns;
    StridedAxis across = rows.n >= columns.n ? columns : rows;

    for (size_t i = 0; i < across.n; i++)
        strided_copy_row(along, element_size, src + i * across.src_step, dst + i * across.dst_step);
}

static TenonStatus tile_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Permutation *plan = call->plan;
    const char *src = call->inputs[0]->data;
    char *dst = call->outputs[0]->data;

    (void)worker;
    for (size_t tile = begin; tile < end; tile++) {
        size_t band = tile / plan->n_row_tiles;
        size_t row = tile % plan->n_row_tiles * plan->tile_rows;
        size_t column = band % plan->n_column_tiles * plan->tile_columns;
        StridedPlace matrix = strided_place(&plan->stack, band / plan->n_column_tiles);
        StridedAxis rows = plan->rows, columns = plan->columns;

        rows.n = MIN(plan->tile_rows, rows.n - row);
        columns.n = MIN(plan->tile_columns, columns.n - column);
        tile_copy(call->isa, rows, columns, plan->stack.element_size,
                  src + matrix.src + row * rows.src_step + column * columns.src_step,
                  dst + matrix.dst + row * rows.dst_step + column * columns.dst_step);
    }
    return TENON_OK;
}

TenonStatus permutation_run(TenonCall *call)
{
    const Permutation *plan = call->plan;

    if (!plan->is_tiled)
        return strided_copy(call, &plan->stack, call->inputs[0]->data, call->outputs[0]->data);

    size_t n_tiles = strided_count(&plan->stack) * plan->n_row_tiles * plan->n_column_tiles;

    return tenon_parallel_for(call, n_tiles, grain_for(plan->tile_rows * plan->tile_columns),
                              tile_task, call);
}

static TenonStatus perm_read(const TenonCall *call, IntList *out_perm)
{
    const TenonTensor *x = call->inputs[0];
    uint32_t mask;

    TENON_TRY(int_list_read(call, 1, "perm", out_perm));
    if (out_perm->n == 0)
        for (; out_perm->n < x->rank; out_perm->n++)
            out_perm->at[out_perm->n] = x->rank - 1 - out_perm->n;
    if (out_perm->n != x->rank)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "perm has %d axes, but the input is %s",
                          out_perm->n, tenon_describe(call, x));
    return axes_resolve(call, out_perm, x->rank, &mask);
}

static TenonStatus transpose_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    size_t n_listed = tenon_attr(call, "perm")->n_values;
    int64_t dims[TENON_MAX_RANK];
    IntList perm;

    if (x->rank < 0)
        return n_listed > 0 ? output_set_rank(call, (int64_t)n_listed) : TENON_OK;
    TENON_TRY(perm_read(call, &perm));
    for (int axis = 0; axis < perm.n; axis++)
        dims[axis] = x->dims[perm.at[axis]];
    return tenon_set_shape(call, 0, perm.n, dims);
}

static TenonStatus transpose_prepare(TenonCall *call)
{
    int64_t src_strides[TENON_MAX_RANK], dst_strides[TENON_MAX_RANK];
    IntList perm;

    TENON_TRY(perm_read(call, &perm));
    strides_of_tensor(call->inputs[0], src_strides);
    strides_of_tensor(call->outputs[0], dst_strides);
    return permutation_prepare(call, perm.n, call->inputs[0]->dims, perm.at, src_strides,
                               dst_strides);
}

static const TenonOp transpose = {
    TENON_OP_INIT,
    .name = "Transpose",
    .signature = "data: T pitched -> transposed: T pitched",
    .attributes = "perm?: ints",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = transpose_infer,
    .prepare = transpose_prepare,
    .run = permutation_run,
    .expand = lower_unpack,
};

const TenonOp *const transpose_ops[] = {&transpose, NULL};
