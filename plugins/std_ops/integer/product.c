/* The private IntegerConv and IntegerMatMul, which integer.h describes. */
#include "std_ops/integer/product.h"

#include <stdio.h>

#include "common/dtypes.h"
#include "common/shape.h"
#include "std_ops/dense/conv_shape.h"
#include "std_ops/integer/quantization.h"

typedef struct {
    ProductShape shape;
    bool is_depthwise;
    ProductCut cut;
    size_t grain;
    size_t n_columns, group_columns, group_channels;
    ProductOperands operands; /* those that no run changes */
    size_t columns_offset;    /* in scratch, after the workers' own */
} Plan;

bool integer_is_per_channel(const TenonOperand *values, int64_t n_channels)
{
    return !values ||
           (values->type->rank <= 1 &&
            (values->type->n_elements == 1 || (int64_t)values->type->n_elements == n_channels));
}

bool integer_weights_fit(const TenonValue *w, bool is_conv, int channel_axis)
{
    return (is_conv ? w->rank >= 3 : w->rank == 2) && w->n_elements > 0 &&
           (int64_t)w->n_elements / w->dims[channel_axis] <= MAX_DEPTH;
}

int64_t integer_product_channels(bool is_conv, const TenonOperand *w, const TenonOperand *x_zero,
                                 const TenonOperand *w_zero)
{
    if (!w->is_constant || !tenon_dtype_in(w->type->dtype, BYTE_DTYPES) ||
        !integer_weights_fit(w->type, is_conv, !is_conv))
        return 0;

    int64_t n_channels = w->type->dims[!is_conv];

    if (!integer_is_per_channel(x_zero, 1) || !integer_is_per_channel(w_zero, n_channels) ||
        (w_zero && !w_zero->is_constant))
        return 0;
    return n_channels;
}

static bool is_conv(const TenonCall *call)
{
    return call->op->data != NULL;
}

static TenonStatus product_infer_types(TenonCall *call)
{
    const TenonNode *node = call->node;
    int64_t n_channels = integer_product_channels(is_conv(call), node->inputs[PRODUCT_W],
                                                  tenon_node_input(node, PRODUCT_X_ZERO),
                                                  tenon_node_input(node, PRODUCT_W_ZERO));

    if (n_channels == 0)
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "the weights, %s, must be constants, from 1 to %d for each channel, "
                          "with zero points that fit",
                          tenon_describe(call, call->inputs[PRODUCT_W]), MAX_DEPTH);
    for (size_t i = PRODUCT_OFFSET; i <= PRODUCT_BIAS; i++)
        if (!integer_is_per_channel(tenon_node_input(node, i), n_channels))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "input %zu is %s, but needs 1 value or %" PRId64, i,
                              tenon_describe(call, call->inputs[i]), n_channels);
    return codes_infer_types(call);
}

static TenonStatus conv_infer(TenonCall *call)
{
    ConvShape shape;

    TENON_TRY(conv_shape_read(call, &shape));
    return tenon_set_shape(call, 0, shape.rank, shape.dims);
}

static TenonStatus matmul_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[PRODUCT_X], *w = call->inputs[PRODUCT_W];
    int64_t dims[TENON_MAX_RANK];

    if (x->rank < 1 || !dims_agree(x->dims[x->rank - 1], w->dims[0]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot multiply %s by %s",
                          tenon_describe(call, x), tenon_describe(call, w));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    dims[x->rank - 1] = w->dims[1];
    return tenon_set_shape(call, 0, x->rank, dims);
}

static bool is_pointwise(const Window *window)
{
    for (const WindowAxis *axis = window->axis; axis < window->axis + window->n_axes; axis++)
        if (axis->kernel != 1 || axis->stride != 1 || axis->n_in != axis->n_out)
            return false;
    return true;
}

static TenonStatus shape_read(const TenonCall *call, ProductShape *out_shape)
{
    const TenonTensor *w = call->inputs[PRODUCT_W], *y = call->outputs[0];
    size_t n_channels = (size_t)y->dims[y->rank - 1], depth = w->n_elements / n_channels;
    int64_t n_pixels = (int64_t)(y->n_elements / n_channels);
    ConvShape conv;

    *out_shape = (ProductShape){
        .kernels = integer_kernels(call->isa).product,
        .filters = {.flip = flip_to_unsigned(w->dtype) ^ SIGN_FLIP,
                    .n_groups = 1,
                    .group_in = depth,
                    .group_out = n_channels,
                    .n_taps = 1,
                    .column_step = 1,
                    .channel_step = n_channels},
        .window = {.n_axes = 1, .axis = {{n_pixels, n_pixels, 1, 1, 1}}},
        .n_images = 1,
        .has_y_pitch = tenon_tensor_pitch(y) != n_channels,
    };
    if (!is_conv(call))
        return TENON_OK;
    TENON_TRY(conv_shape_read(call, &conv));

    ConvSizes sizes = conv_sizes(&conv);

    out_shape->filters = (Filters){NULL,
                                   out_shape->filters.flip,
                                   sizes.n_groups,
                                   sizes.group_in,
                                   sizes.group_out,
                                   sizes.n_taps,
                                   depth,
                                   sizes.n_taps};
    if (!is_pointwise(&conv.window) || depth == 1) {
        out_shape->window = conv.window;
        out_shape->n_images = sizes.n_images;
    }
    return TENON_OK;
}

static size_t count_panels(const Plan *plan)
{
    return plan->n_columns / plan->shape.kernels->panel_columns;
}

static size_t column_of(const Plan *plan, size_t channel)
{
    return channel / plan->group_channels * plan->group_columns + channel % plan->group_channels;
}

static TenonStatus w_zeros_prepare(TenonCall *call, Plan *plan)
{
    const TenonTensor *zeros = tenon_input(call, PRODUCT_W_ZERO);
    const Filters *filters = &plan->shape.filters;
    int32_t *columns = NULL;

    for (size_t c = 0; c < filters->n_groups * filters->group_out; c++) {
        uint8_t byte = zeros ? ((const uint8_t *)zeros->data)[zeros->n_elements > 1 ? c : 0] : 0;

        if (byte == filters->flip)
            continue;
        if (!columns)
            columns = tenon_alloc(call, plan->n_columns, sizeof *columns);
        if (!columns)
            return TENON_OUT_OF_MEMORY;
        columns[column_of(plan, c)] = (byte ^ filters->flip ^ SIGN_FLIP) - SIGN_FLIP;
    }
    plan->operands.w_zeros = columns;
    return TENON_OK;
}

static Filters filters_revealed(const TenonCall *call, const Plan *plan)
{
    Filters filters = plan->shape.filters;

    filters.bytes = call->inputs[PRODUCT_W]->data;
    return filters;
}

static TenonStatus entries_fill(TenonCall *call, const void *context, void *bytes)
{
    const Plan *plan = context;
    Filters filters = filters_revealed(call, plan);
    PanelEntry *entries = bytes;

    for (size_t i = 0; i < count_panels(plan); i++) {
        panel_measure(plan->shape.kernels, &filters, i, &entries[i]);
        entries[i].offset = i > 0 ? panel_end(plan->shape.kernels, &entries[i - 1]) : 0;
    }
    return TENON_OK;
}

static bool entries_check(const void *context, const void *bytes)
{
    const Plan *plan = context;
    const PanelEntry *entries = bytes;

    for (size_t i = 0; i < count_panels(plan); i++)
        if (!panel_entry_is_safe(plan->shape.kernels, &plan->shape.filters, &entries[i]) ||
            entries[i].offset != (i > 0 ? panel_end(plan->shape.kernels, &entries[i - 1]) : 0))
            return false;
    return true;
}

static TenonStatus panels_fill(TenonCall *call, const void *context, void *bytes)
{
    const Plan *plan = context;
    Filters filters = filters_revealed(call, plan);

    for (size_t i = 0; i < count_panels(plan); i++)
        if (!panel_pack(plan->shape.kernels, &filters, i, &plan->operands.entries[i], bytes, NULL))
            return tenon_fail(call, TENON_CORRUPT_ENGINE, "the engine miscounts panel %zu", i);
    return TENON_OK;
}

static bool panels_check(const void *context, const void *bytes)
{
    const Plan *plan = context;

    for (size_t i = 0; i < count_panels(plan); i++)
        if (!panel_is_safe(plan->shape.kernels, &plan->shape.filters, &plan->operands.entries[i],
                           bytes))
            return false;
    return true;
}

static TenonStatus pairs_fill(TenonCall *call, const void *context, void *bytes)
{
    const Plan *plan = context;
    Filters filters = filters_revealed(call, plan);

    depthwise_pack(&plan->shape, &filters, plan->operands.w_zeros, bytes);
    return TENON_OK;
}

/* Two builds may serve one TenonIsa, so the key names the build, and the form of the rows. */
static TenonStatus pack(TenonCall *call, const Plan *plan, const char *what, size_t n_bytes,
                        TenonPackFill fill, TenonPackCheck check, const void **out_bytes)
{
    const Filters *filters = &plan->shape.filters;
    char key[64];

    snprintf(key, sizeof key, "%s/%s/%d/%zu", what, plan->shape.kernels->name,
             filters->splits_rows ? 7 : 8, filters->segment % 4 ? filters->segment : 0);
    return tenon_pack_checked(call, key, n_bytes, fill, check, plan, out_bytes);
}

static TenonStatus entries_pack(TenonCall *call, Plan *plan)
{
    const void *entries;

    TENON_TRY(pack(call, plan, "entries", count_panels(plan) * sizeof(PanelEntry), entries_fill,
                   entries_check, &entries));
    plan->operands.entries = entries;
    return TENON_OK;
}

/* Splitting pays where whole rows need many steps halved, many panels share its cost, and few codes
 * have their top bit, as after a Relu. */
static bool should_split_rows(const TenonCall *call, const Plan *plan)
{
    enum { MIN_CHANNELS = 64, QUADS_PER_HALVING = 12 };
    const TenonTensor *zero = tenon_input(call, PRODUCT_X_ZERO);
    size_t n_quads = count_panels(plan) * filters_quads(&plan->shape.filters);
    size_t n_steps = 0;

    for (size_t i = 0; i < count_panels(plan); i++)
        n_steps += plan->operands.entries[i].n_steps;
    if (n_steps <= n_quads + n_quads / QUADS_PER_HALVING || plan->group_channels < MIN_CHANNELS ||
        (zero && !tenon_input_is_constant(call, PRODUCT_X_ZERO)))
        return false;
    return (zero ? *(const uint8_t *)zero->data : 0) == plan->operands.x_flip;
}

static TenonStatus weights_pack(TenonCall *call, Plan *plan)
{
    ProductOperands *operands = &plan->operands;

    if (plan->is_depthwise)
        return pack(call, plan, "pairs", depthwise_pack_n_bytes(&plan->shape), pairs_fill, NULL,
                    &operands->pack);
    plan->shape.filters.segment = gathered_segment(&plan->shape);
    TENON_TRY(entries_pack(call, plan));
    if (should_split_rows(call, plan)) {
        plan->shape.filters.splits_rows = true;
        plan->shape.filters.segment = gathered_segment(&plan->shape);
        TENON_TRY(entries_pack(call, plan));
    }

    size_t n_bytes = panel_end(plan->shape.kernels, &operands->entries[count_panels(plan) - 1]);

    return pack(call, plan, "panels", n_bytes, panels_fill, panels_check, &operands->pack);
}

/* Gives each column its value of input @index, or @absent; both have four bytes. */
static void columns_spread(const TenonCall *call, size_t index, const void *absent, void *columns)
{
    const Plan *plan = call->plan;
    const TenonTensor *values = tenon_input(call, index);
    uint32_t *to = columns, only;

    if (!values || values->n_elements == 1) {
        memcpy(&only, values ? values->data : absent, sizeof only);
        for (size_t c = 0; c < plan->n_columns; c++)
            memcpy(to + c, &only, sizeof only);
        return;
    }
    memset(to, 0, plan->n_columns * sizeof *to);
    for (size_t c = 0; c < values->n_elements; c += plan->group_channels)
        memcpy(to + column_of(plan, c), (const uint32_t *)values->data + c,
               plan->group_channels * sizeof *to);
}

/* Sets the zero point of x, and the arrays of the finish, which take up @room. */
static void columns_fill(const TenonCall *call, ProductOperands *operands, void *room)
{
    const Plan *plan = call->plan;
    const ProductKernels *kernels = plan->shape.kernels;
    const TenonTensor *zero = tenon_input(call, PRODUCT_X_ZERO);
    uint32_t *offsets = room;
    float *scales = (float *)offsets + plan->n_columns, *biases = scales + plan->n_columns;

    operands->x_zero = (zero ? *(const uint8_t *)zero->data : 0) ^ operands->x_flip;
    columns_spread(call, PRODUCT_OFFSET, &(int32_t){0}, offsets);
    columns_spread(call, PRODUCT_SCALE, &(float){1}, scales);
    columns_spread(call, PRODUCT_BIAS, &(float){0}, biases);
    operands->finish.offsets = (const int32_t *)offsets;
    operands->finish.scales = scales;
    operands->finish.biases = biases;
    for (size_t i = 0; !plan->is_depthwise && i < count_panels(plan); i++)
        for (size_t c = 0; c < kernels->panel_columns; c++)
            *offsets++ += (uint32_t)gathered_offset(kernels, operands->x_zero,
                                                    operands->entries[i].column_sums[c]);
}

/* Fills in the columns now if no run can change them, and else has each run do so in its scratch.
 */
static TenonStatus columns_prepare(TenonCall *call, Plan *plan)
{
    enum { COLUMN_BYTES = 3 * sizeof(float) };

    for (size_t i = PRODUCT_X_ZERO; i < call->n_inputs; i++)
        if (call->inputs[i] && !tenon_input_is_constant(call, i))
            return tenon_reserve_scratch(call, plan->n_columns, COLUMN_BYTES,
                                         &plan->columns_offset);

    void *room = tenon_alloc(call, plan->n_columns, COLUMN_BYTES);

    if (!room)
        return TENON_OUT_OF_MEMORY;
    columns_fill(call, &plan->operands, room);
    return TENON_OK;
}

/* The items in a task: enough to be worth handing to another thread, and few tasks for each. */
static size_t grain_of(const TenonCall *call, const Plan *plan)
{
    enum { MIN_TASK_COST = 1 << 17, FINISH_COST = 32, TAP_COST = 4, TASKS_PER_WORKER = 8 };
    size_t depth = filters_depth(&plan->shape.filters), n_items = plan->cut.n_items;
    /* In the multiplications of a full panel. */
    size_t item_cost = divide_up(call->outputs[0]->n_elements, n_items) *
                       (depth * (plan->is_depthwise ? TAP_COST : 1) + FINISH_COST);

    if (call->n_workers == 1)
        return n_items;
    return MAX(divide_up(MIN_TASK_COST, item_cost), n_items / (TASKS_PER_WORKER * call->n_workers));
}

static TenonStatus product_prepare(TenonCall *call)
{
    const TenonTensor *x = call->inputs[PRODUCT_X], *y = call->outputs[0];
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;

    const ProductShape *shape = &plan->shape;

    TENON_TRY(shape_read(call, &plan->shape));
    plan->is_depthwise = depthwise_fits(shape);
    plan->group_channels = plan->is_depthwise ? shape->filters.n_groups : shape->filters.group_out;
    plan->group_columns = round_up(plan->group_channels, shape->kernels->panel_columns);
    plan->n_columns = plan->group_columns * (plan->is_depthwise ? 1 : shape->filters.n_groups);
    plan->operands = (ProductOperands){
        .x_pitch = tenon_tensor_pitch(x),
        .x_flip = flip_to_unsigned(x->dtype),
        .finish = {y->dtype, .codes = codes_read(call->node), .y_pitch = tenon_tensor_pitch(y)},
    };
    call->plan = plan;
    call->n_flops = 2.0 * (double)y->n_elements * (double)filters_depth(&shape->filters);
    TENON_TRY(w_zeros_prepare(call, plan));
    TENON_TRY(weights_pack(call, plan));
    plan->cut = (plan->is_depthwise ? depthwise_cut : gathered_cut)(shape, call->n_workers);
    plan->grain = grain_of(call, plan);
    TENON_TRY(tenon_reserve_scratch(call, call->n_workers, plan->cut.n_scratch_bytes, NULL));
    return columns_prepare(call, plan);
}

typedef struct {
    const TenonCall *call;
    ProductOperands operands;
} Job;

static TenonStatus product_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Job *job = context;
    const Plan *plan = job->call->plan;

    (plan->is_depthwise ? depthwise_do : gathered_do)(
        &plan->shape, &plan->cut, &job->operands, begin, end,
        tenon_scratch(job->call, worker * plan->cut.n_scratch_bytes));
    return TENON_OK;
}

static TenonStatus product_run(TenonCall *call)
{
    const Plan *plan = call->plan;
    Job job = {call, plan->operands};

    job.operands.x = call->inputs[PRODUCT_X]->data;
    job.operands.finish.y = call->outputs[0]->data;
    if (!job.operands.finish.offsets)
        columns_fill(call, &job.operands, tenon_scratch(call, plan->columns_offset));
    return tenon_parallel_for(call, plan->cut.n_items, plan->grain, product_task, &job);
}

#define PRODUCT_OP                                                                                 \
    TENON_OP_INIT, .domain = PRIVATE_DOMAIN,                                                       \
                   .signature = "x: T pitched, w: W=int8|uint8 packed, x_zero?: T, w_zero?: W, "   \
                                "offset?: int32, scale?: float32, bias?: float32 "                 \
                                "-> y: int8|uint8|int32|float32 pitched",                          \
                   .dtypes = BYTE_DTYPES, .traits = TENON_PURE | TENON_PARTIAL_DIMS,               \
                   .infer_types = product_infer_types, .prepare = product_prepare,                 \
                   .run = product_run

static const TenonOp conv = {
    PRODUCT_OP,
    .name = "IntegerConv",
    .attributes = CONV_ATTRIBUTES ", " CODES_ATTRIBUTES,
    .data = &(const ConvForm){.is_channels_last = true, .is_integer = true},
    .infer = conv_infer,
};

static const TenonOp matmul = {
    PRODUCT_OP,
    .name = "IntegerMatMul",
    .attributes = CODES_ATTRIBUTES,
    .infer = matmul_infer,
};

const TenonOp *const integer_product_ops[] = {&conv, &matmul, NULL};
