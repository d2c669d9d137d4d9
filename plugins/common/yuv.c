/* Finding the rows of NV12 and I420 frames. */
#include "common/yuv.h"

#include "common/yuv_kernels.h"

TenonStatus yuv_height_read(const TenonCall *call, YuvFormat format, int64_t n_rows, int64_t width,
                            int64_t *out_height)
{
    bool is_joined = !tenon_input(call, 1);

    if ((tenon_input(call, 2) != NULL) != (format == YUV_I420 && !is_joined))
        return tenon_fail(call, TENON_INVALID_GRAPH, "the frame must have 1 plane or %d",
                          format == YUV_I420 ? 3 : 2);
    if (is_joined && (n_rows % 3 > 0 || width % 2 > 0))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the frame is %s, but in one plane it has H * 3 / 2 rows of W, "
                          "with H and W even",
                          tenon_describe(call, call->inputs[0]));
    *out_height = !is_joined ? n_rows : n_rows < 0 ? TENON_UNKNOWN : n_rows / 3 * 2;
    return TENON_OK;
}

YuvFrames yuv_frames_of(const TenonCall *call, YuvFormat format, size_t height, size_t width)
{
    size_t n_chroma = yuv_halve((int64_t)width) * (format == YUV_NV12 ? 2 : 1);
    YuvFrames frames = {call->isa, format, call->inputs[0]->dtype, !tenon_input(call, 1),
                        height,    width};

    for (size_t i = 0; i < 3 && tenon_input(call, i); i++) {
        const TenonTensor *plane = call->inputs[i];

        frames.planes[i] = plane->data;
        frames.pitches[i] = plane->pitch ? plane->pitch : i == 0 ? width : n_chroma;
    }
    return frames;
}

static const char *element_at(const YuvFrames *frames, size_t plane, size_t row, size_t column)
{
    return frames->planes[plane] + (row * frames->pitches[plane] + column) *
                                       (frames->dtype == TENON_U8 ? 1 : sizeof(float));
}

/* Where pixel @column has its chroma in @plane, 1 or 2. In a joined I420 frame, a row holds two
 * rows of chroma. */
static const char *chroma_at(const YuvFrames *frames, size_t plane, size_t frame, size_t row,
                             size_t column)
{
    size_t n_rows = yuv_halve((int64_t)frames->height), first = frame * 3 * n_rows + frames->height;
    size_t half_row = (plane - 1) * n_rows + row / 2;

    if (frames->format == YUV_I420)
        column /= 2;
    if (!frames->is_joined)
        return element_at(frames, plane, frame * n_rows + row / 2, column);
    if (frames->format == YUV_NV12)
        return element_at(frames, 0, first + row / 2, column);
    return element_at(frames, 0, first + half_row / 2, half_row % 2 * frames->width / 2 + column);
}

void yuv_convert_row(const YuvFrames *frames, size_t frame, size_t row, size_t begin, size_t end,
                     bool is_bgr, void *out_pixels)
{
    const YuvKernels *kernels = yuv_kernels(frames->isa);
    size_t n_rows = frames->is_joined ? frames->height / 2 * 3 : frames->height;
    YuvRow samples = {
        .luma = element_at(frames, 0, frame * n_rows + row, begin),
        .u = chroma_at(frames, 1, frame, row, begin),
        .v = frames->format == YUV_I420 ? chroma_at(frames, 2, frame, row, begin) : NULL,
        .n_pixels = end - begin,
        .is_bgr = is_bgr,
    };

    (frames->dtype == TENON_U8 ? kernels->convert_u8 : kernels->convert_f32)(&samples, out_pixels);
}
