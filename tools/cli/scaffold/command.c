/* `tenon new-plugin`: writes a plugin's folder, and says how to build and check it. */
#include <sys/stat.h>

#include "draft.h"

static char *opcode, *model;

static const GOptionEntry options[] = {
    {"op", 0, 0, G_OPTION_ARG_FILENAME, &opcode, "Start a working operator of this name",
     "DOMAIN::NAME"},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &model, "Declare the operators that a model lacks",
     "MODEL"},
    {NULL},
};

/* The headers that came with @program: above its folder, in an install as in a build tree. */
static char *find_headers(const char *program)
{
    static const char *const places[] = {("../../" TENON_INCLUDEDIR), "../../../include",
                                         TENON_INCLUDEDIR};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *folder = g_canonicalize_filename(places[i], program);
        g_autofree char *header = g_build_filename(folder, "tenon", "plugin.h", NULL);

        if (g_file_test(header, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&folder);
    }
    return NULL;
}

/* Prints a space and the @parts, joined, as one word of a shell's. */
static void print_word(const char *const *parts)
{
    g_autofree char *word = g_strjoinv("", (char **)parts);
    g_autofree char *quoted = g_shell_quote(word);
    bool is_plain = g_regex_match_simple("^[-+./0-9A-Z_a-z]+\\z", word, G_REGEX_RAW, 0);

    printf(" %s", is_plain ? word : quoted);
}

#define PRINT_WORD(...) print_word((const char *[]){__VA_ARGS__, NULL})

static void print_next_steps(const char *program, const char *headers, const char *folder,
                             const char *name)
{
    g_autofree char *found = g_find_program_in_path("tenon");
    g_autofree char *on_path = found ? realpath(found, NULL) : NULL;

    printf("Wrote %s.c and meson.build. %s\n\n  cc -shared -fPIC -O2", name,
           opcode ? "To build the plugin and check it on its cases:"
                  : "Write each `infer` and `run`, then build and check them:");
    PRINT_WORD("-I", headers);
    PRINT_WORD(folder, "/", name, ".c");
    fputs(" -o", stdout);
    PRINT_WORD(folder, "/", name, ".so");
    fputs(" -lm\n ", stdout);
    PRINT_WORD(g_strcmp0(on_path, program) == 0 ? "tenon" : program);
    fputs(" conform --plugin", stdout);
    PRINT_WORD(folder, "/", name, ".so");
    if (opcode)
        PRINT_WORD(folder, "/cases");
    putchar('\n');
}

static char *meson_build_of(const char *name, const char *headers)
{
    g_autoptr(GString) quoted = g_string_new(headers);

    g_string_replace(quoted, "\\", "\\\\", 0);
    g_string_replace(quoted, "'", "\\'", 0);
    g_string_replace(quoted, "\n", "\\n", 0);
    return g_strdup_printf(
        "project('%s', 'c', default_options: ['c_std=c99', 'buildtype=release'])\n\n"
        "# A plugin needs Tenon's headers, and none of its libraries. Where pkg-config does not\n"
        "# know them, it takes those of the Tenon that wrote this file.\n"
        "tenon = dependency('tenon', required: false)\n"
        "if not tenon.found()\n"
        "  tenon = declare_dependency(compile_args: '-I%s')\n"
        "endif\n\n"
        "shared_module(\n"
        "  '%s',\n"
        "  '%s.c',\n"
        "  name_prefix: '',\n"
        "  dependencies: [\n"
        "    tenon.partial_dependency(compile_args: true),\n"
        "    meson.get_compiler('c').find_library('m'),\n"
        "  ],\n"
        "  gnu_symbol_visibility: 'hidden',\n"
        ")\n",
        name, quoted->str, name, name);
}

static TenonStatus draft_source(const Cli *cli, const char *name, GString *source)
{
    g_autoptr(GPtrArray) descriptors = g_ptr_array_new_with_free_func(g_free);
    Draft draft = {source, descriptors};

    g_string_append(source, "#include <tenon/plugin.h>\n\n");
    if (opcode)
        draft_starter(&draft, opcode);
    else
        TENON_TRY(draft_missing(&draft, cli, model));
    g_string_append_printf(source, "TENON_PLUGIN(\"%s\"", name);
    for (guint i = 0; i < descriptors->len; i++)
        g_string_append_printf(source, ", &%s", (char *)descriptors->pdata[i]);
    g_string_append(source, ")\n");
    return TENON_OK;
}

static TenonStatus write_plugin(const Cli *cli, const char *folder, const char *name,
                                const char *headers)
{
    g_autofree char *source_path = g_strconcat(folder, "/", name, ".c", NULL);
    g_autofree char *meson_path = g_strconcat(folder, "/meson.build", NULL);
    g_autofree char *cases = g_strconcat(folder, "/cases", NULL);
    g_autofree char *meson_build = meson_build_of(name, headers);
    g_autoptr(GString) source = g_string_new(NULL);
    g_auto(Files) files = files_new(cli);
    const char *paths[] = {source_path, meson_path, opcode ? cases : NULL, NULL};
    struct stat status;

    for (const char **path = paths; *path; path++)
        if (lstat(*path, &status) == 0)
            return tenon_fail(cli->runtime, TENON_FILE_ERROR,
                              "%s exists already, so nothing was written", *path);
    TENON_TRY(draft_source(cli, name, source));
    files_add(&files, source_path, source->str, source->len);
    files_add(&files, meson_path, meson_build, strlen(meson_build));
    if (opcode)
        TENON_TRY(starter_add_cases(&files, opcode, cases));
    return files_write(&files);
}

static TenonStatus scaffold(const Cli *cli, const char *given)
{
    /* A path that starts with a dash would be taken for an option. */
    g_autofree char *folder = g_strconcat(*given == '-' ? "./" : "", given, NULL);
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *stem = c_identifier(strrchr(absolute, '/'));
    g_autofree char *name = g_strconcat(stem, "_ops", NULL);
    g_autofree char *program = realpath("/proc/self/exe", NULL);
    g_autofree char *headers = program ? find_headers(program) : NULL;

    if (!headers)
        return tenon_fail(cli->runtime, TENON_FILE_NOT_FOUND,
                          "Tenon's headers are not installed with this program, in %s",
                          TENON_INCLUDEDIR);
    TENON_TRY(write_plugin(cli, folder, name, headers));
    print_next_steps(program, headers, folder, name);
    return TENON_OK;
}

static int new_plugin_main(const Cli *cli)
{
    const TenonPluginInfo *server;

    if (!opcode == !model || !*cli->operands[0])
        return cli_usage_error("new-plugin needs a folder, and either --op or --from");
    if (opcode && (cli->imports || *option_list(cli->model_options)))
        return cli_usage_error("the options for a model need --from MODEL");
    if (opcode && !g_regex_match_simple("^(?!ai\\.onnx::)[^:]+::[^:]+\\z", opcode, G_REGEX_RAW, 0))
        return cli_usage_error("--op needs a domain of your own and a name, like com.acme::Foo");
    if (opcode && tenon_runtime_candidate(cli->runtime, opcode, 0, &server) &&
        server->rank == TENON_RANK_BUNDLED)
        return cli_usage_error("the bundled %s has that operator; choose another name",
                               server->name);
    return cli_exit(scaffold(cli, cli->operands[0]));
}

const Command new_plugin_command = {
    .name = "new-plugin",
    .operands = "DIR",
    .summary = "Write a plugin to start from, with its meson.build and cases",
    .min_operands = 1,
    .max_operands = 1,
    .reach = READS_MODEL,
    .options = options,
    .main = new_plugin_main,
};
