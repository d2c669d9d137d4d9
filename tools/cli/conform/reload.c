/* The check of packs: a trial is saved as a case whose model is an engine, and run by a new
 * `tenon conform`. A child of fork() would not do, since it has the plugin at the same address. */
#include <ftw.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "conform/checks.h"
#include "files.h"

static TenonStatus write_values(const Loaded *loaded, const char *folder, const char *stem,
                                const GPtrArray *values, size_t n_each)
{
    g_auto(Files) files = files_new(loaded->trial->cli);

    for (guint at = 0; at < values->len; at++) {
        g_autofree char *path = g_strdup_printf("%s/test_data_set_%zu/%s_%zu.pb", folder,
                                                at / n_each, stem, at % n_each);

        TENON_TRY(files_add_value(&files, path, "", values->pdata[at]));
    }
    return files_write(&files);
}

/* Declines a trial whose values a case cannot hold. */
static TenonStatus write_case(const Trial *trial, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "model.tenon", NULL);
    g_autoptr(GPtrArray) outputs = values_new();
    g_auto(Loaded) loaded = {0};

    /* Without probes, whose packs would be the program's and not the plugin's. */
    TENON_TRY(trial_load(trial, trial->cli->runtime, NULL, &loaded));
    TENON_TRY(loaded_run(&loaded, NULL, outputs));

    const TenonGraph *graph = tenon_model_graph(loaded.model);
    TenonStatus status = write_values(&loaded, folder, "input", loaded.inputs, graph->n_inputs);

    if (status == TENON_OK)
        status = write_values(&loaded, folder, "output", outputs, graph->n_outputs);
    if (status != TENON_OK)
        return status == TENON_FILE_ERROR ? status : TENON_DECLINED;
    return tenon_model_save(loaded.model, path, NULL);
}

static void add_settings(GStrvBuilder *words, const char *prefix, const char *const *settings)
{
    for (; *settings; settings++) {
        g_autofree char *word = g_strconcat("--set=", prefix, *settings, NULL);

        g_strv_builder_add(words, word);
    }
}

/* The check's time limit then holds for the new process too. */
static void end_with_parent(G_GNUC_UNUSED gpointer context)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static TenonStatus run_case_anew(const Cli *cli, const char *folder)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL), *report = NULL;
    g_autoptr(GError) error = NULL;
    int ending;

    g_strv_builder_add_many(words, program ? program : "/proc/self/exe", "conform", "--rtol=0",
                            "--atol=0", folder, NULL);
    add_settings(words, "plugin=", (const char *const *)cli->plugins);
    add_settings(words, "", option_list(cli->runtime_options));
    add_settings(words, "", option_list(cli->session_options));

    g_auto(GStrv) command = g_strv_builder_end(words);

    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_STDERR_TO_DEV_NULL, end_with_parent, NULL,
                      &report, NULL, &ending, &error))
        return tenon_fail(cli->runtime, TENON_FILE_ERROR, "%s", error->message);
    if (ending == 0)
        return TENON_OK;

    const char *line = strstr(report, folder), *cause = line ? strchr(line, ' ') : NULL;

    cause = cause ? cause + 1 : "it crashed";
    return tenon_fail(cli->runtime, TENON_PLUGIN_ERROR,
                      "does a pack hold a pointer? With the packs saved and loaded in a new "
                      "process: %.*s",
                      (int)strcspn(cause, "\n"), cause);
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

TenonStatus reload_packs(const Trial *trial)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("tenon-XXXXXX", &error);

    if (!folder)
        return tenon_fail(trial->runtime, TENON_FILE_ERROR, "%s", error->message);

    TenonStatus status = write_case(trial, folder);

    if (status == TENON_OK)
        status = run_case_anew(trial->cli, folder);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    return status;
}
