/* A list of candidate boxes for each class of each image, in an operator's scratch: filling the
 * lists, thinning them side by side, and merging what is left. */
#pragma once

#include <math.h>

#include "openvino_ops/detection/detection.h"

typedef struct {
    size_t n_images, n_classes, n_boxes;
    bool has_boxes_per_class; /* else the classes of an image share their boxes */
    bool breaks_ties_by_box;  /* among an image's equal scores; else by class first */
} ListsShape;

typedef struct {
    const TenonCall *call;
    ListsShape shape;
    Box *boxes;
    BoxCandidate *candidates, *merged;
    size_t *counts;
    float *room;
} Lists;

typedef struct {
    size_t image, label, box;
    float score;
} Detection;

/* What the merged detections are sorted by first; their scores decide the rest. */
typedef enum { BY_SCORE, BY_IMAGE, BY_IMAGE_AND_CLASS, BY_CLASS_AND_IMAGE } ListsOrder;

/* In `prepare`: reserves the scratch and sets call->plan. Fails with LIMIT_EXCEEDED if there are
 * more than INT32_MAX images, lists or scores. */
TENON_MUST_USE TenonStatus lists_prepare(TenonCall *call, ListsShape shape);

/* In `run`: the lists, all empty, and with their boxes yet to be written. */
Lists lists_open(const TenonCall *call);

static inline Box *lists_boxes(const Lists *lists, size_t image, size_t label)
{
    size_t set = lists->shape.has_boxes_per_class ? image * lists->shape.n_classes + label : image;

    return lists->boxes + set * lists->shape.n_boxes;
}

/* Makes @box a candidate, which it must not be yet in that list. @score must not be NaN. */
static inline void lists_add(const Lists *lists, size_t image, size_t label, size_t box,
                             float score)
{
    size_t list = image * lists->shape.n_classes + label;

    lists->candidates[list * lists->shape.n_boxes + lists->counts[list]++] =
        (BoxCandidate){score, (uint32_t)box};
}

/* Likewise for a ListTask, except that a @score of NaN is passed over. */
static inline void list_add(BoxList *list, size_t box, float score)
{
    if (!isnan(score))
        list->candidates[list->n_candidates++] = (BoxCandidate){score, (uint32_t)box};
}

/* Adds candidates to @list, or drops some. It has room for all its image's boxes. */
typedef TenonStatus (*ListTask)(const void *context, size_t image, size_t label, BoxList *list);

/* Does @task for every list, on all threads. Fails as it does. */
TENON_MUST_USE TenonStatus lists_for_each(const Lists *lists, ListTask task, const void *context);

/* Does boxes_suppress_hard() on every list. */
TENON_MUST_USE TenonStatus lists_suppress(const Lists *lists, BoxRule rule);

/* How many candidates @image has in all classes. */
size_t lists_count(const Lists *lists, size_t image);

/* Leaves each image its best @max_kept candidates, and sorts each list by rank. */
void lists_keep_best(const Lists *lists, size_t max_kept);

/* Merges the lists, whose own order counts unless they are merged by score within or across
 * images. Returns the number of detections, which lists_detection() then gives. */
size_t lists_merge(const Lists *lists, ListsOrder order);
Detection lists_detection(const Lists *lists, size_t index);
