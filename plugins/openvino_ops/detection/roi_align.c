/* ROIAlign, ROIAlignRotated and ExperimentalDetectronROIFeatureExtractor, which cut a region into
 * bins and pool a grid of bilinear samples in each. They differ in where they find the region.
 * The standard RoiAlign has another maximum, no list that ends early, and no pyramid. */
#include "openvino_ops/detection/forms.h"
#include "openvino_ops/detection/regions.h"

enum { MAP, ROIS, IMAGES };
enum { ASYMMETRIC, HALF_PIXEL_FOR_NN, HALF_PIXEL };

/* The most samples in one region, and those that a kernel gets at a time. */
enum { MAX_SAMPLES = 1 << 24, SAMPLES_AT_ONCE = 64 };

/* A rectangle from @x and @y on, which is then turned about the origin and moved to a centre. */
typedef struct {
    const TenonTensor *maps; /* NULL if it gives zeros */
    size_t image;
    float x, y, width, height;
    float cos, sin, x_centre, y_centre;
} Region;

typedef struct {
    const TenonCall *call;
    Region (*locate)(const TenonCall *call, size_t index);
    int64_t sampling_ratio;
    bool takes_max;
} Aligner;

/* The bins of one region: their size, and the samples along each side of one. */
typedef struct {
    float width, height;
    size_t n_across, n_down;
} Bins;

/* A sample more than a pixel off the map counts as 0. As in OpenVINO, a maximum starts at 0. */
static void pool_bin(const Aligner *aligner, const Region *region, Bins bins, size_t row,
                     size_t column, float *y)
{
    const RegionKernels *kernels = region_kernels(aligner->call->isa);
    const int64_t *dims = region->maps->dims;
    const float *map = (const float *)region->maps->data + region->image * dims_product(dims, 1, 4);
    float weight = aligner->takes_max ? 1 : 1 / (float)(bins.n_down * bins.n_across);
    float top = region->y + (float)row * bins.height, left = region->x + (float)column * bins.width;
    float down = bins.height / (float)bins.n_down, across = bins.width / (float)bins.n_across;
    Blending how = {dims[3], aligner->takes_max};
    Sample samples[SAMPLES_AT_ONCE];
    size_t n = 0;

    for (size_t i = 0; i < bins.n_down; i++) {
        for (size_t j = 0; j < bins.n_across; j++) {
            float v = top + ((float)i + 0.5F) * down, u = left + ((float)j + 0.5F) * across;
            float at_y = v * region->cos - u * region->sin + region->y_centre;
            float at_x = v * region->sin + u * region->cos + region->x_centre;

            if (at_y >= -1 && at_y <= (float)dims[1] && at_x >= -1 && at_x <= (float)dims[2])
                samples[n++] = sample_at(at_y, at_x, dims[1], dims[2], weight);
            if (n == SAMPLES_AT_ONCE) {
                kernels->blend(samples, n, how, map, y);
                how.continues = true;
                n = 0;
            }
        }
    }
    kernels->blend(samples, n, how, map, y);
}

static TenonStatus pool_region(const Aligner *aligner, size_t index)
{
    const TenonCall *call = aligner->call;
    const int64_t *dims = call->outputs[0]->dims;
    Region region = aligner->locate(call, index);
    Bins bins = {region.width / (float)dims[2], region.height / (float)dims[1]};
    double ratio = (double)aligner->sampling_ratio;
    double n_across = ratio > 0 ? ratio : ceilf(bins.width);
    double n_down = ratio > 0 ? ratio : ceilf(bins.height);
    double n_samples = n_across * n_down * (double)(dims[1] * dims[2]);
    float *y = floats_out(call, 0) + index * dims_product(dims, 1, 4);

    if (!region.maps || region.maps->n_elements == 0 || n_across <= 0 || n_down <= 0) {
        memset(y, 0, dims_product(dims, 1, 4) * sizeof *y);
        return TENON_OK;
    }
    if (!(n_samples <= MAX_SAMPLES))
        return tenon_fail(call, TENON_INVALID_DATA,
                          "region %zu needs %g samples, but the limit is %d", index, n_samples,
                          MAX_SAMPLES);
    bins.n_across = (size_t)n_across;
    bins.n_down = (size_t)n_down;
    for (int64_t row = 0; row < dims[1]; row++)
        for (int64_t column = 0; column < dims[2]; column++, y += dims[3])
            pool_bin(aligner, &region, bins, row, column, y);
    return tenon_check_cancelled(call);
}

static TenonStatus pool_task(void *context, size_t begin, size_t end, size_t worker)
{
    (void)worker;
    for (size_t index = begin; index < end; index++)
        TENON_TRY(pool_region(context, index));
    return TENON_OK;
}

static TenonStatus pool_regions(const TenonCall *call, size_t n_regions,
                                Region (*locate)(const TenonCall *call, size_t index))
{
    Aligner aligner = {call, locate, tenon_attr(call, "sampling_ratio")->i,
                       tenon_attr(call, "mode")->i != 0};

    return tenon_parallel_for(call, n_regions,
                              grain_for(4 * dims_product(call->outputs[0]->dims, 1, 4)), pool_task,
                              &aligner);
}

/* The region at (corners + @before) * @scale - @after, with sides of at least @min_side. */
static Region region_from_corners(const float *corners, float before, float scale, float after,
                                  float min_side)
{
    float at[4];

    for (size_t i = 0; i < 4; i++)
        at[i] = (corners[i] + before) * scale - after;
    return (Region){.x = at[0],
                    .y = at[1],
                    .width = MAX(min_side, at[2] - at[0]),
                    .height = MAX(min_side, at[3] - at[1]),
                    .cos = 1};
}

static bool is_rotated(const TenonCall *call)
{
    return tenon_attr(call, "clockwise_mode")->kind != TENON_ATTR_NONE;
}

static Region locate_upright(const TenonCall *call, size_t index)
{
    int64_t mode = tenon_attr(call, "aligned_mode")->i;
    Region region =
        region_from_corners(floats_in(call, ROIS) + 4 * index, mode == HALF_PIXEL ? 0.5F : 0,
                            tenon_attr(call, "spatial_scale")->f, mode == ASYMMETRIC ? 0 : 0.5F,
                            mode == ASYMMETRIC ? 1 : -INFINITY);

    region.maps = call->inputs[MAP];
    region.image = (size_t)tensor_int_at(call->inputs[IMAGES], index);
    return region;
}

/* A row is x and y of the centre, width, height, and an angle in radians. */
static Region locate_rotated(const TenonCall *call, size_t index)
{
    const float *row = floats_in(call, ROIS) + 5 * index;
    float scale = tenon_attr(call, "spatial_scale")->f;
    float angle = tenon_attr(call, "clockwise_mode")->i ? -row[4] : row[4];

    return (Region){
        .maps = call->inputs[MAP],
        .image = (size_t)tensor_int_at(call->inputs[IMAGES], index),
        .x = -row[2] * scale / 2,
        .y = -row[3] * scale / 2,
        .width = row[2] * scale,
        .height = row[3] * scale,
        .cos = cosf(angle),
        .sin = sinf(angle),
        .x_centre = row[0] * scale - 0.5F,
        .y_centre = row[1] * scale - 0.5F,
    };
}

static TenonStatus align_expand(TenonCall *call, TenonGraph *patch)
{
    return regions_lower(call, patch, MAP, MAP + 1);
}

static TenonStatus align_infer(TenonCall *call)
{
    TENON_TRY(REQUIRE_COUNTS(call, 1, "pooled_h", "pooled_w"));
    /* The converter passes on torchvision's default of -1, which means what 0 does. */
    TENON_TRY(REQUIRE_COUNTS(call, -1, "sampling_ratio"));
    TENON_TRY(detection_require_positive(call, "spatial_scale"));
    TENON_TRY(require_rank(call, MAP, "the feature map", 4));
    TENON_TRY(require_shape(call, ROIS, "rois", LIST(int64_t, -1, is_rotated(call) ? 5 : 4)));
    TENON_TRY(require_shape(call, IMAGES, "batch_indices", 1, call->inputs[ROIS]->dims));
    return tenon_set_shape(call, 0, 4,
                           (int64_t[]){call->inputs[ROIS]->dims[0], tenon_attr(call, "pooled_h")->i,
                                       tenon_attr(call, "pooled_w")->i,
                                       call->inputs[MAP]->dims[3]});
}

static TenonStatus align_run(TenonCall *call)
{
    size_t n_regions;

    TENON_TRY(regions_admit(call, IMAGES, &n_regions));
    return pool_regions(call, n_regions, is_rotated(call) ? locate_rotated : locate_upright);
}

#define ALIGN_FIELDS(more_attributes)                                                              \
    .signature = "features: T, rois: T, batch_indices: integers -> pooled: T",                     \
    .attributes = "pooled_h: int, pooled_w: int, sampling_ratio: int, spatial_scale: "             \
                  "float, " more_attributes
#define UPRIGHT_FIELDS                                                                             \
    ALIGN_FIELDS(                                                                                  \
        "mode: avg|max, aligned_mode: asymmetric|half_pixel_for_nn|half_pixel = asymmetric")
#define ROTATED_FIELDS ALIGN_FIELDS("clockwise_mode: int = 0")

static const TenonOp upright = {
    REGIONS_OP("ROIAlign"),
    UPRIGHT_FIELDS,
    .since = 3,
    .expand = align_expand,
};

static const TenonOp upright_channels_last = {
    CHANNELS_LAST_OP("ROIAlign"),
    UPRIGHT_FIELDS,
    .infer = align_infer,
    .run = align_run,
};

static const TenonOp rotated = {
    REGIONS_OP("ROIAlignRotated"),
    ROTATED_FIELDS,
    .since = 14,
    .expand = align_expand,
};

static const TenonOp rotated_channels_last = {
    CHANNELS_LAST_OP("ROIAlignRotated"),
    ROTATED_FIELDS,
    .infer = align_infer,
    .run = align_run,
};

/* The feature extractor takes the regions, then the levels of a pyramid over one image. */
enum { PYRAMID_ROIS, FIRST_LEVEL };

static TenonStatus pyramid_expand(TenonCall *call, TenonGraph *patch)
{
    lower_output(call, patch, 1, call->node->inputs[PYRAMID_ROIS]);
    return regions_lower(call, patch, FIRST_LEVEL, call->n_inputs);
}

static TenonStatus pyramid_infer(TenonCall *call)
{
    const TenonAttr *scales = tenon_attr(call, "pyramid_scales");
    const int64_t *first = call->inputs[FIRST_LEVEL]->dims;
    int64_t side = tenon_attr(call, "output_size")->i;

    TENON_TRY(REQUIRE_COUNTS(call, 1, "output_size"));
    TENON_TRY(REQUIRE_COUNTS(call, 0, "sampling_ratio"));
    TENON_TRY(require_shape(call, PYRAMID_ROIS, "rois", LIST(int64_t, -1, 4)));
    for (size_t i = FIRST_LEVEL; i < call->n_inputs; i++) {
        const int64_t *dims = call->inputs[i]->dims;

        TENON_TRY(require_rank(call, i, "a level", 4));
        if (!dims_agree(dims[0], 1) || !dims_agree(dims[3], first[3]))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "input %zu has %" PRId64 " images of %" PRId64
                              " channels, but must have one of %" PRId64,
                              i, dims[0], dims[3], first[3]);
        if (i - FIRST_LEVEL >= scales->n_values || scales->ints[i - FIRST_LEVEL] < 1)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "pyramid_scales has no positive value for input %zu", i);
    }
    return tenon_set_shape(call, 0, 4,
                           (int64_t[]){call->inputs[PYRAMID_ROIS]->dims[0], side, side, first[3]});
}

/* A region of 224 by 224 belongs to level 2, and each doubling of its sides to the next. */
static Region locate_in_pyramid(const TenonCall *call, size_t index)
{
    const float *corners = floats_in(call, PYRAMID_ROIS) + 4 * index;
    float area = (corners[2] - corners[0]) * (corners[3] - corners[1]);

    if (!(area > 0))
        return (Region){0};

    double best = floorf(log2f(sqrtf(area) / 224 + 1e-6F) + 2);
    size_t level = (size_t)MIN(MAX(best, 0), (double)(call->n_inputs - FIRST_LEVEL - 1));
    float scale = 1 / (float)tenon_attr(call, "pyramid_scales")->ints[level];
    Region region =
        region_from_corners(corners, 0, scale, tenon_attr(call, "aligned")->i ? 0.5F : 0, 1);

    region.maps = call->inputs[FIRST_LEVEL + level];
    return region;
}

static TenonStatus pyramid_run(TenonCall *call)
{
    return pool_regions(call, (size_t)call->outputs[0]->dims[0], locate_in_pyramid);
}

static const TenonOp pyramid = {
    REGIONS_OP("ExperimentalDetectronROIFeatureExtractor"),
    .since = 6,
    .signature = DETECTRON_FEATURES_SIGNATURE,
    .attributes = DETECTRON_FEATURES_ATTRIBUTES,
    .expand = pyramid_expand,
};

static const TenonOp pyramid_channels_last = {
    CHANNELS_LAST_OP("ExperimentalDetectronROIFeatureExtractor"),
    .signature = "rois: T, levels...: T -> features: T",
    .attributes = DETECTRON_FEATURES_ATTRIBUTES,
    .infer = pyramid_infer,
    .run = pyramid_run,
};

const TenonOp *const openvino_roi_align_ops[] = {
    &upright, &upright_channels_last, &rotated, &rotated_channels_last,
    &pyramid, &pyramid_channels_last, NULL,
};
