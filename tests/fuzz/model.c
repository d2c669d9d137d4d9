/* Fuzzes a format whose model is one file: ONNX, TFLite or Circle, as the seeds lead. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t n_bytes)
{
    g_autoptr(TenonGraph) graph = NULL;

    if (fuzz_check(tenon_graph_load_memory(fuzz_runtime(), bytes, n_bytes, NULL, NULL, &graph)))
        fuzz_exercise(graph, NULL);
    return 0;
}
