/* Fuzzes the options of models, transforms and sessions, with calibrated ranges among them. Engine
 * files carry such text. An input is the key of a run, and then options parted by blank lines. */
#include "mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    if (n_bytes < FUZZ_KEY_BYTES)
        return 0;
    fuzz_vary(n_bytes);

    g_autofree char *text = g_strndup((char *)bytes + FUZZ_KEY_BYTES, n_bytes - FUZZ_KEY_BYTES);
    g_auto(GStrv) options = g_strsplit(text, "\n\n", -1);
    g_autoptr(GHashTable) feeds = NULL;
    g_autoptr(TenonGraph) graph = fuzz_load_run(bytes, &feeds);

    /* The run's own inputs would not fit a graph that the options have changed. */
    if (graph)
        fuzz_exercise(graph, NULL, options);
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    if (input->len >= FUZZ_KEY_BYTES && one_in(random, 5))
        input->str[below(random, FUZZ_KEY_BYTES)] = (char)g_rand_int(random);
    else
        mutate_text(random, input, donor);
}
