/* RoiAlign and MaxRoiPool, which cut each region of interest into bins and pool every bin. A
 * region is x1, y1, x2, y2; here, axis 0 is y and axis 1 is x. */
#include "common/lower.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/families.h"
#include "std_ops/vision/roi_kernels.h"

enum { X, ROIS, BATCH_INDICES };

/* The most samples along one side of a region. */
enum { MAX_SAMPLES = 1 << 20 };

/* The most samples in a region whose maximum is taken. */
enum { MAX_VISITS = 1 << 24 };

/* The private form of RoiAlign is the one with `data`. */
static bool is_channels_last(const TenonCall *call)
{
    return call->op->data != NULL;
}

/* The size along y or x of input X or the output. */
static size_t side_of(const TenonCall *call, const TenonTensor *images, size_t axis)
{
    return (size_t)images->dims[axis + (is_channels_last(call) ? 1 : 2)];
}

/* The output's shape, for regions that are rows of @n_columns. */
static TenonStatus infer_bins(TenonCall *call, int64_t n_columns, int64_t height, int64_t width)
{
    TENON_TRY(require_rank(call, X, "X", 4));
    TENON_TRY(require_shape(call, ROIS, "rois", LIST(int64_t, TENON_UNKNOWN, n_columns)));
    if (height < 1 || width < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "the pooled size is %" PRId64 "x%" PRId64 ", but must be positive",
                          height, width);

    const int64_t n_rois = call->inputs[ROIS]->dims[0], *x = call->inputs[X]->dims;

    return tenon_set_shape(call, 0, 4,
                           is_channels_last(call) ? (int64_t[]){n_rois, height, width, x[3]}
                                                  : (int64_t[]){n_rois, x[1], height, width});
}

static TenonStatus check_image(const TenonCall *call, size_t roi, double image)
{
    if (!(image >= 0 && image < (double)call->inputs[X]->dims[0]))
        return tenon_fail(call, TENON_INVALID_DATA,
                          "region %zu has batch index %.0f, out of range for %s", roi, image,
                          tenon_describe(call, call->inputs[X]));
    return TENON_OK;
}

/* @value in the precision of the node's type, which decides where counts and edges fall. */
static double as_stored(const TenonCall *call, double value)
{
    return call->inputs[X]->dtype == TENON_F64 ? value : (float)value;
}

static double roi_element(const TenonCall *call, size_t roi, size_t column)
{
    const TenonTensor *rois = call->inputs[ROIS];

    return real_read(rois->dtype == TENON_F64, rois->data, roi * (size_t)rois->dims[1] + column);
}

/* The samples of a region along one axis. */
typedef struct {
    double start, bin_size;
    double n_samples; /* in each bin */
} RoiAxis;

/* The taps of a region's bins along one axis: bin i has those from firsts[i] to firsts[i + 1]. */
typedef struct {
    size_t *firsts;
    Tap *taps;
} BinTaps;

typedef struct {
    const TenonCall *call;
    bool takes_max, is_half_pixel;
    double scale;
    int64_t sampling_ratio;
    size_t n_firsts, n_taps; /* the room for one axis of one worker in @room */
    BinTaps room;
} RoiAlign;

static TenonStatus roi_align_infer(TenonCall *call)
{
    TENON_TRY(infer_bins(call, 4, tenon_attr(call, "output_height")->i,
                         tenon_attr(call, "output_width")->i));
    return require_shape(call, BATCH_INDICES, "batch_indices", 1, call->inputs[ROIS]->dims);
}

static RoiAxis roi_axis(const RoiAlign *align, size_t roi, size_t axis)
{
    const TenonCall *call = align->call;
    double shift = align->is_half_pixel ? 0.5 : 0;
    double start = as_stored(call, roi_element(call, roi, 1 - axis) * align->scale - shift);
    double end = as_stored(call, roi_element(call, roi, 3 - axis) * align->scale - shift);
    double size = as_stored(call, align->is_half_pixel ? end - start : MAX(1, end - start));
    double bin_size = as_stored(call, size / (double)side_of(call, call->outputs[0], axis));

    return (RoiAxis){start, bin_size,
                     align->sampling_ratio > 0 ? (double)align->sampling_ratio
                                               : MAX(0, ceil(bin_size))};
}

/* Appends @tap to the @n of a bin, unless a neighbour can stand for it. Returns their number. */
static size_t add_tap(const RoiAlign *align, Tap *taps, size_t n, Tap tap)
{
    for (size_t i = n - MIN(n, 2); i < n; i++) {
        if (taps[i].index != tap.index || (align->takes_max && taps[i].weight != tap.weight))
            continue;
        if (!align->takes_max)
            taps[i].weight += tap.weight;
        return n;
    }
    taps[n] = tap;
    return n + 1;
}

static BinTaps bin_taps(const RoiAlign *align, size_t roi, size_t axis, size_t worker)
{
    size_t slot = 2 * worker + axis, n_bins = side_of(align->call, align->call->outputs[0], axis);
    BinTaps bins = {align->room.firsts + slot * align->n_firsts,
                    align->room.taps + slot * align->n_taps};
    double n_pixels = (double)side_of(align->call, align->call->inputs[X], axis);
    RoiAxis side = roi_axis(align, roi, axis);
    double share = align->takes_max ? 1 : 1 / MAX(side.n_samples, 1);

    for (size_t bin = 0; bin < n_bins; bin++) {
        Tap *taps = bins.taps + bins.firsts[bin];
        size_t n = 0;

        for (size_t s = 0; s < (size_t)side.n_samples && n_pixels > 0; s++) {
            double at =
                side.start + ((double)bin + ((double)s + 0.5) / side.n_samples) * side.bin_size;

            if (at >= -1 && at <= n_pixels) {
                double inside = fmin(fmax(at, 0), n_pixels - 1), low = floor(inside);

                n = add_tap(align, taps, n, (Tap){(size_t)low, (1 - inside + low) * share});
                n = add_tap(align, taps, n, (Tap){(size_t)ceil(inside), (inside - low) * share});
            } else if (align->takes_max) {
                n = add_tap(align, taps, n, (Tap){0, 0});
            }
        }
        bins.firsts[bin + 1] = bins.firsts[bin] + n;
    }
    return bins;
}

/* As the standard's own cases have it, the maximum is over the weighted pixels, not the samples. */
SPECIALISED double pool_bin(bool is_double, bool takes_max, const void *image, size_t width,
                            BinTaps rows, BinTaps columns)
{
    bool is_empty = rows.firsts[0] == rows.firsts[1] || columns.firsts[0] == columns.firsts[1];
    double result = takes_max && !is_empty ? -INFINITY : 0;

    for (size_t r = rows.firsts[0]; r < rows.firsts[1]; r++) {
        double row = takes_max ? -INFINITY : 0;

        for (size_t c = columns.firsts[0]; c < columns.firsts[1]; c++) {
            size_t index = rows.taps[r].index * width + columns.taps[c].index;
            double term = columns.taps[c].weight * real_read(is_double, image, index);

            row = takes_max ? MAX(term, row) : row + term;
        }
        row *= rows.taps[r].weight;
        result = takes_max ? MAX(row, result) : result + row;
    }
    return result;
}

static TenonStatus align_region(const RoiAlign *align, size_t roi, BinTaps rows, BinTaps columns)
{
    const TenonTensor *x = align->call->inputs[X], *y = align->call->outputs[0];
    const int64_t *images = align->call->inputs[BATCH_INDICES]->data;
    bool is_double = x->dtype == TENON_F64, is_usual = !is_double && !align->takes_max;
    size_t width = (size_t)x->dims[3], to = roi * (size_t)dims_product(y->dims, 1, 4);
    size_t image_n_bytes = (size_t)x->dims[2] * width * tenon_dtype_size(x->dtype);

    for (int64_t c = 0; c < x->dims[1]; c++) {
        const char *image = (const char *)x->data + (images[roi] * x->dims[1] + c) * image_n_bytes;

        TENON_TRY(align->takes_max ? tenon_check_cancelled(align->call) : TENON_OK);
        for (int64_t i = 0; i < y->dims[2]; i++) {
            for (int64_t j = 0; j < y->dims[3]; j++) {
                BinTaps row = {rows.firsts + i, rows.taps};
                BinTaps column = {columns.firsts + j, columns.taps};

                real_write(is_double, y->data, to++,
                           is_usual
                               ? pool_bin(false, false, image, width, row, column)
                               : pool_bin(is_double, align->takes_max, image, width, row, column));
            }
        }
    }
    return TENON_OK;
}

static AxisTaps taps_of_bin(BinTaps bins, int64_t bin, size_t stride)
{
    return (AxisTaps){bins.taps + bins.firsts[bin], bins.firsts[bin + 1] - bins.firsts[bin],
                      stride};
}

static void align_region_channels_last(const RoiAlign *align, size_t roi, BinTaps rows,
                                       BinTaps columns)
{
    const TenonCall *call = align->call;
    const TenonTensor *x = call->inputs[X], *y = call->outputs[0];
    size_t n_channels = (size_t)x->dims[3], row_stride = (size_t)x->dims[2] * n_channels;
    const float *image = (const float *)x->data + tensor_int_at(call->inputs[BATCH_INDICES], roi) *
                                                      dims_product(x->dims, 1, 4);
    float *to = (float *)y->data + roi * (size_t)dims_product(y->dims, 1, 4);

    for (int64_t i = 0; i < y->dims[1]; i++)
        for (int64_t j = 0; j < y->dims[2]; j++, to += n_channels)
            roi_kernels(call->isa)->weigh(taps_of_bin(rows, i, row_stride),
                                          taps_of_bin(columns, j, n_channels), n_channels, image,
                                          to);
}

static TenonStatus roi_align_task(void *context, size_t begin, size_t end, size_t worker)
{
    const RoiAlign *align = context;

    for (size_t roi = begin; roi < end; roi++) {
        BinTaps rows = bin_taps(align, roi, 0, worker), columns = bin_taps(align, roi, 1, worker);

        if (is_channels_last(align->call))
            align_region_channels_last(align, roi, rows, columns);
        else
            TENON_TRY(align_region(align, roi, rows, columns));
        TENON_TRY(tenon_check_cancelled(align->call));
    }
    return TENON_OK;
}

/* Checks a region, and widens the room for taps to hold it. */
static TenonStatus admit_region(RoiAlign *align, size_t roi)
{
    const TenonCall *call = align->call;
    double n_in_all = 1;

    TENON_TRY(check_image(call, roi, (double)tensor_int_at(call->inputs[BATCH_INDICES], roi)));
    for (size_t axis = 0; axis < 2; axis++) {
        size_t n_bins = side_of(call, call->outputs[0], axis);
        double n_samples = roi_axis(align, roi, axis).n_samples * (double)n_bins;

        if (!(n_samples <= MAX_SAMPLES))
            return tenon_fail(call, TENON_INVALID_DATA,
                              "region %zu needs %g samples along a side, but the limit is %d", roi,
                              n_samples, MAX_SAMPLES);
        align->n_firsts = MAX(align->n_firsts, n_bins + 1);
        align->n_taps = MAX(align->n_taps, 2 * (size_t)n_samples + 1);
        n_in_all *= n_samples;
    }
    /* A mean merges the samples that share a pixel, but a maximum visits each. */
    if (align->takes_max && n_in_all > MAX_VISITS)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "region %zu needs %g samples, but the limit is %d", roi, n_in_all,
                          MAX_VISITS);
    return TENON_OK;
}

static TenonStatus roi_align_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    const TenonAttr *transform = tenon_attr(call, "coordinate_transformation_mode");
    size_t n_rois = (size_t)y->dims[0];
    RoiAlign align = {
        .call = call,
        .takes_max = tenon_attr(call, "mode")->i != 0,
        .is_half_pixel = transform->kind ? transform->i == 0 : call->node->opset >= 16,
        .scale = tenon_attr(call, "spatial_scale")->f,
        .sampling_ratio = tenon_attr(call, "sampling_ratio")->i,
    };

    for (size_t roi = 0; roi < n_rois; roi++)
        TENON_TRY(admit_region(&align, roi));
    /* Not scratch, because the regions' sizes decide how many taps there are. */
    align.room.firsts = tenon_alloc(call, align.n_firsts, 2 * call->n_workers * sizeof(size_t));
    align.room.taps = tenon_alloc(call, align.n_taps, 2 * call->n_workers * sizeof(Tap));
    if (!align.room.firsts || !align.room.taps)
        return TENON_OUT_OF_MEMORY;
    return tenon_parallel_for(call, n_rois, grain_for(4 * (size_t)dims_product(y->dims, 1, 4)),
                              roi_align_task, &align);
}

#define ROI_ALIGN_SIGNATURE "X: T, rois: T, batch_indices: int64 -> Y: T"
#define ROI_ALIGN_ATTRIBUTES                                                                       \
    "output_height: int = 1, output_width: int = 1, sampling_ratio: int = 0, "                     \
    "spatial_scale: float = 1, coordinate_transformation_mode?: half_pixel|output_half_pixel"

static const TenonOp roi_align = {
    TENON_OP_INIT,
    .name = "RoiAlign",
    .since = 10,
    .signature = ROI_ALIGN_SIGNATURE,
    .attributes = "mode: avg|max = avg, " ROI_ALIGN_ATTRIBUTES,
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = roi_align_infer,
    .expand = lower_widen,
    .run = roi_align_run,
};

/* It averages. Its nodes have the opset of the RoiAlign that they stand for. */
static const TenonOp roi_align_channels_last = {
    TENON_OP_INIT,
    .domain = PRIVATE_DOMAIN,
    .name = "RoiAlignChannelsLast",
    .signature = ROI_ALIGN_SIGNATURE,
    .attributes = ROI_ALIGN_ATTRIBUTES,
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .data = "channels last",
    .infer = roi_align_infer,
    .run = roi_align_run,
};

static TenonStatus max_roi_pool_infer(TenonCall *call)
{
    const TenonAttr *shape = tenon_attr(call, "pooled_shape");

    if (shape->n_values != 2)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "pooled_shape has %zu values, but needs 2",
                          shape->n_values);
    return infer_bins(call, 5, shape->ints[0], shape->ints[1]);
}

typedef struct {
    size_t begin, end;
} PixelRange;

/* The whole pixels that a bin covers along one axis. A region's batch index precedes it. */
static PixelRange bin_pixels(const TenonCall *call, double scale, size_t roi, size_t axis,
                             size_t bin)
{
    double n_pixels = (double)call->inputs[X]->dims[2 + axis];
    double first = round(as_stored(call, roi_element(call, roi, 2 - axis) * scale));
    double last = round(as_stored(call, roi_element(call, roi, 4 - axis) * scale));
    double bin_size =
        as_stored(call, fmax(last - first + 1, 1) / (double)call->outputs[0]->dims[2 + axis]);
    double begin = first + floor(as_stored(call, (double)bin * bin_size));
    double end = first + ceil(as_stored(call, (double)(bin + 1) * bin_size));

    return (PixelRange){(size_t)fmin(fmax(begin, 0), n_pixels),
                        (size_t)fmin(fmax(end, 0), n_pixels)};
}

/* The largest element in a rectangle of one channel of @x; 0 if it is empty. */
static double rectangle_max(const TenonTensor *x, size_t channel, PixelRange rows,
                            PixelRange columns)
{
    double best = rows.begin < rows.end && columns.begin < columns.end ? -INFINITY : 0;

    for (size_t r = rows.begin; r < rows.end; r++) {
        size_t first = (channel * (size_t)x->dims[2] + r) * (size_t)x->dims[3];

        for (size_t c = columns.begin; c < columns.end; c++)
            best = MAX(real_read(x->dtype == TENON_F64, x->data, first + c), best);
    }
    return best;
}

/* The items are the bins of each region. */
static TenonStatus max_roi_pool_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *x = call->inputs[X], *y = call->outputs[0];
    double scale = tenon_attr(call, "spatial_scale")->f;
    size_t n_channels = (size_t)y->dims[1], width = (size_t)y->dims[3];
    size_t n_bins = (size_t)y->dims[2] * width;

    (void)worker;
    for (size_t item = begin; item < end; item++) {
        size_t roi = item / n_bins, bin = item % n_bins, image = (size_t)roi_element(call, roi, 0);
        PixelRange rows = bin_pixels(call, scale, roi, 0, bin / width);
        PixelRange columns = bin_pixels(call, scale, roi, 1, bin % width);

        for (size_t c = 0; c < n_channels; c++)
            real_write(y->dtype == TENON_F64, y->data, (roi * n_channels + c) * n_bins + bin,
                       rectangle_max(x, image * n_channels + c, rows, columns));
    }
    return TENON_OK;
}

/* As if each region were the whole image. */
static TenonStatus max_roi_pool_prepare(TenonCall *call)
{
    const TenonTensor *x = tenon_input(call, 0), *y = tenon_output(call, 0);

    call->n_flops = (double)(y->dims[0] * y->dims[1]) * (double)x->dims[2] * (double)x->dims[3];
    return TENON_OK;
}

static TenonStatus max_roi_pool_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    size_t n_channels = (size_t)y->dims[1];

    for (size_t roi = 0; roi < (size_t)y->dims[0]; roi++)
        TENON_TRY(check_image(call, roi, roi_element(call, roi, 0)));
    return tenon_parallel_for(call, y->n_elements / n_channels, grain_for(n_channels),
                              max_roi_pool_task, call);
}

static const TenonOp max_roi_pool = {
    TENON_OP_INIT,
    .name = "MaxRoiPool",
    .signature = "X: T, rois: T -> Y: T",
    .attributes = "pooled_shape: ints, spatial_scale: float = 1",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = max_roi_pool_infer,
    .expand = lower_widen,
    .prepare = max_roi_pool_prepare,
    .run = max_roi_pool_run,
};

const TenonOp *const roi_ops[] = {&roi_align, &roi_align_channels_last, &max_roi_pool, NULL};
