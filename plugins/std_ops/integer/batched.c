/* The private IntegerBatchMatMul. A worker packs each matrix of w just before it multiplies by it.
 */
#include <math.h>

#include "common/dtypes.h"
#include "common/shape.h"
#include "std_ops/dense/matrices.h"
#include "std_ops/integer/product.h"
#include "std_ops/integer/quantization.h"

enum { MIN_DEALT_ROWS = 256 };

/* A worker's scratch has that of the cut, then the pack, the entries and four arrays of columns. */
typedef struct {
    Product product;
    ProductShape shape; /* of one matrix */
    ProductCut cut;
    size_t n_panels, n_columns, panel_bytes, worker_bytes;
} Plan;

static TenonStatus batched_infer_types(TenonCall *call)
{
    if (tenon_input(call, PRODUCT_OFFSET))
        return tenon_fail(call, TENON_INVALID_GRAPH, "a batch of products takes no offset");
    return codes_infer_types(call);
}

static TenonStatus batched_infer(TenonCall *call)
{
    Product product;

    TENON_TRY(product_read(call, &product));
    for (size_t i = PRODUCT_X_ZERO; i < call->n_inputs; i++) {
        const TenonTensor *values = call->inputs[i];
        int64_t n_columns = i == PRODUCT_X_ZERO ? 1 : product.b.n_columns;

        if (values && values->n_elements != 1)
            TENON_TRY(require_shape(call, i, "a zero point, scale or bias", 1, &n_columns));
    }
    return tenon_set_shape(call, 0, product.rank, product.dims);
}

static bool fits_kernels(const Product *product)
{
    return product->b.n_rows > 0 && product->b.n_rows <= MAX_DEPTH;
}

static TenonStatus batched_prepare(TenonCall *call)
{
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(product_read(call, &plan->product));

    const Matrices *b = &plan->product.b;
    const ProductKernels *kernels = integer_kernels(call->isa).product;
    Filters *filters = &plan->shape.filters;
    int64_t n_rows = plan->product.a.n_rows;
    size_t n_products = call->outputs[0]->n_elements / (size_t)(n_rows * b->n_columns);

    call->plan = plan;
    call->n_flops = 2.0 * (double)call->outputs[0]->n_elements * (double)b->n_rows;
    if (!fits_kernels(&plan->product))
        return TENON_OK;
    plan->shape = (ProductShape){
        .kernels = kernels,
        .filters = {.flip = flip_to_unsigned(call->inputs[PRODUCT_W]->dtype) ^ SIGN_FLIP,
                    .n_groups = 1,
                    .group_in = (size_t)b->n_rows,
                    .group_out = (size_t)b->n_columns,
                    .n_taps = 1,
                    .column_step = b->column_stride,
                    .channel_step = b->row_stride,
                    .is_fleeting = n_rows < MIN_DEALT_ROWS},
        .window = {.n_axes = 1, .axis = {{n_rows, n_rows, 1, 1, 1}}},
        .n_images = 1,
    };
    filters->segment = gathered_segment(&plan->shape);
    plan->cut = gathered_cut(&plan->shape, divide_up(call->n_workers, n_products));
    plan->n_panels = panels_per_group(kernels, filters);
    plan->n_columns = plan->n_panels * kernels->panel_columns;
    plan->panel_bytes = panel_end(kernels, &(PanelEntry){panel_most_steps(kernels, filters)});
    plan->worker_bytes = round_up(plan->cut.n_scratch_bytes +
                                      plan->n_panels * (plan->panel_bytes + sizeof(PanelEntry)) +
                                      plan->n_columns * 4 * sizeof(float),
                                  64);
    return tenon_reserve_scratch(call, call->n_workers, plan->worker_bytes, NULL);
}

static int32_t code_at(const TenonTensor *codes, size_t index)
{
    return codes->dtype == TENON_I8 ? ((const int8_t *)codes->data)[index]
                                    : ((const uint8_t *)codes->data)[index];
}

static int32_t zero_at(const TenonCall *call, size_t input, size_t column)
{
    const TenonTensor *zeros = tenon_input(call, input);

    return zeros ? code_at(zeros, zeros->n_elements > 1 ? column : 0) : 0;
}

static float factor_at(const TenonCall *call, size_t input, size_t column)
{
    const TenonTensor *values = tenon_input(call, input);

    return values ? ((const float *)values->data)[values->n_elements > 1 ? column : 0]
                  : (float)(input == PRODUCT_SCALE);
}

static size_t source_offset(const Matrices *x, const Product *product, size_t index)
{
    return matrices_offset(x, matrices_source(x, product, index));
}

/* What the products share, in the @scratch of a worker. */
static ProductOperands operands_begin(const TenonCall *call, char *scratch)
{
    const Plan *plan = call->plan;
    size_t n = plan->n_columns, n_used = plan->shape.filters.group_out;
    char *pack = scratch + plan->cut.n_scratch_bytes;
    PanelEntry *entries = (PanelEntry *)(pack + plan->n_panels * plan->panel_bytes);
    int32_t *offsets = (int32_t *)(entries + plan->n_panels), *zeros = offsets + n, any_zero = 0;
    float *scales = (float *)(zeros + n), *biases = scales + n;
    uint8_t x_flip = flip_to_unsigned(call->inputs[PRODUCT_X]->dtype);

    for (size_t c = 0; c < n; c++) {
        size_t column = MIN(c, n_used - 1);

        zeros[c] = zero_at(call, PRODUCT_W_ZERO, column) - plan->shape.filters.flip;
        scales[c] = factor_at(call, PRODUCT_SCALE, column);
        biases[c] = factor_at(call, PRODUCT_BIAS, column);
        any_zero |= zeros[c];
    }
    return (ProductOperands){
        .x_pitch =
            plan->product.a.n_rows > 1 ? plan->product.a.row_stride : plan->shape.filters.group_in,
        .x_flip = x_flip,
        .x_zero = (uint8_t)(zero_at(call, PRODUCT_X_ZERO, 0) + x_flip),
        .entries = entries,
        .pack = pack,
        .w_zeros = any_zero ? zeros : NULL,
        .finish = {call->outputs[0]->dtype, offsets, scales, biases, codes_read(call->node),
                   .y_pitch = n_used},
    };
}

/* Makes @operands, whose arrays are the worker's own, those of product @index. */
static void operands_select(const TenonCall *call, size_t index, ProductOperands *operands)
{
    const Plan *plan = call->plan;
    const Product *product = &plan->product;
    const ProductKernels *kernels = plan->shape.kernels;
    Filters filters = plan->shape.filters;
    int32_t *offsets = (int32_t *)operands->finish.offsets;

    operands->x =
        (const uint8_t *)call->inputs[PRODUCT_X]->data + source_offset(&product->a, product, index);
    filters.bytes =
        (const uint8_t *)call->inputs[PRODUCT_W]->data + source_offset(&product->b, product, index);
    operands->finish.y =
        (char *)call->outputs[0]->data + index * (size_t)product->a.n_rows * filters.group_out *
                                             tenon_dtype_size(operands->finish.dtype);
    for (size_t i = 0; i < plan->n_panels; i++) {
        PanelEntry *entry = (PanelEntry *)&operands->entries[i];

        *entry = (PanelEntry){panel_most_steps(kernels, &filters), i * plan->panel_bytes};
        panel_pack(kernels, &filters, i, entry, (void *)operands->pack, entry->column_sums);
        for (size_t c = 0; c < kernels->panel_columns; c++)
            *offsets++ = gathered_offset(kernels, operands->x_zero, entry->column_sums[c]);
    }
}

/* The items are those of the cut, for each product. */
static TenonStatus batched_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    size_t n_items = plan->cut.n_items;
    char *scratch = tenon_scratch(call, worker * plan->worker_bytes);
    ProductOperands operands = operands_begin(call, scratch);

    for (size_t first = begin / n_items * n_items; first < end; first += n_items) {
        operands_select(call, first / n_items, &operands);
        gathered_do(&plan->shape, &plan->cut, &operands, MAX(begin, first) - first,
                    MIN(end - first, n_items), scratch);
    }
    return TENON_OK;
}

/* For an open depth that turns out to be none, or too much for an int32. An item is one output. */
static TenonStatus plain_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Product *product = &((const Plan *)call->plan)->product;
    const Matrices *a = &product->a, *b = &product->b;
    size_t m = (size_t)a->n_rows, n = (size_t)b->n_columns;
    CodeRange codes = codes_read(call->node);
    const TenonTensor *y = call->outputs[0];

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        size_t row = source_offset(a, product, i / n / m) + i / n % m * a->row_stride;
        size_t column = source_offset(b, product, i / n / m) + i % n * b->column_stride;
        int64_t x_zero = zero_at(call, PRODUCT_X_ZERO, 0), sum = 0;
        int64_t w_zero = zero_at(call, PRODUCT_W_ZERO, i % n);

        for (size_t k = 0; k < (size_t)b->n_rows; k++)
            sum += (code_at(call->inputs[PRODUCT_X], row + k) - x_zero) *
                   (code_at(call->inputs[PRODUCT_W], column + k * b->row_stride) - w_zero);

        float real = (float)sum * factor_at(call, PRODUCT_SCALE, i % n) +
                     factor_at(call, PRODUCT_BIAS, i % n);

        if (y->dtype == TENON_F32)
            ((float *)y->data)[i] = real;
        else
            ((uint8_t *)y->data)[i] =
                (uint8_t)(int)fmax(fmin(rintf(real) + (float)codes.zero, codes.high), codes.low);
    }
    return TENON_OK;
}

static TenonStatus batched_run(TenonCall *call)
{
    enum { MIN_TASK_COST = 1 << 18 }; /* in multiplications */
    const Plan *plan = call->plan;
    size_t n_outputs = call->outputs[0]->n_elements, depth = (size_t)plan->product.b.n_rows;

    if (!fits_kernels(&plan->product))
        return tenon_parallel_for(call, n_outputs, grain_for(depth + 1), plain_task, call);

    size_t matrix_length = (size_t)(plan->product.a.n_rows * plan->product.b.n_columns);
    size_t n_products = n_outputs / matrix_length, n_items = plan->cut.n_items;
    /* Each task packs anew, so a product is shared only to keep all workers busy. */
    size_t grain =
        n_products < call->n_workers ? divide_up(n_products * n_items, call->n_workers) : n_items;

    return tenon_parallel_for(call, n_products * n_items,
                              MAX(grain, MIN_TASK_COST / (matrix_length * depth) * n_items),
                              batched_task, call);
}

static const TenonOp batch_matmul = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "IntegerBatchMatMul",
    .signature = "x: T, w: W=int8|uint8, x_zero?: T, w_zero?: W, offset?: int32, scale?: float32, "
                 "bias?: float32 -> y: int8|uint8|float32",
    .attributes = MATRICES_ATTRIBUTES ", " CODES_ATTRIBUTES,
    .dtypes = BYTE_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = batched_infer_types,
    .infer = batched_infer,
    .prepare = batched_prepare,
    .run = batched_run,
};

const TenonOp *const integer_batched_ops[] = {&batch_matmul, NULL};
