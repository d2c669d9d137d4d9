/* RegexFullMatch. The specification asks for RE2's syntax, which GLib's PCRE reads alike under the
 * options here. Matching follows all alternatives at once, as RE2 does, and never backtracks. */
#include "std_ops/text/text.h"

/* RAW with a (*UTF) prefix reads UTF-8 but keeps \d, \s, \w and \b to ASCII. */
#define OPTIONS (G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_DOLLAR_ENDONLY | G_REGEX_NEWLINE_LF)

static TenonStatus pattern_compile(const TenonCall *call, const char *pattern, const char *before,
                                   const char *after, GRegex **out_regex)
{
    g_autofree char *whole = g_strconcat("(*UTF)", before, pattern, after, NULL);
    g_autoptr(GError) error = NULL;

    *out_regex = g_regex_new(whole, OPTIONS, 0, &error);
    if (!*out_regex)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "pattern '%s' is not valid: %s", pattern,
                          error->message);
    return TENON_OK;
}

static TenonStatus regex_create(TenonCall *call)
{
    const char *stated = tenon_attr(call, "pattern")->s, *pattern = stated ? stated : "";
    g_autoptr(GRegex) bare = NULL;
    GRegex *anchored;

    TENON_TRY(require_utf8(call, "pattern", 1, &(TenonString){pattern, strlen(pattern)}));
    /* Alone first, since the group round it would balance a pattern like "a)(b". */
    TENON_TRY(pattern_compile(call, pattern, "", "", &bare));
    TENON_TRY(pattern_compile(call, pattern, "(?:", "\\E)\\z", &anchored));
    call->state = anchored;
    return TENON_OK;
}

static void regex_destroy(const void *state)
{
    if (state)
        g_regex_unref((GRegex *)state);
}

static TenonStatus regex_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const TenonString *strings = x->data;
    bool *y = call->outputs[0]->data;

    TENON_TRY(require_utf8(call, "X", x->n_elements, strings));
    for (size_t i = 0; i < x->n_elements; i++) {
        g_autoptr(GError) error = NULL;

        y[i] = g_regex_match_all_full(call->state, strings[i].n_bytes ? strings[i].bytes : "",
                                      (gssize)strings[i].n_bytes, 0, 0, NULL, &error);
        if (error)
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "element %zu: %s", i, error->message);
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
