/* Writing the files that commands produce: all of them whole, or none. */
#include "files.h"

#include "inputs.h"
#include "npy.h"

Files files_new(const Cli *cli)
{
    return (Files){
        cli, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref)};
}

void files_clear(Files *files)
{
    g_hash_table_unref(files->contents);
}

/* Takes over @holder, which holds the @bytes. */
static void add_held(Files *files, const char *path, const void *bytes, size_t n_bytes,
                     GDestroyNotify free_holder, void *holder)
{
    g_hash_table_insert(files->contents, g_strdup(path),
                        g_bytes_new_with_free_func(bytes, n_bytes, free_holder, holder));
}

void files_add(Files *files, const char *path, const void *bytes, size_t n_bytes)
{
    g_hash_table_insert(files->contents, g_strdup(path), g_bytes_new(bytes, n_bytes));
}

TenonStatus files_add_json(Files *files, const char *path, const json_t *json)
{
    char *text = json_dumps(json, JSON_INDENT(1) | JSON_ENSURE_ASCII);

    if (!text)
        return tenon_fail(files->cli->runtime, TENON_OUT_OF_MEMORY, "there is no memory for %s",
                          path);
    add_held(files, path, text, strlen(text), free, text);
    return TENON_OK;
}

TenonStatus files_add_value(Files *files, const char *path, const char *name,
                            const TenonValue *value)
{
    const Cli *cli = files->cli;
    g_autoptr(TenonValue) made = NULL;
    const TenonValueCodec *codec = NULL;

    if (g_str_has_suffix(path, ".pb"))
        TENON_TRY(find_pb_codec(cli, &codec));
    TENON_TRY(cli_context(
        cli, codec ? codec->write(cli->runtime, value, name, &made) : npy_write(cli, value, &made),
        path));

    TenonValue *bytes = g_steal_pointer(&made);

    add_held(files, path, bytes->data, bytes->n_elements, (GDestroyNotify)tenon_value_free, bytes);
    return TENON_OK;
}

TenonStatus files_add_graph(Files *files, const char *path, const TenonGraph *graph)
{
    void *bytes;
    size_t n_bytes;

    TENON_TRY(tenon_graph_save_memory(graph, strrchr(path, '.'), NULL, &bytes, &n_bytes));
    add_held(files, path, bytes, n_bytes, tenon_free, bytes);
    return TENON_OK;
}

TenonStatus files_write(const Files *files)
{
    guint n_files;
    g_autofree const char **paths =
        (const char **)g_hash_table_get_keys_as_array(files->contents, &n_files);
    g_autofree TenonString *contents = g_new(TenonString, n_files);

    for (guint i = 0; i < n_files; i++)
        contents[i].bytes =
            g_bytes_get_data(g_hash_table_lookup(files->contents, paths[i]), &contents[i].n_bytes);
    return tenon_files_write(n_files, paths, contents);
}

TenonStatus text_write(const char *path, const char *text)
{
    return tenon_files_write(1, &path, &(TenonString){text, strlen(text)});
}
