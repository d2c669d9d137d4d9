/* The geometry of frames. */
#include "std_ops/integer/frame.h"

#include "common/util.h"

WindowAxis frame_lines(const Window *window)
{
    return window->n_axes == 2 ? window->axis[0] : (WindowAxis){1, 1, 1, 1, 1};
}

WindowAxis frame_pixels(const Window *window)
{
    return window->axis[window->n_axes - 1];
}

/* The inputs from the first that @n_outputs read to the last. */
static int64_t reach(const WindowAxis *axis, size_t n_outputs)
{
    return ((int64_t)n_outputs - 1) * axis->stride + window_extent(axis);
}

double frame_area(const Window *window, size_t n_lines, size_t n_pixels)
{
    WindowAxis lines = frame_lines(window), pixels = frame_pixels(window);

    return (double)reach(&lines, MIN(n_lines, (size_t)lines.n_out)) *
           (double)(reach(&pixels, MIN(n_pixels, (size_t)pixels.n_out)) + pixels.stride - 1);
}

Frame frame_plan(const Window *window, size_t n_lines, size_t n_pixels, size_t pixel_bytes,
                 size_t n_phases)
{
    Frame f = {frame_lines(window), frame_pixels(window), .n_phases = n_phases,
               .pixel_bytes = pixel_bytes};

    f.n_lines = MIN(n_lines, (size_t)f.lines.n_out);
    f.n_pixels = MIN(n_pixels, (size_t)f.pixels.n_out);
    f.n_bands = divide_up((size_t)f.lines.n_out, f.n_lines);
    f.n_pieces = divide_up((size_t)f.pixels.n_out, f.n_pixels);
    f.phase_bytes = divide_up((size_t)reach(&f.pixels, f.n_pixels), n_phases) * pixel_bytes;
    f.line_bytes = n_phases * f.phase_bytes;
    f.n_bytes = round_up((size_t)reach(&f.lines, f.n_lines) * f.line_bytes + MAX_VECTOR_BYTES, 64);
    return f;
}

Rectangle frame_rectangle(const Frame *frame, size_t index)
{
    size_t band = index / frame->n_pieces;
    Rectangle r = {band / frame->n_bands, band % frame->n_bands * frame->n_lines,
                   index % frame->n_pieces * frame->n_pixels};

    r.n_lines = MIN(frame->n_lines, (size_t)frame->lines.n_out - r.top);
    r.n_pixels = MIN(frame->n_pixels, (size_t)frame->pixels.n_out - r.left);
    return r;
}

uint32_t frame_tap_place(const Frame *frame, size_t line, size_t column)
{
    size_t pixel = column * (size_t)frame->pixels.dilation;

    return (uint32_t)(line * (size_t)frame->lines.dilation * frame->line_bytes +
                      pixel % frame->n_phases * frame->phase_bytes +
                      pixel / frame->n_phases * frame->pixel_bytes);
}

/* Along one axis: the frame starts at input @origin, and its places from @begin to @end lie within
 * the input. */
typedef struct {
    int64_t origin, begin, end;
    bool is_padded;
} Overlap;

static Overlap overlap_of(const WindowAxis *axis, size_t first_output, size_t n_outputs)
{
    int64_t origin = (int64_t)first_output * axis->stride - axis->pad_begin;
    int64_t n = reach(axis, n_outputs);
    Overlap overlap = {origin, MAX(-origin, 0), MIN(n, axis->n_in - origin)};

    overlap.is_padded = overlap.begin > 0 || overlap.end < n;
    return overlap;
}

bool frame_has_padding(const Frame *frame, Rectangle r)
{
    return overlap_of(&frame->lines, r.top, r.n_lines).is_padded ||
           overlap_of(&frame->pixels, r.left, r.n_pixels).is_padded;
}

RowCopy frame_copy(const Frame *frame, Rectangle r, size_t phase, const uint8_t *x, size_t x_pitch,
                   size_t n_channels, void *bytes)
{
    Overlap down = overlap_of(&frame->lines, r.top, r.n_lines);
    Overlap across = overlap_of(&frame->pixels, r.left, r.n_pixels);
    size_t n_phases = frame->n_phases, width = (size_t)frame->pixels.n_in;
    /* The first pixel of the phase that lies within the input, counted in the phase and in all. */
    size_t nth = ((size_t)across.begin + n_phases - 1 - phase) / n_phases;
    int64_t first = (int64_t)(nth * n_phases + phase);

    if (down.begin >= down.end || first >= across.end)
        return (RowCopy){0};

    size_t line = r.image * (size_t)frame->lines.n_in + (size_t)(down.origin + down.begin);

    return (RowCopy){
        .n_lines = (size_t)(down.end - down.begin),
        .n_rows = divide_up((size_t)(across.end - first), n_phases),
        .n_bytes = n_channels,
        .from = x + (line * width + (size_t)(across.origin + first)) * x_pitch,
        .from_pitch = n_phases * x_pitch,
        .from_line_pitch = width * x_pitch,
        .to = (uint8_t *)bytes + (size_t)down.begin * frame->line_bytes +
              phase * frame->phase_bytes + nth * frame->pixel_bytes,
        .to_pitch = frame->pixel_bytes,
        .to_line_pitch = frame->line_bytes,
    };
}
