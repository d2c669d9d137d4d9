/* RegexFullMatch. */
#include "std_ops/text/pattern.h"

static TenonStatus regex_create(TenonCall *call)
{
    const TenonAttr *text = tenon_attr(call, "pattern");
    Pattern *pattern = tenon_alloc(call, 1, sizeof *pattern);

    if (!pattern)
        return TENON_OUT_OF_MEMORY;
    call->state = pattern;
    return pattern_compile(call, (TenonString){text->s, text->n_values}, PCRE2_ANCHORED, pattern);
}

static void regex_destroy(const void *state)
{
    if (state)
        pcre2_code_free(((const Pattern *)state)->code);
}

static TenonStatus regex_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    const TenonString *strings = x->data;
    bool *y = call->outputs[0]->data;
    g_auto(Matcher) matcher = {call};
    Match match;

    TENON_TRY(require_utf8(call, "X", x->n_elements, strings));
    for (size_t i = 0; i < x->n_elements; i++) {
        TENON_TRY(pattern_search(&matcher, call->state, strings[i], 0, &match));
        y[i] = match.is_found && match.end == strings[i].n_bytes;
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
