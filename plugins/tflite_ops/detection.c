/* TFLite_Detection_PostProcess: decodes an SSD's boxes, and keeps the best that do not overlap. */
#include <math.h>

#include "common/boxes.h"
#include "common/shape.h"
#include "tflite_ops/tflite.h"

enum { ENCODINGS, PREDICTIONS, ANCHORS };
enum { BOXES, CLASSES, SCORES, COUNT };

typedef struct {
    size_t n_boxes, n_classes;
    size_t max_detections, max_per_class, max_classes;
    float min_score, max_overlap;
    double scales[4]; /* y, x, height, width, as an encoding has them */
    bool is_regular;
    size_t boxes_at, candidates_at, best_at; /* in the scratch */
} Plan;

typedef struct {
    float score;
    uint32_t box, label;
} Detection;

static TenonStatus detection_infer_types(TenonCall *call)
{
    static const char *const counts[] = {"max_detections", "max_classes_per_detection",
                                         "detections_per_class", "num_classes"};
    float max_overlap = tenon_attr(call, "nms_iou_threshold")->f;

    for (size_t i = 0; i < N_ITEMS(counts); i++) {
        int64_t count = tenon_attr(call, counts[i])->i;

        if (count < 1 || count > INT32_MAX)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s cannot be %" PRId64, counts[i],
                              count);
    }
    if (!(max_overlap > 0 && max_overlap <= 1))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "nms_iou_threshold must be above 0 and at most 1, but is %g",
                          max_overlap);
    return TENON_OK;
}

static TenonStatus check_inputs(const TenonCall *call)
{
    const TenonTensor *encodings = call->inputs[ENCODINGS],
                      *predictions = call->inputs[PREDICTIONS];
    int64_t n_classes = tenon_attr(call, "num_classes")->i;

    TENON_TRY(require_shape(call, ENCODINGS, "box_encodings",
                            LIST(int64_t, 1, TENON_UNKNOWN, TENON_UNKNOWN)));

    int64_t n_boxes = encodings->dims[1];

    TENON_TRY(require_shape(call, PREDICTIONS, "class_predictions",
                            LIST(int64_t, 1, n_boxes, TENON_UNKNOWN)));
    TENON_TRY(require_shape(call, ANCHORS, "anchors", LIST(int64_t, n_boxes, 4)));
    if (encodings->dims[2] < 4 || n_boxes > INT32_MAX)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "box_encodings must have under 2^31 rows of 4 values or more, but is %s",
                          tenon_describe(call, encodings));
    if (predictions->dims[2] != n_classes && predictions->dims[2] != n_classes + 1)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "class_predictions is %s, but there are %" PRId64
                          " classes and at most one background",
                          tenon_describe(call, predictions), n_classes);
    return TENON_OK;
}

static TenonStatus detection_infer(TenonCall *call)
{
    int64_t n_rows =
        tenon_attr(call, "max_detections")->i * tenon_attr(call, "max_classes_per_detection")->i;
    bool are_known = true;

    for (size_t i = 0; i < call->n_inputs; i++)
        are_known &= tenon_shape_is_known(call->inputs[i]);
    if (are_known)
        TENON_TRY(check_inputs(call));
    TENON_TRY(tenon_set_shape(call, BOXES, LIST(int64_t, 1, n_rows, 4)));
    TENON_TRY(tenon_set_shape(call, CLASSES, LIST(int64_t, 1, n_rows)));
    TENON_TRY(tenon_set_shape(call, SCORES, LIST(int64_t, 1, n_rows)));
    return tenon_set_shape(call, COUNT, LIST(int64_t, 1));
}

static TenonStatus detection_prepare(TenonCall *call)
{
    Plan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = (Plan){
        .n_boxes = (size_t)call->inputs[ANCHORS]->dims[0],
        .n_classes = (size_t)tenon_attr(call, "num_classes")->i,
        .max_detections = (size_t)tenon_attr(call, "max_detections")->i,
        .max_per_class = (size_t)tenon_attr(call, "detections_per_class")->i,
        .max_classes = (size_t)tenon_attr(call, "max_classes_per_detection")->i,
        .min_score = tenon_attr(call, "nms_score_threshold")->f,
        .max_overlap = tenon_attr(call, "nms_iou_threshold")->f,
        .scales = {tenon_attr(call, "y_scale")->f, tenon_attr(call, "x_scale")->f,
                   tenon_attr(call, "h_scale")->f, tenon_attr(call, "w_scale")->f},
        .is_regular = tenon_attr(call, "use_regular_nms")->i != 0,
    };
    call->plan = plan;
    TENON_TRY(tenon_reserve_scratch(call, plan->n_boxes, sizeof(Box), &plan->boxes_at));
    TENON_TRY(
        tenon_reserve_scratch(call, plan->n_boxes, sizeof(BoxCandidate), &plan->candidates_at));
    return tenon_reserve_scratch(call, plan->is_regular ? plan->max_detections : plan->max_classes,
                                 sizeof(Detection), &plan->best_at);
}

/* The scores of box @index, after the background's if there is one. */
static const float *scores_of(const TenonCall *call, size_t index)
{
    const Plan *plan = call->plan;
    const TenonTensor *predictions = call->inputs[PREDICTIONS];

    return (const float *)predictions->data + (index + 1) * (size_t)predictions->dims[2] -
           plan->n_classes;
}

static Box box_decode(const TenonCall *call, size_t index)
{
    const Plan *plan = call->plan;
    const TenonTensor *encodings = call->inputs[ENCODINGS];
    const float *code = (const float *)encodings->data + index * (size_t)encodings->dims[2];
    const float *anchor = (const float *)call->inputs[ANCHORS]->data + index * 4;
    float centre[2], size[2];

    for (size_t i = 0; i < 2; i++) {
        centre[i] = (float)(code[i] / plan->scales[i] * anchor[2 + i] + anchor[i]);
        size[i] = (float)(exp(code[2 + i] / plan->scales[2 + i]) * anchor[2 + i]);
    }
    return box_from_center(centre[1], centre[0], size[1], size[0]);
}

/* Suppresses among the boxes, each scored by the best of its classes from @first to @end. Leaves
 * those that it keeps as the candidates, decoded, and returns their number. */
static size_t suppress(const TenonCall *call, size_t first, size_t end, size_t max_kept)
{
    const Plan *plan = call->plan;
    Box *boxes = tenon_scratch(call, plan->boxes_at);
    BoxCandidate *candidates = tenon_scratch(call, plan->candidates_at);
    size_t n_candidates = 0;

    for (size_t i = 0; i < plan->n_boxes; i++) {
        const float *scores = scores_of(call, i);
        float score = scores[first];

        for (size_t label = first + 1; label < end; label++)
            score = MAX(scores[label], score);
        if (score >= plan->min_score) {
            boxes[i] = box_decode(call, i);
            candidates[n_candidates++] = (BoxCandidate){score, (uint32_t)i};
        }
    }
    return boxes_suppress(boxes, candidates, n_candidates, plan->max_overlap, max_kept);
}

/* Puts @found after its equals in a falling list of @n_best, which holds at most @capacity. Returns
 * the list's new length. */
static size_t best_insert(Detection *best, size_t n_best, size_t capacity, Detection found)
{
    size_t at = n_best;

    for (; at > 0 && best[at - 1].score < found.score; at--)
        if (at < capacity)
            best[at] = best[at - 1];
    if (at < capacity)
        best[at] = found;
    return MIN(n_best + 1, capacity);
}

static void rows_write(const TenonCall *call, size_t first_row, const Detection *found, size_t n)
{
    const Box *boxes = tenon_scratch(call, ((const Plan *)call->plan)->boxes_at);

    for (size_t row = first_row; row < first_row + n; row++, found++) {
        Box box = boxes[found->box];
        float corners[] = {box.y_min, box.x_min, box.y_max, box.x_max};

        memcpy((float *)call->outputs[BOXES]->data + 4 * row, corners, sizeof corners);
        ((float *)call->outputs[CLASSES]->data)[row] = (float)found->label;
        ((float *)call->outputs[SCORES]->data)[row] = found->score;
    }
}

/* Suppresses once, by each box's best class, and lists the best classes of those that are kept. */
static TenonStatus detect_fast(const TenonCall *call, size_t *out_count)
{
    const Plan *plan = call->plan;
    const BoxCandidate *kept = tenon_scratch(call, plan->candidates_at);
    Detection *best = tenon_scratch(call, plan->best_at);

    *out_count = suppress(call, 0, plan->n_classes, plan->max_detections);
    for (size_t i = 0; i < *out_count; i++) {
        const float *scores = scores_of(call, kept[i].box);
        size_t n_best = 0;

        TENON_TRY(tenon_check_cancelled(call));
        for (uint32_t label = 0; label < plan->n_classes; label++)
            n_best = best_insert(best, n_best, plan->max_classes,
                                 (Detection){scores[label], kept[i].box, label});
        rows_write(call, i * plan->max_classes, best, n_best);
    }
    return TENON_OK;
}

/* Suppresses class by class, and lists the best of all that are kept. */
static TenonStatus detect_regular(const TenonCall *call, size_t *out_count)
{
    const Plan *plan = call->plan;
    const BoxCandidate *kept = tenon_scratch(call, plan->candidates_at);
    Detection *best = tenon_scratch(call, plan->best_at);
    size_t n_best = 0;

    for (uint32_t label = 0; label < plan->n_classes; label++) {
        size_t n_kept =
            suppress(call, label, label + 1, MIN(plan->max_per_class, plan->max_detections));

        TENON_TRY(tenon_check_cancelled(call));
        for (size_t i = 0; i < n_kept; i++)
            n_best = best_insert(best, n_best, plan->max_detections,
                                 (Detection){kept[i].score, kept[i].box, label});
    }
    rows_write(call, 0, best, n_best);
    *out_count = n_best;
    return TENON_OK;
}

static TenonStatus detection_run(TenonCall *call)
{
    const Plan *plan = call->plan;
    size_t count;

    for (size_t i = BOXES; i < COUNT; i++)
        memset(call->outputs[i]->data, 0, tenon_tensor_n_bytes(call->outputs[i]));
    TENON_TRY(plan->is_regular ? detect_regular(call, &count) : detect_fast(call, &count));
    *(float *)call->outputs[COUNT]->data = (float)count;
    return TENON_OK;
}

static const TenonOp detection_post_process = {
    TFLITE_OP("TFLite_Detection_PostProcess"),
    .signature = "box_encodings: T, class_predictions: T, anchors: T -> boxes: T, classes: T, "
                 "scores: T, count: T",
    /* The last two are notes to the converter, which it leaves in the file. */
    .attributes = "max_detections: int, max_classes_per_detection: int = 1, "
                  "detections_per_class: int = 100, use_regular_nms: int = 0, num_classes: int, "
                  "nms_score_threshold: float, nms_iou_threshold: float, y_scale: float, "
                  "x_scale: float, h_scale: float, w_scale: float, _output_quantized?: int, "
                  "_support_output_type_float_in_quantized_op?: int",
    .dtypes = TENON_DTYPES(TENON_F32),
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer_types = detection_infer_types,
    .infer = detection_infer,
    .prepare = detection_prepare,
    .run = detection_run,
};

const TenonOp *const tflite_detection_ops[] = {&detection_post_process, NULL};
