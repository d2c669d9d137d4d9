/* A folder with a file for each operand of a run. */
#include "dump.h"

#include "files.h"
#include "inputs.h"

#define INDEX_NAME "index.json"

/* With a number and a suffix, this stays well below any file system's limit. */
#define MAX_STEM_BYTES 200

typedef struct {
    Files *files;
    const Exposed *exposed;
    const char *folder;
    json_t *index;
    GHashTable *stems; /* those in use, in lower case, since some file systems ignore case */
    GHashTable *names; /* an operand of the compiled graph to the first name that it goes by */
} Dump;

/* As ONNX Runtime names its dumps: all but letters and digits become '_'. */
static char *stem_of(const char *name)
{
    return g_strcanon(g_strndup(name, MAX_STEM_BYTES), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS,
                      '_');
}

/* No other stem has a '-'. */
static char *claim_stem(Dump *dump, const char *name)
{
    g_autofree char *stem = stem_of(name);
    char *key = g_ascii_strdown(stem, -1);
    guint n_claims = GPOINTER_TO_UINT(g_hash_table_lookup(dump->stems, key)) + 1;

    g_hash_table_insert(dump->stems, key, GUINT_TO_POINTER(n_claims));
    return n_claims == 1 ? g_steal_pointer(&stem) : g_strdup_printf("%s-%u", stem, n_claims);
}

static TenonStatus write_as(Dump *dump, const char *file, const char *name, const TenonValue *value)
{
    g_autofree char *path = g_build_filename(dump->folder, file, NULL);

    TENON_TRY(files_add_value(dump->files, path, name, value));
    json_object_set_new(dump->index, name, json_string(file));
    return TENON_OK;
}

static TenonStatus write_operand(Dump *dump, const char *raw_name, const TenonValue *value)
{
    g_autofree char *name = g_utf8_make_valid(raw_name, -1);
    g_autofree char *known = g_strdup(text_in(dump->index, name));

    if (*known)
        return write_as(dump, known, name, value);

    g_autofree char *stem = claim_stem(dump, raw_name);
    g_autofree char *npy = g_strconcat(stem, ".npy", NULL), *pb = g_strconcat(stem, ".pb", NULL);
    TenonStatus status = write_as(dump, npy, name, value);

    return status == TENON_UNSUPPORTED_TYPE ? write_as(dump, pb, name, value) : status;
}

/* Two subgraphs may use one name, and one may use the model's: the later ones get "#2", "#3"... */
static const char *name_inner_operand(Dump *dump, const TenonOperand *operand)
{
    char *name = g_strdup(operand->name);

    for (int n = 2;
         json_object_get(dump->index, name) || g_hash_table_contains(dump->exposed->indices, name);
         n++) {
        g_free(name);
        name = g_strdup_printf("%s#%d", operand->name, n);
    }
    g_hash_table_insert(dump->names, (gpointer)operand, name);
    return name;
}

static TenonStatus write_results(void *context, const TenonEvent *event)
{
    Dump *dump = context;
    const TenonNode *node = event->call->node;

    for (size_t i = 0; i < node->n_outputs; i++) {
        const TenonOperand *operand = node->outputs[i];
        const char *name = operand ? g_hash_table_lookup(dump->names, operand) : NULL;

        if (!name && operand && *operand->name && event->depth > 0)
            name = name_inner_operand(dump, operand);
        if (name)
            TENON_TRY(write_operand(dump, name, tenon_output(event->call, i)));
    }
    return TENON_OK;
}

static TenonStatus write_all(Dump *dump, const GPtrArray *inputs, int n_runs)
{
    const Exposed *exposed = dump->exposed;
    const TenonGraph *graph = tenon_model_graph(exposed->model);

    for (size_t i = 0; i < graph->n_inputs; i++)
        if (inputs->pdata[i])
            TENON_TRY(write_operand(dump, graph->inputs[i]->name, inputs->pdata[i]));
    for (size_t i = 0; i < graph->n_outputs; i++) {
        const char *name = tenon_model_output_name(exposed->model, i);

        if (!g_hash_table_contains(dump->names, graph->outputs[i]))
            g_hash_table_insert(dump->names, graph->outputs[i], g_strdup(name));
    }
    TENON_TRY(tenon_session_set_observer(exposed->session, write_results, dump));

    TenonStatus status = cli_run(exposed->session, n_runs);

    TENON_TRY(tenon_session_set_observer(exposed->session, NULL, NULL));
    TENON_TRY(status);

    /* No node runs for what was folded, computed in the plan, or merged with a twin. */
    for (size_t i = 0; i < graph->n_outputs; i++) {
        const char *name = tenon_model_output_name(exposed->model, i);

        if (n_runs > 1 || !json_object_get(dump->index, name))
            TENON_TRY(write_operand(dump, name, tenon_session_output(exposed->session, i)));
    }
    return TENON_OK;
}

TenonStatus dump_runs(const Cli *cli, const Exposed *exposed, const GPtrArray *inputs, int n_runs,
                      const char *folder)
{
    g_autoptr(json_t) index = json_object();
    g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree char *path = g_build_filename(folder, INDEX_NAME, NULL);
    g_auto(Files) files = files_new(cli);
    TenonStatus status =
        write_all(&(Dump){&files, exposed, folder, index, stems, names}, inputs, n_runs);

    TENON_TRY(files_add_json(&files, path, index));
    TENON_TRY(files_write(&files));
    return status;
}

/* @owners maps a stem to the operand that has it, or to NULL if several do. */
static void note_stems(GHashTable *owners, size_t n_operands, TenonOperand *const *operands)
{
    for (size_t i = 0; i < n_operands; i++) {
        char *stem = operands[i] ? stem_of(operands[i]->name) : NULL;

        if (stem)
            g_hash_table_insert(owners, stem,
                                g_hash_table_contains(owners, stem) ? NULL : operands[i]);
    }
}

static json_t *guess_index(const char *folder, const TenonGraph *graph)
{
    static const char *const suffixes[] = {".tensorproto", ".pb", ".npy"};
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *index = json_object();
    GHashTableIter next;
    gpointer stem, owner;

    note_stems(owners, graph->n_inputs, graph->inputs);
    for (size_t at = 0; at < graph->n_nodes; at++)
        note_stems(owners, graph->nodes[at]->n_outputs, graph->nodes[at]->outputs);
    for (g_hash_table_iter_init(&next, owners); g_hash_table_iter_next(&next, &stem, &owner);) {
        for (size_t i = 0; owner && i < G_N_ELEMENTS(suffixes); i++) {
            g_autofree char *file = g_strconcat(stem, suffixes[i], NULL);
            g_autofree char *path = g_build_filename(folder, file, NULL);

            if (g_file_test(path, G_FILE_TEST_EXISTS))
                json_object_set_new(index, ((TenonOperand *)owner)->name, json_string(file));
        }
    }
    return index;
}

static json_t *load_index(const char *path, json_error_t *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL)) {
        g_strlcpy(error->text, "it cannot be read", sizeof error->text);
        return NULL;
    }
    return json_loads(
        text + (g_str_has_prefix(text, byte_order_mark) ? strlen(byte_order_mark) : 0), 0, error);
}

TenonStatus dump_read_index(const Cli *cli, const char *folder, const TenonGraph *graph,
                            json_t **out_index)
{
    g_autofree char *path = g_build_filename(folder, INDEX_NAME, NULL);
    json_error_t error;

    *out_index = g_file_test(path, G_FILE_TEST_EXISTS) ? load_index(path, &error)
                                                       : guess_index(folder, graph);
    if (!json_is_object(*out_index))
        return tenon_fail(cli->runtime, TENON_UNKNOWN_FORMAT, "%s: %s", path,
                          *out_index ? "it must map names to files" : error.text);
    return TENON_OK;
}

TenonStatus dump_read(const Cli *cli, const char *folder, const json_t *index,
                      const TenonOperand *operand, TenonValue **out_value)
{
    g_autofree char *path = g_build_filename(folder, text_in(index, operand->name), NULL);

    *out_value = NULL;
    return *text_in(index, operand->name) ? value_read(cli, path, operand->type, out_value)
                                          : TENON_OK;
}
