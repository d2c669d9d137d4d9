/* The NEON part of vint.h, with the dot product instructions or without. */
#pragma once

#define VDOT_X_IS_SIGNED 1
#define VDOT_IS_NARROW 0

typedef vi32 vdot;

static inline vi32 vi32_add_pairs(vi32 sum, vi32 a, vi32 b)
{
    return sum + (vi32)vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                                  vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

static inline vdot vdot_add(vdot sum, vi32 x, vi32 w)
{
#ifdef __ARM_FEATURE_DOTPROD
    return (vdot)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
#else
    int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)w));
    int16x8_t high = vmull_high_s8((int8x16_t)x, (int8x16_t)w);

    return sum + (vdot)vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high));
#endif
}

static inline vi32 vdot_widen(vdot sum)
{
    return sum;
}

static inline vi32 vi32_round(vf32 x)
{
    return (vi32)vcvtnq_s32_f32((float32x4_t)x);
}

static inline vi16 vi16_max(vi16 a, vi16 b)
{
    return (vi16)vmaxq_s16((int16x8_t)a, (int16x8_t)b);
}

static inline vi16 vi16_of_zipped(vi32 a, vi32 b)
{
    return (vi16)vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
}

static inline vi16 vi16_of(vi32 a, vi32 b)
{
    return vi16_of_zipped(a, b);
}

static inline void vi16_store_u8(uint8_t *p, vi16 v)
{
    vst1_u8(p, vmovn_u16((uint16x8_t)v));
}

static inline vi16 vi16_load_u8(const uint8_t *p)
{
    return (vi16)vmovl_u8(vld1_u8(p));
}

static inline void vi16_zip(vi16 a, vi16 b, vi32 *out_two)
{
    out_two[0] = (vi32)vzip1q_s16((int16x8_t)a, (int16x8_t)b);
    out_two[1] = (vi32)vzip2q_s16((int16x8_t)a, (int16x8_t)b);
}

static inline void vi32_unzip(const vi32 *two)
{
    (void)two;
}
