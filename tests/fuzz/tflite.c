/* Fuzzes TFLite and Circle models. */
#include "mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    fuzz_exercise_bytes(bytes, n_bytes);
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    mutate_words(random, input, donor);
}
