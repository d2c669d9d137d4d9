/* Finding a key's position in a list of integers, floats or strings, by binary search. */
#pragma once

#include "ml_ops/list.h"

/* Every type that a key may have. */
#define KEY_DTYPES (TENON_NUMBERS | TENON_DTYPES(TENON_STRING))

#define LOOKUP_ABSENT SIZE_MAX

/* Keys compare by value within their class: integers, floats (NaN equals NaN) or strings. */
typedef struct {
    int64_t number;    /* the integer, the bits of the float, or the length of the string */
    const char *bytes; /* the string's */
} Key;

typedef struct {
    Key key;
    size_t position;
} LookupEntry;

/* Read-only once made, and good as long as the list's strings are. */
typedef struct {
    size_t n_entries;
    const LookupEntry *entries; /* by key, then by position; integers ascend */
} Lookup;

Key key_at(List list, size_t index);

/* Fails with TYPE_MISMATCH unless values of @dtype can be sought among @keys. */
TENON_MUST_USE TenonStatus keys_require_dtype(const TenonCall *call, List keys, TenonDType dtype);

/* Sorts @entries, which remain the caller's. */
Lookup lookup_of_entries(size_t n_entries, LookupEntry *entries);

/* A lookup in tenon_alloc() memory. Fails with OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus lookup_new(TenonCall *call, List keys, Lookup *out_lookup);

/* Fails with @status if a key stands twice. @what names the keys in the message. */
TENON_MUST_USE TenonStatus lookup_require_distinct(const TenonCall *call, const Lookup *lookup,
                                                   const char *what, TenonStatus status);

/* The last position of @key, or LOOKUP_ABSENT. */
size_t lookup_find(const Lookup *lookup, Key key);
