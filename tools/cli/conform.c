/* `tenon conform`: runs cases in the layout of ONNX's backend tests.
 *
 * A case is a folder with a model.* and folders test_data_set_K, which hold input_I.pb and
 * output_I.pb. Its data sets run in order on one session. */
#include <math.h>

#include "elements.h"
#include "inputs.h"
#include "text.h"

/* Folders of cases are searched this deep, which also ends a loop of symbolic links. */
#define MAX_DEPTH 8

static double relative_tolerance = 1e-3, absolute_tolerance = 1e-5;

static const GOptionEntry options[] = {
    {"rtol", 0, 0, G_OPTION_ARG_DOUBLE, &relative_tolerance,
     "Floats may be off by this share of the expected value (default: 1e-3)", "R"},
    {"atol", 0, 0, G_OPTION_ARG_DOUBLE, &absolute_tolerance,
     "And by this much more (default: 1e-5)", "A"},
    {NULL},
};

typedef struct {
    size_t n_passed, n_failed;
} Tally;

static bool numbers_match(TenonDType dtype, long double actual, long double expected)
{
    /* One step of a bfloat16 is already more than the default tolerance. */
    double share = MAX(relative_tolerance, dtype == TENON_BF16 ? 0x1p-6 : 0);

    if (actual == expected || (isnan(actual) && isnan(expected)))
        return true;
    return dtype_is_float(dtype) && isfinite(expected) &&
           fabsl(actual - expected) <= absolute_tolerance + share * fabsl(expected);
}

static TenonStatus compare_elements(const TenonGraph *graph, const TenonTensor *actual,
                                    const TenonTensor *expected)
{
    for (size_t i = 0; i < tensor_n_numbers(actual); i++) {
        if (actual->dtype == TENON_STRING) {
            TenonString got = ((const TenonString *)actual->data)[i];
            TenonString want = ((const TenonString *)expected->data)[i];

            if (got.n_bytes != want.n_bytes || memcmp(got.bytes, want.bytes, got.n_bytes) != 0)
                return tenon_fail(graph, TENON_INVALID_DATA, "element %zu is \"%s\", not \"%s\"", i,
                                  got.bytes, want.bytes);
            continue;
        }

        long double got = tensor_number_at(actual, i), want = tensor_number_at(expected, i);
        int n_digits = dtype_is_float(actual->dtype) ? 9 : 20;

        if (!numbers_match(actual->dtype, got, want))
            return tenon_fail(graph, TENON_INVALID_DATA, "element %zu is %.*Lg, not %.*Lg", i,
                              n_digits, got, n_digits, want);
    }
    return TENON_OK;
}

static TenonStatus compare(const TenonGraph *graph, const TenonValue *actual,
                           const TenonValue *expected)
{
    if (actual->kind != expected->kind || actual->dtype != expected->dtype ||
        actual->rank != expected->rank ||
        memcmp(actual->dims, expected->dims, (size_t)MAX(actual->rank, 0) * sizeof(int64_t)) != 0)
        return tenon_fail(graph, TENON_INVALID_DATA, "it is %s, not %s",
                          tenon_graph_describe(graph, actual),
                          tenon_graph_describe(graph, expected));
    if (actual->n_items != expected->n_items)
        return tenon_fail(graph, TENON_INVALID_DATA, "it has %zu items, not %zu", actual->n_items,
                          expected->n_items);
    for (size_t i = 0; i < actual->n_items; i++)
        TENON_TRY(compare(graph, actual->items[i], expected->items[i]));
    return compare_elements(graph, actual, expected);
}

static TenonStatus read_numbered(const Cli *cli, const char *folder, const char *stem, size_t index,
                                 const TenonValue *type, GPtrArray *values)
{
    g_autofree char *path = g_strdup_printf("%s/%s_%zu.pb", folder, stem, index);
    TenonValue *value;

    TENON_TRY(value_read(cli, path, type, &value));
    g_ptr_array_add(values, value);
    return TENON_OK;
}

static TenonStatus run_data_set(const Cli *cli, const TenonModel *model, TenonSession *session,
                                const char *folder)
{
    const TenonGraph *graph = tenon_model_graph(model);
    g_autoptr(GPtrArray) inputs = values_new(), expected = values_new();

    for (size_t i = 0; i < graph->n_inputs; i++) {
        TENON_TRY(read_numbered(cli, folder, "input", i, graph->inputs[i]->type, inputs));
        TENON_TRY(tenon_session_bind(session, graph->inputs[i]->name, inputs->pdata[i]));
    }
    TENON_TRY(tenon_session_run(session));
    for (size_t i = 0; i < graph->n_outputs; i++) {
        const TenonValue *actual = tenon_session_output(session, i);
        g_autofree char *label =
            g_strdup_printf("output %zu '%s'", i, tenon_model_output_name(model, i));

        TENON_TRY(read_numbered(cli, folder, "output", i, actual, expected));
        TENON_TRY(cli_context(cli, compare(graph, actual, expected->pdata[i]), label));
    }
    return TENON_OK;
}

static gint compare_names(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* The paths in @folder whose names match the regular expression, with 10 sorted after 9. */
static GPtrArray *list_folder(const char *folder, const char *pattern)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_regex_match_simple(pattern, name, G_REGEX_RAW, 0))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, compare_names);
    return paths;
}

static TenonStatus run_case(const Cli *cli, const GPtrArray *models, const GPtrArray *data_sets)
{
    g_autoptr(TenonModel) model = NULL;
    g_autoptr(TenonSession) session = NULL;

    if (models->len != 1 || data_sets->len == 0)
        return tenon_fail(cli->runtime, TENON_INVALID_ARGUMENT,
                          "a case needs one model.* and a test_data_set_0, but has %u and %u",
                          models->len, data_sets->len);
    TENON_TRY(cli_open(cli, models->pdata[0], &model, &session));
    for (guint i = 0; i < data_sets->len; i++) {
        const char *folder = data_sets->pdata[i];

        TENON_TRY(
            cli_context(cli, run_data_set(cli, model, session, folder), strrchr(folder, '/') + 1));
    }
    return TENON_OK;
}

static void visit(const Cli *cli, const char *folder, int depth, Tally *tally)
{
    g_autoptr(GPtrArray) models = list_folder(folder, "^model\\.(?!bin$|data$|onnx_data$)[^.]+$");
    g_autoptr(GPtrArray) data_sets = list_folder(folder, "^test_data_set_\\d+$");

    if (models->len == 0 && data_sets->len == 0) {
        g_autoptr(GPtrArray) entries = list_folder(folder, "^[^.]");

        for (guint i = 0; depth < MAX_DEPTH && i < entries->len; i++)
            visit(cli, entries->pdata[i], depth + 1, tally);
        return;
    }

    TenonStatus status = run_case(cli, models, data_sets);

    if (status == TENON_OK) {
        tally->n_passed++;
    } else {
        tally->n_failed++;
        print_line("FAIL %s: %s (%s)", folder, tenon_error_message(), tenon_status_name(status));
        fflush(stdout);
    }
}

static int conform_main(const Cli *cli)
{
    Tally tally = {0};

    if (!(relative_tolerance >= 0 && absolute_tolerance >= 0))
        return cli_usage_error("a tolerance cannot be negative");
    for (char **folder = cli->operands; *folder; folder++) {
        size_t n_earlier = tally.n_passed + tally.n_failed;

        visit(cli, *folder, 0, &tally);
        if (tally.n_passed + tally.n_failed == n_earlier) {
            tally.n_failed++;
            print_line("FAIL %s: %s", *folder,
                       g_file_test(*folder, G_FILE_TEST_IS_DIR)
                           ? "there is no case in it: no folder with a model.* and test_data_set_0"
                           : "there is no such folder");
        }
    }
    if (tally.n_failed > 0)
        fprintf(stderr, "tenon: not all cases pass\n");
    printf("%zu passed, %zu failed\n", tally.n_passed, tally.n_failed);
    return tally.n_failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const Command conform_command = {
    .name = "conform",
    .operands = "DIR...",
    .summary = "Run test cases in the ONNX backend test layout",
    .min_operands = 1,
    .max_operands = G_MAXUINT,
    .options = options,
    .main = conform_main,
};
