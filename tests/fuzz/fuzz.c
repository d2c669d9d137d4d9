/* Takes a graph as far as it will go: through compiling and two runs, and now and then through a
 * dump, saving or a transform. */
#include "fuzz.h"

#include <stdlib.h>
#include <tenon/ext/quantizer.h>
#include <unistd.h>

enum { MAX_INPUT_ELEMENTS = 1 << 16, N_ISAS = 3 };

/* What is done besides. Most often it is nothing, which keeps the targets quick. */
typedef enum {
    SAVE_ONNX,
    SAVE_ENGINE,
    DUMP_TEXT,
    DUMP_DOT,
    QUANTIZE,
    HALVE,
    TURN_LAYOUT,
    SKIP_REWRITES,
    USE_DATAFLOW,
    N_EXTRAS = 24,
} Extra;

#define LIMITS "timeout_ms=100", "memory_limit=16M"

size_t fuzz_n_exercised, fuzz_n_ran;
static size_t variant;

void fuzz_vary(size_t number)
{
    variant = number;
}

static bool does(Extra extra)
{
    return variant / N_ISAS % N_EXTRAS == extra;
}

TenonRuntime *fuzz_runtime(void)
{
    static const char *const isas[N_ISAS] = {"isa=baseline", "isa=avx2", "isa=avx512"};
    static TenonRuntime *runtimes[N_ISAS];
    TenonRuntime **runtime = &runtimes[variant % N_ISAS];

    if (*runtime)
        return *runtime;
    if (tenon_runtime_new((const char *[]){"threads=1", isas[variant % N_ISAS], NULL}, runtime))
        g_error("%s", tenon_error_message());
    for (size_t i = 0; tenon_runtime_plugin(*runtime, i);)
        i++;
    return *runtime;
}

char *fuzz_seed_path(const char *name)
{
    if (!g_getenv("TENON_SEEDS"))
        g_error("TENON_SEEDS must name the folder of seeds");
    return g_build_filename(g_getenv("TENON_SEEDS"), name, NULL);
}

char *fuzz_write(const char *name, const void *bytes, size_t n_bytes)
{
    g_autofree char *own_name = g_strdup_printf("scratch/%d/%s", getpid(), name);
    char *path = fuzz_seed_path(own_name);
    g_autofree char *folder = g_path_get_dirname(path);
    FILE *file = g_mkdir_with_parents(folder, 0700) == 0 ? fopen(path, "wb") : NULL;

    if (!file || fwrite(bytes, 1, n_bytes, file) != n_bytes || fclose(file) != 0)
        g_error("cannot write %s", path);
    return path;
}

bool fuzz_check(TenonStatus status)
{
    if (status == TENON_OK)
        return true;
    if (g_getenv("TENON_SHOW"))
        g_printerr("%s\n", tenon_error_message());

    /* Not by strstr(), from which libFuzzer would learn to put these words in a name. */
    bool rules_go_round =
        status == TENON_LIMIT_EXCEEDED &&
        g_regex_match_simple("it still applies after", tenon_error_message(), 0, 0);

    if (rules_go_round || status == TENON_INTERNAL || status == TENON_PLUGIN_ERROR ||
        status == TENON_DECLINED || !*tenon_error_message() ||
        !g_utf8_validate(tenon_error_message(), -1, NULL)) {
        g_printerr("%s: %s\n", tenon_status_name(status), tenon_error_message());
        abort();
    }
    return false;
}

TenonValue *fuzz_value_like(const TenonValue *type)
{
    int64_t dims[TENON_MAX_RANK] = {2, 2};
    TenonValue like = {TENON_VALUE_INIT, .dtype = type->dtype,
                       .rank = type->rank < 0 ? 2 : type->rank, .dims = dims};
    size_t size = tenon_dtype_size(type->dtype);
    double n_elements = 1;
    TenonValue *value;

    for (int axis = 0; axis < type->rank; axis++) {
        dims[axis] = type->dims[axis] < 0 ? 2 : type->dims[axis];
        n_elements *= (double)dims[axis];
    }
    if (type->kind != TENON_TENSOR || n_elements > MAX_INPUT_ELEMENTS ||
        !fuzz_check(tenon_value_new(fuzz_runtime(), &like, &value)))
        return NULL;
    for (size_t i = 0; i < value->n_elements; i++) {
        if (value->dtype == TENON_F32)
            ((float *)value->data)[i] = (float)(i % 7) / 4;
        else if (size > 0 && value->dtype != TENON_STRING)
            ((uint8_t *)value->data)[i * size] = (i + 1) % 2;
    }
    return value;
}

void fuzz_read_whole(const TenonValue *value)
{
    if (value->kind == TENON_TENSOR)
        g_free(g_memdup2(value->data, tenon_tensor_n_bytes(value)));
    for (size_t i = 0; value->dtype == TENON_STRING && i < value->n_elements; i++) {
        const TenonString *string = (const TenonString *)value->data + i;

        g_free(g_memdup2(string->bytes, string->n_bytes + 1));
    }
    for (size_t i = 0; i < value->n_items; i++)
        fuzz_read_whole(value->items[i]);
}

/* The values for a graph's inputs. */
typedef struct {
    const TenonGraph *graph;
    GHashTable *given;
    GPtrArray *made;
} Feeder;

static const TenonValue *feed(const Feeder *feeder, const TenonOperand *input)
{
    TenonValue *value = feeder->given ? g_hash_table_lookup(feeder->given, input->name) : NULL;

    if (!value)
        g_ptr_array_add(feeder->made, value = fuzz_value_like(input->type));
    return value;
}

static TenonStatus read_sample(void *context, size_t index, const TenonValue **out_inputs)
{
    const Feeder *feeder = context;

    for (size_t i = 0; index == 0 && i < feeder->graph->n_inputs; i++)
        out_inputs[i] = feed(feeder, feeder->graph->inputs[i]);
    return index == 0 ? TENON_OK : TENON_DECLINED;
}

/* The option that quantises by the ranges of one sample, or NULL. */
static char *calibrate(Feeder *feeder)
{
    TenonSamples samples = {TENON_SAMPLES_INIT, .read = read_sample, .context = feeder,
                            .session_options = (const char *[]){LIMITS, NULL}};
    char *ranges;

    if (!fuzz_check(tenon_graph_calibrate(feeder->graph, NULL, &samples, &ranges)))
        return NULL;

    g_autofree char *quoted = g_shell_quote(ranges);

    tenon_free(ranges);
    return g_strconcat("transform=quantize ranges=", quoted, NULL);
}

static bool run(TenonModel *model, const Feeder *feeder, const char *const *options)
{
    const TenonGraph *graph = tenon_model_graph(model);
    g_autoptr(TenonSession) session = NULL;

    if (!fuzz_check(tenon_session_new(model, options, &session)))
        return false;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        const char *name = graph->inputs[i]->name;

        if (tenon_session_get_state(session, name))
            continue;

        const TenonValue *value = feed(feeder, graph->inputs[i]);

        if (!value || !fuzz_check(tenon_session_bind(session, name, value)))
            return false;
    }
    for (int n_runs = 0; n_runs < 2; n_runs++)
        if (!fuzz_check(tenon_session_run(session)))
            return false;
    for (size_t i = 0; i < graph->n_outputs; i++)
        fuzz_read_whole(tenon_session_output(session, i));
    return true;
}

static bool is_for_session(const char *option)
{
    g_auto(GStrv) keys = g_strsplit(tenon_option_keys(TENON_SCOPE_SESSION), "|", -1);
    g_autofree char *key = g_strndup(option, strcspn(option, "="));

    return g_strv_contains((const char *const *)keys, key);
}

static void dump(const TenonGraph *graph)
{
    char *text = tenon_graph_dump(graph, does(DUMP_DOT) ? TENON_DUMP_DOT : TENON_DUMP_TEXT);

    g_assert(g_utf8_validate(text, -1, NULL));
    if (g_getenv("TENON_SHOW"))
        g_printerr("%s", text);
    tenon_free(text);
}

bool fuzz_exercise(const TenonGraph *graph, GHashTable *feeds, char *const *options)
{
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func((GDestroyNotify)tenon_value_free);
    g_autoptr(GPtrArray) for_model = g_ptr_array_new(), for_session = g_ptr_array_new();
    g_autoptr(TenonModel) model = NULL;
    Feeder feeder = {graph, feeds, made};
    void *saved = NULL;
    size_t n_saved_bytes;
    bool has_run = false;

    fuzz_n_exercised++;
    if (does(DUMP_TEXT) || does(DUMP_DOT) || g_getenv("TENON_SHOW"))
        dump(graph);

    g_autofree char *quantize = does(QUANTIZE) ? calibrate(&feeder) : NULL;
    const char *const limits[] = {LIMITS, does(USE_DATAFLOW) ? "executor=dataflow" : NULL, NULL};

    for (; options && *options; options++)
        g_ptr_array_add(is_for_session(*options) ? for_session : for_model, *options);
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        g_ptr_array_add(for_session, (char *)limits[i]);
    g_ptr_array_add(for_model, does(SKIP_REWRITES) ? "rewrites=off"
                               : does(HALVE)       ? "transform=precision to=mixed-bf16"
                               : does(TURN_LAYOUT) ? "transform=layout host=nhwc"
                                                   : quantize);
    g_ptr_array_add(for_model, NULL);

    if (does(SAVE_ONNX))
        fuzz_check(tenon_graph_save_memory(graph, ".onnx", NULL, &saved, &n_saved_bytes));
    /* An extra transform may not suit the graph, which is then run without. */
    if (fuzz_check(tenon_model_compile(graph, option_list(for_model), &model)) ||
        (!options && for_model->pdata[0] && fuzz_check(tenon_model_compile(graph, NULL, &model))))
        has_run = run(model, &feeder, option_list(for_session));
    if (model && does(SAVE_ENGINE))
        fuzz_check(tenon_model_save_memory(model, NULL, &saved, &n_saved_bytes));
    tenon_free(saved);
    fuzz_n_ran += has_run;
    return has_run;
}

void fuzz_exercise_file(const char *path)
{
    g_autoptr(TenonGraph) graph = NULL;

    if (fuzz_check(tenon_graph_load(fuzz_runtime(), path, NULL, &graph)))
        fuzz_exercise(graph, NULL, NULL);
}

void fuzz_exercise_bytes(const void *bytes, size_t n_bytes)
{
    g_autofree char *folder = fuzz_seed_path("external");
    g_autoptr(TenonGraph) graph = NULL;

    fuzz_vary(n_bytes);
    if (fuzz_check(tenon_graph_load_memory(fuzz_runtime(), bytes, n_bytes, folder, NULL, &graph)))
        fuzz_exercise(graph, NULL, NULL);
}
