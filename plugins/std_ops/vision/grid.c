/* GridSample, and AffineGrid, which makes grids for it. A grid's coordinates run from -1 to 1
 * across the image, and name the innermost axis first. */
#include "common/convert.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/vision/sampling.h"

/* In the order of the attributes' choices. */
typedef enum { NEAREST, LINEAR, CUBIC, BILINEAR, BICUBIC } GridMode;
typedef enum { ZEROS, BORDER, REFLECTION } GridPadding;

typedef struct {
    GridMode mode;
    GridPadding padding;
    bool aligns_corners;
    size_t n_axis_taps;
} GridSampling;

static TenonStatus grid_sample_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *grid = call->inputs[1];
    int64_t dims[TENON_MAX_RANK];

    if (x->rank < 3 || grid->rank != x->rank || !dims_agree(x->dims[0], grid->dims[0]) ||
        !dims_agree(last_dim(grid), x->rank - 2))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "X is %s and grid is %s, but they must be [N,C,...] and [N,...,n], each "
                          "with n spatial axes",
                          tenon_describe(call, x), tenon_describe(call, grid));
    dims[0] = x->dims[0];
    dims[1] = x->dims[1];
    memcpy(dims + 2, grid->dims + 1, (size_t)(x->rank - 2) * sizeof *dims);
    return tenon_set_shape(call, 0, x->rank, dims);
}

static TenonStatus grid_sample_expand(TenonCall *call, TenonGraph *patch)
{
    return tenon_attr(call, "mode")->i == NEAREST ? TENON_DECLINED : lower_blended(call, patch);
}

static TenonStatus grid_sample_create(TenonCall *call)
{
    GridSampling *sampling = tenon_alloc(call, 1, sizeof *sampling);
    GridMode mode = (GridMode)tenon_attr(call, "mode")->i;

    if (!sampling)
        return TENON_OUT_OF_MEMORY;
    sampling->mode = mode == BILINEAR ? LINEAR : mode == BICUBIC ? CUBIC : mode;
    sampling->padding = (GridPadding)tenon_attr(call, "padding_mode")->i;
    sampling->aligns_corners = tenon_attr(call, "align_corners")->i != 0;
    sampling->n_axis_taps = sampling->mode == NEAREST ? 1 : sampling->mode == LINEAR ? 2 : 4;
    call->state = sampling;
    return TENON_OK;
}

static TenonStatus grid_sample_prepare(TenonCall *call)
{
    const GridSampling *sampling = call->state;

    return stencils_prepare(call, sampling->n_axis_taps, call->inputs[0]->rank - 2);
}

/* The pixel that stands in for @pixel on an axis of @n, or a negative number or NaN for zero. */
static double pad_pixel(const GridSampling *sampling, double pixel, double n)
{
    if (pixel >= 0 && pixel < n)
        return pixel;
    if (sampling->padding == ZEROS || n == 0)
        return -1;
    if (sampling->padding == BORDER || n == 1)
        return pixel >= n ? n - 1 : 0;

    /* The mirrors stand on the edge pixels' centres if corners are aligned, else just outside. */
    double margin = sampling->aligns_corners ? 0 : 0.5, period = 2 * (n - 1 + 2 * margin);
    double phase = fmod(fabs(pixel + margin), period);

    return MIN(phase, period - phase) - margin;
}

/* Returns the number of taps. A coordinate that is not finite samples as one far outside. */
static size_t axis_taps(const GridSampling *sampling, double coordinate, double n, bool is_double,
                        Tap *out_taps)
{
    double shifted = is_double ? coordinate + 1 : (float)(coordinate + 1);
    double position = sampling->aligns_corners ? shifted / 2 * (n - 1) : (shifted * n - 1) / 2;
    size_t n_taps = 0;

    /* Which pixel is nearest at a tie is decided in the grid's own precision. */
    if (sampling->mode == NEAREST)
        position = rint(is_double ? position : (float)position);
    position = fmin(fmax(position, -0x1p50), 0x1p50);

    double first = floor(position) - (sampling->mode == CUBIC);

    for (size_t t = 0; t < sampling->n_axis_taps; t++) {
        double distance = fabs(first + (double)t - position);
        double weight = sampling->mode == CUBIC ? cubic_weight(distance, -0.75) : 1 - distance;
        double pixel = pad_pixel(sampling, first + (double)t, n);

        if (pixel >= 0)
            out_taps[n_taps++] = (Tap){(size_t)pixel, weight};
    }
    return n_taps;
}

static void add_grid_point(const TenonCall *call, size_t point, Stencils *stencils)
{
    const TenonTensor *x = call->inputs[0], *grid = call->inputs[1];
    size_t n_axes = (size_t)x->rank - 2;
    double coordinates[TENON_MAX_RANK];
    Tap taps[4];

    convert_to_doubles(grid->dtype, grid->data, point * n_axes, n_axes, coordinates);
    stencils_add(stencils, 1);
    for (size_t i = 0; i < n_axes; i++) {
        size_t n = (size_t)x->dims[i + 2];
        size_t n_taps = axis_taps(call->state, coordinates[n_axes - 1 - i], (double)n,
                                  grid->dtype == TENON_F64, taps);

        stencils_extend(stencils, n, n_taps, taps);
    }
}

/* The items are the points of the grid. */
static TenonStatus grid_sample_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const GridSampling *sampling = call->state;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    size_t n_channels = (size_t)x->dims[1];
    size_t n_pixels = (size_t)dims_product(x->dims, 2, x->rank);
    size_t n_points = (size_t)dims_product(y->dims, 2, y->rank);

    while (begin < end) {
        size_t image = begin / n_points, first = begin % n_points;
        size_t stop = MIN(end, (image + 1) * n_points);
        Stencils stencils = stencils_begin(call, worker);

        for (; begin < stop; begin++)
            add_grid_point(call, begin, &stencils);
        for (size_t c = image * n_channels; c < (image + 1) * n_channels; c++)
            (sampling->mode == NEAREST ? stencils_copy : stencils_blend)(&stencils, x, c * n_pixels,
                                                                         y, c * n_points + first);
    }
    return TENON_OK;
}

static TenonStatus grid_sample_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];

    return tenon_parallel_for(call, y->n_elements / (size_t)y->dims[1], stencils_capacity(call),
                              grid_sample_task, call);
}

static const TenonOp grid_sample = {
    TENON_OP_INIT,
    .name = "GridSample",
    .since = 16,
    .signature = "X: T, grid: floats -> Y: T",
    .attributes = "mode: nearest|linear|cubic|bilinear|bicubic = linear, "
                  "padding_mode: zeros|border|reflection = zeros, align_corners: int = 0",
    .dtypes = IMAGE_DTYPES,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = grid_sample_infer,
    .expand = grid_sample_expand,
    .create = grid_sample_create,
    .prepare = grid_sample_prepare,
    .run = grid_sample_run,
};

static TenonStatus affine_grid_infer(TenonCall *call)
{
    int64_t dims[TENON_MAX_RANK];
    IntList size;

    TENON_TRY(int_list_read(call, 1, NULL, &size));
    if (size.n != 4 && size.n != 5)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "size has %d values, but needs 4 or 5",
                          size.n);
    for (int i = 0; i < size.n; i++)
        if (size.at[i] < 0)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "size[%d] is %" PRId64 ", but must not be negative", i, size.at[i]);

    int n_axes = size.n - 2;

    TENON_TRY(require_shape(call, 0, "theta", LIST(int64_t, size.at[0], n_axes, n_axes + 1)));
    dims[0] = size.at[0];
    memcpy(dims + 1, size.at + 2, (size_t)n_axes * sizeof *dims);
    dims[n_axes + 1] = n_axes;
    return tenon_set_shape(call, 0, size.n, dims);
}

static TenonStatus affine_grid_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *theta = call->inputs[0], *grid = call->outputs[0];
    bool is_double = grid->dtype == TENON_F64;
    bool aligns_corners = tenon_attr(call, "align_corners")->i != 0;
    size_t n_axes = (size_t)grid->rank - 2;

    (void)worker;
    for (size_t point = begin; point < end; point++) {
        double source[4] = {1, 1, 1, 1};
        size_t rest = point;

        for (size_t i = 0; i < n_axes; i++) {
            size_t n = (size_t)grid->dims[n_axes - i];

            source[i] = (double)(2 * (rest % n) + 1) - (double)n;
            source[i] /= (double)MAX(n - aligns_corners, 1);
            rest /= n;
        }
        for (size_t row = 0; row < n_axes; row++) {
            size_t first = (rest * n_axes + row) * (n_axes + 1);
            double sum = 0;

            for (size_t i = 0; i <= n_axes; i++)
                sum += real_read(is_double, theta->data, first + i) * source[i];
            real_write(is_double, grid->data, point * n_axes + row, sum);
        }
    }
    return TENON_OK;
}

static TenonStatus affine_grid_run(TenonCall *call)
{
    const TenonTensor *grid = call->outputs[0];

    return tenon_parallel_for(call, grid->n_elements / (size_t)(grid->rank - 2), grain_for(8),
                              affine_grid_task, call);
}

static const TenonOp affine_grid = {
    TENON_OP_INIT,
    .name = "AffineGrid",
    .since = 20,
    .signature = "theta: T, size: int64 value -> grid: T",
    .attributes = "align_corners: int = 0",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = affine_grid_infer,
    .expand = lower_widen,
    .run = affine_grid_run,
};

const TenonOp *const grid_ops[] = {&grid_sample, &affine_grid, NULL};
