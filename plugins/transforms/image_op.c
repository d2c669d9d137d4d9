/* tenon::PrepareImage and tenon::PrepareYuv: they resize, frame, recolour and normalise bytes in
 * one pass, channels last. No more than a row of the source is ever held as floats, and of a YUV
 * frame only the rows being blended are held as RGB. */
#include <math.h>

#include "common/shape.h"
#include "common/yuv.h"
#include "transforms/image_kernels.h"
#include "transforms/transforms.h"

enum { HEIGHT, WIDTH, CHANNELS, N_IMAGE_AXES };

/* How many source bytes a task blends, about. */
#define TASK_BYTES 131072
/* Longer, since neighbouring tasks both convert the rows between them. */
#define YUV_TASK_BYTES 1048576

typedef struct {
    bool has_batch;
    int64_t size[2];
} Source;

typedef struct {
    const ImageKernels *kernels;
    Colouring colouring;
    Pixel border;
    ImageAxis height, width;
    const float *range;
    size_t n_images;
    size_t n_row_bytes;  /* of the source, as RGB if it is YUV */
    size_t n_row_floats; /* of each worker's scratch */
    size_t n_ring_rows, rings_offset;
} Plan;

/* One task's scratch memory. */
typedef struct {
    const TenonCall *call;
    float *blend;
    uint8_t *ring;
    size_t first_held, end_held; /* the rows in the ring, counted through the batch */
} Worker;

static bool is_yuv(const TenonCall *call)
{
    return call->op->data != NULL;
}

static YuvFormat yuv_format(const TenonCall *call)
{
    return (YuvFormat)tenon_attr(call, "source")->i;
}

static const PixelFormat *format_of(const TenonCall *call, const char *name)
{
    return &pixel_formats[tenon_attr(call, name)->i];
}

static const PixelFormat *source_format(const TenonCall *call)
{
    return is_yuv(call) ? &pixel_formats[0] : format_of(call, "source");
}

static TenonStatus check_attributes(TenonCall *call)
{
    static const char *const per_channel[] = {"fill", "mean", "scale"};
    const TenonAttr *size = tenon_attr(call, "size"), *range = tenon_attr(call, "range");
    size_t n_channels = format_of(call, "target")->n_channels;
    float crop_ratio = tenon_attr(call, "crop_ratio")->f;

    for (size_t i = 0; i < G_N_ELEMENTS(per_channel); i++) {
        size_t n_values = tenon_attr(call, per_channel[i])->n_values;

        if (n_values != 1 && n_values != n_channels)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s has %zu values for %zu channels",
                              per_channel[i], n_values, n_channels);
    }
    if (size->n_values != 2 || MIN(size->ints[HEIGHT], size->ints[WIDTH]) < 0 ||
        MAX(size->ints[HEIGHT], size->ints[WIDTH]) > MAX_SIDE)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "size must be a height and a width up to %" PRId64
                          ", or 0 for the image's own",
                          MAX_SIDE);
    if (!(crop_ratio >= MIN_CROP_RATIO && crop_ratio <= 1))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "crop_ratio %g is not from %g to 1",
                          crop_ratio, MIN_CROP_RATIO);
    if (range->kind != TENON_ATTR_NONE && range->n_values != 2)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "range has %zu values, not 2",
                          range->n_values);
    return TENON_OK;
}

static TenonStatus pixels_measure(const TenonCall *call, Source *out_source)
{
    const TenonTensor *x = tenon_input(call, 0);
    int64_t n_channels = (int64_t)source_format(call)->n_channels;
    bool has_batch = x->rank == N_IMAGE_AXES + 1;

    if (x->rank - has_batch != N_IMAGE_AXES || !dims_agree(last_dim(x), n_channels))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the image is %s, but must be [N,H,W,C] or [H,W,C] with %" PRId64
                          " channels",
                          tenon_describe(call, x), n_channels);
    *out_source = (Source){has_batch, {x->dims[has_batch], x->dims[has_batch + 1]}};
    return TENON_OK;
}

static TenonStatus planes_measure(const TenonCall *call, Source *out_source)
{
    const TenonTensor *x = tenon_input(call, 0);
    bool has_batch = x->rank == 3;
    int64_t *size = out_source->size;

    if (x->rank - has_batch != 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the frame is %s, but must be [N,rows,W] or [rows,W]",
                          tenon_describe(call, x));
    *out_source = (Source){has_batch, {[WIDTH] = x->dims[has_batch + 1]}};
    TENON_TRY(yuv_height_read(call, yuv_format(call), x->dims[has_batch], size[WIDTH], size));

    int64_t dims[] = {x->dims[0], yuv_halve(size[HEIGHT]), yuv_halve(size[WIDTH])};

    if (yuv_format(call) == YUV_NV12 && dims[2] > 0 && dims[2] <= MAX_SIDE)
        dims[2] *= 2;
    for (size_t i = 1; i < call->n_inputs; i++)
        TENON_TRY(require_shape(call, i, "the chroma plane", x->rank, dims + !has_batch));
    return TENON_OK;
}

static TenonStatus source_measure(const TenonCall *call, Source *out_source)
{
    return is_yuv(call) ? planes_measure(call, out_source) : pixels_measure(call, out_source);
}

static TenonStatus prepare_image_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    int64_t dims[N_IMAGE_AXES + 1], *image = dims + 1;
    Source source = {0};

    TENON_TRY(source_measure(call, &source));
    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        int64_t wanted = tenon_attr(call, "size")->ints[axis];

        if (source.size[axis] == 0 || source.size[axis] > MAX_SIDE)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "the image is %s, but a side must have 1 to %" PRId64 " pixels",
                              tenon_describe(call, x), MAX_SIDE);
        image[axis] = wanted > 0 ? wanted : source.size[axis];
    }
    dims[0] = x->dims[0];
    image[CHANNELS] = (int64_t)format_of(call, "target")->n_channels;
    TENON_TRY(tenon_set_shape(call, 1, 1, &(int64_t){4}));
    return tenon_set_shape(call, 0, N_IMAGE_AXES + source.has_batch, dims + !source.has_batch);
}

static Pixel per_channel(const TenonCall *call, const char *name)
{
    const TenonAttr *attr = tenon_attr(call, name);
    Pixel values = {0};

    for (size_t c = 0; c < MAX_CHANNELS; c++)
        values[c] = attr->floats[MIN(c, attr->n_values - 1)];
    return values;
}

static float share_of(Colour source, Colour target)
{
    static const float luma[] = {[RED] = 0.299F, [GREEN] = 0.587F, [BLUE] = 0.114F}; /* BT.601 */

    if (source == target || (source == GRAY && target != ALPHA))
        return 1;
    return target == GRAY && source <= BLUE ? luma[source] : 0;
}

static Colouring plan_colours(const TenonCall *call)
{
    const PixelFormat *source = source_format(call), *target = format_of(call, "target");
    Colouring colouring = {source->n_channels, target->n_channels,
                           .mean = per_channel(call, "mean"), .scale = per_channel(call, "scale")};

    for (size_t c = 0; c < target->n_channels; c++) {
        for (size_t k = 0; k < source->n_channels; k++)
            colouring.mix[k][c] = share_of(source->colours[k], target->colours[c]);
        if (target->colours[c] == ALPHA && source->n_channels < MAX_CHANNELS)
            colouring.constant[c] = UINT8_MAX;
    }
    return colouring;
}

/* Each worker has a ring with room for the rows that one row of the result blends. */
static TenonStatus rings_reserve(TenonCall *call, Plan *plan)
{
    for (size_t i = 0; i < plan->height.end - plan->height.begin; i++)
        plan->n_ring_rows = MAX(plan->n_ring_rows, plan->height.taps[i].count);
    return tenon_reserve_scratch(call, call->n_workers * plan->n_ring_rows, plan->n_row_bytes,
                                 &plan->rings_offset);
}

static TenonStatus prepare_image_prepare(TenonCall *call)
{
    bool antialiases = tenon_attr(call, "antialias")->i != 0;
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);
    Source source = {0};

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(source_measure(call, &source));

    const int64_t *frame = call->outputs[0]->dims + source.has_batch;

    *plan = (Plan){
        image_kernels(call->isa),
        plan_colours(call),
        .height = {source.size[HEIGHT], frame[HEIGHT]},
        .width = {source.size[WIDTH], frame[WIDTH]},
        .range = tenon_attr(call, "range")->floats,
        .n_images = source.has_batch ? (size_t)call->outputs[0]->dims[0] : 1,
        .n_row_bytes = (size_t)source.size[WIDTH] * source_format(call)->n_channels,
    };
    plan->n_row_floats = plan->n_row_bytes + MAX_CHANNELS;
    plan->border = (per_channel(call, "fill") - plan->colouring.mean) * plan->colouring.scale;
    image_axes_fit(&plan->height, &plan->width, (Fit)tenon_attr(call, "fit")->i,
                   tenon_attr(call, "crop_ratio")->f);
    TENON_TRY(image_axis_weigh(call, &plan->height, antialiases));
    TENON_TRY(image_axis_weigh(call, &plan->width, antialiases));
    call->plan = plan;
    TENON_TRY(
        tenon_reserve_scratch(call, call->n_workers, plan->n_row_floats * sizeof(float), NULL));
    return is_yuv(call) ? rings_reserve(call, plan) : TENON_OK;
}

static void fill_border(const Plan *plan, size_t begin, size_t end, float *y)
{
    size_t n_channels = plan->colouring.n_channels;

    for (size_t c = 0; c < n_channels; c++)
        for (size_t i = begin; i < end; i++)
            y[i * n_channels + c] = plan->border[c];
}

/* The rows that @taps pick from @image, of which pixels @begin to @end will be read. */
static Rows rows_fetch(Worker *worker, size_t image, const Taps *taps, size_t begin, size_t end)
{
    const TenonCall *call = worker->call;
    const Plan *plan = call->plan;
    size_t n_rows = (size_t)plan->height.n_source, n_bytes = plan->n_row_bytes;

    if (!is_yuv(call))
        return (Rows){(uint8_t *)call->inputs[0]->data + image * n_rows * n_bytes, n_rows, n_bytes};

    YuvFrames frames = yuv_frames_of(call, yuv_format(call), n_rows, (size_t)plan->width.n_source);
    size_t first = image * n_rows + taps->first;

    if (first < worker->first_held || first > worker->end_held)
        worker->end_held = first;
    worker->first_held = first;
    begin -= begin % 2;
    for (; worker->end_held < first + taps->count; worker->end_held++) {
        size_t row = worker->end_held % n_rows;

        yuv_convert_row(&frames, image, row, begin, end, false,
                        worker->ring + row % plan->n_ring_rows * n_bytes + 3 * begin);
    }
    return (Rows){worker->ring, plan->n_ring_rows, n_bytes};
}

static void make_row(Worker *worker, size_t image, size_t row, float *y)
{
    const Plan *plan = worker->call->plan;
    const ImageAxis *height = &plan->height, *width = &plan->width;
    size_t n_channels = plan->colouring.n_source_channels, n_pixels = width->end - width->begin;
    const Taps *last = &width->taps[n_pixels - 1];
    size_t begin = width->taps->first, end = last->first + last->count;

    if (row < height->begin || row >= height->end) {
        fill_border(plan, 0, (size_t)width->n_frame, y);
        return;
    }

    const Taps *taps = &height->taps[row - height->begin];
    Rows rows = rows_fetch(worker, image, taps, begin, end);

    rows.bytes += begin * n_channels;
    plan->kernels->blend_rows(taps, rows, (end - begin) * n_channels,
                              worker->blend + begin * n_channels);
    memset(worker->blend + end * n_channels, 0, sizeof(Pixel));
    plan->kernels->blend_pixels(width->taps, n_pixels, &plan->colouring, worker->blend,
                                y + width->begin * plan->colouring.n_channels);
    fill_border(plan, 0, width->begin, y);
    fill_border(plan, width->end, (size_t)width->n_frame, y);
}

static TenonStatus make_rows(void *context, size_t begin, size_t end, size_t index)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    size_t n_rows = (size_t)plan->height.n_frame;
    size_t n_floats = (size_t)plan->width.n_frame * plan->colouring.n_channels;
    Worker worker = {
        call,
        (float *)call->scratch + index * plan->n_row_floats,
        tenon_scratch(call, plan->rings_offset + index * plan->n_ring_rows * plan->n_row_bytes),
    };

    for (size_t row = begin; row < end; row++) {
        float *y = (float *)call->outputs[0]->data + row * n_floats;

        make_row(&worker, row / n_rows, row % n_rows, y);
        for (size_t i = 0; plan->range && i < n_floats; i++)
            y[i] = rintf(CLAMP(y[i], plan->range[0], plan->range[1]));
    }
    return TENON_OK;
}

static TenonStatus prepare_image_run(TenonCall *call)
{
    const Plan *plan = call->plan;
    const ImageAxis *height = &plan->height, *width = &plan->width;
    const TenonTensor *placement = tenon_output(call, 1);
    size_t n_rows = plan->n_images * (size_t)height->n_frame;
    size_t n_task_bytes = is_yuv(call) ? YUV_TASK_BYTES : TASK_BYTES;

    if (placement)
        memcpy(placement->data,
               (float[]){(float)((double)width->n_resized / (double)width->n_source),
                         (float)((double)height->n_resized / (double)height->n_source),
                         (float)width->offset, (float)height->offset},
               tenon_tensor_n_bytes(placement));
    return tenon_parallel_for(call, n_rows,
                              1 + n_task_bytes / (plan->n_row_floats * height->taps->count),
                              make_rows, call);
}

#define RECIPE_ATTRIBUTES                                                                          \
    "target: " PIXEL_FORMATS " = rgb, size: ints = [0 0], fit: " FITS " = stretch, "               \
    "crop_ratio: float = 1, antialias: int = 1, fill: floats = [0], mean: floats = [0], "          \
    "scale: floats = [1], range?: floats"

#define SHARED_FIELDS                                                                              \
    TENON_OP_INIT, .domain = "tenon", .traits = TENON_PURE | TENON_PARTIAL_DIMS,                   \
                   .infer_types = check_attributes, .infer = prepare_image_infer,                  \
                   .prepare = prepare_image_prepare, .run = prepare_image_run

/* `placement` is the scale along x and y, then the offset along each: frame = source * scale +
 * offset. With `range`, results are held to it and rounded, ready for a cast to integers. */
const TenonOp prepare_image_op = {
    SHARED_FIELDS,
    .name = "PrepareImage",
    .signature = "image: uint8 -> y: float32, placement?: float32",
    .attributes = "source: " PIXEL_FORMATS " = rgb, " RECIPE_ATTRIBUTES,
};

/* Likewise from the planes of common/yuv.h, which have no axis of channels. */
const TenonOp prepare_yuv_op = {
    SHARED_FIELDS,
    .name = "PrepareYuv",
    .signature = "frame: uint8 pitched, u?: uint8 pitched, v?: uint8 pitched "
                 "-> y: float32, placement?: float32",
    .attributes = "source: " YUV_FORMATS " = nv12, " RECIPE_ATTRIBUTES,
    .data = &(const bool){true},
};
