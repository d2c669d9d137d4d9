/* ROIPooling: the maximum over each bin of a region, or one bilinear sample for it. Unlike the
 * standard MaxRoiPool, it takes a list of regions that ends early. */
#include "openvino_ops/detection/regions.h"

enum { MAP, ROIS };

static TenonStatus roi_pooling_expand(TenonCall *call, TenonGraph *patch)
{
    return regions_lower(call, patch, MAP, MAP + 1);
}

/* Files state the bins along @axis, 0 for y, in up to three ways. */
static int64_t count_bins(const TenonCall *call, size_t axis)
{
    const TenonAttr *own = tenon_attr(call, axis == 0 ? "pooled_h" : "pooled_w");
    const TenonAttr *both = tenon_attr(call, "output_roi");

    if (both->n_values != 2)
        both = tenon_attr(call, "output_size");
    return own->kind || both->n_values != 2 ? own->i : both->ints[axis];
}

static TenonStatus roi_pooling_infer(TenonCall *call)
{
    int64_t height = count_bins(call, 0), width = count_bins(call, 1);

    if (height < 1 || width < 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "the pooled size is %" PRId64 "x%" PRId64 ", but must be positive",
                          height, width);
    TENON_TRY(detection_require_positive(call, "spatial_scale"));
    TENON_TRY(require_rank(call, MAP, "the feature map", 4));
    TENON_TRY(require_shape(call, ROIS, "rois", LIST(int64_t, -1, ROI_ROW)));
    return tenon_set_shape(
        call, 0, 4,
        (int64_t[]){call->inputs[ROIS]->dims[0], height, width, call->inputs[MAP]->dims[3]});
}

/* The pixels of bin @index of @n, where @first and @last round to the region's outermost pixels. */
static PixelRange bin_pixels(float first, float last, size_t index, size_t n, size_t n_pixels)
{
    double begin = roundf(first), size = MAX(1, roundf(last) - begin + 1);

    return pixel_range(begin + floor((double)index * size / (double)n),
                       begin + ceil((double)(index + 1) * size / (double)n), n_pixels);
}

/* One row of a region's bins. */
typedef struct {
    const float *map;
    size_t height, width, n_channels;
    Box box;
    size_t index, n_rows, n_columns;
} BinRow;

static void pool_max(const RegionKernels *kernels, BinRow row, float scale, float *y)
{
    size_t n_channels = row.n_channels;
    PixelRange rows =
        bin_pixels(row.box.y_min * scale, row.box.y_max * scale, row.index, row.n_rows, row.height);

    for (size_t j = 0; j < row.n_columns; j++, y += n_channels) {
        PixelRange columns =
            bin_pixels(row.box.x_min * scale, row.box.x_max * scale, j, row.n_columns, row.width);

        if (rows.begin < rows.end && columns.begin < columns.end)
            kernels->max(rows.end - rows.begin, columns.end - columns.begin, row.width * n_channels,
                         n_channels,
                         row.map + (rows.begin * row.width + columns.begin) * n_channels, y);
        else
            memset(y, 0, n_channels * sizeof *y);
    }
}

/* The box is in fractions of the map. */
static void pool_bilinear(const RegionKernels *kernels, BinRow row, float *y)
{
    float at_y = regions_spread(row.box.y_min, row.box.y_max, row.index, row.n_rows, row.height);

    for (size_t j = 0; j < row.n_columns; j++, y += row.n_channels) {
        float at_x = regions_spread(row.box.x_min, row.box.x_max, j, row.n_columns, row.width);
        bool is_inside = !isnan(at_y) && !isnan(at_x);
        Sample sample = is_inside ? sample_at(at_y, at_x, row.height, row.width, 1) : (Sample){0};

        kernels->blend(&sample, is_inside, (Blending){.n_channels = row.n_channels}, row.map, y);
    }
}

/* The items are the rows of bins of each region. */
static TenonStatus roi_pooling_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const int64_t *x = call->inputs[MAP]->dims, *y = call->outputs[0]->dims;
    float scale = tenon_attr(call, "spatial_scale")->f;
    bool is_bilinear = tenon_attr(call, "method")->i != 0;

    (void)worker;
    for (size_t item = begin; item < end; item++) {
        const float *roi = floats_in(call, ROIS) + item / y[1] * ROI_ROW;
        float *to = floats_out(call, 0) + item * y[2] * y[3];
        BinRow row = {
            .map = floats_in(call, MAP) + (int64_t)roi[0] * dims_product(x, 1, 4),
            .height = x[1],
            .width = x[2],
            .n_channels = x[3],
            .box = box_load(roi + 1),
            .index = item % y[1],
            .n_rows = y[1],
            .n_columns = y[2],
        };

        if (is_bilinear)
            pool_bilinear(region_kernels(call->isa), row, to);
        else
            pool_max(region_kernels(call->isa), row, scale, to);
    }
    return tenon_check_cancelled(call);
}

static TenonStatus roi_pooling_run(TenonCall *call)
{
    const int64_t *dims = call->outputs[0]->dims;
    size_t n_regions;

    TENON_TRY(regions_admit(call, ROIS, &n_regions));
    return tenon_parallel_for(call, n_regions * dims[1], grain_for(dims[2] * dims[3]),
                              roi_pooling_task, call);
}

#define ROI_POOLING_FIELDS                                                                         \
    .signature = "features: T, rois: T -> pooled: T",                                              \
    .attributes = "pooled_h?: int, pooled_w?: int, output_size?: ints, output_roi?: ints, "        \
                  "spatial_scale: float, method: max|bilinear = max"

static const TenonOp roi_pooling = {
    REGIONS_OP("ROIPooling"),
    ROI_POOLING_FIELDS,
    .expand = roi_pooling_expand,
};

static const TenonOp roi_pooling_channels_last = {
    CHANNELS_LAST_OP("ROIPooling"),
    ROI_POOLING_FIELDS,
    .infer = roi_pooling_infer,
    .run = roi_pooling_run,
};

const TenonOp *const openvino_roi_pooling_ops[] = {&roi_pooling, &roi_pooling_channels_last, NULL};
