/* `tenon save`: writes a model as the options cut, shape and transform it. */
#include "cli.h"

static char *path, **settings;

static const GOptionEntry options[] = {
    {"to", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The file to write; its suffix picks the format",
     "FILE"},
    {"save-set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings,
     "Set an option of the format, such as external_data=on", "KEY=VALUE"},
    {NULL},
};

static TenonStatus save(const Cli *cli)
{
    g_autoptr(TenonGraph) source = NULL;
    g_autoptr(TenonGraph) profile = NULL;

    TENON_TRY(cli_load_graph(cli, cli->operands[0], &source));
    TENON_TRY(tenon_graph_profile(source, option_list(cli->model_options), &profile));
    return tenon_graph_save(profile, path, (const char *const *)settings);
}

static int save_main(const Cli *cli)
{
    return path ? cli_exit(save(cli)) : cli_usage_error("save needs -o FILE");
}

const Command save_command = {
    .name = "save",
    .operands = "MODEL",
    .summary = "Write a model with the model options applied",
    .min_operands = 1,
    .max_operands = 1,
    .reach = READS_MODEL,
    .options = options,
    .main = save_main,
};
