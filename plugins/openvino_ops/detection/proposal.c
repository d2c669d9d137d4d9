/* Proposal, the first stage of Faster R-CNN: it makes its own anchors, moves them by the network's
 * deltas, and suppresses. Box number (row * width + column) * anchors + anchor is of that cell. */
#include <math.h>

#include "openvino_ops/detection/lists.h"

enum { SCORES, DELTAS, IMAGE_INFO };
enum { ROIS, ROI_SCORES };

/* An output row is the image's index and a box. */
enum { ROW = 5 };

/* TensorFlow's boxes have y before x, so for it these names of the axes are swapped. */
typedef struct {
    Lists lists;
    bool is_tensorflow;
    float margin; /* Caffe's corners name the first and the last pixel */
    float width, height, min_width, min_height;
    size_t n_anchors;
} Proposer;

static int64_t count_anchors(const TenonCall *call)
{
    return dims_times((int64_t)tenon_attr(call, "ratio")->n_values,
                      (int64_t)tenon_attr(call, "scale")->n_values);
}

static TenonStatus proposal_infer_types(TenonCall *call)
{
    const char *framework = tenon_attr(call, "framework")->s;

    if (framework && *framework && strcmp(framework, "tensorflow") != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "framework is '%s', but must be empty or 'tensorflow'", framework);
    TENON_TRY(detection_require_positive(call, "ratio"));
    TENON_TRY(detection_require_positive(call, "scale"));
    TENON_TRY(REQUIRE_COUNTS(call, 1, "base_size", "pre_nms_topn", "post_nms_topn", "feat_stride"));
    return REQUIRE_COUNTS(call, 0, "min_size");
}

static TenonStatus proposal_infer(TenonCall *call)
{
    const TenonTensor *info = call->inputs[IMAGE_INFO];
    const int64_t *dims = call->inputs[SCORES]->dims, n_anchors = count_anchors(call);

    TENON_TRY(require_shape(call, SCORES, "class_probs",
                            LIST(int64_t, -1, dims_times(n_anchors, 2), -1, -1)));
    TENON_TRY(require_shape(call, DELTAS, "bbox_deltas",
                            LIST(int64_t, dims[0], dims_times(n_anchors, 4), dims[2], dims[3])));
    if (tenon_shape_is_known(info) && info->n_elements != 3 && info->n_elements != 4)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "image_shape (input %d) must have 3 or 4 elements, but is %s", IMAGE_INFO,
                          tenon_describe(call, info));

    int64_t n_rows = dims_times(dims[0], tenon_attr(call, "post_nms_topn")->i);

    TENON_TRY(tenon_set_shape(call, ROIS, 2, (int64_t[]){n_rows, ROW}));
    return tenon_set_shape(call, ROI_SCORES, 1, &n_rows);
}

static TenonStatus proposal_prepare(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;

    return lists_prepare(call, (ListsShape){dims[0], 1, dims_product(dims, 1, 4) / 2});
}

/* Anchor @index of the first cell. */
static Box make_anchor(const Proposer *proposer, size_t index)
{
    const TenonCall *call = proposer->lists.call;
    const TenonAttr *scales = tenon_attr(call, "scale");
    float ratio = tenon_attr(call, "ratio")->floats[index / scales->n_values];
    float scale = scales->floats[index % scales->n_values];
    float base = (float)tenon_attr(call, "base_size")->i, width = sqrtf(base * base / ratio);

    if (proposer->is_tensorflow)
        return box_from_center(0, 0, width * scale, width * ratio * scale);
    width = roundf(width);
    return box_from_center((base - 1) / 2, (base - 1) / 2, width * scale - 1,
                           roundf(width * ratio) * scale - 1);
}

/* The items are the anchors of each image. */
static TenonStatus move_anchors(void *context, size_t begin, size_t end, size_t worker)
{
    const Proposer *proposer = context;
    const TenonCall *call = proposer->lists.call;
    size_t n_rows = call->inputs[SCORES]->dims[2], n_columns = call->inputs[SCORES]->dims[3];
    size_t n_cells = n_rows * n_columns, n_anchors = proposer->n_anchors;
    float stride = (float)tenon_attr(call, "feat_stride")->i, margin = proposer->margin;
    float shift_scale = tenon_attr(call, "box_coordinate_scale")->f;
    float size_scale = tenon_attr(call, "box_size_scale")->f;
    bool clips = tenon_attr(call, "clip_before_nms")->i;

    (void)worker;
    for (size_t item = begin; item < end; item++) {
        const float *d = floats_in(call, DELTAS) + 4 * item * n_cells;
        Box *to = lists_boxes(&proposer->lists, item / n_anchors, 0) + item % n_anchors;
        Box anchor = make_anchor(proposer, item % n_anchors);

        for (size_t row = 0; row < n_rows; row++) {
            for (size_t column = 0; column < n_columns; column++, d++) {
                float x = (float)(proposer->is_tensorflow ? row : column) * stride;
                float y = (float)(proposer->is_tensorflow ? column : row) * stride;
                Box box = box_shift(anchor, x, y);

                if (proposer->is_tensorflow)
                    box = box_clip(box, proposer->width, proposer->height);
                box = box_regress(box_grow(box, margin),
                                  (float[]){d[0] / shift_scale, d[n_cells] / shift_scale,
                                            d[2 * n_cells] / size_scale,
                                            d[3 * n_cells] / size_scale});
                if (clips)
                    box = box_clip(box, proposer->width - margin, proposer->height - margin);
                to[(row * n_columns + column) * n_anchors] = box;
            }
        }
    }
    return tenon_check_cancelled(call);
}

/* The second half of the channels scores the foreground. A box that is too small scores 0. */
static TenonStatus select_boxes(const void *context, size_t image, size_t label, BoxList *list)
{
    const Proposer *proposer = context;
    const TenonCall *call = proposer->lists.call;
    size_t n_boxes = proposer->lists.shape.n_boxes, n_cells = n_boxes / proposer->n_anchors;
    const float *scores = floats_in(call, SCORES) + (2 * image + 1) * n_boxes;

    (void)label;
    for (size_t cell = 0, i = 0; cell < n_cells; cell++) {
        for (size_t anchor = 0; anchor < proposer->n_anchors; anchor++, i++) {
            float score = scores[anchor * n_cells + cell];

            if (!box_is_at_least(list->boxes[i], proposer->margin, proposer->min_width,
                                 proposer->min_height))
                score = 0;
            list_add(list, i, score);
        }
    }
    return boxes_suppress_hard(call,
                               (BoxRule){.max_tried = detection_limit(call, "pre_nms_topn"),
                                         .max_kept = detection_limit(call, "post_nms_topn"),
                                         .max_overlap = tenon_attr(call, "nms_thresh")->f,
                                         .margin = proposer->margin},
                               list);
}

/* Each image has its own rows. The one after its last box has the index -1. */
static void write_rois(const Proposer *proposer)
{
    const Lists *lists = &proposer->lists;
    const TenonCall *call = lists->call;
    size_t n_rows = detection_limit(call, "post_nms_topn"), next = 0;
    bool clips = tenon_attr(call, "clip_after_nms")->i, scales = tenon_attr(call, "normalize")->i;
    float *rois = floats_out(call, ROIS), *scores = floats_out(call, ROI_SCORES);

    detection_clear(call, ROIS);
    detection_clear(call, ROI_SCORES);
    lists_merge(lists, BY_IMAGE_AND_CLASS);
    for (size_t image = 0; image < lists->shape.n_images; image++) {
        size_t first = image * n_rows, n = lists_count(lists, image);

        for (size_t row = first; row < first + n; row++) {
            Detection found = lists_detection(lists, next++);
            Box box = lists_boxes(lists, image, 0)[found.box];

            if (clips)
                box = box_clip(box, proposer->width, proposer->height);
            rois[ROW * row] = (float)image;
            box_store(rois + ROW * row + 1,
                      scales ? box_divide(box, proposer->width, proposer->height) : box);
            if (scores)
                scores[row] = found.score;
        }
        if (n < n_rows)
            rois[ROW * (first + n)] = -1;
    }
}

static TenonStatus proposal_run(TenonCall *call)
{
    const float *info = floats_in(call, IMAGE_INFO);
    float y_scale = info[2], x_scale = info[call->inputs[IMAGE_INFO]->n_elements - 1];
    float min_size = (float)tenon_attr(call, "min_size")->i;
    bool is_tensorflow = tenon_attr(call, "framework")->s && *tenon_attr(call, "framework")->s;
    Proposer proposer = {
        .lists = lists_open(call),
        .is_tensorflow = is_tensorflow,
        .margin = is_tensorflow ? 0 : 1,
        .height = info[is_tensorflow],
        .width = info[!is_tensorflow],
        .min_height = min_size * y_scale,
        .min_width = min_size * x_scale,
        .n_anchors = (size_t)count_anchors(call),
    };
    size_t n_boxes = proposer.lists.shape.n_boxes;

    if (!(info[0] > 0 && info[1] > 0 && y_scale >= 0 && x_scale >= 0))
        return tenon_fail(call, TENON_INVALID_DATA,
                          "image_shape has the size %gx%g, which must be positive, and the scales "
                          "%g and %g, which must not be negative",
                          info[0], info[1], y_scale, x_scale);
    if (n_boxes > 0)
        TENON_TRY(tenon_parallel_for(call, proposer.lists.shape.n_images * proposer.n_anchors,
                                     grain_for(8 * n_boxes / proposer.n_anchors), move_anchors,
                                     &proposer));
    TENON_TRY(lists_for_each(&proposer.lists, select_boxes, &proposer));
    write_rois(&proposer);
    return TENON_OK;
}

static const TenonOp proposal = {
    FLOAT32_OP("Proposal"),
    .signature = "class_probs: T, bbox_deltas: floats, image_shape: floats -> rois: T, probs?: T",
    .attributes = "base_size: int, pre_nms_topn: int, post_nms_topn: int, nms_thresh: float = 0, "
                  "feat_stride: int = 1, min_size: int = 1, ratio: floats, scale: floats, "
                  "clip_before_nms: int = 1, clip_after_nms: int = 0, normalize: int = 0, "
                  "box_size_scale: float = 1, box_coordinate_scale: float = 1, framework?: string",
    .infer_types = proposal_infer_types,
    .infer = proposal_infer,
    .prepare = proposal_prepare,
    .run = proposal_run,
};

const TenonOp *const openvino_proposal_ops[] = {&proposal, NULL};
