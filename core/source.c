/* From a file, a folder or memory to a graph, through whichever loader recognises it; and from
 * there to the files and the further models that it names. */
#include "allowance.h"
#include "engine.h"
#include "fence.h"
#include "file.h"
#include "options.h"
#include "runtime.h"

#define FOLDER_SUFFIX "/"
#define LAST_RESORT_SUFFIX "?"

/* For one model of the host's, with all that it holds. Archives may unpack to the sum of a fixed
 * amount and a multiple of the files that are no part of one. */
#define MAX_MODEL_NESTING 16
#define MAX_INNER_MODELS 1024
#define UNPACKED_MIB 256
#define UNPACKED_MULTIPLE 100

typedef struct {
    TenonRuntime *runtime;
    const char *signature; /* that the host asks for, or NULL */
    Allowance allowance;
    GHashTable *counted; /* the real paths of the files that have raised it */
    size_t n_inner_models, n_unpacked_bytes;
    const char *folder; /* of the host's model */
    char *home;         /* of its real file, if it is a link */
    GStrv fence;        /* made when the first file is named */
} Loading;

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

/* Where the files are that a model names. */
typedef struct {
    const char *folder; /* NULL for nowhere */
    TenonUnpack unpack; /* NULL on the disk */
    void *archive;
} Place;

typedef struct Source {
    TenonSource pub;
    Loading *loading;
    const struct Source *outer; /* the model that has named it, or NULL */
    Place place;
    bool is_folder;
    char *path;         /* as it was named; NULL for memory */
    char *real_path;    /* the same for every name that it has on the disk or in its archive */
    GHashTable *opened; /* path to Source */
    GPtrArray *graphs;  /* that were loaded for its loader */
} Source;

static void source_free(Source *source)
{
    g_hash_table_unref(source->opened);
    g_ptr_array_unref(source->graphs);
    owner_unref(source->pub.owner);
    g_free(source->path);
    g_free(source->real_path);
    g_free(source);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

static Source *source_new(Loading *loading, const Source *outer, const char *path)
{
    Source *source = g_new0(Source, 1);

    source->pub = (TenonSource){&host_table, sizeof(TenonSource)};
    source->loading = loading;
    source->outer = outer;
    source->place = outer ? outer->place : (Place){0};
    source->path = g_strdup(path);
    source->opened =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)source_free);
    source->graphs = g_ptr_array_new_with_free_func((GDestroyNotify)tenon_graph_free);
    if (path)
        source->pub.name = strchr(path, '/') ? strrchr(source->path, '/') + 1 : source->path;
    return source;
}

static void hold_file(Source *source, File file)
{
    source->is_folder = !file.owner;
    source->pub.owner = file.owner;
    source->pub.bytes = file.owner ? (const uint8_t *)file.owner->bytes : NULL;
    source->pub.n_bytes = file.n_bytes;
}

static TenonStatus read_from_disk(Source *source, FileFlags flags)
{
    Loading *loading = source->loading;
    Budget *allowance = budget_enter(NULL); /* a copy of the file is no part of it */
    File file;
    TenonStatus status =
        file_read(source->path, flags | (loading->runtime->copies_files ? FILE_COPIES : 0), &file);

    budget_enter(allowance);
    TENON_TRY(status);
    hold_file(source, file);
    if (!source->real_path || g_hash_table_add(loading->counted, g_strdup(source->real_path)))
        allowance_raise(&loading->allowance, file.n_bytes);
    return TENON_OK;
}

static TenonStatus read_from_archive(Source *source, const char *name)
{
    Loading *loading = source->loading;
    const Place *place = &source->place;
    size_t max_bytes =
        ((size_t)UNPACKED_MIB << 20) + UNPACKED_MULTIPLE * loading->allowance.n_model_bytes;
    size_t n_bytes = 0;
    TenonStatus status = place->unpack(place->archive, source->real_path + 1, NULL, &n_bytes);

    source->is_folder = status == TENON_DECLINED;
    if (status != TENON_OK)
        return source->is_folder ? TENON_OK : status;
    if (n_bytes > max_bytes - loading->n_unpacked_bytes)
        return fail(TENON_LIMIT_EXCEEDED,
                    "'%s' unpacks to %zu bytes, but an archive may unpack to only %zu in all: %d "
                    "MiB more than %d times its size",
                    name, n_bytes, max_bytes, UNPACKED_MIB, UNPACKED_MULTIPLE);
    loading->n_unpacked_bytes += n_bytes;

    TenonOwner *owner = owner_new(n_bytes);

    if (!owner)
        return TENON_OUT_OF_MEMORY;
    hold_file(source, (File){owner, n_bytes});
    return place->unpack(place->archive, source->real_path + 1, owner->bytes, &n_bytes);
}

static TenonStatus read_beside(Source *source, const char *name)
{
    Loading *loading = source->loading;

    if (source->place.unpack) {
        source->real_path = g_canonicalize_filename(source->path, "/");
        return read_from_archive(source, name);
    }
    if (!loading->fence)
        loading->fence = fence_new(loading->folder, loading->home,
                                   (const char *const *)loading->runtime->link_folders);

    TenonStatus status = file_resolve(source->path, &source->real_path);

    if (status == TENON_FILE_NOT_FOUND)
        return error_in(status,
                        "the file '%s', with weights or another part of the model, is missing, and "
                        "must be put beside it",
                        name);
    TENON_TRY(status);
    TENON_TRY(fence_check_path(loading->fence, name, source->real_path));
    return read_from_disk(source, 0);
}

/* If the host's model is a link, a file that is not beside that may be beside what it leads to. */
static char *path_beside(const Source *model, const char *name)
{
    const char *home = model->outer || model->place.unpack ? NULL : model->loading->home;
    g_autofree char *path = g_build_filename(model->place.folder, name, NULL);
    g_autofree char *at_home = home ? g_build_filename(home, name, NULL) : NULL;

    if (at_home && !g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK) &&
        g_file_test(at_home, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&at_home);
    return g_steal_pointer(&path);
}

/* The file or folder that @model calls @given_name, and then owns. */
static TenonStatus find_beside(Source *model, const char *given_name, Source **out_source)
{
    g_autofree char *name = g_strdelimit(g_strdup(given_name), "\\", '/');

    if (!model->place.folder)
        return fail(TENON_FILE_NOT_FOUND,
                    "the model refers to the file '%s', but came from memory or a pipe, without a "
                    "folder",
                    name);
    TENON_TRY(fence_check_name(name));

    g_autofree char *path = path_beside(model, name);

    if (!(*out_source = g_hash_table_lookup(model->opened, path))) {
        g_autoptr(Source) source = source_new(model->loading, model, path);

        TENON_TRY(read_beside(source, name));
        g_hash_table_insert(model->opened, source->path, source);
        *out_source = g_steal_pointer(&source);
    }
    return TENON_OK;
}

TenonStatus source_open(TenonSource *pub, const char *name, TenonSource **out_source)
{
    Source *source;

    TENON_TRY(find_beside((Source *)pub, name, &source));
    if (source->is_folder)
        return fail(TENON_FILE_ERROR, "%s is a folder, not a file", source->path);
    *out_source = &source->pub;
    return TENON_OK;
}

void source_mount(TenonSource *pub, TenonUnpack unpack, void *archive)
{
    Source *source = (Source *)pub;

    g_hash_table_remove_all(source->opened);
    source->place = (Place){".", .unpack = unpack, .archive = archive};
}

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

    TENON_TRY(find_beside(outer, name, &source));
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
    if (status == TENON_OK)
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
    TENON_TRY(read_from_disk(source, FILE_TAKES_PIPE));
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
