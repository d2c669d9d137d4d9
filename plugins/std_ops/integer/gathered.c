/* An integer product whose rows are the windows of a block of pixels, in a frame or gathered. */
#include "std_ops/integer/product.h"

enum {
    WHOLE_TILES = 24, /* rows, for any kernels */
    MAX_BLOCK_ROWS = 22 * WHOLE_TILES,
    MAX_FAR_ROWS = 9 * WHOLE_TILES,
    /* The rows of a block stay in the first-level cache if enough fit, and else in the second. */
    NEAR_BYTES = 12 << 10,
    MIN_NEAR_ROWS = 2 * WHOLE_TILES,
    FAR_BYTES = 256 << 10,
    MAX_FRAME_BYTES = 1 << 20,
    /* With fewer rows than this for each, threads share out the panels instead. */
    MIN_WORKER_ROWS = 18,
};

/* A worker's scratch. After the bytes come the sums of the top bits of split rows, the places of
 * the quads, and those bits. */
typedef struct {
    int32_t row_sums[MAX_BLOCK_ROWS];
    uint32_t starts[MAX_BLOCK_ROWS];
    Rows rows;
    size_t first_pixel;
    int32_t *top_sums;
    TopBits *tops;
    size_t n_tops;
    _Alignas(64) uint8_t bytes[];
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

static size_t most_block_rows(size_t row_bytes)
{
    size_t n_rows = row_bytes * MIN_NEAR_ROWS <= NEAR_BYTES
                        ? NEAR_BYTES / row_bytes
                        : MIN(FAR_BYTES / row_bytes, MAX_FAR_ROWS);

    return n_rows < WHOLE_TILES ? n_rows : MIN(n_rows, MAX_BLOCK_ROWS) / WHOLE_TILES * WHOLE_TILES;
}

/* Windows that overlap share their bytes. */
static size_t most_framed_rows(const ProductShape *shape)
{
    double n_strided =
        (double)frame_lines(&shape->window).stride * (double)frame_pixels(&shape->window).stride;

    return most_block_rows(shape->filters.group_in *
                           (size_t)MIN((double)shape->filters.n_taps, 2 * n_strided));
}

/* A frame pays unless it is much larger than its windows, or would keep small images apart. */
static bool is_framed(const ProductShape *shape)
{
    const Window *window = &shape->window;

    if (window->n_axes > 2 || shape->filters.splits_rows ||
        (shape->n_images > 1 && count_pixels(shape) / shape->n_images < 2 * MIN_NEAR_ROWS))
        return false;
    /* Narrow runs gain more from rows that are contiguous than gathering many channels costs. */
    if (shape->kernels->has_narrow_runs && shape->filters.n_taps > 1 &&
        shape->filters.group_in >= MAX_VECTOR_BYTES)
        return false;

    size_t n_rows = most_framed_rows(shape);
    size_t n_pixels = MIN(n_rows, (size_t)frame_pixels(window).n_out);
    size_t n_lines = MIN(n_rows / n_pixels, (size_t)frame_lines(window).n_out);
    double area = frame_area(window, n_lines, n_pixels);

    return area <= 3.0 * (double)(n_lines * n_pixels * shape->filters.n_taps) &&
           area * (double)shape->filters.group_in <= MAX_FRAME_BYTES;
}

size_t gathered_segment(const ProductShape *shape)
{
    if (!is_framed(shape))
        return 0;

    WindowAxis pixels = frame_pixels(&shape->window);

    return shape->filters.group_in * (pixels.dilation == 1 ? (size_t)pixels.kernel : 1);
}

/* The size of the blocks into which to cut @n, so that @n_workers get equal numbers of them. */
static size_t block_size(size_t n, size_t most, size_t n_workers)
{
    return divide_up(n, round_up(divide_up(n, most), n_workers));
}

/* Likewise for rows, which come in half tiles where that leaves the blocks small enough. */
static size_t block_rows(const ProductShape *shape, size_t n, size_t most, size_t n_workers)
{
    return MIN(round_up(block_size(n, most, n_workers), shape->kernels->tile_rows / 2), most);
}

static Frame frame_cut(const ProductShape *shape, size_t n_workers)
{
    const Window *window = &shape->window;
    size_t height = (size_t)frame_lines(window).n_out, width = (size_t)frame_pixels(window).n_out;
    size_t n_rows = most_framed_rows(shape), n_lines = 1, n_pixels = width;

    /* Either way, the outputs of a rectangle follow each other. */
    if (width > n_rows || height == 1)
        n_pixels = block_rows(shape, width, n_rows, height == 1 ? n_workers : 1);
    else
        n_lines = block_size(height, n_rows / width, n_workers);
    return frame_plan(window, n_lines, n_pixels, shape->filters.group_in, 1);
}

static size_t count_row_bytes(const ProductShape *shape, const ProductCut *cut)
{
    return cut->frame.n_bytes ? cut->frame.n_bytes
                              : round_up(cut->block_rows * row_pitch(shape) + MAX_VECTOR_BYTES, 64);
}

static size_t count_top_sums(const ProductShape *shape, const ProductCut *cut)
{
    return shape->filters.splits_rows ? cut->block_rows * shape->kernels->panel_columns : 0;
}

ProductCut gathered_cut(const ProductShape *shape, size_t n_workers)
{
    const Filters *filters = &shape->filters;
    size_t n_pixels = count_pixels(shape), n_panels = panels_per_group(shape->kernels, filters);
    size_t n_sharing = n_pixels >= n_workers * MIN_WORKER_ROWS ? n_workers : 1;
    ProductCut cut = {0};

    if (is_framed(shape)) {
        cut.frame = frame_cut(shape, n_sharing);
        cut.block_rows = cut.frame.n_lines * cut.frame.n_pixels;
        cut.n_blocks = shape->n_images * cut.frame.n_bands * cut.frame.n_pieces;
    } else {
        cut.block_rows = block_rows(shape, n_pixels, most_block_rows(row_pitch(shape)), n_sharing);
        cut.n_blocks = divide_up(n_pixels, cut.block_rows);
    }
    cut.n_items = cut.n_blocks * filters->n_groups;

    /* Each part copies the rows anew, so it takes several panels if there are enough to go round.
     */
    size_t least_parts = divide_up(n_workers, cut.n_items);
    size_t most_parts = n_workers > 1 ? divide_up(4 * n_workers, cut.n_items) : 1;

    cut.n_parts = MIN(round_up(MIN(divide_up(n_panels, 8), most_parts), least_parts), n_panels);
    cut.n_items *= cut.n_parts;

    size_t n_tops = filters->splits_rows ? cut.block_rows * filters_quads(filters) : 0;

    cut.n_scratch_bytes =
        round_up(sizeof(Block) + count_row_bytes(shape, &cut) +
                     (count_top_sums(shape, &cut) + filters_quads(filters)) * sizeof(uint32_t) +
                     n_tops * sizeof(TopBits),
                 64);
    return cut;
}

static void block_gather(const ProductShape *shape, const ProductCut *cut,
                         const ProductOperands *operands, size_t index, size_t group, Block *block)
{
    block->first_pixel = index * cut->block_rows;
    block->rows.n_rows = MIN(cut->block_rows, count_pixels(shape) - block->first_pixel);
    windows_gather(shape, operands, group, block->first_pixel, block->rows.n_rows, block->bytes,
                   row_pitch(shape));
}

static void block_frame(const ProductShape *shape, const Frame *frame,
                        const ProductOperands *operands, size_t index, size_t group, Block *block)
{
    size_t n_channels = shape->filters.group_in;
    Rectangle r = frame_rectangle(frame, index);
    RowCopy copy = frame_copy(frame, r, 0, operands->x + group * n_channels, operands->x_pitch,
                              n_channels, block->bytes);

    if (frame_has_padding(frame, r))
        memset(block->bytes, operands->x_zero ^ kernel_flip(shape), frame->n_bytes);
    shape->kernels->copy_rows(&copy, operands->x_flip ^ kernel_flip(shape));
    block->first_pixel = rectangle_start(frame, r);
    block->rows.n_rows = r.n_lines * r.n_pixels;
}

static void ramp_fill(uint32_t *values, size_t n, size_t first, size_t step)
{
    typedef uint32_t Four __attribute__((vector_size(16)));
    Four four = (uint32_t)first + (Four){0, 1, 2, 3} * (uint32_t)step;
    size_t i = 0;

    for (; i + 4 <= n; i += 4, four += (uint32_t)(4 * step))
        memcpy(values + i, &four, sizeof four);
    for (; i < n; i++)
        values[i] = (uint32_t)(first + i * step);
}

/* Fills in what is the same for every block: where rows start, and where their quads are. */
static void block_lay_out(const ProductShape *shape, const ProductCut *cut, Block *block)
{
    const Frame *frame = &cut->frame;
    bool has_frame = frame->n_bytes > 0;
    size_t n_quads = filters_quads(&shape->filters), segment = filters_segment(&shape->filters);
    size_t segment_quads = divide_up(segment, 4), segment_taps = segment / shape->filters.group_in;
    size_t width = has_frame ? frame->n_pixels : cut->block_rows;
    size_t step = has_frame ? (size_t)frame->pixels.stride * frame->pixel_bytes : row_pitch(shape);
    size_t line_step = (size_t)frame->lines.stride * frame->line_bytes;
    int32_t *top_sums = (int32_t *)(block->bytes + count_row_bytes(shape, cut));
    uint32_t *places = (uint32_t *)top_sums + count_top_sums(shape, cut);

    block->top_sums = top_sums;
    block->rows = (Rows){0, block->bytes, block->starts, places, segment_quads == n_quads};
    block->tops = (TopBits *)(places + n_quads);
    for (size_t r = 0, start = 0; r < cut->block_rows; r += width, start += line_step)
        ramp_fill(block->starts + r, width, start, step);
    for (size_t quad = 0, tap = 0; quad < n_quads; quad += segment_quads, tap += segment_taps) {
        size_t kernel = (size_t)frame->pixels.kernel;

        ramp_fill(places + quad, segment_quads,
                  has_frame ? frame_tap_place(frame, tap / kernel, tap % kernel) : 0, 4);
    }
}

/* Sums each row, less the zero point, for the zero points of the weights. */
static void block_sum_rows(const ProductShape *shape, const ProductOperands *operands, Block *block)
{
    size_t depth = filters_depth(&shape->filters), segment = filters_segment(&shape->filters);

    shape->kernels->sum_rows(&block->rows, depth / segment, segment, block->row_sums);
    for (size_t r = 0; r < block->rows.n_rows; r++)
        block->row_sums[r] += gathered_offset(shape->kernels, operands->x_zero, (int32_t)depth);
}

static void block_fill(const ProductShape *shape, const ProductCut *cut,
                       const ProductOperands *operands, size_t index, size_t group, Block *block)
{
    if (cut->frame.n_bytes > 0)
        block_frame(shape, &cut->frame, operands, index, group, block);
    else
        block_gather(shape, cut, operands, index, group, block);
    if (operands->w_zeros)
        block_sum_rows(shape, operands, block);
    if (shape->filters.splits_rows)
        block->n_tops =
            shape->kernels->split_rows(block->rows.n_rows, filters_quads(&shape->filters),
                                       block->bytes, row_pitch(shape), block->tops);
}

static void block_multiply(const ProductShape *shape, const ProductOperands *operands, size_t index,
                           Block *block, const Finish *finish)
{
    const ProductKernels *kernels = shape->kernels;
    size_t n_rows = block->rows.n_rows, width = kernels->panel_columns;
    Panel panel = panel_at(kernels, &operands->entries[index], operands->pack);
    Addends addends = {NULL, block->row_sums,
                       operands->w_zeros ? operands->w_zeros + index * width : NULL};

    if (shape->filters.splits_rows) {
        addends.sums = memset(block->top_sums, 0, n_rows * width * sizeof *block->top_sums);
        kernels->add_top_bits(&panel, block->n_tops, block->tops, block->top_sums);
    }
    kernels->multiply(&panel, &block->rows, &addends, finish);
}

/* The items are the parts of each group of each block. */
void gathered_do(const ProductShape *shape, const ProductCut *cut, const ProductOperands *operands,
                 size_t begin, size_t end, void *scratch)
{
    const Filters *filters = &shape->filters;
    size_t n_panels = panels_per_group(shape->kernels, filters),
           width = shape->kernels->panel_columns;
    Block *block = scratch;

    block_lay_out(shape, cut, block);
    for (size_t item = begin; item < end; item++) {
        size_t part = item % cut->n_parts, group = item / cut->n_parts % filters->n_groups;

        if (item == begin || part == 0)
            block_fill(shape, cut, operands, item / cut->n_parts / filters->n_groups, group, block);
        for (size_t p = part * n_panels / cut->n_parts, last = (part + 1) * n_panels / cut->n_parts;
             p < last; p++) {
            size_t index = group * n_panels + p;
            Finish finish = product_finish(operands, block->first_pixel, index * width,
                                           group * filters->group_out + p * width,
                                           MIN(width, filters->group_out - p * width));

            block_multiply(shape, operands, index, block, &finish);
        }
    }
}
