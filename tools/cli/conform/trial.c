/* Finding cases, and running them and samples.
 *
 * A case is a folder with a model.* and folders test_data_set_K, which hold input_I.pb and
 * output_I.pb. Its data sets run in order on one session. */
#include "conform/trial.h"

#include <fnmatch.h>

#include "inputs.h"

/* Folders of cases are searched this deep, which also ends a loop of symbolic links. */
#define MAX_DEPTH 8

static gint compare_names(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* The paths in @folder whose names match, with 10 sorted after 9. */
static GPtrArray *list_folder(const char *folder, const char *pattern)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (fnmatch(pattern, name, FNM_EXTMATCH | FNM_PERIOD) == 0)
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, compare_names);
    return paths;
}

#define MODELS "model.!(bin|data|onnx_data|*.*)"
#define DATA_SETS "test_data_set_+([0-9])"

static void find_within(const char *folder, int depth, GPtrArray *cases)
{
    g_autoptr(GPtrArray) marks = list_folder(folder, "@(" MODELS "|" DATA_SETS ")");
    g_autoptr(GPtrArray) entries = list_folder(folder, "*");

    if (marks->len > 0)
        g_ptr_array_add(cases, g_strdup(folder));
    for (guint i = 0; marks->len == 0 && depth < MAX_DEPTH && i < entries->len; i++)
        find_within(entries->pdata[i], depth + 1, cases);
}

void cases_find(const char *folder, GPtrArray *cases)
{
    find_within(folder, 0, cases);
}

/* A data set may leave out the model's own state. */
static bool has_numbered(const char *folder, const char *stem, size_t index)
{
    g_autofree char *path = g_strdup_printf("%s/%s_%zu.pb", folder, stem, index);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static TenonStatus read_numbered(const Cli *cli, const char *folder, const char *stem, size_t index,
                                 const TenonValue *type, TenonValue **out_value)
{
    g_autofree char *path = g_strdup_printf("%s/%s_%zu.pb", folder, stem, index);

    return value_read(cli, path, type, out_value);
}

static TenonStatus read_inputs(Loaded *loaded)
{
    const TenonGraph *graph = tenon_model_graph(loaded->model);
    const Sample *sample = loaded->trial->sample;
    TenonValue *value;

    for (size_t i = 0; sample && i < sample->n_inputs; i++) {
        if (!sample->inputs[i] || sample->is_constant[i])
            continue;
        TENON_TRY(tenon_value_new(graph, sample->inputs[i], &value));
        g_ptr_array_add(loaded->inputs, value);
    }
    for (size_t i = 0; !sample && i < loaded->data_sets->len * graph->n_inputs; i++) {
        const char *folder = loaded->data_sets->pdata[i / graph->n_inputs];
        size_t at = i % graph->n_inputs;

        value = NULL;
        if (!tenon_operand_next_state(graph->inputs[at]) || has_numbered(folder, "input", at))
            TENON_TRY(read_numbered(loaded->trial->cli, folder, "input", at,
                                    graph->inputs[at]->type, &value));
        g_ptr_array_add(loaded->inputs, value);
    }
    return TENON_OK;
}

static TenonStatus load_case(Loaded *loaded, TenonRuntime *runtime, TenonGraph **out_graph)
{
    g_autoptr(GPtrArray) models = list_folder(loaded->trial->folder, MODELS);

    loaded->data_sets = list_folder(loaded->trial->folder, DATA_SETS);
    if (models->len != 1 || loaded->data_sets->len == 0)
        return tenon_fail(runtime, TENON_INVALID_ARGUMENT,
                          "a case needs one model.* and a test_data_set_0, but has %u and %u",
                          models->len, loaded->data_sets->len);
    return tenon_graph_load(runtime, models->pdata[0],
                            option_list(loaded->trial->cli->model_options), out_graph);
}

TenonStatus trial_load(const Trial *trial, TenonRuntime *runtime, const char *option,
                       Loaded *out_loaded)
{
    g_autoptr(GPtrArray) options = g_ptr_array_new();
    g_autoptr(TenonGraph) graph = NULL;

    *out_loaded = (Loaded){trial, .inputs = values_new()};
    if (trial->sample)
        graph = sample_graph(trial->sample, runtime);
    else
        TENON_TRY(load_case(out_loaded, runtime, &graph));

    for (const char *const *own = option_list(trial->cli->model_options); *own; own++)
        if (!trial->sample || g_str_has_prefix(*own, "rewrites="))
            g_ptr_array_add(options, (gpointer)*own);
    g_ptr_array_add(options, (gpointer)option);
    g_ptr_array_add(options, NULL);
    TENON_TRY(tenon_model_compile(graph, option_list(options), &out_loaded->model));
    return read_inputs(out_loaded);
}

void loaded_clear(Loaded *loaded)
{
    tenon_model_free(loaded->model);
    g_clear_pointer(&loaded->data_sets, g_ptr_array_unref);
    g_clear_pointer(&loaded->inputs, g_ptr_array_unref);
}

static TenonStatus in_data_set(const Loaded *loaded, size_t index, TenonStatus status)
{
    if (!loaded->data_sets)
        return status;
    return cli_context(loaded->trial->cli, status,
                       strrchr(loaded->data_sets->pdata[index], '/') + 1);
}

static TenonStatus run_data_set(const Loaded *loaded, TenonSession *session, size_t index,
                                GPtrArray *outputs)
{
    const TenonGraph *graph = tenon_model_graph(loaded->model);
    TenonValue *copy;

    TENON_TRY(tenon_session_reset_state(session, NULL));
    for (size_t i = 0; i < graph->n_inputs; i++) {
        const TenonValue *value = loaded->inputs->pdata[index * graph->n_inputs + i];

        if (value)
            TENON_TRY(tenon_session_bind(session, graph->inputs[i]->name, value));
    }
    TENON_TRY(tenon_session_run(session));
    for (size_t i = 0; i < graph->n_outputs; i++) {
        TENON_TRY(tenon_value_new(graph, tenon_session_output(session, i), &copy));
        g_ptr_array_add(outputs, copy);
    }
    return TENON_OK;
}

TenonStatus loaded_run(const Loaded *loaded, TenonSession *session, GPtrArray *outputs)
{
    /* The operators that a node expands to are not probed, so only the session can limit them. */
    const char *limit = probing.limits_outputs ? "memory_limit=256M" : NULL;
    /* Probes copy buffers as if nothing were laid over or inside anything else. */
    const char *const *options = probing.guards || probing.captured
                                     ? (const char *[]){"reuse=none", limit, NULL}
                                     : option_list(loaded->trial->cli->session_options);
    g_autoptr(TenonSession) own = NULL;

    if (!session)
        TENON_TRY(tenon_session_new(loaded->model, options, &own));
    for (size_t i = 0; i < (loaded->data_sets ? loaded->data_sets->len : 1); i++)
        TENON_TRY(in_data_set(loaded, i, run_data_set(loaded, own ? own : session, i, outputs)));
    return TENON_OK;
}

static bool is_state_output(const TenonGraph *graph, size_t index)
{
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (tenon_operand_next_state(graph->inputs[i]) == graph->outputs[index])
            return true;
    return false;
}

TenonStatus loaded_compare(const Loaded *loaded, const GPtrArray *actual, const GPtrArray *expected,
                           Tolerance tolerance)
{
    const Cli *cli = loaded->trial->cli;
    const TenonGraph *graph = tenon_model_graph(loaded->model);
    size_t n_outputs = graph->n_outputs;

    for (guint at = 0; at < actual->len; at++) {
        size_t data_set = at / n_outputs, i = at % n_outputs;
        g_autofree char *label =
            g_strdup_printf("output %zu '%s'", i, tenon_model_output_name(loaded->model, i));
        g_autoptr(TenonValue) stored = NULL;

        if (!expected && is_state_output(graph, i) &&
            !has_numbered(loaded->data_sets->pdata[data_set], "output", i))
            continue;
        if (!expected)
            TENON_TRY(read_numbered(cli, loaded->data_sets->pdata[data_set], "output", i,
                                    actual->pdata[at], &stored));

        TenonStatus status = values_compare(cli, actual->pdata[at],
                                            expected ? expected->pdata[at] : stored, tolerance);

        TENON_TRY(in_data_set(loaded, data_set, cli_context(cli, status, label)));
    }
    return TENON_OK;
}
