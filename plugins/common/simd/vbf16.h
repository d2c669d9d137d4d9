/* Products of bfloat16, for a kernel file built for AVX-512 BF16 or for Arm's BF16. */
#pragma once

#include "common/simd/vf32.h"

/* sum + a0 * b0 + a1 * b1 in each lane, where the four bytes at @a and each lane of @b are a pair
 * of bfloat16. Subnormals count as zero. */
static inline vf32 vf32_add_bf16_pairs(vf32 sum, const void *a, vf32 b)
{
    int32_t pair;

    memcpy(&pair, a, sizeof pair);
#ifdef __x86_64__
    return _mm512_dpbf16_ps(sum, (__m512bh)b, (__m512bh)(pair + (vi32){0}));
#else
    return vbfdotq_f32(sum, vreinterpretq_bf16_f32(b), vreinterpretq_bf16_s32(vdupq_n_s32(pair)));
#endif
}
