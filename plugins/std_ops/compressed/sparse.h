/* Products with constant float32 weights that are mostly zeros, which they skip. So a NaN or an
 * infinity in x does not reach the outputs whose weight for it is zero. */
#pragma once

#include "std_ops/dense/fused.h"

/* In `prepare`, where @m rows of x will meet the node's weights, a matrix whose sizes and strides
 * @matrix gives, and @packing is their dense form. If the node's `sparse` attribute allows, this
 * changes @packing to one that has looked at them, and sets its `sparse` where skipping is faster.
 * Fails as tenon_pack() does. */
TENON_MUST_USE TenonStatus sparse_choose(TenonCall *call, size_t m, GemmMatrix matrix,
                                         Packing *packing);

/* The FusedProduct for such a packing. Fails as tenon_parallel_for() does. */
TENON_MUST_USE TenonStatus sparse_multiply(const Operands *operands);
