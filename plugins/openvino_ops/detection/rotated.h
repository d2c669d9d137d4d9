/* Non-maximum suppression of boxes that are turned about their centres. */
#pragma once

#include "common/boxes.h"

/* Such a box is x and y of its centre, width, height, and an angle in radians. */
enum { ROTATED_ROW = 5 };

/* As boxes_suppress_hard(), for the boxes in @rows instead of @list's own. */
TENON_MUST_USE TenonStatus rotated_suppress(const TenonCall *call, const float *rows,
                                            bool is_clockwise, float max_overlap, size_t max_kept,
                                            BoxList *list);
