/* Vectors of float32 for kernel files, as wide as the instruction set being compiled for.
 *
 * C's operators work on them. Each set's header supplies VF32_LANES, VF32_REGISTERS, the types,
 * and what operators cannot say:
 *
 *   vf32_load_n(p, n), vf32_store_n(p, v, n)   the first n <= VF32_LANES lanes; others load as 0
 *   vi32_load_u8(p), vi32_store_u8(p, v)       a byte for each lane: its low 8 bits
 *   vf32_sqrt(x)                               correctly rounded
 *   vf32_max(a, b), vf32_min(a, b)             a > b ? a : b, and so b where either is NaN */
#pragma once

#include <string.h>

#include "common/simd/isa.h"

#if defined(__AVX512F__)
#include "common/simd/avx512.h"
#elif defined(__AVX2__)
#include "common/simd/avx2.h"
#elif defined(__aarch64__)
#include "common/simd/neon.h"
#else
#include "common/simd/baseline.h"
#endif

static inline vf32 vf32_load(const float *p)
{
    vf32 v;

    memcpy(&v, p, sizeof v);
    return v;
}

static inline void vf32_store(float *p, vf32 v)
{
    memcpy(p, &v, sizeof v);
}

static inline vf32 vf32_splat(float x)
{
    return x - (vf32){0};
}

/* Lane i is lane @lanes[i] of @a and @b laid end to end. Fast where @lanes is a constant. */
__attribute__((always_inline)) static inline vf32 vf32_permute(vf32 a, vf32 b, vi32 lanes)
{
#ifdef __clang__
    vf32 picked = a;

    for (int i = 0; i < VF32_LANES; i++)
        picked[i] = lanes[i] < VF32_LANES ? a[lanes[i]] : b[lanes[i] - VF32_LANES];
    return picked;
#else
    return __builtin_shuffle(a, b, lanes);
#endif
}

/* Lane by lane, @mask ? @a : @b, where @mask comes from a comparison. */
static inline vf32 vf32_select(vi32 mask, vf32 a, vf32 b)
{
    return (vf32)((mask & (vi32)a) | (~mask & (vi32)b));
}
