/* For hosts: loading and saving graphs, and compiling them into models. */
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include <tenon/runtime.h>

typedef struct TenonModel TenonModel; /* immutable; any thread */

/* Graphs: see <tenon/graph.h> to read and build them. Free each with tenon_graph_free(). Any number
 * of threads may pass one as `const` at once, while none edits it. */

/* An empty graph. Never NULL. Any thread. */
TENON_API TenonGraph *tenon_graph_new(TenonRuntime *runtime);

/* An independent copy of a top-level graph, which shares only the content of constants. */
TENON_API TenonGraph *tenon_graph_clone(const TenonGraph *graph);

/* Adds a constant whose data, a dense numeric tensor's, is not copied. It must stay valid and
 * unchanged until @release, unless that is NULL, is called with @context: once, on any thread, when
 * no graph, model or output has it any more. Fails as the builder does, and then releases too. */
TENON_API TenonOperand *tenon_graph_borrow_constant(TenonGraph *graph, const char *name,
                                                    const TenonTensor *tensor,
                                                    void (*release)(void *context), void *context);

/* Reads a model, recognised by its content: a file, a pipe, or a folder that is a package. Unless
 * the runtime has `files=copy`, the file is mapped, and must not be changed in place while the
 * graph or a model made from it lives. Of the options of tenon_model_compile(), this heeds
 * `signature` and passes over the others. Any thread. Fails with FILE_NOT_FOUND, FILE_ERROR,
 * EMPTY_FILE, UNKNOWN_FORMAT, TRUNCATED_MODEL, MALFORMED_MODEL, CORRUPT_ENGINE or LIMIT_EXCEEDED,
 * among others; or with NOT_FOUND, listing the model's signatures. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_load(TenonRuntime *runtime, const char *path,
                                                      const char *const *options,
                                                      TenonGraph **out_graph);

/* Likewise from memory, which is not needed afterwards. @folder, or NULL, holds the files that
 * the model refers to. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_load_memory(TenonRuntime *runtime,
                                                             const void *bytes, size_t n_bytes,
                                                             const char *folder,
                                                             const char *const *options,
                                                             TenonGraph **out_graph);

/* Fills in each operand's type and each node's operator, as far as they can be known, under the
 * options of tenon_model_compile(). Nodes that nobody serves are no failure: they are left with
 * no plugin. Fails as compiling does. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_infer(TenonGraph *graph,
                                                       const char *const *options);

/* A copy of @graph as the options of tenon_model_compile() make it: cut, shaped and transformed,
 * with only the nodes that its outputs need, in running order, and inferred. Find any operand in it
 * with tenon_graph_find_operand(). Fails as tenon_graph_infer() does. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_profile(const TenonGraph *graph,
                                                         const char *const *options,
                                                         TenonGraph **out_graph);

typedef enum TenonDumpFormat {
    TENON_DUMP_TEXT = 0, /* for people: a line for each input, constant, node and output */
    TENON_DUMP_DOT = 1,  /* for Graphviz; nodes that have no plugin are red */
    TENON_DUMP_FORCE_32_BITS = 0x7fffffff
} TenonDumpFormat;

/* @graph as it stands, sound or not, as printable UTF-8. Free it with tenon_free(). */
TENON_API char *tenon_graph_dump(const TenonGraph *graph, TenonDumpFormat format);

/* Writes what @graph's outputs need, in the format that the suffix of @path names. Operands that
 * lack a name or share one get their own, and outputs without a type are inferred; @graph is not
 * changed. @path, in a folder that exists, is replaced whole or not at all, and may be the file
 * that @graph came from. Fails with UNKNOWN_FORMAT, FILE_ERROR, as compiling does, or because the
 * format cannot hold the graph. The options are the format's. For ".onnx":
 *
 *   external_data=auto|on|off  puts large tensors in PATH.data; `auto` does so above 2 GB
 *   opset=[DOMAIN=]N           the opset to give nodes that have TENON_NEWEST_OPSET; repeatable */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_save(const TenonGraph *graph, const char *path,
                                                      const char *const *options);

/* Likewise to memory, in the format of @suffix, such as ".onnx". Free @out_bytes with tenon_free().
 * Fails with INVALID_ARGUMENT too, if the model would need a second file. */
TENON_API TENON_MUST_USE TenonStatus tenon_graph_save_memory(const TenonGraph *graph,
                                                             const char *suffix,
                                                             const char *const *options,
                                                             void **out_bytes, size_t *out_n_bytes);

TENON_API void tenon_graph_free(TenonGraph *graph);

/* Models. Free each with tenon_model_free(). */

/* Verifies, infers, rewrites and packs a copy of @graph. Fails with GRAPH_CYCLE, UNDEFINED_OPERAND,
 * INVALID_GRAPH, UNSUPPORTED_OPERATOR (listing them all), LIMIT_EXCEEDED, or as an operator does.
 *
 *   input=NAME               makes any operand a further input, of the type and shape inferred for
 *                            it; inputs that nothing reads any more are dropped; repeatable
 *   type=NAME=float32        sets an input's element type; repeatable
 *   shape=NAME=1x3x224x224   fixes an input's shape; `?` leaves a dim open; repeatable.
 *                            Naming a constant makes it a further input.
 *   output=NAME              any operand, in place of the graph's outputs; repeatable
 *   transform=NAME KEY=VALUE...   see tenon_graph_transform(); words are quoted as in a shell.
 *                            The four options above speak of the graph as it is at their place in
 *                            the list, before the transform or after it. Repeatable.
 *   signature=KEY            which of a file's entry points to load: see tenon_graph_load()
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

/* The graph as it runs, which @model owns. Its inputs and outputs are the model's. */
TENON_API const TenonGraph *tenon_model_graph(const TenonModel *model);

/* The name by which the host knows output @index, good as long as @model; NULL past the last. */
TENON_API const char *tenon_model_output_name(const TenonModel *model, size_t index);

#endif
