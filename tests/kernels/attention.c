/* The vector row kernels of attention against the plain ones, which compute in float64. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "std_ops/attention/row_kernels.h"

/* A block of four of the widest vectors, one more, and every tail. */
#define MAX_LENGTH 96
#define MAX_ROWS 9

/* The same numbers in both types, with no room to spare, so that a sanitizer sees any overrun. */
typedef struct {
    size_t n;
    float *f32;
    double *f64;
} Twins;

static void twins_clear(Twins *twins)
{
    g_free(twins->f32);
    g_free(twins->f64);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Twins, twins_clear)

static void twins_set(Twins *twins, size_t index, float value)
{
    twins->f64[index] = twins->f32[index] = value;
}

static Twins twins_random(size_t n)
{
    Twins twins = {n, g_malloc(MAX(n * sizeof(float), 1)), g_malloc(MAX(n * sizeof(double), 1))};

    for (size_t i = 0; i < n; i++)
        twins_set(&twins, i, (float)g_random_double_range(-2, 2));
    return twins;
}

static void assert_alike(const Twins *y, double tolerance)
{
    for (size_t i = 0; i < y->n; i++)
        if (y->f32[i] != y->f64[i] && !(fabs(y->f32[i] - y->f64[i]) <= tolerance))
            fail_msg("element %zu of %zu is %.9g, not %.9g", i, y->n, y->f32[i], y->f64[i]);
}

static void products_match_plain_loops(const RowKernels *fast, size_t n)
{
    for (size_t n_rows = 0; n_rows <= MAX_ROWS; n_rows++) {
        size_t stride = n + 3;
        g_auto(Twins) matrix = twins_random(n_rows ? (n_rows - 1) * stride + n : 0);
        g_auto(Twins) across = twins_random(n);
        g_auto(Twins) down = twins_random(n_rows);
        Rows f32 = {matrix.f32, n_rows, n, stride}, f64 = {matrix.f64, n_rows, n, stride};

        fast->dot_rows(&f32, across.f32, down.f32);
        row_kernels_f64.dot_rows(&f64, across.f64, down.f64);
        assert_alike(&down, 2e-5);
        fast->sum_rows(&f32, down.f32, across.f32);
        row_kernels_f64.sum_rows(&f64, down.f64, across.f64);
        assert_alike(&across, 1e-4);
    }
}

/* Normalises @y by what exponentiate() yields, which must be zeros if it is all masked. */
static void softmax(const RowKernels *kernels, size_t n, void *y)
{
    double top, total;

    kernels->exponentiate(&(Scores){y, 1, n, n, 1}, &top, &total);
    kernels->affine(n, total == 0 ? 1 : 1 / total, 0, y);
}

static void blocks_of_weights_match_plain_loops(const RowKernels *fast, size_t n)
{
    static const double scales[] = {0.25, -0.5, 1.5};

    for (size_t n_rows = 1; n_rows <= MAX_ROWS; n_rows++)
        for (size_t has_bias = 0; has_bias < 2; has_bias++) {
            size_t stride = n + 3, bias_stride = n_rows % 2 * n;
            double scale = scales[n_rows % 3], tops[2][MAX_ROWS], totals[2][MAX_ROWS];
            g_auto(Twins) y = twins_random((n_rows - 1) * stride + n);
            g_auto(Twins) bias = twins_random((n_rows - 1) * bias_stride + n);

            fast->exponentiate(
                &(Scores){y.f32, n_rows, n, stride, scale, has_bias ? bias.f32 : NULL, bias_stride},
                tops[0], totals[0]);
            row_kernels_f64.exponentiate(
                &(Scores){y.f64, n_rows, n, stride, scale, has_bias ? bias.f64 : NULL, bias_stride},
                tops[1], totals[1]);
            assert_alike(&y, 1e-6);
            for (size_t i = 0; i < n_rows && n > 0; i++) {
                assert_true(fabs(tops[0][i] - tops[1][i]) <= 1e-6);
                assert_true(fabs(totals[0][i] / totals[1][i] - 1) <= 1e-6);
            }
        }
}

static void steps_from_scores_to_weights_match_plain_loops(const RowKernels *fast, size_t n)
{
    g_auto(Twins) bias = twins_random(n);
    g_auto(Twins) y = twins_random(n);
    g_autofree uint8_t *is_kept = g_malloc(MAX(n, 1));

    for (size_t i = 0; i < n; i++)
        is_kept[i] = i % 5 != 1;
    fast->affine(n, 1.5, -0.25, y.f32);
    row_kernels_f64.affine(n, 1.5, -0.25, y.f64);
    assert_alike(&y, 1e-6);
    fast->soft_cap(n, 2, y.f32);
    row_kernels_f64.soft_cap(n, 2, y.f64);
    assert_alike(&y, 1e-6);
    fast->blend(n, 0.5, bias.f32, -2, y.f32);
    row_kernels_f64.blend(n, 0.5, bias.f64, -2, y.f64);
    assert_alike(&y, 2e-6);
    fast->replace(n, is_kept, n % 2, -INFINITY, y.f32);
    row_kernels_f64.replace(n, is_kept, n % 2, -INFINITY, y.f64);
    assert_alike(&y, 2e-6);
    softmax(fast, n, y.f32);
    softmax(&row_kernels_f64, n, y.f64);
    assert_alike(&y, 1e-6);
}

static void softmax_survives_extreme_scores(const RowKernels *fast, size_t n)
{
    static const float extremes[] = {-INFINITY, -FLT_MAX, -1e4F, FLT_MAX};

    for (size_t k = 0; k < G_N_ELEMENTS(extremes); k++) {
        g_auto(Twins) y = twins_random(n);

        for (size_t i = 0; i < n; i++) {
            y.f32[i] = extremes[k];
            y.f64[i] = isinf(extremes[k]) ? 0 : 1.0 / (double)n;
        }
        softmax(fast, n, y.f32);
        assert_alike(&y, 1e-7);
    }
}

static void softmax_spreads_nan(const RowKernels *fast, size_t n)
{
    for (size_t at = 0; at < n; at++) {
        g_auto(Twins) y = twins_random(n);

        twins_set(&y, at, NAN);
        softmax(fast, n, y.f32);
        for (size_t i = 0; i < n; i++)
            assert_true(isnan(y.f32[i]));
    }
}

typedef void (*Check)(const RowKernels *fast, size_t n);

static void check_every_isa_and_tail(void **state)
{
    Check check = *(const Check *)*state;

    g_random_set_seed(1);
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t n = 0; n <= MAX_LENGTH; n++)
            check(row_kernels(isa), n);
}

#define TEST(check)                                                                                \
    {                                                                                              \
#check, check_every_isa_and_tail, .initial_state = &(Check)                                \
        {                                                                                          \
            check                                                                                  \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(products_match_plain_loops),
        TEST(blocks_of_weights_match_plain_loops),
        TEST(steps_from_scores_to_weights_match_plain_loops),
        TEST(softmax_survives_extreme_scores),
        TEST(softmax_spreads_nan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
