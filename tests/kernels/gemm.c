/* The packed matrix product against three plain loops. The elements are small integers, so every
 * order of summing gives the same float. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "best_isa.h"
#include "dense_twins.h"

typedef struct {
    size_t m, n, k;
    size_t n_taps; /* 0 for plain rows */
    bool is_paired;
} Case;

static double naive_sum(const Gemm *gemm, const GemmMatrix *b, size_t row, size_t column)
{
    const float *a = gemm->a + (gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_stride);
    size_t depth = gemm->tap_offsets ? gemm->k / gemm->n_taps : gemm->k;
    double sum = 0;

    for (size_t i = 0; i < gemm->k; i++)
        if (!gemm->row_taps || gemm->row_taps[row] >> i / depth & 1)
            sum +=
                a[(ptrdiff_t)((gemm->tap_offsets ? gemm->tap_offsets[i / depth] : 0) + i % depth)] *
                b->data[i * b->k_stride + column * b->n_stride];
    return b->scales ? sum * b->scales[column] : sum;
}

static void negate(const void *state, size_t n, const float *x, float *y)
{
    (void)state;
    for (size_t i = 0; i < n; i++)
        y[i] = -x[i];
}

/* Runs the paired form of @gemm, in which A and B are twice as deep, yet give the same sums: a pair
 * of A is (a + 1, 1), and of B (b, -b). */
static void run_paired(Gemm gemm, size_t a_length, GemmMatrix b)
{
    g_autofree uint32_t *a = g_malloc(MAX(a_length * sizeof *a, 1));
    g_autofree float *deep = g_new(float, 2 * b.k * b.n + 1);

    for (size_t i = 0; i < a_length; i++) {
        memcpy(&a[i], &(float){gemm.a[i] + 1}, sizeof *a);
        a[i] = a[i] >> 16 | 0x3f800000;
    }
    for (size_t i = 0; i < 2 * b.k * b.n; i++)
        deep[i] = b.data[i / b.n / 2 * b.k_stride + i % b.n * b.n_stride] * (i / b.n % 2 ? -1 : 1);
    gemm_pack(gemm.isa, &(GemmMatrix){deep, 2 * b.k, b.n, b.n, 1, .is_paired = true},
              (float *)gemm.b);
    gemm.a = (const float *)a;
    gemm.epilogue.scales = b.scales;
    gemm.is_paired = true;
    gemm_run(&gemm);
}

/* Picks the orientation, the strides and the epilogue at random. */
static void check_case(TenonIsa isa, Case c)
{
    size_t a_stride = c.k + c.n_taps + coin(), c_stride = c.n + coin();
    size_t c_length = (c.m - 1) * c_stride + c.n;
    size_t a_length = (c.m - 1) * a_stride + c.k + c.n_taps;
    g_autofree float *a = random_floats(a_length);
    g_autofree float *b = random_floats(c.k * c.n), *scales = random_floats(c.n);
    g_autofree float *bias = random_floats(c.n), *y = random_floats(c_length);
    g_autofree float *before = g_memdup2(y, c_length * sizeof *y);
    g_autofree float *packed = g_new(float, MAX(gemm_packed_length(isa, c.k, c.n), 1));
    g_autofree size_t *rows = g_new(size_t, c.m), *taps = g_new(size_t, c.n_taps);
    g_autofree uint64_t *row_taps = g_new(uint64_t, c.m);
    bool is_transposed = coin();
    GemmMatrix matrix = {
        b, c.k, c.n, is_transposed ? 1 : c.n, is_transposed ? c.k : 1, coin() ? scales : NULL};
    Gemm gemm = {isa, c.m, c.n, c.k, a, a_stride, packed, y, c_stride, random_epilogue(bias, y)};

    gemm.epilogue.addend_stride = c_stride;
    gemm.epilogue.span = coin() ? negate : NULL;
    if (c.n_taps) {
        for (size_t i = 0; i < c.m; i++) {
            rows[i] = (c.m - 1 - i) * a_stride;
            row_taps[i] = g_random_int();
        }
        for (size_t i = 0; i < c.n_taps; i++)
            taps[i] = (c.n_taps - 1 - i) * (c.k / c.n_taps + 1);
        gemm.row_offsets = rows;
        gemm.tap_offsets = taps;
        gemm.n_taps = c.n_taps;
        gemm.row_taps = c.n >= GEMM_WIDE_COLUMNS && coin() ? row_taps : NULL;
        /* As with padding, a tap then begins before its row's start. */
        for (size_t i = 0; gemm.row_taps && i < c.m; i++)
            rows[i]++;
        for (size_t i = 0; gemm.row_taps && i < c.n_taps; i++)
            taps[i]--;
    }
    if (c.is_paired) {
        run_paired(gemm, a_length, matrix);
    } else {
        gemm_pack(isa, &matrix, packed);
        gemm_run(&gemm);
    }

    gemm.epilogue.addend = gemm.epilogue.addend ? before : NULL;
    for (size_t at = 0; at < c_length; at++) {
        size_t column = at % c_stride;
        float expected = before[at];

        if (column < c.n)
            expected = naive_finish(&gemm.epilogue,
                                    naive_sum(&gemm, &matrix, at / c_stride, column), at, column);
        if (y[at] != expected)
            fail_msg("isa %d, %zux%zux%zu in %zu taps: element %zu is %g, not %g", isa, c.m, c.n,
                     c.k, c.n_taps, at, y[at], expected);
    }
}

static void check_on_each_isa(Case c)
{
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++)
        check_case(isa, c);
    c.is_paired = true;
    if (gemm_can_pair(best_isa()))
        check_case(best_isa(), c);
}

static void product_matches_plain_loops_at_every_tail(void **state)
{
    (void)state;
    for (size_t m = 1; m <= 13; m++)
        for (size_t n = 1; n <= 2 * GEMM_COLUMN_STEP + 1; n++)
            check_on_each_isa((Case){m, n, (m + n) % 20});
}

static void few_columns_match_plain_loops_at_every_depth(void **state)
{
    (void)state;
    for (size_t n = 1; n <= 4; n++)
        for (size_t k = 0; k <= 50; k++)
            check_on_each_isa((Case){1 + k % 8, n, k});
}

static void epilogue_applies_once_however_the_product_is_cut(void **state)
{
    (void)state;
    for (size_t i = 0; i < 8; i++) {
        check_on_each_isa((Case){7, 70, 1500 + i});
        check_on_each_isa((Case){1500 + i, 70, 9});
    }
}

static void rows_may_be_scattered_taps(void **state)
{
    static const size_t depths[] = {1, 3, 21, 200, 700};

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(depths); i++)
        for (size_t n_taps = 1; n_taps <= 9; n_taps += 2)
            for (size_t n = 1; n < 80; n += 35)
                check_on_each_isa((Case){8, n, depths[i] * n_taps, n_taps});
    for (size_t m = 1015; m < 1025; m++)
        check_on_each_isa((Case){m, 5, 6, 2});
}

static void packed_length_saturates_on_overflow(void **state)
{
    (void)state;
    assert_true(gemm_packed_length(TENON_ISA_BASELINE, SIZE_MAX / 2, 100) == SIZE_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(product_matches_plain_loops_at_every_tail),
        cmocka_unit_test(few_columns_match_plain_loops_at_every_depth),
        cmocka_unit_test(epilogue_applies_once_however_the_product_is_cut),
        cmocka_unit_test(rows_may_be_scattered_taps),
        cmocka_unit_test(packed_length_saturates_on_overflow),
    };

    g_random_set_seed(1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
