/* A product with a block-quantised matrix that stays packed, and all of fused.h but the scale:
 * its shapes, its plan and its pack. */
#include "common/shape.h"
#include "std_ops/compressed/block_product.h"
#include "std_ops/compressed/compressed.h"

enum { MAX_DIRECT_ROWS = 4, MAX_INT8_BLOCK_SIZE = 1 << 16, MAX_TILE_ROWS = 192 };

static TenonStatus product_read(const TenonCall *call, Product *out)
{
    const TenonTensor *x = call->inputs[FUSED_X];
    const int64_t *dims = out->blocks.dims;

    TENON_TRY(blocks_read(call, FUSED_W, BLOCK_MATMUL_SCALE, &out->blocks));
    out->k_axis = tenon_attr(call, "transposed")->i != 0;
    if (out->blocks.rank != 2 || x->rank == 0 || !dims_agree(last_dim(x), dims[out->k_axis]))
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

static TenonStatus matmul_pack(TenonCall *call, const void *context, void *bytes)
{
    PackJob job = {context, .bytes = bytes};
    const Strips *strips = &job.plan->strips;

    TENON_TRY(blocks_read(call, FUSED_W, BLOCK_MATMUL_SCALE, &job.blocks));
    job.blocks.order = job.plan->product.blocks.order;
    if (job.plan->has_strips)
        return tenon_parallel_for(call, divide_up(strips->n, strips->width),
                                  grain_for(strip_n_bytes(strips)), pack_task, &job);
    for (size_t i = 0; i < BLOCKS_N_PARTS; i++)
        if (job.blocks.parts[i].n_bytes > 0)
            memcpy(job.bytes + part_offset(&job.blocks, i), job.blocks.parts[i].data,
                   job.blocks.parts[i].n_bytes);
    return TENON_OK;
}

/* With the rows of the weights sorted by group, and the columns of x alike, groups are blocks. */
static TenonStatus sort_groups(TenonCall *call, MatMulPlan *plan)
{
    Blocks *blocks = &plan->product.blocks;

    TENON_TRY(blocks_check_groups(call, blocks));
    if (!blocks->parts[BLOCKS_GROUPS].dtype || blocks->axis != plan->product.k_axis)
        return TENON_OK;

    size_t *order = tenon_alloc(call, blocks->n_along + blocks->n_blocks, sizeof *order);

    if (!order)
        return TENON_OUT_OF_MEMORY;
    if (!blocks_sort(blocks, order + blocks->n_along, order))
        return TENON_OK;
    blocks->order = order;
    return tenon_reserve_scratch(call, call->inputs[FUSED_X]->n_elements, sizeof(float),
                                 &plan->sorted_offset);
}

/* The codes share a pack with their factors, which have data only while that is filled. */
static TenonStatus matmul_create(TenonCall *call)
{
    if (!tenon_input_is_constant(call, FUSED_W))
        return tenon_fail(call, TENON_INVALID_GRAPH, "input %d must be a constant", FUSED_W);
    return fused_create(call);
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
    TENON_TRY(sort_groups(call, plan));
    plan->has_strips = strips_plan(call->isa, &product->blocks, &plan->strips);
    if (plan->has_strips) {
        bool is_int8 = tenon_attr(call, "int8")->i && strips->block_size <= MAX_INT8_BLOCK_SIZE;

        n_bytes = size_times(STRIP_VECTORS, strips->n_plane_bytes);
        if (product->blocks.axis == product->k_axis && (is_int8 || plan->m <= MAX_DIRECT_ROWS)) {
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

static TenonStatus matmul_run(TenonCall *call)
{
    return fused_run(call, block_product_run);
}

/* The weights are [k,n], or [n,k] if `transposed`. `int8` allows rounding x, block by block. */
const TenonOp block_matmul = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "BlockMatMul",
    .signature = "x: float32, codes: T packed, bias?: float32, unused?: float32, "
                 "residual?: float32 in_place, scale?: floats|float8e8m0 packed, "
                 "zero_point?: tensor packed, groups?: int32 -> y: float32",
    .attributes = BLOCKS_ATTRIBUTES ", transposed: int = 0, int8: int = 0, " FUSED_ATTRIBUTES,
    .dtypes = BLOCKS_CODE_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = matmul_infer,
    .create = matmul_create,
    .prepare = matmul_prepare,
    .run = matmul_run,
};
