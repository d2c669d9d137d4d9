/* PSROIPooling and DeformablePSROIPooling. They are position-sensitive: each part of a region reads
 * channels of its own, so the work stays with channels first. */
#include "openvino_ops/detection/regions.h"

enum { MAP, ROIS, OFFSETS };

/* The most samples along a side of a bin. */
enum { MAX_SPATIAL_BINS = 1024 };

typedef struct Pooler Pooler;

/* One bin of one region, in every output channel. */
typedef struct {
    size_t roi, row, column;
    Box box;
    const float *image;
    float *y; /* zeroed; a channel lies side * side floats after the one before */
} Bin;

struct Pooler {
    const TenonCall *call;
    void (*pool)(const Pooler *pooler, Bin bin);
    size_t height, width, n_outputs, side;
    size_t n_across, n_down; /* `spatial_bins` */
    size_t part_size;
    float scale, offset_scale;
};

static bool is_deformable(const TenonCall *call)
{
    return call->op->data != NULL;
}

static bool is_bilinear(const TenonCall *call)
{
    return !is_deformable(call) && tenon_attr(call, "mode")->i != 0;
}

static TenonStatus psroi_infer_types(TenonCall *call)
{
    int64_t n_across = tenon_attr(call, "spatial_bins_x")->i;
    int64_t n_down = tenon_attr(call, "spatial_bins_y")->i;

    TENON_TRY(REQUIRE_COUNTS(call, 1, "output_dim", "group_size"));
    TENON_TRY(detection_require_positive(call, "spatial_scale"));
    if ((is_deformable(call) || is_bilinear(call)) &&
        (MIN(n_across, n_down) < 1 || MAX(n_across, n_down) > MAX_SPATIAL_BINS))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "spatial_bins are %" PRId64 "x%" PRId64 ", but must be from 1 to %d",
                          n_down, n_across, MAX_SPATIAL_BINS);
    if (!is_deformable(call))
        return TENON_OK;
    if (strcmp(tenon_attr(call, "mode")->s, "bilinear_deformable") != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "mode is '%s', but must be bilinear_deformable",
                          tenon_attr(call, "mode")->s);
    return REQUIRE_COUNTS(call, 1, "part_size");
}

static TenonStatus check_offsets(const TenonCall *call)
{
    int64_t side = tenon_attr(call, "part_size")->i, n_outputs = tenon_attr(call, "output_dim")->i;

    TENON_TRY(require_shape(call, OFFSETS, "offsets",
                            LIST(int64_t, call->inputs[ROIS]->dims[0], -1, side, side)));

    int64_t n_channels = call->inputs[OFFSETS]->dims[1];

    if (n_channels >= 0 && (n_channels < 2 || n_channels % 2 || n_outputs % (n_channels / 2)))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "offsets (input %d) has %" PRId64 " channels, but needs two for each of "
                          "some classes that divide output_dim %" PRId64,
                          OFFSETS, n_channels, n_outputs);
    return TENON_OK;
}

static TenonStatus psroi_infer(TenonCall *call)
{
    int64_t side = tenon_attr(call, "group_size")->i, n_outputs = tenon_attr(call, "output_dim")->i;
    int64_t n_parts = is_bilinear(call) ? tenon_attr(call, "spatial_bins_x")->i *
                                              tenon_attr(call, "spatial_bins_y")->i
                                        : side * side;

    TENON_TRY(require_shape(call, MAP, "features",
                            LIST(int64_t, -1, dims_times(n_outputs, n_parts), -1, -1)));
    TENON_TRY(require_shape(call, ROIS, "rois", LIST(int64_t, -1, ROI_ROW)));
    if (tenon_input(call, OFFSETS))
        TENON_TRY(check_offsets(call));
    return tenon_set_shape(call, 0, 4,
                           (int64_t[]){call->inputs[ROIS]->dims[0], n_outputs, side, side});
}

/* A region along one axis. */
typedef struct {
    float start, size, bin_size;
} Side;

/* @first and @last round to the region's outermost pixels of the image. */
static Side side_read(const Pooler *pooler, float first, float last, float shift)
{
    float start = roundf(first) * pooler->scale - shift;
    float size = (roundf(last) + 1) * pooler->scale - shift - start;

    size = MAX(0.1F, size);
    return (Side){start, size, size / (float)pooler->side};
}

static PixelRange side_pixels(Side side, size_t index, size_t n_pixels)
{
    return pixel_range(floorf((float)index * side.bin_size + side.start),
                       ceilf((float)(index + 1) * side.bin_size + side.start), n_pixels);
}

/* The input's channels are [output, row of bins, column of bins]. */
static const float *planes_of(const Pooler *pooler, Bin bin)
{
    return bin.image + (bin.row * pooler->side + bin.column) * pooler->height * pooler->width;
}

static void pool_average(const Pooler *pooler, Bin bin)
{
    PixelRange rows =
        side_pixels(side_read(pooler, bin.box.y_min, bin.box.y_max, 0), bin.row, pooler->height);
    PixelRange columns =
        side_pixels(side_read(pooler, bin.box.x_min, bin.box.x_max, 0), bin.column, pooler->width);
    size_t n_bins = pooler->side * pooler->side, width = pooler->width;
    size_t area = (rows.end - rows.begin) * (columns.end - columns.begin);

    for (size_t c = 0; c < pooler->n_outputs && area > 0; c++) {
        const float *plane = planes_of(pooler, bin) + c * n_bins * pooler->height * width;
        float sum = 0;

        for (size_t row = rows.begin; row < rows.end; row++)
            for (size_t column = columns.begin; column < columns.end; column++)
                sum += plane[row * width + column];
        bin.y[c * n_bins] = sum / (float)area;
    }
}

/* Adds @sample of each of @n planes, which lie @plane_step planes apart, to a channel of @y. */
static void add_sample(const Pooler *pooler, Sample sample, size_t n, const float *planes,
                       size_t plane_step, float *y)
{
    for (size_t c = 0; c < n; c++) {
        const float *plane = planes + c * plane_step * pooler->height * pooler->width;

        y[c * pooler->side * pooler->side] += (sample.weights[0] * plane[sample.pixels[0]] +
                                               sample.weights[1] * plane[sample.pixels[1]]) +
                                              (sample.weights[2] * plane[sample.pixels[2]] +
                                               sample.weights[3] * plane[sample.pixels[3]]);
    }
}

/* Where output @index lies in part @part of @n_parts of a region; NaN if that is off the map. */
static float place_in_part(const Pooler *pooler, float first, float last, size_t part,
                           size_t n_parts, size_t index, size_t n_pixels)
{
    float start = first * pooler->scale, size = (last * pooler->scale - start) / (float)n_parts;

    return regions_spread(start + (float)part * size, start + (float)(part + 1) * size, index,
                          pooler->side, n_pixels);
}

/* The box is in fractions of the map, and the channels are [row of parts, column of parts, output].
 * Each part is resized to the output's size, and the parts are averaged. */
static void pool_bilinear(const Pooler *pooler, Bin bin)
{
    size_t height = pooler->height, width = pooler->width, n_outputs = pooler->n_outputs;
    float weight = 1 / (float)(pooler->n_down * pooler->n_across);

    for (size_t i = 0; i < pooler->n_down; i++) {
        float y =
            place_in_part(pooler, bin.box.y_min, bin.box.y_max, i, pooler->n_down, bin.row, height);

        for (size_t j = 0; j < pooler->n_across && !isnan(y); j++) {
            float x = place_in_part(pooler, bin.box.x_min, bin.box.x_max, j, pooler->n_across,
                                    bin.column, width);

            if (!isnan(x))
                add_sample(pooler, sample_at(y, x, height, width, weight), n_outputs,
                           bin.image + (i * pooler->n_across + j) * n_outputs * height * width, 1,
                           bin.y);
        }
    }
}

/* Averages, for outputs @first to @first + @n, the samples that are within half a pixel of the map
 * once the bin has moved by @dy and @dx times the region's size. */
static void pool_moved(const Pooler *pooler, Bin bin, size_t first, size_t n, float dy, float dx)
{
    Side rows = side_read(pooler, bin.box.y_min, bin.box.y_max, 0.5F);
    Side columns = side_read(pooler, bin.box.x_min, bin.box.x_max, 0.5F);
    float top = (float)bin.row * rows.bin_size + rows.start + dy * rows.size;
    float left = (float)bin.column * columns.bin_size + columns.start + dx * columns.size;
    size_t height = pooler->height, width = pooler->width, n_bins = pooler->side * pooler->side;
    const float *planes = planes_of(pooler, bin) + first * n_bins * height * width;
    size_t n_samples = 0;

    for (size_t i = 0; i < pooler->n_down; i++) {
        for (size_t j = 0; j < pooler->n_across; j++) {
            float y = top + (float)i * (rows.bin_size / (float)pooler->n_down);
            float x = left + (float)j * (columns.bin_size / (float)pooler->n_across);

            if (y >= -0.5F && y <= (float)height - 0.5F && x >= -0.5F && x <= (float)width - 0.5F) {
                add_sample(pooler, sample_at(y, x, height, width, 1), n, planes, n_bins,
                           bin.y + first * n_bins);
                n_samples++;
            }
        }
    }
    for (size_t c = first; c < first + n && n_samples > 0; c++)
        bin.y[c * n_bins] /= (float)n_samples;
}

/* The offsets are [region, class, x or y, row of parts, column of parts]. */
static void pool_deformable(const Pooler *pooler, Bin bin)
{
    const TenonTensor *offsets = tenon_input(pooler->call, OFFSETS);
    size_t n_classes = offsets ? offsets->dims[1] / 2 : 1, n = pooler->n_outputs / n_classes;
    size_t side = pooler->part_size;
    size_t part = bin.row * side / pooler->side * side + bin.column * side / pooler->side;

    for (size_t label = 0; label < n_classes; label++) {
        size_t at = 2 * (bin.roi * n_classes + label) * side * side + part;
        const float *moves = floats_in(pooler->call, OFFSETS);

        pool_moved(pooler, bin, label * n, n,
                   offsets ? moves[at + side * side] * pooler->offset_scale : 0,
                   offsets ? moves[at] * pooler->offset_scale : 0);
    }
}

static TenonStatus psroi_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Pooler *pooler = context;
    const TenonCall *call = pooler->call;
    size_t side = pooler->side, region_size = pooler->n_outputs * side * side;
    int64_t image_size = dims_product(call->inputs[MAP]->dims, 1, 4);

    (void)worker;
    for (size_t roi = begin; roi < end; roi++) {
        const float *row = floats_in(call, ROIS) + roi * ROI_ROW;
        float *y = floats_out(call, 0) + roi * region_size;

        memset(y, 0, region_size * sizeof *y);
        for (size_t i = 0; i < side && image_size > 0; i++) {
            TENON_TRY(tenon_check_cancelled(call));
            for (size_t j = 0; j < side; j++)
                pooler->pool(pooler, (Bin){roi, i, j, box_load(row + 1),
                                           floats_in(call, MAP) + (int64_t)row[0] * image_size,
                                           y + i * side + j});
        }
    }
    return TENON_OK;
}

static TenonStatus psroi_run(TenonCall *call)
{
    const int64_t *dims = call->outputs[0]->dims;
    Pooler pooler = {
        .call = call,
        .pool = is_deformable(call) ? pool_deformable
                : is_bilinear(call) ? pool_bilinear
                                    : pool_average,
        .height = call->inputs[MAP]->dims[2],
        .width = call->inputs[MAP]->dims[3],
        .n_outputs = dims[1],
        .side = dims[2],
        .n_across = tenon_attr(call, "spatial_bins_x")->i,
        .n_down = tenon_attr(call, "spatial_bins_y")->i,
        .part_size = tenon_attr(call, "part_size")->i,
        .scale = tenon_attr(call, "spatial_scale")->f,
        .offset_scale = tenon_attr(call, "trans_std")->f,
    };
    size_t n_regions;

    TENON_TRY(regions_admit(call, ROIS, &n_regions));
    return tenon_parallel_for(call, n_regions, grain_for(8 * dims_product(dims, 1, 4)), psroi_task,
                              &pooler);
}

#define PSROI_OP(type)                                                                             \
    FLOAT32_OP(type), .infer_types = psroi_infer_types, .infer = psroi_infer, .run = psroi_run
#define PSROI_ATTRIBUTES                                                                           \
    "output_dim: int, group_size: int = 1, spatial_scale: float, spatial_bins_x: int = 1, "        \
    "spatial_bins_y: int = 1"

static const TenonOp psroi_pooling = {
    PSROI_OP("PSROIPooling"),
    .signature = "features: T, rois: floats -> pooled: T",
    .attributes = PSROI_ATTRIBUTES ", mode: average|bilinear = average",
};

static const TenonOp deformable_psroi_pooling = {
    PSROI_OP("DeformablePSROIPooling"),
    .signature = "features: T, rois: floats, offsets?: floats -> pooled: T",
    .attributes = PSROI_ATTRIBUTES ", mode: string = bilinear_deformable, trans_std: float = 1, "
                                   "part_size: int = 1",
    .data = "deformable",
};

const TenonOp *const openvino_psroi_pooling_ops[] = {&psroi_pooling, &deformable_psroi_pooling,
                                                     NULL};
