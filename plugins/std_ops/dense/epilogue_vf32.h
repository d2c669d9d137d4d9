/* The vector steps with which the dense kernels finish a sum. */
#pragma once

#include <math.h>

#include "common/simd/lanes.h"
#include "common/util.h"
#include "std_ops/dense/gemm.h"

/* Hides where a variable's value came from. Else the compiler loads a vector anew for each use, and
 * keeps every address of an unrolled loop in a place of its own. */
#ifdef __x86_64__
#define PIN_VECTOR(v) __asm__("" : "+v"(v))
#else
#define PIN_VECTOR(v) __asm__("" : "+w"(v))
#endif
#define PIN_SCALAR(x) __asm__("" : "+r"(x))

/* Clamps @n sums, if @epilogue does. Relu has no upper bound to spend time on. */
SPECIALISED void clamp_all(const Epilogue *epilogue, size_t n, vf32 *sums)
{
    if (!epilogue->is_clamped)
        return;
    UNROLLED_FOR (i, n)
        sums[i] = vf32_max(vf32_splat(epilogue->low), sums[i]);
    if (epilogue->high < INFINITY)
        UNROLLED_FOR (i, n)
            sums[i] = vf32_min(vf32_splat(epilogue->high), sums[i]);
}

/* Finishes @sum, all but the span, and stores it in a matrix @y whose rows are @stride apart. */
SPECIALISED void finish_lanes(const Epilogue *epilogue, vf32 sum, size_t row, size_t column,
                              size_t n_lanes, float *y, size_t stride)
{
    if (epilogue->bias)
        sum += lanes_load_f32(epilogue->bias + column, n_lanes);
    if (epilogue->addend)
        sum += lanes_load_f32(epilogue->addend + row * epilogue->addend_stride + column, n_lanes);
    clamp_all(epilogue, 1, &sum);
    lanes_store_f32(y + row * stride + column, sum, n_lanes);
}
