/* DeformConv, as a Conv of samples that a private operator takes. They form an image with a row for
 * each output point and a column for each tap, so the Conv's window is one whole row. */
#include "common/lower.h"
#include "common/shape.h"
#include "common/window.h"
#include "std_ops/families.h"
#include "std_ops/vision/roi_kernels.h"

/* Only the private operator has PIXELS, which is X as [batch, pixels, channels]. */
enum { X, W, OFFSET, BIAS, MASK, PIXELS };

#define DEFORM_ATTRIBUTES WINDOW_ATTRIBUTES ", group: int = 1, offset_group: int = 1"

/* With `hard_edges`, nothing blends with the padding: a sample is 0 outside the image, and the last
 * pixel of an axis reaches to the image's end. */
#define PRIVATE_ATTRIBUTES DEFORM_ATTRIBUTES ", hard_edges: int = 0"

typedef struct {
    const TenonCall *call;
    Window window;
    bool has_hard_edges;
    int64_t n_groups, n_offset_groups;
    int64_t n_taps, n_points; /* of the kernel and of one output image; negative while unknown */
} Deformation;

static TenonStatus read_groups(const TenonCall *call, const char *name, int64_t n_channels,
                               int64_t *out_n_groups)
{
    int64_t n = *out_n_groups = tenon_attr(call, name)->i;

    if (n < 1 || n > INT32_MAX || (n_channels >= 0 && n_channels % n != 0))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s %" PRId64 " must divide %" PRId64 " channels", name, n, n_channels);
    return TENON_OK;
}

/* Input @index must have @n_values channels for each tap of each offset group. */
static TenonStatus require_per_tap(const Deformation *d, size_t index, const char *what,
                                   int n_values)
{
    int64_t dims[TENON_MAX_RANK] = {d->call->inputs[X]->dims[0], TENON_UNKNOWN};

    if (d->n_taps >= 0 &&
        __builtin_mul_overflow(d->n_taps, d->n_offset_groups * n_values, dims + 1))
        return tenon_fail(d->call, TENON_OVERFLOW, "%" PRId64 " taps are too many", d->n_taps);
    for (int i = 0; i < d->window.n_axes; i++)
        dims[i + 2] = d->window.axis[i].n_out;
    return require_shape(d->call, index, what, (size_t)d->window.n_axes + 2, dims);
}

static TenonStatus deformation_read(const TenonCall *call, Deformation *d)
{
    const TenonTensor *x = call->inputs[X], *w = call->inputs[W];

    d->call = call;
    d->has_hard_edges = tenon_attr(call, "hard_edges")->i != 0;
    TENON_TRY(require_rank(call, W, "W", x->rank));
    TENON_TRY(window_read(call, x->rank - 2, x->dims + 2, w->dims + 2, &d->window));
    TENON_TRY(read_groups(call, "group", w->dims[0], &d->n_groups));
    TENON_TRY(read_groups(call, "group", x->dims[1], &d->n_groups));
    TENON_TRY(read_groups(call, "offset_group", x->dims[1], &d->n_offset_groups));
    if (x->dims[1] >= 0 && !dims_agree(x->dims[1] / d->n_groups, w->dims[1]))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "W is %s, but X is %s in %" PRId64 " groups",
                          tenon_describe(call, w), tenon_describe(call, x), d->n_groups);
    d->n_taps = dims_product(w->dims, 2, w->rank);
    TENON_TRY(require_shape(call, BIAS, "B", 1, w->dims));
    TENON_TRY(require_per_tap(d, OFFSET, "offset", d->window.n_axes));
    TENON_TRY(require_per_tap(d, MASK, "mask", 1));
    d->n_points = dims_product(call->inputs[OFFSET]->dims, 2, x->rank);
    return TENON_OK;
}

/* The samples are [batch, output points, taps, channels]. */
static TenonStatus samples_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X];
    Deformation d;

    TENON_TRY(deformation_read(call, &d));
    TENON_TRY(
        require_shape(call, PIXELS, "pixels",
                      LIST(int64_t, x->dims[0], dims_product(x->dims, 2, x->rank), x->dims[1])));
    return tenon_set_shape(call, 0, 4, (int64_t[]){x->dims[0], d.n_points, d.n_taps, x->dims[1]});
}

static TenonStatus samples_prepare(TenonCall *call)
{
    return stencils_prepare(call, 2, call->inputs[X]->rank - 2);
}

/* Adds the sample for one output point. @plane counts batch items, offset groups and taps. */
static void add_point(const Deformation *d, size_t plane, size_t point, Stencils *stencils)
{
    const TenonTensor *offset = d->call->inputs[OFFSET], *mask = tenon_input(d->call, MASK);
    bool is_double = offset->dtype == TENON_F64;
    size_t n_axes = (size_t)d->window.n_axes, n_points = (size_t)d->n_points;
    int64_t tap_rest = (int64_t)plane, point_rest = (int64_t)point, places[WINDOW_MAX_AXES];

    for (size_t i = n_axes; i-- > 0;) {
        const WindowAxis *axis = &d->window.axis[i];

        places[i] = point_rest % axis->n_out * axis->stride +
                    tap_rest % axis->kernel * axis->dilation - axis->pad_begin;
        point_rest /= axis->n_out;
        tap_rest /= axis->kernel;
    }
    stencils_add(stencils, mask ? real_read(is_double, mask->data, plane * n_points + point) : 1);
    for (size_t i = 0; i < n_axes; i++) {
        double n = (double)d->window.axis[i].n_in;
        double position = (double)places[i] + real_read(is_double, offset->data,
                                                        (plane * n_axes + i) * n_points + point);
        size_t n_taps = 0;
        Tap taps[2];

        if (d->has_hard_edges)
            position = position >= 0 && position < n ? MIN(position, n - 1) : NAN;

        double before = floor(position);

        for (int t = 0; t < 2; t++) {
            double pixel = before + t;

            if (pixel >= 0 && pixel < n)
                taps[n_taps++] = (Tap){(size_t)pixel, 1 - fabs(pixel - position)};
        }
        stencils_extend(stencils, (size_t)n, n_taps, taps);
    }
}

static void weigh_doubles(AxisTaps taps, size_t n_channels, const double *image, double *y)
{
    for (size_t c = 0; c < n_channels; c++) {
        y[c] = 0;
        for (const Tap *tap = taps.taps; tap < taps.taps + taps.n_taps; tap++)
            y[c] += tap->weight * image[tap->index * taps.stride + c];
    }
}

/* Blends @n_channels of the pixels, from element @from on, into the output from element @to on. */
static void channels_blend(const TenonCall *call, const Stencils *stencils, size_t from, size_t to,
                           size_t n_channels)
{
    const TenonTensor *pixels = call->inputs[PIXELS], *y = call->outputs[0];
    const RoiKernels *kernels = roi_kernels(call->isa);
    size_t stride = (size_t)pixels->dims[2];

    for (size_t i = 0, first = 0; i < stencils->n_samples;
         first = stencils->ends[i++], to += stride) {
        AxisTaps taps = {stencils->taps + first, stencils->ends[i] - first, stride};

        if (pixels->dtype == TENON_F32)
            kernels->weigh((AxisTaps){&(Tap){0, 1}, 1}, taps, n_channels,
                           (const float *)pixels->data + from, (float *)y->data + to);
        else
            weigh_doubles(taps, n_channels, (const double *)pixels->data + from,
                          (double *)y->data + to);
    }
}

/* The items are the output's pixels. Each offset group moves its own run of their channels. */
static TenonStatus samples_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Deformation *d = context;
    const int64_t *dims = d->call->inputs[PIXELS]->dims;
    size_t n_taps = (size_t)d->n_taps, per_image = n_taps * d->n_points;
    size_t n_channels = (size_t)dims[2], n_moved = n_channels / d->n_offset_groups;

    while (begin < end) {
        size_t image = begin / per_image;
        size_t stop = MIN(MIN(end, begin + stencils_capacity(d->call)), (image + 1) * per_image);

        for (int64_t group = 0; group < d->n_offset_groups; group++) {
            Stencils stencils = stencils_begin(d->call, worker);

            for (size_t item = begin; item < stop; item++)
                add_point(d, (image * d->n_offset_groups + group) * n_taps + item % n_taps,
                          (item - image * per_image) / n_taps, &stencils);
            channels_blend(d->call, &stencils, image * dims[1] * n_channels + group * n_moved,
                           begin * n_channels + group * n_moved, n_moved);
        }
        begin = stop;
    }
    return TENON_OK;
}

static TenonStatus samples_run(TenonCall *call)
{
    Deformation d;

    TENON_TRY(deformation_read(call, &d));
    return tenon_parallel_for(call, (size_t)dims_product(call->outputs[0]->dims, 0, 3),
                              stencils_capacity(call), samples_task, &d);
}

static const TenonOp deform_samples = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "DeformSamples",
    .signature =
        "X: T shape, W: T shape, offset: T, B?: T shape, mask?: T, pixels: T -> samples: T",
    .attributes = PRIVATE_ATTRIBUTES,
    .dtypes = TENON_DTYPES(TENON_F32, TENON_F64),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = samples_infer,
    .prepare = samples_prepare,
    .run = samples_run,
};

/* @x with the dims @between after its first two, and its spatial axes as one. */
static TenonOperand *flattened(TenonGraph *patch, TenonOperand *x, TenonOperand *between)
{
    TenonOperand *n_pixels = APPLY(patch, "ReduceProd", lower_dims(patch, x, 2, TENON_MAX_RANK));

    return lower_reshape(patch, x, JOIN(patch, lower_dims(patch, x, 0, 2), between, n_pixels));
}

static TenonStatus deform_conv_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonOperand *x = node->inputs[X], *w = node->inputs[W], *offset = node->inputs[OFFSET];
    TenonOperand *bias = tenon_node_input(node, BIAS);
    int64_t group = tenon_attr(call, "group")->i;

    if (!tenon_dtype_in(call->inputs[X]->dtype, deform_samples.dtypes))
        return lower_widen(call, patch);
    if (group < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "group is %" PRId64 ", but must be positive", group);

    TenonOperand *pixels = lower_transpose(patch, flattened(patch, x, lower_ints(patch, 0, NULL)),
                                           LIST(int64_t, 0, 2, 1));
    TenonOperand *samples = APPLY(patch, PRIVATE_DOMAIN "::DeformSamples", x, w, offset, bias,
                                  tenon_node_input(node, MASK), pixels);
    TenonOperand *y =
        APPLY(patch, "Conv", lower_transpose(patch, samples, LIST(int64_t, 0, 3, 1, 2)),
              flattened(patch, w, INTS(patch, 1)), bias);
    TenonOperand *dims = JOIN(patch, lower_dims(patch, offset, 0, 1), lower_dims(patch, w, 0, 1),
                              lower_dims(patch, offset, 2, TENON_MAX_RANK));

    node_copy_attrs(samples->producer, node);
    tenon_node_set_int(y->producer, "group", group);
    return lower_to(call, patch, lower_reshape(patch, y, dims));
}

#define DEFORM_CONV_OP(...)                                                                        \
    (&(const TenonOp){TENON_OP_INIT, .name = "DeformConv",                                         \
                      .signature = "X: T, W: T, offset: T, B?: T, mask?: T -> Y: T",               \
                      .dtypes = TENON_FLOATS, .traits = TENON_PURE, .expand = deform_conv_expand,  \
                      __VA_ARGS__})

const TenonOp *const deform_conv_ops[] = {
    DEFORM_CONV_OP(.since = 19, .attributes = DEFORM_ATTRIBUTES),
    DEFORM_CONV_OP(.domain = PRIVATE_DOMAIN, .attributes = PRIVATE_ATTRIBUTES),
    &deform_samples,
    NULL,
};
