/* MatMul, and its private form that takes what fused.h lists and reads its operands transposed. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/compressed/sparse.h"
#include "std_ops/dense/bf16.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"
#include "std_ops/dense/matrices.h"
#include "std_ops/families.h"

static TenonStatus matmul_infer(TenonCall *call)
{
    Product product;

    TENON_TRY(product_read(call, &product));
    return fused_infer(call, product.rank, product.dims, product.b.n_columns);
}

typedef struct {
    FusedPlan fused;
    Product product;
    size_t n_products, m, n, k;
    size_t packed_length; /* of one matrix of B */
    Gemm gemm;            /* the first product, but for its pointers and epilogue */
} MatMulPlan;

typedef struct {
    const TenonCall *call;
    const MatMulPlan *plan;
    float *packed;
} PackJob;

/* An item is some rows of one matrix, so that a single large one is shared out too. */
enum { PACK_ROWS = 64 };

static TenonStatus pack_task(void *context, size_t begin, size_t end, size_t worker)
{
    const PackJob *job = context;
    const MatMulPlan *plan = job->plan;
    const Matrices *b = &plan->product.b;
    size_t n_parts = divide_up(plan->k, PACK_ROWS);

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t index = i / n_parts, row = i % n_parts * PACK_ROWS;
        GemmMatrix part = {
            .data =
                fused_input(job->call, FUSED_W) + matrices_offset(b, index) + row * b->row_stride,
            .k = MIN(plan->k - row, (size_t)PACK_ROWS),
            .n = plan->n,
            .k_stride = b->row_stride,
            .n_stride = b->column_stride,
            .scales = fused_input(job->call, FUSED_SCALE),
            .is_paired = plan->gemm.is_paired,
        };

        gemm_pack_rows(job->call->isa, &part, row, plan->k,
                       job->packed + index * plan->packed_length);
    }
    return TENON_OK;
}

static TenonStatus matmul_pack(TenonCall *call, const void *context, void *bytes)
{
    const MatMulPlan *plan = context;
    PackJob job = {call, plan, bytes};

    return tenon_parallel_for(
        call, matrices_count(&plan->product.b) * divide_up(plan->k, PACK_ROWS),
        grain_for(MIN(plan->k, (size_t)PACK_ROWS) * plan->n), pack_task, &job);
}

static TenonStatus matmul_plan(TenonCall *call, MatMulPlan **out_plan)
{
    MatMulPlan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(product_read(call, &plan->product));
    plan->n_products = (size_t)dims_product(plan->product.dims, 0, plan->product.n_batch_axes);
    plan->m = (size_t)plan->product.a.n_rows;
    plan->k = (size_t)plan->product.a.n_columns;
    plan->n = (size_t)plan->product.b.n_columns;
    call->n_flops =
        2.0 * (double)plan->n_products * (double)plan->m * (double)plan->n * (double)plan->k;
    call->plan = *out_plan = plan;
    return TENON_OK;
}

/* What so many elements of A take. */
static size_t in_floats(const MatMulPlan *plan, size_t n_elements)
{
    return plan->gemm.is_paired ? n_elements / 2 : n_elements;
}

static TenonStatus matmul_prepare(TenonCall *call)
{
    MatMulPlan *plan;

    TENON_TRY(matmul_plan(call, &plan));

    Product *product = &plan->product;
    size_t n_matrices = matrices_count(&product->b);

    /* Against a single B, a batch of A is one tall matrix. */
    if (n_matrices == 1 && !tenon_attr(call, "a_perm")->kind) {
        plan->m *= plan->n_products;
        plan->n_products = 1;
    }
    plan->gemm = (Gemm){call->isa, plan->m, plan->n, .c_stride = plan->n,
                        .is_paired = bf16_can_pair(call, plan->k)};
    plan->gemm.k = in_floats(plan, plan->k);
    plan->gemm.a_stride = in_floats(plan, product->a.row_stride);
    plan->packed_length = gemm_packed_length(call->isa, plan->gemm.k, plan->n);

    Packing packing = {plan->gemm.is_paired ? "paired" : "matmul",
                       size_times(n_matrices, plan->packed_length), matmul_pack, plan,
                       plan->gemm.is_paired};
    GemmMatrix weights = {NULL, plan->k, plan->n, product->b.row_stride, product->b.column_stride};

    if (plan->n_products == 1)
        TENON_TRY(sparse_choose(call, plan->m, weights, &packing));
    return fused_prepare(call, product->rank, product->dims, plan->n, packing, &plan->fused);
}

static void matmul_select(const void *context, size_t index, Gemm *gemm)
{
    const MatMulPlan *plan = context;
    const Product *product = &plan->product;

    gemm->a +=
        in_floats(plan, matrices_offset(&product->a, matrices_source(&product->a, product, index)));
    gemm->b += matrices_source(&product->b, product, index) * plan->packed_length;
    gemm->c += index * plan->m * plan->n;
    gemm->epilogue = epilogue_at(gemm->epilogue, index * plan->m, 0);
}

static TenonStatus matmul_multiply(const Operands *operands)
{
    const TenonCall *call = operands->call;
    const MatMulPlan *plan = call->plan;
    Gemm gemm = plan->gemm;

    gemm.a = operands->x;
    gemm.b = operands->w;
    gemm.c = operands->y;
    gemm.epilogue = operands->epilogue;
    return gemm_run_batch(call, &gemm, plan->n_products, matmul_select, plan);
}

static TenonStatus matmul_run(TenonCall *call)
{
    return fused_run(call, matmul_multiply);
}

/* One row of A times B. Integers wrap, so the unsigned loops serve the signed types too. */
typedef void (*RowProduct)(size_t n, size_t k, const void *a, const void *b, void *c);

#define DEFINE_ROW_PRODUCT(tag, T)                                                                 \
    static void row_product_##tag(size_t n, size_t k, const void *a, const void *b, void *c)       \
    {                                                                                              \
        memset(c, 0, n * sizeof(T));                                                               \
        for (size_t i = 0; i < k; i++)                                                             \
            for (size_t j = 0; j < n; j++)                                                         \
                ((T *)c)[j] += ((const T *)a)[i] * ((const T *)b)[i * n + j];                      \
    }
DEFINE_ROW_PRODUCT(f64, double)
DEFINE_ROW_PRODUCT(u32, uint32_t)
DEFINE_ROW_PRODUCT(u64, uint64_t)

static TenonStatus plain_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const MatMulPlan *plan = call->plan;
    const Product *product = &plan->product;
    const char *a = call->inputs[0]->data, *b = call->inputs[1]->data;
    char *c = call->outputs[0]->data;
    size_t size = tenon_dtype_size(call->outputs[0]->dtype);
    RowProduct multiply = call->outputs[0]->dtype == TENON_F64 ? row_product_f64
                          : size == sizeof(uint64_t)           ? row_product_u64
                                                               : row_product_u32;

    (void)worker;
    for (size_t row = begin; row < end; row++) {
        size_t a_index = matrices_source(&product->a, product, row / plan->m);
        size_t b_index = matrices_source(&product->b, product, row / plan->m);

        multiply(plan->n, plan->k, a + (a_index * plan->m + row % plan->m) * plan->k * size,
                 b + b_index * plan->k * plan->n * size, c + row * plan->n * size);
    }
    return TENON_OK;
}

static TenonStatus plain_prepare(TenonCall *call)
{
    MatMulPlan *plan;

    return matmul_plan(call, &plan);
}

static TenonStatus plain_run(TenonCall *call)
{
    const MatMulPlan *plan = call->plan;

    return tenon_parallel_for(call, plan->n_products * plan->m, grain_for(plan->k * plan->n),
                              plain_task, call);
}

static const TenonOp matmul = {
    TENON_OP_INIT,
    .name = "MatMul",
    .signature = "a: T, b: T packed -> y: T",
    .dtypes = FLOATS_UP_TO_F32,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = matmul_infer,
    .create = fused_create,
    .prepare = matmul_prepare,
    .run = matmul_run,
    .expand = lower_widen,
};

static const TenonOp plain_matmul = {
    TENON_OP_INIT,
    .name = "MatMul",
    .signature = "a: T, b: T -> y: T",
    .dtypes = PLAIN_MATMUL_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = matmul_infer,
    .prepare = plain_prepare,
    .run = plain_run,
};

static const TenonOp fused_matmul = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "MatMul",
    .signature = "x: T, w: T packed, bias?: T, scale?: T, residual?: T in_place -> y: T",
    .attributes = MATRICES_ATTRIBUTES ", sparse?: int, bf16?: int, " FUSED_ATTRIBUTES,
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = matmul_infer,
    .create = fused_create,
    .prepare = matmul_prepare,
    .run = matmul_run,
};

const TenonOp *const matmul_ops[] = {&matmul, &plain_matmul, &fused_matmul, NULL};
