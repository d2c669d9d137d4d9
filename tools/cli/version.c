/* `tenon version`: how this Tenon was built, and what it finds on this machine. */
#include "text.h"

static gboolean prints_json;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {NULL},
};

static int version_main(const Cli *cli)
{
    g_autoptr(json_t) report = json_object();
    const char *key;
    json_t *value;

    for (const char *const *fact = tenon_build_info(); *fact; fact++) {
        g_auto(GStrv) parts = g_strsplit(*fact, "=", 2);

        json_object_set_new(report, parts[0], json_text(parts[1]));
    }
    json_object_set_new(report, "isa", json_text(tenon_runtime_isa(cli->runtime)));

    size_t n_threads = tenon_runtime_n_threads(cli->runtime);

    if (prints_json) {
        json_object_set_new(report, "threads", json_integer((json_int_t)n_threads));
        print_json(report);
        return EXIT_SUCCESS;
    }
    json_object_foreach (report, key, value)
        print_line("%s: %s", key, json_string_value(value));
    print_line("threads: %zu", n_threads);
    return EXIT_SUCCESS;
}

const Command version_command = {
    .name = "version",
    .operands = "",
    .summary = "Show the version, the build, the instruction set and the threads",
    .reach = STARTS_RUNTIME,
    .options = options,
    .main = version_main,
};
