/* Ways to change an input that keep enough of its form for it to get past a parser. */
#pragma once

#include "fuzz.h"

/* The numbers at which code tends to go wrong. Any @index will do. */
int64_t telling_int(size_t index);
float telling_float(size_t index);

/* Below @n, unless that is 0. */
static inline size_t below(GRand *random, size_t n)
{
    return n ? g_rand_int(random) % n : 0;
}

static inline bool one_in(GRand *random, size_t n)
{
    return below(random, n) == 0;
}

/* Heeds no form. This one is libfuzzer.c's, or replay.c's. */
void mutate_bytes(GRand *random, GString *input);

/* Sets one aligned number, and moves nothing: for formats that hold offsets. */
void mutate_words(GRand *random, GString *input, const GString *donor);

/* Changes a number, or drops, repeats or swaps a word, string, line, XML attribute or element. */
void mutate_text(GRand *random, GString *input, const GString *donor);

/* Changes, drops or adds a field at any depth, and mends the lengths around it. */
void mutate_protobuf(GRand *random, GString *input, const GString *donor);
