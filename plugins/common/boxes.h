/* Axis-aligned boxes: moving them, how much two overlap, ranking, and non-maximum suppression. */
#pragma once

#include <tenon/plugin.h>

typedef struct {
    float x_min, y_min, x_max, y_max;
} Box;

/* Candidates rank by falling score, the lower index first among equals. No score may be NaN. */
typedef struct {
    float score;
    uint32_t box; /* its index */
} BoxCandidate;

/* From any two opposite corners. */
Box box_from_corners(float x0, float y0, float x1, float y1);
Box box_from_center(float x, float y, float width, float height);

/* @box with its centre moved by @deltas[0] and [1] times its size, and its size multiplied by the
 * exponentials of [2] and [3]. */
Box box_regress(Box box, const float deltas[4]);

/* @box with each coordinate held between 0 and @x_limit or @y_limit. A NaN becomes 0. */
Box box_clip(Box box, float x_limit, float y_limit);

/* @box with @margin added to its far edges. With 1, a box whose corners name its first and last
 * pixels gets its true size. */
static inline Box box_grow(Box box, float margin)
{
    return (Box){box.x_min, box.y_min, box.x_max + margin, box.y_max + margin};
}

static inline Box box_shift(Box box, float x, float y)
{
    return (Box){box.x_min + x, box.y_min + y, box.x_max + x, box.y_max + y};
}

static inline Box box_divide(Box box, float x, float y)
{
    return (Box){box.x_min / x, box.y_min / y, box.x_max / x, box.y_max / y};
}

/* Whether @box, grown by @margin, has this size. */
static inline bool box_is_at_least(Box box, float margin, float width, float height)
{
    return box.x_max - box.x_min + margin >= width && box.y_max - box.y_min + margin >= height;
}

/* Intersection over union; 0 if either box has no area. */
float box_overlap(Box a, Box b);

/* Hands out the candidates of an array by rank, sorting only as far as they are asked for, and
 * collects those to keep in the same array. */
typedef struct {
    BoxCandidate *candidates, *end;
    size_t n_waiting, n_kept;
} BoxQueue;

BoxQueue box_queue_open(BoxCandidate *candidates, size_t n_candidates);

/* Takes the best of those waiting, of which there must be one. Then drop it, keep it, or put it
 * back with another score. */
BoxCandidate box_queue_take(BoxQueue *queue);
void box_queue_keep(BoxQueue *queue, BoxCandidate candidate);
void box_queue_put_back(BoxQueue *queue, BoxCandidate candidate);

/* The one that was kept as number @index. */
static inline BoxCandidate box_queue_kept(const BoxQueue *queue, size_t index)
{
    return *(queue->end - 1 - index);
}

/* Moves the kept to the front of the array, in the order of keeping, and returns their number. */
size_t box_queue_close(BoxQueue *queue);

/* Moves the best of @candidates, at most @max_kept, to the front by rank. Returns their number. */
size_t boxes_rank(BoxCandidate *candidates, size_t n_candidates, size_t max_kept);

/* Takes @candidates by rank, and keeps those that overlap no kept box by more than @max_overlap,
 * until @max_kept are kept. Moves them to the front in that order and returns their number. It
 * needs no memory; for more than some dozens kept, boxes_suppress_hard() is faster. */
size_t boxes_suppress(const Box *boxes, BoxCandidate *candidates, size_t n_candidates,
                      float max_overlap, size_t max_kept);

/* The floats that a BoxList's room has for each candidate. */
enum { BOX_ROOM = 6 };

/* What the functions below work on. Each leaves the candidates that it keeps, in the order that it
 * took them. They may run on any thread, and fail only with CANCELLED. */
typedef struct {
    const Box *boxes;
    BoxCandidate *candidates;
    size_t n_candidates;
    float *room;
} BoxList;

typedef struct {
    size_t max_tried, max_kept; /* only the best @max_tried are candidates at all */
    float max_overlap;
    bool drops_equal; /* an overlap of exactly @max_overlap is too much */
    bool is_adaptive; /* each kept box multiplies a @max_overlap above 0.5 by @eta */
    float eta;
    float margin; /* two boxes that touch are measured after box_grow() by this */
} BoxRule;

/* As boxes_suppress(), by vectors. */
TENON_MUST_USE TenonStatus boxes_suppress_hard(const TenonCall *call, BoxRule rule, BoxList *list);

/* Soft-NMS: each kept box multiplies the scores of the rest by exp(-overlap^2 / (2 @sigma)), and
 * those that fall to @min_score are dropped. @list's room is for every box up to @n_boxes. */
TENON_MUST_USE TenonStatus boxes_suppress_soft(const TenonCall *call, size_t max_kept, float sigma,
                                               float min_score, size_t n_boxes, BoxList *list);

typedef struct {
    size_t max_tried;
    float margin; /* as in a BoxRule */
    bool is_gaussian;
    float sigma, min_score;
} BoxDecay;

/* Matrix NMS: each score decays by the worst overlap with a better box, less what that box was
 * overlapped itself. Those that stay above the rule's @min_score are kept. */
TENON_MUST_USE TenonStatus boxes_suppress_matrix(const TenonCall *call, BoxDecay rule,
                                                 BoxList *list);
