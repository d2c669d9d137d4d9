/* Broadcasting that lines a tensor up at a given axis of another, and not at its end. */
#pragma once

#include <tenon/plugin.h>

/* @x, with axes of size 1 added so that its first meets @axis of @like under NumPy's rule. One
 * element becomes a scalar, and a tensor of @like's rank stays as it is. The node that this adds
 * fails with SHAPE_MISMATCH unless each dim of @x is 1 or the one that it meets. @x must be an
 * operand from outside @patch, so that its type is known. */
TenonOperand *lower_align(TenonGraph *patch, TenonOperand *x, TenonOperand *like, int64_t axis);
