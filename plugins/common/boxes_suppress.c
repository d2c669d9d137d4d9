/* Non-maximum suppression by vectors: hard, soft and matrix. */
#include <math.h>

#include "common/boxes_kernels.h"

/* The candidates taken between two looks at whether the run is cancelled. */
enum { POLL_EVERY = 1024 };

/* The columns take this much of the room for each box. What is left serves one array more. */
enum { N_COLUMNS = BOX_ROOM - 1 };

static BoxColumns columns_in(float *room, size_t capacity, float margin)
{
    return (BoxColumns){
        room, room + capacity, room + 2 * capacity, room + 3 * capacity, room + 4 * capacity,
        0,    margin};
}

static void columns_append(BoxColumns *columns, Box box)
{
    size_t at = columns->n_boxes++;

    columns->x_min[at] = box.x_min;
    columns->y_min[at] = box.y_min;
    columns->x_max[at] = box.x_max;
    columns->y_max[at] = box.y_max;
    columns->area[at] = box_area_with(box, columns->margin);
}

static TenonStatus poll(const TenonCall *call, size_t n_taken)
{
    return n_taken % POLL_EVERY == 0 ? tenon_check_cancelled(call) : TENON_OK;
}

TenonStatus boxes_suppress_hard(const TenonCall *call, BoxRule rule, BoxList *list)
{
    BoxColumns kept = columns_in(list->room, list->n_candidates, rule.margin);
    BoxQueue queue = box_queue_open(list->candidates, list->n_candidates);

    for (size_t i = 0; i < rule.max_tried && queue.n_waiting > 0 && queue.n_kept < rule.max_kept;
         i++) {
        BoxCandidate best = box_queue_take(&queue);
        Box box = list->boxes[best.box];
        float worst = box_kernels(call->isa)->max_overlap(&kept, box, rule.max_overlap);

        TENON_TRY(poll(call, i));
        if (i > 0 && (rule.drops_equal ? worst >= rule.max_overlap : worst > rule.max_overlap))
            continue;
        box_queue_keep(&queue, best);
        columns_append(&kept, box);
        if (rule.is_adaptive && rule.max_overlap > 0.5F)
            rule.max_overlap *= rule.eta;
    }
    list->n_candidates = box_queue_close(&queue);
    return TENON_OK;
}

/* A score decays only when its candidate comes up, by the boxes kept since it last did. */
TenonStatus boxes_suppress_soft(const TenonCall *call, size_t max_kept, float sigma,
                                float min_score, size_t n_boxes, BoxList *list)
{
    BoxColumns kept = columns_in(list->room, n_boxes, 0);
    uint32_t *n_met = (uint32_t *)(list->room + N_COLUMNS * n_boxes);
    BoxQueue queue = box_queue_open(list->candidates, list->n_candidates);

    memset(n_met, 0, n_boxes * sizeof *n_met);
    for (size_t i = 0; queue.n_waiting > 0 && queue.n_kept < max_kept; i++) {
        BoxCandidate best = box_queue_take(&queue);
        Box box = list->boxes[best.box];
        float sum = box_kernels(call->isa)->sum_squares(&kept, n_met[best.box], box);
        float score = sum > 0 ? best.score * expf(-0.5F / sigma * sum) : best.score;

        TENON_TRY(poll(call, i));
        n_met[best.box] = (uint32_t)queue.n_kept;
        if (score == best.score) {
            box_queue_keep(&queue, best);
            columns_append(&kept, box);
        } else if (score > min_score) {
            box_queue_put_back(&queue, (BoxCandidate){score, best.box});
        }
    }
    list->n_candidates = box_queue_close(&queue);
    return TENON_OK;
}

TenonStatus boxes_suppress_matrix(const TenonCall *call, BoxDecay rule, BoxList *list)
{
    BoxColumns better = columns_in(list->room, list->n_candidates, rule.margin);
    float *max_overlaps = list->room + N_COLUMNS * list->n_candidates;
    BoxQueue queue = box_queue_open(list->candidates, list->n_candidates);

    for (size_t i = 0; i < rule.max_tried && queue.n_waiting > 0; i++) {
        BoxCandidate best = box_queue_take(&queue);
        Box box = list->boxes[best.box];

        TENON_TRY(poll(call, i));
        best.score *=
            box_kernels(call->isa)->decay(&better, max_overlaps, &rule, box, &max_overlaps[i]);
        columns_append(&better, box);
        if (best.score > rule.min_score)
            box_queue_keep(&queue, best);
    }
    list->n_candidates = box_queue_close(&queue);
    return TENON_OK;
}
