/* An integer depthwise convolution of one or two axes, a panel of channels at a time.
 *
 * The input is widened to int16 in a frame, so that one multiplication weighs two taps. Where the
 * channels fill half a panel or less, a panel holds several neighbouring pixels. */
#include "std_ops/integer/product.h"

enum {
    MAX_TAPS = 1024,
    SQUARE_PIXELS = 30,
    /* A frame stays in the first-level cache, unless its margins would then be most of it. */
    NEAR_BYTES = 20 << 10,
    MIN_OUTPUTS_PER_MARGIN = 3,
    MAX_SIDE = 192, /* of a rectangle */
    MAX_FRAME_PIXELS = 1 << 20,
};

bool depthwise_fits(const ProductShape *shape)
{
    const Filters *filters = &shape->filters;

    return filters->group_in == 1 && filters->group_out == 1 && shape->window.n_axes <= 2 &&
           filters->n_taps <= MAX_TAPS &&
           frame_area(&shape->window, MAX_SIDE, MAX_SIDE) <= MAX_FRAME_PIXELS;
}

static size_t count_panels(const ProductShape *shape)
{
    return divide_up(shape->filters.n_groups, shape->kernels->panel_columns);
}

/* The pairs of weights in one panel. */
static size_t panel_length(const ProductShape *shape)
{
    return divide_up(shape->filters.n_taps, 2) * shape->kernels->panel_columns;
}

size_t depthwise_pack_n_bytes(const ProductShape *shape)
{
    return count_panels(shape) * panel_length(shape) * sizeof(int32_t);
}

/* The columns beyond the last channel start again with the first. */
void depthwise_pack(const ProductShape *shape, const Filters *filters, const int32_t *w_zeros,
                    void *pack)
{
    size_t width = shape->kernels->panel_columns;
    int16_t(*pairs)[2] = pack;

    for (size_t column = 0; column < count_panels(shape) * width; column++) {
        size_t c = column % filters->n_groups;
        size_t at = column / width * panel_length(shape) +
                    shape->kernels->depthwise->pair_lane(column % width);

        for (size_t tap = 0; tap < filters->n_taps; tap++) {
            int8_t weight =
                (int8_t)(filters->bytes[c * filters->column_step + tap] ^ filters->flip);

            pairs[at + tap / 2 * width][tap % 2] = (int16_t)(weight - (w_zeros ? w_zeros[c] : 0));
        }
    }
}

/* How many pixels a panel may hold. */
static size_t count_folds(const ProductShape *shape)
{
    return shape->has_y_pitch ? 1 : MAX(shape->kernels->panel_columns / shape->filters.n_groups, 1);
}

/* The inputs that neighbouring rectangles both read. */
static size_t margin_of(WindowAxis axis)
{
    return (size_t)MAX(window_extent(&axis) - axis.stride, 0);
}

/* A frame of several lines is about square, so that its margins are small. */
static size_t most_piece_pixels(const ProductShape *shape)
{
    size_t n_pixels =
        divide_up(SQUARE_PIXELS * count_folds(shape), (size_t)frame_pixels(&shape->window).stride);

    n_pixels = MAX(n_pixels, MIN_OUTPUTS_PER_MARGIN * margin_of(frame_pixels(&shape->window)));
    return shape->window.n_axes == 1 ? MAX_SIDE : MIN(MAX(n_pixels, 1), MAX_SIDE);
}

ProductCut depthwise_cut(const ProductShape *shape, size_t n_workers)
{
    WindowAxis lines = frame_lines(&shape->window), pixels = frame_pixels(&shape->window);
    size_t height = (size_t)lines.n_out, n_panels = count_panels(shape);
    size_t n_pixels = even_share((size_t)pixels.n_out, most_piece_pixels(shape));
    bool is_folded = count_folds(shape) > 1;
    size_t pixel_bytes =
        sizeof(int16_t) * (is_folded ? shape->filters.n_groups : shape->kernels->panel_columns);
    size_t n_phases = is_folded ? (size_t)pixels.stride : 1;
    size_t line_bytes = frame_plan(&shape->window, 1, n_pixels, pixel_bytes, n_phases).line_bytes;
    size_t margin = margin_of(lines);
    size_t n_near = NEAR_BYTES / line_bytes - MIN(NEAR_BYTES / line_bytes, margin);
    size_t n_lines = MAX(n_near, MIN_OUTPUTS_PER_MARGIN * margin) / (size_t)lines.stride;
    size_t n_bands = divide_up(height, MIN(MAX(n_lines, 1), MAX_SIDE));

    /* Threads share out lines where they can, as do the products before and after. */
    if (shape->n_images < n_workers && height >= 3 * n_workers)
        n_bands = round_up(n_bands, n_workers);

    ProductCut cut = {.frame = frame_plan(&shape->window, divide_up(height, n_bands), n_pixels,
                                          pixel_bytes, n_phases)};

    cut.n_blocks = shape->n_images * cut.frame.n_bands * cut.frame.n_pieces;
    cut.block_rows = cut.frame.n_lines * cut.frame.n_pixels;
    cut.n_parts = MIN(divide_up(n_workers, cut.n_blocks), n_panels);
    cut.n_items = cut.n_blocks * cut.n_parts;
    cut.n_scratch_bytes =
        cut.frame.n_bytes + round_up(cut.block_rows * (sizeof(size_t) + sizeof(uint32_t)), 64);
    return cut;
}

/* Lists the rows of @r, each of @n_folds pixels: where it starts in the frame, and among the
 * outputs. The last of a line may overlap the one before it. Returns their number. */
static size_t rows_list(const Frame *frame, Rectangle r, size_t n_folds, uint32_t *out_starts,
                        size_t *out_pixels)
{
    size_t step = (size_t)frame->pixels.stride / frame->n_phases * frame->pixel_bytes, n_rows = 0;
    size_t line_step = (size_t)frame->lines.stride * frame->line_bytes;
    size_t width = (size_t)frame->pixels.n_out;

    for (size_t line = 0; line < r.n_lines; line++) {
        for (size_t next = 0; next < r.n_pixels; next += n_folds, n_rows++) {
            size_t pixel = MIN(next, r.n_pixels - n_folds);

            out_starts[n_rows] = (uint32_t)(line * line_step + pixel * step);
            out_pixels[n_rows] = line * width + pixel;
        }
    }
    return n_rows;
}

/* What finishes a panel that holds several pixels. */
typedef struct {
    int32_t offsets[MAX_PANEL_COLUMNS];
    float scales[MAX_PANEL_COLUMNS], biases[MAX_PANEL_COLUMNS];
} Repeated;

static void finish_repeat(Finish *finish, size_t n_channels, Repeated *room)
{
    for (size_t i = 0, c = 0; i < MAX_PANEL_COLUMNS; i++, c = c + 1 < n_channels ? c + 1 : 0) {
        room->offsets[i] = finish->offsets[c];
        room->scales[i] = finish->scales[c];
        room->biases[i] = finish->biases[c];
    }
    finish->offsets = room->offsets;
    finish->scales = room->scales;
    finish->biases = room->biases;
}

/* The items are the parts of each rectangle. */
void depthwise_do(const ProductShape *shape, const ProductCut *cut, const ProductOperands *operands,
                  size_t begin, size_t end, void *scratch)
{
    const ProductKernels *kernels = shape->kernels;
    const Frame *frame = &cut->frame;
    size_t width = kernels->panel_columns, n_panels = count_panels(shape), n_taps = 0;
    size_t *pixels = (size_t *)((char *)scratch + frame->n_bytes);
    uint32_t *starts = (uint32_t *)(pixels + cut->block_rows), places[MAX_TAPS];
    Repeated repeated;

    for (int64_t line = 0; line < frame->lines.kernel; line++)
        for (int64_t column = 0; column < frame->pixels.kernel; column++)
            places[n_taps++] = frame_tap_place(frame, (size_t)line, (size_t)column);

    for (size_t item = begin; item < end; item++) {
        Rectangle r = frame_rectangle(frame, item / cut->n_parts);
        size_t part = item % cut->n_parts, n_folds = MIN(count_folds(shape), r.n_pixels);
        Rows rows = {rows_list(frame, r, n_folds, starts, pixels), scratch, starts, places};

        if (frame_has_padding(frame, r))
            memset(scratch, 0, frame->n_bytes);
        for (size_t p = part * n_panels / cut->n_parts, last = (part + 1) * n_panels / cut->n_parts;
             p < last; p++) {
            size_t channel = p * width, n_channels = MIN(width, shape->filters.n_groups - channel);
            Finish finish = product_finish(operands, rectangle_start(frame, r), channel, channel,
                                           n_folds * n_channels);

            for (size_t phase = 0; phase < frame->n_phases; phase++) {
                RowCopy copy = frame_copy(frame, r, phase, operands->x + channel, operands->x_pitch,
                                          n_channels, scratch);

                kernels->depthwise->widen_rows(&copy, operands->x_flip, operands->x_zero);
            }
            if (n_folds > 1)
                finish_repeat(&finish, n_channels, &repeated);
            kernels->depthwise->weigh_taps(
                n_taps, (const int32_t *)operands->pack + p * panel_length(shape), &rows, pixels,
                &finish);
        }
    }
}
