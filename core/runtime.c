/* What a host's models share: plugins, threads and settings. */
#include "runtime.h"

#include "cgroup.h"
#include "file.h"
#include "options.h"
#include "platform.h"

const char runtime_option_keys[] =
    "plugin|bad_plugin|search|threads|isa|subnormals|files|link_folder|saved_packs|allowance";

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TenonRuntime, tenon_runtime_free)

static const char *const isa_names[] = {"baseline", "avx2", "avx512"};

const char *tenon_version(void)
{
    return TENON_VERSION;
}

const char *const *tenon_build_info(void)
{
    static const char *const facts[] = {
        "version=" TENON_VERSION, // NOLINT(bugprone-suspicious-missing-comma)
        "architecture=" PLATFORM_ARCHITECTURE,
#ifdef __clang__
        "compiler=clang " __clang_version__,
#else
        "compiler=gcc " __VERSION__,
#endif
#ifdef __OPTIMIZE__
        "optimized=yes",
#else
        "optimized=no",
#endif
        "glib=" G_STRINGIFY(GLIB_MAJOR_VERSION) "." G_STRINGIFY(GLIB_MINOR_VERSION),
        NULL,
    };

    return facts;
}

static TenonStatus choose_isa(const char *const *options, TenonIsa *out_isa)
{
    const char *cap = options_get(options, "isa", g_getenv("TENON_ISA"));

    *out_isa = platform_best_isa();
    if (!cap || !*cap)
        return TENON_OK;
    for (TenonIsa isa = 0; isa < G_N_ELEMENTS(isa_names); isa++) {
        if (strcmp(cap, isa_names[isa]) == 0) {
            *out_isa = MIN(*out_isa, isa);
            return TENON_OK;
        }
    }
    return fail(TENON_INVALID_ARGUMENT,
                "TENON_ISA or option isa is '%s', but must be baseline|avx2|avx512", cap);
}

static TenonStatus count_threads(const char *const *options, size_t *out_n_threads)
{
    if (options_get(options, "threads", NULL))
        return options_number(options, "threads", 1, MAX_THREADS, out_n_threads);

    size_t n_allowed = platform_n_cpus(), n_paid = cgroup_n_cpus("/");

    *out_n_threads = MIN(MIN(n_allowed, n_paid), MAX_THREADS);
    return TENON_OK;
}

static TenonStatus resolve_link_folders(const char *const *options, GStrv *out_folders)
{
    g_autoptr(GStrvBuilder) folders = g_strv_builder_new();

    for (const char *folder; (folder = options_next(&options, "link_folder"));) {
        g_autofree char *real_folder = NULL;

        TENON_TRY(error_in(file_resolve(folder, &real_folder), "option link_folder"));
        g_strv_builder_add(folders, real_folder);
    }
    *out_folders = g_strv_builder_end(folders);
    return TENON_OK;
}

static char *describe_target(const TenonRuntime *runtime)
{
    g_autofree char *build = platform_build_id(describe_target);

    build = build ? build : g_uuid_string_random();
    return g_strdup_printf("Tenon " TENON_VERSION " (build %s) on " PLATFORM_ARCHITECTURE
                           " with %s+%" PRIx64 "%s",
                           build, isa_names[runtime->isa], platform_isa_extras(runtime->isa),
                           runtime->flushes_subnormals ? " and subnormals=flush" : "");
}

TenonStatus tenon_runtime_new(const char *const *options, TenonRuntime **out_runtime)
{
    g_autoptr(TenonRuntime) runtime = g_new0(TenonRuntime, 1);
    int flushes, skips_search, copies, ignores_packs;

    *out_runtime = NULL;
    runtime->host = &host_table;
    runtime->n_refs = 1;
    TENON_TRY(options_check(options, runtime_option_keys));
    TENON_TRY(options_choose(options, "subnormals", "keep|flush", &flushes));
    runtime->flushes_subnormals = flushes;
    TENON_TRY(choose_isa(options, &runtime->isa));
    runtime->target = describe_target(runtime);
    TENON_TRY(options_choose(options, "files", "map|copy", &copies));
    runtime->copies_files = copies;
    runtime->n_allowed_bytes = (size_t)512 << 20;
    TENON_TRY(options_bytes(options, "allowance", &runtime->n_allowed_bytes));
    TENON_TRY(resolve_link_folders(options, &runtime->link_folders));
    TENON_TRY(options_choose(options, "saved_packs", "use|ignore", &ignores_packs));
    runtime->ignores_saved_packs = ignores_packs;
    TENON_TRY(count_threads(options, &runtime->n_threads));
    TENON_TRY(options_choose(options, "search", "on|off", &skips_search));
    TENON_TRY(registry_new(options, !skips_search, &runtime->registry));
    TENON_TRY(pool_new(runtime->n_threads, flushes, &runtime->team.pool));
    runtime->team = pool_team(runtime->team.pool, runtime->n_threads);
    *out_runtime = g_steal_pointer(&runtime);
    return TENON_OK;
}

TenonRuntime *runtime_ref(TenonRuntime *runtime)
{
    runtime->n_refs++;
    return runtime;
}

void tenon_runtime_free(TenonRuntime *runtime)
{
    if (!runtime || --runtime->n_refs > 0)
        return;
    g_clear_pointer(&runtime->team.pool, pool_free);
    g_clear_pointer(&runtime->registry, registry_free);
    g_strfreev(runtime->link_folders);
    g_free(runtime->target);
    g_free(runtime);
}

size_t tenon_runtime_n_threads(const TenonRuntime *runtime)
{
    return runtime->n_threads;
}

const char *tenon_runtime_isa(const TenonRuntime *runtime)
{
    return isa_names[runtime->isa];
}

void tenon_runtime_set_warning_handler(TenonRuntime *runtime, TenonWarningHandler handler,
                                       void *context)
{
    runtime->warning_handler = handler;
    runtime->warning_context = context;
}

TenonStatus tenon_runtime_add_plugin(TenonRuntime *runtime, TenonPluginEntry entry,
                                     TenonPluginRank rank)
{
    if (!entry || (unsigned)rank > TENON_RANK_BUNDLED)
        return fail(TENON_INVALID_ARGUMENT, "a plugin needs an entry function and a rank");
    return registry_add(runtime->registry, plugin_new(NULL, rank), entry);
}

TenonStatus tenon_runtime_add_ops(TenonRuntime *runtime, const char *name,
                                  const TenonOp *const *ops)
{
    if (!name || !ops)
        return fail(TENON_INVALID_ARGUMENT, "operators need a name for their plugin, and a list");

    TenonPlugin *plugin = plugin_new(NULL, TENON_RANK_USER);

    g_free(plugin->name);
    plugin->info.name = plugin->name = g_strdup(name);
    plugin->given_ops = ops;
    return registry_add(runtime->registry, plugin, plugin_enter_given_ops);
}

const TenonPluginInfo *tenon_runtime_plugin(TenonRuntime *runtime, size_t index)
{
    const TenonPlugin *plugin = registry_plugin(runtime->registry, index);

    return plugin ? &plugin->info : NULL;
}

const TenonOp *tenon_runtime_candidate(TenonRuntime *runtime, const char *opcode, size_t index,
                                       const TenonPluginInfo **out_plugin)
{
    g_autoptr(GPtrArray) candidates = registry_candidates(runtime->registry, opcode);
    const Candidate *candidate = index < candidates->len ? candidates->pdata[index] : NULL;

    if (out_plugin)
        *out_plugin = candidate ? &candidate->plugin->info : NULL;
    return candidate ? candidate->descriptor : NULL;
}

static const void *entry_at(GArray *entries, size_t index)
{
    return index < entries->len ? entries->data + index * g_array_get_element_size(entries) : NULL;
}

static const Schema *schema_of(TenonRuntime *runtime, const TenonOp *op)
{
    g_autofree char *opcode = opcode_of(op);
    g_autoptr(GPtrArray) candidates = registry_candidates(runtime->registry, opcode);

    FOR_EACH_IN (const Candidate, candidate, candidates)
        if (candidate->descriptor == op)
            return candidate->schema;
    return NULL;
}

const TenonPort *tenon_runtime_op_input(TenonRuntime *runtime, const TenonOp *op, size_t index)
{
    const Schema *schema = schema_of(runtime, op);

    return schema ? entry_at(schema->inputs, index) : NULL;
}

const TenonPort *tenon_runtime_op_output(TenonRuntime *runtime, const TenonOp *op, size_t index)
{
    const Schema *schema = schema_of(runtime, op);

    return schema ? entry_at(schema->outputs, index) : NULL;
}

const TenonAttrSpec *tenon_runtime_op_attr(TenonRuntime *runtime, const TenonOp *op, size_t index)
{
    const Schema *schema = schema_of(runtime, op);

    return schema ? entry_at(schema->attrs, index) : NULL;
}

const void *tenon_runtime_extension(TenonRuntime *runtime, const char *name)
{
    return registry_extension(runtime->registry, name);
}
