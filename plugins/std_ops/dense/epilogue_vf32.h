/* The vector steps with which the dense kernels finish a sum. */
#pragma once

#include "common/simd/vf32.h"
#include "std_ops/dense/gemm.h"

/* For a function whose loops unroll into registers once its sizes are constants. */
#define UNROLLED static inline __attribute__((always_inline))
#define UNROLLED_FOR(i, n) _Pragma("GCC unroll 16") for (size_t i = 0; i < (n); i++)

/* The first @n lanes. Some CPUs take long over a masked move, so a whole vector avoids it. */
UNROLLED vf32 load_lanes(const float *p, size_t n)
{
    return n == VF32_LANES ? vf32_load(p) : vf32_load_n(p, n);
}

UNROLLED void store_lanes(float *p, vf32 v, size_t n)
{
    if (n == VF32_LANES)
        vf32_store(p, v);
    else
        vf32_store_n(p, v, n);
}

UNROLLED vf32 clamp(vf32 x, float low, float high)
{
    return vf32_min(vf32_splat(high), vf32_max(vf32_splat(low), x));
}

/* Finishes @sum, all but the span, and stores it @offset floats into @y. The addend is laid out as
 * @y is. */
UNROLLED void finish_lanes(const Epilogue *epilogue, vf32 sum, size_t offset, size_t column,
                           size_t n_lanes, float *y)
{
    if (epilogue->bias)
        sum += load_lanes(epilogue->bias + column, n_lanes);
    if (epilogue->addend)
        sum += load_lanes(epilogue->addend + offset, n_lanes);
    if (epilogue->is_clamped)
        sum = clamp(sum, epilogue->low, epilogue->high);
    store_lanes(y + offset, sum, n_lanes);
}
