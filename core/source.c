/* From a file, a folder or memory to a graph, through whichever loader recognises it; and from
 * there to the files and the further models that it names. */
#include "engine.h"
#include "file.h"
#include "options.h"
#include "runtime.h"

#define FOLDER_SUFFIX "/"

/* For one model of the host's, with all that it holds. Archives may unpack to the sum of a fixed
 * amount and a multiple of the largest file that is no part of one. */
#define MAX_MODEL_NESTING 16
#define MAX_INNER_MODELS 1024
#define UNPACKED_GIB 1
#define UNPACKED_MULTIPLE 100

typedef struct {
    TenonRuntime *runtime;
    const char *signature; /* that the host asks for, or NULL */
    size_t n_inner_models, n_unpacked_bytes, n_largest_bytes;
} Loading;

/* Where the files are that a model names. */
typedef struct {
    const char *folder; /* NULL for nowhere */
    const char *fence;  /* the real path of a folder that links must not leave, or NULL */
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
    File file;

    TENON_TRY(
        file_read(source->path, flags | (loading->runtime->copies_files ? FILE_COPIES : 0), &file));
    hold_file(source, file);
    loading->n_largest_bytes = MAX(loading->n_largest_bytes, file.n_bytes);
    return TENON_OK;
}

static TenonStatus read_from_archive(Source *source, const char *name)
{
    Loading *loading = source->loading;
    const Place *place = &source->place;
    size_t max_bytes = ((size_t)UNPACKED_GIB << 30) + UNPACKED_MULTIPLE * loading->n_largest_bytes;
    size_t n_bytes = 0;
    TenonStatus status = place->unpack(place->archive, source->real_path + 1, NULL, &n_bytes);

    source->is_folder = status == TENON_DECLINED;
    if (status != TENON_OK)
        return source->is_folder ? TENON_OK : status;
    if (n_bytes > max_bytes - loading->n_unpacked_bytes)
        return fail(TENON_LIMIT_EXCEEDED,
                    "'%s' unpacks to %zu bytes, but an archive may unpack to only %zu in all: %d "
                    "GiB more than %d times its size",
                    name, n_bytes, max_bytes, UNPACKED_GIB, UNPACKED_MULTIPLE);
    loading->n_unpacked_bytes += n_bytes;

    TenonOwner *owner = owner_new(n_bytes);

    if (!owner)
        return TENON_OUT_OF_MEMORY;
    hold_file(source, (File){owner, n_bytes});
    return place->unpack(place->archive, source->real_path + 1, owner->bytes, &n_bytes);
}

static bool leaves_folder(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);

    return g_path_is_absolute(name) || g_strv_contains((const char *const *)parts, "..");
}

static bool is_within(const char *real_path, const char *folder)
{
    return g_str_has_prefix(real_path, folder) &&
           (g_str_has_suffix(folder, "/") || strchr("/", real_path[strlen(folder)]));
}

static TenonStatus read_beside(Source *source, const char *name)
{
    const Place *place = &source->place;

    if (place->unpack) {
        source->real_path = g_canonicalize_filename(source->path, "/");
        return read_from_archive(source, name);
    }
    TENON_TRY(file_resolve(source->path, &source->real_path));
    if (place->fence && !is_within(source->real_path, place->fence))
        return fail(TENON_MALFORMED_MODEL,
                    "the file '%s' is not within the model's folder: a symbolic link leads out",
                    name);
    return read_from_disk(source, 0);
}

/* The file or folder @name, which @model owns. */
static TenonStatus find_beside(Source *model, const char *name, Source **out_source)
{
    if (!model->place.folder)
        return fail(TENON_FILE_NOT_FOUND,
                    "the model refers to the file '%s', but came from memory without a folder",
                    name);
    if (leaves_folder(name))
        return fail(TENON_MALFORMED_MODEL, "the file '%s' is not within the model's folder", name);

    g_autofree char *path = g_build_filename(model->place.folder, name, NULL);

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
    TENON_TRY(error_explain(loader->load(&own->pub, graph)));
    if (signature && !tenon_graph_metadata(graph, "signatures"))
        return fail(TENON_NOT_FOUND, "the model has no signatures, and so not '%s'", signature);
    TENON_TRY(store_check(GRAPH(graph)->store));
    *out_graph = g_steal_pointer(&graph);
    return TENON_OK;
}

static TenonStatus try_loaders(const Source *source, Place place, const char *suffix,
                               TenonGraph **out_graph)
{
    g_autoptr(GPtrArray) loaders = registry_loaders(source->loading->runtime->registry, suffix);
    TenonStatus status = TENON_DECLINED;

    FOR_EACH_IN (const TenonLoader, loader, loaders)
        if (status == TENON_DECLINED && loader->load &&
            source->is_folder == (g_strcmp0(loader->suffix, FOLDER_SUFFIX) == 0))
            status = try_loader(loader, source, place, out_graph);
    return status;
}

static TenonStatus report_unknown(TenonRuntime *runtime, const TenonSource *source)
{
    g_autoptr(GPtrArray) loaders = registry_loaders(runtime->registry, NULL);
    g_autoptr(GString) formats = g_string_new(NULL);
    char start[25] = {0};

    if (loaders->len == 0) {
        g_autofree char *search = registry_describe_search(runtime->registry);

        return fail(TENON_UNKNOWN_FORMAT, "no plugin loads models (%s)", search);
    }
    FOR_EACH_IN (const TenonLoader, loader, loaders)
        if (loader->load)
            list_append(formats, loader->name);
    for (size_t i = 0; i < MIN(source->n_bytes, sizeof start - 1); i++)
        start[i] = (char)(g_ascii_isprint(source->bytes[i]) ? source->bytes[i] : '.');
    return fail(TENON_UNKNOWN_FORMAT, "this is no model in a known format (%s): it begins \"%s\"",
                formats->str, start);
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
    return status == TENON_DECLINED ? report_unknown(runtime, &source->pub) : status;
}

static TenonStatus load_path(const Source *source, TenonGraph **out_graph)
{
    g_autofree char *folder = g_path_get_dirname(source->path);
    Place place = source->place;

    place.folder = source->is_folder ? source->path : folder;
    if (!source->is_folder)
        return load_bytes(source, place, out_graph);
    place.fence = source->real_path;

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

TenonStatus tenon_graph_load(TenonRuntime *runtime, const char *path, const char *const *options,
                             TenonGraph **out_graph)
{
    Loading loading = {runtime, options_get(options, "signature", NULL)};
    g_autoptr(Source) source = source_new(&loading, NULL, path);

    *out_graph = NULL;
    if (!path)
        return fail(TENON_INVALID_ARGUMENT, "the model's path is NULL");
    TENON_TRY(options_check(options, tenon_option_keys(TENON_SCOPE_MODEL)));
    TENON_TRY(read_from_disk(source, FILE_TAKES_PIPE));
    if (source->is_folder)
        TENON_TRY(file_resolve(path, &source->real_path));
    return error_in(load_path(source, out_graph), "%s", path);
}

TenonStatus tenon_graph_load_memory(TenonRuntime *runtime, const void *bytes, size_t n_bytes,
                                    const char *folder, const char *const *options,
                                    TenonGraph **out_graph)
{
    Loading loading = {runtime, options_get(options, "signature", NULL),
                       .n_largest_bytes = n_bytes};
    g_autoptr(Source) source = source_new(&loading, NULL, NULL);

    *out_graph = NULL;
    TENON_TRY(options_check(options, tenon_option_keys(TENON_SCOPE_MODEL)));
    source->pub.bytes = bytes;
    source->pub.n_bytes = n_bytes;
    return load_bytes(source, (Place){folder}, out_graph);
}
