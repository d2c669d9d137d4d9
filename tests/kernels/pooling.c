/* The pooling kernels against a plain loop over one channel. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "std_ops/pooling/pool_kernels.h"

/* A block of four of the widest vectors, one more, and every tail. */
enum { MAX_CHANNELS = 96, N_PIXELS = 21 };

static const size_t rows[] = {0, 7, 14};
static const PoolSpan spans[] = {{0, 2, 3}, {1, 3, 3}, {0, 0, 2}, {6, 1, 1}};

static double pool_plainly(PoolKind kind, const PoolStrip *strip, PoolSpan span, size_t pitch,
                           const float *x)
{
    double sum = 0, max = -INFINITY;

    for (size_t r = 0; r < strip->n_rows; r++) {
        for (size_t t = 0; t < span.n_taps; t++) {
            double value = x[(strip->rows[r] + span.first + t * strip->dilation) * pitch];

            sum += value;
            max = fmax(max, value);
        }
    }
    if (kind == POOL_AVERAGE || isnan(sum))
        return sum / (strip->n_counted_rows * (double)span.n_counted);
    return max;
}

/* The buffers end with the last channel, and the floats between pixels must stay as they are. */
static void check_kernel(PoolKind kind, PoolKernel kernel, size_t n_rows, size_t n_channels)
{
    PoolStrip strip = {rows, n_rows, 3, spans, G_N_ELEMENTS(spans), 2};
    size_t x_pitch = n_channels + 1, pitch = n_channels + 3;
    size_t n_x = N_PIXELS * x_pitch - 1, n_y = strip.n_spans * pitch - 3;
    g_autofree float *x = g_new(float, n_x);
    g_autofree float *y = g_new0(float, n_y);

    for (size_t i = 0; i < n_x; i++)
        x[i] = i % 101 == 0 ? NAN : (float)g_random_double_range(-2, 1);
    kernel(&strip, &(PoolChannels){n_channels, x, x_pitch, y, pitch});
    for (size_t i = 0; i < n_y; i++) {
        size_t c = i % pitch;
        double want =
            c < n_channels ? pool_plainly(kind, &strip, spans[i / pitch], x_pitch, x + c) : 0;

        if (y[i] != want && !(isnan(y[i]) && isnan(want)) && !(fabs(y[i] - want) <= 1e-6))
            fail_msg("element %zu with %zu channels is %g, not %g", i, n_channels, y[i], want);
    }
}

static void kernels_match_a_plain_loop_at_every_tail(void **state)
{
    (void)state;
    g_random_set_seed(1);
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++) {
        for (size_t n_rows = 0; n_rows <= G_N_ELEMENTS(rows); n_rows++) {
            for (size_t n_channels = 1; n_channels <= MAX_CHANNELS; n_channels++) {
                check_kernel(POOL_MAX, pool_kernels(isa)->max, n_rows, n_channels);
                check_kernel(POOL_AVERAGE, pool_kernels(isa)->average, n_rows, n_channels);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(kernels_match_a_plain_loop_at_every_tail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
