/* The vector steps with which the dense kernels finish a sum. */
#pragma once

#include "common/simd/lanes.h"
#include "std_ops/dense/gemm.h"

/* For a function whose loops unroll into registers once its sizes are constants. */
#define UNROLLED static inline __attribute__((always_inline))
#define UNROLLED_FOR(i, n) _Pragma("GCC unroll 32") for (size_t i = 0; i < (n); i++)

UNROLLED vf32 clamp(vf32 x, float low, float high)
{
    return vf32_min(vf32_splat(high), vf32_max(vf32_splat(low), x));
}

/* Finishes @sum, all but the span, and stores it in a matrix @y whose rows are @stride apart. */
UNROLLED void finish_lanes(const Epilogue *epilogue, vf32 sum, size_t row, size_t column,
                           size_t n_lanes, float *y, size_t stride)
{
    if (epilogue->bias)
        sum += lanes_load_f32(epilogue->bias + column, n_lanes);
    if (epilogue->addend)
        sum += lanes_load_f32(epilogue->addend + row * epilogue->addend_stride + column, n_lanes);
    if (epilogue->is_clamped)
        sum = clamp(sum, epilogue->low, epilogue->high);
    lanes_store_f32(y + row * stride + column, sum, n_lanes);
}
