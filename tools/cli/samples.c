/* A folder of samples: one input file a sample, or one folder a sample. */
#include "samples.h"

#include <unistd.h>

#include "inputs.h"

/* How many lines of progress go to a log, where none can be overwritten. */
enum { N_LOGGED_STEPS = 4 };

static gint compare_paths(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* What @path holds, but for hidden files, with 9 before 10. */
static TenonStatus list_folder(const Cli *cli, const char *path, GPtrArray **out_paths)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &error);

    *out_paths = g_ptr_array_new_with_free_func(g_free);
    if (!folder)
        return tenon_fail(cli->runtime,
                          error->code == G_FILE_ERROR_NOENT ? TENON_FILE_NOT_FOUND
                                                            : TENON_FILE_ERROR,
                          "%s", error->message);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (*name != '.')
            g_ptr_array_add(*out_paths, g_build_filename(path, name, NULL));
    g_ptr_array_sort(*out_paths, compare_paths);
    if ((*out_paths)->len == 0)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT, "the folder %s is empty", path);
    return TENON_OK;
}

TenonStatus sample_folder_open(const Cli *cli, const char *path, const TenonGraph *graph,
                               SampleFolder *folder)
{
    *folder = (SampleFolder){cli, graph, .values = values_new()};
    if (graph->n_inputs == 0)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT, "the model has no input for samples");
    return list_folder(cli, path, &folder->paths);
}

void sample_folder_clear(SampleFolder *folder)
{
    g_clear_pointer(&folder->paths, g_ptr_array_unref);
    g_clear_pointer(&folder->values, g_ptr_array_unref);
}

static TenonStatus read_input(const SampleFolder *folder, const char *path, size_t index)
{
    const TenonOperand *input = folder->graph->inputs[index];
    TenonValue **value = (TenonValue **)&folder->values->pdata[index];

    if (*value)
        return tenon_fail(input, TENON_INVALID_ARGUMENT, "%s is a second file for input '%s'", path,
                          input->name);
    TENON_TRY(value_read(folder->cli, path, input->type, value));
    return cli_context(folder->cli, value_fit(folder->cli, input->type, value), path);
}

/* The input that a file NAME.* or input_N.* is for, or n_inputs. */
static size_t find_input(const TenonGraph *graph, const char *path)
{
    g_autofree char *stem = g_path_get_basename(path);
    guint64 index = graph->n_inputs;

    if (strchr(stem, '.'))
        *strrchr(stem, '.') = '\0';
    for (size_t i = 0; i < graph->n_inputs; i++)
        if (strcmp(graph->inputs[i]->name, stem) == 0)
            return i;
    if (g_str_has_prefix(stem, "input_"))
        g_ascii_string_to_unsigned(stem + strlen("input_"), 10, 0, graph->n_inputs, &index, NULL);
    return index;
}

/* Other files, such as a label or an expected output, may lie beside the inputs. */
static TenonStatus read_inputs(const SampleFolder *folder, const char *path)
{
    const TenonGraph *graph = folder->graph;
    g_autoptr(GPtrArray) files = NULL;
    size_t n_read = 0;

    TENON_TRY(list_folder(folder->cli, path, &files));
    for (guint i = 0; i < files->len; i++) {
        size_t index = find_input(graph, files->pdata[i]);

        if (index < graph->n_inputs || (files->len == 1 && graph->n_inputs == 1)) {
            TENON_TRY(read_input(folder, files->pdata[i], index % graph->n_inputs));
            n_read++;
        }
    }
    if (n_read == 0)
        return tenon_fail(graph, TENON_INVALID_ARGUMENT,
                          "the folder %s is one sample, so its files must be named after the "
                          "inputs, like %s.npy or input_0.npy",
                          path, graph->inputs[0]->name);
    return TENON_OK;
}

static void show_progress(const SampleFolder *folder, size_t n_done)
{
    size_t n_all = folder->n_wanted;

    if (isatty(STDERR_FILENO))
        fprintf(stderr, "%s %zu/%zu%c", folder->activity, n_done, n_all,
                n_done == n_all ? '\n' : '\r');
    else if (n_done > 0 && n_done * N_LOGGED_STEPS / n_all > (n_done - 1) * N_LOGGED_STEPS / n_all)
        fprintf(stderr, "%s %zu/%zu\n", folder->activity, n_done, n_all);
}

static TenonStatus read_sample(void *context, size_t index, const TenonValue **out_inputs)
{
    SampleFolder *folder = context;

    folder->running = NULL;
    show_progress(folder, index);
    if (index == folder->n_wanted)
        return TENON_DECLINED;

    const char *path = folder->paths->pdata[index];

    g_ptr_array_set_size(folder->values, 0);
    g_ptr_array_set_size(folder->values, (gint)folder->graph->n_inputs);
    TENON_TRY(g_file_test(path, G_FILE_TEST_IS_DIR) ? read_inputs(folder, path)
                                                    : read_input(folder, path, 0));
    for (guint i = 0; i < folder->values->len; i++)
        out_inputs[i] = folder->values->pdata[i];
    folder->running = path;
    return TENON_OK;
}

TenonSamples sample_folder_pass(SampleFolder *folder, const char *activity, size_t n_most)
{
    folder->activity = activity;
    folder->n_wanted = MIN(folder->paths->len, n_most);
    return (TenonSamples){TENON_SAMPLES_INIT, .read = read_sample, .context = folder,
                          .session_options = option_list(folder->cli->session_options)};
}

TenonStatus sample_folder_blame(const SampleFolder *folder, TenonStatus status)
{
    return folder->running ? cli_context(folder->cli, status, folder->running) : status;
}
