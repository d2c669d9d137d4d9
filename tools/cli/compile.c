/* `tenon compile`: saves an engine file, perhaps with other weights. */
#include "inputs.h"

static char *path, **weights;

static const GOptionEntry options[] = {
    {"to", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The engine file to write", "FILE.tenon"},
    {"weight", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &weights,
     "Replace a weight, as `tenon weights` lists them, by a .npy or .pb file", "NAME=FILE"},
    {NULL},
};

/* The weight that "NAME=FILE" names, or NULL. */
static const TenonOperand *weight_in(const TenonModel *model, const char *setting)
{
    const TenonOperand *found = NULL, *weight;

    for (size_t i = 0; (weight = tenon_model_weight(model, i)); i++)
        if (setting_prefers(setting, weight, found))
            found = weight;
    return found;
}

static TenonStatus refit(const Cli *cli, TenonModel **model)
{
    g_autoptr(TenonModel) former = g_steal_pointer(model);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GPtrArray) values = values_new();

    for (char **setting = weights; *setting; setting++) {
        const TenonOperand *weight = weight_in(former, *setting);
        TenonValue *value = NULL;

        if (!weight)
            return tenon_fail(cli->runtime, TENON_REFIT_MISMATCH,
                              "the model has no weight '%.*s': see `tenon weights`",
                              (int)strcspn(*setting, "="), *setting);
        TENON_TRY(value_read(cli, *setting + strlen(weight->name) + 1, weight->type, &value));
        g_ptr_array_add(names, (gpointer)weight->name);
        g_ptr_array_add(values, value);
    }
    return tenon_model_refit(former, names->len, option_list(names),
                             (const TenonValue *const *)values->pdata, model);
}

/* Only a run reaches the packs of subgraphs, and of nodes whose shapes depend on data. */
static TenonStatus run_once(const Cli *cli, TenonModel *model)
{
    g_autoptr(TenonSession) session = NULL;
    g_autoptr(GPtrArray) inputs = NULL;

    TENON_TRY(tenon_session_new(model, option_list(cli->session_options), &session));
    TENON_TRY(inputs_bind(cli, model, session, &inputs));
    if (inputs_make_up(cli, tenon_model_graph(model), session, inputs) != TENON_OK ||
        tenon_session_run(session) != TENON_OK)
        fprintf(stderr, "tenon: warning: some packs may be missing, since a trial run failed: %s\n",
                tenon_error_message());
    return TENON_OK;
}

static TenonStatus compile(const Cli *cli)
{
    g_autoptr(TenonModel) model = NULL;

    TENON_TRY(cli_load_model(cli, cli->operands[0], &model));
    if (weights)
        TENON_TRY(refit(cli, &model));
    TENON_TRY(run_once(cli, model));
    return tenon_model_save(model, path, NULL);
}

static int compile_main(const Cli *cli)
{
    return path ? cli_exit(compile(cli)) : cli_usage_error("compile needs -o FILE.tenon");
}

const Command compile_command = {
    .name = "compile",
    .operands = "MODEL",
    .summary = "Save a model as an engine file, which loads faster",
    .min_operands = 1,
    .max_operands = 1,
    .takes_inputs = true,
    .options = options,
    .main = compile_main,
};
