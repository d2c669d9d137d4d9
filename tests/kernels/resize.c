/* The kernel of Resize against a plain sum in float64. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "std_ops/vision/resize_kernels.h"

/* Two of the widest vectors and every tail. */
enum { MAX_ROW_LENGTH = 48, N_IN = 5, N_OUT = 4, MAX_TAPS = 4 };

static void check_blend(const ResizeKernels *kernels, size_t row_length)
{
    static const ResizeSpan spans[N_OUT] = {{4, 1}, {0, 0}, {3, 2}, {1, 4}};
    double weights[N_OUT * MAX_TAPS];
    g_autofree float *x = g_new(float, N_IN *row_length);
    g_autofree float *y = g_new(float, N_OUT *row_length);

    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
        weights[i] = g_random_double_range(-1, 1);
    for (size_t i = 0; i < N_IN * row_length; i++)
        x[i] = (float)g_random_double();
    kernels->blend(&(ResizeTaps){spans, weights, MAX_TAPS}, N_OUT, row_length, x, y);
    for (size_t i = 0; i < N_OUT * row_length; i++) {
        size_t row = i / row_length;
        double want = 0;

        for (size_t t = 0; t < spans[row].n_taps; t++)
            want += weights[row * MAX_TAPS + t] *
                    x[(spans[row].first + t) * row_length + i % row_length];
        assert_true(fabs(y[i] - want) <= 1e-6);
    }
}

static void blend_matches_a_plain_sum_at_every_tail(void **state)
{
    (void)state;
    g_random_set_seed(1);
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t row_length = 1; row_length <= MAX_ROW_LENGTH; row_length++)
            check_blend(resize_kernels(isa), row_length);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blend_matches_a_plain_sum_at_every_tail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
