/* GenerateProposals and ExperimentalDetectronGenerateProposalsSingleImage, which move given anchors
 * by the network's deltas and suppress. Anchors are [row, column, anchor, 4], while deltas and
 * scores have the anchor first. The older layer takes one image, without an axis for it. */
#include <math.h>

#include "openvino_ops/detection/forms.h"
#include "openvino_ops/detection/lists.h"

enum { IMAGE_INFO, ANCHORS, DELTAS, SCORES };
enum { ROIS, ROI_SCORES, N_ROIS };

/* No side grows by more than 1000 / 16. */
#define MAX_LOG_GROWTH 4.1351666F

typedef struct {
    const float *anchors, *deltas, *scores;
    size_t n_anchors, n_cells;
    float margin, width, height, min_width, min_height;
} Image;

static bool is_batched(const TenonCall *call)
{
    return call->op->data != NULL;
}

static TenonStatus batched_infer_types(TenonCall *call)
{
    if (tenon_attr(call, "nms_eta")->f != 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "nms_eta is %g, but must be 1",
                          tenon_attr(call, "nms_eta")->f);
    TENON_TRY(REQUIRE_COUNTS(call, 1, "pre_nms_count", "post_nms_count"));
    return tenon_set_dtype(call, N_ROIS, detection_index_dtype(call, "roi_num_type"));
}

static TenonStatus batched_infer(TenonCall *call)
{
    const TenonTensor *info = call->inputs[IMAGE_INFO];
    const int64_t *dims = call->inputs[SCORES]->dims;

    TENON_TRY(require_rank(call, SCORES, "scores", 4));
    TENON_TRY(require_shape(call, DELTAS, "deltas",
                            LIST(int64_t, dims[0], dims_times(dims[1], 4), dims[2], dims[3])));
    TENON_TRY(require_shape(call, ANCHORS, "anchors", LIST(int64_t, dims[2], dims[3], dims[1], 4)));
    TENON_TRY(require_shape(call, IMAGE_INFO, "im_info",
                            LIST(int64_t, dims[0], info->rank == 2 && info->dims[1] == 4 ? 4 : 3)));
    TENON_TRY(tenon_set_shape(call, ROIS, 2, (int64_t[]){TENON_UNKNOWN, 4}));
    TENON_TRY(tenon_set_shape(call, ROI_SCORES, 1, (int64_t[]){TENON_UNKNOWN}));
    return tenon_set_shape(call, N_ROIS, 1, dims);
}

static TenonStatus single_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[SCORES]->dims;
    int64_t n_rois = tenon_attr(call, "post_nms_count")->i;

    TENON_TRY(REQUIRE_COUNTS(call, 0, "pre_nms_count", "post_nms_count"));
    TENON_TRY(require_rank(call, SCORES, "scores", 3));
    TENON_TRY(require_shape(call, DELTAS, "deltas",
                            LIST(int64_t, dims_times(dims[0], 4), dims[1], dims[2])));
    TENON_TRY(require_shape(call, ANCHORS, "anchors", LIST(int64_t, dims_product(dims, 0, 3), 4)));
    TENON_TRY(require_shape(call, IMAGE_INFO, "im_info", LIST(int64_t, 3)));
    TENON_TRY(tenon_set_shape(call, ROIS, 2, (int64_t[]){n_rois, 4}));
    return tenon_set_shape(call, ROI_SCORES, 1, &n_rois);
}

static TenonStatus proposals_prepare(TenonCall *call)
{
    return lists_prepare(call, (ListsShape){is_batched(call) ? call->inputs[SCORES]->dims[0] : 1, 1,
                                            call->inputs[ANCHORS]->n_elements / 4});
}

static Image image_read(const Lists *lists, size_t index)
{
    const TenonCall *call = lists->call;
    size_t n_boxes = lists->shape.n_boxes,
           n_info = call->inputs[IMAGE_INFO]->dims[is_batched(call)];
    size_t n_anchors = call->inputs[SCORES]->dims[is_batched(call)];
    const float *info = (const float *)call->inputs[IMAGE_INFO]->data + index * n_info;
    float min_size = tenon_attr(call, "min_size")->f;

    return (Image){
        .anchors = call->inputs[ANCHORS]->data,
        .deltas = (const float *)call->inputs[DELTAS]->data + 4 * index * n_boxes,
        .scores = (const float *)call->inputs[SCORES]->data + index * n_boxes,
        .n_anchors = n_anchors,
        .n_cells = n_boxes / n_anchors,
        .margin = is_batched(call) && tenon_attr(call, "normalized")->i ? 0 : 1,
        .height = info[0],
        .width = info[1],
        .min_height = is_batched(call) ? min_size * info[2] : min_size,
        .min_width = is_batched(call) ? min_size * info[n_info - 1] : min_size,
    };
}

/* Writes box @index, and returns whether it is large enough. */
static bool move_anchor(const Image *image, uint32_t index, Box *boxes)
{
    size_t n = image->n_cells;
    const float *d = image->deltas + 4 * (index % image->n_anchors) * n + index / image->n_anchors;
    float deltas[] = {d[0], d[n], MIN(MAX_LOG_GROWTH, d[2 * n]), MIN(MAX_LOG_GROWTH, d[3 * n])};
    Box box = box_grow(box_load(image->anchors + 4 * (size_t)index), image->margin);

    boxes[index] = box_clip(box_grow(box_regress(box, deltas), -image->margin),
                            image->width - image->margin, image->height - image->margin);
    return box_is_at_least(boxes[index], image->margin, image->min_width, image->min_height);
}

/* The batched layer ranks first and then drops the small boxes. The older one scores those 0, and
 * measures overlaps without the margin. */
static TenonStatus select_boxes(const void *context, size_t index, size_t label, BoxList *list)
{
    const Lists *lists = context;
    const TenonCall *call = lists->call;
    Image image = image_read(lists, index);
    Box *boxes = lists_boxes(lists, index, label);
    bool ranks_first = is_batched(call);
    BoxRule rule = {
        .max_tried = detection_limit(call, "pre_nms_count"),
        .max_kept = detection_limit(call, "post_nms_count"),
        .max_overlap = tenon_attr(call, "nms_threshold")->f,
        .margin = ranks_first ? image.margin : 0,
    };

    for (size_t cell = 0, i = 0; cell < image.n_cells; cell++)
        for (size_t anchor = 0; anchor < image.n_anchors; anchor++, i++)
            list_add(list, i,
                     ranks_first || move_anchor(&image, i, boxes)
                         ? image.scores[anchor * image.n_cells + cell]
                         : 0);
    if (ranks_first) {
        size_t n_best = boxes_rank(list->candidates, list->n_candidates, rule.max_tried);

        list->n_candidates = 0;
        for (size_t i = 0; i < n_best; i++)
            if (move_anchor(&image, list->candidates[i].box, boxes))
                list->candidates[list->n_candidates++] = list->candidates[i];
    }
    return boxes_suppress_hard(call, rule, list);
}

static TenonStatus proposals_run(TenonCall *call)
{
    Lists lists = lists_open(call);

    TENON_TRY(lists_for_each(&lists, select_boxes, &lists));

    int64_t n = (int64_t)lists_merge(&lists, BY_IMAGE_AND_CLASS);

    if (is_batched(call)) {
        TENON_TRY(tenon_alloc_output(call, ROIS, 2, (int64_t[]){n, 4}));
        TENON_TRY(tenon_alloc_output(call, ROI_SCORES, 1, &n));
    }
    detection_clear(call, ROIS);
    detection_clear(call, ROI_SCORES);
    for (int64_t i = 0; i < n; i++) {
        Detection found = lists_detection(&lists, i);

        box_store(floats_out(call, ROIS) + 4 * i, lists_boxes(&lists, found.image, 0)[found.box]);
        floats_out(call, ROI_SCORES)[i] = found.score;
    }
    for (size_t image = 0; image < lists.shape.n_images; image++)
        detection_write_index(call, N_ROIS, image, lists_count(&lists, image));
    return TENON_OK;
}

static const TenonOp generate_proposals = {
    FLOAT32_OP("GenerateProposals"),
    .since = 9,
    .signature = DETECTRON_PROPOSALS_SIGNATURE ", rois_num: int32|int64",
    .attributes = "min_size: float, nms_threshold: float, pre_nms_count: int, post_nms_count: int, "
                  "normalized: int = 1, nms_eta: float = 1, roi_num_type: i64|i32 = i64",
    .data = "batched",
    .infer_types = batched_infer_types,
    .infer = batched_infer,
    .prepare = proposals_prepare,
    .run = proposals_run,
};

static const TenonOp single_image = {
    FLOAT32_OP("ExperimentalDetectronGenerateProposalsSingleImage"),
    .since = 6,
    .signature = DETECTRON_PROPOSALS_SIGNATURE,
    .attributes = DETECTRON_PROPOSALS_ATTRIBUTES,
    .infer = single_infer,
    .prepare = proposals_prepare,
    .run = proposals_run,
};

const TenonOp *const openvino_generate_proposals_ops[] = {&generate_proposals, &single_image, NULL};
