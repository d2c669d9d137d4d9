/* The model option `transform`: its words, and the files that they name. */
#include "model.h"
#include "runtime.h"

/* The name and the options in the value of a `transform` option. */
static TenonStatus split_words(const char *command, GStrv *out_words)
{
    g_autoptr(GError) error = NULL;

    if (!g_shell_parse_argv(command, NULL, out_words, &error))
        return fail(TENON_INVALID_ARGUMENT, "transform '%s' is not like NAME KEY=VALUE...: %s",
                    command, error->message);
    return TENON_OK;
}

/* Quotes only the words that need it. */
static char *join_words(const char *start, char *const *words)
{
    GString *text = g_string_new(start);

    for (char *const *word = words; *word; word++) {
        g_autofree char *quoted = g_shell_quote(*word);
        bool is_plain = **word && !strpbrk(*word, " \t\n'\"\\#");

        g_string_append_printf(text, "%s%s", word == words ? "" : " ", is_plain ? *word : quoted);
    }
    return g_string_free(text, FALSE);
}

static TenonStatus read_text(const char *path, char **out_text)
{
    g_autoptr(GError) error = NULL;
    gsize n_bytes;

    if (!g_file_get_contents(path, out_text, &n_bytes, &error))
        return fail(error->code == G_FILE_ERROR_NOENT ? TENON_FILE_NOT_FOUND : TENON_FILE_ERROR,
                    "%s", error->message);
    if (strlen(*out_text) != n_bytes)
        return fail(TENON_INVALID_ARGUMENT, "%s is not UTF-8 text", path);
    return TENON_OK;
}

/* If @word, an option of transform @name, names a file: the key that takes its text instead. */
static char *text_key_for(const Store *store, const char *name, const char *word)
{
    g_autoptr(GPtrArray) transforms = registry_transforms(store->runtime->registry, name);
    const TenonTransform *transform = transforms->len > 0 ? transforms->pdata[0] : NULL;
    g_auto(GStrv) pairs =
        g_strsplit(transform && transform->files ? transform->files : "", "|", -1);

    for (char **pair = pairs; *pair; pair++) {
        size_t length = strcspn(*pair, "=") + 1;

        if (strchr(*pair, '=') && strncmp(word, *pair, length) == 0)
            return g_strdup(*pair + length);
    }
    return NULL;
}

TenonStatus transform_option_embed_files(const Store *store, char **option)
{
    g_auto(GStrv) words = NULL;
    const char *command = tenon_option((const char *[]){*option, NULL}, "transform", 0);

    if (!command)
        return TENON_OK;
    TENON_TRY(split_words(command, &words));
    for (char **word = words + 1; *word; word++) {
        g_autofree char *key = text_key_for(store, words[0], *word), *text = NULL;

        if (!key)
            continue;
        TENON_TRY(error_in(read_text(strchr(*word, '=') + 1, &text), "transform '%s'", words[0]));
        g_free(*word);
        *word = g_strconcat(key, "=", text, NULL);
        g_free(*option);
        *option = join_words("transform=", words);
    }
    return TENON_OK;
}

TenonStatus transform_option_apply(Graph *graph, const char *command)
{
    g_auto(GStrv) words = NULL;

    TENON_TRY(split_words(command, &words));
    for (char **word = words + 1; *word; word++) {
        g_autofree char *key = text_key_for(graph->store, words[0], *word);

        /* The host's files are embedded by now, so this is the word of a forged engine. */
        if (key)
            return fail(TENON_CORRUPT_ENGINE, "an engine may not name a file to read: '%s'", *word);
    }
    return graph_transform(&graph->pub, words[0], (const char *const *)words + 1);
}
