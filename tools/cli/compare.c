/* `tenon compare`: holds each operand of a run against another model's, or a folder of dumps. */
#include "case.h"
#include "difference.h"
#include "dump.h"
#include "elements.h"
#include "inputs.h"

static char *against, *case_folder, **against_settings;
static Tolerance tolerance = {.relative = 1e-3, .absolute = 1e-4, .is_scaled = true};
static gboolean prints_json;

static const GOptionEntry options[] = {
    {"against", 0, 0, G_OPTION_ARG_FILENAME, &against,
     "The reference: a model, or a folder of dumps", "MODEL|DIR"},
    {"against-set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &against_settings,
     "Set a model option for that model alone", "KEY=VALUE"},
    {"rtol", 0, 0, G_OPTION_ARG_DOUBLE, &tolerance.relative, "Relative tolerance (default: 1e-3)",
     "R"},
    {"atol", 0, 0, G_OPTION_ARG_DOUBLE, &tolerance.absolute,
     "Absolute tolerance, scaled by a tensor's largest magnitude if that is above 1 (default: "
     "1e-4)",
     "A"},
    {"save-case", 0, 0, G_OPTION_ARG_FILENAME, &case_folder,
     "Save the first node that diverges here, for `tenon conform`", "DIR"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {NULL},
};

typedef struct {
    const Cli *cli;
    Exposed ours, theirs; /* the second unless there are dumps */
    json_t *index;        /* of the dumps */
    GPtrArray *inputs, *their_inputs;
    json_t *rows;
    const TenonNode *first_wrong;
} Comparison;

static void comparison_clear(Comparison *comparison)
{
    exposed_clear(&comparison->ours);
    exposed_clear(&comparison->theirs);
    json_decref(comparison->index);
    json_decref(comparison->rows);
    g_clear_pointer(&comparison->inputs, g_ptr_array_unref);
    g_clear_pointer(&comparison->their_inputs, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparison, comparison_clear)

static TenonStatus copy_value(const Cli *cli, const TenonValue *value, TenonValue **out_copy)
{
    *out_copy = NULL;
    return value ? tenon_value_new(cli->runtime, value, out_copy) : TENON_OK;
}

/* Yields NULL if the other side has no operand of this name. */
static TenonStatus read_expected(const Comparison *comparison, const TenonOperand *operand,
                                 TenonValue **out_value)
{
    if (comparison->index)
        return dump_read(comparison->cli, against, comparison->index, operand, out_value);
    return copy_value(comparison->cli, exposed_value(&comparison->theirs, operand->name),
                      out_value);
}

static TenonStatus bind_ours(Comparison *comparison)
{
    const Cli *cli = comparison->cli;
    const Exposed *ours = &comparison->ours;
    const TenonGraph *graph = tenon_model_graph(ours->model);

    TENON_TRY(inputs_bind(cli, ours->model, ours->session, &comparison->inputs));
    if (!comparison->index)
        return inputs_make_up(cli, graph, ours->session, comparison->inputs);
    for (size_t i = 0; i < graph->n_inputs; i++) {
        TenonValue **value = (TenonValue **)&comparison->inputs->pdata[i];

        if (*value)
            continue;
        TENON_TRY(read_expected(comparison, graph->inputs[i], value));
        if (*value)
            TENON_TRY(input_bind(cli, ours->session, graph->inputs[i], value));
    }
    return inputs_require(cli, graph, ours->session, comparison->inputs);
}

/* What our input called @name holds, else input number @index; or NULL. */
static const TenonValue *our_input(const Comparison *comparison, const char *name, size_t index)
{
    const TenonGraph *graph = tenon_model_graph(comparison->ours.model);

    for (size_t i = 0; i < graph->n_inputs; i++)
        if (strcmp(graph->inputs[i]->name, name) == 0)
            index = i;
    return index < graph->n_inputs ? comparison->inputs->pdata[index] : NULL;
}

/* Runs another model on copies of our inputs, which go in @copies. */
static TenonStatus run_likewise(const Comparison *comparison, const TenonModel *model,
                                TenonSession *session, GPtrArray *copies)
{
    const TenonGraph *graph = tenon_model_graph(model);

    g_ptr_array_set_size(copies, (gint)graph->n_inputs);
    for (size_t i = 0; i < graph->n_inputs; i++) {
        TenonValue **copy = (TenonValue **)&copies->pdata[i];

        TENON_TRY(
            copy_value(comparison->cli, our_input(comparison, graph->inputs[i]->name, i), copy));
        if (*copy)
            TENON_TRY(input_bind(comparison->cli, session, graph->inputs[i], copy));
    }
    return tenon_session_run(session);
}

static TenonStatus run_theirs(Comparison *comparison)
{
    g_autoptr(GPtrArray) settings = options_with(comparison->cli->model_options, against_settings);
    Cli cli = *comparison->cli;

    cli.model_options = settings;
    TENON_TRY(exposed_open(&cli, against, &comparison->theirs));
    return run_likewise(comparison, comparison->theirs.model, comparison->theirs.session,
                        comparison->their_inputs);
}

static TenonStatus add_row(Comparison *comparison, const TenonOperand *operand,
                           const TenonValue *actual, bool is_fused)
{
    const TenonNode *node = operand->producer;
    g_autoptr(TenonValue) expected = NULL;

    TENON_TRY(read_expected(comparison, operand, &expected));
    if (!expected || !actual || !node)
        return TENON_OK;

    json_t *row = difference_measure(comparison->cli, actual, expected, tolerance);

    json_object_update_new(
        row, json_pack("{so so so so sb}", "name", json_text(operand->name), "node",
                       json_text(node->name), "opcode", json_text(node->opcode), "type",
                       json_text(value_describe(comparison->cli, actual)), "fused", is_fused));
    json_array_append_new(comparison->rows, row);
    if (!is_fused && !comparison->first_wrong && json_object_get(row, "why"))
        comparison->first_wrong = node;
    return TENON_OK;
}

/* Exposing the operands keeps nodes from fusing, so the outputs are compared as they run too. */
static TenonStatus add_fused_rows(Comparison *comparison)
{
    const Cli *cli = comparison->cli;
    const TenonGraph *profile = comparison->ours.profile;
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonSession) session = NULL;
    g_autoptr(GPtrArray) copies = values_new();

    TENON_TRY(
        tenon_model_compile(comparison->ours.source, option_list(cli->model_options), &model));
    TENON_TRY(tenon_session_new(model, option_list(cli->session_options), &session));
    TENON_TRY(run_likewise(comparison, model, session, copies));
    for (size_t i = 0; i < profile->n_outputs; i++)
        TENON_TRY(add_row(comparison, profile->outputs[i], tenon_session_output(session, i), true));
    return TENON_OK;
}

static TenonStatus add_rows(Comparison *comparison)
{
    const TenonGraph *profile = comparison->ours.profile;

    for (size_t at = 0; at < profile->n_nodes; at++) {
        for (size_t i = 0; i < profile->nodes[at]->n_outputs; i++) {
            const TenonOperand *result = profile->nodes[at]->outputs[i];

            if (result && *result->name)
                TENON_TRY(add_row(comparison, result,
                                  exposed_value(&comparison->ours, result->name), false));
        }
    }
    if (json_array_size(comparison->rows) == 0)
        return tenon_fail(profile, TENON_NOT_FOUND, "%s has no operand with the name of one of %s",
                          against, comparison->cli->operands[0]);
    return add_fused_rows(comparison);
}

/* The case holds the other side's values, in our types; for an input that it lacks, our own. */
static TenonStatus value_for_case(void *context, const TenonOperand *operand,
                                  TenonValue **out_value, bool *out_is_constant)
{
    const Comparison *comparison = context;
    const TenonValue *own = operand->producer ? exposed_value(&comparison->ours, operand->name)
                                              : our_input(comparison, operand->name, SIZE_MAX);

    *out_is_constant = exposed_is_constant(&comparison->ours, operand->name);
    if (operand->producer)
        TENON_TRY(read_expected(comparison, operand, out_value));
    if (*out_value)
        return value_fit(comparison->cli, operand->type, out_value);
    return copy_value(comparison->cli, operand->producer == comparison->first_wrong ? NULL : own,
                      out_value);
}

static const json_t *first_divergence(const json_t *rows)
{
    const json_t *row;
    size_t index;

    json_array_foreach (rows, index, row)
        if (json_object_get(row, "why"))
            return row;
    return NULL;
}

static const char *format_error(const json_t *row, const char *key, char text[16])
{
    const json_t *error = json_object_get(row, key);

    g_snprintf(text, 16, "%.3g", json_number_value(error));
    return !error ? "-" : json_is_null(error) ? "inf" : text;
}

static void print_rows(const json_t *rows)
{
    const json_t *row;
    size_t index;
    char most[16], relative[16];

    print_line("%-4s %10s %10s  %-20s %s", "", "max error", "relative", "OpCode", "operand");
    json_array_foreach (rows, index, row)
        print_line("%-4s %10s %10s  %-20s %s: %s%s", json_object_get(row, "why") ? "OFF" : "ok",
                   format_error(row, "max_error", most),
                   format_error(row, "relative_error", relative), text_in(row, "opcode"),
                   text_in(row, "name"), text_in(row, "type"),
                   json_is_true(json_object_get(row, "fused")) ? ", with fusion" : "");
}

static TenonStatus report(Comparison *comparison)
{
    const json_t *first = first_divergence(comparison->rows);
    g_autoptr(json_t) json = json_pack("{sO so}", "operands", comparison->rows, "first_divergence",
                                       json_text(first ? text_in(first, "name") : NULL));

    if (prints_json)
        print_json(json);
    else
        print_rows(comparison->rows);
    if (!first && !prints_json)
        print_line("All agree.");
    if (!first)
        return TENON_OK;
    if (case_folder && comparison->first_wrong)
        TENON_TRY(case_save(comparison->cli, comparison->first_wrong, value_for_case, comparison,
                            case_folder));
    return tenon_fail(comparison->cli->runtime, TENON_INVALID_DATA, "'%s' (%s) %s: %s",
                      text_in(first, "name"), text_in(first, "opcode"),
                      comparison->first_wrong
                          ? "is the first operand to diverge"
                          : "diverges only with fusion, so no one node is a case; try --set "
                            "disable=RULE",
                      text_in(first, "why"));
}

/* Any folder holds dumps, unless it is a package. */
static bool is_against_dumps(void)
{
    g_autofree char *manifest = g_build_filename(against, "metadata", "MANIFEST", NULL);

    return g_file_test(against, G_FILE_TEST_IS_DIR) && !g_file_test(manifest, G_FILE_TEST_EXISTS);
}

static TenonStatus compare(const Cli *cli)
{
    g_auto(Comparison) comparison = {cli, .their_inputs = values_new(), .rows = json_array()};

    TENON_TRY(exposed_open(cli, cli->operands[0], &comparison.ours));
    if (is_against_dumps())
        TENON_TRY(dump_read_index(cli, against, comparison.ours.profile, &comparison.index));
    TENON_TRY(bind_ours(&comparison));
    TENON_TRY(tenon_session_run(comparison.ours.session));
    if (!comparison.index)
        TENON_TRY(cli_context(cli, run_theirs(&comparison), "the other model"));
    TENON_TRY(add_rows(&comparison));
    return report(&comparison);
}

static int compare_main(const Cli *cli)
{
    g_autoptr(GDir) former = case_folder ? g_dir_open(case_folder, 0, NULL) : NULL;

    if (!against)
        return cli_usage_error("compare needs --against MODEL|DIR");
    if (!(tolerance.relative >= 0 && tolerance.absolute >= 0))
        return cli_usage_error("--rtol and --atol cannot be negative");
    if (against_settings && is_against_dumps())
        return cli_usage_error("--against-set is for a model, but %s is a folder", against);
    if (former && g_dir_read_name(former))
        return cli_usage_error("--save-case needs a new or empty folder, but %s has files",
                               case_folder);
    return cli_exit(compare(cli));
}

const Command compare_command = {
    .name = "compare",
    .operands = "MODEL",
    .summary = "Find the first operand that differs from another model or a dump",
    .min_operands = 1,
    .max_operands = 1,
    .takes_inputs = true,
    .options = options,
    .main = compare_main,
};
