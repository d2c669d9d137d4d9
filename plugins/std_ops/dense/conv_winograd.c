/* A 3x3 convolution at stride 1 by Winograd's method, which saves up to three quarters of the
 * multiplications. For a block of tiles at a time: transform the input, make one matrix product for
 * each point, and transform those back.
 *
 * Groups go in bundles: as many as fill a vector, with zeros for the weights between them. Each
 * bundle is a convolution of its own. */
#include "common/util.h"
#include "std_ops/dense/conv_method.h"
#include "std_ops/dense/gemm_kernels.h"
#include "std_ops/dense/winograd_kernels.h"

enum {
    /* The floats of a block's points, before and after the products, that the cache can keep. */
    BLOCK_FLOATS = 96 * 1024,
    /* Weights above this size come from afar for every block, which then had better be large. */
    CACHED_WEIGHTS = 192 * 1024,
    STREAMED_BLOCK_TILES = 64,
    /* Keeps the points of a tile out of each other's cache sets. */
    POINT_GAP = 16,
};

typedef struct {
    size_t size, n_points;
    size_t n_bundles, n_in, n_out;    /* the last two count a bundle's channels */
    size_t n_down, n_across, n_tiles; /* of one image, and of all */
    size_t block_tiles, n_blocks;     /* of all bundles */
    size_t in_stride, out_stride;     /* from one point's matrix to the next */
    size_t packed_length;             /* of one point's weights in one bundle */
    size_t points_offset;
} Winograd;

static size_t groups_per_bundle(TenonIsa isa, const ConvSizes *sizes)
{
    size_t n = divide_up(gemm_kernels(isa)->n_lanes, MIN(sizes->group_in, sizes->group_out));

    while (n < sizes->n_groups && sizes->n_groups % n != 0)
        n++;
    return MIN(n, sizes->n_groups);
}

static Winograd winograd_plan(TenonIsa isa, const ConvPlan *plan, size_t size)
{
    const ConvSizes *sizes = &plan->sizes;
    size_t n_joined = groups_per_bundle(isa, sizes);
    Winograd winograd = {
        .size = size,
        .n_points = (size + 2) * (size + 2),
        .n_bundles = sizes->n_groups / n_joined,
        .n_in = n_joined * sizes->group_in,
        .n_out = n_joined * sizes->group_out,
        .n_down = divide_up((size_t)plan->shape.window.axis[0].n_out, size),
        .n_across = divide_up((size_t)plan->shape.window.axis[1].n_out, size),
        .packed_length =
            gemm_packed_length(isa, n_joined * sizes->group_in, n_joined * sizes->group_out),
    };
    size_t tile_floats = winograd.n_points * (winograd.n_in + winograd.n_out);
    bool is_streamed = winograd.packed_length > CACHED_WEIGHTS / winograd.n_points;
    size_t most_tiles =
        MAX(BLOCK_FLOATS / tile_floats, is_streamed ? STREAMED_BLOCK_TILES : GEMM_TILE_ROWS);

    winograd.n_tiles = sizes->n_images * winograd.n_down * winograd.n_across;
    winograd.block_tiles = round_up(
        divide_up(winograd.n_tiles, divide_up(winograd.n_tiles, most_tiles)), GEMM_TILE_ROWS);
    winograd.n_blocks = winograd.n_bundles * divide_up(winograd.n_tiles, winograd.block_tiles);
    winograd.in_stride = round_up(winograd.block_tiles * winograd.n_in, 16) + POINT_GAP;
    winograd.out_stride = round_up(winograd.block_tiles * winograd.n_out, 16) + POINT_GAP;
    return winograd;
}

/* Estimates in cycles of one core, which does up to sixteen multiply-adds in each, and in which
 * about one float arrives from memory. They know nothing of threads, so that results do not. */
static double product_cycles(TenonIsa isa, double n_rows, size_t n_weights)
{
    return MAX(n_rows / (double)MIN(2 * gemm_kernels(isa)->n_lanes, 16), 1) * (double)n_weights;
}

static double winograd_cycles(TenonIsa isa, const Winograd *winograd)
{
    enum { CALL_CYCLES = 300 };
    size_t n_lanes = gemm_kernels(isa)->n_lanes;
    size_t n_vectors = divide_up(winograd->n_in, n_lanes) + divide_up(winograd->n_out, n_lanes);
    double transforms = (double)winograd->n_tiles * (5.0 * (double)n_vectors + 5);

    return (double)(winograd->n_bundles * winograd->n_points) *
           (CALL_CYCLES + transforms +
            product_cycles(isa, (double)winograd->n_tiles, winograd->packed_length));
}

/* Writes one tap of the groups from @first on along the diagonal of @joined. */
static GemmMatrix join_groups(const TenonCall *call, const ConvPlan *plan, size_t first, size_t tap,
                              float *joined)
{
    const Winograd *winograd = plan->details;
    GemmMatrix all = conv_tap_weights(call, &plan->sizes, first, tap);

    for (size_t j = 0; j < winograd->n_out; j++)
        for (size_t i = 0; i < all.k; i++)
            joined[(j / all.n * all.k + i) * winograd->n_out + j] =
                all.data[i * all.k_stride + j * all.n_stride];
    return (GemmMatrix){joined, winograd->n_in, winograd->n_out, winograd->n_out, 1, all.scales};
}

static TenonStatus winograd_pack(TenonCall *call, const void *context, void *bytes)
{
    const ConvPlan *plan = context;
    const Winograd *winograd = plan->details;
    size_t n_joined = plan->sizes.n_groups / winograd->n_bundles;
    float *joined = tenon_alloc(call, n_joined > 1 ? winograd->packed_length : 0, sizeof *joined);
    float *packed = bytes;

    if (!joined)
        return TENON_OUT_OF_MEMORY;
    for (size_t group = 0; group < plan->sizes.n_groups; group += n_joined) {
        for (size_t tap = 0; tap < 9; tap++) {
            GemmMatrix weights = n_joined > 1 ? join_groups(call, plan, group, tap, joined)
                                              : conv_tap_weights(call, &plan->sizes, group, tap);

            gemm_pack(call->isa, &weights, packed + tap * winograd->packed_length);
        }
        winograd_kernels(call->isa)->weights(winograd->size, winograd->packed_length, packed);
        packed += winograd->n_points * winograd->packed_length;
    }
    return TENON_OK;
}

typedef struct {
    Operands bundle;
    size_t first_tile;
    float *in_points, *out_points; /* [points, tiles, channels] */
} Block;

/* Which of @side places from @start on are among 0..@n. */
static void clip(int64_t start, size_t side, int64_t n, size_t *out_begin, size_t *out_end)
{
    *out_begin = (size_t)MAX(-start, 0);
    *out_end = (size_t)MAX(MIN(n - start, (int64_t)side), 0);
}

/* Tile @index of the output, or the patch of the input that it reads. */
static WinogradTile tile_locate(const Operands *operands, size_t index, bool is_input)
{
    const ConvPlan *plan = operands->call->plan;
    const Winograd *winograd = plan->details;
    const WindowAxis *axis = plan->shape.window.axis;
    size_t size = winograd->size, side = is_input ? size + 2 : size;
    size_t band = index / winograd->n_across;
    int64_t image = (int64_t)(band / winograd->n_down);
    int64_t top = (int64_t)(band % winograd->n_down * size) - (is_input ? axis[0].pad_begin : 0);
    int64_t left =
        (int64_t)(index % winograd->n_across * size) - (is_input ? axis[1].pad_begin : 0);
    int64_t height = is_input ? axis[0].n_in : axis[0].n_out;
    int64_t width = is_input ? axis[1].n_in : axis[1].n_out;
    WinogradTile tile = {
        .size = size,
        .n_channels = is_input ? winograd->n_in : winograd->n_out,
        .point_stride = is_input ? winograd->in_stride : winograd->out_stride,
        .width = (size_t)width,
        .pitch = is_input ? operands->x_pitch : operands->y_pitch,
        .corner = (image * height + top) * width + left,
    };

    clip(top, side, height, &tile.row_begin, &tile.row_end);
    clip(left, side, width, &tile.column_begin, &tile.column_end);
    return tile;
}

static TenonStatus input_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Block *block = context;
    const Operands *bundle = &block->bundle;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        WinogradTile patch = tile_locate(bundle, block->first_tile + i, true);

        winograd_kernels(bundle->call->isa)
            ->input(&patch, bundle->x, block->in_points + i * patch.n_channels);
    }
    return TENON_OK;
}

static TenonStatus output_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Block *block = context;
    const Operands *bundle = &block->bundle;

    (void)worker;
    for (size_t i = begin; i < end; i++) {
        WinogradTile tile = tile_locate(bundle, block->first_tile + i, false);
        float *corner = bundle->y + (size_t)tile.corner * tile.pitch;

        winograd_kernels(bundle->call->isa)
            ->output(&tile, block->out_points + i * tile.n_channels, &bundle->epilogue, bundle->y);
        for (size_t row = 0; bundle->epilogue.span && row < tile.row_end; row++)
            epilogue_apply_span(&bundle->epilogue, tile.column_end, tile.n_channels,
                                corner + row * tile.width * tile.pitch, tile.pitch);
    }
    return TENON_OK;
}

static void select_point(const void *context, size_t point, Gemm *gemm)
{
    const Winograd *winograd = context;

    gemm->a += point * winograd->in_stride;
    gemm->b += point * winograd->packed_length;
    gemm->c += point * winograd->out_stride;
}

static size_t block_length(const Winograd *winograd)
{
    return winograd->n_points * (winograd->in_stride + winograd->out_stride);
}

static Operands bundle_at(const Winograd *winograd, Operands operands, size_t index)
{
    operands.x += index * winograd->n_in;
    operands.w += index * winograd->n_points * winograd->packed_length;
    operands.y += index * winograd->n_out;
    operands.epilogue = epilogue_at(operands.epilogue, 0, index * winograd->n_out);
    return operands;
}

/* Where there are few blocks, the idle threads join in each one's three steps. */
static TenonStatus block_task(void *context, size_t index, size_t end, size_t worker)
{
    const Operands *operands = context;
    const TenonCall *call = operands->call;
    const Winograd *winograd = ((const ConvPlan *)call->plan)->details;
    size_t slot = winograd->n_blocks <= call->n_workers ? index : worker;
    float *points =
        (float *)tenon_scratch(call, winograd->points_offset) + slot * block_length(winograd);
    Block block = {bundle_at(winograd, *operands, index % winograd->n_bundles),
                   index / winograd->n_bundles * winograd->block_tiles, points,
                   points + winograd->n_points * winograd->in_stride};
    Gemm gemm = {
        .isa = call->isa,
        .m = MIN(winograd->block_tiles, winograd->n_tiles - block.first_tile),
        .n = winograd->n_out,
        .k = winograd->n_in,
        .a = block.in_points,
        .a_stride = winograd->n_in,
        .b = block.bundle.w,
        .c = block.out_points,
        .c_stride = winograd->n_out,
    };

    (void)end;
    TENON_TRY(tenon_parallel_for(call, gemm.m, grain_for(winograd->n_points * gemm.k), input_task,
                                 &block));
    TENON_TRY(gemm_run_batch(call, &gemm, winograd->n_points, select_point, winograd));
    return tenon_parallel_for(call, gemm.m, grain_for(winograd->n_points * gemm.n), output_task,
                              &block);
}

static TenonStatus winograd_convolve(const Operands *operands)
{
    const Winograd *winograd = ((const ConvPlan *)operands->call->plan)->details;

    return tenon_parallel_for(operands->call, winograd->n_blocks, 1, block_task, (void *)operands);
}

static bool winograd_applies(const TenonCall *call, const ConvPlan *plan)
{
    const Window *window = &plan->shape.window;

    for (int i = 0; i < window->n_axes; i++)
        if (window->axis[i].kernel != 3 || window->axis[i].stride != 1 ||
            window->axis[i].dilation != 1)
            return false;
    return window->n_axes == 2 && !plan->shape.is_transposed &&
           plan->sizes.n_in_channels >= WINOGRAD_MIN_CHANNELS &&
           tenon_input_is_constant(call, FUSED_W) && tenon_attr(call, "winograd")->i;
}

TenonStatus conv_winograd(TenonCall *call, ConvPlan *plan, Packing *out_packing)
{
    const ConvSizes *sizes = &plan->sizes;

    if (!winograd_applies(call, plan))
        return TENON_DECLINED;

    Winograd small = winograd_plan(call->isa, plan, 2), large = winograd_plan(call->isa, plan, 4);
    double small_cycles = winograd_cycles(call->isa, &small);
    double large_cycles = winograd_cycles(call->isa, &large);
    double n_rows = (double)(sizes->n_images * sizes->n_out_pixels) * conv_direct_share(plan);
    size_t group_length = gemm_packed_length(call->isa, 9 * sizes->group_in, sizes->group_out);
    double direct_cycles =
        (double)sizes->n_groups * product_cycles(call->isa, n_rows, group_length);

    /* A small gain is not worth the larger weights and rounding errors. */
    if (MIN(small_cycles, large_cycles) > 0.85 * direct_cycles)
        return TENON_DECLINED;

    Winograd *winograd = tenon_alloc(call, 1, sizeof *winograd);

    if (!winograd)
        return TENON_OUT_OF_MEMORY;
    *winograd = large_cycles < 0.9 * small_cycles ? large : small;
    plan->details = winograd;
    plan->product = winograd_convolve;
    *out_packing =
        (Packing){winograd->size == 2 ? "winograd2" : "winograd4",
                  size_times(winograd->n_bundles * winograd->n_points, winograd->packed_length),
                  winograd_pack, plan};
    return tenon_reserve_scratch(call, block_length(winograd),
                                 MIN(winograd->n_blocks, call->n_workers) * sizeof(float),
                                 &winograd->points_offset);
}
