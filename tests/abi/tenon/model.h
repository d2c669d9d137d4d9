/* For hosts: loading and saving graphs, and compiling them into models. */
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include <tenon/runtime.h>

typedef struct TenonModel TenonModel; /* immutable; any thread */

/* Graphs: see <tenon/graph.h> to read and build them. */

TENON_API TenonGraph *tenon_graph_new(TenonRuntime *runtime);

/* Reads a model, recognised by its content. The file is mapped, and must not be changed in place
 * while the graph or a model made from it lives. Fails with FILE_NOT_FOUND, FILE_ERROR,
 * EMPTY_FILE, UNKNOWN_FORMAT, TRUNCATED_MODEL or MALFORMED_MODEL, among others. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_load(TenonRuntime *runtime, const char *path,
                                                      TenonGraph **out_graph);

/* Likewise from memory, which is not needed afterwards. @folder, or NULL, holds the files that
 * the model refers to. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_load_memory(TenonRuntime *runtime,
                                                             const void *bytes, size_t n_bytes,
                                                             const char *folder,
                                                             TenonGraph **out_graph);

/* Fills in each operand's type and each node's operator, as far as they can be known, under the
 * options of tenon_model_compile(). Nodes that nobody serves are no failure: they are left with
 * no plugin. Fails as compiling does. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_infer(TenonGraph *graph,
                                                       const char *const *options);

/* Writes what @graph's outputs need, in the format that the suffix of @path names. Operands that
 * lack a name or share one get their own, and outputs without a type are inferred; @graph is not
 * changed. @path is replaced whole or not at all, and may be the file that @graph came from. Fails
 * with UNKNOWN_FORMAT, FILE_ERROR, as compiling does, or because the format cannot hold the graph.
 * The options are the format's. For ".onnx":
 *
 *   external_data=auto|on|off  puts large tensors in PATH.data; `auto` does so above 2 GB
 *   opset=[DOMAIN=]N           the opset to give nodes that have TENON_NEWEST_OPSET; repeatable */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_save(const TenonGraph *graph, const char *path,
                                                      const char *const *options);
TENON_API void tenon_graph_free(TenonGraph *graph);

/* Models */

/* Verifies, infers, rewrites and packs a copy of @graph. Fails with GRAPH_CYCLE, UNDEFINED_OPERAND,
 * INVALID_GRAPH, UNSUPPORTED_OPERATOR (listing them all), or as an operator does.
 *
 *   shape=NAME=1x3x224x224   fixes an input's shape; `?` leaves a dim open; repeatable.
 *                            Naming a constant makes it a further input.
 *   output=NAME              any operand, in place of the graph's outputs; repeatable
 *   rewrites=on|off          default: on
 *   disable=RULE             switches one rewrite off; repeatable */
TENON_API TENON_MUST_USE TenonStatus tenon_model_compile(const TenonGraph *graph,
                                                         const char *const *options,
                                                         TenonModel **out_model);

/* tenon_graph_load(), then tenon_model_compile(). */
TENON_API TENON_MUST_USE TenonStatus tenon_model_load(TenonRuntime *runtime, const char *path,
                                                      const char *const *options,
                                                      TenonModel **out_model);
TENON_API void tenon_model_free(TenonModel *model);

/* The graph as it runs, for reading only. Its inputs and outputs are the model's. */
TENON_API const TenonGraph *tenon_model_graph(const TenonModel *model);

/* The name by which the host knows output @index; NULL past the last. */
TENON_API const char *tenon_model_output_name(const TenonModel *model, size_t index);

#endif
