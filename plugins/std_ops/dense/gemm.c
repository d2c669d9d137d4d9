/* Cuts matrix products into blocks that fit the cache, and shares them among threads. */
#include "std_ops/dense/gemm.h"

#include <sys/auxv.h>

#include "common/util.h"
#include "std_ops/dense/gemm_kernels.h"

enum {
    /* The floats of A and C that a block keeps in the second-level cache. */
    BLOCK_FLOATS = 96 * 1024,
    /* With fewer rows, a block spends longer fetching B than using it. */
    MIN_BLOCK_ROWS = 9 * GEMM_TILE_ROWS,
    /* The multiply-adds below which a task is not worth another thread's waking. */
    MIN_TASK_COST = 256 * 1024,
    TASKS_PER_WORKER = 4,
};

bool gemm_can_pair(TenonIsa isa)
{
#ifdef __x86_64__
    return isa == TENON_ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
    (void)isa;
    return getauxval(AT_HWCAP2) & HWCAP2_BF16;
#endif
}

size_t gemm_packed_length(TenonIsa isa, size_t k, size_t n)
{
    size_t length;

    if (__builtin_mul_overflow(k, round_up(n, gemm_kernels(isa)->n_lanes), &length) ||
        length > SIZE_MAX / 8)
        return SIZE_MAX;
    return round_up(length, 64 / sizeof(float));
}

void gemm_pack(TenonIsa isa, const GemmMatrix *b, float *packed)
{
    gemm_pack_rows(isa, b, 0, b->k, packed);
}

void gemm_pack_rows(TenonIsa isa, const GemmMatrix *b, size_t first_row, size_t n_rows,
                    float *packed)
{
    gemm_packing_kernels(isa)->pack_rows(b, first_row, n_rows, packed);
}

void epilogue_apply_span(const Epilogue *epilogue, size_t n_rows, size_t n_columns, float *y,
                         size_t stride)
{
    if (n_columns == stride) {
        n_columns *= n_rows;
        n_rows = 1;
    }
    for (size_t row = 0; epilogue->span && row < n_rows; row++)
        epilogue->span(epilogue->span_state, n_columns, y + row * stride, y + row * stride);
}

/* The size of @n_parts nearly equal parts of @n, as a multiple of @step. */
static size_t part_size(size_t n, size_t n_parts, size_t step)
{
    return round_up(divide_up(n, n_parts), step);
}

static inline void run_block(const Gemm *gemm, size_t row, size_t end, size_t column,
                             size_t n_columns)
{
    size_t step = end - row;

    if (step > MIN_BLOCK_ROWS && n_columns > 0) {
        size_t row_floats = gemm->k / (gemm->tap_offsets ? gemm->n_taps : 1) + n_columns;
        size_t most_rows = MAX(BLOCK_FLOATS / row_floats, (size_t)MIN_BLOCK_ROWS);

        step = part_size(step, divide_up(step, MIN(most_rows, GEMM_MAX_ROWS)), GEMM_TILE_ROWS);
    }
    for (; row < end && n_columns > 0; row += step) {
        GemmBlock part = {row, MIN(row + step, end), column, column + n_columns};

        (gemm->is_paired ? &gemm_kernels_paired : gemm_kernels(gemm->isa))->multiply(gemm, &part);
        if (gemm->epilogue.span)
            epilogue_apply_span(&gemm->epilogue, part.row_end - row, n_columns,
                                gemm->c + row * gemm->c_stride + column, gemm->c_stride);
    }
}

void gemm_run_block(const Gemm *gemm, GemmBlock block)
{
    run_block(gemm, block.row_begin, block.row_end, block.column_begin,
              block.column_end - block.column_begin);
}

void gemm_run(const Gemm *gemm)
{
    run_block(gemm, 0, gemm->m, 0, gemm->n);
}

typedef struct {
    const Gemm *first;
    GemmSelect select;
    const void *context;
    size_t block_rows, block_columns;
    size_t n_down, n_across;
} Batch;

static TenonStatus batch_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Batch *batch = context;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t row = i / batch->n_across % batch->n_down * batch->block_rows;
        size_t column = i % batch->n_across * batch->block_columns;
        Gemm gemm = *batch->first;

        if (batch->select && i >= batch->n_across * batch->n_down)
            batch->select(batch->context, i / batch->n_across / batch->n_down, &gemm);
        gemm_run_block(&gemm, (GemmBlock){row, MIN(row + batch->block_rows, gemm.m), column,
                                          MIN(column + batch->block_columns, gemm.n)});
    }
    return TENON_OK;
}

/* Cuts each product into about @n_blocks. Blocks side by side all read the same A, and blocks one
 * above another the same B, so the larger operand is the one to cut. */
static void batch_cut(Batch *batch, size_t n_blocks)
{
    size_t m = batch->first->m, n = batch->first->n;
    size_t most_down = divide_up(m, MIN_BLOCK_ROWS / 2);
    size_t most_across = divide_up(n, GEMM_COLUMN_STEP);
    size_t n_down, n_across;

    if (m > n) {
        n_down = MIN(n_blocks, most_down);
        n_across = MIN(n_blocks / n_down, most_across);
    } else {
        n_across = MIN(n_blocks, most_across);
        n_down = MIN(n_blocks / n_across, most_down);
    }
    batch->block_rows = part_size(m, n_down, GEMM_TILE_ROWS);
    batch->block_columns = part_size(n, n_across, GEMM_COLUMN_STEP);
    batch->n_down = divide_up(m, batch->block_rows);
    batch->n_across = divide_up(n, batch->block_columns);
}

TenonStatus gemm_run_batch(const TenonCall *call, const Gemm *first, size_t n_products,
                           GemmSelect select, const void *context)
{
    if (first->m == 0 || first->n == 0 || n_products == 0)
        return TENON_OK;

    /* Few rows take as long as a whole tile, for B has to be read all the same. */
    double cost = (double)MAX(first->m, GEMM_TILE_ROWS) * (double)first->n * (double)(first->k + 1);

    if (n_products == 1 && (call->n_workers == 1 || cost < MIN_TASK_COST)) {
        gemm_run(first);
        return TENON_OK;
    }

    Batch batch = {first, select, context};
    size_t n_wanted = call->n_workers > 1 ? call->n_workers * TASKS_PER_WORKER : 1;
    size_t n_blocks = divide_up(n_wanted, n_products);

    batch_cut(&batch, (size_t)MIN((double)n_blocks, cost / MIN_TASK_COST + 1));
    return tenon_parallel_for(call, n_products * batch.n_down * batch.n_across,
                              (size_t)(MIN_TASK_COST / cost) + 1, batch_task, &batch);
}

TenonStatus gemm_run_parallel(const TenonCall *call, const Gemm *gemm)
{
    return gemm_run_batch(call, gemm, 1, NULL, NULL);
}
