/* Three ExperimentalDetectron layers: DetectionOutput, PriorGridGenerator and TopKROIs. Each fills
 * what it leaves of its outputs with zeros. */
#include <math.h>

#include "openvino_ops/detection/forms.h"
#include "openvino_ops/detection/lists.h"

enum { ROIS, DELTAS, SCORES, IMAGE_INFO };
enum { OUT_BOXES, OUT_CLASSES, OUT_SCORES };

static TenonStatus detection_output_infer(TenonCall *call)
{
    const TenonAttr *weights = tenon_attr(call, "deltas_weights");
    int64_t n_classes = tenon_attr(call, "num_classes")->i;
    int64_t n_rows = tenon_attr(call, "max_detections_per_image")->i;

    TENON_TRY(REQUIRE_COUNTS(call, 0, "num_classes", "max_detections_per_image"));
    if (weights->n_values != 4)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "deltas_weights has %zu values, but needs 4", weights->n_values);
    TENON_TRY(detection_require_positive(call, "deltas_weights"));
    TENON_TRY(require_shape(call, ROIS, "rois", LIST(int64_t, -1, 4)));

    int64_t n_rois = call->inputs[ROIS]->dims[0];

    TENON_TRY(require_shape(call, DELTAS, "deltas", LIST(int64_t, n_rois, 4 * n_classes)));
    TENON_TRY(require_shape(call, SCORES, "scores", LIST(int64_t, n_rois, n_classes)));
    TENON_TRY(require_shape(call, IMAGE_INFO, "im_info", LIST(int64_t, 1, 3)));
    TENON_TRY(tenon_set_shape(call, OUT_BOXES, 2, (int64_t[]){n_rows, 4}));
    TENON_TRY(tenon_set_shape(call, OUT_CLASSES, 1, &n_rows));
    return tenon_set_shape(call, OUT_SCORES, 1, &n_rows);
}

static TenonStatus detection_output_prepare(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    return lists_prepare(call, (ListsShape){1, dims[1], dims[0], .has_boxes_per_class = true,
                                            .breaks_ties_by_box = true});
}

/* Class 0 is the background. As in OpenVINO, a box is cut off at 0 but not at the image's size. */
static void collect_boxes(const Lists *lists)
{
    const TenonCall *call = lists->call;
    const float *w = tenon_attr(call, "deltas_weights")->floats;
    float min_score = tenon_attr(call, "score_threshold")->f;
    float max_log = tenon_attr(call, "max_delta_log_wh")->f;
    size_t n_classes = lists->shape.n_classes;

    for (size_t i = 0; i < lists->shape.n_boxes; i++) {
        const float *scores = floats_in(call, SCORES) + i * n_classes;
        Box roi = box_load(floats_in(call, ROIS) + 4 * i);

        if (!(roi.x_max > roi.x_min && roi.y_max > roi.y_min))
            continue;
        for (size_t label = 1; label < n_classes; label++) {
            if (!(scores[label] > min_score))
                continue;

            const float *d = floats_in(call, DELTAS) + 4 * (i * n_classes + label);
            Box box = box_regress(box_grow(roi, 1),
                                  (float[]){d[0] / w[0], d[1] / w[1], MIN(max_log, d[2] / w[2]),
                                            MIN(max_log, d[3] / w[3])});

            lists_boxes(lists, 0, label)[i] = box_clip(box_grow(box, -1), INFINITY, INFINITY);
            lists_add(lists, 0, label, i, scores[label]);
        }
    }
}

/* The detections go by class if they all fit, and else by score. */
static TenonStatus detection_output_run(TenonCall *call)
{
    Lists lists = lists_open(call);
    size_t n_rows = call->outputs[OUT_SCORES]->n_elements;

    collect_boxes(&lists);
    TENON_TRY(lists_suppress(&lists, (BoxRule){.max_tried = SIZE_MAX,
                                               .max_kept = detection_limit(call, "post_nms_count"),
                                               .max_overlap = tenon_attr(call, "nms_threshold")->f,
                                               .margin = 1}));

    ListsOrder order = lists_count(&lists, 0) > n_rows ? BY_SCORE : BY_IMAGE_AND_CLASS;

    lists_keep_best(&lists, n_rows);
    for (size_t output = OUT_BOXES; output <= OUT_SCORES; output++)
        detection_clear(call, output);
    for (size_t i = 0, n = lists_merge(&lists, order); i < n; i++) {
        Detection found = lists_detection(&lists, i);

        box_store(floats_out(call, OUT_BOXES) + 4 * i,
                  lists_boxes(&lists, 0, found.label)[found.box]);
        detection_write_index(call, OUT_CLASSES, i, found.label);
        floats_out(call, OUT_SCORES)[i] = found.score;
    }
    return TENON_OK;
}

static const TenonOp detection_output = {
    FLOAT32_OP("ExperimentalDetectronDetectionOutput"),
    .since = 6,
    .signature = DETECTRON_DETECTION_OUTPUT_SIGNATURE,
    .attributes = DETECTRON_DETECTION_OUTPUT_ATTRIBUTES,
    .infer = detection_output_infer,
    .prepare = detection_output_prepare,
    .run = detection_output_run,
};

enum { PRIORS, FEATURES, IMAGE };

/* The cells along @axis, 2 or 3: as many as the features have, unless an attribute says fewer. */
static int64_t count_cells(const TenonCall *call, int axis)
{
    int64_t stated = tenon_attr(call, axis == 2 ? "h" : "w")->i;

    return stated ? stated : call->inputs[FEATURES]->dims[axis];
}

static float cell_step(const TenonCall *call, int axis)
{
    float stated = tenon_attr(call, axis == 2 ? "stride_y" : "stride_x")->f;

    return stated != 0 ? stated
                       : (float)call->inputs[IMAGE]->dims[axis] / (float)count_cells(call, axis);
}

static TenonStatus prior_grid_infer(TenonCall *call)
{
    TENON_TRY(REQUIRE_COUNTS(call, 0, "h", "w"));
    TENON_TRY(require_shape(call, PRIORS, "priors", LIST(int64_t, -1, 4)));
    TENON_TRY(require_rank(call, FEATURES, "feature_map", 4));
    TENON_TRY(require_rank(call, IMAGE, "im_data", 4));

    const int64_t *map = call->inputs[FEATURES]->dims, n_priors = call->inputs[PRIORS]->dims[0];

    for (int axis = 2; axis < 4; axis++)
        if (map[axis] >= 0 && count_cells(call, axis) > map[axis])
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "%s is %" PRId64 ", but the feature map is only %s",
                              axis == 2 ? "h" : "w", count_cells(call, axis),
                              tenon_describe(call, call->inputs[FEATURES]));
    if (tenon_attr(call, "flatten")->i)
        return tenon_set_shape(call, 0, 2,
                               (int64_t[]){dims_times(dims_product(map, 2, 4), n_priors), 4});
    return tenon_set_shape(call, 0, 4, (int64_t[]){map[2], map[3], n_priors, 4});
}

static TenonStatus prior_grid_run(TenonCall *call)
{
    int64_t n_rows = count_cells(call, 2), n_columns = count_cells(call, 3);
    float y_step = cell_step(call, 2), x_step = cell_step(call, 3), *to = floats_out(call, 0);
    const float *priors = floats_in(call, PRIORS), *end = priors + call->inputs[PRIORS]->n_elements;

    for (int64_t row = 0; row < n_rows; row++) {
        for (int64_t column = 0; column < n_columns; column++) {
            float x = x_step * ((float)column + 0.5F), y = y_step * ((float)row + 0.5F);

            for (const float *prior = priors; prior < end; prior += 4, to += 4)
                box_store(to, box_shift(box_load(prior), x, y));
        }
    }
    memset(to, 0, (floats_out(call, 0) + call->outputs[0]->n_elements - to) * sizeof *to);
    return TENON_OK;
}

static const TenonOp prior_grid = {
    FLOAT32_OP("ExperimentalDetectronPriorGridGenerator"),
    .since = 6,
    .signature = DETECTRON_PRIOR_GRID_SIGNATURE,
    .attributes = DETECTRON_PRIOR_GRID_ATTRIBUTES,
    .infer = prior_grid_infer,
    .run = prior_grid_run,
};

static TenonStatus top_k_infer(TenonCall *call)
{
    TENON_TRY(REQUIRE_COUNTS(call, 0, "max_rois"));
    TENON_TRY(require_shape(call, 0, "rois", LIST(int64_t, -1, 4)));
    TENON_TRY(require_shape(call, 1, "scores", 1, call->inputs[0]->dims));
    return tenon_set_shape(call, 0, 2, (int64_t[]){tenon_attr(call, "max_rois")->i, 4});
}

static TenonStatus top_k_prepare(TenonCall *call)
{
    return lists_prepare(call, (ListsShape){1, 1, call->inputs[1]->n_elements});
}

static TenonStatus top_k_run(TenonCall *call)
{
    Lists lists = lists_open(call);
    BoxList list = {.candidates = lists.candidates};

    for (size_t i = 0; i < lists.shape.n_boxes; i++)
        list_add(&list, i, floats_in(call, 1)[i]);

    size_t n = boxes_rank(list.candidates, list.n_candidates, detection_limit(call, "max_rois"));

    detection_clear(call, 0);
    for (size_t i = 0; i < n; i++)
        box_store(floats_out(call, 0) + 4 * i,
                  box_load(floats_in(call, 0) + 4 * (size_t)list.candidates[i].box));
    return TENON_OK;
}

static const TenonOp top_k = {
    FLOAT32_OP("ExperimentalDetectronTopKROIs"),
    .since = 6,
    .signature = DETECTRON_TOP_K_SIGNATURE,
    .attributes = DETECTRON_TOP_K_ATTRIBUTES,
    .infer = top_k_infer,
    .prepare = top_k_prepare,
    .run = top_k_run,
};

const TenonOp *const openvino_detectron_ops[] = {&detection_output, &prior_grid, &top_k, NULL};
