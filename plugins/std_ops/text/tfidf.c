/* TfIdfVectorizer: counts the n-grams of a pool in each row of tokens.
 *
 * The pool is sorted, so the n-grams that share a prefix lie together and each further token
 * narrows a range. An integer token is compared as the string of its eight bytes. */
#include <stdlib.h>

#include "common/shape.h"
#include "common/util.h"
#include "std_ops/text/text.h"

/* In the order of the choices for mode. */
typedef enum { MODE_TF, MODE_IDF, MODE_TFIDF } Mode;

typedef struct {
    const TenonString *tokens;
    size_t n_tokens;
    size_t column;
} Gram;

typedef struct {
    Mode mode;
    size_t min_length, max_length, max_skip;
    const float *weights; /* one for each column, or NULL */
    size_t n_grams;
    Gram *grams;
} Vectorizer;

static TenonStatus count_columns(const TenonCall *call, int64_t *out_n_columns)
{
    const TenonAttr *columns = tenon_attr(call, "ngram_indexes");

    *out_n_columns = 0;
    for (size_t i = 0; i < columns->n_values; i++) {
        if (columns->ints[i] < 0 || columns->ints[i] == INT64_MAX)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "ngram_indexes[%zu] cannot be %" PRId64, i, columns->ints[i]);
        *out_n_columns = MAX(*out_n_columns, columns->ints[i] + 1);
    }
    return TENON_OK;
}

static TenonStatus tfidf_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int rank = MAX(x->rank, 1);
    int64_t dims[2] = {x->rank == 2 ? x->dims[0] : 0};

    if (rank > 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "X must have shape [C] or [N,C], but is %s",
                          tenon_describe(call, x));
    TENON_TRY(count_columns(call, &dims[rank - 1]));
    return tenon_set_shape(call, 0, rank, dims);
}

/* Yields the pool's tokens as strings. */
static TenonStatus pool_read(TenonCall *call, size_t *out_n_tokens, const TenonString **out_tokens)
{
    bool has_strings = call->inputs[0]->dtype == TENON_STRING;
    const char *name = has_strings ? "pool_strings" : "pool_int64s";
    const TenonAttr *pool = tenon_attr(call, name);
    TenonString *tokens = tenon_alloc(call, pool->n_values, sizeof *tokens);

    if (!tokens)
        return TENON_OUT_OF_MEMORY;
    if (pool->kind == TENON_ATTR_NONE)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "an input of %s needs %s",
                          tenon_dtype_name(call->inputs[0]->dtype), name);
    for (size_t i = 0; i < pool->n_values; i++)
        tokens[i] = has_strings ? pool->strings[i]
                                : (TenonString){(const char *)&pool->ints[i], sizeof(int64_t)};
    *out_n_tokens = pool->n_values;
    *out_tokens = tokens;
    return TENON_OK;
}

/* Token by token; a prefix comes before what it starts. */
static int gram_compare(const void *a, const void *b)
{
    const Gram *x = a, *y = b;
    int order = 0;

    for (size_t i = 0; order == 0 && i < MIN(x->n_tokens, y->n_tokens); i++)
        order = string_compare(&x->tokens[i], &y->tokens[i]);
    return order != 0 ? order : (x->n_tokens > y->n_tokens) - (x->n_tokens < y->n_tokens);
}

static TenonStatus grams_read(TenonCall *call, Vectorizer *vectorizer)
{
    const TenonAttr *starts = tenon_attr(call, "ngram_counts"),
                    *columns = tenon_attr(call, "ngram_indexes");
    const TenonString *tokens;
    size_t n_tokens, n_grams = 0;

    TENON_TRY(pool_read(call, &n_tokens, &tokens));
    vectorizer->grams = tenon_alloc(call, columns->n_values, sizeof(Gram));
    if (!vectorizer->grams)
        return TENON_OUT_OF_MEMORY;
    for (size_t length = 1; length <= starts->n_values; length++) {
        int64_t begin = starts->ints[length - 1];
        int64_t end = length < starts->n_values ? starts->ints[length] : (int64_t)n_tokens;

        if (begin < 0 || end < begin || (size_t)end > n_tokens || (end - begin) % length != 0)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                              "ngram_counts puts the %zu-grams at %" PRId64 " to %" PRId64
                              " of a pool of %zu",
                              length, begin, end, n_tokens);
        for (size_t i = begin; i < (size_t)end; i += length, n_grams++)
            if (n_grams < columns->n_values)
                vectorizer->grams[n_grams] = (Gram){tokens + i, length, columns->ints[n_grams]};
    }
    if (n_grams != columns->n_values)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "the pool has %zu n-grams, but ngram_indexes has %zu entries", n_grams,
                          columns->n_values);
    vectorizer->n_grams = n_grams;
    qsort(vectorizer->grams, n_grams, sizeof(Gram), gram_compare);
    return TENON_OK;
}

/* The specification lists the weights in the pool's order. Its reference implementation and ONNX
 * Runtime both take them in the output's, and models are made to agree with those. */
static TenonStatus weights_read(const TenonCall *call, Vectorizer *vectorizer)
{
    const TenonAttr *weights = tenon_attr(call, "weights");
    int64_t n_columns;

    TENON_TRY(count_columns(call, &n_columns));
    if (vectorizer->mode == MODE_TF || weights->n_values == 0)
        return TENON_OK;
    if (weights->n_values < (size_t)n_columns)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "weights has %zu entries, but the output has %" PRId64 " columns",
                          weights->n_values, n_columns);
    vectorizer->weights = weights->floats;
    return TENON_OK;
}

static TenonStatus tfidf_create(TenonCall *call)
{
    int64_t min_length = tenon_attr(call, "min_gram_length")->i;
    int64_t max_length = tenon_attr(call, "max_gram_length")->i;
    int64_t max_skip = tenon_attr(call, "max_skip_count")->i;
    Vectorizer *vectorizer = tenon_alloc(call, 1, sizeof *vectorizer);

    if (!vectorizer)
        return TENON_OUT_OF_MEMORY;
    if (min_length < 1 || max_length < min_length || max_skip < 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "n-grams cannot have %" PRId64 " to %" PRId64 " tokens and skip %" PRId64,
                          min_length, max_length, max_skip);
    *vectorizer = (Vectorizer){(Mode)tenon_attr(call, "mode")->i, min_length, max_length, max_skip};
    call->state = vectorizer;
    TENON_TRY(weights_read(call, vectorizer));
    return grams_read(call, vectorizer);
}

/* The first n-gram in @begin..@end whose token @depth compares with @token as @order or above. */
static const Gram *grams_search(const Gram *begin, const Gram *end, size_t depth, TenonString token,
                                int order)
{
    while (begin < end) {
        const Gram *middle = begin + (end - begin) / 2;

        if (string_compare(&middle->tokens[depth], &token) < order)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

/* Counts the n-grams made of the tokens @first, @first + @stride, ... before @limit of @x. */
static void count_from(const Vectorizer *vectorizer, const TenonTensor *x, size_t first,
                       size_t stride, size_t limit, float *counts)
{
    const Gram *begin = vectorizer->grams, *end = begin + vectorizer->n_grams;
    /* Skipping makes no new 1-grams. */
    size_t min_length = MAX(vectorizer->min_length, stride > 1 ? 2 : 1);

    for (size_t i = first, length = 1; i < limit && length <= vectorizer->max_length && begin < end;
         i += stride, length++) {
        int64_t integer = x->dtype == TENON_STRING ? 0 : tensor_int_at(x, i);
        TenonString token = x->dtype == TENON_STRING
                                ? ((const TenonString *)x->data)[i]
                                : (TenonString){(const char *)&integer, sizeof integer};

        begin = grams_search(begin, end, length - 1, token, 0);
        end = grams_search(begin, end, length - 1, token, 1);
        for (; begin < end && begin->n_tokens == length; begin++)
            if (length >= min_length)
                counts[begin->column]++;
    }
}

static TenonStatus tfidf_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Vectorizer *vectorizer = call->state;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    size_t width = last_dim(x), n_columns = last_dim(y);
    size_t max_stride = MIN(vectorizer->max_length > 1 ? vectorizer->max_skip + 1 : 1, width);

    (void)worker;
    for (size_t row = begin; row < end; row++) {
        float *counts = (float *)y->data + row * n_columns;

        memset(counts, 0, n_columns * sizeof *counts);
        for (size_t stride = 1; stride <= max_stride; stride++) {
            for (size_t i = 0; i < width; i++)
                count_from(vectorizer, x, row * width + i, stride, (row + 1) * width, counts);
            TENON_TRY(tenon_check_cancelled(call));
        }
        for (size_t i = 0; vectorizer->mode == MODE_IDF && i < n_columns; i++)
            counts[i] = MIN(counts[i], 1);
        for (size_t i = 0; vectorizer->weights && i < n_columns; i++)
            counts[i] *= vectorizer->weights[i];
    }
    return TENON_OK;
}

static TenonStatus tfidf_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];

    return tenon_parallel_for(call, y->rank == 2 ? y->dims[0] : 1,
                              grain_for(last_dim(x) + last_dim(y)), tfidf_task, call);
}

static const TenonOp tfidf_op = {
    TENON_OP_INIT,
    .name = "TfIdfVectorizer",
    .since = 9,
    .signature = "X: string|int32|int64 -> Y: float32",
    .attributes = "mode: TF|IDF|TFIDF, min_gram_length: int, max_gram_length: int, "
                  "max_skip_count: int, ngram_counts: ints, ngram_indexes: ints, "
                  "pool_int64s?: ints, pool_strings?: strings, weights?: floats",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = tfidf_infer,
    .create = tfidf_create,
    .run = tfidf_run,
};

const TenonOp *const tfidf_ops[] = {&tfidf_op, NULL};
