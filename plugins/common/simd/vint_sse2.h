/* The part of vint.h for SSE2, which every x86-64 CPU has. */
#pragma once

#include <emmintrin.h>

#define VDOT_X_IS_SIGNED 0
#define VDOT_IS_NARROW 0

typedef vi32 vdot;

static inline vi32 vi32_add_pairs(vi32 sum, vi32 a, vi32 b)
{
    return sum + (vi32)_mm_madd_epi16((__m128i)a, (__m128i)b);
}

static inline vdot vdot_add(vdot sum, vi32 x, vi32 w)
{
    vi16 w_even = (vi16)_mm_slli_epi16((__m128i)w, 8) >> 8, w_odd = (vi16)w >> 8;

    sum = vi32_add_pairs(sum, x & 0x00ff00ff, (vi32)w_even);
    return vi32_add_pairs(sum, (vi32)_mm_srli_epi16((__m128i)x, 8), (vi32)w_odd);
}

static inline vi32 vdot_widen(vdot sum)
{
    return sum;
}

static inline vi32 vi32_round(vf32 x)
{
    return (vi32)_mm_cvtps_epi32(x);
}

static inline vi16 vi16_max(vi16 a, vi16 b)
{
    return (vi16)_mm_max_epi16((__m128i)a, (__m128i)b);
}

static inline vi16 vi16_of_zipped(vi32 a, vi32 b)
{
    return (vi16)_mm_packs_epi32((__m128i)a, (__m128i)b);
}

static inline vi16 vi16_of(vi32 a, vi32 b)
{
    return vi16_of_zipped(a, b);
}

static inline void vi16_store_u8(uint8_t *p, vi16 v)
{
    _mm_storel_epi64((__m128i *)p, _mm_packus_epi16((__m128i)(v & 0xff), _mm_setzero_si128()));
}

static inline vi16 vi16_load_u8(const uint8_t *p)
{
    return (vi16)_mm_unpacklo_epi8(_mm_loadl_epi64((const __m128i *)p), _mm_setzero_si128());
}

static inline void vi16_zip(vi16 a, vi16 b, vi32 *out_two)
{
    out_two[0] = (vi32)_mm_unpacklo_epi16((__m128i)a, (__m128i)b);
    out_two[1] = (vi32)_mm_unpackhi_epi16((__m128i)a, (__m128i)b);
}

static inline void vi32_unzip(const vi32 *two)
{
    (void)two;
}
