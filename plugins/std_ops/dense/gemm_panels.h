/* The packed form of B, for kernel files.
 *
 * B is cut into panels of PANEL_COLUMNS, the last only as many vectors wide as it must be, and each
 * is stored row by row. A B of very few columns would leave most lanes idle, so unless it is paired
 * it is stored column by column instead, and its vectors run along k. */
#pragma once

#include "common/simd/vf32.h"
#include "common/util.h"
#include "std_ops/dense/gemm_kernels.h"

enum { PANEL_COLUMNS = GEMM_TILE_VECTORS * VF32_LANES };

_Static_assert(GEMM_COLUMN_STEP % PANEL_COLUMNS == 0, "a block starts at a panel");

static inline bool is_narrow(size_t k, size_t n)
{
    return GEMM_WIDE_COLUMNS * n < VF32_LANES && k >= VF32_LANES;
}

static inline size_t panel_width(size_t n, size_t column)
{
    return MIN(round_up(n - column, VF32_LANES), (size_t)PANEL_COLUMNS);
}
