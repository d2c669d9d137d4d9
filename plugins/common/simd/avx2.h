/* The AVX2 part of vf32.h. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define VF32_LANES 8
#define VF32_REGISTERS 16

typedef float vf32 __attribute__((vector_size(32)));
typedef int32_t vi32 __attribute__((vector_size(32)));

static inline __m256i first_lanes(size_t n)
{
    return (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)n);
}

static inline vf32 vf32_load_n(const float *p, size_t n)
{
    return _mm256_maskload_ps(p, first_lanes(n));
}

static inline void vf32_store_n(float *p, vf32 v, size_t n)
{
    _mm256_maskstore_ps(p, first_lanes(n), v);
}

static inline vf32 vf32_max(vf32 a, vf32 b)
{
    return _mm256_max_ps(a, b);
}

static inline vf32 vf32_min(vf32 a, vf32 b)
{
    return _mm256_min_ps(a, b);
}

static inline vf32 vf32_sqrt(vf32 x)
{
    return _mm256_sqrt_ps(x);
}

static inline vi32 vi32_load_u8(const uint8_t *p)
{
    return (vi32)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)p));
}

static inline void vi32_store_u8(uint8_t *p, vi32 v)
{
    __m256i low = (__m256i)(v & 0xff);
    __m128i words = _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));

    _mm_storel_epi64((__m128i *)p, _mm_packus_epi16(words, words));
}
