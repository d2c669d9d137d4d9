/* A zip as the folder of a package. Nothing is written to disk. */
#include <sys/stat.h>
#include <zip.h>

#include "common/lookalikes.h"
#include "package.h"

enum { ZLIB_NO_MEMORY = -4 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_t, zip_discard)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(zip_file_t, zip_fclose)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(zip_error_t, zip_error_fini)

typedef struct {
    const TenonSource *source;
    zip_t *zip;
    GPtrArray *paths;    /* of the entries, from the package's root; NULL for one outside it */
    GHashTable *indices; /* each of those paths to its entry */
} Archive;

/* Old Windows tools part folders by backslashes. */
static char *entry_path(zip_t *zip, zip_uint64_t index)
{
    const char *name = zip_get_name(zip, index, ZIP_FL_ENC_GUESS);

    return g_strdelimit(g_strdup(name ? name : ""), "\\", '/');
}

static size_t count_slashes(const char *path)
{
    size_t n_slashes = 0;

    for (; *path; path++)
        n_slashes += *path == '/';
    return n_slashes;
}

/* The root is the folder of the uppermost MANIFEST; deeper ones belong to packages in this one. */
static TenonStatus find_root(const Archive *archive, char **out_root)
{
    const char *best = NULL, *rival = NULL;

    for (guint i = 0; i < archive->paths->len; i++) {
        const char *path = archive->paths->pdata[i];

        if (strcmp(path, MANIFEST_PATH) != 0 && !g_str_has_suffix(path, "/" MANIFEST_PATH))
            continue;
        if (!best || count_slashes(path) < count_slashes(best)) {
            best = path;
            rival = NULL;
        } else if (count_slashes(path) == count_slashes(best) && strcmp(path, best) != 0) {
            rival = path;
        }
    }
    if (!best && lookalike_find(archive->source->bytes, archive->source->n_bytes))
        TENON_TRY(lookalike_refuse(archive->source));
    if (!best)
        return tenon_fail(archive->source, TENON_UNKNOWN_FORMAT,
                          "this is a zip, but no package: it has no " MANIFEST_PATH
                          ". If it holds a model, unzip it");
    if (rival)
        return tenon_fail(archive->source, TENON_MALFORMED_MODEL,
                          "the zip holds several packages: it has '%s' and '%s'", best, rival);
    *out_root = g_strndup(best, strlen(best) - strlen(MANIFEST_PATH));
    return TENON_OK;
}

static TenonStatus list_paths(Archive *archive)
{
    g_autofree char *root = NULL;

    for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++)
        g_ptr_array_add(archive->paths, entry_path(archive->zip, (zip_uint64_t)i));
    TENON_TRY(find_root(archive, &root));

    for (guint i = 0; i < archive->paths->len; i++) {
        g_autofree char *path = g_steal_pointer(&archive->paths->pdata[i]);
        bool is_inside = g_str_has_prefix(path, root);
        const char *rest = is_inside ? path + strlen(root) : path;
        g_autofree char *framed = g_strconcat("/", rest, "/", NULL);

        if (strstr(framed, "/../") || (*rest == '/' && rest[1]))
            return tenon_fail(archive->source, TENON_MALFORMED_MODEL,
                              "the zip's entry '%s' is not within the package", path);
        if (!is_inside)
            continue;
        archive->paths->pdata[i] = g_strdup(rest);
        if (!g_hash_table_insert(archive->indices, archive->paths->pdata[i], GUINT_TO_POINTER(i)) &&
            !g_str_has_suffix(path, "/"))
            return tenon_fail(archive->source, TENON_MALFORMED_MODEL,
                              "the zip has two files called '%s'", path);
    }
    return TENON_OK;
}

static TenonStatus require_no_link(const Archive *archive, guint index)
{
    zip_uint8_t system;
    zip_uint32_t attributes;

    if (zip_file_get_external_attributes(archive->zip, index, 0, &system, &attributes) == 0 &&
        system == ZIP_OPSYS_UNIX && S_ISLNK(attributes >> 16))
        return tenon_fail(archive->source, TENON_MALFORMED_MODEL,
                          "'%s' is a symbolic link, which a zipped package may not use",
                          (const char *)archive->paths->pdata[index]);
    return TENON_OK;
}

static bool is_under(const char *path, const char *folder)
{
    return g_str_has_prefix(path, folder) && (!*folder || path[strlen(folder)] == '/');
}

/* Declines a folder, of which a zip need have no entry. */
static TenonStatus find_entry(const Archive *archive, const char *path, guint *out_index)
{
    gpointer index;

    if (*path && g_hash_table_lookup_extended(archive->indices, path, NULL, &index)) {
        *out_index = GPOINTER_TO_UINT(index);
        return require_no_link(archive, *out_index);
    }
    for (guint i = 0; i < archive->paths->len; i++) {
        const char *entry = archive->paths->pdata[i];

        if (entry && is_under(entry, path))
            return TENON_DECLINED;
        if (entry && is_under(path, entry))
            TENON_TRY(require_no_link(archive, i));
    }
    return tenon_fail(archive->source, TENON_FILE_NOT_FOUND, "the zip has no file '%s'", path);
}

static TenonStatus status_of(const zip_error_t *error)
{
    int code = zip_error_code_zip(error);
    bool lacks_memory = code == ZIP_ER_MEMORY ||
                        (code == ZIP_ER_ZLIB && zip_error_code_system(error) == ZLIB_NO_MEMORY);

    return lacks_memory ? TENON_OUT_OF_MEMORY : TENON_MALFORMED_MODEL;
}

static TenonStatus refuse_entry(const Archive *archive, const char *path, zip_error_t *error)
{
    return tenon_fail(archive->source, status_of(error), "'%s' cannot be unpacked: %s", path,
                      zip_error_strerror(error));
}

static TenonStatus unpack(void *context, const char *path, void *bytes, size_t *n_bytes)
{
    const Archive *archive = context;
    zip_stat_t status;
    guint index = 0;

    TENON_TRY(find_entry(archive, path, &index));
    if (zip_stat_index(archive->zip, index, 0, &status) != 0)
        return refuse_entry(archive, path, zip_get_error(archive->zip));
    if (!bytes) {
        *n_bytes = status.size;
        return TENON_OK;
    }

    g_autoptr(zip_file_t) file = zip_fopen_index(archive->zip, index, 0);
    char beyond;

    if (!file)
        return refuse_entry(archive, path, zip_get_error(archive->zip));

    /* The checksum is compared only by a read that meets the end. */
    zip_int64_t n_read = zip_fread(file, bytes, *n_bytes), n_beyond = zip_fread(file, &beyond, 1);

    if (n_read < 0 || n_beyond < 0)
        return refuse_entry(archive, path, zip_file_get_error(file));
    if ((size_t)n_read != *n_bytes || n_beyond > 0)
        return tenon_fail(archive->source, TENON_MALFORMED_MODEL,
                          "'%s' cannot be unpacked: its size is not what the zip says", path);
    return TENON_OK;
}

static TenonStatus open_zip(const TenonSource *source, zip_t **out_zip)
{
    g_auto(zip_error_t) error;

    zip_error_init(&error);

    zip_source_t *buffer = zip_source_buffer_create(source->bytes, source->n_bytes, 0, &error);

    *out_zip = buffer ? zip_open_from_source(buffer, ZIP_RDONLY, &error) : NULL;
    if (*out_zip)
        return TENON_OK;
    zip_source_free(buffer);
    if (zip_error_code_zip(&error) == ZIP_ER_NOZIP)
        return tenon_fail(source, TENON_TRUNCATED_MODEL,
                          "the zip is cut short: its %zu bytes end in no list of files",
                          source->n_bytes);
    return tenon_fail(source, status_of(&error), "the zip %s: %s",
                      status_of(&error) == TENON_OUT_OF_MEMORY ? "cannot be opened" : "is damaged",
                      zip_error_strerror(&error));
}

TenonStatus archive_load(TenonSource *source, TenonGraph *graph)
{
    g_autoptr(zip_t) zip = NULL;

    if (source->n_bytes < 4 || memcmp(source->bytes, "PK\3\4", 4) != 0)
        return TENON_DECLINED;
    TENON_TRY(open_zip(source, &zip));

    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) indices = g_hash_table_new(g_str_hash, g_str_equal);
    Archive archive = {source, zip, paths, indices};

    TENON_TRY(list_paths(&archive));
    tenon_source_mount(source, unpack, &archive);
    return package_load(source, graph);
}
