/* Takes a model through some steps again and again, with the next allocation refused each time.
 *
 *   sweep MODEL [--small] [KEY=VALUE | STEP]...
 *
 * The step that meets the refusal must do without, or fail with OUT_OF_MEMORY and a message, and
 * then succeed when it is taken again. Either way the outputs must be those of an undisturbed pass,
 * and nothing may be left allocated. Inputs come from input_0.pb and so on in the current folder.
 * Prints each step that failed, with the message. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "allocator.h"
#include "steps.h"

static long number; /* of the allocation that this pass refuses */

#define REQUIRE(holds, format, ...)                                                                \
    do {                                                                                           \
        if (!(holds)) {                                                                            \
            g_printerr("allocation %ld: " format "\n", number, ##__VA_ARGS__);                     \
            _Exit(EXIT_FAILURE);                                                                   \
        }                                                                                          \
    } while (0)

static void take_step(const char *name, Job *job)
{
    static const char stale[] = "no new message";
    const Step *step = steps;
    bool had_refused = allocator_has_refused();

    while (step->name && strcmp(step->name, name) != 0)
        step++;
    REQUIRE(step->name, "there is no step '%s'", name);
    tenon_set_message(job->runtime, "%s", stale);

    TenonStatus status = step->take(job);

    if (status == TENON_OUT_OF_MEMORY && !had_refused && allocator_has_refused()) {
        REQUIRE(*tenon_error_message() && !strstr(tenon_error_message(), stale),
                "%s left no message", name);
        printf("%s: %s\n", name, tenon_error_message());
        status = step->take(job);
    }
    REQUIRE(status == TENON_OK, "%s: %s: %s", name, tenon_status_name(status),
            tenon_error_message());
}

/* Returns the results. */
static GPtrArray *take_steps(Job job, char **words)
{
    job.bytes = job.bytes ? g_bytes_ref(job.bytes) : NULL;
    job.results = values_new();
    allocator_refuse(number);
    for (; *words; words++)
        if (g_ascii_isalpha(**words) && !strchr(*words, '='))
            take_step(*words, &job);
    job_clear(&job);
    return job.results;
}

static void require_same(const GPtrArray *results, const GPtrArray *expected)
{
    REQUIRE(results->len == expected->len && results->len > 0, "outputs are missing");
    for (guint i = 0; i < results->len; i++) {
        const TenonValue *a = results->pdata[i], *b = expected->pdata[i];

        REQUIRE(a->n_elements == b->n_elements && memcmp(a->data, b->data, a->n_elements) == 0,
                "output %u is wrong", i);
    }
}

static void sweep(Job job, char **words)
{
    g_autoptr(GPtrArray) expected = take_steps(job, words);
    long n_bytes_before = allocator_n_live_bytes();

    do {
        number++;

        GPtrArray *results = take_steps(job, words);

        require_same(results, expected);
        g_ptr_array_unref(results);
        REQUIRE(allocator_n_live_bytes() == n_bytes_before, "%ld bytes are leaked",
                allocator_n_live_bytes() - n_bytes_before);
    } while (allocator_has_refused());
    allocator_refuse(0);
}

static GStrv options_for(TenonOptionScope scope, char **words)
{
    g_auto(GStrv) keys = g_strsplit(tenon_option_keys(scope), "|", -1);
    g_autoptr(GStrvBuilder) options = g_strv_builder_new();

    for (; *words; words++)
        for (char **key = keys; *key; key++)
            if (g_str_has_prefix(*words, *key) && (*words)[strlen(*key)] == '=')
                g_strv_builder_add(options, *words);
    return g_strv_builder_end(options);
}

static GBytes *read_file(const char *path)
{
    char *bytes;
    size_t n_bytes;

    return g_file_get_contents(path, &bytes, &n_bytes, NULL) ? g_bytes_new_take(bytes, n_bytes)
                                                             : NULL;
}

static GPtrArray *read_feeds(void)
{
    for (GPtrArray *feeds = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);;) {
        g_autofree char *path = g_strdup_printf("input_%u.pb", feeds->len);
        GBytes *feed = read_file(path);

        if (!feed)
            return feeds;
        g_ptr_array_add(feeds, feed);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 2, "usage: sweep MODEL [--small] [KEY=VALUE | STEP]...");

    char **words = argv + 2;
    g_auto(GStrv) runtime_options = options_for(TENON_SCOPE_RUNTIME, words);
    g_auto(GStrv) model_options = options_for(TENON_SCOPE_MODEL, words);
    g_auto(GStrv) session_options = options_for(TENON_SCOPE_SESSION, words);
    g_autoptr(GPtrArray) feeds = read_feeds();
    g_autoptr(GBytes) bytes = read_file(argv[1]);
    Job job = {NULL, (const char **)model_options, (const char **)session_options, feeds, argv[1],
               bytes};

    signal(SIGPIPE, SIG_IGN);
    refuses_small = g_strv_contains((const char **)words, "--small");
    REQUIRE(tenon_runtime_new((const char **)runtime_options, &job.runtime) == TENON_OK, "%s",
            tenon_error_message());
    sweep(job, words);
    tenon_runtime_free(job.runtime);
    return EXIT_SUCCESS;
}
