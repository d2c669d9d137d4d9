/* `tenon info`: what a model takes, gives and does, and what it lacks. */
#include "text.h"

static gboolean prints_json, prints_dot, prints_text, shows_compiled;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {"dot", 0, 0, G_OPTION_ARG_NONE, &prints_dot, "Print the graph for Graphviz", NULL},
    {"text", 0, 0, G_OPTION_ARG_NONE, &prints_text, "Print the graph alone, with its attributes",
     NULL},
    {"compiled", 0, 0, G_OPTION_ARG_NONE, &shows_compiled,
     "Show the graph as it runs, after folding and rewrites", NULL},
    {NULL},
};

typedef struct {
    const Cli *cli;
    const TenonGraph *graph;
    GHashTable *names; /* operand to the name that it is listed under */
    json_t *operands, *missing;
} Survey;

static json_t *describe_operand(const TenonGraph *graph, const char *name,
                                const TenonOperand *operand)
{
    const TenonValue *type = operand->type;
    /* Only inference tells; compiling does not. */
    json_t *depends = shows_compiled ? json_null() : json_boolean(operand->shape_depends_on_data);
    json_t *shape = type->rank < 0 ? json_null() : json_array();

    for (int axis = 0; axis < type->rank; axis++) {
        int64_t dim = type->dims[axis];

        json_array_append_new(shape, dim >= 0 ? json_integer(dim)
                                              : json_text(tenon_graph_symbol_name(graph, dim)));
    }
    json_t *quantization = operand->scale > 0
                               ? json_pack("{sf sI}", "scale", (double)operand->scale, "zero_point",
                                           (json_int_t)operand->zero_point)
                               : NULL;

    return json_pack("{so so so so so so*}", "name", json_text(name), "type",
                     json_text(tenon_graph_describe(graph, type)), "dtype",
                     json_text(type->dtype ? tenon_dtype_name(type->dtype) : NULL), "shape", shape,
                     "depends_on_data", depends, "quantization", quantization);
}

/* Lists the operand, if that is not done yet, and yields its name. */
static const char *note_operand(Survey *survey, const TenonOperand *operand)
{
    char *name = operand ? g_hash_table_lookup(survey->names, operand) : NULL;

    if (name || !operand)
        return name;
    name = *operand->name ? g_strdup(operand->name)
                          : g_strdup_printf("%%%zu", json_array_size(survey->operands));
    g_hash_table_insert(survey->names, (gpointer)operand, name);

    json_t *entry = describe_operand(survey->graph, name, operand);

    json_object_set_new(entry, "constant", json_boolean(operand->is_constant));
    json_array_append_new(survey->operands, entry);
    return name;
}

static json_t *note_operands(Survey *survey, size_t n_operands, TenonOperand *const *operands)
{
    json_t *names = json_array();

    for (size_t i = 0; i < n_operands; i++)
        json_array_append_new(names, json_text(note_operand(survey, operands[i])));
    return names;
}

static bool is_served(const Cli *cli, const TenonNode *node)
{
    const TenonOp *op;

    for (size_t i = 0; (op = tenon_runtime_candidate(cli->runtime, node->opcode, i, NULL)); i++)
        if (op->since <= node->opset && (op->until == 0 || node->opset <= op->until))
            return true;
    return false;
}

static json_t *describe_nodes(Survey *survey, const TenonGraph *graph)
{
    json_t *nodes = json_array();

    for (size_t at = 0; at < graph->n_nodes; at++) {
        const TenonNode *node = graph->nodes[at];
        json_t *inputs = note_operands(survey, node->n_inputs, node->inputs);
        json_t *subgraphs = json_array();

        for (size_t i = 0; i < node->n_attrs; i++)
            if (node->attrs[i]->graph)
                json_array_append_new(
                    subgraphs, json_pack("{so so}", "name", json_text(node->attrs[i]->name),
                                         "nodes", describe_nodes(survey, node->attrs[i]->graph)));
        json_array_append_new(nodes,
                              json_pack("{so so so so so so}", "name", json_text(node->name),
                                        "opcode", json_text(node->opcode), "plugin",
                                        json_text(node->plugin), "inputs", inputs, "outputs",
                                        note_operands(survey, node->n_outputs, node->outputs),
                                        "subgraphs", subgraphs));
        if (survey->missing && !node->plugin && !is_served(survey->cli, node)) {
            g_autofree char *opcode = g_utf8_make_valid(node->opcode, -1);

            json_object_set_new(survey->missing, opcode, json_true());
        }
    }
    return nodes;
}

/* @model is given if @graph is its own. */
static json_t *describe_ends(const TenonGraph *graph, const TenonModel *model, bool are_inputs)
{
    json_t *ends = json_array();

    for (size_t i = 0; i < (are_inputs ? graph->n_inputs : graph->n_outputs); i++) {
        const TenonOperand *end = are_inputs ? graph->inputs[i] : graph->outputs[i];
        const char *name = model && !are_inputs ? tenon_model_output_name(model, i) : end->name;

        json_array_append_new(ends, describe_operand(graph, name, end));
    }
    return ends;
}

static json_t *describe_entries(size_t n_entries, const TenonEntry *entries)
{
    json_t *object = json_object();

    for (size_t i = 0; i < n_entries; i++) {
        g_autofree char *key = g_utf8_make_valid(entries[i].key, -1);

        json_object_set_new(object, key, json_text(entries[i].value));
    }
    return object;
}

/* @model is NULL if operators are missing. */
static json_t *survey_graph(const Cli *cli, const TenonGraph *graph, const TenonModel *model)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(json_t) missing = json_object();
    Survey survey = {cli, graph, names, json_array(), model ? NULL : missing};
    const TenonModel *owner = shows_compiled ? model : NULL;
    json_t *nodes = describe_nodes(&survey, graph), *opcodes = json_array(), *unused;
    const char *opcode;

    json_object_foreach (missing, opcode, unused)
        json_array_append_new(opcodes, json_text(opcode));
    return json_pack("{so so so so so so so sn}", "metadata",
                     describe_entries(graph->n_metadata, graph->metadata), "properties",
                     describe_entries(graph->n_properties, graph->properties), "inputs",
                     describe_ends(graph, owner, true), "outputs",
                     describe_ends(graph, owner, false), "nodes", nodes, "operands",
                     survey.operands, "missing", opcodes, "planned_bytes");
}

static void print_operands(const char *title, const json_t *operands)
{
    const json_t *operand;
    size_t index;

    print_line("%s:", title);
    json_array_foreach (operands, index, operand) {
        const json_t *quantization = json_object_get(operand, "quantization");
        g_autofree char *coding =
            g_strdup_printf(", scale %.9g, zero point %.0f", number_in(quantization, "scale"),
                            number_in(quantization, "zero_point"));

        print_line("  %s: %s%s%s%s", text_in(operand, "name"), text_in(operand, "type"),
                   quantization ? coding : "",
                   json_is_true(json_object_get(operand, "constant")) ? ", constant" : "",
                   json_is_true(json_object_get(operand, "depends_on_data")) ? ", depends on data"
                                                                             : "");
    }
}

static void print_nodes(const json_t *nodes, int indent)
{
    const json_t *node, *subgraph;
    size_t at, index;

    json_array_foreach (nodes, at, node) {
        g_autofree char *inputs = join_texts(json_object_get(node, "inputs"), NULL);
        g_autofree char *outputs = join_texts(json_object_get(node, "outputs"), NULL);
        const char *plugin = text_in(node, "plugin");

        print_line("%*s%s = %s(%s)  [%s]", indent, "", outputs, text_in(node, "opcode"), inputs,
                   *plugin ? plugin : "no plugin");
        json_array_foreach (json_object_get(node, "subgraphs"), index, subgraph) {
            print_line("%*s%s:", indent + 2, "", text_in(subgraph, "name"));
            print_nodes(json_object_get(subgraph, "nodes"), indent + 4);
        }
    }
}

static void print_entries(const char *title, json_t *entries)
{
    const char *key;
    json_t *value;

    if (json_object_size(entries) > 0)
        print_line("%s:", title);
    json_object_foreach (entries, key, value)
        print_line("  %s: %s", key, json_string_value(value));
}

static void print_report(const json_t *report)
{
    print_line("Nodes:");
    print_nodes(json_object_get(report, "nodes"), 2);
    print_operands("Operands", json_object_get(report, "operands"));
    print_entries("Metadata", json_object_get(report, "metadata"));
    print_entries("Properties", json_object_get(report, "properties"));
    print_operands("Inputs", json_object_get(report, "inputs"));
    print_operands("Outputs", json_object_get(report, "outputs"));
    if (*text_in(report, "error"))
        print_line("Missing: %s", text_in(report, "error"));
    else if (json_is_null(json_object_get(report, "planned_bytes")))
        print_line("Planned memory: it depends on the inputs; fix open shapes with --shape");
    else
        print_line("Planned memory: %.0f bytes", number_in(report, "planned_bytes"));
}

static TenonStatus add_planned_memory(const Cli *cli, TenonModel *model, json_t *report)
{
    g_autoptr(TenonSession) session = NULL;
    size_t n_bytes;

    TENON_TRY(tenon_session_new(model, option_list(cli->session_options), &session));
    if (tenon_session_arena_size(session, &n_bytes) == TENON_OK)
        json_object_set_new(report, "planned_bytes", json_integer((json_int_t)n_bytes));
    return TENON_OK;
}

static TenonStatus info(const Cli *cli)
{
    g_autoptr(TenonGraph) source = NULL;
    g_autoptr(TenonGraph) profile = NULL;
    g_autoptr(TenonModel) model = NULL;

    TENON_TRY(cli_load_graph(cli, cli->operands[0], &source));

    TenonStatus status = tenon_model_compile(source, option_list(cli->model_options), &model);
    g_autofree char *lack = model ? NULL : g_strdup(tenon_error_message());

    if (!model && (status != TENON_UNSUPPORTED_OPERATOR || shows_compiled))
        return status;
    if (!shows_compiled)
        TENON_TRY(tenon_graph_profile(source, option_list(cli->model_options), &profile));

    const TenonGraph *graph = shows_compiled ? tenon_model_graph(model) : profile;

    if (prints_dot || prints_text) {
        char *dump = tenon_graph_dump(graph, prints_dot ? TENON_DUMP_DOT : TENON_DUMP_TEXT);

        fputs(dump, stdout);
        tenon_free(dump);
        return TENON_OK;
    }

    g_autoptr(json_t) report = survey_graph(cli, graph, model);

    if (model)
        TENON_TRY(add_planned_memory(cli, model, report));
    else
        json_object_set_new(report, "error", json_text(lack));
    if (prints_json)
        print_json(report);
    else
        print_report(report);
    return TENON_OK;
}

static int info_main(const Cli *cli)
{
    if (prints_json + prints_dot + prints_text > 1)
        return cli_usage_error("choose one of --json, --dot and --text");
    return cli_exit(info(cli));
}

const Command info_command = {
    .name = "info",
    .operands = "MODEL",
    .summary = "Show a model's inputs, outputs, nodes and missing operators",
    .min_operands = 1,
    .max_operands = 1,
    .options = options,
    .main = info_main,
};
