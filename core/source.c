/* From a file or from memory to a graph, through whichever loader recognises the bytes. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine.h"
#include "runtime.h"

typedef struct {
    TenonSource pub;
    const TenonRuntime *runtime;
    const char *folder; /* or NULL */
    GHashTable *opened; /* path to Source, for the model and all the files beside it */
} Source;

static void source_free(gpointer source)
{
    owner_unref(((Source *)source)->pub.owner);
    g_free(source);
}

static TenonSource source_over(const void *bytes, size_t n_bytes, TenonOwner *owner)
{
    return (TenonSource){&host_table, sizeof(TenonSource), bytes, n_bytes, owner};
}

static TenonStatus map_file(const char *path, TenonSource *out_source)
{
    g_autoptr(GError) error = NULL;
    GMappedFile *file = g_mapped_file_new(path, FALSE, &error);

    if (!file)
        return fail(TENON_FILE_ERROR, "%s", error->message);

    TenonOwner *owner = owner_new_mapped(file);

    if (!owner)
        return TENON_OUT_OF_MEMORY;
    *out_source = source_over(owner->bytes, owner->n_bytes, owner);
    return TENON_OK;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Not by way of a mapping, which would fault if the file shrank meanwhile. */
static TenonStatus copy_file(const char *path, TenonSource *out_source)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    struct stat status;

    if (!file || fstat(fileno(file), &status) != 0)
        return fail(TENON_FILE_ERROR, "%s: %s", path, g_strerror(errno));

    g_autoptr(TenonOwner) owner = owner_new_pages((size_t)status.st_size);

    if (!owner)
        return TENON_OUT_OF_MEMORY;

    size_t n_bytes = fread(owner->bytes, 1, (size_t)status.st_size, file);

    if (ferror(file))
        return fail(TENON_FILE_ERROR, "%s: %s", path, g_strerror(errno));
    *out_source = source_over(owner->bytes, n_bytes, owner_ref(owner));
    return TENON_OK;
}

/* The caller gets a hold on the source's owner. */
static TenonStatus open_file(const TenonRuntime *runtime, const char *path, TenonSource *out_source)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return fail(errno == ENOENT || errno == ENOTDIR ? TENON_FILE_NOT_FOUND : TENON_FILE_ERROR,
                    "%s: %s", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(TENON_FILE_ERROR, "%s is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
    return runtime->copies_files ? copy_file(path, out_source) : map_file(path, out_source);
}

static bool leaves_folder(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);

    return g_path_is_absolute(name) || g_strv_contains((const char *const *)parts, "..");
}

TenonStatus source_open(TenonSource *pub, const char *name, TenonSource **out_source)
{
    const Source *model = (Source *)pub;

    if (!model->folder)
        return fail(TENON_FILE_NOT_FOUND,
                    "the model refers to the file '%s', but came from memory without a folder",
                    name);
    if (leaves_folder(name))
        return fail(TENON_MALFORMED_MODEL, "the file '%s' is not within the model's folder", name);

    g_autofree char *path = g_build_filename(model->folder, name, NULL);
    Source *source = g_hash_table_lookup(model->opened, path);

    if (!source) {
        const char *slash = strrchr(path, '/');
        Source beside = *model;

        TENON_TRY(open_file(model->runtime, path, &beside.pub));
        beside.pub.name = slash ? slash + 1 : path;
        source = g_memdup2(&beside, sizeof beside);
        g_hash_table_insert(model->opened, g_steal_pointer(&path), source);
    }
    *out_source = &source->pub;
    return TENON_OK;
}

static TenonStatus try_loaders(TenonRuntime *runtime, Source *source, const char *suffix,
                               TenonGraph **out_graph)
{
    g_autoptr(GPtrArray) loaders = registry_loaders(runtime->registry, suffix);

    FOR_EACH_IN (const TenonLoader, loader, loaders) {
        if (!loader->load)
            continue;

        TenonGraph *graph = tenon_graph_new(runtime);

        error_clear();

        TenonStatus status = error_explain(loader->load(&source->pub, graph));

        if (status == TENON_OK)
            status = store_check(GRAPH(graph)->store);
        if (status == TENON_OK)
            *out_graph = graph;
        else
            tenon_graph_free(graph);
        if (status != TENON_DECLINED)
            return status;
    }
    return TENON_DECLINED;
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

static TenonStatus load(TenonRuntime *runtime, TenonSource bytes, const char *folder,
                        const char *suffix, TenonGraph **out_graph)
{
    g_autoptr(GHashTable) opened =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, source_free);
    Source source = {bytes, runtime, folder, opened};
    TenonStatus status = TENON_DECLINED;

    if (bytes.n_bytes == 0 || !bytes.bytes)
        return fail(TENON_EMPTY_FILE, "the model is empty: it has 0 bytes");
    if (sections_recognise(&bytes))
        return load_engine(runtime, &bytes, out_graph);
    if (suffix)
        status = try_loaders(runtime, &source, suffix, out_graph);
    if (status == TENON_DECLINED)
        status = try_loaders(runtime, &source, NULL, out_graph);
    return status == TENON_DECLINED ? report_unknown(runtime, &bytes) : status;
}

TenonStatus tenon_graph_load(TenonRuntime *runtime, const char *path, TenonGraph **out_graph)
{
    TenonSource bytes = {0};

    *out_graph = NULL;
    if (!path)
        return fail(TENON_INVALID_ARGUMENT, "the model's path is NULL");
    TENON_TRY(open_file(runtime, path, &bytes));

    G_GNUC_UNUSED g_autoptr(TenonOwner) owner = bytes.owner;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);

    bytes.name = name;
    return error_in(load(runtime, bytes, folder, strrchr(path, '.'), out_graph), "%s", path);
}

TenonStatus tenon_graph_load_memory(TenonRuntime *runtime, const void *bytes, size_t n_bytes,
                                    const char *folder, TenonGraph **out_graph)
{
    *out_graph = NULL;
    return load(runtime, source_over(bytes, n_bytes, NULL), folder, NULL, out_graph);
}
