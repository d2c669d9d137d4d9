/* For hosts: errors, and the runtime with its plugins and threads. */
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <tenon/plugin.h>

typedef struct TenonRuntime TenonRuntime; /* any thread */

/* "major.minor.patch". */
TENON_API const char *tenon_version(void);

/* How this library was built, as a NULL-terminated list of "key=value": version, architecture,
 * compiler, optimized and glib. Later releases may add keys. */
TENON_API const char *const *tenon_build_info(void);

/* @status in words: "shape mismatch". */
TENON_API const char *tenon_status_name(TenonStatus status);

/* The cause of this thread's latest failure, as printable UTF-8. Good until its next failure. */
TENON_API const char *tenon_error_message(void);

/* Finds plugins: those of the options, of TENON_PLUGIN_PATH, then the bundled ones beside the
 * library. Fails if a `plugin` option's file does not load; any other that does not is listed.
 *
 *   plugin=PATH            a plugin, or a folder of them; repeatable
 *   bad_plugin=fail|skip   with `skip`, such a file is listed too, and is no failure
 *   search=on|off          `off` loads only the plugins of the options
 *   threads=N              1 to 1024, the caller included; default: the CPUs that the affinity
 *                          mask and the cgroup's quota allow
 *   isa=baseline|avx2|avx512   caps the instruction set; default: TENON_ISA, else no cap
 *   subnormals=keep|flush  whether runs treat subnormal floats as zero; default: keep
 *   files=map|copy         `copy` reads model files into memory, so that they may be overwritten
 *   saved_packs=use|ignore `ignore` takes only the graph and its weights from an engine file */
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
    size_t n_transforms;
    const TenonTransform *const *transforms;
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

#endif
