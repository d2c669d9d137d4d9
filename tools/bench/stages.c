/* Takes a model through each stage of its life, with inputs of zeros, and prints a line for each:
 * its name and the CPU seconds that it took, or "memory" and the peak in bytes up to the first
 * result. `stages MODEL FOLDER` saves its files in FOLDER. */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/tenon.h>
#include <time.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void check(TenonStatus status)
{
    if (status == TENON_OK)
        return;
    fprintf(stderr, "%s: %s\n", tenon_status_name(status), tenon_error_message());
    exit(EXIT_FAILURE);
}

static void report(const char *stage, clock_t start, TenonStatus status)
{
    check(status);
    printf("%s %.6f\n", stage, (double)(clock() - start) / CLOCKS_PER_SEC);
}

/* getrusage() would count the memory of the process that started this one. */
static void report_peak_memory(void)
{
    g_autofree char *status = NULL;

    if (!g_file_get_contents("/proc/self/status", &status, NULL, NULL))
        exit(EXIT_FAILURE);
    printf("memory %ld\n", 1024 * strtol(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10));
}

#define TIME(stage, call)                                                                          \
    do {                                                                                           \
        clock_t start = clock();                                                                   \
        report(stage, start, call);                                                                \
    } while (0)

static TenonStatus plan(TenonModel *model, const char *executor, TenonSession **out_session)
{
    static const float zeros[1024];
    const TenonGraph *graph = tenon_model_graph(model);

    TENON_TRY(tenon_session_new(model, OPTIONS(executor), out_session));
    for (size_t i = 0; i < graph->n_inputs; i++) {
        TenonValue input = *graph->inputs[i]->type;

        if (tenon_tensor_n_bytes(&input) > sizeof zeros)
            return tenon_fail(graph, TENON_LIMIT_EXCEEDED, "input %zu is too large", i);
        input.data = (void *)zeros;
        TENON_TRY(tenon_session_bind(*out_session, graph->inputs[i]->name, &input));
    }
    return tenon_session_plan(*out_session);
}

int main(int n_arguments, char **arguments)
{
    TenonRuntime *runtime;
    TenonGraph *graph;
    TenonModel *model;
    TenonSession *session;

    if (n_arguments != 3)
        return EXIT_FAILURE;

    g_autofree char *engine = g_build_filename(arguments[2], "saved.tenon", NULL);
    g_autofree char *onnx = g_build_filename(arguments[2], "saved.onnx", NULL);

    check(tenon_runtime_new(OPTIONS("threads=2"), &runtime));
    TIME("load", tenon_graph_load(runtime, arguments[1], NULL, &graph));
    TIME("compile", tenon_model_compile(graph, NULL, &model));
    TIME("plan", plan(model, "executor=linear", &session));
    TIME("run", tenon_session_run(session));
    report_peak_memory();
    tenon_session_free(session);

    TIME("dataflow_plan", plan(model, "executor=dataflow", &session));
    TIME("dataflow_run", tenon_session_run(session));
    tenon_session_free(session);

    TIME("engine_save", tenon_model_save(model, engine, NULL));
    tenon_model_free(model);
    TIME("engine_load", tenon_model_load(runtime, engine, NULL, &model));
    tenon_model_free(model);
    if (g_str_has_suffix(arguments[1], ".onnx"))
        TIME("onnx_save", tenon_graph_save(graph, onnx, NULL));
    tenon_graph_free(graph);
    tenon_runtime_free(runtime);
    return EXIT_SUCCESS;
}
