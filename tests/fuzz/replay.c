/* Stands in for libFuzzer: gives a target so many inputs, each a seed with a few bytes changed. The
 * choices are seeded, so the same seeds give the same inputs.
 *
 * Usage: TARGET N_INPUTS SEED_FILE... */
#include <stdlib.h>

#include "fuzz.h"

static void mutate(GRand *random, uint8_t *bytes, size_t *n_bytes)
{
    static const uint8_t telling[] = {0, 1, 2, 0x7f, 0x80, 0xff, '-', '0', '9'};

    for (int n_changes = g_rand_int_range(random, 0, 4); n_changes > 0 && *n_bytes; n_changes--) {
        size_t at = g_rand_int(random) % *n_bytes;
        int action = g_rand_int_range(random, 0, 20);

        if (action == 0)
            *n_bytes = at;
        else if (action < 10)
            bytes[at] = telling[action - 1];
        else
            bytes[at] ^= 1U << action % 8;
    }
}

int main(int n_arguments, char **arguments)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t n_inputs = n_arguments > 2 ? strtoul(arguments[1], NULL, 10) : 0;

    for (size_t i = 0; i < n_inputs; i++) {
        const char *path = arguments[g_rand_int_range(random, 2, n_arguments)];
        g_autofree char *seed = NULL;
        size_t n_bytes;

        if (!g_file_get_contents(path, &seed, &n_bytes, NULL))
            g_error("cannot read %s", path);
        mutate(random, (uint8_t *)seed, &n_bytes);

        g_autofree uint8_t *exact = memcpy(g_malloc(MAX(n_bytes, 1)), seed, n_bytes);

        g_free(fuzz_write("latest", exact, n_bytes));
        LLVMFuzzerTestOneInput(exact, n_bytes);
    }
    g_print("%zu inputs, %zu loaded, %zu ran\n", n_inputs, fuzz_n_exercised, fuzz_n_ran);
    /* Inputs that all stop at one early check would show nothing. */
    return fuzz_n_ran > n_inputs / 20 ? EXIT_SUCCESS : EXIT_FAILURE;
}
