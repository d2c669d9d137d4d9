/* Regular expressions in RE2's syntax, which PCRE2 reads alike under the options here but for a
 * few escapes. Matching follows all alternatives at once, as RE2 does, and never backtracks.
 *
 * GRegex will not do: it always widens \d, \w and \b from ASCII to all of Unicode. */
#include "std_ops/text/pattern.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_compile_context, pcre2_compile_context_free)

#define OPTIONS                                                                                    \
    (PCRE2_UTF | PCRE2_NEVER_UCP | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |                   \
     PCRE2_NO_AUTO_POSSESS)

/* To RE2, a vertical tab is no \s, and is all that \v means. */
static const struct {
    const char *escape, *alone, *in_class;
} respellings[] = {
    {"\\s", "[ \\t\\n\\f\\r]", " \\t\\n\\f-\\r"},
    {"\\S", "[^ \\t\\n\\f\\r]", "\\x0b\\S"},
    {"\\v", "\\x0b", "\\x0b"},
};

/* The bytes of the escape, quotation, named class or start of a class at @at; else 1. */
static size_t token_length(const char *at, bool is_in_class)
{
    const char *end = NULL;

    if (g_str_has_prefix(at, "\\Q"))
        return (end = strstr(at + 2, "\\E")) ? (size_t)(end + 2 - at) : strlen(at);
    if (at[0] == '\\')
        return at[1] ? 2 : 1;
    if (is_in_class && g_str_has_prefix(at, "[:") && (end = strstr(at + 2, ":]")))
        return end + 2 - at;
    if (is_in_class || at[0] != '[')
        return 1;

    size_t n_bytes = at[1] == '^' ? 2 : 1;

    return n_bytes + (at[n_bytes] == ']');
}

/* Writes the pattern as PCRE2 needs it to @text, unless that is NULL, and counts its bytes. */
static size_t pattern_respell(const char *pattern, size_t n_bytes, char *text)
{
    size_t n_written = 0;
    bool is_in_class = false;

    for (const char *at = pattern; at < pattern + n_bytes;) {
        size_t length = token_length(at, is_in_class), n_token_bytes = length;
        const char *token = at;

        for (size_t i = 0; *at == '\\' && i < G_N_ELEMENTS(respellings); i++) {
            if (g_str_has_prefix(at, respellings[i].escape)) {
                token = is_in_class ? respellings[i].in_class : respellings[i].alone;
                n_token_bytes = strlen(token);
            }
        }
        if (text)
            memcpy(text + n_written, token, n_token_bytes);
        n_written += n_token_bytes;
        is_in_class = is_in_class ? *at != ']' : *at == '[';
        at += length;
    }
    return n_written;
}

static TenonStatus pattern_fail(const TenonCall *call, const char *text, int error)
{
    PCRE2_UCHAR reason[256];

    if (error == PCRE2_ERROR_HEAP_FAILED)
        return tenon_fail(call, TENON_OUT_OF_MEMORY, "there is no memory to compile its pattern");
    pcre2_get_error_message(error, reason, sizeof reason);
    return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "pattern '%s' is not valid: %s", text,
                      (const char *)reason);
}

TenonStatus pattern_compile(const TenonCall *call, TenonString text, uint32_t options,
                            Pattern *out_pattern)
{
    const char *bytes = text.n_bytes ? text.bytes : "";
    g_autofree char *respelt = g_try_malloc(pattern_respell(bytes, text.n_bytes, NULL) + 1);
    g_autoptr(pcre2_compile_context) context = pcre2_compile_context_create(NULL);
    PCRE2_SIZE offset;
    int error;

    if (!respelt || !context)
        return TENON_OUT_OF_MEMORY;
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    /* Half a character would leave the next search at no character's start. */
    out_pattern->code =
        pcre2_compile((PCRE2_SPTR)respelt, pattern_respell(bytes, text.n_bytes, respelt),
                      OPTIONS | PCRE2_NEVER_BACKSLASH_C | options, &error, &offset, context);
    out_pattern->text = bytes;
    return out_pattern->code ? TENON_OK : pattern_fail(call, bytes, error);
}

void matcher_clear(Matcher *matcher)
{
    pcre2_match_data_free(matcher->longest);
}

static TenonStatus matcher_grow(Matcher *matcher)
{
    if (!matcher->longest)
        matcher->longest = pcre2_match_data_create(1, NULL);
    matcher->n_slots = MAX(2 * matcher->n_slots, 1024);
    matcher->slots = tenon_alloc(matcher->call, matcher->n_slots, sizeof *matcher->slots);
    return matcher->longest && matcher->slots ? TENON_OK : TENON_OUT_OF_MEMORY;
}

TenonStatus pattern_search(Matcher *matcher, const Pattern *pattern, TenonString string,
                           size_t start, Match *out_match)
{
    PCRE2_SPTR bytes = (PCRE2_SPTR)(string.n_bytes ? string.bytes : "");
    int result;

    if (!matcher->slots)
        TENON_TRY(matcher_grow(matcher));
    /* PCRE2's own check of the encoding would read the whole string for each token. */
    while ((result = pcre2_dfa_match(pattern->code, bytes, string.n_bytes, start,
                                     PCRE2_NO_UTF_CHECK, matcher->longest, NULL, matcher->slots,
                                     matcher->n_slots)) == PCRE2_ERROR_DFA_WSSIZE)
        TENON_TRY(matcher_grow(matcher));
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return pattern_fail(matcher->call, pattern->text, result);

    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(matcher->longest);

    *out_match = result >= 0 ? (Match){true, ends[0], ends[1]}
                             : (Match){false, string.n_bytes, string.n_bytes};
    return tenon_check_cancelled(matcher->call);
}
