/* Walking arrays of any length a vector at a time, and keeping lanes in narrower integers.
 * The loads and stores here touch the first @n <= VF32_LANES elements; other lanes load as 0. */
#pragma once

#include "common/simd/vmath.h"

/* Does the statement for each vector's worth of 0..@n, which starts at @i and has @n_lanes. That
 * is a constant for all but the tail, so the tests on it below cost nothing. */
#define EACH_VECTOR(i, n_lanes, n, ...)                                                            \
    do {                                                                                           \
        size_t i = 0, n_lanes = VF32_LANES;                                                        \
                                                                                                   \
        for (; i + VF32_LANES <= (n); i += VF32_LANES)                                             \
            __VA_ARGS__;                                                                           \
        n_lanes = (n) % VF32_LANES;                                                                \
        if (n_lanes > 0)                                                                           \
            __VA_ARGS__;                                                                           \
    } while (0)

typedef uint16_t vu16 __attribute__((vector_size(2 * VF32_LANES)));

static inline vf32 lanes_load_f32(const float *p, size_t n)
{
    return n == VF32_LANES ? vf32_load(p) : vf32_load_n(p, n);
}

static inline void lanes_store_f32(float *p, vf32 v, size_t n)
{
    if (n == VF32_LANES)
        vf32_store(p, v);
    else
        vf32_store_n(p, v, n);
}

static inline vi32 lanes_load_i32(const int32_t *p, size_t n)
{
    vi32 v = {0};

    memcpy(&v, p, n * sizeof *p);
    return v;
}

static inline vi32 lanes_load_u16(const uint16_t *p, size_t n)
{
    vu16 v = {0};

    memcpy(&v, p, n * sizeof *p);
    return __builtin_convertvector(v, vi32);
}

/* Keeps the low bits of each lane, as lanes_store_u8() does. */
static inline void lanes_store_u16(uint16_t *p, vi32 v, size_t n)
{
    vu16 narrow = __builtin_convertvector(v, vu16);

    memcpy(p, &narrow, n * sizeof *p);
}

static inline vi32 lanes_load_u8(const uint8_t *p, size_t n)
{
    uint8_t tail[VF32_LANES] = {0};

    return vi32_load_u8(n == VF32_LANES ? p : memcpy(tail, p, n));
}

static inline vi32 lanes_load_i8(const int8_t *p, size_t n)
{
    return (lanes_load_u8((const uint8_t *)p, n) ^ 0x80) - 0x80;
}

static inline void lanes_store_u8(uint8_t *p, vi32 v, size_t n)
{
    uint8_t bytes[VF32_LANES];

    vi32_store_u8(bytes, v);
    memcpy(p, bytes, n);
}

static inline vf32 vf32_of(vi32 v)
{
    return __builtin_convertvector(v, vf32);
}
