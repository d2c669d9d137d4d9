/* Gathers the windows of some pixels into rows, with the zero point as padding. */
#include "std_ops/integer/product.h"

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
        .n_lines = 1,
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

void windows_gather(const ProductShape *shape, const ProductOperands *operands, size_t group,
                    size_t first, size_t n_rows, uint8_t *rows, size_t pitch)
{
    const WindowAxis *axis = last_axis(shape);
    size_t width = (size_t)axis->n_out, n_channels = shape->filters.group_in;
    size_t depth = filters_depth(&shape->filters), line_bytes = (size_t)axis->kernel * n_channels;
    Strip strip = {shape, operands, operands->x_flip ^ kernel_flip(shape),
                   operands->x_zero ^ kernel_flip(shape), .pitch = pitch};

    for (size_t r = 0; r < n_rows; r += (size_t)(strip.end - strip.begin)) {
        strip.begin = (int64_t)((first + r) % width);
        strip.end = MIN(axis->n_out, strip.begin + (int64_t)(n_rows - r));
        for (size_t tap = 0; tap * line_bytes < depth; tap++) {
            int64_t line =
                source_line(&shape->window, (int64_t)((first + r) / width), (int64_t)tap);

            strip.to = rows + r * strip.pitch + tap * line_bytes;
            if (line < 0) {
                taps_pad(&strip, strip.begin, strip.end, 0, axis->kernel);
                continue;
            }
            strip.line =
                operands->x + (size_t)(line * axis->n_in) * operands->x_pitch + group * n_channels;
            strip_gather(&strip);
        }
    }
}
