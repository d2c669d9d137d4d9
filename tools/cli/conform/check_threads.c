/* Checks that an operator is safe on several threads and in several sessions. */
#include <pthread.h>

#include "conform/checks.h"
#include "conform/result.h"
#include "conform/verdict.h"

enum { N_THREADS = 4, N_ROUNDS = 20 };

TenonStatus check_threads(const Trial *trial)
{
    g_autoptr(TenonRuntime) runtime = NULL;
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    TENON_TRY(probed_runtime_new(trial->cli, N_THREADS, true, &runtime));
    probing = (Probing){.guards = true, .shuffles_tasks = true};
    TENON_TRY(
        expect_same(&baseline, runtime, exactly, "with 4 workers taking the last task first"));
    probing = (Probing){0};
    return expect_same(&baseline, runtime, exactly, "on 4 threads");
}

typedef struct {
    Loaded loaded; /* with inputs of its own, and the rest borrowed */
    GPtrArray *expected;
    pthread_barrier_t *start;
} Racer;

static void *race(void *data)
{
    const Racer *racer = data;

    pthread_barrier_wait(racer->start);
    for (int round = 0; round < N_ROUNDS && !verdict->has_failed; round++) {
        g_autoptr(GPtrArray) outputs = values_new();

        if (loaded_run(&racer->loaded, NULL, outputs) != TENON_OK ||
            loaded_compare(&racer->loaded, outputs, racer->expected, exactly) != TENON_OK)
            verdict_fail("beside other sessions: %s", tenon_error_message());
    }
    return NULL;
}

/* Sessions that computed the same could share a buffer unnoticed, so each scales its floats. */
static TenonStatus racer_prepare(Racer *racer, const Loaded *loaded, float factor)
{
    racer->loaded = *loaded;
    racer->loaded.inputs = values_new();
    racer->expected = values_new();
    for (guint at = 0; at < loaded->inputs->len; at++) {
        TenonValue like = *(const TenonValue *)loaded->inputs->pdata[at], *input;

        like.owner = NULL;
        TENON_TRY(tenon_value_new(loaded->trial->runtime, &like, &input));
        g_ptr_array_add(racer->loaded.inputs, input);
        for (size_t i = 0; input->dtype == TENON_F32 && i < input->n_elements; i++)
            ((float *)input->data)[i] *= factor;
    }
    return loaded_run(&racer->loaded, NULL, racer->expected);
}

static void racer_clear(Racer *racer)
{
    g_ptr_array_unref(racer->loaded.inputs);
    g_ptr_array_unref(racer->expected);
}

TenonStatus check_sessions(const Trial *trial)
{
    g_auto(Result) baseline = {0};
    pthread_barrier_t start;
    Racer racers[N_THREADS];
    GThread *threads[N_THREADS];

    TENON_TRY(unless_refused(run_probed(trial, (Probing){.guards = true, .freezes_state = true})));
    if (run_baseline(trial, &baseline) != TENON_OK)
        return TENON_OK;

    pthread_barrier_init(&start, NULL, N_THREADS);
    for (int i = 0; i < N_THREADS; i++) {
        if (racer_prepare(&racers[i], &baseline.loaded, 1 + (float)i / 8) != TENON_OK) {
            racer_clear(&racers[i]);
            (void)racer_prepare(&racers[i], &baseline.loaded, 1);
        }
        racers[i].start = &start;
    }
    for (int i = 0; i < N_THREADS; i++)
        threads[i] = g_thread_new("session", race, &racers[i]);
    for (int i = 0; i < N_THREADS; i++) {
        g_thread_join(threads[i]);
        racer_clear(&racers[i]);
    }
    pthread_barrier_destroy(&start);
    return TENON_OK;
}
