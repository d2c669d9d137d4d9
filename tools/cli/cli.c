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

TenonStatus cli_open(const Cli *cli, const char *path, TenonModel **out_model,
                     TenonSession **out_session)
{
    TENON_TRY(tenon_model_load(cli->runtime, path, option_list(cli->model_options), out_model));
    return tenon_session_new(*out_model, option_list(cli->session_options), out_session);
}

GPtrArray *values_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)tenon_value_free);
}
