/* The files of a model that is being loaded: on the disk, or in an archive. */
#include "source.h"

#include "fence.h"

/* Archives may unpack to a fixed amount plus a multiple of the files that are no part of one. */
#define UNPACKED_MIB 256
#define UNPACKED_MULTIPLE 100

void source_free(Source *source)
{
    g_hash_table_unref(source->opened);
    g_ptr_array_unref(source->graphs);
    owner_unref(source->pub.owner);
    g_free(source->path);
    g_free(source->real_path);
    g_free(source);
}

Source *source_new(Loading *loading, const Source *outer, const char *path)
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

TenonStatus source_read(Source *source, FileFlags flags)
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
    return source_read(source, 0);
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

TenonStatus source_find(Source *model, const char *given_name, Source **out_source)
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

    TENON_TRY(source_find((Source *)pub, name, &source));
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
