/* The vector cells of RNN, GRU and LSTM against the plain ones, which compute in float64. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <math.h>

#include "best_isa.h"
#include "std_ops/recurrent/cell.h"

/* Two vectors of the widest kind, and every tail. */
#define MAX_LENGTH 48

enum { CLIPS = 1, COUPLES = 2, IS_LINEAR = 4, PEEPS = 8, N_VARIANTS = 16 };

/* Exactly @n floats, so that a sanitizer sees any access beyond them. */
static float *random_floats(GRand *random, size_t n, double bound)
{
    float *values = g_new(float, n);

    for (size_t i = 0; i < n; i++)
        values[i] = (float)g_rand_double_range(random, -bound, bound);
    return values;
}

static void assert_close(size_t n, const float *actual, const float *expected)
{
    for (size_t i = 0; i < n; i++)
        if (!(fabsf(actual[i] - expected[i]) <= 2e-6F))
            fail_msg("element %zu of %zu is %.9g, not %.9g", i, n, actual[i], expected[i]);
}

static void check_cell(CellStep fast, CellStep plain, size_t n_gates, size_t n, int variant)
{
    Activation gate = activation_find("Sigmoid")->activation,
               squash = activation_find("Tanh")->activation;
    Gating gating = {n_gates == 1 ? squash : gate,
                     squash,
                     squash,
                     variant & CLIPS ? 1.5F : INFINITY,
                     variant & CLIPS ? 0.75F : INFINITY,
                     variant & COUPLES,
                     variant & IS_LINEAR};
    g_autoptr(GRand) random = g_rand_new_with_seed(n * N_VARIANTS + variant);
    g_autofree float *gates = random_floats(random, n_gates * n, 6);
    g_autofree float *peepholes = variant & PEEPS ? random_floats(random, 3 * n, 1) : NULL;
    g_autofree float *recurrence = random_floats(random, n, 2);
    g_autofree float *hidden = random_floats(random, n, 1);
    g_autofree float *memory = random_floats(random, n, 3);
    g_autofree float *expected_hidden = g_memdup2(hidden, n * sizeof(float));
    g_autofree float *expected_memory = g_memdup2(memory, n * sizeof(float));

    fast(&(Cell){&gating, false, n, gates, peepholes, recurrence, 0, hidden, memory});
    plain(&(Cell){&gating, false, n, gates, peepholes, recurrence, 0, expected_hidden,
                  expected_memory});
    assert_close(n, hidden, expected_hidden);
    assert_close(n, memory, expected_memory);
}

static void cells_match_their_plain_twins_at_every_tail(void **state)
{
    const CellKernels *plain = &plain_cell_kernels;

    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++) {
        const CellKernels *fast = cell_kernels(isa);

        for (size_t n = 1; n <= MAX_LENGTH; n++) {
            for (int variant = 0; variant < N_VARIANTS; variant++) {
                check_cell(fast->rnn, plain->rnn, 1, n, variant);
                check_cell(fast->lstm, plain->lstm, LSTM_N_GATES, n, variant);
                check_cell(fast->gru_reset, plain->gru_reset, GRU_N_GATES, n, variant);
                check_cell(fast->gru_update, plain->gru_update, GRU_N_GATES, n, variant);
            }
        }
    }
}

static void infinite_sums_saturate_and_nan_stays(void **state)
{
    /* Two cells: i, o, f and c of each. The first forgets all and takes in -1. */
    const float gates[] = {INFINITY, NAN, INFINITY, 0, -INFINITY, 0, -INFINITY, 0};
    const Gating gating = {.clip = INFINITY, .memory_clip = INFINITY};

    (void)state;
    for (TenonIsa isa = TENON_ISA_BASELINE; isa <= best_isa(); isa++) {
        float hidden[2] = {0}, memory[] = {5, 5};

        cell_kernels(isa)->lstm(&(Cell){&gating, false, 2, gates, NULL, NULL, 0, hidden, memory});
        assert_close(1, memory, &(float){-1});
        assert_close(1, hidden, &(float){tanhf(-1)});
        assert_true(isnan(memory[1]) && isnan(hidden[1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_match_their_plain_twins_at_every_tail),
        cmocka_unit_test(infinite_sums_saturate_and_nan_stays),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
