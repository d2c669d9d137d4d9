/* An integer depthwise convolution of one or two axes, a panel of channels at a time.
 *
 * Each input row is widened once into pairs of int16, so that one multiplication weighs two taps.
 * A ring holds the rows that the current output row reads. */
#include "std_ops/dense/fused.h"
#include "std_ops/integer/product.h"

enum {
    MAX_HEIGHT = 32, /* of a kernel */
    MAX_TERMS = 512,
    MAX_PADDING = 4096,
    /* Outputs are finished when this many have been summed. */
    FINISH_PIXELS = 64,
    /* The input that the panels of one band share stays in the second-level cache. */
    BAND_BYTES = 160 << 10,
};

typedef struct {
    WindowAxis rows, pixels;
    size_t row_terms; /* pairs of taps */
    int64_t step;     /* between the pixels at which a pair starts */
    size_t n_pairs;   /* in a row of the ring */
} Geometry;

static Geometry geometry_of(const ProductShape *shape)
{
    const Window *window = &shape->window;
    Geometry g = {
        .rows = window->n_axes == 2 ? window->axis[0] : (WindowAxis){1, 1, 1, 1, 1},
        .pixels = window->axis[window->n_axes - 1],
    };

    g.row_terms = divide_up((size_t)g.pixels.kernel, 2);
    g.step = 2 * g.pixels.dilation % g.pixels.stride == 0 ? g.pixels.stride : 1;

    int64_t last =
        (g.pixels.n_out - 1) * g.pixels.stride + ((int64_t)g.row_terms - 1) * 2 * g.pixels.dilation;

    g.n_pairs = (size_t)(last / g.step + 1);
    return g;
}

bool depthwise_fits(const ProductShape *shape)
{
    const Filters *filters = &shape->filters;

    if (filters->group_in != 1 || filters->group_out != 1 || shape->window.n_axes > 2)
        return false;

    Geometry g = geometry_of(shape);

    return g.rows.kernel <= MAX_HEIGHT && (size_t)g.rows.kernel * g.row_terms <= MAX_TERMS &&
           g.pixels.pad_begin + g.pixels.pad_end <= MAX_PADDING;
}

static size_t count_panels(const ProductShape *shape)
{
    return divide_up(shape->filters.n_groups, shape->kernels->panel_columns);
}

/* The pairs of weights in one panel. */
static size_t panel_length(const ProductShape *shape, const Geometry *g)
{
    return (size_t)g->rows.kernel * g->row_terms * shape->kernels->panel_columns;
}

size_t depthwise_pack_n_bytes(const ProductShape *shape)
{
    Geometry g = geometry_of(shape);

    return count_panels(shape) * panel_length(shape, &g) * sizeof(int32_t);
}

void depthwise_pack(const ProductShape *shape, const Filters *filters, const int32_t *w_zeros,
                    void *pack)
{
    Geometry g = geometry_of(shape);
    size_t width = shape->kernels->panel_columns, row_taps = (size_t)g.pixels.kernel;
    int16_t(*pairs)[2] = pack;

    for (size_t c = 0; c < filters->n_groups; c++) {
        for (size_t tap = 0; tap < filters->n_taps; tap++) {
            size_t term = tap / row_taps * g.row_terms + tap % row_taps / 2;
            size_t at = c / width * panel_length(shape, &g) + term * width + c % width;
            int8_t weight =
                (int8_t)(filters->bytes[c * filters->column_step + tap] ^ filters->flip);

            pairs[at][tap % row_taps % 2] = (int16_t)(weight - (w_zeros ? w_zeros[c] : 0));
        }
    }
}

ProductCut depthwise_cut(const ProductShape *shape, size_t n_workers)
{
    Geometry g = geometry_of(shape);
    size_t height = (size_t)g.rows.n_out, n_panels = count_panels(shape);
    size_t row_bytes = (size_t)MAX(g.pixels.n_in, 1) * shape->filters.n_groups;
    size_t n_rows = MAX(BAND_BYTES / row_bytes / (size_t)g.rows.stride, 4);
    size_t n_wanted = divide_up(2 * n_workers - 1, shape->n_images * n_panels);
    ProductCut cut = {.block_rows = divide_up(height, MAX(divide_up(height, n_rows), n_wanted))};
    size_t n_panel_rows =
        (size_t)g.rows.kernel * g.n_pairs + FINISH_PIXELS + (size_t)g.pixels.n_out;

    cut.n_blocks = divide_up(height, cut.block_rows);
    cut.n_parts = n_panels;
    cut.n_items = shape->n_images * cut.n_blocks * n_panels;
    cut.n_scratch_bytes = size_times(n_panel_rows, MAX_PANEL_COLUMNS * sizeof(int32_t));
    return cut;
}

/* One panel of one image. */
typedef struct {
    const ProductKernels *kernels;
    const Geometry *g;
    PairedRow first_row;
    int32_t *pairs;
    int64_t held[MAX_HEIGHT]; /* the row in each slot, counted from the top of the padding */
} Ring;

static const int32_t *ring_row(Ring *ring, int64_t padded_row, size_t slot)
{
    int32_t *pairs = ring->pairs + slot * ring->g->n_pairs * ring->kernels->panel_columns;

    if (ring->held[slot] != padded_row) {
        int64_t source = padded_row - ring->g->rows.pad_begin;
        PairedRow row = ring->first_row;

        if (source >= 0 && source < ring->g->rows.n_in)
            row.pixels += (size_t)source * row.n_pixels * row.pitch;
        else
            row.n_pixels = 0;
        ring->kernels->pair_pixels(&row, pairs);
        ring->held[slot] = padded_row;
    }
    return pairs;
}

static void row_weigh(Ring *ring, int64_t row, const int32_t *weights, int32_t *out_sums)
{
    const Geometry *g = ring->g;
    size_t width = ring->kernels->panel_columns, n_terms = 0;
    size_t term_step = (size_t)(2 * g->pixels.dilation / g->step) * width;
    int64_t top = row * g->rows.stride;
    size_t height = (size_t)g->rows.kernel, slot = (size_t)(top / g->rows.dilation) % height;
    const int32_t *terms[MAX_TERMS];

    for (int64_t tap = 0; tap < g->rows.kernel; tap++) {
        const int32_t *pairs = ring_row(ring, top + tap * g->rows.dilation, slot);

        for (size_t t = 0; t < g->row_terms; t++)
            terms[n_terms++] = pairs + t * term_step;
        slot = slot + 1 < height ? slot + 1 : 0;
    }
    ring->kernels->weigh_pairs((size_t)g->pixels.n_out, n_terms, terms,
                               (size_t)(g->pixels.stride / g->step) * width, weights, out_sums);
}

/* The items are the panels of each band of rows of each image. */
void depthwise_do(const ProductShape *shape, const ProductCut *cut, const ProductOperands *operands,
                  size_t begin, size_t end, void *scratch)
{
    Geometry g = geometry_of(shape);
    size_t width = shape->kernels->panel_columns;
    size_t n_rows = (size_t)g.rows.n_out, row_pixels = (size_t)g.pixels.n_out;
    size_t image_bytes = (size_t)(g.rows.n_in * g.pixels.n_in) * operands->x_pitch;
    int32_t *sums = (int32_t *)scratch + (size_t)g.rows.kernel * g.n_pairs * width;
    Ring ring = {shape->kernels, &g, .pairs = scratch};

    for (size_t item = begin; item < end; item++) {
        size_t panel = item % cut->n_parts, image = item / cut->n_parts / cut->n_blocks;
        size_t top = item / cut->n_parts % cut->n_blocks * cut->block_rows;
        size_t bottom = MIN(top + cut->block_rows, n_rows), channel = panel * width, n_summed = 0;
        const int32_t *weights = (const int32_t *)operands->pack + panel * panel_length(shape, &g);

        ring.first_row = (PairedRow){
            .pixels = operands->x + image * image_bytes + channel,
            .n_pixels = (size_t)g.pixels.n_in,
            .pitch = operands->x_pitch,
            .n_channels = MIN(width, shape->filters.n_groups - channel),
            .flip = operands->x_flip,
            .zero = operands->x_zero,
            .first = -g.pixels.pad_begin,
            .step = g.step,
            .gap = g.pixels.dilation,
            .n_pairs = g.n_pairs,
        };
        memset(ring.held, -1, sizeof ring.held);
        for (size_t row = top; row < bottom; row++) {
            row_weigh(&ring, (int64_t)row, weights, sums + n_summed * width);
            n_summed += row_pixels;
            if (n_summed < FINISH_PIXELS && row + 1 < bottom)
                continue;
            product_finish(shape, operands, (image * n_rows + row + 1) * row_pixels - n_summed,
                           n_summed, channel, channel, ring.first_row.n_channels, sums);
            n_summed = 0;
        }
    }
}
