/* For hosts: running a float model on samples, to calibrate it for the `quantize` and `precision`
 * transforms, and to see what quantising costs. The bundled plugin `low_precision` serves this. */
#ifndef TENON_EXT_QUANTIZER_H
#define TENON_EXT_QUANTIZER_H

#include <tenon/tenon.h>

#define TENON_QUANTIZER "tenon.quantizer/1"

typedef struct TenonSamples {
    size_t struct_size;

    /* Sets @out_inputs, which has a NULL for each input of the graph, to sample @index, or declines
     * past the last. State and unused inputs may stay NULL. The values must last until the next
     * call. It is called on the caller's thread for 0, 1, 2... once each, so it may show progress;
     * a failure, such as CANCELLED, stops the work. */
    TenonStatus (*read)(void *context, size_t index, const TenonValue **out_inputs);
    void *context;
    const char *const *session_options; /* for the sessions that run the samples, or NULL */
} TenonSamples;

#define TENON_SAMPLES_INIT .struct_size = sizeof(TenonSamples)

/* An error is the norm of the difference from the float result, over the norm of that result. */
typedef struct TenonLayerError {
    size_t struct_size;
    const char *name;   /* of the layer, or of a model's output */
    const char *opcode; /* NULL for an output, which has only a total error */
    int n_bits;         /* of the activations that the layer reads */
    double own_error;   /* when every other layer is exact */
    double total_error; /* in the quantised model */
} TenonLayerError;

/* @error is good until this returns. A failure stops the report. */
typedef TenonStatus (*TenonLayerReport)(void *context, const TenonLayerError *error);

/* What the plugin, which links against nothing, borrows from libtenon to run a graph. */
typedef struct TenonRunner {
    size_t struct_size;
    __typeof__(tenon_error_message) *error_message;
    __typeof__(tenon_graph_clone) *graph_clone;
    __typeof__(tenon_graph_infer) *graph_infer;
    __typeof__(tenon_graph_free) *graph_free;
    __typeof__(tenon_model_compile) *model_compile;
    __typeof__(tenon_model_free) *model_free;
    __typeof__(tenon_session_new) *session_new;
    __typeof__(tenon_session_bind) *session_bind;
    __typeof__(tenon_session_get_state) *session_get_state;
    __typeof__(tenon_session_run) *session_run;
    __typeof__(tenon_session_output) *session_output;
    __typeof__(tenon_session_free) *session_free;
} TenonRunner;

/* The extension's table. Use it through the two functions at the end. */
typedef struct TenonQuantizer {
    size_t struct_size;
    TenonStatus (*calibrate)(const TenonRunner *runner, const TenonGraph *graph,
                             const char *const *options, const TenonSamples *samples,
                             char **out_ranges);
    TenonStatus (*measure)(const TenonRunner *runner, const TenonGraph *graph,
                           const char *const *options, const TenonSamples *samples,
                           TenonLayerReport report, void *context);
} TenonQuantizer;

static inline TenonStatus tenon_quantizer_find_(const TenonGraph *graph,
                                                const TenonQuantizer **out_quantizer,
                                                const TenonRunner **out_runner)
{
    static const TenonRunner runner = {
        sizeof(TenonRunner), tenon_error_message,     tenon_graph_clone, tenon_graph_infer,
        tenon_graph_free,    tenon_model_compile,     tenon_model_free,  tenon_session_new,
        tenon_session_bind,  tenon_session_get_state, tenon_session_run, tenon_session_output,
        tenon_session_free,
    };

    *out_runner = &runner;
    *out_quantizer = (const TenonQuantizer *)tenon_graph_extension(graph, TENON_QUANTIZER);
    if (!*out_quantizer)
        return tenon_fail(graph, TENON_NOT_FOUND, "this needs the plugin low_precision");
    return TENON_OK;
}

/* Runs @graph on @samples, and yields the range of each float operand as text: what the transforms
 * take as `ranges=TEXT`, or from a file as `cache=FILE`. Free it with tenon_free(). @options are
 * those of `quantize`, of which it reads `method`, `percentile` and `decay`; any other is only
 * checked. Fails with NOT_FOUND without the plugin, with INVALID_DATA for a sample that holds NaN,
 * with INVALID_ARGUMENT if there is none, or as compiling and running do. */
TENON_MUST_USE static inline TenonStatus tenon_graph_calibrate(const TenonGraph *graph,
                                                               const char *const *options,
                                                               const TenonSamples *samples,
                                                               char **out_ranges)
{
    const TenonQuantizer *quantizer;
    const TenonRunner *runner;

    *out_ranges = NULL;
    TENON_TRY(tenon_quantizer_find_(graph, &quantizer, &runner));
    return quantizer->calibrate(runner, graph, options, samples, out_ranges);
}

/* Compares the float @graph, on @samples, with what `quantize` would make of it under @options.
 * Calls @report for each quantised layer, the worst own error first, and then for each float
 * output. Fails as the transform and tenon_graph_calibrate() do. */
TENON_MUST_USE static inline TenonStatus
tenon_graph_measure_quantization(const TenonGraph *graph, const char *const *options,
                                 const TenonSamples *samples, TenonLayerReport report,
                                 void *context)
{
    const TenonQuantizer *quantizer;
    const TenonRunner *runner;

    TENON_TRY(tenon_quantizer_find_(graph, &quantizer, &runner));
    return quantizer->measure(runner, graph, options, samples, report, context);
}

#endif
