/* All that a host includes: load a model, bind inputs, run, read outputs.
 *
 * A Runtime holds the plugins and threads, a Model is a compiled graph, and a Session runs it.
 * Each keeps alive what it was made from, so they may be freed in any order; freeing NULL does
 * nothing. Options are NULL, or a NULL-terminated list of "key=value" strings, in which an unknown
 * key is an error. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/plugin.h>

typedef struct TenonRuntime TenonRuntime; /* any thread */
typedef struct TenonModel TenonModel;     /* immutable; any thread */
typedef struct TenonSession TenonSession; /* one thread at a time */

/* "major.minor.patch". */
TENON_API const char *tenon_version(void);

/* @status in words: "shape mismatch". */
TENON_API const char *tenon_status_name(TenonStatus status);

/* The cause of this thread's latest failure, as printable UTF-8. Good until its next failure. */
TENON_API const char *tenon_error_message(void);

/* Runtimes */

/* Finds plugins: those of the options, of TENON_PLUGIN_PATH, then the bundled ones beside the
 * library. Fails if a `plugin` option's file does not load; any other that does not is listed.
 *
 *   plugin=PATH            a plugin, or a folder of them; repeatable
 *   bad_plugin=fail|skip   with `skip`, such a file is listed too, and is no failure
 *   search=on|off          `off` loads only the plugins of the options
 *   threads=N              1 to 1024, the caller included; default: the CPUs that it may use
 *   isa=baseline|avx2|avx512   caps the instruction set; default: TENON_ISA, else no cap
 *   subnormals=keep|flush  whether runs treat subnormal floats as zero; default: keep */
TENON_API TENON_MUST_USE TenonStatus tenon_runtime_new(const char *const *options,
                                                       TenonRuntime **out_runtime);
TENON_API void tenon_runtime_free(TenonRuntime *runtime);

TENON_API size_t tenon_runtime_n_threads(const TenonRuntime *runtime);

/* The instruction set in use, as the `isa` option names it. */
TENON_API const char *tenon_runtime_isa(const TenonRuntime *runtime);

/* Has @log called with each warning, on the thread that meets it. Set it before sharing
 * @runtime between threads. */
TENON_API void tenon_runtime_set_log(TenonRuntime *runtime,
                                     void (*log)(void *context, const char *message),
                                     void *context);

typedef enum TenonPluginRank {
    TENON_RANK_USER = 0,
    TENON_RANK_BUNDLED = 1, /* gives way to a user's plugins and to a model's own functions */
    TENON_RANK_FORCE_32_BITS = 0x7fffffff
} TenonPluginRank;

/* Adds a plugin that is linked into this program, for models compiled from now on. Fails as
 * @entry does. */
TENON_API TENON_MUST_USE TenonStatus tenon_runtime_add_plugin(TenonRuntime *runtime,
                                                              TenonPluginEntry entry,
                                                              TenonPluginRank rank);

/* Adds this program's own operators, a NULL-terminated list, as a user's plugin called @name. The
 * list and the name are copied; the descriptors must outlive the runtime. Fails with PLUGIN_ERROR
 * or ABI_MISMATCH, and then adds none of them. */
TENON_API TENON_MUST_USE TenonStatus tenon_runtime_add_ops(TenonRuntime *runtime, const char *name,
                                                           const TenonOp *const *ops);

typedef struct TenonPluginInfo {
    size_t struct_size;
    const char *name;
    const char *path; /* NULL if it is linked in */
    TenonPluginRank rank;
    TenonStatus status; /* of loading it */
    const char *error;  /* why it did not load, or NULL */
    size_t n_ops;
    const TenonOp *const *ops;
    size_t n_rules;
    const TenonRule *const *rules;
    size_t n_loaders;
    const TenonLoader *const *loaders;
    size_t n_extensions;
    const char *const *extensions;
} TenonPluginInfo;

/* Plugin @index in search order, opened if need be; NULL past the last. The runtime owns it. */
TENON_API const TenonPluginInfo *tenon_runtime_plugin(TenonRuntime *runtime, size_t index);

/* Candidate @index for @opcode, at any opset, in the order that they are asked; NULL past the
 * last. @out_plugin may be NULL. */
TENON_API const TenonOp *tenon_runtime_candidate(TenonRuntime *runtime, const char *opcode,
                                                 size_t index, const TenonPluginInfo **out_plugin);

/* The words and marks of a port in an operator's `signature`. */
enum {
    TENON_PORT_VALUE = 1 << 0,
    TENON_PORT_SHAPE = 1 << 1,
    TENON_PORT_PACKED = 1 << 2,
    TENON_PORT_IN_PLACE = 1 << 3,
    TENON_PORT_PITCHED = 1 << 4,
    TENON_PORT_OPTIONAL = 1 << 16,
    TENON_PORT_REPEATED = 1 << 17
};

/* One input or output in an operator's `signature`. */
typedef struct TenonPort {
    size_t struct_size;
    const char *name;
    uint64_t dtypes;     /* of the tensors that it takes */
    uint32_t containers; /* bit k: it takes values of the TenonKind k */
    uint32_t flags;
    char variable; /* 'A' to 'Z', or 0 */
} TenonPort;

/* One entry in an operator's `attributes`. */
typedef struct TenonAttrSpec {
    size_t struct_size;
    const char *name;
    const char *choices; /* "a|b", or NULL */
    TenonAttrKind kind;
    bool is_required;
} TenonAttrSpec;

/* What @op declares, parsed: entry @index, or NULL past the last or if @runtime does not have @op.
 * The runtime owns it. */
TENON_API const TenonPort *tenon_runtime_op_input(TenonRuntime *runtime, const TenonOp *op,
                                                  size_t index);
TENON_API const TenonPort *tenon_runtime_op_output(TenonRuntime *runtime, const TenonOp *op,
                                                   size_t index);
TENON_API const TenonAttrSpec *tenon_runtime_op_attr(TenonRuntime *runtime, const TenonOp *op,
                                                     size_t index);

/* Another user's plugin that is asked before candidate @index only because it was found first: it
 * has the same priority, and some of the same opsets and input types. Else NULL. */
TENON_API const TenonPluginInfo *tenon_runtime_tied_with(TenonRuntime *runtime, const char *opcode,
                                                         size_t index);

/* The table that some plugin offers as extension @name, or NULL. Good as long as the runtime. */
TENON_API const void *tenon_runtime_extension(TenonRuntime *runtime, const char *name);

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

/* Sessions */

/* If the inputs' shapes are all known, this plans for them at once.
 *
 *   reuse=any|none   `none` gives each operand its own allocation, for memory checkers */
TENON_API TENON_MUST_USE TenonStatus tenon_session_new(TenonModel *model,
                                                       const char *const *options,
                                                       TenonSession **out_session);
TENON_API void tenon_session_free(TenonSession *session);

/* Binds @value to input @name, for every run until the next binding. A numeric tensor's data is
 * not copied: it must stay valid through those runs, and may change between them. An output of this
 * session may be bound too. Fails with NOT_FOUND, TYPE_MISMATCH or SHAPE_MISMATCH. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_bind(TenonSession *session, const char *name,
                                                        const TenonValue *value);

/* Runs the model. After a failure there are no outputs, and the session is still usable. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_run(TenonSession *session);

/* Makes the run in progress, if there is one, fail with CANCELLED. Any thread. */
TENON_API void tenon_session_cancel(TenonSession *session);

/* Output @index of the latest run, good until the next; NULL if there is none. */
TENON_API const TenonValue *tenon_session_output(const TenonSession *session, size_t index);

/* The bytes that the latest plan sets aside for operands and scratch. Fails with
 * SHAPE_NOT_INFERABLE if there has been no plan yet, since an input's shape is open. */
TENON_API TENON_MUST_USE TenonStatus tenon_session_arena_size(const TenonSession *session,
                                                              size_t *out_n_bytes);

/* Called after each node that runs, with the node's inputs and outputs and the time that it took.
 * It sees them as the operator does, pitches included; under reuse=none all are dense.
 * A failure stops the run. */
typedef TenonStatus (*TenonObserver)(void *context, const TenonCall *call, double seconds);

/* Sets the observer, or with NULL removes it. */
TENON_API void tenon_session_observe(TenonSession *session, TenonObserver observer, void *context);

#endif
