/* What this folder's files offer to its family.c. */
#pragma once

#include <tenon/plugin.h>

extern const TenonOp *const quantize_dynamic_ops[];
extern const TenonOp *const quantize_linear_ops[];
extern const TenonOp *const quantize_product_ops[];
