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

static inline void vi32_store_2_u8(uint8_t *p, vi32 a, vi32 b, uint8_t add)
{
    vi32_store_u8(p, a + add);
    vi32_store_u8(p + VF32_LANES, b + add);
}

static inline void vi32_load_pairs(const uint8_t *p, const uint8_t *q, vi32 *out_two)
{
    for (size_t v = 0; v < 2; v++)
        out_two[v] = vi32_load_u8(p + v * VF32_LANES) | vi32_load_u8(q + v * VF32_LANES) << 16;
}
