/* `tenon plugins`: which plugins there are, and who serves an OpCode. */
#include "text.h"

static gboolean prints_json;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {NULL},
};

static json_t *describe_tie(TenonRuntime *runtime, const TenonOp *op, const char *opcode)
{
    const TenonPluginInfo *winner = NULL;
    const TenonOp *candidate;

    for (size_t i = 0; (candidate = tenon_runtime_candidate(runtime, opcode, i, NULL)); i++)
        if (candidate == op)
            winner = tenon_runtime_tied_with(runtime, opcode, i);
    return json_text(winner ? winner->path ? winner->path : winner->name : NULL);
}

static json_t *describe_op(TenonRuntime *runtime, const TenonOp *op, const TenonPluginInfo *plugin)
{
    g_autofree char *opcode = opcode_of(op);
    json_t *dtypes = json_array();

    for (TenonDType dtype = TENON_F32; tenon_dtype_info(dtype).n_bits; dtype++)
        if (tenon_dtype_in(dtype, op->dtypes ? op->dtypes : TENON_ANY_DTYPE))
            json_array_append_new(dtypes, json_text(tenon_dtype_name(dtype)));
    return json_pack("{so so so si so si so so so}", "opcode", json_text(opcode), "tied_with",
                     describe_tie(runtime, op, opcode), "plugin", json_text(plugin->name), "since",
                     MAX(op->since, 1), "until", op->until ? json_integer(op->until) : json_null(),
                     "priority", op->priority, "signature",
                     json_text(op->signature ? op->signature : "x: T -> y: T"), "attributes",
                     json_text(op->attributes ? op->attributes : ""), "dtypes", dtypes);
}

static json_t *describe_plugin(TenonRuntime *runtime, const TenonPluginInfo *plugin)
{
    json_t *ops = json_array(), *rules = json_array(), *loaders = json_array();
    json_t *transforms = json_array();

    for (size_t i = 0; i < plugin->n_ops; i++)
        json_array_append_new(ops, describe_op(runtime, plugin->ops[i], plugin));
    for (size_t i = 0; i < plugin->n_rules; i++)
        json_array_append_new(rules, json_text(plugin->rules[i]->name));
    for (size_t i = 0; i < plugin->n_loaders; i++)
        json_array_append_new(loaders, json_text(plugin->loaders[i]->name));
    for (size_t i = 0; i < plugin->n_transforms; i++)
        json_array_append_new(
            transforms, json_pack("{so so so}", "name", json_text(plugin->transforms[i]->name),
                                  "summary", json_text(plugin->transforms[i]->summary), "options",
                                  json_text(plugin->transforms[i]->options)));
    return json_pack("{so so sb so so so so so}", "name", json_text(plugin->name), "path",
                     json_text(plugin->path), "bundled", plugin->rank == TENON_RANK_BUNDLED,
                     "error", json_text(plugin->error), "operators", ops, "rewrites", rules,
                     "loaders", loaders, "transforms", transforms);
}

/* Prints a list on as many lines as it needs, unless it is empty. */
static void print_list(const char *title, const json_t *items, const char *key)
{
    enum { WIDTH = 84 };
    g_autofree char *list = join_texts(items, key);
    g_auto(GStrv) words = g_strsplit(list, ", ", -1);
    g_autoptr(GString) line = g_string_new(NULL);

    for (char **word = words; *word; word++) {
        if (!word[1] || strcmp(*word, word[1]) != 0)
            g_string_append_printf(line, "%s%s", *word, word[1] ? ", " : "");
        if (!word[1] || line->len + strlen(word[1]) > WIDTH) {
            print_line("  %-12s%s", title, line->str);
            g_string_truncate(line, 0);
            title = "";
        }
    }
}

static void print_tie(const json_t *op)
{
    if (*text_in(op, "tied_with"))
        print_line("  %-12s%s with %s, which wins only because it was found first",
                   "tied for:", text_in(op, "opcode"), text_in(op, "tied_with"));
}

static void print_plugin(const json_t *plugin)
{
    print_line("%s (%s): %s", text_in(plugin, "name"),
               json_is_true(json_object_get(plugin, "bundled")) ? "bundled" : "user",
               text_in(plugin, "path"));
    if (*text_in(plugin, "error"))
        print_line("  did not load: %s", text_in(plugin, "error"));
    print_list("loaders:", json_object_get(plugin, "loaders"), NULL);
    print_list("operators:", json_object_get(plugin, "operators"), "opcode");
    print_list("rewrites:", json_object_get(plugin, "rewrites"), NULL);
    for (size_t i = 0; i < json_array_size(json_object_get(plugin, "transforms")); i++) {
        const json_t *transform = json_array_get(json_object_get(plugin, "transforms"), i);

        print_line("  %-12s%s: %s", i ? "" : "transforms:", text_in(transform, "name"),
                   text_in(transform, "summary"));
        print_line("  %-14soptions: %s", "", text_in(transform, "options"));
    }
    for (size_t i = 0; i < json_array_size(json_object_get(plugin, "operators")); i++)
        print_tie(json_array_get(json_object_get(plugin, "operators"), i));
}

/* Whether a candidate before number @index has some of its opsets. */
static bool is_preceded(const json_t *candidates, size_t index)
{
    const json_t *op = json_array_get(candidates, index);

    for (size_t i = 0; i < index; i++) {
        const json_t *other = json_array_get(candidates, i);

        if ((!number_in(op, "until") || number_in(other, "since") <= number_in(op, "until")) &&
            (!number_in(other, "until") || number_in(op, "since") <= number_in(other, "until")))
            return true;
    }
    return false;
}

static void print_candidate(const json_t *op)
{
    g_autofree char *until = number_in(op, "until") > 0
                                 ? g_strdup_printf("to %.0f", number_in(op, "until"))
                                 : g_strdup("on");

    print_line("%s in %s, opset %.0f %s, priority %.0f: %s", text_in(op, "opcode"),
               text_in(op, "plugin"), number_in(op, "since"), until, number_in(op, "priority"),
               json_is_true(json_object_get(op, "wins")) ? "wins" : "gets what those above leave");
    print_line("  %-12s%s", "signature:", text_in(op, "signature"));
    if (g_regex_match_simple("\\bT\\b(?!=)", text_in(op, "signature"), 0, 0) &&
        !strstr(text_in(op, "signature"), "T="))
        print_list("T:", json_object_get(op, "dtypes"), NULL);
    if (*text_in(op, "attributes"))
        print_line("  %-12s%s", "attributes:", text_in(op, "attributes"));
    print_tie(op);
}

/* One of them may be the plugin that was meant to serve the OpCode. */
static void warn_of_bad_plugins(TenonRuntime *runtime)
{
    g_autoptr(TenonGraph) graph = tenon_graph_new(runtime);
    const TenonPluginInfo *plugin;

    for (size_t i = 0; (plugin = tenon_runtime_plugin(runtime, i)); i++)
        if (plugin->error)
            tenon_graph_warn(graph, "%s did not load: %s", plugin->path, plugin->error);
}

static int plugins_main(const Cli *cli)
{
    const char *opcode = cli->operands[0];
    g_autoptr(json_t) entries = json_array();
    const TenonPluginInfo *plugin;
    const TenonOp *op;

    for (size_t i = 0; !opcode && (plugin = tenon_runtime_plugin(cli->runtime, i)); i++)
        json_array_append_new(entries, describe_plugin(cli->runtime, plugin));
    for (size_t i = 0; opcode && (op = tenon_runtime_candidate(cli->runtime, opcode, i, &plugin));
         i++)
        json_array_append_new(entries, describe_op(cli->runtime, op, plugin));
    for (size_t i = 0; opcode && i < json_array_size(entries); i++)
        json_object_set_new(json_array_get(entries, i), "wins",
                            json_boolean(!is_preceded(entries, i)));
    if (opcode)
        warn_of_bad_plugins(cli->runtime);

    g_autoptr(json_t) report = json_pack("{sO}", opcode ? "candidates" : "plugins", entries);

    if (prints_json)
        print_json(report);
    for (size_t i = 0; !prints_json && i < json_array_size(entries); i++)
        (opcode ? print_candidate : print_plugin)(json_array_get(entries, i));
    if (opcode && json_array_size(entries) == 0)
        return cli_exit(
            tenon_fail(cli->runtime, TENON_UNSUPPORTED_OPERATOR, "no plugin serves %s", opcode));
    return EXIT_SUCCESS;
}

const Command plugins_command = {
    .name = "plugins",
    .operands = "[OPCODE]",
    .summary = "List the plugins, or those that serve an OpCode",
    .max_operands = 1,
    .lists_bad_plugins = true,
    .reach = FINDS_PLUGINS,
    .options = options,
    .main = plugins_main,
};
