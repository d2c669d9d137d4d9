/* DeformConv, as a MatMul of the weights with columns of samples that a private operator takes. */
#include "common/lower.h"
#include "common/shape.h"
#include "common/window.h"
#include "std_ops/families.h"
#include "std_ops/vision/sampling.h"

enum { X, W, OFFSET, BIAS, MASK };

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

/* The columns are [batch, group, channels of the group x taps, output points]. */
static TenonStatus columns_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[X], *w = call->inputs[W];
    Deformation d;

    TENON_TRY(deformation_read(call, &d));
    return tenon_set_shape(
        call, 0, 4,
        (int64_t[]){x->dims[0], d.n_groups, dims_product(w->dims, 1, w->rank), d.n_points});
}

static TenonStatus columns_prepare(TenonCall *call)
{
    return stencils_prepare(call, 2, call->inputs[X]->rank - 2);
}

/* Adds the sample for one output point. @row counts batch items, offset groups and taps. */
static void add_point(const Deformation *d, size_t row, size_t point, Stencils *stencils)
{
    const TenonTensor *offset = d->call->inputs[OFFSET], *mask = tenon_input(d->call, MASK);
    bool is_double = offset->dtype == TENON_F64;
    size_t n_axes = (size_t)d->window.n_axes, n_points = (size_t)d->n_points;
    int64_t tap_rest = (int64_t)row, point_rest = (int64_t)point, places[WINDOW_MAX_AXES];

    for (size_t i = n_axes; i-- > 0;) {
        const WindowAxis *axis = &d->window.axis[i];

        places[i] = point_rest % axis->n_out * axis->stride +
                    tap_rest % axis->kernel * axis->dilation - axis->pad_begin;
        point_rest /= axis->n_out;
        tap_rest /= axis->kernel;
    }
    stencils_add(stencils, mask ? real_read(is_double, mask->data, row * n_points + point) : 1);
    for (size_t i = 0; i < n_axes; i++) {
        double n = (double)d->window.axis[i].n_in;
        double position = (double)places[i] +
                          real_read(is_double, offset->data, (row * n_axes + i) * n_points + point);
        size_t n_taps = 0;
        Tap taps[2];

        if (d->has_hard_edges)
            position = position >= 0 && position < n ? fmin(position, n - 1) : NAN;
        for (int t = 0; t < 2; t++) {
            double pixel = floor(position) + t;

            if (pixel >= 0 && pixel < n)
                taps[n_taps++] = (Tap){(size_t)pixel, 1 - fabs(pixel - position)};
        }
        stencils_extend(stencils, (size_t)n, n_taps, taps);
    }
}

/* The items are the output points of each row. */
static TenonStatus columns_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Deformation *d = context;
    const TenonTensor *x = d->call->inputs[X], *columns = d->call->outputs[0];
    size_t n_points = (size_t)d->n_points, n_taps = (size_t)d->n_taps;
    size_t n_pixels = (size_t)dims_product(x->dims, 2, x->rank);
    size_t n_channels = (size_t)(x->dims[1] / d->n_offset_groups);

    while (begin < end) {
        size_t row = begin / n_points, first = begin % n_points;
        size_t stop = MIN(end, (row + 1) * n_points), first_channel = row / n_taps * n_channels;
        Stencils stencils = stencils_begin(d->call, worker);

        for (; begin < stop; begin++)
            add_point(d, row, begin - row * n_points, &stencils);
        for (size_t c = first_channel; c < first_channel + n_channels; c++)
            stencils_blend(&stencils, x, c * n_pixels, columns,
                           (c * n_taps + row % n_taps) * n_points + first);
    }
    return TENON_OK;
}

static TenonStatus columns_run(TenonCall *call)
{
    Deformation d;

    TENON_TRY(deformation_read(call, &d));
    return tenon_parallel_for(call, call->inputs[OFFSET]->n_elements / (size_t)d.window.n_axes,
                              stencils_capacity(call), columns_task, &d);
}

static const TenonOp deform_columns = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "DeformColumns",
    .signature = "X: T, W: T shape, offset: T, B?: T shape, mask?: T -> columns: T",
    .attributes = PRIVATE_ATTRIBUTES,
    .dtypes = TENON_DTYPES(TENON_F32, TENON_F64),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = columns_infer,
    .prepare = columns_prepare,
    .run = columns_run,
};

static TenonOperand *reshape(TenonGraph *patch, TenonOperand *x, TenonOperand *outer,
                             TenonOperand *middle, TenonOperand *inner)
{
    return lower_reshape(patch, x, JOIN(patch, outer, middle, inner));
}

static TenonStatus deform_conv_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonNode *node = call->node;
    TenonOperand *w = node->inputs[W], *offset = node->inputs[OFFSET];
    TenonOperand *bias = tenon_node_input(node, BIAS);
    int64_t group = tenon_attr(call, "group")->i;

    if (!tenon_dtype_in(call->inputs[X]->dtype, deform_columns.dtypes))
        return lower_widen(call, patch);
    if (group < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "group is %" PRId64 ", but must be positive", group);

    TenonOperand *columns =
        lower_apply(patch, PRIVATE_DOMAIN "::DeformColumns", node->n_inputs, node->inputs);
    TenonOperand *n_groups = INTS(patch, group), *n_filters = lower_dims(patch, w, 0, 1);
    TenonOperand *n_per_group = APPLY(patch, "Div", n_filters, n_groups);
    TenonOperand *filters =
        reshape(patch, w, n_groups, n_per_group, lower_dims(patch, columns, 2, 3));
    TenonOperand *y = APPLY(patch, "MatMul", filters, columns);

    for (size_t i = 0; i < node->n_attrs; i++)
        tenon_node_set_attr(columns->producer, node->attrs[i]->name, node->attrs[i]);
    if (bias)
        y = APPLY(patch, "Add", y, reshape(patch, bias, n_groups, n_per_group, INTS(patch, 1)));
    lower_output(call, patch, 0,
                 reshape(patch, y, lower_dims(patch, offset, 0, 1), n_filters,
                         lower_dims(patch, offset, 2, TENON_MAX_RANK)));
    return TENON_OK;
}

#define DEFORM_CONV_OP(...)                                                                        \
    (&(const TenonOp){TENON_OP_INIT, .name = "DeformConv",                                         \
                      .signature = "X: T, W: T, offset: T, B?: T, mask?: T -> Y: T",               \
                      .dtypes = TENON_FLOATS, .traits = TENON_PURE, .expand = deform_conv_expand,  \
                      __VA_ARGS__})

const TenonOp *const deform_conv_ops[] = {
    DEFORM_CONV_OP(.since = 19, .attributes = DEFORM_ATTRIBUTES),
    DEFORM_CONV_OP(.domain = PRIVATE_DOMAIN, .attributes = PRIVATE_ATTRIBUTES),
    &deform_columns,
    NULL,
};
