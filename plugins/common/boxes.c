/* Axis-aligned boxes: how much two overlap, and greedy non-maximum suppression. */
#include "common/boxes.h"

#include "common/util.h"

Box box_from_corners(float x0, float y0, float x1, float y1)
{
    return (Box){MIN(x0, x1), MIN(y0, y1), MAX(x0, x1), MAX(y0, y1)};
}

Box box_from_center(float x, float y, float width, float height)
{
    return (Box){x - width / 2, y - height / 2, x + width / 2, y + height / 2};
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

static bool goes_before(BoxCandidate a, BoxCandidate b)
{
    return a.score > b.score || (a.score == b.score && a.box < b.box);
}

/* Puts @item into the hole at @at of a heap of @n, or as far below it as it belongs. */
static void heap_sink(BoxCandidate *heap, size_t n, size_t at, BoxCandidate item)
{
    for (size_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && goes_before(heap[child + 1], heap[child]);
        if (!goes_before(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

static bool overlaps_any(const Box *boxes, Box box, const BoxCandidate *kept, size_t n_kept,
                         float max_overlap)
{
    for (size_t i = 0; i < n_kept; i++)
        if (box_overlap(box, boxes[kept[i].box]) > max_overlap)
            return true;
    return false;
}

/* A heap sorts only as far as needed. The kept grow down from the end, in the room it leaves. */
size_t boxes_suppress(const Box *boxes, BoxCandidate *candidates, size_t n_candidates,
                      float max_overlap, size_t max_kept)
{
    BoxCandidate *kept = candidates + n_candidates;
    size_t n_kept = 0;

    for (size_t i = n_candidates / 2; i-- > 0;)
        heap_sink(candidates, n_candidates, i, candidates[i]);
    for (size_t n_left = n_candidates; n_left-- > 0 && n_kept < max_kept;) {
        BoxCandidate best = candidates[0];

        heap_sink(candidates, n_left, 0, candidates[n_left]);
        if (!overlaps_any(boxes, boxes[best.box], kept, n_kept, max_overlap)) {
            *--kept = best;
            n_kept++;
        }
    }
    for (size_t i = 0; i < n_kept / 2; i++) {
        BoxCandidate worse = kept[i];

        kept[i] = kept[n_kept - 1 - i];
        kept[n_kept - 1 - i] = worse;
    }
    memmove(candidates, kept, n_kept * sizeof *kept);
    return n_kept;
}
