/* `tenon run`: runs a model, summarises its outputs and saves them. */
#include <math.h>

#include "dump.h"
#include "elements.h"
#include "files.h"
#include "inputs.h"
#include "trace.h"

/* How many best scores, and how many elements of a small tensor, are shown. */
enum { N_BEST = 5, MAX_LISTED = 10 };

static char *save_folder, *format, *dump_folder, *trace_path;
static int n_runs = 1;

static const GOptionEntry options[] = {
    {"save", 0, 0, G_OPTION_ARG_FILENAME, &save_folder,
     "Write output_0.npy, output_1.npy... into this folder", "DIR"},
    {"format", 0, 0, G_OPTION_ARG_STRING, &format, "The format to save in (default: npy)",
     "npy|pb"},
    {"runs", 0, 0, G_OPTION_ARG_INT, &n_runs,
     "Run N times, carrying any state, and show the last run", "N"},
    {"dump", 0, 0, G_OPTION_ARG_FILENAME, &dump_folder, "Write every operand into this folder",
     "DIR"},
    {"trace", 0, 0, G_OPTION_ARG_FILENAME, &trace_path,
     "Write each node's time in Chrome's trace format", "FILE"},
    {NULL},
};

static void append_element(GString *text, const TenonTensor *tensor, size_t index)
{
    if (tensor->dtype == TENON_STRING)
        g_string_append_printf(text, "\"%s\"", ((const TenonString *)tensor->data)[index].bytes);
    else
        g_string_append_printf(text, "%.*Lg", dtype_is_float(tensor->dtype) ? 6 : 20,
                               tensor_number_at(tensor, index));
}

static void append_range(GString *text, const TenonTensor *tensor)
{
    size_t least = SIZE_MAX, most = SIZE_MAX, n_nans = 0;

    for (size_t i = 0; i < tensor_n_numbers(tensor); i++) {
        long double number = tensor_number_at(tensor, i);

        if (isnan(number)) {
            n_nans++;
            continue;
        }
        if (least == SIZE_MAX || number < tensor_number_at(tensor, least))
            least = i;
        if (most == SIZE_MAX || number > tensor_number_at(tensor, most))
            most = i;
    }
    if (least != SIZE_MAX) {
        append_element(g_string_append(text, "  min "), tensor, least);
        append_element(g_string_append(text, "  max "), tensor, most);
    }
    if (n_nans > 0)
        g_string_append_printf(text, "  %zu NaN", n_nans);
}

static bool is_scores(const TenonTensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if ((size_t)tensor->dims[axis] == tensor->n_elements)
            return tensor->n_elements > 1 && tenon_dtype_in(tensor->dtype, TENON_FLOATS);
    return false;
}

static void print_best(const TenonTensor *scores)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t best[N_BEST + 1], n_best = 0;

    for (size_t i = 0; i < scores->n_elements; i++) {
        long double score = tensor_number_at(scores, i);
        size_t place = n_best;

        if (isnan(score))
            continue;
        for (; place > 0 && score > tensor_number_at(scores, best[place - 1]); place--)
            best[place] = best[place - 1];
        best[place] = i;
        n_best = MIN(n_best + 1, N_BEST);
    }
    for (size_t i = 0; i < n_best; i++)
        g_string_append_printf(text, "%s%zu (%.6Lg)", i ? ", " : "", best[i],
                               tensor_number_at(scores, best[i]));
    if (n_best > 0)
        print_line("  top %zu: %s", n_best, text->str);
}

static void print_elements(const TenonTensor *tensor)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < MIN(tensor_n_numbers(tensor), MAX_LISTED); i++)
        append_element(g_string_append(text, i ? ", " : ""), tensor, i);
    print_line("  values: %s%s", text->str, tensor_n_numbers(tensor) > MAX_LISTED ? ", ..." : "");
}

static void summarise(const TenonGraph *graph, const char *name, const TenonValue *value)
{
    g_autoptr(GString) text = g_string_new(tenon_graph_describe(graph, value));
    bool has_strings = value->dtype == TENON_STRING;

    if (value->kind != TENON_TENSOR)
        g_string_append_printf(text, "  %zu items",
                               value->kind == TENON_MAP ? value->items[0]->n_elements
                                                        : value->n_items);
    else if (!has_strings)
        append_range(text, value);
    print_line("%s: %s", name, text->str);

    if (is_scores(value))
        print_best(value);
    else if (value->n_elements > 0 && (has_strings || value->n_elements <= MAX_LISTED))
        print_elements(value);
}

static TenonStatus report(const Cli *cli, const TenonModel *model, const TenonSession *session,
                          size_t n_outputs)
{
    g_auto(Files) files = files_new(cli);

    for (size_t i = 0; i < n_outputs; i++)
        summarise(tenon_model_graph(model), tenon_model_output_name(model, i),
                  tenon_session_output(session, i));
    for (size_t i = 0; save_folder && i < n_outputs; i++) {
        g_autofree char *path =
            g_strdup_printf("%s/output_%zu.%s", save_folder, i, format ? format : "npy");

        TENON_TRY(files_add_value(&files, path, tenon_model_output_name(model, i),
                                  tenon_session_output(session, i)));
    }
    return files_write(&files);
}

static TenonStatus run(const Cli *cli)
{
    g_auto(Exposed) opened = {0};
    g_autoptr(GPtrArray) inputs = NULL;

    TENON_TRY(dump_folder ? exposed_open(cli, cli->operands[0], &opened)
                          : cli_open(cli, cli->operands[0], &opened.model, &opened.session));

    const TenonGraph *graph = tenon_model_graph(opened.model);

    TENON_TRY(inputs_bind(cli, opened.model, opened.session, &inputs));
    TENON_TRY(inputs_require(cli, graph, opened.session, inputs));
    if (dump_folder)
        TENON_TRY(dump_runs(cli, &opened, inputs, n_runs, dump_folder));
    else if (trace_path)
        TENON_TRY(trace_runs(cli, opened.session, n_runs, trace_path));
    else
        TENON_TRY(cli_run(opened.session, n_runs));
    return report(cli, opened.model, opened.session,
                  (dump_folder ? opened.profile : graph)->n_outputs);
}

static int run_main(const Cli *cli)
{
    if (n_runs < 1)
        return cli_usage_error("--runs cannot be %d", n_runs);
    if (dump_folder && trace_path)
        return cli_usage_error("choose one of --dump and --trace: dumping changes the times");
    return cli_exit(run(cli));
}

const Command run_command = {
    .name = "run",
    .operands = "MODEL",
    .summary = "Run a model, and summarise each output",
    .min_operands = 1,
    .max_operands = 1,
    .takes_inputs = true,
    .options = options,
    .main = run_main,
};
