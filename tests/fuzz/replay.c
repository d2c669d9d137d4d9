/* Stands in for libFuzzer: gives a target so many inputs, each a seed after a few of the target's
 * mutations. The choices are seeded, so the same seeds give the same inputs.
 *
 * Usage: TARGET N_INPUTS SEED_FILE... */
#include <stdlib.h>

#include "mutate.h"

void mutate_bytes(GRand *random, GString *input)
{
    static const uint8_t telling[] = {0, 1, 2, 0x7f, 0x80, 0xff, '-', '0', '9'};
    size_t at = below(random, input->len), action = below(random, 20);
    uint8_t *bytes = (uint8_t *)input->str;

    if (action == 0 || input->len == 0)
        g_string_truncate(input, at);
    else if (action < 10)
        bytes[at] = telling[action - 1];
    else
        bytes[at] ^= 1U << action % 8;
}

static GString *read_seed(GRand *random, size_t n_paths, char *const *paths)
{
    const char *path = paths[below(random, n_paths)];
    g_autofree char *seed = NULL;
    size_t n_bytes;

    if (!g_file_get_contents(path, &seed, &n_bytes, NULL))
        g_error("cannot read %s", path);
    return g_string_new_len(seed, (gssize)n_bytes);
}

int main(int n_arguments, char **arguments)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t n_inputs = n_arguments > 2 ? strtoul(arguments[1], NULL, 10) : 0;

    for (size_t i = 0; i < n_inputs; i++) {
        g_autoptr(GString) input = read_seed(random, (size_t)n_arguments - 2, arguments + 2);
        g_autoptr(GString) donor = read_seed(random, (size_t)n_arguments - 2, arguments + 2);

        for (size_t n_changes = below(random, 3); n_changes > 0; n_changes--)
            fuzz_mutate(random, input, donor);

        g_autofree uint8_t *exact = memcpy(g_malloc(MAX(input->len, 1)), input->str, input->len);

        g_free(fuzz_write("latest", exact, input->len));
        LLVMFuzzerTestOneInput(exact, input->len);
    }
    g_print("%zu inputs, %zu loaded, %zu ran\n", n_inputs, fuzz_n_exercised, fuzz_n_ran);
    /* Inputs that all stop at one early check would show nothing. */
    return fuzz_n_ran > n_inputs / 20 ? EXIT_SUCCESS : EXIT_FAILURE;
}
