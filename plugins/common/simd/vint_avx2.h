/* The AVX2 part of vint.h. */
#pragma once

#define VDOT_X_IS_SIGNED 0
#define VDOT_IS_NARROW 1

typedef vi16 vdot;

/* The empty assembly in these two keeps GCC from making all of a tile's products before it adds
 * one, which spills. */
static inline vi32 vi32_add_pairs(vi32 sum, vi32 a, vi32 b)
{
    sum += (vi32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
    __asm__("" : "+x"(sum));
    return sum;
}

static inline vdot vdot_add(vdot sum, vi32 x, vi32 w)
{
    sum += (vdot)_mm256_maddubs_epi16((__m256i)x, (__m256i)w);
    __asm__("" : "+x"(sum));
    return sum;
}

static inline vi32 vdot_widen(vdot sum)
{
    return (vi32)_mm256_madd_epi16((__m256i)sum, _mm256_set1_epi16(1));
}

static inline unsigned vi32_lanes_set(vi32 mask)
{
    return (unsigned)_mm256_movemask_ps((__m256)mask);
}

static inline vi32 vi32_round(vf32 x)
{
    return (vi32)_mm256_cvtps_epi32(x);
}

static inline void vi32_store_2_u8(uint8_t *p, vi32 a, vi32 b, uint8_t add)
{
    __m256i low_bytes = _mm256_set1_epi64x(0x0e0c0a0806040200);
    __m256i bytes = _mm256_shuffle_epi8(_mm256_packs_epi32((__m256i)a, (__m256i)b), low_bytes);
    __m128i in_order =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));

    _mm_storeu_si128((__m128i *)p, _mm_add_epi8(in_order, _mm_set1_epi8((char)add)));
}

static inline void vi32_load_pairs(const uint8_t *p, const uint8_t *q, vi32 *out_two)
{
    /* Shuffles within halves are the quick ones. A negative index gives 0. */
    __m256i widen = (__m256i)((vi16){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} | -256);
    __m256i ps = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)p));
    __m256i qs = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)q));
    __m256i halves[2] = {_mm256_unpacklo_epi8(ps, qs), _mm256_unpackhi_epi8(ps, qs)};

    for (size_t v = 0; v < 2; v++)
        out_two[v] = (vi32)_mm256_shuffle_epi8(halves[v], widen);
}
