/* `tenon run`: runs a model once, summarises its outputs and saves them. */
#include <errno.h>
#include <math.h>

#include "elements.h"
#include "inputs.h"
#include "npy.h"
#include "text.h"

/* How many best scores, and how many elements of a small tensor, are shown. */
enum { N_BEST = 5, MAX_LISTED = 10 };

static char *save_folder, *format;

static const GOptionEntry options[] = {
    {"save", 0, 0, G_OPTION_ARG_FILENAME, &save_folder,
     "Write output_0.npy, output_1.npy... into this folder", "DIR"},
    {"format", 0, 0, G_OPTION_ARG_STRING, &format, "The format to save in (default: npy)",
     "npy|pb"},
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

static TenonStatus save(const Cli *cli, size_t index, const char *name, const TenonValue *value)
{
    bool is_pb = g_strcmp0(format, "pb") == 0;
    g_autofree char *path =
        g_strdup_printf("%s/output_%zu.%s", save_folder, index, is_pb ? "pb" : "npy");
    g_autoptr(TenonValue) bytes = NULL;
    g_autoptr(GError) error = NULL;
    const TenonValueCodec *codec = NULL;

    if (is_pb)
        TENON_TRY(find_pb_codec(cli, &codec));
    TENON_TRY(cli_context(cli,
                          codec ? codec->write(cli->runtime, value, name, &bytes)
                                : npy_write(cli, value, &bytes),
                          path));
    if (g_mkdir_with_parents(save_folder, 0777) != 0)
        return tenon_fail(cli->runtime, TENON_FILE_ERROR, "cannot make the folder %s: %s",
                          save_folder, g_strerror(errno));
    if (!g_file_set_contents(path, bytes->data, (gssize)bytes->n_elements, &error))
        return tenon_fail(cli->runtime, TENON_FILE_ERROR, "%s", error->message);
    return TENON_OK;
}

static TenonStatus run(const Cli *cli)
{
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonSession) session = NULL;
    g_autoptr(GPtrArray) inputs = NULL;

    TENON_TRY(cli_open(cli, cli->operands[0], &model, &session));
    TENON_TRY(inputs_bind(cli, model, session, &inputs));

    const TenonGraph *graph = tenon_model_graph(model);

    for (size_t i = 0; i < graph->n_inputs; i++)
        if (!inputs->pdata[i] && graph->inputs[i]->n_users > 0)
            return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                              "input '%s', %s, is missing: give it with -i", graph->inputs[i]->name,
                              tenon_graph_describe(graph, graph->inputs[i]->type));
    TENON_TRY(tenon_session_run(session));

    for (size_t i = 0; i < graph->n_outputs; i++)
        summarise(graph, tenon_model_output_name(model, i), tenon_session_output(session, i));
    for (size_t i = 0; save_folder && i < graph->n_outputs; i++)
        TENON_TRY(
            save(cli, i, tenon_model_output_name(model, i), tenon_session_output(session, i)));
    return TENON_OK;
}

static int run_main(const Cli *cli)
{
    if (format && strcmp(format, "npy") != 0 && strcmp(format, "pb") != 0)
        return cli_usage_error("--format is '%s', but must be npy or pb", format);
    return cli_exit(run(cli));
}

const Command run_command = {
    .name = "run",
    .operands = "MODEL",
    .summary = "Run a model once, and summarise each output",
    .min_operands = 1,
    .max_operands = 1,
    .takes_inputs = true,
    .options = options,
    .main = run_main,
};
