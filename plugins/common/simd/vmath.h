/* Elementary functions on vectors of float32, for kernel files.
 *
 * Each is good to a few units in the last place, and treats NaN and infinities as libm does. The
 * polynomials are minimax fits, in relative error, of the functions and ranges named beside them.
 */
#pragma once

#include <float.h>
#include <math.h>

#include "common/simd/vf32.h"

typedef uint32_t vu32 __attribute__((vector_size(sizeof(vf32))));

/* ln 2 in two parts; the first has so few bits that its product with an exponent is exact. */
#define VMATH_LN2_HIGH 0x1.62e4p-1F
#define VMATH_LN2_LOW 0x1.7f7d1cp-20F

/* The lanes' sum, always added in the same order. */
static inline float vf32_sum(vf32 v)
{
    typedef float Quad __attribute__((vector_size(16)));
    Quad quads[VF32_LANES / 4];

    memcpy(quads, &v, sizeof v);
    for (int i = 1; i < VF32_LANES / 4; i++)
        quads[0] += quads[i];
    return (quads[0][0] + quads[0][2]) + (quads[0][1] + quads[0][3]);
}

/* The largest lane. A NaN among them may or may not show. */
static inline float vf32_max_lane(vf32 v)
{
#pragma GCC unroll 4
    for (int half = VF32_LANES / 2; half > 0; half /= 2)
#pragma GCC unroll 8
        for (int i = 0; i < half; i++)
            v[i] = v[i] > v[i + half] ? v[i] : v[i + half];
    return v[0];
}

static inline vf32 vf32_abs(vf32 x)
{
    return (vf32)((vi32)x & INT32_MAX);
}

static inline vf32 vf32_copysign(vf32 magnitude, vf32 sign)
{
    return (vf32)(((vi32)magnitude & INT32_MAX) | ((vi32)sign & INT32_MIN));
}

/* min(@high, max(@low, @x)); a NaN in @x stays. */
static inline vf32 vf32_clamp(vf32 x, float low, float high)
{
    return vf32_min(vf32_splat(high), vf32_max(vf32_splat(low), x));
}

/* The polynomial with these coefficients, the highest power's first. */
static inline vf32 vf32_polynomial(vf32 x, const float *coefficients, size_t n_bytes)
{
    vf32 sum = vf32_splat(coefficients[0]);

#pragma GCC unroll 16
    for (size_t i = 1; i < n_bytes / sizeof *coefficients; i++)
        sum = sum * x + coefficients[i];
    return sum;
}

/* Adding this rounds to an integer n, and leaves in the lowest bits the exponent field of 2^n. */
#define VMATH_ROUNDER (0x1.8p23F + 127)

/* 2^n for n + VMATH_ROUNDER. It is 0 for n = -127 and infinite for n = 128. */
static inline vf32 vf32_power_of_rounded(vf32 rounded)
{
    return (vf32)((vu32)rounded << 23);
}

/* 2^x for @low <= x <= @high or NaN: the cheapest exponential, the more so between close bounds,
 * which are constants. It may be 0 already below -126.5, and infinite above 127.5. */
static inline vf32 vf32_exp2_within(vf32 x, float low, float high)
{
#ifdef VF32_HAS_SCALE
    /* 2^r for 0 <= r <= 1 */
    static const float fit[] = {0.0018671461F, 0.009016996F, 0.05579994F,
                                0.24016444F,   0.6931513F,   1};

    (void)low, (void)high;
    return vf32_scale(vf32_polynomial(vf32_fraction(x), fit, sizeof fit), x);
#else
    /* 2^r for |r| <= 1/2 */
    static const float fit[] = {0.0013264742F, 0.009671518F, 0.055507336F,
                                0.24022242F,   0.693147F,    1};

    x = low < -127 ? vf32_max(vf32_splat(-127), x) : x;
    x = high > 128 ? vf32_min(vf32_splat(128), x) : x;

    vf32 rounded = x + VMATH_ROUNDER;

    return vf32_polynomial(x - (rounded - VMATH_ROUNDER), fit, sizeof fit) *
           vf32_power_of_rounded(rounded);
#endif
}

/* @x / (1 + 2^@exponent): @x times a sigmoid. */
static inline vf32 vf32_gate(vf32 x, vf32 exponent)
{
    return x / (1 + vf32_exp2_within(exponent, -INFINITY, INFINITY));
}

/* Splits e^x into 2^n (1 + p). Returns p, and 2^n as vf32_power_of_rounded() gives it. */
static inline vf32 vf32_exp_split(vf32 x, vf32 *out_power)
{
    /* (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2 */
    static const float fit[] = {0.0013882518F, 0.008366538F, 0.0416672F, 0.16666543F, 0.49999997F};
    vf32 rounded = x * (float)M_LOG2E + VMATH_ROUNDER;
    vf32 n = rounded - VMATH_ROUNDER;
    vf32 r = x - n * VMATH_LN2_HIGH - n * VMATH_LN2_LOW;

    *out_power = vf32_power_of_rounded(rounded);
    return r + r * r * vf32_polynomial(r, fit, sizeof fit);
}

/* Gives 0 where the result would be subnormal, which no later arithmetic is slow on. */
static inline vf32 vf32_exp(vf32 x)
{
    vf32 power, mantissa = 1 + vf32_exp_split(x, &power);
    vu32 exponent = (vu32)power - (vu32)vf32_splat(1);
    vf32 y = vf32_select(x < -87.3365F, vf32_splat(0), (vf32)((vu32)mantissa + exponent));

    return vf32_select(x <= 88.72283F, y, x + INFINITY);
}

/* e^x - 1, for -87 <= x <= 88 or NaN. */
static inline vf32 vf32_expm1_bounded(vf32 x)
{
    vf32 power, p = vf32_exp_split(x, &power);

    return power * p + (power - 1);
}

static inline vf32 vf32_log(vf32 x)
{
    /* (log(1 + f) - f + f^2 / 2) / f^3 for sqrt(1/2) <= 1 + f <= sqrt(2) */
    static const float fit[] = {-0.07632272F, 0.12760855F, -0.13160636F, 0.14201882F,
                                -0.16623327F, 0.2000122F,  -0.25000823F, 0.3333333F};
    vi32 is_subnormal = x < FLT_MIN;
    vu32 bits = (vu32)vf32_select(is_subnormal, x * 0x1p23F, x);
    vi32 exponent = (vi32)(bits - (vu32)vf32_splat((float)M_SQRT1_2)) >> 23;
    vf32 f = (vf32)(bits - ((vu32)exponent << 23)) - 1;
    vf32 n = __builtin_convertvector(exponent - (is_subnormal & 23), vf32);
    vf32 rest = f * f * (f * vf32_polynomial(f, fit, sizeof fit) - 0.5F) + n * VMATH_LN2_LOW;
    vf32 y = vf32_select(x < INFINITY, f + rest + n * VMATH_LN2_HIGH, x);

    return vf32_select(x > 0, y, vf32_select(x == 0, vf32_splat(-INFINITY), vf32_splat(NAN)));
}

static inline vf32 vf32_tanh(vf32 x)
{
    vf32 e = vf32_expm1_bounded(2 * vf32_min(vf32_splat(10), vf32_abs(x)));

    return vf32_copysign(e / (e + 2), x);
}

static inline vf32 vf32_sigmoid(vf32 x)
{
    vf32 power, p = vf32_exp_split(vf32_clamp(-x, -88, 89), &power);

    return 1 / (1 + (1 + p) * power);
}

static inline vf32 vf32_erf(vf32 x)
{
    /* log(erfc(a)) / a for 0 <= a <= 4, weighted by its effect on erf(a) */
    static const float fit[] = {-4.0708313e-05F, 0.00038100357F, -0.0012517552F, -0.00020570394F,
                                0.019321708F,    -0.102814406F,  -0.63661647F,   -1.1283792F};
    vf32 a = vf32_min(vf32_splat(4), vf32_abs(x));

    return vf32_copysign(vf32_expm1_bounded(a * vf32_polynomial(a, fit, sizeof fit)), x);
}

/* To the nearest integer, ties to even. */
static inline vf32 vf32_round(vf32 x)
{
    vf32 a = vf32_abs(x);

    return vf32_copysign(vf32_select(a < 0x1p23F, a + 0x1p23F - 0x1p23F, a), x);
}
