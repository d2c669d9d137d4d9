/* Functions of one float32, a vector at a time. */
#include "common/simd/lanes.h"
#include "common/util.h"
#include "std_ops/elementwise/kernels.h"

typedef double vf64 __attribute__((vector_size(2 * sizeof(vf32))));

#define ZERO vf32_splat(0)

/* Beyond this, sine() can no longer take out whole turns exactly enough. */
#define SINE_LIMIT 0x1p20F

static inline vf32 round_down(vf32 x)
{
    vf32 nearest = vf32_round(x);

    return vf32_select(nearest > x, nearest - 1, nearest);
}

static inline vf32 exp_minus_one(vf32 x)
{
    return vf32_select(x > 88, x * FLT_MAX, vf32_expm1_bounded(vf32_clamp(x, -87, 88)));
}

static inline vf32 softplus(vf32 x)
{
    vf32 e = vf32_exp(-vf32_abs(x));
    vf32 sum = 1 + e;

    /* The last term gives back what rounding the sum took. */
    return vf32_max(ZERO, x) + (vf32_log(sum) + (e - (sum - 1)) / sum);
}

static inline vf32 mish(vf32 x)
{
    vf32 e = vf32_exp(vf32_min(vf32_splat(20), x));
    vf32 t = e * (e + 2);

    /* tanh(log(1 + e)), written out */
    return x * (t / (t + 2));
}

static inline vf32 swish(vf32 x, float alpha)
{
    /* Rounding the product of any other alpha with log2(e) would cost accuracy. */
    return alpha == 1 ? vf32_gate(x, (float)-M_LOG2E * x) : x / (1 + vf32_exp(-alpha * x));
}

static inline vf32 gelu(vf32 x)
{
    /* log2(erfc(a / sqrt(2)) / 2) for 0 <= a <= 6, weighted by its effect on the result */
    static const float fit[] = {
        2.6574206e-05F, -0.00071101886F, 0.007885695F, -0.053105243F, -0.4590018F, -1.1511277F, -1};
    vf32 a = vf32_abs(x);
    /* Beyond 6 the fit goes on falling, and at 13 it has come to -121. */
    vf32 tail =
        vf32_select(a < 13, vf32_exp2_within(vf32_polynomial(a, fit, sizeof fit), -127, 0), ZERO);

    return x * vf32_select(x < 0, tail, 1 - tail);
}

static inline vf32 gelu_tanh(vf32 x)
{
    /* (1 + tanh(u)) / 2 is the sigmoid of 2u. */
    const float scale = (float)(-M_LOG2E * M_2_SQRTPI * M_SQRT2);

    return vf32_gate(x, x * (scale + scale * 0.044715F * x * x));
}

/* sin(x + phase * pi) for a @phase of 0 or 1/2, and |x| <= SINE_LIMIT. */
static inline vf32 sine(vf32 x, double phase)
{
    /* (sin(r) - r) / r^3 in r^2, for |r| <= pi / 2 */
    static const float fit[] = {2.6057746e-06F, -0.00019809601F, 0.0083330665F, -0.1666666F};
    /* pi in two parts; the first has so few bits that its product with a count of turns is exact.
     */
    const double pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33;
    const double rounder = 0x1.8p52;
    vf64 wide = __builtin_convertvector(x, vf64);
    vf64 n = wide * M_1_PI + phase + rounder - rounder;
    vf32 r = __builtin_convertvector(wide - (n - phase) * pi_high - (n - phase) * pi_low, vf32);
    vf32 y = r * (1 + r * r * vf32_polynomial(r * r, fit, sizeof fit));

    return (vf32)((vu32)y ^ (vu32) __builtin_convertvector(n, vi32) << 31);
}

static inline vf32 sine_of_any(vf32 x, double phase, float (*slowly)(float))
{
    vi32 is_near = vf32_abs(x) <= SINE_LIMIT;
    vf32 y = sine(vf32_select(is_near, x, ZERO), phase);

    if (vf32_sum(vf32_of(~is_near)) != 0)
        for (size_t i = 0; i < VF32_LANES; i++)
            y[i] = is_near[i] ? y[i] : slowly(x[i]);
    return y;
}

/* Several vectors at a time, since one's chain of steps is too long for the processor to overlap.
 */
SPECIALISED void map_span(vf32 (*function)(vf32, float, float), const UnaryParams *params, size_t n,
                          const float *x, float *y)
{
    enum { N_VECTORS = 4 };
    float alpha = params->alpha, beta = params->beta;
    size_t i = 0;

    for (; i + N_VECTORS * VF32_LANES <= n; i += N_VECTORS * VF32_LANES) {
        vf32 results[N_VECTORS];

        UNROLLED_FOR(v, N_VECTORS)
        results[v] = function(vf32_load(x + i + v * VF32_LANES), alpha, beta);
        UNROLLED_FOR(v, N_VECTORS)
        vf32_store(y + i + v * VF32_LANES, results[v]);
    }
    for (; i < n; i += VF32_LANES) {
        size_t n_lanes = MIN(n - i, (size_t)VF32_LANES);

        lanes_store_f32(y + i, function(lanes_load_f32(x + i, n_lanes), alpha, beta), n_lanes);
    }
}

/* @expression is in the vector x and the numbers alpha and beta. */
#define DEFINE_SPAN(name, expression)                                                              \
    SPECIALISED vf32 name##_of(vf32 x, float alpha, float beta)                                    \
    {                                                                                              \
        return (void)alpha, (void)beta, (expression);                                              \
    }                                                                                              \
    __attribute__((flatten)) static void name##_span(const void *state, size_t n, const float *x,  \
                                                     float *y)                                     \
    {                                                                                              \
        map_span(name##_of, state, n, x, y);                                                       \
    }

#define FOR_EACH_KERNEL(X)                                                                         \
    X(ABS, vf32_abs(x))                                                                            \
    X(CEIL, -round_down(-x))                                                                       \
    X(CELU, vf32_select(x < 0, exp_minus_one(x / alpha) * alpha, x))                               \
    X(CLIP, vf32_clamp(x, alpha, beta))                                                            \
    X(COS, sine_of_any(x, 0.5, cosf))                                                              \
    X(ELU, vf32_select(x < 0, exp_minus_one(x) * alpha, x))                                        \
    X(ERF, vf32_erf(x))                                                                            \
    X(EXP, vf32_exp(x))                                                                            \
    X(FLOOR, round_down(x))                                                                        \
    X(GELU, gelu(x))                                                                               \
    X(GELU_TANH, gelu_tanh(x))                                                                     \
    X(HARD_SIGMOID, vf32_clamp(beta + alpha * x, 0, 1))                                            \
    X(HARD_SWISH, vf32_clamp(0.5F + 1.0F / 6 * x, 0, 1) * x)                                       \
    X(LEAKY_RELU, vf32_select(x < 0, (alpha * x), x))                                              \
    X(LOG, vf32_log(x))                                                                            \
    X(MISH, mish(x))                                                                               \
    X(NEG, -x)                                                                                     \
    X(RECIPROCAL, 1 / x)                                                                           \
    X(RELU, vf32_max(ZERO, x))                                                                     \
    X(ROUND, vf32_round(x))                                                                        \
    X(SELU, vf32_select(x < 0, exp_minus_one(x) * alpha, x) * beta)                                \
    X(SHRINK, vf32_select(x < -alpha, x + beta, vf32_select(x > alpha, x - beta, ZERO)))           \
    X(SIGMOID, vf32_sigmoid(x))                                                                    \
    X(SIGN, vf32_select(vf32_abs(x) > 0, vf32_copysign(vf32_splat(1), x), vf32_abs(x)))            \
    X(SIN, sine_of_any(x, 0, sinf))                                                                \
    X(SOFTPLUS, softplus(x))                                                                       \
    X(SOFTSIGN, x / (1 + vf32_abs(x)))                                                             \
    X(SQRT, vf32_sqrt(x))                                                                          \
    X(SWISH, swish(x, alpha))                                                                      \
    X(TANH, vf32_tanh(x))                                                                          \
    X(THRESHOLDED_RELU, vf32_select(x > alpha, x, ZERO))

FOR_EACH_KERNEL(DEFINE_SPAN)

#define SPAN_ENTRY(name, expression) [KERNEL_##name] = name##_span,
const UnaryKernels ISA_NAME(unary_kernels) = {{FOR_EACH_KERNEL(SPAN_ENTRY)}};
