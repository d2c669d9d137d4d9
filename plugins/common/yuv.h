/* NV12 and I420 frames, and their conversion to RGB.
 *
 * A frame has a plane of luma, and one pair of chroma samples, U and V, for each square of four
 * pixels. NV12 has the pairs in one plane, and I420 a plane for each of the two. A node takes the
 * planes as its inputs, or joined in one whose chroma rows follow the luma's.
 *
 * The colours are those of limited-range BT.601, held to 0..255. Bytes are rounded to nearest. */
#pragma once

#include <tenon/plugin.h>

typedef enum { YUV_NV12, YUV_I420 } YuvFormat;

/* A batch of frames of uint8 or float32. Pitches count elements. */
typedef struct {
    TenonIsa isa;
    YuvFormat format;
    TenonDType dtype;
    bool is_joined;
    size_t height, width;
    const char *planes[3];
    size_t pitches[3];
} YuvFrames;

/* The chroma samples along a side of @n pixels, which may be unknown. */
static inline int64_t yuv_halve(int64_t n)
{
    return n < 0 ? TENON_UNKNOWN : n / 2 + n % 2;
}

/* In `infer`: the frame's height, given the @n_rows and @width of input 0; any may be unknown.
 * Fails with INVALID_GRAPH if a plane is missing, or with SHAPE_MISMATCH for a joined frame whose
 * sides are not even. */
TENON_MUST_USE TenonStatus yuv_height_read(const TenonCall *call, YuvFormat format, int64_t n_rows,
                                           int64_t width, int64_t *out_height);

/* In `run`: the node's inputs. One that has a pitch must have its rows along the last axis. */
YuvFrames yuv_frames_of(const TenonCall *call, YuvFormat format, size_t height, size_t width);

/* Writes pixels @begin, which is even, to @end of a row as three elements each. Any thread. */
void yuv_convert_row(const YuvFrames *frames, size_t frame, size_t row, size_t begin, size_t end,
                     bool is_bgr, void *out_pixels);
