/* From a file, a folder or memory to a graph, through whichever loader recognises it. */
#include "engine.h"
#include "options.h"
#include "source.h"

#define FOLDER_SUFFIX "/"
#define LAST_RESORT_SUFFIX "?"

#define MAX_MODEL_NESTING 16
#define MAX_INNER_MODELS 1024

static Loading loading_begin(TenonRuntime *runtime, const char *const *options, size_t n_bytes)
{
    return (Loading){runtime, options_get(options, "signature", NULL),
                     allowance_begin(runtime, n_bytes),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void loading_end(Loading *loading)
{
    allowance_end(&loading->allowance);
    g_hash_table_unref(loading->counted);
    g_free(loading->home);
    g_strfreev(loading->fence);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loading, loading_end)

/* The loader gets a source of its own, so that what it opens and mounts goes when it returns. */
static TenonStatus try_loader(const TenonLoader *loader, const Source *source, Place place,
                              TenonGraph **out_graph)
{
    g_autoptr(Source) own = source_new(source->loading, source->outer, NULL);
    g_autoptr(TenonGraph) graph = tenon_graph_new(source->loading->runtime);
    const char *signature = source->loading->signature;

    own->pub = source->pub;
    owner_ref(own->pub.owner);
    own->real_path = g_strdup(source->real_path);
    own->place = place;
    if (signature)
        graph_set_entry(graph, false, "signature", signature);
    error_clear();

    TenonStatus status = error_explain(loader->load(&own->pub, graph));

    /* A constant that could not be stored explains whatever the loader then made of it. */
    if (GRAPH(graph)->store->status == TENON_OUT_OF_MEMORY)
        return store_check(GRAPH(graph)->store);
    TENON_TRY(status);
    if (signature && !tenon_graph_metadata(graph, "signatures"))
        return fail(TENON_NOT_FOUND, "the model has no signatures, and so not '%s'", signature);
    TENON_TRY(store_check(GRAPH(graph)->store));
    *out_graph = g_steal_pointer(&graph);
    return TENON_OK;
}

static bool loads_models(const TenonLoader *loader)
{
    return loader->load && g_strcmp0(loader->suffix, LAST_RESORT_SUFFIX) != 0;
}

static TenonStatus try_loaders(const Source *source, Place place, const char *suffix,
                               TenonGraph **out_graph)
{
    g_autoptr(GPtrArray) loaders = registry_loaders(source->loading->runtime->registry, suffix);
    TenonStatus status = TENON_DECLINED;

    FOR_EACH_IN (const TenonLoader, loader, loaders)
        if (status == TENON_DECLINED && (suffix ? loader->load != NULL : loads_models(loader)) &&
            source->is_folder == (g_strcmp0(loader->suffix, FOLDER_SUFFIX) == 0))
            status = try_loader(loader, source, place, out_graph);
    return status;
}

static TenonStatus report_unknown(TenonRuntime *runtime, const TenonSource *source)
{
    g_autoptr(GPtrArray) loaders = registry_loaders(runtime->registry, NULL);
    g_autoptr(GString) formats = g_string_new(NULL);
    char start[25] = {0};

    FOR_EACH_IN (const TenonLoader, loader, loaders)
        if (loads_models(loader))
            list_append(formats, loader->name);
    if (formats->len == 0) {
        g_autofree char *search = registry_describe_search(runtime->registry);

        return fail(TENON_UNKNOWN_FORMAT, "no plugin loads models (%s)", search);
    }
    for (size_t i = 0; i < MIN(source->n_bytes, sizeof start - 1); i++)
        start[i] = (char)(g_ascii_isprint(source->bytes[i]) ? source->bytes[i] : '.');
    return fail(TENON_UNKNOWN_FORMAT, "this is no model in a known format (%s): it begins \"%s\"%s",
                formats->str, start,
                source->n_bytes < sizeof start ? " and ends there, so it may be cut short" : "");
}

static TenonStatus load_engine(TenonRuntime *runtime, const TenonSource *source,
                               TenonGraph **out_graph)
{
    g_autoptr(TenonGraph) graph = tenon_graph_new(runtime);

    TENON_TRY(engine_read(source, GRAPH(graph)));
    *out_graph = g_steal_pointer(&graph);
    return TENON_OK;
}

static TenonStatus load_bytes(const Source *source, Place place, TenonGraph **out_graph)
{
    TenonRuntime *runtime = source->loading->runtime;
    const char *suffix = source->pub.name ? strrchr(source->pub.name, '.') : NULL;
    TenonStatus status = TENON_DECLINED;

    if (source->pub.n_bytes == 0 || !source->pub.bytes)
        return fail(TENON_EMPTY_FILE, "the model is empty: it has 0 bytes");
    if (sections_recognise(&source->pub))
        return load_engine(runtime, &source->pub, out_graph);
    if (suffix)
        status = try_loaders(source, place, suffix, out_graph);
    if (status == TENON_DECLINED)
        status = try_loaders(source, place, NULL, out_graph);
    if (status == TENON_DECLINED)
        status = try_loaders(source, place, LAST_RESORT_SUFFIX, out_graph);
    return status == TENON_DECLINED ? report_unknown(runtime, &source->pub) : status;
}

static TenonStatus load_path(const Source *source, TenonGraph **out_graph)
{
    g_autofree char *folder = g_path_get_dirname(source->path);
    Place place = source->place;

    /* A pipe without a name has no real path, and what lies beside it in /dev is not its own. */
    place.folder = source->is_folder ? source->path : source->real_path ? folder : NULL;
    /* A file that comes as /dev/stdin has its real folder alone. */
    if (!source->outer && !source->is_folder && source->loading->home &&
        strcmp(folder, "/dev") == 0)
        place.folder = source->loading->home;
    if (!source->outer)
        source->loading->folder = place.folder;
    if (!source->is_folder)
        return load_bytes(source, place, out_graph);

    TenonStatus status = try_loaders(source, place, FOLDER_SUFFIX, out_graph);

    if (status == TENON_DECLINED)
        return fail(TENON_FILE_ERROR, "this is a folder, not a file, and no plugin loads it");
    return status;
}

static TenonStatus check_nesting(const Source *source)
{
    int depth = 0;

    for (const Source *outer = source->outer; outer; outer = outer->outer, depth++)
        if (g_strcmp0(outer->real_path, source->real_path) == 0 &&
            (outer->outer ? outer->outer->place.archive : NULL) == source->place.archive)
            return fail(TENON_MALFORMED_MODEL, "it contains itself");
    if (depth > MAX_MODEL_NESTING)
        return fail(TENON_LIMIT_EXCEEDED,
                    "models nest deeper than %d, so perhaps one contains itself",
                    MAX_MODEL_NESTING);
    if (++source->loading->n_inner_models > MAX_INNER_MODELS)
        return fail(TENON_LIMIT_EXCEEDED, "a model holds more than %d others", MAX_INNER_MODELS);
    return TENON_OK;
}

static TenonStatus load_inner(Source *outer, const char *name, TenonGraph **out_graph)
{
    Source *source;

    TENON_TRY(source_find(outer, name, &source));
    TENON_TRY(check_nesting(source));
    TENON_TRY(load_path(source, out_graph));
    g_ptr_array_add(outer->graphs, *out_graph);
    return TENON_OK;
}

TenonStatus source_load(TenonSource *source, const char *name, TenonGraph **out_graph)
{
    return error_in(load_inner((Source *)source, name, out_graph), "model '%s'", name);
}

/* Tells @graph how large its files were, or the host why there is no graph. */
static TenonStatus conclude(const Loading *loading, TenonStatus status, TenonGraph *const *graph)
{
    if (*graph)
        GRAPH(*graph)->store->n_model_bytes = loading->allowance.n_model_bytes;
    return allowance_explain(&loading->allowance, status, "loading");
}

TenonStatus tenon_graph_load(TenonRuntime *runtime, const char *path, const char *const *options,
                             TenonGraph **out_graph)
{
    g_auto(Loading) loading = loading_begin(runtime, options, 0);
    g_autoptr(Source) source = source_new(&loading, NULL, path);

    *out_graph = NULL;
    if (!path)
        return fail(TENON_INVALID_ARGUMENT, "the model's path is NULL");
    TENON_TRY(options_check(options, tenon_option_keys(TENON_SCOPE_MODEL)));
    TENON_TRY(source_read(source, FILE_TAKES_PIPE));
    source->real_path = realpath(path, NULL);
    if (source->real_path && !source->is_folder && g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        loading.home = g_path_get_dirname(source->real_path);

    TenonStatus status =
        error_in(conclude(&loading, load_path(source, out_graph), out_graph), "%s", path);

    if (status == TENON_TRUNCATED_MODEL || status == TENON_EMPTY_FILE)
        return fail(status, "%s. Download or copy it again", tenon_error_message());
    return status;
}

TenonStatus tenon_graph_load_memory(TenonRuntime *runtime, const void *bytes, size_t n_bytes,
                                    const char *folder, const char *const *options,
                                    TenonGraph **out_graph)
{
    g_auto(Loading) loading = loading_begin(runtime, options, n_bytes);
    g_autoptr(Source) source = source_new(&loading, NULL, NULL);

    *out_graph = NULL;
    TENON_TRY(options_check(options, tenon_option_keys(TENON_SCOPE_MODEL)));
    loading.folder = folder;
    source->pub.bytes = bytes;
    source->pub.n_bytes = n_bytes;
    return conclude(&loading, load_bytes(source, (Place){folder}, out_graph), out_graph);
}
