/* The one vector step that the strip kernels need beyond those of vint.h. */
#pragma once

#include "common/convert.h"
#include "common/simd/vint.h"

static inline vf32 vf32_load_f16(const uint8_t *p)
{
#if defined(__AVX512F__)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)p));
#elif defined(__F16C__)
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)p));
#elif defined(__aarch64__)
    return (vf32)vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(p)));
#else
    float values[VF32_LANES];

    convert_elements(TENON_F16, p, TENON_F32, values, 0, VF32_LANES, (ConvertMode){0});
    return vf32_load(values);
#endif
}
