/* Fuzzes engine files. A forger would mend the checksums, so this does; see docs/engines.md. */
#include "mutate.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* In words of 64 bits. */
enum { HEADER_CHECKSUM = 1, HEADER_VERSION = 3, HEADER_N_SECTIONS = 5, HEADER_WORDS };
enum { ROW_OFFSET, ROW_N_BYTES, ROW_CHECKSUM, ROW_WORDS = 4 };

static void sign(uint64_t *checksum, const void *bytes, size_t n_bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, n_bytes);

    checksum[0] = hash.low64;
    checksum[1] = hash.high64;
}

static void sign_all(uint64_t *words, size_t n_bytes)
{
    size_t n_words = n_bytes / sizeof *words;

    if (n_words < HEADER_WORDS || words[HEADER_N_SECTIONS] > (n_words - HEADER_WORDS) / ROW_WORDS)
        return;

    uint64_t *end = words + HEADER_WORDS + words[HEADER_N_SECTIONS] * ROW_WORDS;

    for (uint64_t *row = words + HEADER_WORDS; row < end; row += ROW_WORDS)
        if (row[ROW_OFFSET] <= n_bytes && row[ROW_N_BYTES] <= n_bytes - row[ROW_OFFSET])
            sign(row + ROW_CHECKSUM, (char *)words + row[ROW_OFFSET], row[ROW_N_BYTES]);
    sign(words + HEADER_CHECKSUM, words + HEADER_VERSION,
         (size_t)(end - words - HEADER_VERSION) * sizeof *words);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    g_autofree uint64_t *words = g_memdup2(bytes, n_bytes);

    sign_all(words, n_bytes);
    fuzz_exercise_bytes(words, n_bytes);
    return 0;
}

void fuzz_mutate(GRand *random, GString *input, const GString *donor)
{
    mutate_words(random, input, donor);
}
