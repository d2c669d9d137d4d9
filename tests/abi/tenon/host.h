/* The table through which plugins reach Tenon without linking against it.
 *
 * A *handle* is any object that begins with a pointer to this table: a runtime, plugin, source,
 * sink, graph, node, operand or call. Use the inline wrappers of the other headers, which state
 * each function's contract. The table only ever grows at its end. */
#ifndef TENON_HOST_H
#define TENON_HOST_H

#include <stdarg.h>
#include <tenon/base.h>

/* Does items @begin to @end, @end excluded, of a tenon_parallel_for(). No two tasks of one such
 * loop run at the same time with the same @worker, which is below the call's n_workers. */
typedef TenonStatus (*TenonTask)(void *context, size_t begin, size_t end, size_t worker);

/* Writes the zeroed @bytes of a pack: see tenon_pack(). */
typedef TenonStatus (*TenonPackFill)(TenonCall *call, const void *context, void *bytes);

/* Whether @bytes, which may be forged, are safe to use as a pack: see tenon_pack_checked(). */
typedef bool (*TenonPackCheck)(const void *context, const void *bytes);

/* Maps @n floats from @x to @y, which may be @x. Called from any thread; it cannot fail. */
typedef void (*TenonSpan)(const void *state, size_t n, const float *x, float *y);

/* Reads the file at @path, like "a/b" or "" for the root, in @archive. With NULL @bytes it sets
 * *@n_bytes, else it writes that many. Declines a folder; fails with FILE_NOT_FOUND. */
typedef TenonStatus (*TenonUnpack)(void *archive, const char *path, void *bytes, size_t *n_bytes);

struct TenonHost {
    size_t struct_size;

    void (*set_message)(const char *format, va_list arguments);
    const char *(*describe)(const TenonGraph *graph, const TenonValue *value);
    TenonStatus (*value_new)(const TenonValue *like, TenonValue **out_value);
    void (*value_free)(TenonValue *value);
    TenonStatus (*count_memory)(size_t n_bytes);

    TenonStatus (*plugin_begin)(TenonPlugin *plugin, const char *name, size_t host_size);
    TenonStatus (*plugin_add_op)(TenonPlugin *plugin, const TenonOp *op);
    TenonStatus (*plugin_add_rule)(TenonPlugin *plugin, const TenonRule *rule);
    TenonStatus (*plugin_add_loader)(TenonPlugin *plugin, const TenonLoader *loader);
    TenonStatus (*plugin_add_extension)(TenonPlugin *plugin, const char *name, const void *table);
    TenonStatus (*plugin_add_transform)(TenonPlugin *plugin, const TenonTransform *transform);

    TenonStatus (*source_open)(TenonSource *source, const char *name, TenonSource **out_source);
    TenonStatus (*source_load)(TenonSource *source, const char *name, TenonGraph **out_graph);
    void (*source_mount)(TenonSource *source, TenonUnpack unpack, void *archive);
    TenonStatus (*sink_write)(TenonSink *sink, const void *bytes, size_t n_bytes);
    TenonStatus (*sink_open)(TenonSink *sink, const char *name, TenonSink **out_sink);
    const char *(*sink_option)(const TenonSink *sink, const char *key, size_t index);

    TenonOperand *(*graph_add_operand)(TenonGraph *graph, const char *name);
    TenonOperand *(*graph_add_input)(TenonGraph *graph, const char *name, const TenonValue *type);
    TenonOperand *(*graph_add_constant)(TenonGraph *graph, const char *name,
                                        const TenonValue *value);
    void (*graph_add_output)(TenonGraph *graph, TenonOperand *operand, const TenonValue *type);
    TenonNode *(*graph_add_node)(TenonGraph *graph, const char *opcode, int opset, const char *name,
                                 size_t n_inputs, TenonOperand *const *inputs, size_t n_outputs,
                                 TenonOperand *const *outputs);
    TenonNode *(*graph_copy_node)(TenonGraph *graph, const TenonNode *node);
    void (*graph_inline)(TenonGraph *graph, const TenonGraph *body, TenonOperand *const *inputs,
                         TenonOperand **out_outputs);
    TenonGraph *(*graph_add_function)(TenonGraph *graph, const char *opcode, size_t n_defaults,
                                      const TenonAttr *const *defaults);
    void (*graph_replace)(TenonGraph *graph, TenonOperand *old, TenonOperand *replacement);
    int64_t (*graph_symbol)(TenonGraph *graph, const char *name);
    const char *(*graph_symbol_name)(const TenonGraph *graph, int64_t dim);
    void (*graph_warn)(const TenonGraph *graph, const char *format, va_list arguments);
    const void *(*graph_extension)(const TenonGraph *graph, const char *name);
    void (*graph_add_state)(TenonGraph *graph, TenonOperand *input, TenonOperand *output,
                            const TenonValue *initial);
    TenonOperand *(*graph_find_operand)(const TenonGraph *graph, const char *name);
    void (*graph_set_inputs)(TenonGraph *graph, size_t n_inputs, TenonOperand *const *inputs);
    void (*graph_set_outputs)(TenonGraph *graph, size_t n_outputs, TenonOperand *const *outputs);
    void (*graph_set_entry)(TenonGraph *graph, bool is_property, const char *key,
                            const char *value);
    TenonStatus (*graph_transform)(TenonGraph *graph, const char *name, const char *const *options);
    const char *(*graph_find_opcode)(const TenonGraph *graph, const char *domain, const char *name);
    TenonStatus (*graph_import)(TenonGraph *graph, const TenonGraph *part, const char *name);

    const TenonAttr *(*node_attr)(const TenonNode *node, const char *name);
    void (*node_set_attr)(TenonNode *node, const char *name, const TenonAttr *attr);
    void (*node_set_input)(TenonNode *node, size_t index, TenonOperand *operand);
    TenonGraph *(*node_add_subgraph)(TenonNode *node, const char *name);
    bool (*node_is)(const TenonNode *node, const char *opcode);
    void (*node_remove)(TenonNode *node);
    void (*node_set_name)(TenonNode *node, const char *name);
    TenonStatus (*node_parse_attr)(TenonNode *node, const char *name, const char *text);
    TenonStatus (*operand_value)(TenonOperand *operand, const TenonValue **out_value);
    void (*operand_set_name)(TenonOperand *operand, const char *name);
    void (*operand_set_type)(TenonOperand *operand, const TenonValue *type);
    TenonOperand *(*operand_next_state)(const TenonOperand *input);
    void (*operand_set_quantization)(TenonOperand *operand, float scale, int64_t zero_point);

    TenonStatus (*set_type)(TenonCall *call, size_t output, const TenonValue *type);
    TenonStatus (*set_shape)(TenonCall *call, size_t output, int rank, const int64_t *dims);
    TenonStatus (*alloc_output)(TenonCall *call, size_t output, int rank, const int64_t *dims);
    TenonStatus (*set_output)(TenonCall *call, size_t output, const TenonValue *value);
    TenonStatus (*set_appended)(TenonCall *call, size_t output, const TenonValue *sequence,
                                const TenonValue *item);
    void *(*alloc)(TenonCall *call, size_t n_items, size_t item_size);
    void *(*alloc_per_session)(TenonCall *call, size_t n_bytes);
    TenonStatus (*reserve_scratch)(TenonCall *call, size_t n_items, size_t item_size,
                                   size_t *out_offset);
    TenonStatus (*pack)(TenonCall *call, const char *key, size_t n_bytes, TenonPackFill fill,
                        TenonPackCheck check, const void *context, const void **out_bytes);
    TenonStatus (*parallel_for)(const TenonCall *call, size_t n, size_t grain, TenonTask task,
                                void *context);
    TenonStatus (*check_cancelled)(const TenonCall *call);
    TenonStatus (*subgraph_infer)(TenonCall *call, const TenonGraph *graph,
                                  const TenonValue *const *inputs, const TenonValue **out_types);
    TenonStatus (*subgraph_run)(TenonCall *call, const TenonGraph *graph,
                                const TenonValue *const *inputs, const TenonValue **out_values);
    TenonStatus (*subgraph_span)(TenonCall *call, const TenonGraph *graph, TenonSpan *out_span,
                                 const void **out_state);
    TenonStatus (*declare_part)(TenonCall *call, size_t input, size_t output, bool is_joined,
                                size_t offset);
};

static inline const TenonHost *tenon_host_(const void *handle)
{
    return *(const TenonHost *const *)handle;
}

/* Sets the calling thread's error message. Most code wants tenon_fail(). */
TENON_PRINTF(2, 3)
static inline void tenon_set_message(const void *handle, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    tenon_host_(handle)->set_message(format, arguments);
    va_end(arguments);
}

/* Records a printf-style message and yields @status: `return tenon_fail(call, status, "...")`.
 * Give the values at fault; Tenon adds the node, its OpCode and the plugin. */
#define tenon_fail(handle, status, ...) (tenon_set_message(handle, __VA_ARGS__), (status))

#endif
