/* What the commands of the `tenon` program share. */
#include "cli.h"

int cli_exit(TenonStatus status)
{
    if (status == TENON_OK)
        return EXIT_SUCCESS;
    fflush(stdout);
    fprintf(stderr, "tenon: %s: %s\n", tenon_status_name(status), tenon_error_message());
    return EXIT_FAILURE;
}

int cli_usage_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "tenon: %s\nSee '%s --help'.\n", message, g_get_prgname());
    return EXIT_USAGE;
}

TenonStatus cli_context(const Cli *cli, TenonStatus status, const char *context)
{
    if (status == TENON_OK)
        return TENON_OK;
    return tenon_fail(cli->runtime, status, "%s: %s", context, tenon_error_message());
}

GPtrArray *options_with(const GPtrArray *options, char *const *further)
{
    GPtrArray *joined = g_ptr_array_new();

    for (const char *const *option = option_list(options); *option; option++)
        g_ptr_array_add(joined, (gpointer)*option);
    for (; further && *further; further++)
        g_ptr_array_add(joined, *further);
    g_ptr_array_add(joined, NULL);
    return joined;
}

bool setting_prefers(const char *setting, const TenonOperand *operand, const TenonOperand *rival)
{
    size_t length = strlen(operand->name);

    return g_str_has_prefix(setting, operand->name) && setting[length] == '=' &&
           (!rival || length > strlen(rival->name));
}

TenonStatus cli_run(TenonSession *session, int n_runs)
{
    for (int i = 0; i < n_runs; i++)
        TENON_TRY(tenon_session_run(session));
    return TENON_OK;
}

TenonStatus cli_load_graph(const Cli *cli, const char *path, TenonGraph **out_graph)
{
    TENON_TRY(tenon_graph_load(cli->runtime, path, option_list(cli->model_options), out_graph));
    for (char **import = cli->imports; import && *import; import++) {
        g_auto(GStrv) sides = g_strsplit(*import, "=", 2);
        g_autoptr(TenonGraph) part = NULL;

        TENON_TRY(tenon_graph_load(cli->runtime, sides[1], NULL, &part));
        TENON_TRY(tenon_graph_import(*out_graph, part, sides[0]));
    }
    return TENON_OK;
}

TenonStatus cli_load_model(const Cli *cli, const char *path, TenonModel **out_model)
{
    g_autoptr(TenonGraph) graph = NULL;

    TENON_TRY(cli_load_graph(cli, path, &graph));
    return tenon_model_compile(graph, option_list(cli->model_options), out_model);
}

TenonStatus cli_open(const Cli *cli, const char *path, TenonModel **out_model,
                     TenonSession **out_session)
{
    TENON_TRY(cli_load_model(cli, path, out_model));
    return tenon_session_new(*out_model, option_list(cli->session_options), out_session);
}

GPtrArray *values_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)tenon_value_free);
}
