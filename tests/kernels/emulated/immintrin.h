/* Stands in for the compiler's header: the AVX-512 instructions that the integer kernels use, in
 * plain C after Intel's descriptions. Those that they do not use are only declared. */
#pragma once

#include <stdint.h>
#include <string.h>

typedef float __m512 __attribute__((vector_size(64)));
typedef int32_t __m512i __attribute__((vector_size(64)));
typedef uint8_t __m128i __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t __mmask16;

typedef union {
    __m512i all;
    int16_t words[32];
    int8_t signed_bytes[64];
    uint8_t bytes[64];
} Lanes;

enum { _MM_FROUND_TO_NEG_INF = 1, _MM_FROUND_NO_EXC = 8 };

__m512 _mm512_maskz_loadu_ps(__mmask16 mask, const float *p);
void _mm512_mask_storeu_ps(float *p, __mmask16 mask, __m512 v);
__m512 _mm512_sqrt_ps(__m512 x);
__m512 _mm512_reduce_ps(__m512 x, int mode);
__m512 _mm512_scalef_ps(__m512 x, __m512 exponent);

#define _mm_loadu_si128(p) (*(p))
#define _mm_storeu_si128(p, v) (*(p) = (v))
#define _mm512_cvtepu8_epi32(v) __builtin_convertvector(v, __m512i)
#define _mm512_cvtepi32_epi8(v) __builtin_convertvector(v, __m128i)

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
#define BYTE_PRODUCT(i) (((Lanes){a}).bytes[i] * ((Lanes){b}).signed_bytes[i])

LANEWISE(__m512, _mm512_max_ps, (__m512 a, __m512 b), a[i] > b[i] ? a[i] : b[i])
LANEWISE(__m512, _mm512_min_ps, (__m512 a, __m512 b), a[i] < b[i] ? a[i] : b[i])
LANEWISE(__m512i, _mm512_cvtps_epi32, (__m512 x), (int32_t)__builtin_rintf(x[i]))
LANEWISE(__m512i, _mm512_dpwssd_epi32, (__m512i sum, __m512i a, __m512i b),
         sum[i] + (WORD(a, 2 * i) * WORD(b, 2 * i)) + (WORD(a, 2 * i + 1) * WORD(b, 2 * i + 1)))
LANEWISE(__m512i, _mm512_dpbusd_epi32, (__m512i sum, __m512i a, __m512i b),
         sum[i] + BYTE_PRODUCT(4 * i) + BYTE_PRODUCT(4 * i + 1) + BYTE_PRODUCT(4 * i + 2) +
             BYTE_PRODUCT(4 * i + 3))
