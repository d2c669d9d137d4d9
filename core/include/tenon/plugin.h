/* All that a plugin includes: how it offers operators, rules, transforms, loaders, extensions.
 *
 * A plugin exports one function and links against nothing of Tenon's. What it registers is
 * constant and is not copied. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <inttypes.h>
#include <tenon/op.h>

/* Descriptors leave fields out by design, of which g++ warns even when the others are named. A
 * host's code, which includes <tenon/tenon.h>, keeps the warning. */
#if defined(__cplusplus) && !defined(__clang__) && !defined(TENON_TENON_H)
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

/* Rules run phase by phase, each phase until none applies. */
typedef enum TenonPhase {
    TENON_PHASE_SIMPLIFY = 0, /* on the model's own operators: drop, merge, recognise */
    TENON_PHASE_LAYOUT = 1,   /* move to channels-last; sink and cancel the transposes */
    TENON_PHASE_FUSE = 2,     /* fold neighbours into the operators that do the work */
    TENON_PHASE_FORCE_32_BITS = 0x7fffffff
} TenonPhase;

/* A rewrite: an optimisation that may be switched off without changing the results. */
struct TenonRule {
    size_t struct_size;
    const char *name;   /* for the `disable` option */
    const char *opcode; /* the nodes that it is shown, by tenon_node_is(); default: all */
    TenonPhase phase;

    /* Looks at @node and what feeds it, and declines or builds a replacement in @patch, whose
     * nodes read existing operands directly; tenon_graph_replace() says what they replace. Tenon
     * infers the patch, checks that types and shapes are kept, applies it, and drops the nodes
     * that it leaves unused. Match before you build: the patch's nodes count as users. */
    TenonStatus (*apply)(const TenonNode *node, TenonGraph *patch);
};

#define TENON_RULE_INIT .struct_size = sizeof(TenonRule)

/* An edit that a host asks for by name, and that may change what a graph takes or computes. */
struct TenonTransform {
    size_t struct_size;
    const char *name;
    const char *summary; /* one line, for listings */
    const char *options; /* the keys that it takes, as "a|b"; default: none */
    bool needs_types;    /* has Tenon infer the graph first */

    /* Edits the top-level @graph. @options is NULL-terminated, and its keys have been checked.
     * Check all else before the first edit: a failure must leave @graph as it was. */
    TenonStatus (*apply)(TenonGraph *graph, const char *const *options);

    /* Each key that names a text file to read, with the key that takes the text itself, as
     * "cache=ranges|a=b". In a model option the text takes the name's place at once, so an
     * engine file stands alone. */
    const char *files;
};

#define TENON_TRANSFORM_INIT .struct_size = sizeof(TenonTransform)

/* Value @index of those that the "key=value" list @options has for @key; NULL past the last. */
static inline const char *tenon_option(const char *const *options, const char *key, size_t index)
{
    size_t length = strlen(key);

    for (; options && *options; options++)
        if (strncmp(*options, key, length) == 0 && (*options)[length] == '=' && index-- == 0)
            return *options + length + 1;
    return NULL;
}

/* The bytes of a model, or of a file beside it. Good until the loader returns. */
struct TenonSource {
    const TenonHost *host;
    size_t struct_size;
    const uint8_t *bytes;
    size_t n_bytes;
    TenonOwner *owner; /* give it to constants that point into @bytes, and they are not copied */
    const char *name;  /* of the file, without its folder; NULL for a model from memory */
};

/* A file being written. Good until the writer returns, and for its thread alone. */
struct TenonSink {
    const TenonHost *host;
    size_t struct_size;
    const char *name; /* without its folder */
};

/* A model format. Give `load`, or `save` and a suffix, or all three. */
struct TenonLoader {
    size_t struct_size;
    const char *name;
    /* ".onnx": files so named are shown to this loader first. With "/" it is shown folders in
     * place of files, as sources without bytes. With "?" it is shown only the files that all others
     * have declined, so that it can say what they are. */
    const char *suffix;

    /* Builds the model in the empty @graph, or declines if the content is of another format. */
    TenonStatus (*load)(TenonSource *source, TenonGraph *graph);

    /* Writes @graph, which has been verified: in it and in each function, nodes are in running
     * order and operands have names of their own. Nothing is kept if this fails. */
    TenonStatus (*save)(const TenonGraph *graph, TenonSink *sink);
    const char *save_options; /* the keys that `save` takes, as "a|b"; default: none */
};

#define TENON_LOADER_INIT .struct_size = sizeof(TenonLoader)

/* Maps the file @name in the model's folder; a backslash counts as a slash. Fails with
 * FILE_NOT_FOUND or FILE_ERROR, or with MALFORMED_MODEL if @name is absolute, has "..", or leads
 * out through a symbolic link. Links may lead into the folder of the model's own real file, the
 * blobs of the Hugging Face cache that the model is in, and the runtime's `link_folder`s. */
TENON_MUST_USE static inline TenonStatus tenon_source_open(TenonSource *source, const char *name,
                                                           TenonSource **out_source)
{
    return source->host->source_open(source, name, out_source);
}

/* Loads @name, in the model's folder, as a model of any format: for tenon_graph_import(). The graph
 * is good until the loader returns. Fails as tenon_source_open() and loaders do, with
 * MALFORMED_MODEL if a model contains itself, or with LIMIT_EXCEEDED. */
TENON_MUST_USE static inline TenonStatus tenon_source_load(TenonSource *source, const char *name,
                                                           TenonGraph **out_graph)
{
    return source->host->source_load(source, name, out_graph);
}

/* Makes @archive the model's folder until the loader returns; call it before the two above. They,
 * and the loaders of the models in it, then get their files from @unpack. */
static inline void tenon_source_mount(TenonSource *source, TenonUnpack unpack, void *archive)
{
    source->host->source_mount(source, unpack, archive);
}

/* A load may take memory in proportion to the model's files. Tenon counts the graph and values;
 * with this a loader counts what it allocates itself. Fails with OUT_OF_MEMORY once the load has
 * passed its limit in any way, so call it as the work goes on. It counts likewise in compiling and
 * planning, and elsewhere does nothing. */
TENON_MUST_USE static inline TenonStatus tenon_count_memory(const void *handle, size_t n_bytes)
{
    return tenon_host_(handle)->count_memory(n_bytes);
}

/* Appends to the file. Fails with FILE_ERROR. */
TENON_MUST_USE static inline TenonStatus tenon_sink_write(TenonSink *sink, const void *bytes,
                                                          size_t n_bytes)
{
    return sink->host->sink_write(sink, bytes, n_bytes);
}

/* Starts the file @name in the model's folder; it is kept or dropped with the model. Fails with
 * FILE_ERROR, or with INVALID_ARGUMENT if @name has a folder in it or is the model's own, or if the
 * model goes to memory. */
TENON_MUST_USE static inline TenonStatus tenon_sink_open(TenonSink *sink, const char *name,
                                                         TenonSink **out_sink)
{
    return sink->host->sink_open(sink, name, out_sink);
}

/* Value @index of those that the host gave for option @key; NULL past the last. */
static inline const char *tenon_sink_option(const TenonSink *sink, const char *key, size_t index)
{
    return sink->host->sink_option(sink, key, index);
}

/* The function that a plugin exports. It calls tenon_plugin_begin(), then adds what it offers. */
typedef TenonStatus (*TenonPluginEntry)(TenonPlugin *plugin);

/* To link several plugins into one program, compile each with its own TENON_ENTRY_NAME and pass
 * that function to tenon_runtime_add_plugin(). */
#ifndef TENON_ENTRY_NAME
#define TENON_ENTRY_NAME tenon_plugin_entry
#endif

/* Starts the definition of the entry function: `TENON_PLUGIN_ENTRY(plugin) { ... }`. */
#define TENON_PLUGIN_ENTRY(plugin)                                                                 \
    TENON_API TenonStatus TENON_ENTRY_NAME(TenonPlugin *(plugin));                                 \
    TenonStatus TENON_ENTRY_NAME(TenonPlugin *(plugin))

/* Names the plugin. Fails with ABI_MISMATCH if this Tenon is older than the plugin's headers. */
TENON_MUST_USE static inline TenonStatus tenon_plugin_begin(TenonPlugin *plugin, const char *name)
{
    return tenon_host_(plugin)->plugin_begin(plugin, name, sizeof(TenonHost));
}

/* Adds the operators of a NULL-terminated list. These five fail with PLUGIN_ERROR. */
TENON_MUST_USE static inline TenonStatus tenon_plugin_add_ops(TenonPlugin *plugin,
                                                              const TenonOp *const *ops)
{
    for (; *ops; ops++)
        TENON_TRY(tenon_host_(plugin)->plugin_add_op(plugin, *ops));
    return TENON_OK;
}

/* Adds the rules of a NULL-terminated list, to be tried in this order. */
TENON_MUST_USE static inline TenonStatus tenon_plugin_add_rules(TenonPlugin *plugin,
                                                                const TenonRule *const *rules)
{
    for (; *rules; rules++)
        TENON_TRY(tenon_host_(plugin)->plugin_add_rule(plugin, *rules));
    return TENON_OK;
}

TENON_MUST_USE static inline TenonStatus tenon_plugin_add_loader(TenonPlugin *plugin,
                                                                 const TenonLoader *loader)
{
    return tenon_host_(plugin)->plugin_add_loader(plugin, loader);
}

TENON_MUST_USE static inline TenonStatus tenon_plugin_add_transform(TenonPlugin *plugin,
                                                                    const TenonTransform *transform)
{
    return tenon_host_(plugin)->plugin_add_transform(plugin, transform);
}

/* Offers @table to hosts and other plugins. @name ends in its version: "com.acme.tuner/1". */
TENON_MUST_USE static inline TenonStatus
tenon_plugin_add_extension(TenonPlugin *plugin, const char *name, const void *table)
{
    return tenon_host_(plugin)->plugin_add_extension(plugin, name, table);
}

/* The whole entry function of a plugin that has only operators: `TENON_PLUGIN("acme", &a, &b)`. */
#define TENON_PLUGIN(name, ...)                                                                    \
    TENON_PLUGIN_ENTRY(plugin)                                                                     \
    {                                                                                              \
        static const TenonOp *const ops[] = {__VA_ARGS__, NULL};                                   \
                                                                                                   \
        TENON_TRY(tenon_plugin_begin(plugin, name));                                               \
        return tenon_plugin_add_ops(plugin, ops);                                                  \
    }

#endif
