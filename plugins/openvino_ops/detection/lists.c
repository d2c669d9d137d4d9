/* A list of candidate boxes for each class of each image. A merged candidate's index tells its
 * image, class and box, and so breaks ties. */
#include "openvino_ops/detection/lists.h"

typedef struct {
    ListsShape shape;
    size_t boxes, candidates, merged, counts, room; /* offsets in the scratch */
} ListsPlan;

TenonStatus lists_prepare(TenonCall *call, ListsShape shape)
{
    int64_t n_lists = dims_times((int64_t)shape.n_images, (int64_t)shape.n_classes);
    int64_t n_scores = dims_times(n_lists, (int64_t)shape.n_boxes);

    if (shape.n_images > INT32_MAX || n_lists > INT32_MAX || n_scores > INT32_MAX)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                          "%zu images of %zu classes and %zu boxes are over %d scores",
                          shape.n_images, shape.n_classes, shape.n_boxes, INT32_MAX);
    if (n_scores == 0)
        shape.n_classes = shape.n_boxes = 0;

    ListsPlan *plan = tenon_alloc(call, 1, sizeof *plan);
    size_t n_box_sets = shape.n_images * (shape.has_boxes_per_class ? shape.n_classes : 1);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    plan->shape = shape;
    call->plan = plan;
    TENON_TRY(tenon_reserve_scratch(call, n_box_sets * shape.n_boxes, sizeof(Box), &plan->boxes));
    TENON_TRY(tenon_reserve_scratch(call, n_scores, sizeof(BoxCandidate), &plan->candidates));
    TENON_TRY(tenon_reserve_scratch(call, n_scores, sizeof(BoxCandidate), &plan->merged));
    TENON_TRY(tenon_reserve_scratch(call, shape.n_images * shape.n_classes + 1, sizeof(size_t),
                                    &plan->counts));
    return tenon_reserve_scratch(call, shape.n_boxes, call->n_workers * BOX_ROOM * sizeof(float),
                                 &plan->room);
}

Lists lists_open(const TenonCall *call)
{
    const ListsPlan *plan = call->plan;
    Lists lists = {
        .call = call,
        .shape = plan->shape,
        .boxes = tenon_scratch(call, plan->boxes),
        .candidates = tenon_scratch(call, plan->candidates),
        .merged = tenon_scratch(call, plan->merged),
        .counts = tenon_scratch(call, plan->counts),
        .room = tenon_scratch(call, plan->room),
    };

    memset(lists.counts, 0, lists.shape.n_images * lists.shape.n_classes * sizeof *lists.counts);
    return lists;
}

typedef struct {
    const Lists *lists;
    ListTask task;
    const void *context;
} Visit;

static TenonStatus visit_lists(void *context, size_t begin, size_t end, size_t worker)
{
    const Visit *visit = context;
    const Lists *lists = visit->lists;
    size_t n_classes = lists->shape.n_classes, n_boxes = lists->shape.n_boxes;

    for (size_t i = begin; i < end; i++) {
        size_t image = i / n_classes, label = i % n_classes;
        BoxList list = {lists_boxes(lists, image, label), lists->candidates + i * n_boxes,
                        lists->counts[i], lists->room + worker * BOX_ROOM * n_boxes};

        TENON_TRY(visit->task(visit->context, image, label, &list));
        lists->counts[i] = list.n_candidates;
    }
    return TENON_OK;
}

TenonStatus lists_for_each(const Lists *lists, ListTask task, const void *context)
{
    return tenon_parallel_for(lists->call, lists->shape.n_images * lists->shape.n_classes,
                              grain_for(8 * lists->shape.n_boxes), visit_lists,
                              &(Visit){lists, task, context});
}

typedef struct {
    const TenonCall *call;
    BoxRule rule;
} Suppression;

static TenonStatus suppress_list(const void *context, size_t image, size_t label, BoxList *list)
{
    const Suppression *suppression = context;

    (void)image, (void)label;
    return boxes_suppress_hard(suppression->call, suppression->rule, list);
}

TenonStatus lists_suppress(const Lists *lists, BoxRule rule)
{
    return lists_for_each(lists, suppress_list, &(Suppression){lists->call, rule});
}

size_t lists_count(const Lists *lists, size_t image)
{
    size_t n = 0;

    for (size_t label = 0; label < lists->shape.n_classes; label++)
        n += lists->counts[image * lists->shape.n_classes + label];
    return n;
}

/* Appends a list to the @n_merged, and returns their new number. */
static size_t merge_list(const Lists *lists, size_t image, size_t label, size_t n_merged)
{
    ListsShape shape = lists->shape;
    size_t list = image * shape.n_classes + label;

    for (size_t i = 0; i < lists->counts[list]; i++) {
        BoxCandidate candidate = lists->candidates[list * shape.n_boxes + i];

        candidate.box = shape.breaks_ties_by_box
                            ? (image * shape.n_boxes + candidate.box) * shape.n_classes + label
                            : list * shape.n_boxes + candidate.box;
        lists->merged[n_merged++] = candidate;
    }
    return n_merged;
}

static size_t merge_image(const Lists *lists, size_t image, size_t n_merged)
{
    for (size_t label = 0; label < lists->shape.n_classes; label++)
        n_merged = merge_list(lists, image, label, n_merged);
    return n_merged;
}

Detection lists_detection(const Lists *lists, size_t index)
{
    BoxCandidate merged = lists->merged[index];
    uint32_t n_classes = lists->shape.n_classes, n_boxes = lists->shape.n_boxes;
    uint32_t image = merged.box / (n_classes * n_boxes), rest = merged.box % (n_classes * n_boxes);

    if (lists->shape.breaks_ties_by_box)
        return (Detection){image, rest % n_classes, rest / n_classes, merged.score};
    return (Detection){image, rest / n_boxes, rest % n_boxes, merged.score};
}

void lists_keep_best(const Lists *lists, size_t max_kept)
{
    size_t n_classes = lists->shape.n_classes;

    for (size_t image = 0; image < lists->shape.n_images && n_classes > 0; image++) {
        size_t n_kept = boxes_rank(lists->merged, merge_image(lists, image, 0), max_kept);

        memset(lists->counts + image * n_classes, 0, n_classes * sizeof *lists->counts);
        for (size_t i = 0; i < n_kept; i++) {
            Detection kept = lists_detection(lists, i);

            lists_add(lists, image, kept.label, kept.box, kept.score);
        }
    }
}

size_t lists_merge(const Lists *lists, ListsOrder order)
{
    size_t n = 0;

    if (order == BY_CLASS_AND_IMAGE) {
        for (size_t label = 0; label < lists->shape.n_classes; label++)
            for (size_t image = 0; image < lists->shape.n_images; image++)
                n = merge_list(lists, image, label, n);
        return n;
    }
    for (size_t image = 0; image < lists->shape.n_images && lists->shape.n_classes > 0; image++) {
        size_t first = n;

        n = merge_image(lists, image, first);
        if (order == BY_IMAGE)
            boxes_rank(lists->merged + first, n - first, SIZE_MAX);
    }
    return order == BY_SCORE ? boxes_rank(lists->merged, n, SIZE_MAX) : n;
}
