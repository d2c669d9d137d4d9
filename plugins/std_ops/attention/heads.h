/* Tensors that hold a row of numbers for each head and token, in either of ONNX's two layouts:
 * [batch, heads, tokens, size], or [batch, tokens, heads * size]. */
#pragma once

#include <tenon/plugin.h>

/* A negative dim is unknown. The strides count elements, and hold only if no dim is unknown. */
typedef struct {
    int64_t n_batches, n_heads, n_tokens, size;
    size_t batch_stride, head_stride, token_stride;
} Heads;

/* The layout of @x, whose rank must be known. @n_heads is what the node states, or 0 to leave it to
 * a tensor of rank 4. Fails with SHAPE_MISMATCH or INVALID_ATTRIBUTE, calling @x @what. */
TENON_MUST_USE TenonStatus heads_read(const TenonCall *call, const TenonTensor *x, const char *what,
                                      int64_t n_heads, Heads *out_heads);

/* Fails with SHAPE_MISMATCH unless queries, keys and values fit each other: every head of keys and
 * values serves the same number of heads of queries. */
TENON_MUST_USE TenonStatus heads_check_attention(const TenonCall *call, const Heads *query,
                                                 const Heads *key, const Heads *value);

/* Fails with SHAPE_MISMATCH unless input @index, if present, is a vector with a number for each
 * batch of @heads, or one for all. */
TENON_MUST_USE TenonStatus heads_require_per_batch(const TenonCall *call, size_t index,
                                                   const char *what, const Heads *heads);

/* Fails with INVALID_DATA unless all of the int64 input @index, if present, is within 0..@most. */
TENON_MUST_USE TenonStatus heads_require_within(const TenonCall *call, size_t index,
                                                const char *what, int64_t most);

/* The number for @batch in a vector that has passed those two checks. */
static inline size_t heads_for_batch(const TenonTensor *list, size_t batch)
{
    return (size_t)((const int64_t *)list->data)[list->n_elements > 1 ? batch : 0];
}

/* Gives @output the shape of @heads in the layout that has this @rank. */
TENON_MUST_USE TenonStatus heads_set_shape(TenonCall *call, size_t output, int rank,
                                           const Heads *heads);

/* Where a row starts in @x, which has the layout @heads. */
static inline void *heads_row(const Heads *heads, const TenonTensor *x, size_t batch, size_t head,
                              size_t token)
{
    size_t offset =
        batch * heads->batch_stride + head * heads->head_stride + token * heads->token_stride;

    return (char *)x->data + offset * tenon_dtype_size(x->dtype);
}

/* The usual factor for products of queries and keys that have @size elements. */
double heads_default_scale(int64_t size);
