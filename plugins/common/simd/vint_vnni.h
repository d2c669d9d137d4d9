/* The part of vint.h for AVX-512, with VNNI or without. */
#pragma once

#define VDOT_X_IS_SIGNED 0

static inline vi32 vi32_add_pairs(vi32 sum, vi32 a, vi32 b)
{
    return (vi32)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
}

#ifdef __AVX512VNNI__
#define VDOT_IS_NARROW 0

typedef vi32 vdot;

static inline vdot vdot_add(vdot sum, vi32 x, vi32 w)
{
    return (vdot)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
}

static inline vi32 vdot_widen(vdot sum)
{
    return sum;
}
#else
#define VDOT_IS_NARROW 1

typedef vi16 vdot;

static inline vdot vdot_add(vdot sum, vi32 x, vi32 w)
{
    return sum + (vdot)_mm512_maddubs_epi16((__m512i)x, (__m512i)w);
}

static inline vi32 vdot_widen(vdot sum)
{
    return (vi32)_mm512_madd_epi16((__m512i)sum, _mm512_set1_epi16(1));
}
#endif

static inline vi32 vi32_round(vf32 x)
{
    return (vi32)_mm512_cvtps_epi32(x);
}

static inline vi16 vi16_max(vi16 a, vi16 b)
{
    return (vi16)_mm512_max_epi16((__m512i)a, (__m512i)b);
}

static inline vi16 vi16_of_zipped(vi32 a, vi32 b)
{
    return (vi16)_mm512_packs_epi32((__m512i)a, (__m512i)b);
}

static inline vi16 vi16_of(vi32 a, vi32 b)
{
    vi32 lanes = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};

    return (vi16)_mm512_permutexvar_epi32((__m512i)lanes, (__m512i)vi16_of_zipped(a, b));
}

static inline void vi16_store_u8(uint8_t *p, vi16 v)
{
    _mm256_storeu_si256((__m256i *)p, _mm512_cvtepi16_epi8((__m512i)v));
}

#define VINT_HAS_PICK

static inline vi16 vi16_pick(vi16 a, vi16 b, vi16 lanes)
{
    return (vi16)_mm512_permutex2var_epi16((__m512i)a, (__m512i)lanes, (__m512i)b);
}

#define VINT_HAS_MASKS

static inline void vi16_store_n_u8(uint8_t *p, vi16 v, size_t n)
{
    _mm512_mask_cvtepi16_storeu_epi8(p, (__mmask32)((UINT64_C(1) << n) - 1), (__m512i)v);
}

static inline vi16 vi16_load_u8(const uint8_t *p)
{
    return (vi16)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)p));
}

static inline void vi16_zip(vi16 a, vi16 b, vi32 *out_two)
{
    out_two[0] = (vi32)_mm512_unpacklo_epi16((__m512i)a, (__m512i)b);
    out_two[1] = (vi32)_mm512_unpackhi_epi16((__m512i)a, (__m512i)b);
}

static inline void vi32_unzip(vi32 *two)
{
    vi32 lanes = {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23};
    vf32 a = (vf32)two[0], b = (vf32)two[1];

    two[0] = (vi32)vf32_permute(a, b, lanes);
    two[1] = (vi32)vf32_permute(a, b, lanes + 8);
}
