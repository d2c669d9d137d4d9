/* Reading the transforms' options: the calibration method, and layers by pattern. */
#include "low_precision/options.h"

#include "common/words.h"

TenonStatus method_read(const TenonGraph *graph, const char *const *options, Method *out_method)
{
    int kind;

    TENON_TRY(
        option_choose(graph, options, "method", "minmax|minmax-ema|percentile|entropy", &kind));

    const char *name = option_or(options, "method", NULL);
    const struct {
        const char *key, *method, *fallback;
        double least, most, *number;
    } parameters[] = {
        {"percentile", "percentile", "99.999", 50, 100, &out_method->percentile},
        {"decay", "minmax-ema", "0.99", 0, 1, &out_method->decay},
    };

    *out_method = (Method){(MethodKind)kind, .is_stated = name != NULL};
    g_strlcpy(out_method->text, name ? name : "minmax", sizeof out_method->text);
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        const char *key = parameters[i].key, *text = option_or(options, key, NULL);
        bool applies = g_strcmp0(name, parameters[i].method) == 0;
        char *end, digits[G_ASCII_DTOSTR_BUF_SIZE];
        double number = g_ascii_strtod(text ? text : parameters[i].fallback, &end);

        if (text && !applies)
            return tenon_fail(graph, TENON_INVALID_ARGUMENT, "%s is only for the method %s", key,
                              parameters[i].method);
        if (*end || end == text || !(number >= parameters[i].least && number <= parameters[i].most))
            return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                              "%s is '%s', but must be from %g to %g", key, text,
                              parameters[i].least, parameters[i].most);
        *parameters[i].number = number;
        if (applies)
            g_snprintf(out_method->text, sizeof out_method->text, "%s %s", name,
                       g_ascii_formatd(digits, sizeof digits, "%.12g", number));
    }
    return TENON_OK;
}

TenonStatus nodes_choose(const Walk *walk, const char *const *options, const char *keys,
                         Suits suits, GHashTable **out_chosen)
{
    *out_chosen = g_hash_table_new(NULL, NULL);
    for (; options && *options; options++) {
        g_auto(GStrv) parts = g_strsplit(*options, "=", 2);
        g_autoptr(GPtrArray) matches = g_ptr_array_new();
        int key = word_position(keys, parts[0]);
        bool has_effect = false;

        if (key < 0)
            continue;
        if (*parts[1])
            TENON_TRY(nodes_match(walk->graph, walk->nodes, parts[1], matches));
        FOR_EACH_IN (TenonNode, node, matches) {
            if (suits(node, key)) {
                g_hash_table_insert(*out_chosen, node, GINT_TO_POINTER(key + 1));
                has_effect = true;
            }
        }
        if (!has_effect)
            return tenon_fail(walk->graph, TENON_NOT_FOUND, "'%s' matches no layer%s", *options,
                              matches->len > 0 ? " that can have that precision" : "");
    }
    return TENON_OK;
}
