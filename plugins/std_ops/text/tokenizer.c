/* com.microsoft::Tokenizer, with which scikit-learn's text vectorisers begin. It is here and not
 * in contrib_ops because this plugin links the regular expressions. */
#include "std_ops/text/pattern.h"

typedef struct {
    enum { CHARACTERS, MATCHES, BETWEEN_MATCHES } tokens_are;
    int64_t min_characters;
    size_t n_patterns;
    Pattern patterns[];
} Tokenizer;

static TenonStatus tokenizer_infer(TenonCall *call)
{
    int64_t dims[TENON_MAX_RANK + 1];

    pieces_dims(call->inputs[0], TENON_UNKNOWN, dims);
    return tenon_set_shape(call, 0, call->inputs[0]->rank + 1, dims);
}

static TenonStatus tokenizer_create(TenonCall *call)
{
    const TenonAttr *separators = tenon_attr(call, "separators");
    const TenonAttr *expression = tenon_attr(call, "tokenexp");
    bool separates = separators->n_values > 0;
    size_t n_patterns = separates ? separators->n_values : 1;
    const TenonString *texts =
        separates ? separators->strings : &(TenonString){expression->s, expression->n_values};
    Tokenizer *tokenizer = tenon_alloc(call, 1, sizeof *tokenizer + n_patterns * sizeof(Pattern));

    if (!tokenizer)
        return TENON_OUT_OF_MEMORY;
    call->state = tokenizer;
    if (!separates && expression->n_values == 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "it needs separators or a tokenexp");

    bool takes_characters =
        n_patterns == 1 && (separates ? texts->n_bytes == 0 : strcmp(texts->bytes, ".") == 0);
    int64_t least = tenon_attr(call, "mincharnum")->i;

    if (least < 1 || (takes_characters && least > 1))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "mincharnum is %" PRId64 ", but must be positive, and 1 for tokens of "
                          "one character",
                          least);
    tokenizer->min_characters = least;
    tokenizer->tokens_are = takes_characters ? CHARACTERS : separates ? BETWEEN_MATCHES : MATCHES;
    for (size_t i = 0; i < n_patterns; i++)
        TENON_TRY(
            pattern_compile(call, texts[i], 0, &tokenizer->patterns[tokenizer->n_patterns++]));
    return TENON_OK;
}

static void tokenizer_destroy(const void *state)
{
    const Tokenizer *tokenizer = state;

    for (size_t i = 0; tokenizer && i < tokenizer->n_patterns; i++)
        pcre2_code_free(tokenizer->patterns[i].code);
}

/* The tokens of one string, none of them empty. */
typedef struct {
    TenonString *items;
    size_t n_items;
} Tokens;

static bool keep_if_long(const Tokenizer *tokenizer, TenonString string, size_t begin, size_t end,
                         Tokens *tokens)
{
    int64_t n_characters = 0;

    for (size_t at = begin; at < end && n_characters < tokenizer->min_characters; n_characters++)
        string_next(string, &at);
    if (n_characters < tokenizer->min_characters)
        return false;
    tokens->items[tokens->n_items++] = (TenonString){string.bytes + begin, end - begin};
    return true;
}

/* Appends what pattern @index makes of @string. */
static TenonStatus cut(Matcher *matcher, size_t index, TenonString string, Tokens *tokens)
{
    const Tokenizer *tokenizer = matcher->call->state;

    for (size_t at = 0; at < string.n_bytes;) {
        Match match = {true, at, at};
        bool is_consumed = true;

        if (tokenizer->tokens_are == CHARACTERS)
            string_next(string, &match.end);
        else
            TENON_TRY(pattern_search(matcher, &tokenizer->patterns[index], string, at, &match));
        if (tokenizer->tokens_are == BETWEEN_MATCHES)
            keep_if_long(tokenizer, string, at, match.begin, tokens);
        else
            is_consumed = keep_if_long(tokenizer, string, match.begin, match.end, tokens);

        /* After a match that is empty or too short, the search resumes one character on. */
        at = is_consumed ? match.end : match.begin;
        if (at == match.begin && at < string.n_bytes)
            string_next(string, &at);
    }
    return TENON_OK;
}

/* Each pattern in turn cuts the pieces that the one before left. The result is in @tokens. */
static TenonStatus tokenize(Matcher *matcher, TenonString string, Tokens *tokens, Tokens *spare)
{
    const Tokenizer *tokenizer = matcher->call->state;

    tokens->items[0] = string;
    tokens->n_items = 1;
    for (size_t i = 0; i < tokenizer->n_patterns; i++) {
        Tokens pieces = *tokens;

        *tokens = (Tokens){spare->items};
        *spare = pieces;
        for (size_t j = 0; j < pieces.n_items; j++)
            TENON_TRY(cut(matcher, i, pieces.items[j], tokens));
    }
    return TENON_OK;
}

static TenonStatus write_rows(TenonCall *call, const Tokens *rows, size_t max_tokens)
{
    const TenonTensor *x = call->inputs[0];
    const TenonAttr *pad = tenon_attr(call, "pad_value");
    bool marks = tenon_attr(call, "mark")->i && max_tokens > 0;
    size_t width = max_tokens + (marks ? 2 : 0);
    int64_t dims[TENON_MAX_RANK + 1];

    pieces_dims(x, (int64_t)width, dims);
    TENON_TRY(tenon_alloc_output(call, 0, x->rank + 1, dims));

    TenonString *y = call->outputs[0]->data;

    for (size_t i = 0; i < x->n_elements; i++) {
        if (marks)
            *y++ = (TenonString){"\x02", 1};
        for (size_t j = 0; j < rows[i].n_items; j++)
            *y++ = rows[i].items[j];
        if (marks)
            *y++ = (TenonString){"\x03", 1};
        for (size_t j = rows[i].n_items; j < max_tokens; j++)
            *y++ = (TenonString){pad->s, pad->n_values};
    }
    return TENON_OK;
}

static TenonStatus tokenizer_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const TenonString *strings = x->data;
    size_t max_bytes = 1, max_tokens = 0;

    TENON_TRY(require_utf8(call, "X", x->n_elements, strings));
    for (size_t i = 0; i < x->n_elements; i++)
        max_bytes = MAX(max_bytes, strings[i].n_bytes);

    g_auto(Matcher) matcher = {call};
    Tokens *rows = tenon_alloc(call, x->n_elements, sizeof *rows);
    Tokens tokens = {tenon_alloc(call, max_bytes, sizeof(TenonString))};
    Tokens spare = {tenon_alloc(call, max_bytes, sizeof(TenonString))};

    if (!rows || !tokens.items || !spare.items)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < x->n_elements; i++) {
        TENON_TRY(tokenize(&matcher, strings[i], &tokens, &spare));
        rows[i] = (Tokens){tenon_alloc(call, tokens.n_items, sizeof(TenonString)), tokens.n_items};
        if (!rows[i].items)
            return TENON_OUT_OF_MEMORY;
        memcpy(rows[i].items, tokens.items, tokens.n_items * sizeof(TenonString));
        max_tokens = MAX(max_tokens, tokens.n_items);
    }
    return write_rows(call, rows, max_tokens);
}

static const TenonOp tokenizer_op = {
    TENON_OP_INIT,
    .domain = "com.microsoft",
    .name = "Tokenizer",
    .signature = "X: string -> Y: string",
    .attributes = "mark: int, mincharnum: int, pad_value: string, separators?: strings, "
                  "tokenexp?: string",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = tokenizer_infer,
    .create = tokenizer_create,
    .run = tokenizer_run,
    .destroy = tokenizer_destroy,
};

const TenonOp *const tokenizer_ops[] = {&tokenizer_op, NULL};
