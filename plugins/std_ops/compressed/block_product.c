/* Multiplying by block-quantised weights.
 *
 * A few rows, and any number that may be rounded to int8, are multiplied straight from the codes.
 * For more, a slice of the weights at a time becomes floats in the cache, for gemm.h to use. */
#include "std_ops/compressed/block_product.h"

enum {
    /* A tile of the output is one item of work. */
    TILE_COLUMNS = 128,
    /* The multiply-adds below which a task is not worth another thread's waking. */
    MIN_TASK_COST = 128 * 1024,
};

typedef struct {
    const Operands *operands;
    const MatMulPlan *plan;
    const float *x;
    uint8_t *staged;
    _Atomic bool is_direct;
} Job;

static TenonStatus stage_task(void *context, size_t begin, size_t end, size_t worker)
{
    Job *job = context;
    const MatMulPlan *plan = job->plan;

    (void)worker;
    for (size_t row = begin; row < end; row++)
        if (!plan->row_kernels->stage(&plan->strips, job->x + row * plan->product.k,
                                      job->staged + row * plan->n_staged_bytes))
            job->is_direct = false;
    return TENON_OK;
}

static const uint8_t *strip_at(const Job *job, size_t column)
{
    const Strips *strips = &job->plan->strips;

    return (const uint8_t *)job->operands->w + column / strips->width * strip_n_bytes(strips);
}

static void multiply_directly(const Job *job, const GemmBlock *block)
{
    const MatMulPlan *plan = job->plan;
    const uint8_t *strip = strip_at(job, block->column_begin);
    StripTarget target = {&job->operands->epilogue, job->operands->y, job->operands->y_pitch,
                          block->row_begin, block->column_begin};

    for (; target.row < block->row_end; target.row++)
        plan->row_kernels->multiply(&plan->strips, strip,
                                    job->staged + target.row * plan->n_staged_bytes, &target);
}

/* Decodes @slice, which starts at @row and @column, from weights that have no strips. */
static void decode_slice(const Job *job, size_t row, size_t column, float *values,
                         GemmMatrix *slice)
{
    const Product *product = &job->plan->product;
    Blocks blocks = product->blocks;

    for (size_t i = 0; i < BLOCKS_N_PARTS; i++)
        if (blocks.parts[i].n_bytes > 0)
            blocks.parts[i].data = (const uint8_t *)job->operands->w + part_offset(&blocks, i);
    if (product->k_axis == 0) {
        for (size_t i = 0; i < slice->k; i++)
            blocks_decode(&blocks, (row + i) * product->n + column, slice->n,
                          values + i * slice->k_stride);
        return;
    }
    slice->k_stride = 1;
    slice->n_stride = slice->k;
    for (size_t j = 0; j < slice->n; j++)
        blocks_decode(&blocks, (column + j) * product->k + row, slice->k, values + j * slice->k);
}

/* Where the blocks run along n, the strips hold the transpose: a lane is a row. */
static void expand_transposed(const Job *job, const Gemm *gemm, size_t row, size_t column,
                              float *spare, float *packed)
{
    const Strips *strips = &job->plan->strips;

    for (size_t i = 0; i < gemm->k; i += strips->width) {
        GemmMatrix part = {spare, MIN(gemm->k - i, strips->width), gemm->n, 1, strips->width};

        strip_kernels(gemm->isa)->expand(strips, strip_at(job, row + i), column, gemm->n, false,
                                         spare);
        gemm_pack_rows(gemm->isa, &part, i, gemm->k, packed);
    }
}

/* Writes gemm->b for the slice at @row and @column to @packed, after which as much is spare. */
static void expand_slice(const Job *job, const Gemm *gemm, size_t row, size_t column, float *packed)
{
    const Strips *strips = &job->plan->strips;
    float *spare = packed + SLICE_DEPTH * strips->width;
    GemmMatrix slice = {spare, gemm->k, gemm->n, strips->width, 1};
    const StripKernels *kernels = strip_kernels(gemm->isa);

    if (!job->plan->has_strips) {
        decode_slice(job, row, column, spare, &slice);
        gemm_pack(gemm->isa, &slice, packed);
    } else if (job->plan->product.blocks.axis != job->plan->product.k_axis) {
        expand_transposed(job, gemm, row, column, spare, packed);
    } else if (gemm->n < strips->width) {
        kernels->expand(strips, strip_at(job, column), row, gemm->k, false, spare);
        gemm_pack(gemm->isa, &slice, packed);
    } else {
        kernels->expand(strips, strip_at(job, column), row, gemm->k, true, packed);
    }
}

static void multiply_by_slices(const Job *job, const GemmBlock *block, size_t worker)
{
    const Operands *operands = job->operands;
    const MatMulPlan *plan = job->plan;
    size_t k = plan->product.k, row = block->row_begin, column = block->column_begin;
    float *packed = (float *)tenon_scratch(operands->call, plan->slices_offset) +
                    worker * 2 * SLICE_DEPTH * plan->strips.width;
    Gemm gemm = {operands->call->isa,
                 block->row_end - row,
                 block->column_end - column,
                 .a_stride = k,
                 .b = packed,
                 .c = operands->y + row * operands->y_pitch + column,
                 .c_stride = operands->y_pitch,
                 .epilogue = epilogue_at(operands->epilogue, row, column),
                 .is_cached = true};
    size_t n_done = 0;

    gemm.epilogue.span = NULL;
    do {
        gemm.k = MIN(k - n_done, (size_t)SLICE_DEPTH);
        gemm.a = job->x + row * k + n_done;
        expand_slice(job, &gemm, n_done, column, packed);
        n_done += gemm.k;
        gemm.epilogue.is_clamped = operands->epilogue.is_clamped && n_done == k;
        gemm_run(&gemm);
        gemm.epilogue.bias = NULL;
        gemm.epilogue.addend = gemm.c;
        gemm.epilogue.addend_stride = gemm.c_stride;
    } while (n_done < k);
}

static TenonStatus tile_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Job *job = context;
    const Operands *operands = job->operands;
    const MatMulPlan *plan = job->plan;
    size_t n = plan->product.n, n_across = divide_up(n, TILE_COLUMNS);

    for (size_t i = begin; i < end; i++) {
        size_t row = i / n_across * plan->tile_rows, first = i % n_across * TILE_COLUMNS;
        size_t last = MIN(first + TILE_COLUMNS, n);
        GemmBlock block = {row, MIN(row + plan->tile_rows, plan->m), first, first};

        for (; block.column_begin < last; block.column_begin = block.column_end) {
            block.column_end = MIN(block.column_begin + plan->strips.width, last);
            if (job->is_direct)
                multiply_directly(job, &block);
            else
                multiply_by_slices(job, &block, worker);
        }
        epilogue_apply_span(&operands->epilogue, block.row_end - row, last - first,
                            operands->y + row * operands->y_pitch + first, operands->y_pitch);
    }
    return TENON_OK;
}

/* A copy of x with its columns in the order of the strips' rows. */
static const float *sort_columns(const TenonCall *call, const MatMulPlan *plan, const float *x)
{
    float *sorted = tenon_scratch(call, plan->sorted_offset);

    for (size_t row = 0, k = plan->product.k; row < plan->m; row++)
        for (size_t i = 0; i < k; i++)
            sorted[row * k + i] = x[row * k + plan->product.blocks.order[i]];
    return sorted;
}

TenonStatus block_product_run(const Operands *operands)
{
    const TenonCall *call = operands->call;
    const MatMulPlan *plan = call->plan;
    Job job = {operands, plan, operands->x, tenon_scratch(call, plan->staged_offset),
               plan->row_kernels != NULL};
    size_t n_tiles = divide_up(plan->m, plan->tile_rows) * divide_up(plan->product.n, TILE_COLUMNS);
    size_t tile_cost = size_times(plan->tile_rows * TILE_COLUMNS, plan->product.k + 1);

    if (plan->has_strips && plan->product.blocks.order)
        job.x = sort_columns(call, plan, job.x);
    if (job.is_direct)
        TENON_TRY(tenon_parallel_for(call, plan->m, grain_for(plan->product.k), stage_task, &job));
    return tenon_parallel_for(call, n_tiles, MIN_TASK_COST / tile_cost + 1, tile_task, &job);
}
