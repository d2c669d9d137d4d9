/* `tenon weights`: lists the weights that can be refitted, or writes one to a file. */
#include "files.h"

static char *path;
static gboolean prints_json;

static const GOptionEntry options[] = {
    {"to", 'o', 0, G_OPTION_ARG_FILENAME, &path, "Write the weight NAME, as .npy or .pb", "FILE"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {NULL},
};

static void list(const TenonModel *model)
{
    json_t *entries = json_array();
    g_autoptr(json_t) report = json_pack("{so}", "weights", entries);
    const TenonOperand *weight;

    for (size_t i = 0; (weight = tenon_model_weight(model, i)); i++) {
        const char *type = tenon_graph_describe(tenon_model_graph(model), weight->type);

        if (prints_json)
            json_array_append_new(entries, json_pack("{so so}", "name", json_text(weight->name),
                                                     "type", json_text(type)));
        else
            print_line("%s: %s", weight->name, type);
    }
    if (prints_json)
        print_json(report);
}

static TenonStatus weights(const Cli *cli, const char *name)
{
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonValue) value = NULL;
    g_auto(Files) files = files_new(cli);

    TENON_TRY(cli_load_model(cli, cli->operands[0], &model));
    if (!name) {
        list(model);
        return TENON_OK;
    }
    TENON_TRY(tenon_model_copy_weight(model, name, &value));
    TENON_TRY(files_add_value(&files, path, name, value));
    return files_write(&files);
}

static int weights_main(const Cli *cli)
{
    if (!cli->operands[1] != !path)
        return cli_usage_error("NAME and -o FILE go together");
    if (path && prints_json)
        return cli_usage_error("choose one of --json and -o FILE");
    return cli_exit(weights(cli, cli->operands[1]));
}

const Command weights_command = {
    .name = "weights",
    .operands = "MODEL [NAME]",
    .summary = "List a model's weights, or write one to a file",
    .min_operands = 1,
    .max_operands = 2,
    .reach = READS_MODEL,
    .options = options,
    .main = weights_main,
};
