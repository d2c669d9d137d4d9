/* Tensors that hold a row of numbers for each head and token. */
#include "std_ops/attention/heads.h"

#include <math.h>

#include "common/shape.h"
#include "common/util.h"

static Heads heads_apart(const int64_t *dims)
{
    Heads heads = {dims[0], dims[1], dims[2], dims[3]};

    heads.token_stride = (size_t)heads.size;
    heads.head_stride = (size_t)heads.n_tokens * heads.token_stride;
    heads.batch_stride = (size_t)heads.n_heads * heads.head_stride;
    return heads;
}

static Heads heads_side_by_side(const int64_t *dims, int64_t n_heads)
{
    Heads heads = {dims[0], n_heads, dims[1], dims[2] < 0 ? TENON_UNKNOWN : dims[2] / n_heads};

    heads.head_stride = (size_t)heads.size;
    heads.token_stride = (size_t)dims[2];
    heads.batch_stride = (size_t)heads.n_tokens * heads.token_stride;
    return heads;
}

TenonStatus heads_read(const TenonCall *call, const TenonTensor *x, const char *what,
                       int64_t n_heads, Heads *out_heads)
{
    if (x->rank != 3 && x->rank != 4)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s must have rank 3 or 4, but is %s", what,
                          tenon_describe(call, x));
    if (n_heads < 0 || (n_heads == 0 && x->rank == 3))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "%s is %s and needs a positive number of heads, not %" PRId64, what,
                          tenon_describe(call, x), n_heads);
    if (x->rank == 3 ? x->dims[2] > 0 && x->dims[2] % n_heads != 0
                     : n_heads > 0 && !dims_agree(x->dims[1], n_heads))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s is %s, which does not make %" PRId64 " heads", what,
                          tenon_describe(call, x), n_heads);
    *out_heads = x->rank == 3 ? heads_side_by_side(x->dims, n_heads) : heads_apart(x->dims);
    return TENON_OK;
}

static const char *heads_describe(const TenonCall *call, const Heads *heads)
{
    return dims_describe(
        call, LIST(int64_t, heads->n_batches, heads->n_heads, heads->n_tokens, heads->size));
}

static const char *find_misfit(const Heads *query, const Heads *key, const Heads *value)
{
    if (!dims_agree(query->n_batches, key->n_batches) ||
        !dims_agree(query->n_batches, value->n_batches))
        return "the batch sizes differ";
    if (!dims_agree(query->size, key->size))
        return "query and key differ in head size";
    if (!dims_agree(key->n_heads, value->n_heads) || !dims_agree(key->n_tokens, value->n_tokens))
        return "key and value differ in heads or tokens";
    if (key->n_heads == 0 ||
        (key->n_heads > 0 && query->n_heads > 0 && query->n_heads % key->n_heads != 0))
        return "the key's heads must divide the query's";
    return NULL;
}

TenonStatus heads_check_attention(const TenonCall *call, const Heads *query, const Heads *key,
                                  const Heads *value)
{
    const char *misfit = find_misfit(query, key, value);

    if (misfit)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s: as [batch,heads,tokens,size], query is %s, key %s and value %s",
                          misfit, heads_describe(call, query), heads_describe(call, key),
                          heads_describe(call, value));
    return TENON_OK;
}

TenonStatus heads_require_per_batch(const TenonCall *call, size_t index, const char *what,
                                    const Heads *heads)
{
    const TenonTensor *list = tenon_input(call, index);

    if (!list ||
        (list->rank == 1 && (list->dims[0] == 1 || dims_agree(list->dims[0], heads->n_batches))))
        return TENON_OK;
    return tenon_fail(call, TENON_SHAPE_MISMATCH, "the %s must have shape %s, but are %s", what,
                      dims_describe(call, 1, &heads->n_batches), tenon_describe(call, list));
}

TenonStatus heads_require_within(const TenonCall *call, size_t index, const char *what,
                                 int64_t most)
{
    const TenonTensor *list = tenon_input(call, index);

    for (size_t i = 0; list && i < list->n_elements; i++) {
        int64_t value = ((const int64_t *)list->data)[i];

        if (value < 0 || value > most)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "%s %" PRId64 " (element %zu) is not between 0 and %" PRId64, what,
                              value, i, most);
    }
    return TENON_OK;
}

TenonStatus heads_set_shape(TenonCall *call, size_t output, int rank, const Heads *heads)
{
    int64_t dims[] = {heads->n_batches, heads->n_heads, heads->n_tokens, heads->size};

    if (rank == 3) {
        dims[1] = heads->n_tokens;
        dims[2] = TENON_UNKNOWN;
        if (heads->n_heads >= 0 && heads->size >= 0 &&
            __builtin_mul_overflow(heads->n_heads, heads->size, &dims[2]))
            return tenon_fail(call, TENON_OVERFLOW, "the heads %s are too large",
                              heads_describe(call, heads));
    }
    return tenon_set_shape(call, output, rank, dims);
}

double heads_default_scale(int64_t size)
{
    return 1 / sqrt((double)MAX(size, 1));
}
