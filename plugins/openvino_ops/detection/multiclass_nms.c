/* MulticlassNms and MatrixNms, which thin each class, keep each image's best, and give the boxes
 * themselves. MulticlassNms has a second form, in which each class has its own boxes: those of all
 * images follow each other, and `roisnum` says how many each has. */
#include "openvino_ops/detection/lists.h"

enum { BOXES, SCORES, BOXES_PER_IMAGE };
enum { SELECTED, SELECTED_INDICES, N_SELECTED };
enum { SORT_NONE, SORT_SCORE, SORT_CLASS };

/* An output row is label, score and a box. */
enum { ROW = 6 };

static bool has_boxes_per_class(const TenonCall *call)
{
    return tenon_input(call, BOXES_PER_IMAGE) && call->inputs[SCORES]->rank == 2;
}

static TenonStatus nms_infer_types(TenonCall *call)
{
    const TenonAttr *eta = tenon_attr(call, "nms_eta");

    if (!(eta->f >= 0 && eta->f <= 1))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "nms_eta is %g, but must be from 0 to 1",
                          eta->f);
    TENON_TRY(REQUIRE_COUNTS(call, -1, "nms_top_k", "keep_top_k", "background_class"));
    TENON_TRY(tenon_set_dtype(call, SELECTED_INDICES, detection_index_dtype(call, "output_type")));
    return tenon_set_dtype(call, N_SELECTED, detection_index_dtype(call, "output_type"));
}

static int64_t count_images(const TenonCall *call)
{
    return call->inputs[has_boxes_per_class(call) ? BOXES_PER_IMAGE : BOXES]->dims[0];
}

static TenonStatus nms_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[BOXES]->dims;

    TENON_TRY(require_shape(call, BOXES, "boxes", LIST(int64_t, -1, -1, 4)));
    TENON_TRY(require_rank(call, BOXES_PER_IMAGE, "roisnum", 1));
    if (has_boxes_per_class(call))
        TENON_TRY(require_shape(call, SCORES, "scores", 2, dims));
    else
        TENON_TRY(require_shape(call, SCORES, "scores", LIST(int64_t, dims[0], -1, dims[1])));
    TENON_TRY(tenon_set_shape(call, SELECTED, 2, (int64_t[]){TENON_UNKNOWN, ROW}));
    TENON_TRY(tenon_set_shape(call, SELECTED_INDICES, 2, (int64_t[]){TENON_UNKNOWN, 1}));
    return tenon_set_shape(call, N_SELECTED, 1, (int64_t[]){count_images(call)});
}

static TenonStatus nms_prepare(TenonCall *call)
{
    const TenonTensor *scores = call->inputs[SCORES];

    return lists_prepare(call, (ListsShape){count_images(call), scores->dims[scores->rank - 2],
                                            last_dim(scores), has_boxes_per_class(call)});
}

/* Where the input has the boxes of a list. */
static const float *input_boxes(const Lists *lists, size_t image, size_t label)
{
    size_t set = lists->shape.has_boxes_per_class ? label : image;

    return floats_in(lists->call, BOXES) + 4 * set * lists->shape.n_boxes;
}

/* Copies the boxes, each grown by @margin, and makes candidates of those that score above the
 * threshold, or that reach it if it @takes_equal. */
static TenonStatus fill_lists(const Lists *lists, float margin, bool takes_equal)
{
    const TenonCall *call = lists->call;
    ListsShape shape = lists->shape;
    int64_t background = tenon_attr(call, "background_class")->i;
    float min_score = tenon_attr(call, "score_threshold")->f;

    for (size_t image = 0, begin = 0, end = 0; image < shape.n_images && shape.n_classes; image++) {
        int64_t n = shape.has_boxes_per_class ? tensor_int_at(call->inputs[BOXES_PER_IMAGE], image)
                                              : (int64_t)shape.n_boxes;

        begin = shape.has_boxes_per_class ? end : 0;
        if (n < 0 || (size_t)n > shape.n_boxes - begin)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "roisnum gives image %zu %" PRId64 " boxes, but %zu are left", image,
                              n, shape.n_boxes - begin);
        end = begin + (size_t)n;
        for (size_t label = 0; label < shape.n_classes; label++) {
            size_t row = (shape.has_boxes_per_class ? 0 : image * shape.n_classes) + label;
            const float *scores = floats_in(call, SCORES) + row * shape.n_boxes;
            const float *from = input_boxes(lists, image, label);
            Box *to = lists_boxes(lists, image, label);

            for (size_t i = begin; i < end && (label == 0 || shape.has_boxes_per_class); i++)
                to[i] = box_grow(box_load(from + 4 * i), margin);
            for (size_t i = begin; i < end && (int64_t)label != background; i++)
                if (scores[i] >= min_score && (takes_equal || scores[i] > min_score))
                    lists_add(lists, image, label, i, scores[i]);
        }
    }
    return TENON_OK;
}

/* @within_image is the order for `classid` if each image is sorted alone. */
static ListsOrder result_order(const TenonCall *call, ListsOrder within_image)
{
    bool is_across = tenon_attr(call, "sort_result_across_batch")->i;

    switch (tenon_attr(call, "sort_result_type")->i) {
    case SORT_CLASS:
        return is_across ? BY_CLASS_AND_IMAGE : within_image;
    case SORT_SCORE:
        return is_across ? BY_SCORE : BY_IMAGE;
    default:
        return BY_IMAGE;
    }
}

/* An index counts through the boxes as [image, box], or in the second form as [box, class]. */
static TenonStatus write_best(TenonCall *call, const Lists *lists, ListsOrder order)
{
    ListsShape shape = lists->shape;

    lists_keep_best(lists, detection_limit(call, "keep_top_k"));

    size_t n = lists_merge(lists, order);

    TENON_TRY(tenon_alloc_output(call, SELECTED, 2, (int64_t[]){(int64_t)n, ROW}));
    TENON_TRY(tenon_alloc_output(call, SELECTED_INDICES, 2, (int64_t[]){(int64_t)n, 1}));
    for (size_t i = 0; i < n; i++) {
        Detection found = lists_detection(lists, i);
        float *row = floats_out(call, SELECTED) + ROW * i;

        row[0] = (float)found.label;
        row[1] = found.score;
        box_store(row + 2, box_load(input_boxes(lists, found.image, found.label) + 4 * found.box));
        detection_write_index(call, SELECTED_INDICES, i,
                              shape.has_boxes_per_class ? found.box * shape.n_classes + found.label
                                                        : found.image * shape.n_boxes + found.box);
    }
    for (size_t image = 0; image < shape.n_images; image++)
        detection_write_index(call, N_SELECTED, image, lists_count(lists, image));
    return TENON_OK;
}

/* Here a score equal to the threshold is enough, and boxes within a pixel of each other overlap. */
static TenonStatus multiclass_run(TenonCall *call)
{
    Lists lists = lists_open(call);

    TENON_TRY(fill_lists(&lists, tenon_attr(call, "normalized")->i ? 0 : 1, true));
    TENON_TRY(lists_suppress(&lists, (BoxRule){
                                         .max_tried = detection_limit(call, "nms_top_k"),
                                         .max_kept = detection_limit(call, "keep_top_k"),
                                         .max_overlap = tenon_attr(call, "iou_threshold")->f,
                                         .drops_equal = true,
                                         .is_adaptive = true,
                                         .eta = tenon_attr(call, "nms_eta")->f,
                                     }));
    return write_best(call, &lists, result_order(call, BY_IMAGE_AND_CLASS));
}

static TenonStatus decay_list(const void *context, size_t image, size_t label, BoxList *list)
{
    const TenonCall *call = context;
    BoxDecay rule = {
        .max_tried = detection_limit(call, "nms_top_k"),
        .margin = tenon_attr(call, "normalized")->i ? 0 : 1,
        .is_gaussian = tenon_attr(call, "decay_function")->i != 0,
        .sigma = tenon_attr(call, "gaussian_sigma")->f,
        .min_score = tenon_attr(call, "post_threshold")->f,
    };

    (void)image, (void)label;
    return boxes_suppress_matrix(call, rule, list);
}

/* As in OpenVINO, only a sort across the batch goes by class. */
static TenonStatus matrix_run(TenonCall *call)
{
    Lists lists = lists_open(call);

    TENON_TRY(fill_lists(&lists, 0, false));
    TENON_TRY(lists_for_each(&lists, decay_list, call));
    return write_best(call, &lists, result_order(call, BY_IMAGE));
}

#define NMS_OP(type)                                                                               \
    FLOAT32_OP(type), .since = 8, .infer_types = nms_infer_types, .infer = nms_infer,              \
                      .prepare = nms_prepare
#define NMS_OUTPUTS                                                                                \
    " -> selected_outputs: T, selected_indices: int32|int64, selected_num: int32|int64"
#define NMS_ATTRIBUTES                                                                             \
    "sort_result_type: none|score|classid = none, sort_result_across_batch: int = 0, "             \
    "output_type: i64|i32 = i64, score_threshold: float = 0, nms_top_k: int = -1, "                \
    "keep_top_k: int = -1, background_class: int = -1, normalized: int = 1"

static const TenonOp multiclass_nms = {
    NMS_OP("MulticlassNms"),
    .signature = "boxes: T, scores: floats, roisnum?: int32|int64" NMS_OUTPUTS,
    .attributes = NMS_ATTRIBUTES ", iou_threshold: float = 0, nms_eta: float = 1",
    .run = multiclass_run,
};

static const TenonOp matrix_nms = {
    NMS_OP("MatrixNms"),
    .signature = "boxes: T, scores: floats" NMS_OUTPUTS,
    .attributes = NMS_ATTRIBUTES ", decay_function: linear|gaussian = linear, "
                                 "gaussian_sigma: float = 2, post_threshold: float = 0",
    .run = matrix_run,
};

const TenonOp *const openvino_multiclass_nms_ops[] = {&multiclass_nms, &matrix_nms, NULL};
