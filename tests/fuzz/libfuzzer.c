/* Has libFuzzer use a target's own mutator. */
#include <stdlib.h>

#include "mutate.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t n_bytes, size_t max_bytes);
int LLVMFuzzerInitialize(int *n_arguments, char ***arguments);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t n_bytes, size_t max_bytes, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t n_bytes, const uint8_t *donor_bytes,
                                 size_t n_donor_bytes, uint8_t *out, size_t max_bytes,
                                 unsigned seed);

static void report(void)
{
    g_printerr("models: %zu loaded, %zu ran\n", fuzz_n_exercised, fuzz_n_ran);
}

/* Opens the plugins, so that every process numbers their edges alike. */
int LLVMFuzzerInitialize(G_GNUC_UNUSED int *n_arguments, G_GNUC_UNUSED char ***arguments)
{
    fuzz_runtime();
    return atexit(report);
}

void mutate_bytes(G_GNUC_UNUSED GRand *random, GString *input)
{
    size_t n_bytes = input->len;

    g_string_set_size(input, n_bytes + 32);
    g_string_set_size(input, LLVMFuzzerMutate((uint8_t *)input->str, n_bytes, input->len));
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t n_bytes, const uint8_t *donor_bytes,
                                 size_t n_donor_bytes, uint8_t *out, size_t max_bytes,
                                 unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) input = g_string_new_len((const char *)bytes, (gssize)n_bytes);
    g_autoptr(GString) donor = g_string_new_len((const char *)donor_bytes, (gssize)n_donor_bytes);

    fuzz_mutate(random, input, donor);
    memcpy(out, input->str, MIN(input->len, max_bytes));
    return MIN(input->len, max_bytes);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t n_bytes, size_t max_bytes, unsigned seed)
{
    return LLVMFuzzerCustomCrossOver(bytes, n_bytes, bytes, n_bytes, bytes, max_bytes, seed);
}
