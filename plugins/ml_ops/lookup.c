/* Finding a key's position in a list. Sorting, unlike hashing, has no slow case that a model or
 * its input could pick. */
#include "ml_ops/lookup.h"

#include <math.h>
#include <stdlib.h>

Key key_at(List list, size_t index)
{
    if (list.dtype == TENON_STRING) {
        TenonString text = ((const TenonString *)list.data)[index];

        return (Key){(int64_t)text.n_bytes, text.n_bytes > 0 ? text.bytes : NULL};
    }
    if (dtype_is_integral(list.dtype))
        return (Key){list_int_at(list, index)};

    double value = list_real_at(list, index);
    double canonical = isnan(value) ? NAN : value == 0 ? 0 : value;
    Key key = {0};

    memcpy(&key.number, &canonical, sizeof canonical);
    return key;
}

TenonStatus keys_require_dtype(const TenonCall *call, List keys, TenonDType dtype)
{
    bool are_signed =
        tenon_dtype_in(keys.dtype, TENON_SIGNED) && tenon_dtype_in(dtype, TENON_SIGNED);

    if (keys.dtype != dtype && !are_signed)
        return tenon_fail(call, TENON_TYPE_MISMATCH, "%s holds %s, but the input holds %s",
                          keys.name, tenon_dtype_name(keys.dtype), tenon_dtype_name(dtype));
    return TENON_OK;
}

static int key_compare(Key a, Key b)
{
    if (a.number != b.number)
        return a.number < b.number ? -1 : 1;
    return a.bytes && b.bytes ? memcmp(a.bytes, b.bytes, (size_t)a.number) : 0;
}

static int entry_compare(const void *left, const void *right)
{
    const LookupEntry *a = left, *b = right;
    int order = key_compare(a->key, b->key);

    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

Lookup lookup_of_entries(size_t n_entries, LookupEntry *entries)
{
    if (n_entries > 1)
        qsort(entries, n_entries, sizeof *entries, entry_compare);
    return (Lookup){n_entries, entries};
}

TenonStatus lookup_new(TenonCall *call, List keys, Lookup *out_lookup)
{
    LookupEntry *entries = tenon_alloc(call, keys.n, sizeof *entries);

    if (!entries)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < keys.n; i++)
        entries[i] = (LookupEntry){key_at(keys, i), i};
    *out_lookup = lookup_of_entries(keys.n, entries);
    return TENON_OK;
}

TenonStatus lookup_require_distinct(const TenonCall *call, const Lookup *lookup, const char *what,
                                    TenonStatus status)
{
    const LookupEntry *entries = lookup->entries;

    for (size_t i = 1; i < lookup->n_entries; i++)
        if (key_compare(entries[i - 1].key, entries[i].key) == 0)
            return tenon_fail(call, status, "%s must differ, but items %zu and %zu are equal", what,
                              entries[i - 1].position, entries[i].position);
    return TENON_OK;
}

size_t lookup_find(const Lookup *lookup, Key key)
{
    const LookupEntry *entry = lookup->entries;

    if (lookup->n_entries == 0)
        return LOOKUP_ABSENT;
    for (size_t n = lookup->n_entries; n > 1; n -= n / 2)
        if (key_compare(entry[n / 2].key, key) <= 0)
            entry += n / 2;
    return key_compare(entry->key, key) == 0 ? entry->position : LOOKUP_ABSENT;
}
