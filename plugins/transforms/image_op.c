/* tenon::PrepareImage: resizes, frames, recolours and normalises bytes in one pass, channels last.
 * No more than a row of the source is ever held as floats. */
#include <math.h>

#include "transforms/image_kernels.h"
#include "transforms/transforms.h"

enum { HEIGHT, WIDTH, CHANNELS, N_IMAGE_AXES };

/* How many source bytes a task blends, about. */
#define TASK_BYTES 131072

typedef struct {
    const ImageKernels *kernels;
    Colouring colouring;
    Pixel border;
    ImageAxis height, width;
    const float *range;
    size_t n_row_floats; /* of each worker's scratch */
} Plan;

static const PixelFormat *format_of(const TenonCall *call, const char *name)
{
    return &pixel_formats[tenon_attr(call, name)->i];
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

static TenonStatus prepare_image_infer(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0);
    int64_t n_source_channels = (int64_t)format_of(call, "source")->n_channels;
    int64_t dims[N_IMAGE_AXES + 1];

    if ((x->rank != N_IMAGE_AXES && x->rank != N_IMAGE_AXES + 1) ||
        (x->dims[x->rank - 1] >= 0 && x->dims[x->rank - 1] != n_source_channels))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "the image is %s, but must be [N,H,W,C] or [H,W,C] with %" PRId64
                          " channels",
                          tenon_describe(call, x), n_source_channels);
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);

    int64_t *image = dims + x->rank - N_IMAGE_AXES;

    for (int axis = HEIGHT; axis <= WIDTH; axis++) {
        if (image[axis] == 0 || image[axis] > MAX_SIDE)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "the image is %s, but a side must have 1 to %" PRId64 " pixels",
                              tenon_describe(call, x), MAX_SIDE);
        if (tenon_attr(call, "size")->ints[axis] > 0)
            image[axis] = tenon_attr(call, "size")->ints[axis];
    }
    image[CHANNELS] = (int64_t)format_of(call, "target")->n_channels;
    TENON_TRY(tenon_set_shape(call, 1, 1, &(int64_t){4}));
    return tenon_set_shape(call, 0, x->rank, dims);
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
    const PixelFormat *source = format_of(call, "source"), *target = format_of(call, "target");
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

static const int64_t *image_dims(const TenonTensor *image)
{
    return image->dims + image->rank - N_IMAGE_AXES;
}

static TenonStatus prepare_image_prepare(TenonCall *call)
{
    const int64_t *source = image_dims(call->inputs[0]), *frame = image_dims(call->outputs[0]);
    bool antialiases = tenon_attr(call, "antialias")->i != 0;
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = (Plan){
        image_kernels(call->isa),
        plan_colours(call),
        .height = {source[HEIGHT], frame[HEIGHT]},
        .width = {source[WIDTH], frame[WIDTH]},
        .range = tenon_attr(call, "range")->floats,
        .n_row_floats = (size_t)(source[WIDTH] * source[CHANNELS]) + MAX_CHANNELS,
    };
    plan->border = (per_channel(call, "fill") - plan->colouring.mean) * plan->colouring.scale;
    image_axes_fit(&plan->height, &plan->width, (Fit)tenon_attr(call, "fit")->i,
                   tenon_attr(call, "crop_ratio")->f);
    TENON_TRY(image_axis_weigh(call, &plan->height, antialiases));
    TENON_TRY(image_axis_weigh(call, &plan->width, antialiases));
    call->plan = plan;
    return tenon_reserve_scratch(call, call->n_workers, plan->n_row_floats * sizeof(float), NULL);
}

static void fill_border(const Plan *plan, size_t begin, size_t end, float *y)
{
    size_t n_channels = plan->colouring.n_channels;

    for (size_t c = 0; c < n_channels; c++)
        for (size_t i = begin; i < end; i++)
            y[i * n_channels + c] = plan->border[c];
}

static void make_row(const Plan *plan, const uint8_t *image, size_t row, float *scratch, float *y)
{
    const ImageAxis *height = &plan->height, *width = &plan->width;
    size_t n_channels = plan->colouring.n_source_channels, n_pixels = width->end - width->begin;
    const Taps *last = &width->taps[n_pixels - 1];
    size_t begin = width->taps->first * n_channels, end = (last->first + last->count) * n_channels;

    if (row < height->begin || row >= height->end) {
        fill_border(plan, 0, (size_t)width->n_frame, y);
        return;
    }
    plan->kernels->blend_rows(&height->taps[row - height->begin], image + begin,
                              (size_t)width->n_source * n_channels, end - begin, scratch + begin);
    memset(scratch + end, 0, sizeof(Pixel));
    plan->kernels->blend_pixels(width->taps, n_pixels, &plan->colouring, scratch,
                                y + width->begin * plan->colouring.n_channels);
    fill_border(plan, 0, width->begin, y);
    fill_border(plan, width->end, (size_t)width->n_frame, y);
}

static size_t n_image_bytes(const TenonTensor *x)
{
    const int64_t *dims = image_dims(x);

    return (size_t)(dims[HEIGHT] * dims[WIDTH] * dims[CHANNELS]);
}

static TenonStatus make_rows(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Plan *plan = call->plan;
    const TenonTensor *x = call->inputs[0];
    size_t n_rows = (size_t)plan->height.n_frame;
    size_t n_floats = (size_t)plan->width.n_frame * plan->colouring.n_channels;

    for (size_t row = begin; row < end; row++) {
        float *y = (float *)call->outputs[0]->data + row * n_floats;

        make_row(plan, (const uint8_t *)x->data + row / n_rows * n_image_bytes(x), row % n_rows,
                 (float *)call->scratch + worker * plan->n_row_floats, y);
        for (size_t i = 0; plan->range && i < n_floats; i++)
            y[i] = rintf(CLAMP(y[i], plan->range[0], plan->range[1]));
    }
    return TENON_OK;
}

static TenonStatus prepare_image_run(TenonCall *call)
{
    const Plan *plan = call->plan;
    const ImageAxis *height = &plan->height, *width = &plan->width;
    const TenonTensor *x = tenon_input(call, 0), *placement = tenon_output(call, 1);
    size_t n_rows = x->n_elements / n_image_bytes(x) * (size_t)height->n_frame;

    if (placement)
        memcpy(placement->data,
               (float[]){(float)((double)width->n_resized / (double)width->n_source),
                         (float)((double)height->n_resized / (double)height->n_source),
                         (float)width->offset, (float)height->offset},
               tenon_tensor_n_bytes(placement));
    return tenon_parallel_for(
        call, n_rows, 1 + TASK_BYTES / (plan->n_row_floats * height->taps->count), make_rows, call);
}

/* `placement` is the scale along x and y, then the offset along each: frame = source * scale +
 * offset. With `range`, results are held to it and rounded, ready for a cast to integers. */
const TenonOp prepare_image_op = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "PrepareImage",
    .signature = "image: uint8 -> y: float32, placement?: float32",
    .attributes = "source: " PIXEL_FORMATS " = rgb, target: " PIXEL_FORMATS " = rgb, "
                  "size: ints = [0 0], fit: " FITS " = stretch, crop_ratio: float = 1, "
                  "antialias: int = 1, fill: floats = [0], mean: floats = [0], "
                  "scale: floats = [1], range?: floats",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = check_attributes,
    .infer = prepare_image_infer,
    .prepare = prepare_image_prepare,
    .run = prepare_image_run,
};
