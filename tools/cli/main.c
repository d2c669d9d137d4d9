/* The `tenon` program: picks the command, and reads the options that all commands have. */
#include <errno.h>
#include <locale.h>

#include "cli.h"
#include "inputs.h"

static const Command *const commands[] = {
    &run_command,     &info_command,    &bench_command,      &compare_command,
    &save_command,    &compile_command, &weights_command,    &quantize_command,
    &plugins_command, &conform_command, &new_plugin_command, &version_command,
};

static char **plugins, **threads, **settings, **imports, **cuts, **types, **shapes, **outputs,
    **transforms, **precisions;

/* Declared as file names, so that they arrive as the bytes that were typed, in any locale. */
static const GOptionEntry common_options[] = {
    {"plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &plugins, "Load a plugin, or a folder of them",
     "FILE"},
    {"threads", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &threads, "Use N threads (default: all CPUs)",
     "N"},
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings, "Set an option, such as rewrites=off",
     "KEY=VALUE"},
    {"import", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &imports,
     "Add another model, for the `join` transform to connect", "NAME=MODEL"},
    {"cut", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cuts,
     "Make this operand an input, dropping what leads to it", "NAME"},
    {"type", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &types, "Set an input's element type",
     "NAME=float32"},
    {"shape", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &shapes, "Fix an input's shape",
     "NAME=1x3x224x224"},
    {"output", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &outputs,
     "Compute this operand, in place of the model's outputs", "NAME"},
    {"transform", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &transforms,
     "Then transform the graph; `tenon plugins` lists how", "'NAME KEY=VALUE...'"},
    {"precision", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &precisions, "Then compute in this precision",
     "fp32|fp16|mixed-fp16|bf16|mixed-bf16"},
    {NULL},
};

static void print_commands(FILE *stream)
{
    fputs("Usage: tenon COMMAND [OPTION]...\n\nRuns neural networks.\n\nCommands:\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nSee 'tenon COMMAND --help' for its options, and 'tenon --version'.\n", stream);
}

static void add_options(GPtrArray *options, const char *prefix, char **values)
{
    for (; values && *values; values++)
        g_ptr_array_add(options, g_strconcat(prefix, *values, NULL));
}

static bool has_key(TenonOptionScope scope, const char *setting)
{
    g_auto(GStrv) keys = g_strsplit(tenon_option_keys(scope), "|", -1);
    g_autofree char *key = g_strndup(setting, strcspn(setting, "="));

    return strchr(setting, '=') && g_strv_contains((const char *const *)keys, key);
}

/* Yields a setting that no list takes, or NULL. */
static const char *sort_options(const Command *command, Cli *cli)
{
    GPtrArray *lists[] = {
        [TENON_SCOPE_RUNTIME] = cli->runtime_options,
        [TENON_SCOPE_MODEL] = cli->model_options,
        [TENON_SCOPE_SESSION] = cli->session_options,
    };

    if (command->loads_plugins && plugins) {
        g_ptr_array_add(cli->runtime_options, g_strdup("threads=1"));
    } else {
        add_options(cli->runtime_options, "plugin=", plugins);
        add_options(cli->runtime_options, "threads=", threads);
    }
    add_options(cli->model_options, "input=", cuts);
    add_options(cli->model_options, "type=", types);
    add_options(cli->model_options, "shape=", shapes);
    add_options(cli->model_options, "output=", outputs);
    add_options(cli->model_options, "transform=", transforms);
    add_options(cli->model_options, "transform=precision to=", precisions);
    for (char **setting = settings; setting && *setting; setting++) {
        size_t scope = 0;

        while (!has_key((TenonOptionScope)scope, *setting))
            if (++scope == G_N_ELEMENTS(lists))
                return *setting;
        g_ptr_array_add(lists[scope], g_strdup(*setting));
    }
    for (size_t scope = 0; scope < G_N_ELEMENTS(lists); scope++)
        g_ptr_array_add(lists[scope], NULL);
    return NULL;
}

static void warn(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "tenon: warning: %s\n", message);
}

static int execute(const Command *command, char **operands)
{
    g_autoptr(GPtrArray) runtime_options = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) model_options = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) session_options = g_ptr_array_new_with_free_func(g_free);
    Cli cli = {operands,      plugins ? plugins : (char *[]){NULL},
               imports,       runtime_options,
               model_options, session_options};
    const char *stray = sort_options(command, &cli);

    for (char **import = imports; import && *import; import++)
        if (!strchr(*import, '='))
            return cli_usage_error("--import '%s' is not NAME=MODEL", *import);
    if (stray)
        return cli_usage_error("--set '%s' is not KEY=VALUE with a KEY of\n  runtime: %s\n  model: "
                               "%s\n  session: %s",
                               stray, tenon_option_keys(TENON_SCOPE_RUNTIME),
                               tenon_option_keys(TENON_SCOPE_MODEL),
                               tenon_option_keys(TENON_SCOPE_SESSION));

    TenonStatus status = tenon_runtime_new(option_list(runtime_options), &cli.runtime);

    if (status == TENON_INVALID_ARGUMENT)
        return cli_usage_error("%s", tenon_error_message());

    int exit_status = cli_exit(status);

    if (status != TENON_OK && command->lists_bad_plugins) {
        g_ptr_array_insert(runtime_options, 0, g_strdup("bad_plugin=skip"));
        status = tenon_runtime_new(option_list(runtime_options), &cli.runtime);
    }
    if (status != TENON_OK)
        return exit_status;
    tenon_runtime_set_warning_handler(cli.runtime, warn, NULL);
    exit_status |= input_options_are_valid(&cli) ? command->main(&cli)
                                                 : cli_usage_error("%s", tenon_error_message());
    tenon_runtime_free(cli.runtime);
    return exit_status;
}

/* An option that --help shows with choices, like "npy|pb", takes no other value. */
static const GOptionEntry *find_wrong_choice(const GOptionEntry *entries)
{
    for (const GOptionEntry *entry = entries; entry && entry->long_name; entry++) {
        const char *value = entry->arg == G_OPTION_ARG_STRING ? *(char **)entry->arg_data : NULL;

        if (!value || !g_regex_match_simple("^[a-z][^A-Z]*\\|", entry->arg_description, 0, 0))
            continue;

        g_auto(GStrv) choices = g_strsplit(entry->arg_description, "|", -1);

        if (!g_strv_contains((const char *const *)choices, value))
            return entry;
    }
    return NULL;
}

static int parse_and_execute(const Command *command, int argc, char **argv)
{
    static char **operands;
    g_autofree char *program = g_strconcat("tenon ", command->name, NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
    g_autoptr(GError) error = NULL;
    const GOptionEntry remaining[] = {
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands}, {NULL}};

    g_set_prgname(program);
    g_option_context_set_summary(context, command->summary);
    if (command->takes_inputs)
        g_option_context_add_main_entries(context, input_options, NULL);
    if (command->takes_inputs || command->takes_images)
        g_option_context_add_main_entries(context, image_input_options, NULL);
    g_option_context_add_main_entries(context, command->options, NULL);
    g_option_context_add_main_entries(context, common_options, NULL);
    g_option_context_add_main_entries(context, remaining, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        return cli_usage_error("%s", error->message);

    guint n_operands = operands ? g_strv_length(operands) : 0;
    const GOptionEntry *wrong = find_wrong_choice(command->options);

    if (wrong)
        return cli_usage_error("--%s is '%s', but must be %s", wrong->long_name,
                               *(char **)wrong->arg_data, wrong->arg_description);
    if (n_operands < command->min_operands)
        return cli_usage_error("%s needs %s", command->name, command->operands);
    if (n_operands > command->max_operands)
        return cli_usage_error("%s takes only %s, not '%s' too%s", command->name,
                               *command->operands ? command->operands : "options",
                               operands[command->max_operands],
                               command->takes_inputs ? "; an input goes after -i" : "");
    return execute(command, operands ? operands : (char *[]){NULL});
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return parse_and_execute(commands[i], argc - 1, argv + 1);

    if (strcmp(argv[1], "--version") == 0)
        printf("tenon %s\n", tenon_version());
    else if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]))
        print_commands(stdout);
    else
        return cli_usage_error("there is no command '%s'", argv[1]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* The character set alone: numbers keep their decimal point. */
    setlocale(LC_CTYPE, "");
    g_set_prgname("tenon");

    int exit_status = dispatch(argc, argv);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "tenon: cannot write the output: %s\n", g_strerror(errno));
        return EXIT_FAILURE;
    }
    return exit_status;
}
