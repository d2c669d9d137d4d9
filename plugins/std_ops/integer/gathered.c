/* An integer product whose rows are gathered from the input, a block of pixels at a time. */
#include "std_ops/integer/product.h"

enum {
    MAX_BLOCK_ROWS = 34 * TILE_ROWS,
    /* The rows of a block stay in the first-level cache if enough fit, and else in the second. */
    NEAR_BYTES = 12 << 10,
    MIN_NEAR_ROWS = 8 * TILE_ROWS,
    FAR_BYTES = 256 << 10,
};

/* A worker's scratch; the gathered rows follow, and then their top bits if they are split. */
typedef struct {
    _Alignas(64) int32_t sums[MAX_BLOCK_ROWS * MAX_PANEL_COLUMNS];
    _Alignas(64) int32_t row_sums[MAX_BLOCK_ROWS];
    TopBits *tops;
    size_t n_tops;
    _Alignas(64) uint8_t rows[];
} Block;

/* Rows at a round pitch would compete for the same sets of the cache. */
static size_t row_pitch(const ProductShape *shape)
{
    size_t pitch = round_up(filters_depth(&shape->filters), shape->filters.splits_rows ? 32 : 16);

    return pitch % 512 == 0 ? pitch + 64 : pitch;
}

static size_t count_pixels(const ProductShape *shape)
{
    size_t n_pixels = shape->n_images;

    for (int i = 0; i < shape->window.n_axes; i++)
        n_pixels *= (size_t)shape->window.axis[i].n_out;
    return n_pixels;
}

ProductCut gathered_cut(const ProductShape *shape, size_t n_workers)
{
    size_t n_pixels = count_pixels(shape), pitch = row_pitch(shape);
    size_t n_rows = (pitch * MIN_NEAR_ROWS <= NEAR_BYTES ? NEAR_BYTES : FAR_BYTES) / pitch;
    size_t n_tiles = MIN(n_rows, MAX_BLOCK_ROWS) / TILE_ROWS;
    size_t n_blocks = divide_up(n_pixels, n_tiles * TILE_ROWS);
    ProductCut cut = {.block_rows = round_up(divide_up(n_pixels, n_blocks), TILE_ROWS)};

    cut.n_blocks = divide_up(n_pixels, cut.block_rows);
    cut.n_items = cut.n_blocks * shape->filters.n_groups;
    cut.n_parts = MIN(n_workers > 1 ? divide_up(8 * n_workers, cut.n_items) : 1,
                      panels_per_group(shape->kernels, &shape->filters));
    cut.n_items *= cut.n_parts;

    size_t row_bytes = pitch + (shape->filters.splits_rows ? pitch / 4 * sizeof(TopBits) : 0);

    cut.n_scratch_bytes = round_up(sizeof(Block) + cut.block_rows * row_bytes, 64);
    return cut;
}

/* Neighbouring outputs along the last axis, and one row of their windows. */
typedef struct {
    const ProductShape *shape;
    const ProductOperands *operands;
    uint8_t flip, padding;
    int64_t begin, end;
    const uint8_t *line; /* of the input, at its group's first channel */
    uint8_t *to;         /* for the first output's first tap */
    size_t pitch;
} Strip;

static const WindowAxis *last_axis(const ProductShape *shape)
{
    return &shape->window.axis[shape->window.n_axes - 1];
}

/* The first output from @low to @high whose @tap reads input @place or a later one. */
static int64_t first_reaching(const WindowAxis *axis, int64_t tap, int64_t place, int64_t low,
                              int64_t high)
{
    int64_t distance = place + axis->pad_begin - tap * axis->dilation;

    if (distance <= low * axis->stride)
        return low;
    return MIN((distance + axis->stride - 1) / axis->stride, high);
}

static uint8_t *strip_place(const Strip *strip, int64_t output, int64_t tap)
{
    return strip->to + (size_t)(output - strip->begin) * strip->pitch +
           (size_t)tap * strip->shape->filters.group_in;
}

static void taps_pad(const Strip *strip, int64_t begin, int64_t end, int64_t tap, int64_t n_taps)
{
    for (int64_t output = begin; output < end; output++)
        memset(strip_place(strip, output, tap), strip->padding,
               (size_t)n_taps * strip->shape->filters.group_in);
}

/* For outputs whose @n_taps lie side by side in the input. */
static void taps_copy(const Strip *strip, int64_t begin, int64_t end, int64_t tap, int64_t n_taps)
{
    const WindowAxis *axis = last_axis(strip->shape);
    size_t x_pitch = strip->operands->x_pitch;

    if (begin == end)
        return;

    int64_t source = begin * axis->stride + tap * axis->dilation - axis->pad_begin;
    RowCopy copy = {
        .n_rows = (size_t)(end - begin),
        .n_bytes = (size_t)n_taps * strip->shape->filters.group_in,
        .from = strip->line + (size_t)source * x_pitch,
        .from_pitch = (size_t)axis->stride * x_pitch,
        .to = strip_place(strip, begin, tap),
        .to_pitch = strip->pitch,
    };

    strip->shape->kernels->copy_rows(&copy, strip->flip);
}

static void gather_tap_by_tap(const Strip *strip, int64_t begin, int64_t end)
{
    const WindowAxis *axis = last_axis(strip->shape);

    for (int64_t tap = 0; begin < end && tap < axis->kernel; tap++) {
        int64_t low = first_reaching(axis, tap, 0, begin, end);
        int64_t high = first_reaching(axis, tap, axis->n_in, low, end);

        taps_pad(strip, begin, low, tap, 1);
        taps_copy(strip, low, high, tap, 1);
        taps_pad(strip, high, end, tap, 1);
    }
}

static void strip_gather(const Strip *strip)
{
    const WindowAxis *axis = last_axis(strip->shape);
    int64_t low = first_reaching(axis, 0, 0, strip->begin, strip->end), high = low;

    if (axis->dilation == 1 && strip->operands->x_pitch == strip->shape->filters.group_in)
        high = first_reaching(axis, axis->kernel - 1, axis->n_in, low, strip->end);
    gather_tap_by_tap(strip, strip->begin, low);
    taps_copy(strip, low, high, 0, axis->kernel);
    gather_tap_by_tap(strip, high, strip->end);
}

/* The line of the input that row @tap of the windows on output line @line reads, or -1. */
static int64_t source_line(const Window *window, int64_t line, int64_t tap)
{
    int64_t source = 0, n_inner = 1;

    for (const WindowAxis *axis = window->axis + window->n_axes - 1; axis-- > window->axis;) {
        int64_t place = line % axis->n_out * axis->stride + tap % axis->kernel * axis->dilation -
                        axis->pad_begin;

        if (place < 0 || place >= axis->n_in)
            return -1;
        source += place * n_inner;
        n_inner *= axis->n_in;
        line /= axis->n_out;
        tap /= axis->kernel;
    }
    return line * n_inner + source;
}

static void block_gather(const ProductShape *shape, const ProductOperands *operands, size_t group,
                         size_t first, size_t n_rows, Block *block)
{
    const WindowAxis *axis = last_axis(shape);
    size_t width = (size_t)axis->n_out, n_channels = shape->filters.group_in;
    size_t depth = filters_depth(&shape->filters), line_bytes = (size_t)axis->kernel * n_channels;
    uint8_t to_kernel = shape->kernels->takes_signed_rows ? SIGN_FLIP : 0;
    Strip strip = {shape, operands, operands->x_flip ^ to_kernel, operands->x_zero ^ to_kernel,
                   .pitch = row_pitch(shape)};

    for (size_t r = 0; r < n_rows; r += (size_t)(strip.end - strip.begin)) {
        strip.begin = (int64_t)((first + r) % width);
        strip.end = MIN(axis->n_out, strip.begin + (int64_t)(n_rows - r));
        for (size_t tap = 0; tap * line_bytes < depth; tap++) {
            int64_t line =
                source_line(&shape->window, (int64_t)((first + r) / width), (int64_t)tap);

            strip.to = block->rows + r * strip.pitch + tap * line_bytes;
            if (line < 0) {
                taps_pad(&strip, strip.begin, strip.end, 0, axis->kernel);
                continue;
            }
            strip.line =
                operands->x + (size_t)(line * axis->n_in) * operands->x_pitch + group * n_channels;
            strip_gather(&strip);
        }
    }
    for (size_t r = 0; operands->w_zeros && r < n_rows; r++)
        block->row_sums[r] =
            shape->kernels->sum_bytes(depth, block->rows + r * strip.pitch, to_kernel) -
            (int32_t)depth * operands->x_zero;
    if (shape->filters.splits_rows) {
        block->tops = (void *)(block->rows + n_rows * strip.pitch);
        block->n_tops = shape->kernels->split_rows(n_rows, divide_up(depth, 4), block->rows,
                                                   strip.pitch, block->tops);
    }
}

/* The items are the parts of each group of each block. */
void gathered_do(const ProductShape *shape, const ProductCut *cut, const ProductOperands *operands,
                 size_t begin, size_t end, void *scratch)
{
    const ProductKernels *kernels = shape->kernels;
    const Filters *filters = &shape->filters;
    size_t n_panels = panels_per_group(kernels, filters), width = kernels->panel_columns;
    size_t n_pixels = count_pixels(shape), pitch = row_pitch(shape);
    Block *block = scratch;

    for (size_t item = begin; item < end; item++) {
        size_t part = item % cut->n_parts, group = item / cut->n_parts % filters->n_groups;
        size_t first = item / cut->n_parts / filters->n_groups * cut->block_rows;
        size_t n_rows = MIN(cut->block_rows, n_pixels - first);

        if (item == begin || part == 0)
            block_gather(shape, operands, group, first, n_rows, block);
        for (size_t p = part * n_panels / cut->n_parts; p < (part + 1) * n_panels / cut->n_parts;
             p++) {
            size_t index = group * n_panels + p;
            Panel panel = panel_at(kernels, &operands->entries[index], operands->pack);

            kernels->multiply(&panel, n_rows, block->rows, pitch, block->sums);
            if (filters->splits_rows)
                kernels->add_top_bits(&panel, block->n_tops, block->tops, block->sums);
            if (operands->w_zeros)
                kernels->subtract_outer(n_rows, block->row_sums, operands->w_zeros + index * width,
                                        block->sums);
            product_finish(shape, operands, first, n_rows, index * width,
                           group * filters->group_out + p * width,
                           MIN(width, filters->group_out - p * width), block->sums);
        }
    }
}
