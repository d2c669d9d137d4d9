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
    json_object_set_new(report, "threads",
                        json_sprintf("%zu", tenon_runtime_n_threads(cli->runtime)));
    if (prints_json) {
        print_json(report);
        return EXIT_SUCCESS;
    }
    json_object_foreach (report, key, value)
        print_line("%s: %s", key, json_string_value(value));
    return EXIT_SUCCESS;
}

const Command version_command = {
    .name = "version",
    .operands = "",
    .summary = "Show how Tenon was built, and the instruction set and threads that it uses",
    .options = options,
    .main = version_main,
};
