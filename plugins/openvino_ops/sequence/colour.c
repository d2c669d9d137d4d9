/* NV12toRGB, NV12toBGR, I420toRGB and I420toBGR. A frame is one plane, [N, H * 3 / 2, W, 1], or its
 * luma, [N, H, W, 1], and its chroma planes apart. */
#include "common/yuv.h"
#include "openvino_ops/lowering.h"
#include "openvino_ops/sequence/sequence.h"

/* An operator's `data`. */
typedef struct {
    YuvFormat format;
    bool is_bgr;
} Form;

static TenonStatus colour_infer(TenonCall *call)
{
    const Form *form = call->op->data;
    const TenonTensor *x = call->inputs[0];
    int64_t height;

    TENON_TRY(require_shape(call, 0, "the first plane",
                            LIST(int64_t, TENON_UNKNOWN, TENON_UNKNOWN, TENON_UNKNOWN, 1)));
    TENON_TRY(yuv_height_read(call, form->format, x->dims[1], x->dims[2], &height));

    int64_t chroma_dims[] = {x->dims[0], yuv_halve(height), yuv_halve(x->dims[2]),
                             form->format == YUV_NV12 ? 2 : 1};

    for (size_t i = 1; i < call->n_inputs; i++)
        TENON_TRY(require_shape(call, i, "the chroma plane", 4, chroma_dims));
    return tenon_set_shape(call, 0, 4, (int64_t[]){x->dims[0], height, x->dims[2], 3});
}

static TenonStatus colour_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Form *form = call->op->data;
    const TenonTensor *y = call->outputs[0];
    size_t height = y->dims[1], width = y->dims[2];
    YuvFrames frames = yuv_frames_of(call, form->format, height, width);

    (void)worker;
    for (size_t row = begin; row < end; row++)
        yuv_convert_row(&frames, row / height, row % height, 0, width, form->is_bgr,
                        (char *)y->data + row * width * 3 * tenon_dtype_size(y->dtype));
    return TENON_OK;
}

static TenonStatus colour_run(TenonCall *call)
{
    const int64_t *dims = call->outputs[0]->dims;

    return tenon_parallel_for(call, dims[0] * dims[1], grain_for(dims[2]), colour_task, call);
}

#define COLOUR_FIELDS                                                                              \
    .dtypes = TENON_FLOATS | TENON_DTYPES(TENON_U8), .traits = TENON_PURE | TENON_PARTIAL_DIMS,    \
    .infer = colour_infer, .expand = lower_to_floats, .run = colour_run
#define NV12_FIELDS(is_bgr)                                                                        \
    COLOUR_FIELDS, .signature = "y: T, uv?: T -> image: T", .data = &(const Form)                  \
    {                                                                                              \
        YUV_NV12, is_bgr                                                                           \
    }
#define I420_FIELDS(is_bgr)                                                                        \
    COLOUR_FIELDS, .signature = "y: T, u?: T, v?: T -> image: T", .data = &(const Form)            \
    {                                                                                              \
        YUV_I420, is_bgr                                                                           \
    }

static const TenonOp nv12_to_rgb = {OPENVINO_OP("NV12toRGB"), NV12_FIELDS(false)};
static const TenonOp nv12_to_bgr = {OPENVINO_OP("NV12toBGR"), NV12_FIELDS(true)};
static const TenonOp i420_to_rgb = {OPENVINO_OP("I420toRGB"), I420_FIELDS(false)};
static const TenonOp i420_to_bgr = {OPENVINO_OP("I420toBGR"), I420_FIELDS(true)};

const TenonOp *const openvino_colour_ops[] = {
    &nv12_to_rgb, &nv12_to_bgr, &i420_to_rgb, &i420_to_bgr, NULL,
};
