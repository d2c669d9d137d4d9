/* RegexFullMatch. The specification asks for RE2's syntax, which PCRE2 reads alike under the
 * options here but for a few escapes. Matching follows all alternatives at once, as RE2 does, and
 * never backtracks.
 *
 * GRegex will not do: it always widens \d, \w and \b from ASCII to all of Unicode. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "std_ops/text/text.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_compile_context, pcre2_compile_context_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_match_data, pcre2_match_data_free)

#define OPTIONS                                                                                    \
    (PCRE2_UTF | PCRE2_NEVER_UCP | PCRE2_ANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX |  \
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

static GString *pattern_respell(const char *pattern, size_t n_bytes)
{
    GString *text = g_string_new(NULL);
    bool is_in_class = false;

    for (const char *at = pattern; at < pattern + n_bytes;) {
        size_t length = token_length(at, is_in_class), i = 0;

        while (i < G_N_ELEMENTS(respellings) && !g_str_has_prefix(at, respellings[i].escape))
            i++;
        if (i < G_N_ELEMENTS(respellings))
            g_string_append(text, is_in_class ? respellings[i].in_class : respellings[i].alone);
        else
            g_string_append_len(text, at, (gssize)length);
        is_in_class = is_in_class ? *at != ']' : *at == '[';
        at += length;
    }
    return text;
}

static TenonStatus pattern_fail(const TenonCall *call, int error)
{
    const char *pattern = tenon_attr(call, "pattern")->s;
    PCRE2_UCHAR reason[256];

    pcre2_get_error_message(error, reason, sizeof reason);
    return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "pattern '%s' is not valid: %s",
                      pattern ? pattern : "", (const char *)reason);
}

static TenonStatus regex_create(TenonCall *call)
{
    const TenonAttr *pattern = tenon_attr(call, "pattern");
    g_autoptr(GString) text = pattern_respell(pattern->s ? pattern->s : "", pattern->n_values);
    g_autoptr(pcre2_compile_context) context = pcre2_compile_context_create(NULL);
    PCRE2_SIZE offset;
    int error;

    if (!context)
        return TENON_OUT_OF_MEMORY;
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    call->state =
        pcre2_compile((PCRE2_SPTR)text->str, text->len, OPTIONS, &error, &offset, context);
    return call->state ? TENON_OK : pattern_fail(call, error);
}

static void regex_destroy(const void *state)
{
    pcre2_code_free((pcre2_code *)state);
}

/* Where PCRE2 keeps the alternatives that are still open. It grows on demand. */
typedef struct {
    int *slots;
    size_t n_slots;
} Workspace;

static TenonStatus workspace_grow(TenonCall *call, Workspace *workspace)
{
    workspace->n_slots = MAX(2 * workspace->n_slots, 1024);
    workspace->slots = tenon_alloc(call, workspace->n_slots, sizeof *workspace->slots);
    return workspace->slots ? TENON_OK : TENON_OUT_OF_MEMORY;
}

static TenonStatus match_whole(TenonCall *call, TenonString string, pcre2_match_data *longest,
                               Workspace *workspace, bool *out_matches)
{
    PCRE2_SPTR bytes = (PCRE2_SPTR)(string.n_bytes ? string.bytes : "");
    int result;

    while ((result = pcre2_dfa_match(call->state, bytes, string.n_bytes, 0, 0, longest, NULL,
                                     workspace->slots, workspace->n_slots)) ==
           PCRE2_ERROR_DFA_WSSIZE)
        TENON_TRY(workspace_grow(call, workspace));
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return pattern_fail(call, result);
    *out_matches = result >= 0 && pcre2_get_ovector_pointer(longest)[1] == string.n_bytes;
    return TENON_OK;
}

static TenonStatus regex_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const TenonString *strings = x->data;
    bool *y = call->outputs[0]->data;
    g_autoptr(pcre2_match_data) longest = pcre2_match_data_create(1, NULL);
    Workspace workspace = {0};

    if (!longest)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(require_utf8(call, "X", x->n_elements, strings));
    TENON_TRY(workspace_grow(call, &workspace));
    for (size_t i = 0; i < x->n_elements; i++) {
        TENON_TRY(match_whole(call, strings[i], longest, &workspace, &y[i]));
        TENON_TRY(tenon_check_cancelled(call));
    }
    return TENON_OK;
}

static const TenonOp regex_op = {
    TENON_OP_INIT,
    .name = "RegexFullMatch",
    .since = 20,
    .signature = "X: string -> Y: bool",
    .attributes = "pattern?: string",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = tenon_infer_like_input,
    .create = regex_create,
    .run = regex_run,
    .destroy = regex_destroy,
};

const TenonOp *const regex_ops[] = {&regex_op, NULL};
