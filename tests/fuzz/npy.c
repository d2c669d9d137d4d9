/* Fuzzes the .npy reader of the `tenon` program. What it reads must survive being written. */
#include "../../tools/cli/npy.h"
#include "mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    Cli cli = {.runtime = fuzz_runtime()};
    g_autoptr(TenonValue) first = NULL;
    g_autoptr(TenonValue) file = NULL;
    g_autoptr(TenonValue) second = NULL;

    if (!npy_recognises((const char *)bytes, n_bytes))
        return 0;
    fuzz_n_exercised++;
    if (!fuzz_check(npy_read(&cli, (const char *)bytes, n_bytes, &first)) ||
        !fuzz_check(npy_write(&cli, first, &file)))
        return 0;
    g_assert(fuzz_check(npy_read(&cli, file->data, file->n_elements, &second)));
    g_assert(first->dtype == second->dtype && first->n_elements == second->n_elements);
    if (first->dtype != TENON_STRING)
        g_assert(memcmp(first->data, second->data, tenon_tensor_n_bytes(first)) == 0);
    fuzz_n_ran++;
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    mutate_text(random, input, donor);
}
