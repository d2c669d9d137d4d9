/* `tenon quantize`: calibrates a model, writes it with integer layers, and reports their errors. */
#include <math.h>

#include "files.h"
#include "samples.h"

static char *path, *folder_path, *cache, *method, *percentile, *decay, *activations, *powers;
static char **float_layers, **wide_layers, **save_settings;
static gboolean is_per_tensor, is_symmetric, reduces_range, prints_json;
static int n_report_samples = 8;

static const GOptionEntry options[] = {
    {"to", 'o', 0, G_OPTION_ARG_FILENAME, &path, "The model to write; without it, only the cache",
     "FILE"},
    {"calibration", 0, 0, G_OPTION_ARG_FILENAME, &folder_path,
     "Samples: a file each, or a folder each with a file NAME.* for each input", "DIR"},
    {"cache", 0, 0, G_OPTION_ARG_FILENAME, &cache,
     "Take the ranges from this file if it exists; else write them to it", "FILE"},
    {"method", 0, 0, G_OPTION_ARG_STRING, &method, "How to find the ranges (default: minmax)",
     "minmax|minmax-ema|percentile|entropy"},
    {"percentile", 0, 0, G_OPTION_ARG_STRING, &percentile,
     "For --method percentile (default: 99.999)", "P"},
    {"decay", 0, 0, G_OPTION_ARG_STRING, &decay, "For --method minmax-ema (default: 0.99)", "D"},
    {"activations", 0, 0, G_OPTION_ARG_STRING, &activations,
     "The activations' type (default: uint8)", "uint8|int8|uint16|int16"},
    {"symmetric", 0, 0, G_OPTION_ARG_NONE, &is_symmetric, "Centre activations' ranges on 0", NULL},
    {"per-tensor", 0, 0, G_OPTION_ARG_NONE, &is_per_tensor,
     "Give weights one scale, not one a channel", NULL},
    {"reduce-range", 0, 0, G_OPTION_ARG_NONE, &reduces_range,
     "Use 7-bit weights, for runtimes whose sums saturate", NULL},
    {"power-of-two", 0, 0, G_OPTION_ARG_STRING, &powers, "Make these scales powers of two",
     "activations|all"},
    {"float", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &float_layers,
     "Keep these layers in float: a name, a regex or op:OPCODE", "LAYERS"},
    {"int16", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &wide_layers, "Raise these layers to 16 bits",
     "LAYERS"},
    {"report-samples", 0, 0, G_OPTION_ARG_INT, &n_report_samples,
     "Measure errors on the first N samples (default: 8)", "N"},
    {"json", 0, 0, G_OPTION_ARG_NONE, &prints_json, "Print JSON", NULL},
    {"save-set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &save_settings,
     "Set an option of the format, such as external_data=on", "KEY=VALUE"},
    {NULL},
};

/* Keeps the list NULL-terminated. */
static void add_setting(GPtrArray *settings, const char *key, const char *value)
{
    if (value)
        g_ptr_array_insert(settings, (gint)settings->len - 1, g_strconcat(key, "=", value, NULL));
}

static GPtrArray *settings_new(void)
{
    GPtrArray *settings = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(settings, NULL);
    add_setting(settings, "method", method);
    add_setting(settings, "percentile", percentile);
    add_setting(settings, "decay", decay);
    add_setting(settings, "activations", activations);
    add_setting(settings, "power_of_two", powers);
    add_setting(settings, "symmetric", is_symmetric ? "on" : NULL);
    add_setting(settings, "per_channel", is_per_tensor ? "off" : NULL);
    add_setting(settings, "reduce_range", reduces_range ? "on" : NULL);
    for (char **layers = wide_layers; layers && *layers; layers++)
        add_setting(settings, "int16", *layers);
    for (char **layers = float_layers; layers && *layers; layers++)
        add_setting(settings, "float", *layers);
    return settings;
}

/* Adds the setting that gives the ranges. */
static TenonStatus calibrate(SampleFolder *folder, GPtrArray *settings)
{
    if (!folder_path || (cache && g_file_test(cache, G_FILE_TEST_EXISTS))) {
        if (folder_path)
            fprintf(stderr, "using the ranges in %s; delete it to calibrate anew\n", cache);
        add_setting(settings, "cache", cache);
        return TENON_OK;
    }

    TenonSamples samples = sample_folder_pass(folder, "calibrating", SIZE_MAX);
    char *ranges;
    TenonStatus status =
        tenon_graph_calibrate(folder->graph, option_list(settings), &samples, &ranges);

    add_setting(settings, "ranges", ranges);
    if (status == TENON_OK && cache)
        status = text_write(cache, ranges);
    tenon_free(ranges);
    return sample_folder_blame(folder, status);
}

/* JSON has no infinity. */
static json_t *json_error(double error)
{
    return json_real(fmin(error, DBL_MAX));
}

static TenonStatus add_error(void *context, const TenonLayerError *error)
{
    json_t *row = json_pack("{so}", "name", json_text(error->name));

    if (error->opcode)
        json_object_update_new(row,
                               json_pack("{sosiso}", "opcode", json_text(error->opcode), "bits",
                                         error->n_bits, "own_error", json_error(error->own_error)));
    json_object_set_new(row, "total_error", json_error(error->total_error));
    json_array_append_new(json_object_get(context, error->opcode ? "layers" : "outputs"), row);
    return TENON_OK;
}

static void print_report(const json_t *report)
{
    const json_t *layers = json_object_get(report, "layers"), *row;
    size_t i;

    if (json_array_size(layers) > 0)
        print_line("%10s %12s %5s  %-18s %s", "own error", "total error", "bits", "operator",
                   "layer");
    json_array_foreach (layers, i, row)
        print_line("%9.3f%% %11.3f%% %5.0f  %-18s %s", 100 * number_in(row, "own_error"),
                   100 * number_in(row, "total_error"), number_in(row, "bits"),
                   text_in(row, "opcode"), text_in(row, "name"));
    json_array_foreach (json_object_get(report, "outputs"), i, row)
        print_line("output %s: error %.3f%%", text_in(row, "name"),
                   100 * number_in(row, "total_error"));
}

static TenonStatus report_errors(SampleFolder *folder, const GPtrArray *settings)
{
    g_autoptr(json_t) report = json_pack("{s[]s[]}", "layers", "outputs");

    if (path && folder_path && n_report_samples > 0) {
        TenonSamples samples = sample_folder_pass(folder, "measuring", (size_t)n_report_samples);

        TENON_TRY(sample_folder_blame(
            folder, tenon_graph_measure_quantization(folder->graph, option_list(settings), &samples,
                                                     add_error, report)));
    }
    (prints_json ? print_json : print_report)(report);
    return TENON_OK;
}

static TenonStatus write_model(const TenonGraph *graph, const GPtrArray *settings)
{
    g_autoptr(TenonGraph) quantized = tenon_graph_clone(graph);

    TENON_TRY(tenon_graph_transform(quantized, "quantize", option_list(settings)));
    return tenon_graph_save(quantized, path, (const char *const *)save_settings);
}

static TenonStatus quantize(const Cli *cli)
{
    g_autoptr(GPtrArray) settings = settings_new();
    g_autoptr(TenonGraph) source = NULL;
    g_autoptr(TenonGraph) graph = NULL;
    g_auto(SampleFolder) folder = {0};

    TENON_TRY(cli_load_graph(cli, cli->operands[0], &source));
    TENON_TRY(tenon_graph_profile(source, option_list(cli->model_options), &graph));
    if (folder_path)
        TENON_TRY(sample_folder_open(cli, folder_path, graph, &folder));
    TENON_TRY(calibrate(&folder, settings));
    if (path)
        TENON_TRY(write_model(graph, settings));
    return report_errors(&folder, settings);
}

static int quantize_main(const Cli *cli)
{
    if (!folder_path && !cache)
        return cli_usage_error("quantize needs --calibration DIR, or a --cache FILE made before");
    if (!path && !(folder_path && cache))
        return cli_usage_error("quantize needs -o FILE");
    if (n_report_samples < 0)
        return cli_usage_error("--report-samples cannot be %d", n_report_samples);
    return cli_exit(quantize(cli));
}

const Command quantize_command = {
    .name = "quantize",
    .operands = "MODEL",
    .summary = "Calibrate a model on samples, and write it with integer layers",
    .min_operands = 1,
    .max_operands = 1,
    .takes_images = true,
    .options = options,
    .main = quantize_main,
};
