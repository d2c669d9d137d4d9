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

static inline vi16 vi16_max(vi16 a, vi16 b)
{
    return (vi16)_mm256_max_epi16((__m256i)a, (__m256i)b);
}

static inline vi16 vi16_of_zipped(vi32 a, vi32 b)
{
    return (vi16)_mm256_packs_epi32((__m256i)a, (__m256i)b);
}

static inline vi16 vi16_of(vi32 a, vi32 b)
{
    return (vi16)_mm256_permute4x64_epi64((__m256i)vi16_of_zipped(a, b), 0xd8);
}

static inline void vi16_store_u8(uint8_t *p, vi16 v)
{
    __m256i low = (__m256i)(v & 0xff);

    _mm_storeu_si128((__m128i *)p, _mm_packus_epi16(_mm256_castsi256_si128(low),
                                                    _mm256_extracti128_si256(low, 1)));
}

static inline vi16 vi16_load_u8(const uint8_t *p)
{
    return (vi16)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)p));
}

static inline void vi16_zip(vi16 a, vi16 b, vi32 *out_two)
{
    out_two[0] = (vi32)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
    out_two[1] = (vi32)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
}

static inline void vi32_unzip(vi32 *two)
{
    __m256i a = (__m256i)two[0], b = (__m256i)two[1];

    two[0] = (vi32)_mm256_permute2x128_si256(a, b, 0x20);
    two[1] = (vi32)_mm256_permute2x128_si256(a, b, 0x31);
}
