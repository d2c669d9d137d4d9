/* The float32 passes over a strip, held against their float64 twins on every instruction set. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "best_isa.h"
#include "std_ops/reduce/fold.h"

/* The same values in both types. The floats end with the strip, so a sanitizer sees any overrun. */
typedef struct {
    size_t n;
    float *floats;
    double *doubles;
} Pair;

typedef void (*Check)(const FoldKernels *kernels, const Strip *strip);

static double next_random(void)
{
    static uint32_t state = 1;

    state = state * 1664525 + 1013904223;
    return (double)(state >> 8) / (1 << 23) - 1;
}

static Pair pair_new(size_t n, double centre, double radius)
{
    Pair pair = {n, malloc(MAX(n, 1) * sizeof(float)), malloc(MAX(n, 1) * sizeof(double))};

    for (size_t i = 0; i < n; i++)
        pair.doubles[i] = pair.floats[i] = (float)(centre + radius * next_random());
    return pair;
}

static Pair pair_for(const Strip *strip, double centre, double radius)
{
    size_t n = strip->length ? strip_at(strip, strip->n_lines - 1, strip->length - 1) + 1 : 0;

    return pair_new(n, centre, radius);
}

static void pair_free(Pair *pair)
{
    free(pair->floats);
    free(pair->doubles);
}

#define SCOPED_PAIR __attribute__((cleanup(pair_free))) Pair

static void assert_near(double actual, double expected, double tolerance)
{
    bool is_same = isnan(expected) ? isnan(actual) : actual == expected;

    if (!is_same && !(fabs(actual - expected) <= tolerance * MAX(1, fabs(expected))))
        fail_msg("%.9g should be %.9g", actual, expected);
}

static void assert_pair_agrees(const Pair *pair)
{
    for (size_t i = 0; i < pair->n; i++)
        assert_near(pair->floats[i], pair->doubles[i], 2e-6);
}

/* Every tail of rows and of columns, and lengths past a float32 partial sum, with gaps between. */
static void check_all_strips(Check check)
{
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++) {
        const FoldKernels *kernels = fold_kernels_f32(isa);

        for (size_t n = 0; n <= 140; n++) {
            check(kernels, &(Strip){0, 3, n, .offset = 1, .line_step = n + 2, .step = 1});
            check(kernels, &(Strip){0, n + 1, n, .offset = 1, .line_step = 1, .step = n + 3});
        }
        check(kernels, &(Strip){0, 2, 9001, .line_step = 9001, .step = 1});
        check(kernels, &(Strip){0, STRIP_MAX_LINES, 3, .line_step = 1, .step = STRIP_MAX_LINES});
    }
}

static void check_fold(const FoldKernels *kernels, const Strip *strip, Fold fold, const Pair *x,
                       const double *shift)
{
    double actual[STRIP_MAX_LINES], expected[STRIP_MAX_LINES];

    kernels->fold(fold, strip, x->floats, shift, actual);
    fold_kernels_f64.fold(fold, strip, x->doubles, shift, expected);
    for (size_t j = 0; j < strip->n_lines; j++)
        assert_near(actual[j], expected[j], fold == FOLD_MAX || fold == FOLD_MIN ? 0 : 1e-5);
}

static void check_folds(const FoldKernels *kernels, const Strip *strip)
{
    SCOPED_PAIR x = pair_for(strip, 1, 0.05), shift = pair_new(strip->n_lines, 0, 0.5);

    for (Fold fold = FOLD_SUM; fold <= FOLD_MIN; fold++)
        check_fold(kernels, strip, fold, &x, NULL);
    for (Fold fold = FOLD_SUM; fold <= FOLD_EXP; fold++)
        check_fold(kernels, strip, fold, &x, shift.doubles);
}

static void check_nan(const FoldKernels *kernels, const Strip *strip)
{
    SCOPED_PAIR x = pair_for(strip, -3, 1);

    for (size_t j = 0; strip->length > 0 && j < strip->n_lines; j += 2) {
        size_t at = strip_at(strip, j, (j + strip->length - 1) % strip->length);

        x.doubles[at] = x.floats[at] = NAN;
    }
    check_fold(kernels, strip, FOLD_MAX, &x, NULL);
    check_fold(kernels, strip, FOLD_MIN, &x, NULL);
}

static void check_exp(const FoldKernels *kernels, const Strip *strip)
{
    SCOPED_PAIR x = pair_for(strip, -4, 4), shift = pair_new(strip->n_lines, 0, 1);
    double actual[STRIP_MAX_LINES], expected[STRIP_MAX_LINES];

    kernels->exp(strip, x.floats, shift.doubles, x.floats, actual);
    fold_kernels_f64.exp(strip, x.doubles, shift.doubles, x.doubles, expected);
    assert_pair_agrees(&x);
    for (size_t j = 0; j < strip->n_lines; j++)
        assert_near(actual[j], expected[j], 1e-5);
}

/* The shifts lie between floats that are 1/16 apart. */
static void check_affine(const FoldKernels *kernels, const Strip *strip)
{
    const size_t n = strip->n_lines, length = strip->length;
    SCOPED_PAIR x = pair_for(strip, 1e6, 1), scale = pair_new(n, 0, 1), offset = pair_new(n, 0, 1);
    SCOPED_PAIR weight = pair_new(length, 0, 1), bias = pair_new(n * length, 0, 1);
    double shift[STRIP_MAX_LINES];
    Affine single = {shift, scale.doubles, offset.doubles}, twin = single;

    for (size_t j = 0; j < n; j++)
        shift[j] = 1e6 + next_random();
    if (strip->step == 1) {
        single.weight.data = weight.floats;
        single.bias = (RowValues){bias.floats, length};
        twin.weight.data = weight.doubles;
        twin.bias = (RowValues){bias.doubles, length};
    }
    check_fold(kernels, strip, FOLD_SQUARES, &x, shift);
    kernels->affine(strip, x.floats, &single, x.floats);
    fold_kernels_f64.affine(strip, x.doubles, &twin, x.doubles);
    kernels->affine(strip, x.floats, &(Affine){0}, x.floats);
    assert_pair_agrees(&x);
}

static void folds_match_their_twins_at_every_tail(void **state)
{
    (void)state;
    check_all_strips(check_folds);
}

static void nan_reaches_the_extremes_of_its_own_line_alone(void **state)
{
    (void)state;
    check_all_strips(check_nan);
}

static void exp_keeps_its_terms_and_spares_the_gaps(void **state)
{
    (void)state;
    check_all_strips(check_exp);
}

static void a_shift_finer_than_a_float_is_subtracted_in_full(void **state)
{
    (void)state;
    check_all_strips(check_affine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folds_match_their_twins_at_every_tail),
        cmocka_unit_test(nan_reaches_the_extremes_of_its_own_line_alone),
        cmocka_unit_test(exp_keeps_its_terms_and_spares_the_gaps),
        cmocka_unit_test(a_shift_finer_than_a_float_is_subtracted_in_full),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
