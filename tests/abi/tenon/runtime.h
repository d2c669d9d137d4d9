/* For hosts: errors, options, and the runtime with its plugins and threads. */
#ifndef TENON_RUNTIME_H
#define TENON_RUNTIME_H

#include <tenon/plugin.h>

typedef struct TenonRuntime TenonRuntime; /* any thread */

/* "major.minor.patch". Like the texts of the next two, it is never freed. */
TENON_API const char *tenon_version(void);

/* How this library was built, as a NULL-terminated list of "key=value": version, architecture,
 * compiler, optimized and glib. Later releases may add keys. */
TENON_API const char *const *tenon_build_info(void);

/* @status in words: "shape mismatch". */
TENON_API const char *tenon_status_name(TenonStatus status);

/* The cause of this thread's latest failure, as printable UTF-8. Good until its next failure. */
TENON_API const char *tenon_error_message(void);

/* What an option list is for. */
typedef enum TenonOptionScope {
    TENON_SCOPE_RUNTIME = 0,
    TENON_SCOPE_MODEL = 1,
    TENON_SCOPE_SESSION = 2,
    TENON_SCOPE_FORCE_32_BITS = 0x7fffffff
} TenonOptionScope;

/* The keys that such a list may have, as "a|b", for a host that sorts its user's settings. */
TENON_API const char *tenon_option_keys(TenonOptionScope scope);

/* Frees text or bytes that a function says to free so, or NULL. */
TENON_API void tenon_free(void *bytes);

/* Writes what a host keeps beside its models, such as outputs or ranges, as safely as they are
 * saved: the files and their folders appear only once all are whole, and a file that is replaced
 * keeps its permissions and the symbolic links to it. Any thread. Fails with FILE_ERROR, also for
 * a path that is no regular file, or where standard output or error goes. If renaming one fails,
 * those before it stay. */
TENON_API TENON_MUST_USE TenonStatus tenon_files_write(size_t n_files, const char *const *paths,
                                                       const TenonString *contents);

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
 *   link_folder=DIR        the files that models name may be symbolic links into DIR; repeatable
 *   allowance=N[K|M|G]     what loading, compiling, packing or planning a model may take, beyond a
 *                          multiple of its files' size; more is LIMIT_EXCEEDED; default: 512M
 *   saved_packs=use|ignore `ignore` takes only the graph and its weights from an engine file */
TENON_API TENON_MUST_USE TenonStatus tenon_runtime_new(const char *const *options,
                                                       TenonRuntime **out_runtime);
TENON_API void tenon_runtime_free(TenonRuntime *runtime);

/* How many threads may work on a run, the caller included. */
TENON_API size_t tenon_runtime_n_threads(const TenonRuntime *runtime);

/* The instruction set in use, as the `isa` option names it. */
TENON_API const char *tenon_runtime_isa(const TenonRuntime *runtime);

/* Called on the thread that meets a warning. @message is printable UTF-8, good until this returns.
 */
typedef void (*TenonWarningHandler)(void *context, const char *message);

/* Sets the handler, or with NULL drops warnings, as at first. Call it before sharing @runtime
 * between threads. */
TENON_API void tenon_runtime_set_warning_handler(TenonRuntime *runtime, TenonWarningHandler handler,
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

/* The table that some plugin offers as extension @name, or NULL. Good as long as the runtime. */
TENON_API const void *tenon_runtime_extension(TenonRuntime *runtime, const char *name);

#endif
