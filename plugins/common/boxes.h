/* Axis-aligned boxes: how much two overlap, and greedy non-maximum suppression. */
#pragma once

#include <tenon/plugin.h>

typedef struct {
    float x_min, y_min, x_max, y_max;
} Box;

typedef struct {
    float score;
    uint32_t box; /* its index */
} BoxCandidate;

/* From any two opposite corners. */
Box box_from_corners(float x0, float y0, float x1, float y1);
Box box_from_center(float x, float y, float width, float height);

/* Intersection over union; 0 if either box has no area. */
float box_overlap(Box a, Box b);

/* Takes @candidates by falling score, the lower index first among equals, and keeps those that
 * overlap no kept box by more than @max_overlap, until @max_kept are kept. Moves them to the front
 * in that order and returns their number. No score may be NaN. */
size_t boxes_suppress(const Box *boxes, BoxCandidate *candidates, size_t n_candidates,
                      float max_overlap, size_t max_kept);
