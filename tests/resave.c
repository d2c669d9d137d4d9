/* For the Python tests of tenon_graph_save(): `resave MODEL COPY [OPTION]...`. */
#include <stdio.h>
#include <tenon/tenon.h>

int main(int argc, char **argv)
{
    TenonRuntime *runtime = NULL;
    TenonGraph *graph = NULL;

    if (argc < 3)
        return 2;

    bool is_saved = tenon_runtime_new((const char *[]){"threads=1", NULL}, &runtime) == TENON_OK &&
                    tenon_graph_load(runtime, argv[1], NULL, &graph) == TENON_OK &&
                    tenon_graph_save(graph, argv[2], (const char *const *)argv + 3) == TENON_OK;

    if (!is_saved)
        fprintf(stderr, "%s\n", tenon_error_message());
    tenon_graph_free(graph);
    tenon_runtime_free(runtime);
    return !is_saved;
}
