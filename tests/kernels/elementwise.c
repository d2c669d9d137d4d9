/* The elementwise and quantisation kernels, and the broadcasting walker, against naive twins. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "best_isa.h"
#include "common/broadcast.h"
#include "common/util.h"
#include "std_ops/elementwise/kernels.h"
#include "std_ops/quantize/kernels.h"

#define ALPHA 0.75
#define BETA 1.5

/* Two of the widest vectors and every tail. */
enum { MAX_LENGTH = 48, N_SAMPLES = 20000 };

static const float specials[] = {0,    -0.0F,   1,       -1,       0.5F,      -0.5F,    1.5F,
                                 2.5F, -2.5F,   88.7F,   88.8F,    -87,       -104,     1e-40F,
                                 2e6F, 8388609, FLT_MAX, -FLT_MAX, -INFINITY, INFINITY, NAN};

/* The special values, then by turns a sweep of -12..12 and one of all bit patterns. */
static float sample(size_t index)
{
    uint32_t bits = (uint32_t)index * 2654435761U;
    float any;

    memcpy(&any, &bits, sizeof any);
    if (index < N_ITEMS(specials))
        return specials[index];
    return index % 2 ? any : (float)bits * (24 / 0x1p32F) - 12;
}

/* Exactly @n samples on the heap, where a sanitiser sees any access beyond them. */
static float *samples_new(size_t first, size_t n)
{
    float *x = malloc(n * sizeof *x);

    for (size_t i = 0; i < n; i++)
        x[i] = sample(first + i);
    return x;
}

static bool is_within(float got, double want, double n_ulps, double slack)
{
    if (isnan(want))
        return isnan(got);
    return got == (float)want || fabs(got - want) <= n_ulps * FLT_EPSILON * fabs(want) + slack;
}

static double clamp(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

/* Name, formula, and the error allowed: in units in the last place, and absolute where the formula
 * cancels or amplifies its argument's rounding. */
#define FOR_EACH_UNARY(X)                                                                          \
    X(ABS, fabs(x), 0, 0)                                                                          \
    X(CEIL, ceil(x), 0, 0)                                                                         \
    X(CELU, x < 0 ? ALPHA * expm1(x / ALPHA) : x, 3, FLT_MIN)                                      \
    X(CLIP, clamp(x, ALPHA, BETA), 0, 0)                                                           \
    X(COS, cos(x), 2, 0)                                                                           \
    X(ELU, x < 0 ? ALPHA * expm1(x) : x, 2, FLT_MIN)                                               \
    X(ERF, erf(x), 3, FLT_MIN)                                                                     \
    X(EXP, exp(x), 2, 2 * FLT_MIN)                                                                 \
    X(FLOOR, floor(x), 0, 0)                                                                       \
    X(GELU, x / 2 * erfc(-x / sqrt(2)), 3, 3e-7)                                                   \
    X(GELU_TANH, x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)))), 3, 1e-7)         \
    X(HARD_SIGMOID, clamp(BETA + ALPHA * x, 0, 1), 1, 1e-7)                                        \
    X(HARD_SWISH, clamp(x / 6 + 0.5, 0, 1) * x, 2, 2e-7)                                           \
    X(LEAKY_RELU, x < 0 ? ALPHA * x : x, 0, 0)                                                     \
    X(LOG, log(x), 2, 0)                                                                           \
    X(MISH, tanh(log1p(exp(x))) * x, 4, 100 * FLT_MIN)                                             \
    X(NEG, -x, 0, 0)                                                                               \
    X(RECIPROCAL, 1 / x, 0, 0)                                                                     \
    X(RELU, x < 0 ? 0 : x, 0, 0)                                                                   \
    X(ROUND, rint(x), 0, 0)                                                                        \
    X(SELU, (x < 0 ? ALPHA * expm1(x) : x) * BETA, 3, FLT_MIN)                                     \
    X(SHRINK, x<-ALPHA ? x + BETA : x> ALPHA ? x - BETA : 0, 0, 0)                                 \
    X(SIGMOID, 1 / (1 + exp(-x)), 3, FLT_MIN)                                                      \
    X(SIGN, isnan(x) ? x : (x > 0) - (x < 0), 0, 0)                                                \
    X(SIN, sin(x), 2, 0)                                                                           \
    X(SOFTPLUS, x > 100 ? x : log1p(exp(x)), 3, 2 * FLT_MIN)                                       \
    X(SOFTSIGN, x / (1 + fabs(x)), 2, 0)                                                           \
    X(SQRT, sqrt(x), 0, 0)                                                                         \
    X(SWISH, x / (1 + exp(-ALPHA * x)), 3, 1e-8)                                                   \
    X(TANH, tanh(x), 3, 0)                                                                         \
    X(THRESHOLDED_RELU, x > ALPHA ? x : 0, 0, 0)

static bool unary_is_right(UnaryKernel kernel, double x, float got)
{
    switch (kernel) {
#define CASE_UNARY(name, formula, n_ulps, slack)                                                   \
    case KERNEL_##name:                                                                            \
        return is_within(got, formula, n_ulps, slack);
        FOR_EACH_UNARY(CASE_UNARY)
    default:
        return false;
    }
}

static void check_unary(TenonIsa isa, UnaryKernel kernel, size_t n)
{
    float *y = samples_new(0, n);

    unary_kernels(isa)->at[kernel](&(UnaryParams){ALPHA, BETA}, n, y, y);
    for (size_t i = 0; i < n; i++)
        if (!unary_is_right(kernel, sample(i), y[i]))
            fail_msg("set %d, kernel %d: %.9g gives %.9g", isa, kernel, sample(i), y[i]);
    free(y);
}

static void unary_kernels_match_libm_in_place_at_every_tail(void **state)
{
    (void)state;
    for (TenonIsa isa = 0; isa <= best_isa(); isa++)
        for (UnaryKernel kernel = NO_UNARY_KERNEL + 1; kernel < N_UNARY_KERNELS; kernel++) {
            for (size_t n = 1; n <= MAX_LENGTH; n++)
                check_unary(isa, kernel, n);
            check_unary(isa, kernel, N_SAMPLES);
        }
}

static void swish_with_alpha_1_matches_libm(void **state)
{
    (void)state;
    for (TenonIsa isa = 0; isa <= best_isa(); isa++) {
        float *y = samples_new(0, N_SAMPLES);

        unary_kernels(isa)->at[KERNEL_SWISH](&(UnaryParams){1}, N_SAMPLES, y, y);
        for (size_t i = 0; i < N_SAMPLES; i++)
            if (!is_within(y[i], sample(i) / (1 + exp(-(double)sample(i))), 3, 1e-8))
                fail_msg("set %d: %.9g gives %.9g", isa, sample(i), y[i]);
        free(y);
    }
}

static double binary_twin(BinaryKernel kernel, double a, double b)
{
    const double results[N_BINARY_KERNELS] = {
        [KERNEL_ADD] = a + b,
        [KERNEL_SUB] = a - b,
        [KERNEL_MUL] = a * b,
        [KERNEL_DIV] = a / b,
        [KERNEL_POW] = pow(a, b),
        [KERNEL_MAX] = isunordered(a, b) ? NAN : fmax(a, b),
        [KERNEL_MIN] = isunordered(a, b) ? NAN : fmin(a, b),
        [KERNEL_PRELU] = a < 0 ? a * b : a,
        [KERNEL_EQUAL] = a == b,
        [KERNEL_LESS] = (a < b),
        [KERNEL_LESS_OR_EQUAL] = a <= b,
        [KERNEL_GREATER] = (a > b),
        [KERNEL_GREATER_OR_EQUAL] = a >= b,
        [KERNEL_AND] = a > 0 && b > 0,
        [KERNEL_OR] = a > 0 || b > 0,
        [KERNEL_XOR] = (a > 0) != (b > 0),
    };

    return results[kernel];
}

/* Whether each of the @n floats is positive. */
static uint8_t *bools_new(const float *x, size_t n)
{
    uint8_t *bools = malloc(n);

    for (size_t i = 0; i < n; i++)
        bools[i] = x[i] > 0;
    return bools;
}

static void check_binary(TenonIsa isa, BinaryKernel kernel, size_t n, const float *a, size_t a_step,
                         const float *b, size_t b_step)
{
    bool takes_bools = kernel >= KERNEL_AND, gives_bools = kernel >= KERNEL_EQUAL;
    uint8_t *p = bools_new(a, a_step ? n : 1), *q = bools_new(b, b_step ? n : 1);
    void *y = malloc(n * (gives_bools ? 1 : sizeof(float)));
    BinaryLoop loop = binary_kernels(isa)->at[kernel];

    assert_int_equal(
        takes_bools ? loop(n, p, a_step, q, b_step, y) : loop(n, a, a_step, b, b_step, y), n);
    for (size_t i = 0; i < n; i++) {
        float got = gives_bools ? (float)((uint8_t *)y)[i] : ((float *)y)[i];
        float left = a[i * a_step], right = b[i * b_step];

        if (!is_within(got, binary_twin(kernel, left, right), kernel == KERNEL_POW ? 2 : 0, 0))
            fail_msg("set %d, kernel %d: %.9g and %.9g give %.9g", isa, kernel, left, right, got);
    }
    free(p);
    free(q);
    free(y);
}

static void check_where(TenonIsa isa, size_t n, const float *a, size_t a_step, const float *b,
                        size_t b_step)
{
    float *y = samples_new(100, n);
    uint8_t *condition = bools_new(y, n);

    binary_kernels(isa)->where(n, condition, a, a_step, b, b_step, y);
    for (size_t i = 0; i < n; i++)
        assert_memory_equal(&y[i], condition[i] ? &a[i * a_step] : &b[i * b_step], sizeof *y);
    free(condition);
    free(y);
}

static void check_mul_add(TenonIsa isa, size_t n, const float *a, size_t a_step, const float *b,
                          size_t b_step)
{
    float *c = samples_new(3, n), *y = samples_new(0, n), low = n % 2 ? 0 : -INFINITY;

    binary_kernels(isa)->mul_add(n, (const float *[]){a, b, c}, (size_t[]){a_step, b_step, 1}, low,
                                 y);
    for (size_t i = 0; i < n; i++) {
        /* The product is rounded only where the instruction set cannot fuse it. */
        volatile float product = a[i * a_step] * b[i * b_step];

        assert_true(
            is_within(y[i], clamp(product + c[i], low, INFINITY), 0, 0) ||
            is_within(y[i], clamp(fmaf(a[i * a_step], b[i * b_step], c[i]), low, INFINITY), 0, 0));
    }
    free(c);
    free(y);
}

static void binary_kernels_match_c_at_every_tail_and_step(void **state)
{
    (void)state;
    for (TenonIsa isa = 0; isa <= best_isa(); isa++)
        for (size_t n = 1; n <= MAX_LENGTH; n++)
            for (size_t steps = 0; steps < 4; steps++) {
                size_t a_step = steps / 2, b_step = steps % 2;
                float *a = samples_new(0, a_step ? n : 1), *b = samples_new(n % 23, b_step ? n : 1);

                for (BinaryKernel kernel = KERNEL_ADD; kernel < N_BINARY_KERNELS; kernel++)
                    check_binary(isa, kernel, n, a, a_step, b, b_step);
                check_where(isa, n, a, a_step, b, b_step);
                check_mul_add(isa, n, a, a_step, b, b_step);
                free(a);
                free(b);
            }
}

static void shortcuts_for_common_exponents_match_pow(void **state)
{
    static const float exponents[] = {2, 3, 0.5F, -1, -0.5F};
    float *x = samples_new(0, MAX_LENGTH);

    (void)state;
    for (TenonIsa isa = 0; isa <= best_isa(); isa++)
        for (size_t i = 0; i < N_ITEMS(exponents); i++)
            check_binary(isa, KERNEL_POW, MAX_LENGTH, x, 1, &exponents[i], 0);
    free(x);
}

static void check_quantize(const QuantizeKernels *kernels, size_t n, ByteScale scale)
{
    float *x = samples_new(0, n), *back = samples_new(0, n);
    uint8_t *q = malloc(n);
    float lowest = scale.is_signed ? -128 : 0, low, high, want_low = 0, want_high = 0;

    kernels->quantize(n, x, scale, q);
    kernels->dequantize(n, q, scale, back);
    for (size_t i = 0; i < n; i++) {
        float want = fminf(fmaxf(rintf(x[i] / scale.scale) + scale.zero, lowest), lowest + 255);

        assert_int_equal(q[i], (uint8_t)(int)want);
        assert_true(back[i] == (want - scale.zero) * scale.scale);
        want_low = fminf(want_low, back[i]);
        want_high = fmaxf(want_high, back[i]);
    }
    kernels->range(n, back, &low, &high);
    assert_true(low == want_low && high == want_high);
    free(x);
    free(back);
    free(q);
}

static void quantize_kernels_round_to_even_and_saturate_at_every_tail(void **state)
{
    (void)state;
    for (TenonIsa isa = 0; isa <= best_isa(); isa++)
        for (size_t n = 1; n <= MAX_LENGTH; n++) {
            check_quantize(quantize_kernels(isa), n, (ByteScale){1, 7, false});
            check_quantize(quantize_kernels(isa), n, (ByteScale){0.07F, -3, true});
        }
}

enum { RANK = 4, N_WALKED = 2 * 3 * 2 * 5 };

typedef struct {
    size_t (*sources)[2];
} Record;

static TenonStatus record_run(const void *context, const BroadcastRun *run)
{
    const Record *record = context;

    for (size_t k = 0; k < run->n; k++)
        for (size_t i = 0; i < 2; i++)
            record->sources[run->output + k][i] = run->at[i] + k * run->step[i];
    return TENON_OK;
}

static size_t naive_source(size_t index, const int64_t *output_dims, const int64_t *dims)
{
    size_t source = 0, stride = 1;

    for (int axis = RANK - 1; axis >= 0; axis--) {
        source += index % output_dims[axis] % dims[axis] * stride;
        stride *= dims[axis];
        index /= output_dims[axis];
    }
    return source;
}

static void walker_finds_each_source_whichever_axes_repeat(void **state)
{
    static const int64_t full[RANK] = {2, 3, 2, 5};

    (void)state;
    for (uint32_t repeats = 0; repeats < BIT(2 * RANK); repeats++) {
        int64_t dims[2][RANK];
        TenonTensor y = {.rank = RANK, .dims = full}, a = {.rank = RANK, .dims = dims[0]},
                    b = {.rank = RANK, .dims = dims[1]};
        size_t sources[N_WALKED][2], cut = repeats % N_WALKED;
        Record record = {sources};
        Broadcast walk;

        for (int i = 0; i < 2 * RANK; i++)
            dims[i / RANK][i % RANK] = repeats & BIT(i) ? 1 : full[i % RANK];
        memset(sources, 0xff, sizeof sources);
        broadcast_plan(&y, LIST(const TenonTensor *, &a, &b), &walk);
        assert_int_equal(broadcast_walk_range(&walk, 0, cut, record_run, &record), TENON_OK);
        assert_int_equal(broadcast_walk_range(&walk, cut, N_WALKED, record_run, &record), TENON_OK);
        for (size_t k = 0; k < N_WALKED; k++)
            for (size_t i = 0; i < 2; i++)
                assert_int_equal(sources[k][i], naive_source(k, full, dims[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unary_kernels_match_libm_in_place_at_every_tail),
        cmocka_unit_test(swish_with_alpha_1_matches_libm),
        cmocka_unit_test(binary_kernels_match_c_at_every_tail_and_step),
        cmocka_unit_test(shortcuts_for_common_exponents_match_pow),
        cmocka_unit_test(quantize_kernels_round_to_even_and_saturate_at_every_tail),
        cmocka_unit_test(walker_finds_each_source_whichever_axes_repeat),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
