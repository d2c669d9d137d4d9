/* A depthwise convolution with the pointwise one before it, the expansion, folded in.
 *
 * The expanded image is the largest in most mobile networks, and here it never exists. A block of
 * its channels is made a few rows at a time, in a ring that stays in the cache, just ahead of the
 * depthwise rows that read it. */
#include "common/util.h"
#include "std_ops/dense/conv_kernels.h"
#include "std_ops/dense/conv_method.h"

enum {
    BLOCK_CHANNELS = GEMM_COLUMN_STEP,
    /* The pixels that one product makes at least, so that its tiles are full. */
    BATCH_PIXELS = 192,
};

typedef struct {
    size_t n_x_channels, n_blocks;
    size_t block_length; /* of a block's packed weights; the depthwise ones follow the last */
    size_t batch_rows, ring_rows, ring_offset, ring_length;
    size_t n_strips; /* of an image, for threads; the rows where two meet are expanded twice */
} Expanded;

static size_t block_width(const ConvPlan *plan, size_t block)
{
    return MIN(plan->sizes.n_groups - block * BLOCK_CHANNELS, (size_t)BLOCK_CHANNELS);
}

static TenonStatus expanded_pack(TenonCall *call, const void *context, void *bytes)
{
    const ConvPlan *plan = context;
    const Expanded *expanded = plan->details;
    const float *w = fused_input(call, EXPANSION_W), *scales = fused_input(call, EXPANSION_SCALE);
    size_t k = expanded->n_x_channels;
    float *packed = bytes;

    for (size_t block = 0; block < expanded->n_blocks; block++) {
        size_t first = block * BLOCK_CHANNELS;
        GemmMatrix weights = {
            w + first * k, k, block_width(plan, block), 1, k, scales ? scales + first : NULL};

        gemm_pack(call->isa, &weights, packed);
        packed += expanded->block_length;
    }
    return conv_depthwise_pack(call, plan, packed);
}

/* One block of channels of one image. Row r of the expansion lies in row r % ring_rows. */
typedef struct {
    const Expanded *expanded;
    size_t width;
    float *ring;
    Gemm product;  /* for row 0, but for its size and output */
    size_t n_made; /* the first row that is not expanded yet */
} Ring;

static void ring_fill(Ring *ring, size_t end)
{
    while (ring->n_made < end) {
        size_t slot = ring->n_made % ring->expanded->ring_rows;
        size_t n_rows = MIN(end - ring->n_made, ring->expanded->ring_rows - slot);
        Gemm product = ring->product;

        product.m = n_rows * ring->width;
        product.a += ring->n_made * ring->width * product.a_stride;
        product.c = ring->ring + slot * ring->width * product.c_stride;
        gemm_run(&product);
        ring->n_made += n_rows;
    }
}

static Ring ring_for(const Operands *operands, size_t image, size_t block, size_t worker)
{
    const TenonCall *call = operands->call;
    const ConvPlan *plan = call->plan;
    const Expanded *expanded = plan->details;
    Epilogue epilogue = ((const ConvState *)call->state)->expansion;

    epilogue.bias = fused_input(call, EXPANSION_BIAS);
    return (Ring){
        .expanded = expanded,
        .width = (size_t)plan->shape.window.axis[1].n_in,
        .ring =
            (float *)tenon_scratch(call, expanded->ring_offset) + worker * expanded->ring_length,
        .product = {.isa = call->isa,
                    .n = block_width(plan, block),
                    .k = expanded->n_x_channels,
                    .a = operands->x + image * plan->sizes.n_in_pixels * operands->x_pitch,
                    .a_stride = operands->x_pitch,
                    .b = operands->w + block * expanded->block_length,
                    .c_stride = round_up(block_width(plan, block), 16),
                    .epilogue = epilogue_at(epilogue, 0, block * BLOCK_CHANNELS)},
    };
}

/* The input row under output row @row's first tap, plus @n_more, but within the image. */
static size_t source_row(const WindowAxis *down, size_t row, int64_t n_more)
{
    return (size_t)MAX(MIN((int64_t)row * down->stride - down->pad_begin + n_more, down->n_in), 0);
}

static TenonStatus strip_task(void *context, size_t item, size_t item_end, size_t worker)
{
    const Operands *operands = context;
    const ConvPlan *plan = operands->call->plan;
    const Expanded *expanded = plan->details;
    const WindowAxis *down = &plan->shape.window.axis[0], *across = down + 1;
    size_t block = item % expanded->n_blocks, channel = block * BLOCK_CHANNELS;
    size_t strip = item / expanded->n_blocks % expanded->n_strips;
    size_t image = item / expanded->n_blocks / expanded->n_strips;
    size_t height = (size_t)down->n_out, width = (size_t)across->n_out;
    size_t end = height * (strip + 1) / expanded->n_strips;
    size_t last_source = source_row(down, end - 1, window_extent(down));
    ConvTerm *terms = conv_worker_terms(operands->call, &plan->sizes, worker);
    Ring ring = ring_for(operands, image, block, worker);
    DepthwiseRow row = {
        .n_channels = ring.product.n,
        .axis = across,
        .terms = terms,
        .x = ring.ring,
        .w = operands->w + expanded->n_blocks * expanded->block_length + channel,
        .x_pitch = ring.product.c_stride,
        .w_pitch = plan->sizes.n_groups,
        .y_pitch = operands->y_pitch,
    };

    (void)item_end;
    for (size_t at = height * strip / expanded->n_strips; at < end; at++) {
        size_t pixel = (image * height + at) * width;
        size_t n_needed = source_row(down, at, window_extent(down));

        ring.n_made = MAX(ring.n_made, source_row(down, at, 0));
        if (ring.n_made < n_needed)
            ring_fill(&ring, MIN(MAX(n_needed, ring.n_made + expanded->batch_rows), last_source));
        row.n_terms = conv_terms(&plan->shape, 1, at, terms);
        for (size_t i = 0; i < row.n_terms; i++)
            terms[i].pixel %= expanded->ring_rows;
        row.y = operands->y + pixel * row.y_pitch + channel;
        row.epilogue = epilogue_at(operands->epilogue, pixel, channel);
        conv_kernels(operands->call->isa)->depthwise(&row, 0, width);
        epilogue_apply_span(&row.epilogue, width, row.n_channels, row.y, row.y_pitch);
    }
    return TENON_OK;
}

static TenonStatus expanded_convolve(const Operands *operands)
{
    const ConvPlan *plan = operands->call->plan;
    const Expanded *expanded = plan->details;

    return tenon_parallel_for(operands->call,
                              plan->sizes.n_images * expanded->n_strips * expanded->n_blocks, 1,
                              strip_task, (void *)operands);
}

/* Strips only where images and blocks are too few to share out evenly, and none so thin that more
 * than a quarter of it is overlap. */
static size_t count_strips(const TenonCall *call, const ConvPlan *plan, size_t n_blocks)
{
    const WindowAxis *down = &plan->shape.window.axis[0];
    int64_t most = MIN(down->n_in / (4 * MAX(window_extent(down) - down->stride, 1)), down->n_out);

    if (plan->sizes.n_images * n_blocks >= 4 * call->n_workers)
        return 1;
    return MIN((size_t)MAX(most, 1), call->n_workers);
}

TenonStatus conv_expanded(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    const WindowAxis *down = &plan->shape.window.axis[0], *across = down + 1;
    const ConvSizes *sizes = &plan->sizes;

    if (!tenon_input(call, EXPANSION_W))
        return TENON_DECLINED;

    Expanded *expanded = tenon_alloc(call, 1, sizeof *expanded);

    if (!expanded)
        return TENON_OUT_OF_MEMORY;
    expanded->n_x_channels = (size_t)call->inputs[EXPANSION_W]->dims[1];
    expanded->n_blocks = divide_up(sizes->n_groups, BLOCK_CHANNELS);
    expanded->block_length = gemm_packed_length(call->isa, expanded->n_x_channels, BLOCK_CHANNELS);
    expanded->batch_rows = divide_up(BATCH_PIXELS, (size_t)MAX(across->n_in, 1));
    expanded->ring_rows =
        MIN((size_t)window_extent(down) + expanded->batch_rows, (size_t)MAX(down->n_in, 1));
    expanded->ring_length = size_times(expanded->ring_rows * (size_t)across->n_in, BLOCK_CHANNELS);
    expanded->n_strips = count_strips(call, plan, expanded->n_blocks);
    plan->details = expanded;
    plan->product = expanded_convolve;
    call->n_flops += 2.0 * (double)(sizes->n_images * sizes->n_in_pixels) *
                     (double)call->inputs[EXPANSION_W]->n_elements;
    *out_packing = (Packing){
        "expanded", expanded->n_blocks * expanded->block_length + sizes->n_taps * sizes->n_groups,
        expanded_pack, plan};
    TENON_TRY(conv_reserve_terms(call, sizes));
    return tenon_reserve_scratch(call, expanded->ring_length, call->n_workers * sizeof(float),
                                 &expanded->ring_offset);
}
