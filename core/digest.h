/* A fast hash, wide enough to stand for the bytes. It is no defence against forgery. */
#pragma once

#include "util.h"

typedef struct {
    uint64_t low, high;
} Digest;

Digest digest_of(const void *bytes, size_t n_bytes);

/* Gives the same digest of bytes that come in pieces. */
typedef struct {
    _Alignas(64) char state[576];
} Digester;

void digester_init(Digester *digester);
void digester_add(Digester *digester, const void *bytes, size_t n_bytes);
Digest digester_result(const Digester *digester);

static inline bool digests_equal(Digest a, Digest b)
{
    return a.low == b.low && a.high == b.high;
}
