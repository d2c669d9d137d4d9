/* Axis-aligned boxes one or two at a time, and ranking them. */
#include "common/boxes.h"

#include <math.h>

#include "common/util.h"

Box box_from_corners(float x0, float y0, float x1, float y1)
{
    return (Box){MIN(x0, x1), MIN(y0, y1), MAX(x0, x1), MAX(y0, y1)};
}

Box box_from_center(float x, float y, float width, float height)
{
    return (Box){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

Box box_regress(Box box, const float deltas[4])
{
    float width = box.x_max - box.x_min, height = box.y_max - box.y_min;

    return box_from_center(box.x_min + width / 2 + deltas[0] * width,
                           box.y_min + height / 2 + deltas[1] * height, expf(deltas[2]) * width,
                           expf(deltas[3]) * height);
}

static float clip(float x, float limit)
{
    return MAX(MIN(limit, x), 0);
}

Box box_clip(Box box, float x_limit, float y_limit)
{
    return (Box){clip(box.x_min, x_limit), clip(box.y_min, y_limit), clip(box.x_max, x_limit),
                 clip(box.y_max, y_limit)};
}

static float box_area(Box box)
{
    return (box.x_max - box.x_min) * (box.y_max - box.y_min);
}

float box_overlap(Box a, Box b)
{
    Box both = {MAX(a.x_min, b.x_min), MAX(a.y_min, b.y_min), MIN(a.x_max, b.x_max),
                MIN(a.y_max, b.y_max)};

    if (!(both.x_min < both.x_max && both.y_min < both.y_max))
        return 0;
    return box_area(both) / (box_area(a) + box_area(b) - box_area(both));
}

/* Without branches, which sorting would mispredict half the time. */
static bool goes_before(BoxCandidate a, BoxCandidate b)
{
    return (a.score > b.score) | ((a.score == b.score) & (a.box < b.box));
}

/* Puts @item into the hole at @at of a heap, or as far above it as it belongs, up to @top. */
static void heap_raise(BoxCandidate *heap, size_t top, size_t at, BoxCandidate item)
{
    for (; at > top && goes_before(item, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

/* Likewise below the hole at @top of a heap of @n. Most items belong near the bottom, so the hole
 * goes all the way down first. */
static void heap_sink(BoxCandidate *heap, size_t n, size_t top, BoxCandidate item)
{
    size_t at = top;

    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && goes_before(heap[child + 1], heap[child]);
        heap[at] = heap[child];
    }
    heap_raise(heap, top, at, item);
}

/* The waiting are a heap at the front. The kept grow down from the end, in the room it leaves. */
BoxQueue box_queue_open(BoxCandidate *candidates, size_t n_candidates)
{
    for (size_t i = n_candidates / 2; i-- > 0;)
        heap_sink(candidates, n_candidates, i, candidates[i]);
    return (BoxQueue){candidates, candidates + n_candidates, n_candidates, 0};
}

BoxCandidate box_queue_take(BoxQueue *queue)
{
    BoxCandidate best = queue->candidates[0];

    queue->n_waiting--;
    heap_sink(queue->candidates, queue->n_waiting, 0, queue->candidates[queue->n_waiting]);
    return best;
}

void box_queue_keep(BoxQueue *queue, BoxCandidate candidate)
{
    *(queue->end - ++queue->n_kept) = candidate;
}

void box_queue_put_back(BoxQueue *queue, BoxCandidate candidate)
{
    heap_raise(queue->candidates, 0, queue->n_waiting++, candidate);
}

size_t box_queue_close(BoxQueue *queue)
{
    size_t n_kept = queue->n_kept;
    BoxCandidate *kept = queue->end - n_kept;

    for (size_t i = 0; i < n_kept / 2; i++) {
        BoxCandidate later = kept[i];

        kept[i] = kept[n_kept - 1 - i];
        kept[n_kept - 1 - i] = later;
    }
    if (n_kept > 0)
        memmove(queue->candidates, kept, n_kept * sizeof *kept);
    return n_kept;
}

size_t boxes_rank(BoxCandidate *candidates, size_t n_candidates, size_t max_kept)
{
    BoxQueue queue = box_queue_open(candidates, n_candidates);

    while (queue.n_waiting > 0 && queue.n_kept < max_kept)
        box_queue_keep(&queue, box_queue_take(&queue));
    return box_queue_close(&queue);
}

size_t boxes_suppress(const Box *boxes, BoxCandidate *candidates, size_t n_candidates,
                      float max_overlap, size_t max_kept)
{
    BoxQueue queue = box_queue_open(candidates, n_candidates);

    while (queue.n_waiting > 0 && queue.n_kept < max_kept) {
        BoxCandidate best = box_queue_take(&queue);
        bool is_free = true;

        for (size_t i = 0; i < queue.n_kept && is_free; i++)
            is_free =
                !(box_overlap(boxes[best.box], boxes[box_queue_kept(&queue, i).box]) > max_overlap);
        if (is_free)
            box_queue_keep(&queue, best);
    }
    return box_queue_close(&queue);
}
