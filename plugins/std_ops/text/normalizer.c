/* StringNormalizer: drops stop words and changes case. Case changes character by character, by
 * Unicode's simple mappings, so the result does not depend on the locales that a machine has. */
#include <stdlib.h>

#include "common/shape.h"
#include "std_ops/text/text.h"

/* In the order of the choices for case_change_action. */
typedef enum { CASE_KEEP, CASE_LOWER, CASE_UPPER } Case;

#define CAPITAL_DOTTED_I 0x130
#define SMALL_DOTLESS_I 0x131

typedef struct {
    Case action;
    Case key_case;  /* in which words meet the stop words */
    bool is_turkic; /* the one family of locales with other simple mappings */
    size_t n_stop_words;
    TenonString *stop_words; /* in @key_case, sorted */
} Normalizer;

static gunichar character_in_case(const Normalizer *normalizer, Case wanted, gunichar character)
{
    if (wanted == CASE_UPPER)
        return normalizer->is_turkic && character == 'i' ? CAPITAL_DOTTED_I
                                                         : g_unichar_toupper(character);
    return normalizer->is_turkic && character == 'I' ? SMALL_DOTLESS_I
                                                     : g_unichar_tolower(character);
}

/* @strings in case @wanted, in the call's memory; NULL if there is none. */
static TenonString *strings_in_case(TenonCall *call, const Normalizer *normalizer, Case wanted,
                                    size_t n_strings, const TenonString *strings)
{
    size_t n_bytes = 0;

    for (size_t i = 0; wanted != CASE_KEEP && i < n_strings; i++)
        n_bytes += strings[i].n_bytes;

    /* No character more than doubles its length. */
    char *end = tenon_alloc(call, n_bytes, 2);
    TenonString *changed = tenon_alloc(call, n_strings, sizeof *changed);

    if (!end || !changed)
        return NULL;
    for (size_t i = 0; i < n_strings; i++) {
        const char *begin = end;

        for (size_t position = 0; wanted != CASE_KEEP && position < strings[i].n_bytes;)
            end += g_unichar_to_utf8(
                character_in_case(normalizer, wanted, string_next(strings[i], &position)), end);
        changed[i] = wanted == CASE_KEEP ? strings[i] : (TenonString){begin, end - begin};
    }
    return changed;
}

static TenonStatus normalizer_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];

    if (x->rank != 1 && (x->rank != 2 || !dims_agree(x->dims[0], 1)))
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "X must have shape [C] or [1,C], but is %s",
                          tenon_describe(call, x));
    return tenon_set_shape(call, 0, x->rank, (int64_t[]){1, TENON_UNKNOWN} + 2 - x->rank);
}

static bool is_turkic(const char *locale)
{
    return locale && (g_str_has_prefix(locale, "tr") || g_str_has_prefix(locale, "az")) &&
           !g_ascii_isalpha(locale[2]);
}

static TenonStatus normalizer_create(TenonCall *call)
{
    const TenonAttr *stop_words = tenon_attr(call, "stopwords");
    Normalizer *normalizer = tenon_alloc(call, 1, sizeof *normalizer);

    if (!normalizer)
        return TENON_OUT_OF_MEMORY;
    *normalizer = (Normalizer){
        .action = (Case)tenon_attr(call, "case_change_action")->i,
        .key_case = tenon_attr(call, "is_case_sensitive")->i ? CASE_KEEP : CASE_LOWER,
        .is_turkic = is_turkic(tenon_attr(call, "locale")->s),
        .n_stop_words = stop_words->n_values,
    };
    TENON_TRY(require_utf8(call, "stopwords", stop_words->n_values, stop_words->strings));
    normalizer->stop_words = strings_in_case(call, normalizer, normalizer->key_case,
                                             stop_words->n_values, stop_words->strings);
    if (!normalizer->stop_words)
        return TENON_OUT_OF_MEMORY;
    qsort(normalizer->stop_words, normalizer->n_stop_words, sizeof(TenonString), string_compare);
    call->state = normalizer;
    return TENON_OK;
}

static TenonStatus normalizer_run(TenonCall *call)
{
    const Normalizer *normalizer = call->state;
    const TenonTensor *x = call->inputs[0];

    TENON_TRY(require_utf8(call, "X", x->n_elements, x->data));

    TenonString *keys =
        strings_in_case(call, normalizer, normalizer->key_case, x->n_elements, x->data);
    TenonString *words =
        strings_in_case(call, normalizer, normalizer->action, x->n_elements, x->data);
    size_t n_kept = 0;

    if (!keys || !words)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < x->n_elements; i++)
        if (!bsearch(&keys[i], normalizer->stop_words, normalizer->n_stop_words, sizeof *keys,
                     string_compare))
            words[n_kept++] = words[i];

    /* When no word is left, one empty string stands in. */
    const int64_t dims[] = {1, (int64_t)MAX(n_kept, 1)};
    TenonTensor y = {TENON_VALUE_INIT, .dtype = TENON_STRING, .rank = x->rank,
                     .dims = dims + 2 - x->rank, .data = n_kept > 0 ? words : &(TenonString){0}};

    return tenon_set_output(call, 0, &y);
}

static const TenonOp normalizer_op = {
    TENON_OP_INIT,
    .name = "StringNormalizer",
    .since = 10,
    .signature = "X: string -> Y: string",
    .attributes = "case_change_action: NONE|LOWER|UPPER = NONE, is_case_sensitive: int = 0, "
                  "locale?: string, stopwords?: strings",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = normalizer_infer,
    .create = normalizer_create,
    .run = normalizer_run,
};

const TenonOp *const normalizer_ops[] = {&normalizer_op, NULL};
