/* Each build of the integer kernels against naive twins. Buffers have their exact sizes, so that
 * AddressSanitizer sees any access beyond them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <assert.h>
#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "std_ops/integer/product.h"

INTEGER_BUILD_DECLARE(emulated)

enum { MAX_BUILDS = 4, UNTOUCHED = 0x5a };

static size_t list_builds(IntegerKernels *out_builds)
{
    size_t n = 0;

    out_builds[n++] = INTEGER_BUILD(baseline);
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        if (integer_kernels(isa).product != out_builds[n - 1].product)
            out_builds[n++] = integer_kernels(isa);
#ifdef __x86_64__
    out_builds[n++] = INTEGER_BUILD(emulated);
#endif
    return n;
}

static size_t pick(GRand *rand, size_t low, size_t high)
{
    return (size_t)g_rand_int_range(rand, (gint32)low, (gint32)high + 1);
}

/* int8 from @low to @high, XORed with @flip. */
static uint8_t *bytes_new(GRand *rand, size_t n, int low, int high, uint8_t flip)
{
    uint8_t *bytes = g_malloc(n);

    for (size_t i = 0; i < n; i++)
        bytes[i] = (uint8_t)g_rand_int_range(rand, low, high + 1) ^ flip;
    return bytes;
}

static int32_t code_of(double real, CodeRange codes)
{
    return (int32_t)CLAMP(rint(real) + codes.zero, codes.low, codes.high);
}

static CodeRange codes_pick(GRand *rand, TenonDType dtype)
{
    int32_t lowest = dtype == TENON_I8 ? INT8_MIN : 0;

    return (CodeRange){lowest + (int32_t)pick(rand, 0, 255), lowest + (int32_t)pick(rand, 0, 9),
                       lowest + (int32_t)pick(rand, 250, 255)};
}

typedef struct {
    ProductShape shape;
    int x_low, x_high, w_low, w_high; /* as int8 */
    bool has_w_zeros;
    TenonDType dtype;
} Case;

static WindowAxis axis_of(size_t n_in, size_t kernel, size_t stride, size_t dilation, size_t before,
                          size_t after)
{
    WindowAxis axis = {
        (int64_t)n_in, 0, (int64_t)kernel, (int64_t)stride, (int64_t)dilation, (int64_t)before,
        (int64_t)after};

    axis.n_in = MAX(axis.n_in, window_extent(&axis) - axis.pad_begin - axis.pad_end);
    axis.n_out =
        (axis.n_in + axis.pad_begin + axis.pad_end - window_extent(&axis)) / axis.stride + 1;
    return axis;
}

/* The definition of a convolution. */
static int64_t naive_sum(const ProductShape *shape, const ProductOperands *operands, size_t pixel,
                         size_t channel, int32_t w_zero)
{
    const Filters *filters = &shape->filters;
    int64_t sum = 0;

    for (size_t tap = 0; tap < filters->n_taps; tap++) {
        int64_t source = 0, n_inner = 1, at = (int64_t)pixel, t = (int64_t)tap;
        bool is_inside = true;

        for (int i = shape->window.n_axes - 1; i >= 0; i--) {
            WindowAxis a = shape->window.axis[i];

            assert(a.n_out > 0 && a.kernel > 0);

            int64_t place = at % a.n_out * a.stride + t % a.kernel * a.dilation - a.pad_begin;

            is_inside &= place >= 0 && place < a.n_in;
            source += place * n_inner;
            n_inner *= a.n_in;
            at /= a.n_out;
            t /= a.kernel;
        }
        for (size_t c = 0; is_inside && c < filters->group_in; c++) {
            uint8_t x = operands->x[(size_t)(at * n_inner + source) * operands->x_pitch +
                                    channel / filters->group_out * filters->group_in + c];
            uint8_t w =
                filters->bytes[channel * filters->column_step + c * filters->channel_step + tap];

            sum += (int64_t)((x ^ operands->x_flip) - operands->x_zero) *
                   ((int8_t)(w ^ filters->flip) - w_zero);
        }
    }
    return sum;
}

/* Packs the weights, makes the product in two ranges of items, and frees the packs. */
static void product_make(const ProductShape *shape, bool is_depthwise, size_t n_columns,
                         size_t n_workers, ProductOperands operands)
{
    const ProductKernels *kernels = shape->kernels;
    size_t width = kernels->panel_columns, n_bytes = 0;
    g_autofree PanelEntry *entries = g_new0(PanelEntry, n_columns / width);
    g_autofree int32_t *offsets = g_memdup2(operands.finish.offsets, n_columns * sizeof *offsets);
    ProductCut cut = (is_depthwise ? depthwise_cut : gathered_cut)(shape, n_workers);

    for (size_t i = 0; !is_depthwise && i < n_columns / width; i++) {
        panel_measure(kernels, &shape->filters, i, &entries[i]);
        entries[i].offset = n_bytes;
        n_bytes = panel_end(kernels, &entries[i]);
        for (size_t c = 0; c < width; c++)
            offsets[i * width + c] +=
                gathered_offset(kernels, operands.x_zero, entries[i].column_sums[c]);
    }

    g_autofree void *pack = g_malloc0(is_depthwise ? depthwise_pack_n_bytes(shape) : n_bytes);
    void *scratch = g_aligned_alloc(1, cut.n_scratch_bytes, 64);

    if (is_depthwise)
        depthwise_pack(shape, &shape->filters, operands.w_zeros, pack);
    for (size_t i = 0; !is_depthwise && i < n_columns / width; i++)
        panel_pack(kernels, &shape->filters, i, &entries[i], pack, NULL);
    operands.entries = entries;
    operands.pack = pack;
    operands.finish.offsets = offsets;
    for (size_t half = 0; half < 2; half++) {
        memset(scratch, UNTOUCHED, cut.n_scratch_bytes);
        (is_depthwise ? depthwise_do : gathered_do)(shape, &cut, &operands, half * cut.n_items / 2,
                                                    (half + 1) * cut.n_items / 2, scratch);
    }
    g_aligned_free(scratch);
}

static void result_check(const Finish *finish, size_t column, int64_t sum, const uint8_t *y)
{
    float real =
        (float)(sum + finish->offsets[column]) * finish->scales[column] + finish->biases[column];
    int32_t whole = (int32_t)(sum + finish->offsets[column]);

    if (finish->dtype == TENON_I32)
        assert_memory_equal(y, &whole, sizeof whole);
    else if (finish->dtype == TENON_F32)
        assert_memory_equal(y, &real, sizeof real);
    else
        assert_int_equal(*y, (uint8_t)code_of(real, finish->codes));
}

/* Scales are powers of two, so a fused multiply-add rounds as the twin does, and ties are common.
 */
static void case_check_with(const ProductKernels *kernels, Case c, GRand *rand)
{
    ProductShape *shape = &c.shape;
    Filters *f = &shape->filters;
    size_t n_in = shape->n_images, n_out = n_in, size = tenon_dtype_size(c.dtype);

    shape->kernels = kernels;
    assert(size > 0);
    f->n_taps = 1;
    for (int i = 0; i < shape->window.n_axes; i++) {
        n_in *= (size_t)shape->window.axis[i].n_in;
        n_out *= (size_t)shape->window.axis[i].n_out;
        f->n_taps *= (size_t)shape->window.axis[i].kernel;
    }

    bool is_depthwise = depthwise_fits(shape), is_matrix = f->n_taps == 1 && f->n_groups == 1;
    size_t n_channels = f->n_groups * f->group_out,
           per_group = is_depthwise ? f->n_groups : f->group_out;
    size_t group_columns = round_up(per_group, kernels->panel_columns);
    size_t n_columns = n_channels / per_group * group_columns;
    size_t x_gap = pick(rand, 0, 2) / 2 * 5, y_gap = pick(rand, 0, 1) * 3;
    g_autofree int32_t *offsets = g_new(int32_t, n_columns), *w_zeros = g_new0(int32_t, n_columns);
    g_autofree float *scales = g_new(float, n_columns), *biases = g_new(float, n_columns);
    ProductOperands operands = {
        .x_pitch = f->n_groups * f->group_in + x_gap,
        .x_flip = (uint8_t)(pick(rand, 0, 1) * SIGN_FLIP),
        .x_zero = (uint8_t)pick(rand, 0, 255),
        .w_zeros = c.has_w_zeros ? w_zeros : NULL,
        .finish = {c.dtype, offsets, scales, biases, codes_pick(rand, c.dtype),
                   .y_pitch = n_channels + y_gap},
    };

    shape->has_y_pitch = y_gap > 0;
    f->segment = is_depthwise ? 0 : gathered_segment(shape);
    f->flip = (uint8_t)(pick(rand, 0, 1) * SIGN_FLIP);
    f->column_step = is_matrix ? 1 : filters_depth(f);
    f->channel_step = is_matrix ? n_channels : f->n_taps;
    for (size_t i = 0; i < n_columns; i++) {
        offsets[i] = g_rand_int_range(rand, -999, 999);
        w_zeros[i] = c.has_w_zeros ? g_rand_int_range(rand, -128, 128) : 0;
        scales[i] = ldexpf(1, -(int)pick(rand, 1, 12));
        biases[i] = (float)pick(rand, 0, 40) / 2;
    }

    size_t n_y_bytes = (n_out * operands.finish.y_pitch - y_gap) * size;
    g_autofree uint8_t *x = bytes_new(rand, n_in * operands.x_pitch - x_gap, c.x_low, c.x_high,
                                      operands.x_flip ^ SIGN_FLIP);
    g_autofree uint8_t *w =
        bytes_new(rand, n_channels * filters_depth(f), c.w_low, c.w_high, f->flip);
    g_autofree uint8_t *y = bytes_new(rand, n_y_bytes, UNTOUCHED, UNTOUCHED, 0);

    f->bytes = w;
    operands.x = x;
    operands.finish.y = y;
    product_make(shape, is_depthwise, n_columns, pick(rand, 1, 3), operands);
    for (size_t i = 0; i < n_y_bytes / size; i++) {
        size_t channel = i % operands.finish.y_pitch;
        size_t column = channel / per_group * group_columns + channel % per_group;

        if (channel >= n_channels)
            assert_int_equal(y[i * size], UNTOUCHED);
        else
            result_check(
                &operands.finish, column,
                naive_sum(shape, &operands, i / operands.finish.y_pitch, channel, w_zeros[column]),
                y + i * size);
    }
}

static void case_check(Case c, GRand *rand)
{
    IntegerKernels builds[MAX_BUILDS];

    for (size_t i = 0, n = list_builds(builds); i < n; i++) {
        for (int splits = 0; splits <= (builds[i].product->split_rows != NULL); splits++) {
            c.shape.filters.splits_rows = splits;
            case_check_with(builds[i].product, c, rand);
        }
    }
}

static Case case_pick(GRand *rand, size_t n_groups, size_t group_in, size_t group_out)
{
    static const TenonDType dtypes[] = {TENON_I32, TENON_I32, TENON_F32, TENON_U8, TENON_I8};
    int spread = 1 << pick(rand, 2, 7);

    return (Case){{.filters = {.n_groups = n_groups, .group_in = group_in, .group_out = group_out},
                   .window = {.n_axes = 1},
                   .n_images = 1},
                  INT8_MIN,
                  INT8_MAX,
                  -spread,
                  spread - 1,
                  pick(rand, 0, 1),
                  dtypes[pick(rand, 0, 4)]};
}

static void windows_pick(GRand *rand, Case *c, size_t max_axes)
{
    c->shape.n_images = pick(rand, 1, 2);
    c->shape.window.n_axes = (int)pick(rand, 1, max_axes);
    for (int i = 0; i < c->shape.window.n_axes; i++) {
        size_t room = c->shape.window.n_axes == 3 ? 2 : 5;

        c->shape.window.axis[i] = axis_of(
            pick(rand, 1, 2 * room), pick(rand, 0, 1) ? 3 : pick(rand, 1, room), pick(rand, 1, 3),
            pick(rand, 1, 2), pick(rand, 0, room - 1), pick(rand, 0, room - 1));
    }
}

static void matrix_product_matches_twin_at_every_edge(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);

    (void)state;
    for (size_t n = 1; n <= 70; n++) {
        Case c = case_pick(rand, 1, n % 10 ? pick(rand, 1, 70) : pick(rand, 500, 1100), n);

        c.shape.window.axis[0] = axis_of(n % 10 == 5 ? 230 : 1 + n % 13, 1, 1, 1, 0, 0);
        case_check(c, rand);
    }
}

static void largest_activations_overflow_no_run_of_any_weights(void **state)
{
    static const int ranges[][2] = {{127, 127}, {-128, -128}, {64, 65}, {-65, -64}, {32, 33},
                                    {1, 1},     {0, 20},      {-20, 0}, {-128, 127}};
    g_autoptr(GRand) rand = g_rand_new_with_seed(2);

    (void)state;
    for (size_t i = 0; i < N_ITEMS(ranges); i++) {
        Case c = case_pick(rand, 1, i < 2 ? MAX_DEPTH : 700, i < 2 ? 2 : 17);

        c.shape.window.axis[0] = axis_of(i < 2 ? 1 : 7, 1, 1, 1, 0, 0);
        c.x_low = INT8_MAX;
        c.w_low = ranges[i][0];
        c.w_high = ranges[i][1];
        c.dtype = TENON_I32;
        case_check(c, rand);
    }
}

static void convolution_matches_twin_for_any_window_and_groups(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(3);

    (void)state;
    for (size_t i = 0; i < 100; i++) {
        Case c =
            case_pick(rand, i % 3 ? 1 : pick(rand, 2, 3), pick(rand, 1, 12), pick(rand, 1, 20));

        windows_pick(rand, &c, 3);
        case_check(c, rand);
    }
}

static void depthwise_matches_twin_at_every_tail(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(4);

    (void)state;
    for (size_t n = 1; n <= 70; n++) {
        Case c = case_pick(rand, n, 1, 1);

        windows_pick(rand, &c, 2);
        case_check(c, rand);
    }
}

static void large_images_match_twin_across_their_rectangles(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(7);

    (void)state;
    for (size_t i = 0; i < 24; i++) {
        Case c = i % 2 ? case_pick(rand, pick(rand, 2, i % 4 == 1 ? 8 : 36), 1, 1)
                       : case_pick(rand, 1, pick(rand, 1, 5), pick(rand, 2, 5));

        windows_pick(rand, &c, 2);
        for (int axis = 0; axis < c.shape.window.n_axes; axis++) {
            WindowAxis *a = &c.shape.window.axis[axis];
            bool is_long = axis + 1 == c.shape.window.n_axes && i % 3 == 0;

            *a = axis_of((is_long ? 215 : 13) * a->stride, a->kernel, a->stride, a->dilation,
                         a->pad_begin, a->pad_end);
        }
        case_check(c, rand);
    }
}

static ByteMeaning meaning_pick(GRand *rand)
{
    return (ByteMeaning){(uint8_t)(pick(rand, 0, 1) * SIGN_FLIP), (float)pick(rand, 0, 255),
                         (float)pick(rand, 1, 12) / 16};
}

static double real_of(ByteMeaning meaning, uint8_t byte)
{
    return ((byte ^ meaning.flip) - (double)meaning.zero) * meaning.scale;
}

static void arithmetic_matches_twin_at_every_tail(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(5);
    IntegerKernels builds[MAX_BUILDS];

    (void)state;
    for (size_t build = 0, n_builds = list_builds(builds); build < n_builds; build++) {
        for (size_t n = 1; n <= 140; n++) {
            Combination how = {n % 3 == 0, meaning_pick(rand), meaning_pick(rand),
                               codes_pick(rand, n % 2 ? TENON_I8 : TENON_U8)};
            g_autofree uint8_t *a = bytes_new(rand, n, INT8_MIN, INT8_MAX, 0);
            g_autofree uint8_t *b = bytes_new(rand, n, INT8_MIN, INT8_MAX, 0), *y = g_malloc(n);

            how.b.scale /= how.is_product ? 16 : -1;
            builds[build].map->combine(&how, n, a, b, y);
            for (size_t i = 0; i < n; i++) {
                double left = real_of(how.a, a[i]), right = real_of(how.b, b[i]);

                assert_int_equal(
                    y[i],
                    (uint8_t)code_of(how.is_product ? left * right : left + right, how.codes));
            }
        }
    }
}

static void pooling_matches_twin_at_every_tail(void **state)
{
    static const size_t rows[] = {0, 7};
    static const PoolSpan spans[] = {{0, 1, 2}, {1, 3, 4}, {4, 2, 2}};
    static const PoolStrip strip = {rows, 2, 2, spans, 3, 2};
    g_autoptr(GRand) rand = g_rand_new_with_seed(6);
    IntegerKernels builds[MAX_BUILDS];

    (void)state;
    for (size_t build = 0, n_builds = list_builds(builds); build < n_builds; build++) {
        for (size_t n = 1; n <= 140; n++) {
            g_autofree uint8_t *x = bytes_new(rand, 13 * (n + 1) + n, INT8_MIN, INT8_MAX, 0);
            g_autofree uint8_t *maxima = g_malloc(3 * n), *means = g_malloc(3 * n);
            BytePixels pixels = {
                n, x, n + 1, maxima, n, meaning_pick(rand), codes_pick(rand, TENON_U8)};

            builds[build].map->max(&strip, &pixels);
            pixels.y = means;
            builds[build].map->average(&strip, &pixels);
            for (size_t i = 0; i < 3 * n; i++) {
                PoolSpan span = spans[i / n];
                double max = -INFINITY, sum = 0;

                for (size_t t = 0; t < 2 * span.n_taps; t++) {
                    size_t pixel = rows[t % 2] + span.first + t / 2 * strip.dilation;
                    double real = real_of(pixels.meaning, x[pixel * pixels.x_pitch + i % n]);

                    max = MAX(max, real);
                    sum += real;
                }
                assert_true(real_of(pixels.meaning, maxima[i]) == max);
                assert_int_equal(means[i], code_of(sum / 2 / (double)span.n_counted, pixels.codes));
            }
        }
    }
}

static void look_up_matches_twin_at_every_tail(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(8);
    g_autofree uint8_t *table = bytes_new(rand, 256, INT8_MIN, INT8_MAX, 0);
    IntegerKernels builds[MAX_BUILDS];

    (void)state;
    for (size_t build = 0, n_builds = list_builds(builds); build < n_builds; build++) {
        for (size_t n = 1; n <= 100; n++) {
            g_autofree uint8_t *x = bytes_new(rand, n, INT8_MIN, INT8_MAX, 0), *y = g_malloc(n);

            builds[build].map->look_up(table, n, x, y);
            for (size_t i = 0; i < n; i++)
                assert_int_equal(y[i], table[x[i]]);
        }
    }
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(matrix_product_matches_twin_at_every_edge),
        cmocka_unit_test(largest_activations_overflow_no_run_of_any_weights),
        cmocka_unit_test(convolution_matches_twin_for_any_window_and_groups),
        cmocka_unit_test(depthwise_matches_twin_at_every_tail),
        cmocka_unit_test(large_images_match_twin_across_their_rectangles),
        cmocka_unit_test(arithmetic_matches_twin_at_every_tail),
        cmocka_unit_test(pooling_matches_twin_at_every_tail),
        cmocka_unit_test(look_up_matches_twin_at_every_tail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
