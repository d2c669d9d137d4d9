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

/* The buffers end with their last run, and the floats between runs must stay as they are. */
static void check_blend(const ResizeKernels *kernels, size_t n_runs, size_t length, size_t gap)
{
    static const ResizeSpan spans[N_OUT] = {{4, 1}, {0, 0}, {3, 2}, {1, 4}};
    ResizeRows rows = {n_runs, length, length + 2 * gap, length + gap};
    size_t n_x = N_IN * n_runs * rows.x_pitch - 2 * gap, n_y = N_OUT * n_runs * rows.y_pitch - gap;
    double weights[N_OUT * MAX_TAPS];
    g_autofree float *x = g_new(float, n_x);
    g_autofree float *y = g_new0(float, n_y);

    for (size_t i = 0; i < G_N_ELEMENTS(weights); i++)
        weights[i] = g_random_double_range(-1, 1);
    for (size_t i = 0; i < n_x; i++)
        x[i] = (float)g_random_double();
    kernels->blend(&(ResizeTaps){spans, weights, MAX_TAPS}, N_OUT, rows, x, y);
    for (size_t i = 0; i < n_y; i++) {
        size_t row = i / rows.y_pitch / n_runs, run = i / rows.y_pitch % n_runs;
        size_t column = i % rows.y_pitch;
        double want = 0;

        for (size_t t = 0; t < spans[row].n_taps && column < length; t++)
            want += weights[row * MAX_TAPS + t] *
                    x[((spans[row].first + t) * n_runs + run) * rows.x_pitch + column];
        assert_true(fabs(y[i] - want) <= 1e-6);
    }
}

static void blend_matches_a_plain_sum_at_every_tail(void **state)
{
    (void)state;
    g_random_set_seed(1);
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t length = 1; length <= MAX_ROW_LENGTH; length++) {
            check_blend(resize_kernels(isa), 1, length, 0);
            check_blend(resize_kernels(isa), 1 + length % 3, length, 1);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(blend_matches_a_plain_sum_at_every_tail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
