/* Makes saved options stand alone: a file that a transform reads is replaced by its text. */
#include "model.h"
#include "runtime.h"

static TenonStatus embed_file(const TenonTransform *transform, char **word)
{
    g_auto(GStrv) pairs = g_strsplit(transform->files ? transform->files : "", "|", -1);

    for (char **pair = pairs; *pair; pair++) {
        size_t length = strcspn(*pair, "=") + 1;
        g_autoptr(GError) error = NULL;
        g_autofree char *text = NULL;

        if (strncmp(*word, *pair, length) != 0 || !strchr(*pair, '='))
            continue;
        if (!g_file_get_contents(*word + length, &text, NULL, &error))
            return fail(TENON_FILE_ERROR, "transform '%s': %s", transform->name, error->message);
        g_free(*word);
        *word = g_strconcat(*pair + length, "=", text, NULL);
    }
    return TENON_OK;
}

static TenonStatus embed_files(Registry *registry, char **option)
{
    g_auto(GStrv) words = NULL;
    bool has_changed = false;

    if (!g_str_has_prefix(*option, "transform=") ||
        !g_shell_parse_argv(strchr(*option, '=') + 1, NULL, &words, NULL))
        return TENON_OK;

    g_autoptr(GPtrArray) transforms = registry_transforms(registry, words[0]);
    g_autoptr(GString) embedded = g_string_new("transform=");

    g_string_append(embedded, words[0]);
    for (char **word = words + 1; *word && transforms->len > 0; word++) {
        g_autofree char *before = g_strdup(*word);

        TENON_TRY(embed_file(transforms->pdata[0], word));

        g_autofree char *quoted = g_shell_quote(*word);

        has_changed |= strcmp(before, *word) != 0;
        g_string_append_printf(embedded, " %s", quoted);
    }
    if (has_changed) {
        g_free(*option);
        *option = g_strdup(embedded->str);
    }
    return TENON_OK;
}

TenonStatus options_embed_files(const Store *store, GStrv *out_options)
{
    *out_options = store->options ? g_strdupv(store->options) : g_new0(char *, 1);
    for (char **option = *out_options; *option; option++)
        TENON_TRY(embed_files(store->runtime->registry, option));
    return TENON_OK;
}
