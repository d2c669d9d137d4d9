/* The models that the tests have run, each in a folder with its inputs. */
#include <tenon/ext/value_codec.h>

#include "fuzz.h"

static gint compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The folder whose name, a digest and the model's suffix, is the first from @key on. */
static char *find_folder(const uint8_t *key)
{
    static GPtrArray *names;
    g_autofree char *runs = fuzz_seed_path("runs");
    g_autofree char *digits = g_strdup_printf("%02x%02x%02x", key[0], key[1], key[2]);
    size_t first = 0;

    if (!names) {
        g_autoptr(GDir) dir = g_dir_open(runs, 0, NULL);

        names = g_ptr_array_new();
        for (const char *name; (name = g_dir_read_name(dir));)
            g_ptr_array_add(names, g_strdup(name));
        g_ptr_array_sort(names, compare_names);
    }
    for (size_t last = names->len - 1; first < last;) {
        size_t middle = (first + last) / 2;

        if (strcmp(names->pdata[middle], digits) < 0)
            first = middle + 1;
        else
            last = middle;
    }
    return g_build_filename(runs, names->pdata[first], NULL);
}

/* Each input's name to its value in the run, or to a made-up one. */
static GHashTable *read_feeds(const TenonGraph *graph, const char *folder)
{
    const TenonValueCodec *codec = tenon_runtime_extension(fuzz_runtime(), TENON_ONNX_VALUE_CODEC);
    GHashTable *feeds =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tenon_value_free);

    for (size_t i = 0; i < graph->n_inputs; i++) {
        g_autofree char *path = g_strdup_printf("%s/input_%zu.pb", folder, i), *bytes = NULL;
        const TenonOperand *input = graph->inputs[i];
        TenonValue *value;
        size_t n_bytes;

        if (!g_file_get_contents(path, &bytes, &n_bytes, NULL) ||
            !fuzz_check(codec->read(graph, bytes, n_bytes, input->type, &value)))
            value = fuzz_value_like(input->type);
        g_hash_table_insert(feeds, g_strdup(input->name), value);
    }
    return feeds;
}

TenonGraph *fuzz_load_run(const uint8_t *key, GHashTable **out_feeds)
{
    g_autofree char *folder = find_folder(key);
    g_autofree char *path = g_strconcat(folder, "/model", strrchr(folder, '.'), NULL);
    g_autoptr(TenonGraph) graph = NULL;

    if (g_getenv("TENON_SHOW"))
        g_printerr("%s\n", path);
    if (!fuzz_check(tenon_graph_load(fuzz_runtime(), path, NULL, &graph)) ||
        !fuzz_check(tenon_graph_infer(graph, NULL)))
        return NULL;
    *out_feeds = read_feeds(graph, folder);
    return g_steal_pointer(&graph);
}
