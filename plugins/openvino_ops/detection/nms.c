/* NonMaxSuppression, hard or soft, and NMSRotated. They differ from ONNX's operator in their
 * further outputs, their order, and what becomes of a box that overlaps by exactly the threshold.
 */
#include <math.h>

#include "openvino_ops/detection/lists.h"
#include "openvino_ops/detection/rotated.h"

enum { BOXES, SCORES, MAX_KEPT, MAX_OVERLAP, MIN_SCORE, SIGMA };
enum { SELECTED_INDICES, SELECTED_SCORES, N_SELECTED };

typedef struct {
    Lists lists;
    BoxRule rule;
    float min_score, sigma;
} Nms;

static bool is_rotated(const TenonCall *call)
{
    return call->op->data != NULL;
}

static TenonStatus nms_infer_types(TenonCall *call)
{
    TENON_TRY(tenon_set_dtype(call, SELECTED_INDICES, detection_index_dtype(call, "output_type")));
    return tenon_set_dtype(call, N_SELECTED, detection_index_dtype(call, "output_type"));
}

static TenonStatus nms_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[BOXES]->dims;

    TENON_TRY(require_shape(call, BOXES, "boxes",
                            LIST(int64_t, -1, -1, is_rotated(call) ? ROTATED_ROW : 4)));
    TENON_TRY(require_shape(call, SCORES, "scores", LIST(int64_t, dims[0], -1, dims[1])));
    for (size_t i = MAX_KEPT; i <= SIGMA; i++)
        TENON_TRY(require_scalar(call, i, "a limit"));
    TENON_TRY(tenon_set_shape(call, SELECTED_INDICES, 2, (int64_t[]){TENON_UNKNOWN, 3}));
    TENON_TRY(tenon_set_shape(call, SELECTED_SCORES, 2, (int64_t[]){TENON_UNKNOWN, 3}));
    return tenon_set_shape(call, N_SELECTED, 1, (int64_t[]){1});
}

static TenonStatus nms_prepare(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    return lists_prepare(call, (ListsShape){dims[0], dims[1], dims[2]});
}

static void read_boxes(const Lists *lists)
{
    bool is_centered = tenon_attr(lists->call, "box_encoding")->i != 0;
    const float *p = floats_in(lists->call, BOXES);

    for (size_t i = 0; i < lists->shape.n_images * lists->shape.n_boxes; i++, p += 4)
        lists->boxes[i] = is_centered ? box_from_center(p[0], p[1], p[2], p[3])
                                      : box_from_corners(p[0], p[1], p[2], p[3]);
}

static TenonStatus suppress_list(const void *context, size_t image, size_t label, BoxList *list)
{
    const Nms *nms = context;
    const TenonCall *call = nms->lists.call;
    size_t n_boxes = nms->lists.shape.n_boxes;
    const float *scores =
        floats_in(call, SCORES) + (image * nms->lists.shape.n_classes + label) * n_boxes;

    for (uint32_t i = 0; i < n_boxes; i++)
        if (scores[i] > nms->min_score)
            list_add(list, i, scores[i]);
    if (is_rotated(call))
        return rotated_suppress(call, floats_in(call, BOXES) + image * n_boxes * ROTATED_ROW,
                                tenon_attr(call, "clockwise")->i, nms->rule.max_overlap,
                                nms->rule.max_kept, list);
    if (nms->sigma > 0)
        return boxes_suppress_soft(call, nms->rule.max_kept, nms->sigma, nms->min_score, n_boxes,
                                   list);
    return boxes_suppress_hard(call, nms->rule, list);
}

static TenonStatus write_selection(TenonCall *call, const Lists *lists)
{
    size_t n = lists_merge(
        lists, tenon_attr(call, "sort_result_descending")->i ? BY_SCORE : BY_IMAGE_AND_CLASS);

    TENON_TRY(tenon_alloc_output(call, SELECTED_INDICES, 2, (int64_t[]){(int64_t)n, 3}));
    TENON_TRY(tenon_alloc_output(call, SELECTED_SCORES, 2, (int64_t[]){(int64_t)n, 3}));
    detection_write_index(call, N_SELECTED, 0, n);
    for (size_t i = 0; i < n; i++) {
        Detection found = lists_detection(lists, i);
        float row[] = {(float)found.image, (float)found.label, found.score};

        detection_write_index(call, SELECTED_INDICES, 3 * i, found.image);
        detection_write_index(call, SELECTED_INDICES, 3 * i + 1, found.label);
        detection_write_index(call, SELECTED_INDICES, 3 * i + 2, found.box);
        if (tenon_output(call, SELECTED_SCORES))
            memcpy(floats_out(call, SELECTED_SCORES) + 3 * i, row, sizeof row);
    }
    return TENON_OK;
}

static float scalar_or_zero(const TenonCall *call, size_t input)
{
    return tenon_input(call, input) ? *floats_in(call, input) : 0;
}

static TenonStatus nms_run(TenonCall *call)
{
    int64_t max_kept = tenon_input(call, MAX_KEPT) ? tensor_int_at(call->inputs[MAX_KEPT], 0) : 0;
    Nms nms = {
        .lists = lists_open(call),
        .rule = {.max_tried = SIZE_MAX,
                 .max_kept = (size_t)MAX(max_kept, 0),
                 .max_overlap = scalar_or_zero(call, MAX_OVERLAP),
                 .drops_equal = true},
        .min_score = scalar_or_zero(call, MIN_SCORE),
        .sigma = scalar_or_zero(call, SIGMA),
    };

    if (!(nms.sigma >= 0))
        return tenon_fail(call, TENON_INVALID_DATA, "soft_nms_sigma is %g, but must be 0 or more",
                          nms.sigma);
    if (isnan(nms.rule.max_overlap))
        return tenon_fail(call, TENON_INVALID_DATA, "iou_threshold is NaN");
    if (!is_rotated(call))
        read_boxes(&nms.lists);
    TENON_TRY(lists_for_each(&nms.lists, suppress_list, &nms));
    return write_selection(call, &nms.lists);
}

#define NMS_OP(type)                                                                               \
    FLOAT32_OP(type), .infer_types = nms_infer_types, .infer = nms_infer, .prepare = nms_prepare,  \
                      .run = nms_run
#define NMS_OUTPUTS                                                                                \
    " -> selected_indices: int32|int64, selected_scores?: float32, valid_outputs?: int32|int64"
#define NMS_ATTRIBUTES "sort_result_descending: int = 1, output_type: i64|i32 = i64"

static const TenonOp non_max_suppression = {
    NMS_OP("NonMaxSuppression"),
    .signature = "boxes: floats, scores: floats, max_output_boxes_per_class?: integers, "
                 "iou_threshold?: floats, score_threshold?: floats, "
                 "soft_nms_sigma?: floats" NMS_OUTPUTS,
    .attributes = NMS_ATTRIBUTES ", box_encoding: corner|center = corner",
};

static const TenonOp nms_rotated = {
    NMS_OP("NMSRotated"),
    .since = 13,
    .signature = "boxes: floats, scores: floats, max_output_boxes_per_class: integers, "
                 "iou_threshold: floats, score_threshold: floats" NMS_OUTPUTS,
    .attributes = NMS_ATTRIBUTES ", clockwise: int = 1",
    .data = "rotated",
};

const TenonOp *const openvino_nms_ops[] = {&non_max_suppression, &nms_rotated, NULL};
