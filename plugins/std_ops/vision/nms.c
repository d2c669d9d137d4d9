/* NonMaxSuppression. Each class of each batch item is a list of its own. */
#include <math.h>

#include "common/boxes.h"
#include "common/shape.h"
#include "common/util.h"

enum { BOXES, SCORES, MAX_KEPT, MAX_OVERLAP, SCORE_THRESHOLD };

typedef struct {
    size_t n_lists, n_classes, n_boxes;
    size_t boxes_offset, candidates_offset, counts_offset, room_offset; /* in the scratch */
} NmsPlan;

typedef struct {
    const TenonCall *call;
    BoxRule rule;
    const float *score_threshold; /* NULL if there is none */
} Nms;

static TenonStatus nms_infer(TenonCall *call)
{
    const int64_t *dims = call->inputs[BOXES]->dims;
    int64_t center_point_box = tenon_attr(call, "center_point_box")->i;

    if (center_point_box != 0 && center_point_box != 1)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "center_point_box is %" PRId64 ", but must be 0 or 1", center_point_box);
    TENON_TRY(require_shape(call, BOXES, "boxes", LIST(int64_t, -1, -1, 4)));
    TENON_TRY(require_shape(call, SCORES, "scores", LIST(int64_t, dims[0], -1, dims[1])));
    if (dims[1] > UINT32_MAX)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED, "%" PRId64 " boxes are too many", dims[1]);
    for (size_t i = MAX_KEPT; i <= SCORE_THRESHOLD; i++)
        if (tenon_input(call, i) && call->inputs[i]->n_elements > 0)
            TENON_TRY(require_scalar(call, i, "a limit"));
    return tenon_set_shape(call, 0, 2, (int64_t[]){TENON_UNKNOWN, 3});
}

static TenonStatus nms_prepare(TenonCall *call)
{
    const TenonTensor *scores = call->inputs[SCORES];
    NmsPlan *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->n_classes = (size_t)scores->dims[1];
    plan->n_boxes = (size_t)scores->dims[2];
    plan->n_lists = plan->n_boxes ? scores->n_elements / plan->n_boxes : 0;
    call->plan = plan;
    TENON_TRY(tenon_reserve_scratch(call, call->inputs[BOXES]->n_elements / 4, sizeof(Box),
                                    &plan->boxes_offset));
    TENON_TRY(tenon_reserve_scratch(call, scores->n_elements, sizeof(BoxCandidate),
                                    &plan->candidates_offset));
    TENON_TRY(tenon_reserve_scratch(call, plan->n_lists ? plan->n_boxes : 0,
                                    call->n_workers * BOX_ROOM * sizeof(float),
                                    &plan->room_offset));
    return tenon_reserve_scratch(call, plan->n_lists, sizeof(size_t), &plan->counts_offset);
}

/* The element of an optional scalar; NULL if it is left out or empty. */
static const void *limit_at(const TenonCall *call, size_t index)
{
    const TenonTensor *limit = tenon_input(call, index);

    return limit && limit->n_elements > 0 ? limit->data : NULL;
}

static void read_boxes(const TenonCall *call, Box *out_boxes)
{
    bool is_centered = tenon_attr(call, "center_point_box")->i != 0;
    const float *p = call->inputs[BOXES]->data;

    for (size_t i = 0; i < call->inputs[BOXES]->n_elements / 4; i++, p += 4)
        out_boxes[i] = is_centered ? box_from_center(p[0], p[1], p[2], p[3])
                                   : box_from_corners(p[1], p[0], p[3], p[2]);
}

static BoxCandidate *candidates_of(const TenonCall *call, size_t list)
{
    const NmsPlan *plan = call->plan;

    return (BoxCandidate *)tenon_scratch(call, plan->candidates_offset) + list * plan->n_boxes;
}

static TenonStatus suppress_task(void *context, size_t begin, size_t end, size_t worker)
{
    const Nms *nms = context;
    const NmsPlan *plan = nms->call->plan;
    const Box *boxes = tenon_scratch(nms->call, plan->boxes_offset);
    size_t *counts = tenon_scratch(nms->call, plan->counts_offset);
    float *room = tenon_scratch(nms->call, plan->room_offset);

    for (size_t list = begin; list < end; list++) {
        const float *scores = (const float *)nms->call->inputs[SCORES]->data + list * plan->n_boxes;
        BoxList kept = {boxes + list / plan->n_classes * plan->n_boxes,
                        candidates_of(nms->call, list), 0,
                        room + worker * BOX_ROOM * plan->n_boxes};

        for (uint32_t i = 0; i < plan->n_boxes; i++)
            if (nms->score_threshold ? scores[i] > *nms->score_threshold : !isnan(scores[i]))
                kept.candidates[kept.n_candidates++] = (BoxCandidate){scores[i], i};
        TENON_TRY(boxes_suppress_hard(nms->call, nms->rule, &kept));
        counts[list] = kept.n_candidates;
    }
    return TENON_OK;
}

static TenonStatus write_selection(TenonCall *call)
{
    const NmsPlan *plan = call->plan;
    const size_t *counts = tenon_scratch(call, plan->counts_offset);
    int64_t n_selected = 0;

    for (size_t list = 0; list < plan->n_lists; list++)
        n_selected += (int64_t)counts[list];
    TENON_TRY(tenon_alloc_output(call, 0, 2, (int64_t[]){n_selected, 3}));

    int64_t *row = call->outputs[0]->data;

    for (size_t list = 0; list < plan->n_lists; list++) {
        for (size_t i = 0; i < counts[list]; i++, row += 3) {
            row[0] = (int64_t)(list / plan->n_classes);
            row[1] = (int64_t)(list % plan->n_classes);
            row[2] = candidates_of(call, list)[i].box;
        }
    }
    return TENON_OK;
}

static TenonStatus nms_run(TenonCall *call)
{
    const NmsPlan *plan = call->plan;
    const int64_t *max_kept = limit_at(call, MAX_KEPT);
    const float *max_overlap = limit_at(call, MAX_OVERLAP);
    Nms nms = {
        .call = call,
        .rule.max_tried = SIZE_MAX,
        .rule.max_kept = max_kept ? (size_t)MAX(*max_kept, 0) : 0,
        .rule.max_overlap = max_overlap ? *max_overlap : 0,
        .score_threshold = limit_at(call, SCORE_THRESHOLD),
    };

    if (!(nms.rule.max_overlap >= 0 && nms.rule.max_overlap <= 1))
        return tenon_fail(call, TENON_INVALID_DATA, "iou_threshold is %g, but must be from 0 to 1",
                          nms.rule.max_overlap);
    read_boxes(call, tenon_scratch(call, plan->boxes_offset));
    TENON_TRY(
        tenon_parallel_for(call, plan->n_lists, grain_for(plan->n_boxes), suppress_task, &nms));
    return write_selection(call);
}

static const TenonOp non_max_suppression = {
    TENON_OP_INIT,
    .name = "NonMaxSuppression",
    .since = 10,
    .signature = "boxes: float32, scores: float32, max_output_boxes_per_class?: int64, "
                 "iou_threshold?: float32, score_threshold?: float32 -> selected_indices: int64",
    .attributes = "center_point_box: int = 0",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = nms_infer,
    .prepare = nms_prepare,
    .run = nms_run,
};

const TenonOp *const nms_ops[] = {&non_max_suppression, NULL};
