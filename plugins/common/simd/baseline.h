/* The part of vf32.h for any CPU: 128 bits, without intrinsics. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define VF32_LANES 4
#define VF32_REGISTERS 16

typedef float vf32 __attribute__((vector_size(16)));
typedef int32_t vi32 __attribute__((vector_size(16)));

static inline vf32 vf32_load_n(const float *p, size_t n)
{
    return (vf32){n > 0 ? p[0] : 0, n > 1 ? p[1] : 0, n > 2 ? p[2] : 0, n > 3 ? p[3] : 0};
}

static inline void vf32_store_n(float *p, vf32 v, size_t n)
{
    for (size_t i = 0; i < VF32_LANES; i++)
        if (i < n)
            p[i] = v[i];
}

static inline vf32 vf32_max(vf32 a, vf32 b)
{
    for (size_t i = 0; i < VF32_LANES; i++)
        a[i] = a[i] > b[i] ? a[i] : b[i];
    return a;
}

static inline vf32 vf32_min(vf32 a, vf32 b)
{
    for (size_t i = 0; i < VF32_LANES; i++)
        a[i] = a[i] < b[i] ? a[i] : b[i];
    return a;
}

static inline vf32 vf32_sqrt(vf32 x)
{
    for (size_t i = 0; i < VF32_LANES; i++)
        x[i] = __builtin_sqrtf(x[i]);
    return x;
}

static inline vi32 vi32_load_u8(const uint8_t *p)
{
    return (vi32){p[0], p[1], p[2], p[3]};
}

static inline void vi32_store_u8(uint8_t *p, vi32 v)
{
    for (size_t i = 0; i < VF32_LANES; i++)
        p[i] = (uint8_t)v[i];
}
