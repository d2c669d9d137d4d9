/* The NEON part of vf32.h. Every AArch64 CPU has it, so there it is the baseline. */
#pragma once

#include <arm_neon.h>
#include <stdint.h>
#include <string.h>

#define VF32_LANES 4
#define VF32_REGISTERS 32

typedef float vf32 __attribute__((vector_size(16)));
typedef int32_t vi32 __attribute__((vector_size(16)));

static inline vf32 vf32_load_n(const float *p, size_t n)
{
    float32x2_t zero = vdup_n_f32(0);

    if (n >= 4)
        return (vf32)vld1q_f32(p);
    if (n < 2)
        return (vf32)vcombine_f32(n == 1 ? vld1_lane_f32(p, zero, 0) : zero, zero);
    return (vf32)vcombine_f32(vld1_f32(p), n == 3 ? vld1_lane_f32(p + 2, zero, 0) : zero);
}

static inline void vf32_store_n(float *p, vf32 v, size_t n)
{
    float32x4_t lanes = (float32x4_t)v;

    if (n >= 4)
        vst1q_f32(p, lanes);
    else if (n >= 2)
        vst1_f32(p, vget_low_f32(lanes));
    if (n == 1)
        vst1q_lane_f32(p, lanes, 0);
    else if (n == 3)
        vst1q_lane_f32(p + 2, lanes, 2);
}

/* NEON's own maxima treat a NaN alike on either side, which callers do not want. */
static inline vf32 vf32_max(vf32 a, vf32 b)
{
    return (vf32)vbslq_f32((uint32x4_t)(a > b), (float32x4_t)a, (float32x4_t)b);
}

static inline vf32 vf32_min(vf32 a, vf32 b)
{
    return (vf32)vbslq_f32((uint32x4_t)(a < b), (float32x4_t)a, (float32x4_t)b);
}

static inline vf32 vf32_sqrt(vf32 x)
{
    return (vf32)vsqrtq_f32((float32x4_t)x);
}

static inline vi32 vi32_load_u8(const uint8_t *p)
{
    uint32_t bytes;

    memcpy(&bytes, p, sizeof bytes);
    return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

static inline void vi32_store_u8(uint8_t *p, vi32 v)
{
    uint16x4_t words = vmovn_u32((uint32x4_t)v);
    uint32_t bytes = vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(words, words))), 0);

    memcpy(p, &bytes, sizeof bytes);
}
