/* Checks that an operator survives a lack of memory, and leaks nothing. */
#include <malloc.h>

#include "conform/checks.h"
#include "conform/result.h"
#include "conform/verdict.h"

enum { MAX_FAILED_REQUESTS = 48 };

TenonStatus check_allocations(const Trial *trial)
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

TenonStatus check_leaks(const Trial *trial)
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
