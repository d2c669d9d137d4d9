/* A product with a block-quantised matrix that stays packed, and all of fused.h but the scale.
 *
 * A few rows, and any number that may be rounded to int8, are multiplied straight from the codes.
 * For more, a slice of the weights at a time becomes floats in the cache, for gemm.h to use. */
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/compressed/compressed.h"
#include "std_ops/compressed/strips.h"
#include "std_ops/dense/fused.h"

enum {
    MAX_DIRECT_ROWS = 3,
    MAX_INT8_BLOCK_SIZE = 1 << 16,
    SLICE_DEPTH = 256,
    /* A tile of the output is one item of work. */
    TILE_COLUMNS = 128,
    MAX_TILE_ROWS = 192,
    /* The multiply-adds below which a task is not worth another thread's waking. */
    MIN_TASK_COST = 128 * 1024,
};

typedef struct {
    Blocks blocks;
    int k_axis; /* of the weights */
    size_t k, n;
    int rank;
    int64_t dims[TENON_MAX_RANK];
} Product;

static TenonStatus product_read(const TenonCall *call, Product *out)
{
    const TenonTensor *x = call->inputs[FUSED_X];
    const int64_t *dims = out->blocks.dims;

    TENON_TRY(blocks_read(call, FUSED_W, BLOCK_MATMUL_SCALE, &out->blocks));
    out->k_axis = tenon_attr(call, "transposed")->i != 0;
    if (out->blocks.rank != 2 || x->rank == 0 ||
        !dims_agree(x->dims[x->rank - 1], dims[out->k_axis]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot multiply %s by %sweights of %s",
                          tenon_describe(call, x), out->k_axis ? "transposed " : "",
                          dims_describe(call, (size_t)out->blocks.rank, dims));
    if (tenon_input(call, FUSED_SCALE))
        return tenon_fail(call, TENON_INVALID_GRAPH, "input %d must be left out", FUSED_SCALE);
    out->k = (size_t)dims[out->k_axis];
    out->n = (size_t)dims[!out->k_axis];
    out->rank = x->rank;
    memcpy(out->dims, x->dims, (size_t)x->rank * sizeof *x->dims);
    out->dims[x->rank - 1] = (int64_t)out->n;
    return TENON_OK;
}

static TenonStatus matmul_infer(TenonCall *call)
{
    Product product;
    TenonStatus status = product_read(call, &product);

    if (status != TENON_OK)
        return status == TENON_DECLINED ? TENON_OK : status;
    return fused_infer(call, product.rank, product.dims, (int64_t)product.n);
}

int64_t block_matmul_n_columns(const TenonNode *node)
{
    const TenonValue *codes = node->inputs[FUSED_W]->type;
    const TenonAttr *shape = tenon_node_attr(node, "shape");
    int n_axis = !tenon_node_attr(node, "transposed")->i;

    if (shape->n_values == 2)
        return shape->ints[n_axis];
    if (codes->rank != 2 || (n_axis == 1 && tenon_node_attr(node, "format")->i != BLOCKS_ELEMENTS))
        return TENON_UNKNOWN;
    return codes->dims[n_axis];
}

typedef struct {
    FusedPlan fused;
    Product product;
    Strips strips;
    bool has_strips;               /* else the pack is a copy of the parts, end to end */
    const RowKernels *row_kernels; /* NULL if there are too many rows */
    size_t m, tile_rows;
    size_t n_staged_bytes; /* of a row */
    size_t staged_offset, slices_offset;
} MatMulPlan;

typedef struct {
    const MatMulPlan *plan;
    Blocks blocks;
    uint8_t *bytes;
} PackJob;

static TenonStatus pack_task(void *context, size_t begin, size_t end, size_t worker)
{
    const PackJob *job = context;
    const Strips *strips = &job->plan->strips;

    (void)worker;
    for (size_t i = begin; i < end; i++)
        strip_pack(strips, &job->blocks, i, job->bytes + i * strip_n_bytes(strips));
    return TENON_OK;
}

/* Where @part starts in a copy of all. */
static size_t part_offset(const Blocks *blocks, size_t part)
{
    size_t offset = 0;

    for (size_t i = 0; i < part; i++)
        offset += round_up(blocks->parts[i].n_bytes, sizeof(double));
    return offset;
}

static TenonStatus matmul_pack(TenonCall *call, const void *context, void *bytes)
{
    PackJob job = {context, .bytes = bytes};
    const Strips *strips = &job.plan->strips;

    TENON_TRY(blocks_read(call, FUSED_W, BLOCK_MATMUL_SCALE, &job.blocks));
    if (job.plan->has_strips)
        return tenon_parallel_for(call, divide_up(strips->n, strips->width),
                                  grain_for(strip_n_bytes(strips)), pack_task, &job);
    for (size_t i = 0; i < BLOCKS_N_PARTS; i++)
        if (job.blocks.parts[i].n_bytes > 0)
            memcpy(job.bytes + part_offset(&job.blocks, i), job.blocks.parts[i].data,
                   job.blocks.parts[i].n_bytes);
    return blocks_check_groups(call, &job.blocks);
}

static TenonStatus matmul_prepare(TenonCall *call)
{
    MatMulPlan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(product_read(call, &plan->product));

    const Product *product = &plan->product;
    const Strips *strips = &plan->strips;
    size_t n_bytes = part_offset(&product->blocks, BLOCKS_N_PARTS);

    call->plan = plan;
    plan->m = (size_t)dims_product(product->dims, 0, product->rank - 1);
    call->n_flops = 2.0 * (double)plan->m * (double)product->n * (double)product->k;
    plan->tile_rows = MAX(divide_up(plan->m, MAX(divide_up(plan->m, MAX_TILE_ROWS), 1)), 1);
    plan->has_strips = strips_plan(call->isa, &product->blocks, &plan->strips) &&
                       product->blocks.axis == product->k_axis;
    if (plan->has_strips) {
        bool is_int8 = tenon_attr(call, "int8")->i && strips->block_size <= MAX_INT8_BLOCK_SIZE;

        n_bytes = size_times(divide_up(strips->n, strips->width), strip_n_bytes(strips));
        if (is_int8 || plan->m <= MAX_DIRECT_ROWS) {
            plan->row_kernels =
                is_int8 ? &strip_kernels(call->isa)->bytes : &strip_kernels(call->isa)->floats;
            plan->n_staged_bytes = staged_n_bytes(strips, is_int8);
        }
    }
    TENON_TRY(tenon_reserve_scratch(call, plan->m, plan->n_staged_bytes, &plan->staged_offset));
    TENON_TRY(tenon_reserve_scratch(call, call->n_workers * 2 * SLICE_DEPTH * strips->width,
                                    sizeof(float), &plan->slices_offset));
    return fused_prepare(call, product->rank, product->dims, product->n,
                         (Packing){"blocks", divide_up(n_bytes, sizeof(float)), matmul_pack, plan},
                         &plan->fused);
}

typedef struct {
    const Operands *operands;
    const MatMulPlan *plan;
    uint8_t *staged;
    _Atomic bool is_direct;
} Job;

static TenonStatus stage_task(void *context, size_t begin, size_t end, size_t worker)
{
    Job *job = context;
    const MatMulPlan *plan = job->plan;

    (void)worker;
    for (size_t row = begin; row < end; row++)
        if (!plan->row_kernels->stage(&plan->strips, job->operands->x + row * plan->product.k,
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

/* Writes gemm->b for the slice at @row and @column to @packed, after which as much is spare. */
static void expand_slice(const Job *job, const Gemm *gemm, size_t row, size_t column, float *packed)
{
    const Strips *strips = &job->plan->strips;
    float *spare = packed + SLICE_DEPTH * strips->width;
    GemmMatrix slice = {spare, gemm->k, gemm->n, strips->width, 1};
    bool is_whole = job->plan->has_strips && gemm->n == strips->width;

    if (job->plan->has_strips)
        strip_kernels(gemm->isa)->expand(strips, strip_at(job, column), row, gemm->k, is_whole,
                                         is_whole ? packed : spare);
    else
        decode_slice(job, row, column, spare, &slice);
    if (!is_whole)
        gemm_pack(gemm->isa, &slice, packed);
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
        gemm.a = operands->x + row * k + n_done;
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

static TenonStatus matmul_multiply(const Operands *operands)
{
    const TenonCall *call = operands->call;
    const MatMulPlan *plan = call->plan;
    Job job = {operands, plan, tenon_scratch(call, plan->staged_offset), plan->row_kernels != NULL};
    size_t n_tiles = divide_up(plan->m, plan->tile_rows) * divide_up(plan->product.n, TILE_COLUMNS);
    size_t tile_cost = size_times(plan->tile_rows * TILE_COLUMNS, plan->product.k + 1);

    if (job.is_direct)
        TENON_TRY(tenon_parallel_for(call, plan->m, grain_for(plan->product.k), stage_task, &job));
    return tenon_parallel_for(call, n_tiles, MIN_TASK_COST / tile_cost + 1, tile_task, &job);
}

static TenonStatus matmul_run(TenonCall *call)
{
    return fused_run(call, matmul_multiply);
}

/* The weights are [k,n], or [n,k] if `transposed`. `int8` allows rounding x, block by block. */
const TenonOp block_matmul = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "BlockMatMul",
    .signature = "x: float32, codes: T packed, bias?: float32, unused?: float32, "
                 "residual?: float32 in_place, scale?: floats|float8e8m0 packed, "
                 "zero_point?: tensor packed, groups?: int32 packed -> y: float32",
    .attributes = BLOCKS_ATTRIBUTES ", transposed: int = 0, int8: int = 0, " FUSED_ATTRIBUTES,
    .dtypes = BLOCKS_CODE_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = matmul_infer,
    .create = fused_create,
    .prepare = matmul_prepare,
    .run = matmul_run,
};
