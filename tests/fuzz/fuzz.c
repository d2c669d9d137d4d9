/* Takes a graph as far as it will go: through a dump, compiling, and two runs. */
#include "fuzz.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_INPUT_ELEMENTS = 1 << 16 };

size_t fuzz_n_exercised, fuzz_n_ran;

TenonRuntime *fuzz_runtime(void)
{
    static TenonRuntime *runtime;

    if (!runtime && tenon_runtime_new((const char *[]){"threads=1", NULL}, &runtime) != TENON_OK)
        g_error("%s", tenon_error_message());
    return runtime;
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
    if (status == TENON_INTERNAL || status == TENON_PLUGIN_ERROR || status == TENON_DECLINED ||
        !*tenon_error_message() || !g_utf8_validate(tenon_error_message(), -1, NULL)) {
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

/* So that a sanitizer sees an output that is smaller than it claims. */
static void read_whole(const TenonValue *value)
{
    if (value->kind == TENON_TENSOR)
        g_free(g_memdup2(value->data, tenon_tensor_n_bytes(value)));
    for (size_t i = 0; i < value->n_items; i++)
        read_whole(value->items[i]);
}

static bool run(TenonModel *model, GHashTable *feeds)
{
    static const char *const limits[] = {"timeout_ms=200", "memory_limit=32M", NULL};
    const TenonGraph *graph = tenon_model_graph(model);
    g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func((GDestroyNotify)tenon_value_free);
    g_autoptr(TenonSession) session = NULL;

    if (!fuzz_check(tenon_session_new(model, limits, &session)))
        return false;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        const TenonOperand *input = graph->inputs[i];
        TenonValue *value = feeds ? g_hash_table_lookup(feeds, input->name) : NULL;

        if (tenon_session_get_state(session, input->name))
            continue;
        if (!value)
            g_ptr_array_add(made, value = fuzz_value_like(input->type));
        if (!value || !fuzz_check(tenon_session_bind(session, input->name, value)))
            return false;
    }
    for (int n_runs = 0; n_runs < 2; n_runs++)
        if (!fuzz_check(tenon_session_run(session)))
            return false;
    for (size_t i = 0; i < graph->n_outputs; i++)
        read_whole(tenon_session_output(session, i));
    return true;
}

void fuzz_exercise(const TenonGraph *graph, GHashTable *feeds)
{
    g_autoptr(TenonModel) model = NULL;

    fuzz_n_exercised++;
    tenon_free(tenon_graph_dump(graph, TENON_DUMP_TEXT));
    if (fuzz_check(tenon_model_compile(graph, NULL, &model)))
        fuzz_n_ran += run(model, feeds);
}

void fuzz_exercise_file(const char *path)
{
    g_autoptr(TenonGraph) graph = NULL;

    if (fuzz_check(tenon_graph_load(fuzz_runtime(), path, NULL, &graph)))
        fuzz_exercise(graph, NULL);
}
