/* A fast hash, wide enough to stand for the bytes. It is no defence against forgery. */
#pragma once

#include "util.h"

typedef struct {
    uint64_t low, high;
} Digest;

Digest digest_of(const void *bytes, size_t n_bytes);

static inline bool digests_equal(Digest a, Digest b)
{
    return a.low == b.low && a.high == b.high;
}
