/* What the files of this folder offer each other. */
#pragma once

#include "std_ops/reduce/lines.h"

extern const TenonOp *const cumulative_ops[], *const ranking_ops[], *const reduce_ops[],
                                                                        *const softmax_ops[];

/* In `infer`: output 0 is input 0 without the axes in @mask, or with 1s there if `keepdims`. */
TENON_MUST_USE TenonStatus reduce_set_shape(TenonCall *call, uint32_t mask);

/* Sets @out_positions to where each line of input 0 is largest, or smallest. A NaN always wins. */
void ranking_find(const TenonCall *call, const Strip *strip, bool wants_smallest, bool wants_last,
                  int64_t *out_positions);
