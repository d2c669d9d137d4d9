/* The `tenon` program: picks the command, and reads the options that all commands have. */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "cli.h"
#include "flags.h"
#include "inputs.h"

static const Command *const commands[] = {
    &run_command,     &info_command,    &bench_command,      &compare_command,
    &save_command,    &compile_command, &weights_command,    &quantize_command,
    &plugins_command, &conform_command, &new_plugin_command, &version_command,
};

static char **plugins, **settings, **imports, **cuts, **types, **shapes, **outputs, **transforms;
static char *threads, *precision;
static gboolean wants_help;

/* Declared as file names, so that they arrive as the bytes that were typed, in any locale. */
static const GOptionEntry import_flags[] = {
    {"import", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &imports,
     "Add another model, for the `join` transform to connect", "NAME=MODEL"},
    {NULL},
};

static const GOptionEntry model_flags[] = {
    {"cut", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &cuts,
     "Make this operand an input, dropping what leads to it", "NAME"},
    {"type", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &types, "Set an input's element type",
     "NAME=float32"},
    {"shape", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &shapes, "Fix an input's shape",
     "NAME=1x3x224x224"},
    {"output", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &outputs,
     "Compute this operand, in place of the model's outputs", "NAME"},
    {"transform", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &transforms,
     "Then apply a transform that `tenon plugins` lists", "'NAME KEY=VALUE...'"},
    {"precision", 0, 0, G_OPTION_ARG_FILENAME, &precision, "Then convert to this precision",
     "fp32|fp16|mixed-fp16|bf16|mixed-bf16 [KEY=VALUE]..."},
    {"threads", 0, 0, G_OPTION_ARG_FILENAME, &threads, "Use N threads (default: all CPUs)", "N"},
    {NULL},
};

static const GOptionEntry plugin_flags[] = {
    {"plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &plugins, "Load a plugin, or a folder of them",
     "FILE"},
    {NULL},
};

static const GOptionEntry general_flags[] = {
    {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &settings, "Set a library option, such as isa=avx2",
     "KEY=VALUE"},
    {"help", 'h', 0, G_OPTION_ARG_NONE, &wants_help, "Show this help", NULL},
    {NULL},
};

static void print_commands(FILE *stream)
{
    fputs("Usage: tenon COMMAND [OPTION]...\n\nRuns neural networks.\n\nCommands:\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nSee 'tenon COMMAND --help' for its options, or 'man tenon'.\n", stream);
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

    return g_strv_contains((const char *const *)keys, key);
}

static size_t n_scopes_of(const Command *command)
{
    return 1 + (command->reach <= READS_MODEL) + (command->reach == RUNS_MODEL);
}

static int refuse_setting(const Command *command, const char *setting)
{
    static const char *const scopes[] = {"runtime", "model", "session"};
    g_autoptr(GString) keys = g_string_new(NULL);

    for (size_t scope = 0; scope < n_scopes_of(command); scope++)
        g_string_append_printf(keys, "\n  %s: %s", scopes[scope],
                               tenon_option_keys((TenonOptionScope)scope));
    return cli_usage_error("--set '%s' has none of the keys that %s takes:%s", setting,
                           command->name, keys->str);
}

/* Yields a setting that the command does not take, or NULL. */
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
        add_options(cli->runtime_options, "threads=", (char *[]){threads, NULL});
    }
    add_options(cli->model_options, "input=", cuts);
    add_options(cli->model_options, "type=", types);
    add_options(cli->model_options, "shape=", shapes);
    add_options(cli->model_options, "output=", outputs);
    add_options(cli->model_options, "transform=", transforms);
    add_options(cli->model_options, "transform=precision to=", (char *[]){precision, NULL});
    for (char **setting = settings; setting && *setting; setting++) {
        size_t scope = 0;

        while (!has_key((TenonOptionScope)scope, *setting))
            if (++scope == n_scopes_of(command))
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

    if (stray)
        return refuse_setting(command, stray);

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
    if (exit_status == EXIT_SUCCESS && image_options_went_unused())
        warn(NULL, "--resize, --fit, --bgr, --mean and --scale apply only to image files, and none "
                   "was read");
    tenon_runtime_free(cli.runtime);
    return exit_status;
}

static GArray *flags_of(const Command *command)
{
    const struct {
        bool applies;
        FlagGroup group;
    } all[] = {
        {true, {"Options", command->options}},
        {command->takes_inputs, {"Inputs", input_options}},
        {command->takes_inputs || command->takes_images, {"Images", image_input_options}},
        {command->reach <= READS_MODEL, {"Model", model_flags}},
        {command->reach <= READS_MODEL && !command->loads_plugins, {NULL, import_flags}},
        {true, {"General", general_flags}},
        {command->reach <= FINDS_PLUGINS, {NULL, plugin_flags}},
    };
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(FlagGroup));

    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i].applies)
            g_array_append_vals(groups, &all[i].group, 1);
    return groups;
}

static int parse_and_execute(const Command *command, char **arguments)
{
    g_autofree char *program = g_strconcat("tenon ", command->name, NULL);
    g_autoptr(GArray) groups = flags_of(command);
    g_autoptr(GError) error = NULL;

    g_set_prgname(program);

    g_auto(GStrv) operands = flags_parse(groups, arguments, &error);

    if (!operands)
        return cli_usage_error("%s", error->message);
    if (wants_help) {
        printf("Usage: %s [OPTION]...%s%s\n\n%s.\n", program, *command->operands ? " " : "",
               command->operands, command->summary);
        flags_print_help(groups);
        return EXIT_SUCCESS;
    }

    guint n_operands = g_strv_length(operands);

    if (n_operands < command->min_operands)
        return cli_usage_error("%s needs %s", command->name, command->operands);
    if (n_operands > command->max_operands)
        return cli_usage_error("%s takes only %s, not '%s' too%s", command->name,
                               *command->operands ? command->operands : "options",
                               operands[command->max_operands],
                               command->takes_inputs ? "; an input goes after -i" : "");
    return execute(command, operands);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_commands(stderr);
        return EXIT_USAGE;
    }

    bool is_help = g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1]);

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return parse_and_execute(commands[i], argv + 1);
        if (is_help && argc == 3 && strcmp(argv[2], commands[i]->name) == 0)
            return parse_and_execute(commands[i], (char *[]){argv[2], "--help", NULL});
    }
    if (!is_help && strcmp(argv[1], "--version") != 0)
        return cli_usage_error("there is no command '%s'", argv[1]);
    if (argc > 2)
        return cli_usage_error("%s cannot be followed by '%s'", argv[1], argv[argc - 1]);
    if (is_help)
        print_commands(stdout);
    else
        printf("tenon %s\n", tenon_version());
    return EXIT_SUCCESS;
}

/* At exit, since GLib exits by itself after --help. */
static void check_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "tenon: cannot write the output: %s\n", g_strerror(errno));
        _exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    /* The character set alone: numbers keep their decimal point. */
    setlocale(LC_CTYPE, "");
    g_set_prgname("tenon");
    /* A limit on the size of files is then reported as a full disk is. */
    signal(SIGXFSZ, SIG_IGN);
    atexit(check_output);
    return dispatch(argc, argv);
}
