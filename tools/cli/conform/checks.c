/* What `tenon conform` checks. Each check sets the probes up, runs the trial, and compares. */
#include "conform/checks.h"

#include <malloc.h>
#include <pthread.h>

#include "conform/verdict.h"

enum { N_THREADS = 4, N_ROUNDS = 20, MAX_FAILED_REQUESTS = 48 };

static const Tolerance exactly = {0};

/* One way of running a trial, and what came of it. */
typedef struct {
    Loaded loaded;
    GPtrArray *outputs;
} Result;

static void result_clear(Result *result)
{
    loaded_clear(&result->loaded);
    g_clear_pointer(&result->outputs, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

static TenonStatus run_on(const Trial *trial, TenonRuntime *runtime, const char *option,
                          Result *out_result)
{
    out_result->outputs = values_new();
    TENON_TRY(trial_load(trial, runtime, option, &out_result->loaded));
    return loaded_run(&out_result->loaded, NULL, out_result->outputs);
}

/* Runs under @how, and leaves in probing what the probes counted. */
static TenonStatus run_probed(const Trial *trial, Probing how)
{
    g_auto(Result) result = {0};

    probing = how;
    return run_on(trial, trial->runtime, NULL, &result);
}

static TenonStatus unless_refused(TenonStatus status)
{
    return status == TENON_OK ? TENON_OK : TENON_DECLINED;
}

static bool is_pure(const TenonGraph *graph)
{
    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];

        if (!(node->op->traits & TENON_PURE))
            return false;
        for (size_t i = 0; i < node->n_attrs; i++)
            if (node->attrs[i]->graph && !is_pure(node->attrs[i]->graph))
                return false;
    }
    return true;
}

/* The results that others are held against. Declines if they need not repeat. */
static TenonStatus run_baseline(const Trial *trial, Result *out_result)
{
    probing = (Probing){0};
    TENON_TRY(unless_refused(run_on(trial, trial->runtime, NULL, out_result)));
    return is_pure(tenon_model_graph(out_result->loaded.model)) ? TENON_OK : TENON_DECLINED;
}

static Tolerance rounding(const Trial *trial)
{
    return (Tolerance){trial->tolerance.relative, trial->tolerance.absolute, true};
}

/* Runs again as the probes are set now, which must give the @baseline's results. */
static TenonStatus expect_same(const Result *baseline, TenonRuntime *runtime, Tolerance tolerance,
                               const char *circumstances)
{
    const Trial *trial = baseline->loaded.trial;
    g_auto(Result) result = {0};
    TenonStatus status = run_on(trial, runtime, NULL, &result);

    if (status == TENON_OK)
        status = loaded_compare(&result.loaded, result.outputs, baseline->outputs, tolerance);
    return cli_context(trial->cli, status, circumstances);
}

TenonStatus check_bounds(const Trial *trial)
{
    Probing how = {.guards = true, .limits_outputs = trial->sample};
    TenonStatus status = run_probed(trial, how);

    /* A breach of contract is no refusal, and the check of shapes is to see it. */
    if (status == TENON_PLUGIN_ERROR || probing.has_contradicted)
        return TENON_OK;
    TENON_TRY(unless_refused(status));
    how.guards_starts = true;
    return unless_refused(run_probed(trial, how));
}

static TenonStatus check_inputs(const Trial *trial)
{
    return unless_refused(run_probed(trial, (Probing){.guards = true, .checks_inputs = true}));
}

static TenonStatus check_written(const Trial *trial)
{
    /* Enough that even random outputs do not match them all by chance. */
    static const guint8 poisons[] = {0x5a, 0xa5, 0x33, 0x96};
    g_autoptr(GPtrArray) unwritten =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);

    for (size_t i = 0; i < G_N_ELEMENTS(poisons); i++) {
        Probing how = {.guards = true,
                       .poison = poisons[i],
                       .unwritten = unwritten,
                       .reports_unwritten = i + 1 == G_N_ELEMENTS(poisons)};

        TENON_TRY(unless_refused(run_probed(trial, how)));
    }
    return TENON_OK;
}

static TenonStatus check_shapes(const Trial *trial)
{
    TenonStatus status = run_probed(trial, (Probing){.guards = true, .checks_shapes = true});

    return status == TENON_PLUGIN_ERROR || probing.has_contradicted ? status
                                                                    : unless_refused(status);
}

TenonStatus check_outputs(const Trial *trial)
{
    g_auto(Result) result = {0};

    if (trial->sample)
        return TENON_DECLINED;
    probing = (Probing){0};
    TENON_TRY(run_on(trial, trial->runtime, NULL, &result));
    return loaded_compare(&result.loaded, result.outputs, NULL, trial->tolerance);
}

static TenonStatus check_determinism(const Trial *trial)
{
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    TENON_TRY(expect_same(&baseline, trial->runtime, exactly, "loaded and run again"));
    probing = (Probing){.guards = true};
    TENON_TRY(expect_same(&baseline, trial->runtime, exactly, "with its buffers elsewhere"));
    probing.poison = 0x7f;
    return expect_same(&baseline, trial->runtime, exactly,
                       "with other bytes in its outputs and scratch beforehand");
}

static TenonStatus check_packs(const Trial *trial)
{
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    return probing.has_packed ? reload_packs(trial) : TENON_DECLINED;
}

static TenonStatus check_threads(const Trial *trial)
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

static TenonStatus check_sessions(const Trial *trial)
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

static TenonStatus check_purity(const Result *baseline)
{
    g_autoptr(TenonSession) session = NULL;
    g_autoptr(GPtrArray) first = values_new(), second = values_new();

    TENON_TRY(tenon_session_new(baseline->loaded.model, NULL, &session));
    TENON_TRY(loaded_run(&baseline->loaded, session, first));
    TENON_TRY(loaded_run(&baseline->loaded, session, second));
    return cli_context(baseline->loaded.trial->cli,
                       loaded_compare(&baseline->loaded, second, first, exactly),
                       "it claims TENON_PURE, but in a session's second run");
}

static TenonStatus check_traits(const Trial *trial)
{
    static const char *const claims[] = {
        [IN_PLACE] = "it claims to work in place, but with its output on its input",
        [BY_SPAN] = "its `span` differs from its `run`",
        [REVERSED] = "it claims TENON_ELEMENTWISE, but with the elements in another order",
        [PITCHED] = "it claims to be `pitched`, but with gaps between the rows",
    };
    g_auto(Result) baseline = {0};

    TENON_TRY(run_baseline(trial, &baseline));
    TENON_TRY(check_purity(&baseline));
    for (Variant variant = IN_PLACE; variant < G_N_ELEMENTS(claims); variant++) {
        probing = (Probing){.guards = true, .variant = variant};
        TENON_TRY(expect_same(&baseline, trial->runtime, rounding(trial), claims[variant]));
    }
    return TENON_OK;
}

static TenonStatus survive(const Sample *variation, const void *context)
{
    Trial trial = *(const Trial *)context;
    g_autofree char *text = sample_describe(variation);

    trial.sample = variation;
    g_strlcpy(verdict->circumstances, text, sizeof verdict->circumstances);

    TenonStatus status = run_probed(&trial, (Probing){.guards = true, .limits_outputs = true});

    if (status == TENON_PLUGIN_ERROR || status == TENON_INTERNAL)
        return status;
    return verdict->has_failed ? TENON_PLUGIN_ERROR : TENON_OK;
}

/* Shows @visit the variations of each of the trial's nodes, with a trial of that node. */
static TenonStatus vary(const Trial *trial,
                        TenonStatus (*mutate)(const Sample *, SampleVisitor, const void *),
                        SampleVisitor visit)
{
    g_autoptr(GPtrArray) samples = g_ptr_array_new_with_free_func((GDestroyNotify)sample_free);
    Trial of_node = *trial;

    if (trial->sample)
        return mutate(trial->sample, visit, trial);
    TENON_TRY(unless_refused(run_probed(trial, (Probing){.captured = samples})));
    for (guint i = 0; i < samples->len; i++) {
        of_node.sample = samples->pdata[i];
        TENON_TRY(mutate(of_node.sample, visit, &of_node));
    }
    return samples->len > 0 ? TENON_OK : TENON_DECLINED;
}

static TenonStatus check_empty(const Trial *trial)
{
    return vary(trial, mutate_to_empty, survive);
}

static TenonStatus check_refusals(const Trial *trial)
{
    return vary(trial, mutate_to_wrong, survive);
}

/* Runs the inputs of @fixed, a model of their very shapes, on a @session of @open. */
static TenonStatus expect_same_when_open(Loaded open, TenonSession *session, const Result *fixed)
{
    g_autofree char *text = sample_describe(fixed->loaded.trial->sample);
    g_autoptr(GPtrArray) outputs = values_new();

    g_snprintf(verdict->circumstances, sizeof verdict->circumstances,
               "%s, in a model with open dims that runs other shapes too", text);
    open.inputs = fixed->loaded.inputs;
    TENON_TRY(loaded_run(&open, session, outputs));
    return loaded_compare(&open, outputs, fixed->outputs, rounding(open.trial));
}

static TenonStatus alternate_with(const Sample *smaller, const void *context)
{
    const Trial *large = context;
    Sample open_sample = *large->sample;
    Trial small = *large, open = *large;
    g_auto(Result) of_small = {0}, of_large = {0};
    g_auto(Loaded) loaded = {0};
    g_autoptr(TenonSession) session = NULL;

    small.sample = smaller;
    open.sample = &open_sample;
    open_sample.has_open_dims = true;
    if (run_probed(&small, (Probing){.guards = true, .limits_outputs = true}) != TENON_OK ||
        run_baseline(&small, &of_small) != TENON_OK || run_baseline(large, &of_large) != TENON_OK)
        return TENON_OK;
    probing = (Probing){.guards = true, .poison = 0x7f};
    if (trial_load(&open, open.runtime, NULL, &loaded) != TENON_OK)
        return TENON_OK;
    TENON_TRY(tenon_session_new(loaded.model, (const char *[]){"reuse=none", NULL}, &session));
    /* The third run meets a plan that was made before the second's. */
    TENON_TRY(expect_same_when_open(loaded, session, &of_small));
    TENON_TRY(expect_same_when_open(loaded, session, &of_large));
    return expect_same_when_open(loaded, session, &of_small);
}

static TenonStatus check_resizing(const Trial *trial)
{
    return vary(trial, mutate_to_smaller, alternate_with);
}

static TenonStatus check_allocations(const Trial *trial)
{
    TENON_TRY(unless_refused(run_probed(trial, (Probing){.counts_requests = true})));

    size_t n_requests = probing.n_requests, step = n_requests / MAX_FAILED_REQUESTS + 1;

    for (size_t i = 1; i <= n_requests; i += step) {
        g_snprintf(verdict->circumstances, sizeof verdict->circumstances,
                   "with request %zu of %zu for memory refused", i, n_requests);

        TenonStatus status =
            run_probed(trial, (Probing){.counts_requests = true, .failing_request = i});

        if (status != TENON_OK && status != TENON_OUT_OF_MEMORY)
            return status;
    }
    return n_requests > 0 ? TENON_OK : TENON_DECLINED;
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define heap_bytes __sanitizer_get_current_allocated_bytes
#else
/* glibc counts the chunks in a thread's cache as in use, so it is filled first, to count the same.
 */
static size_t heap_bytes(void)
{
    enum { LARGEST_CACHED = 1040, N_CHUNKS = 24 };
    void *volatile chunks[N_CHUNKS];

    for (size_t size = 24; size < LARGEST_CACHED; size += 16) {
        for (int i = 0; i < N_CHUNKS; i++)
            chunks[i] = malloc(size);
        for (int i = 0; i < N_CHUNKS; i++)
            free(chunks[i]);
    }

    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}
#endif

static size_t count_open_files(void)
{
    g_autoptr(GDir) entries = g_dir_open("/proc/self/fd", 0, NULL);
    size_t n_files = 0;

    while (entries && g_dir_read_name(entries))
        n_files++;
    return n_files;
}

/* Caches fill at first, so there is a leak only if @measure still grows after many cycles. */
static TenonStatus expect_level(const Trial *trial, Probing how, size_t (*measure)(void),
                                const char *what)
{
    size_t growth = 0;

    for (size_t n_cycles = 1; n_cycles <= 64; n_cycles *= 2) {
        size_t before = measure();

        for (size_t i = 0; i < n_cycles; i++)
            (void)run_probed(trial, how);

        size_t after = measure();

        growth = (MAX(after, before) - before) / n_cycles;
        if (growth == 0)
            return TENON_OK;
    }
    return tenon_fail(trial->runtime, TENON_PLUGIN_ERROR,
                      "about %zu %s each time that the model is loaded, run and freed", growth,
                      what);
}

static TenonStatus check_leaks(const Trial *trial)
{
    TENON_TRY(unless_refused(run_probed(trial, (Probing){.counts_requests = true})));

    Probing failing = {.counts_requests = true, .failing_request = probing.n_requests};

    TENON_TRY(expect_level(trial, (Probing){0}, heap_bytes, "bytes stay allocated"));
    TENON_TRY(expect_level(trial, (Probing){0}, count_open_files, "files stay open"));
    if (failing.failing_request == 0)
        return TENON_OK;
    return cli_context(trial->cli, expect_level(trial, failing, heap_bytes, "bytes stay allocated"),
                       "with its last request for memory refused");
}

static TenonStatus check_rewrites(const Trial *trial)
{
    g_auto(Result) plain = {0};

    probing = (Probing){0};
    TENON_TRY(unless_refused(run_on(trial, trial->runtime, "rewrites=off", &plain)));
    if (!is_pure(tenon_model_graph(plain.loaded.model)))
        return TENON_DECLINED;

    TenonStatus status = expect_same(&plain, trial->runtime, rounding(trial), "with rewrites on");

    if (verdict->rule)
        verdict->culprit = verdict->rule;
    return status;
}

static TenonStatus check_override(const Trial *trial)
{
    g_autoptr(TenonRuntime) without = NULL;
    g_auto(Result) usual = {0};

    probing = (Probing){0};
    TENON_TRY(probed_runtime_new(trial->cli, 1, false, &without));
    TENON_TRY(unless_refused(run_on(trial, without, NULL, &usual)));
    if (!is_pure(tenon_model_graph(usual.loaded.model)))
        return TENON_DECLINED;
    return expect_same(&usual, trial->runtime, rounding(trial), "against what it overrides");
}

const Check checks[] = {
    {"bounds", check_bounds},
    {"inputs", check_inputs},
    {"written", check_written},
    {"shapes", check_shapes},
    {"determinism", check_determinism},
    {"traits", check_traits},
    {"rewrites", check_rewrites},
    {"outputs", check_outputs},
    {"threads", check_threads},
    {"sessions", check_sessions, true},
    {"packs", check_packs},
    {"override", check_override},
    {"empty", check_empty, true},
    {"refusals", check_refusals, true},
    {"resizing", check_resizing, true},
    {"allocations", check_allocations, true},
    {"leaks", check_leaks, true},
    {NULL},
};
