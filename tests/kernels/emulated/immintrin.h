/* Stands in for the compiler's header: the AVX-512 instructions that the integer kernels use, in
 * plain C after Intel's descriptions. Those that they do not use are only declared. */
#pragma once

#include <stdint.h>
#include <string.h>

typedef float __m512 __attribute__((vector_size(64)));
typedef int32_t __m512i __attribute__((vector_size(64)));
typedef uint8_t __m128i __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint8_t __m256i __attribute__((vector_size(32), aligned(1), may_alias));
typedef int16_t Words __attribute__((vector_size(64)));
typedef uint16_t __mmask16;
typedef uint32_t __mmask32;

typedef union {
    __m512i all;
    int16_t words[32];
    int8_t signed_bytes[64];
    uint8_t bytes[64];
} Lanes;

enum { _MM_FROUND_TO_NEG_INF = 1, _MM_FROUND_NO_EXC = 8 };

__m512 _mm512_maskz_loadu_ps(__mmask16 mask, const float *p);
__m512 _mm512_sqrt_ps(__m512 x);
__m512 _mm512_reduce_ps(__m512 x, int mode);
__m512 _mm512_scalef_ps(__m512 x, __m512 exponent);

#define _mm_loadu_si128(p) (*(p))
#define _mm_storeu_si128(p, v) (*(p) = (v))
#define _mm512_cvtepu8_epi32(v) __builtin_convertvector(v, __m512i)
#define _mm512_cvtepi32_epi8(v) __builtin_convertvector(v, __m128i)
#define _mm256_loadu_si256(p) (*(p))
#define _mm512_cvtepu8_epi16(v) ((__m512i) __builtin_convertvector(v, Words))
#define _mm512_cvtepi16_epi8(v) __builtin_convertvector((Words)(v), __m256i)
#define _mm256_storeu_si256(p, v) (*(p) = (v))

__attribute__((noinline, unused)) static void _mm512_mask_storeu_ps(float *p, __mmask16 mask,
                                                                    __m512 v)
{
    for (int i = 0; i < 16; i++)
        if (mask >> i & 1)
            memcpy(p + i, (float *)&v + i, sizeof *p);
}

__attribute__((noinline, unused)) static void
_mm512_mask_cvtepi16_storeu_epi8(uint8_t *p, __mmask32 mask, __m512i v)
{
    for (int i = 0; i < 32; i++)
        if (mask >> i & 1)
            p[i] = (uint8_t)((Words)v)[i];
}

/* Defines an instruction by what it leaves in lane i. */
#define LANEWISE(Result, name, parameters, lane)                                                   \
    __attribute__((noinline, unused)) static Result name parameters                                \
    {                                                                                              \
        Result result = {0};                                                                       \
                                                                                                   \
        for (int i = 0; i < 16; i++)                                                               \
            result[i] = (lane);                                                                    \
        return result;                                                                             \
    }

#define WORD(v, i) ((Lanes){v}).words[i]
#define WORDS(low, high) (int32_t)((uint16_t)(low) | (uint32_t)(uint16_t)(high) << 16)
#define ZIPPED(i) WORDS(WORD(a, i), WORD(b, i))
#define LARGER(i) (WORD(a, i) > WORD(b, i) ? WORD(a, i) : WORD(b, i))
#define SATURATED(x) ((x) > INT16_MAX ? INT16_MAX : (x) < INT16_MIN ? INT16_MIN : (x))
#define PACKED(i) SATURATED(((i) % 8 < 4 ? a : b)[(i) / 8 * 4 + (i) % 4])
#define PICKED(i) WORD(WORD(picks, i) & 32 ? b : a, WORD(picks, i) & 31)
#define BYTE_PRODUCT(i) (((Lanes){a}).bytes[i] * ((Lanes){b}).signed_bytes[i])

LANEWISE(__m512, _mm512_max_ps, (__m512 a, __m512 b), a[i] > b[i] ? a[i] : b[i])
LANEWISE(__m512, _mm512_min_ps, (__m512 a, __m512 b), a[i] < b[i] ? a[i] : b[i])
LANEWISE(__m512i, _mm512_cvtps_epi32, (__m512 x), (int32_t)__builtin_rintf(x[i]))
LANEWISE(__m512i, _mm512_unpacklo_epi16, (__m512i a, __m512i b), ZIPPED(i / 4 * 8 + i % 4))
LANEWISE(__m512i, _mm512_unpackhi_epi16, (__m512i a, __m512i b), ZIPPED(i / 4 * 8 + i % 4 + 4))
LANEWISE(__m512i, _mm512_max_epi16, (__m512i a, __m512i b), WORDS(LARGER(2 * i), LARGER(2 * i + 1)))
LANEWISE(__m512i, _mm512_packs_epi32, (__m512i a, __m512i b),
         WORDS(PACKED(2 * i), PACKED(2 * i + 1)))
LANEWISE(__m512i, _mm512_permutexvar_epi32, (__m512i picks, __m512i a), a[picks[i] & 15])
LANEWISE(__m512i, _mm512_permutex2var_epi16, (__m512i a, __m512i picks, __m512i b),
         WORDS(PICKED(2 * i), PICKED(2 * i + 1)))
LANEWISE(__m512i, _mm512_dpwssd_epi32, (__m512i sum, __m512i a, __m512i b),
         sum[i] + (WORD(a, 2 * i) * WORD(b, 2 * i)) + (WORD(a, 2 * i + 1) * WORD(b, 2 * i + 1)))
LANEWISE(__m512i, _mm512_dpbusd_epi32, (__m512i sum, __m512i a, __m512i b),
         sum[i] + BYTE_PRODUCT(4 * i) + BYTE_PRODUCT(4 * i + 1) + BYTE_PRODUCT(4 * i + 2) +
             BYTE_PRODUCT(4 * i + 3))
