/* The AVX-512 part of vf32.h. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define VF32_LANES 16
#define VF32_REGISTERS 32

typedef float vf32 __attribute__((vector_size(64)));
typedef int32_t vi32 __attribute__((vector_size(64)));

static inline vf32 vf32_load_n(const float *p, size_t n)
{
    return _mm512_maskz_loadu_ps((__mmask16)((1U << n) - 1), p);
}

static inline void vf32_store_n(float *p, vf32 v, size_t n)
{
    _mm512_mask_storeu_ps(p, (__mmask16)((1U << n) - 1), v);
}

static inline vf32 vf32_max(vf32 a, vf32 b)
{
    return _mm512_max_ps(a, b);
}

static inline vf32 vf32_min(vf32 a, vf32 b)
{
    return _mm512_min_ps(a, b);
}

static inline vf32 vf32_sqrt(vf32 x)
{
    return _mm512_sqrt_ps(x);
}

/* Only this set has the next two, which vmath.h can do without. */
#define VF32_HAS_SCALE

/* x - floor(x), which is below 1, and 0 for the infinities. */
static inline vf32 vf32_fraction(vf32 x)
{
    return _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

/* x 2^floor(exponent), for any exponent. */
static inline vf32 vf32_scale(vf32 x, vf32 exponent)
{
    return _mm512_scalef_ps(x, exponent);
}

static inline vi32 vi32_load_u8(const uint8_t *p)
{
    return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)p));
}

static inline void vi32_store_u8(uint8_t *p, vi32 v)
{
    _mm_storeu_si128((__m128i *)p, _mm512_cvtepi32_epi8((__m512i)v));
}
