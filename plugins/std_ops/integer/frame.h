/* A frame is a copy of the input that a rectangle of outputs reads, with its padding. In it every
 * window has its taps at the same distances from its first. For windows of one or two axes. */
#pragma once

#include "common/window.h"
#include "std_ops/integer/kernels.h"

/* A frame's lines may be dealt into phases, with pixel i in phase i % n_phases. With as many as the
 * stride, neighbouring outputs find each tap in neighbouring pixels. */
typedef struct {
    WindowAxis lines, pixels;
    size_t n_lines, n_pixels; /* of outputs, in a full rectangle */
    size_t n_bands, n_pieces; /* the rectangles down an image, and across it */
    size_t n_phases;
    size_t pixel_bytes, phase_bytes, line_bytes;
    size_t n_bytes; /* with room to read a vector from any pixel */
} Frame;

typedef struct {
    size_t image, top, left, n_lines, n_pixels;
} Rectangle;

/* The axis of lines, which is a single one for a window of one axis, and that of pixels. */
WindowAxis frame_lines(const Window *window);
WindowAxis frame_pixels(const Window *window);

/* The pixels in a frame for so many outputs. A hostile window may make that any number. */
double frame_area(const Window *window, size_t n_lines, size_t n_pixels);

/* For rectangles of up to @n_lines by @n_pixels, whose frame_area() the caller has checked. */
Frame frame_plan(const Window *window, size_t n_lines, size_t n_pixels, size_t pixel_bytes,
                 size_t n_phases);

/* They are numbered by image, band and piece. */
Rectangle frame_rectangle(const Frame *frame, size_t index);

/* The number of its first pixel among all outputs. */
static inline size_t rectangle_start(const Frame *frame, Rectangle r)
{
    return (r.image * (size_t)frame->lines.n_out + r.top) * (size_t)frame->pixels.n_out + r.left;
}

/* The bytes from a window's first tap to the one in its line @line and column @column. */
uint32_t frame_tap_place(const Frame *frame, size_t line, size_t column);

/* Whether any window of @r has a tap in the padding. */
bool frame_has_padding(const Frame *frame, Rectangle r);

/* What brings @n_channels of the pixels at @x, which are @x_pitch apart, into @phase of the frame
 * at @bytes. It leaves the padding as it is. */
RowCopy frame_copy(const Frame *frame, Rectangle r, size_t phase, const uint8_t *x, size_t x_pitch,
                   size_t n_channels, void *bytes);
