/* The depthwise, gathering and Winograd kernels against plain loops. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "dense_twins.h"
#include "std_ops/dense/conv_kernels.h"
#include "std_ops/dense/winograd_kernels.h"

/* Two of the widest vectors and every tail. */
#define MAX_CHANNELS 48

static const ConvTerm terms[] = {{2, 0}, {0, 1}, {1, 1}};

static void for_each_isa_and_width(size_t fewest_channels, void (*check)(TenonIsa, size_t))
{
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        for (size_t n_channels = fewest_channels; n_channels <= MAX_CHANNELS; n_channels++)
            for (int repeat = 0; repeat < 10; repeat++)
                check(isa, n_channels);
}

static double naive_depthwise(const DepthwiseRow *row, int64_t pixel, size_t channel)
{
    const WindowAxis *axis = row->axis;
    double sum = 0;

    for (size_t i = 0; i < row->n_terms; i++) {
        for (int64_t tap = 0; tap < axis->kernel; tap++) {
            int64_t at = pixel * axis->stride + tap * axis->dilation - axis->pad_begin;

            if (at >= 0 && at < axis->n_in)
                sum += row->x[(terms[i].pixel * axis->n_in + at) * row->n_channels + channel] *
                       row->w[(terms[i].tap * axis->kernel + tap) * row->n_channels + channel];
        }
    }
    return sum;
}

static void check_depthwise(TenonIsa isa, size_t n_channels)
{
    WindowAxis axis = {
        .n_in = g_random_int_range(1, 30),
        .n_out = g_random_int_range(1, 20),
        .kernel = g_random_int_range(1, 8),
        .stride = 1 + coin(),
        .dilation = 1 + (g_random_int_range(0, 4) == 0),
        .pad_begin = g_random_int_range(0, 4),
    };
    size_t n = axis.n_out * n_channels, cut = g_random_int_range(0, (int)axis.n_out);
    g_autofree float *x = random_floats(3 * axis.n_in * n_channels);
    g_autofree float *w = random_floats(2 * axis.kernel * n_channels);
    g_autofree float *bias = random_floats(n_channels), *addend = random_floats(n);
    g_autofree float *y = random_floats(n);
    DepthwiseRow row = {
        n_channels, &axis,      g_random_int_range(0, 4),     terms, x, w, y, n_channels,
        n_channels, n_channels, random_epilogue(bias, addend)};

    row.epilogue.addend_stride = n_channels;
    conv_kernels(isa)->depthwise(&row, 0, cut);
    conv_kernels(isa)->depthwise(&row, cut, axis.n_out);
    for (size_t i = 0; i < n; i++) {
        double sum = naive_depthwise(&row, i / n_channels, i % n_channels);

        assert_true(y[i] == naive_finish(&row.epilogue, sum, i, i % n_channels));
    }
}

static void depthwise_matches_plain_loops_at_every_tail_and_edge(void **state)
{
    (void)state;
    for_each_isa_and_width(1, check_depthwise);
}

static void check_gather(TenonIsa isa, size_t n_channels)
{
    size_t n_terms = g_random_int_range(0, 4), stride = 2 * n_channels + 1;
    g_autofree float *x = random_floats(2 * stride + n_channels), *y = random_floats(n_channels);
    g_autofree float *bias = random_floats(n_channels), *addend = random_floats(n_channels);
    Epilogue epilogue = random_epilogue(bias, addend);

    conv_kernels(isa)->gather(n_channels, n_terms, terms, x, stride, &epilogue, y);
    for (size_t c = 0; c < n_channels; c++) {
        double sum = 0;

        for (size_t i = 0; i < n_terms; i++)
            sum += x[terms[i].pixel * stride + terms[i].tap * n_channels + c];
        assert_true(y[c] == naive_finish(&epilogue, sum, c, c));
    }
}

static void gather_matches_plain_loops_at_every_tail(void **state)
{
    (void)state;
    for_each_isa_and_width(1, check_gather);
}

/* Output @at of a 3x3 depthwise convolution, padded by one, whose taps are MAX_CHANNELS apart. */
static double naive_3x3(const WinogradTile *image, const float *x, const float *w, size_t at)
{
    size_t channel = at % image->n_channels;
    double sum = 0;

    for (size_t tap = 0; tap < 9; tap++) {
        size_t row = at / image->n_channels / image->width + tap / 3 - 1;
        size_t column = at / image->n_channels % image->width + tap % 3 - 1;

        if (row < image->row_end && column < image->column_end)
            sum += x[(row * image->width + column) * image->n_channels + channel] *
                   w[tap * MAX_CHANNELS + channel];
    }
    return sum;
}

/* With the points multiplied channel by channel, the transforms make a depthwise convolution. */
static void check_winograd(TenonIsa isa, size_t n_channels)
{
    size_t size = coin() ? 2 : 4, n_points = (size + 2) * (size + 2);
    size_t height = g_random_int_range(1, (int)size + 2);
    size_t width = g_random_int_range(1, (int)size + 2), n = height * width * n_channels;
    WinogradTile image = {size, n_channels, MAX_CHANNELS, width, n_channels,
                          0,    0,          height,       0,     width};
    WinogradTile patch = image;
    g_autofree float *x = random_floats(n), *y = random_floats(n), *addend = random_floats(n);
    g_autofree float *bias = random_floats(n_channels);
    g_autofree float *weights = random_floats(n_points * MAX_CHANNELS);
    g_autofree float *taps = g_memdup2(weights, 9 * MAX_CHANNELS * sizeof *weights);
    g_autofree float *points = g_new0(float, n_points *MAX_CHANNELS);
    Epilogue epilogue = random_epilogue(bias, addend);

    epilogue.addend_stride = n_channels;
    patch.corner = -(ptrdiff_t)(width + 1);
    patch.row_begin = patch.column_begin = 1;
    patch.row_end++;
    patch.column_end++;
    winograd_kernels(isa)->weights(size, MAX_CHANNELS, weights);
    winograd_kernels(isa)->input(&patch, x, points);
    for (size_t i = 0; i < n_points * MAX_CHANNELS; i++)
        points[i] *= weights[i];
    winograd_kernels(isa)->output(&image, points, &epilogue, y);
    for (size_t at = 0; at < n; at++) {
        float expected =
            naive_finish(&epilogue, naive_3x3(&image, x, taps, at), at, at % n_channels);

        if (at / n_channels / width < size && at / n_channels % width < size)
            assert_true(fabsf(y[at] - expected) < 1e-4);
    }
}

static void winograd_transforms_convolve_at_every_tail_and_edge(void **state)
{
    (void)state;
    for_each_isa_and_width(WINOGRAD_MIN_CHANNELS, check_winograd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(depthwise_matches_plain_loops_at_every_tail_and_edge),
        cmocka_unit_test(gather_matches_plain_loops_at_every_tail),
        cmocka_unit_test(winograd_transforms_convolve_at_every_tail_and_edge),
    };

    g_random_set_seed(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
