/* The model options that a graph carries, so that an engine or a refit can apply them again. */
#include "model.h"
#include "options.h"

TenonStatus model_options_carry(Store *store, const char *const *given)
{
    if (!given || !*given)
        return TENON_OK;
    TENON_TRY(options_check(given, tenon_option_keys(TENON_SCOPE_MODEL)));

    g_auto(GStrv) options = g_strdupv((char **)given);

    for (char **option = options; *option; option++)
        TENON_TRY(transform_option_embed_files(store, option));

    g_autoptr(GStrvBuilder) joined = g_strv_builder_new();
    g_auto(GStrv) carried = store->options;
    size_t n_same = 0;

    while (carried && carried[n_same] && g_strcmp0(carried[n_same], options[n_same]) == 0)
        n_same++;
    if (carried && carried[n_same]) {
        g_strv_builder_addv(joined, (const char **)carried);
        g_strv_builder_add(joined, "");
    }
    g_strv_builder_addv(joined, (const char **)options);
    store->options = g_strv_builder_end(joined);
    return TENON_OK;
}

TenonStatus model_options_apply(Graph *graph)
{
    g_auto(GStrv) lists = g_steal_pointer(&graph->store->options);

    for (char **start = lists, **end = lists; start && *start; start = *end ? ++end : end) {
        while (*end && **end)
            end++;

        g_autofree const char **list = g_new0(const char *, end - start + 1);

        memcpy(list, start, (size_t)(end - start) * sizeof *start);
        TENON_TRY(options_check(list, tenon_option_keys(TENON_SCOPE_MODEL)));
        TENON_TRY(profile_apply(graph, list));
    }
    return TENON_OK;
}

void model_options_show(Graph *source)
{
    g_autoptr(GString) lines = g_string_new(NULL);

    for (char **option = source->store->options; option && *option; option++) {
        int length = (int)strcspn(*option, "\n");

        g_string_append_printf(lines, "\n%.*s%s", length, *option, (*option)[length] ? "..." : "");
    }
    if (lines->len > 0)
        graph_set_entry(&source->pub, false, "options", lines->str + 1);
}
