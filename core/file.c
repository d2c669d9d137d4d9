/* The bytes of a file that the host or a model names. */
#include "file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static TenonStatus report_errno(const char *path)
{
    bool is_missing = errno == ENOENT || errno == ENOTDIR;
    const char *reason = g_strerror(errno);
    g_autofree char *target = is_missing ? g_file_read_link(path, NULL) : NULL;

    if (target)
        return fail(TENON_FILE_NOT_FOUND, "%s is a symbolic link to %s, which is not there", path,
                    target);
    return fail(is_missing ? TENON_FILE_NOT_FOUND : TENON_FILE_ERROR, "%s: %s", path, reason);
}

static TenonStatus map_file(const char *path, File *out_file)
{
    g_autoptr(GError) error = NULL;
    GMappedFile *file = g_mapped_file_new(path, FALSE, &error);

    if (!file)
        return fail(error->code == G_FILE_ERROR_NOMEM ? TENON_OUT_OF_MEMORY : TENON_FILE_ERROR,
                    "%s", error->message);

    TenonOwner *owner = owner_new_mapped(file);

    if (!owner)
        return TENON_OUT_OF_MEMORY;
    *out_file = (File){owner, owner->n_bytes};
    return TENON_OK;
}

/* Reads to the end, wherever that turns out to be. Not by way of a mapping, which would fault if
 * the file shrank meanwhile. */
static TenonStatus copy_file(const char *path, size_t n_expected_bytes, File *out_file)
{
    g_autoptr(FILE) file = fopen(path, "rbe");
    g_autoptr(TenonOwner) owner = NULL;
    size_t n_bytes = 0;

    if (!file)
        return report_errno(path);
    for (size_t room = n_expected_bytes + 1; !feof(file); room = 2 * owner->n_bytes) {
        g_autoptr(TenonOwner) former = g_steal_pointer(&owner);

        if (!(owner = owner_new_pages(room)))
            return TENON_OUT_OF_MEMORY;
        if (former)
            memcpy(owner->bytes, former->bytes, n_bytes);
        n_bytes += fread(owner->bytes + n_bytes, 1, owner->n_bytes - n_bytes, file);
        if (ferror(file))
            return report_errno(path);
    }
    *out_file = (File){g_steal_pointer(&owner), n_bytes};
    return TENON_OK;
}

TenonStatus file_read(const char *path, FileFlags flags, File *out_file)
{
    struct stat status;

    *out_file = (File){0};
    if (stat(path, &status) != 0)
        return report_errno(path);
    if (S_ISDIR(status.st_mode))
        return TENON_OK;
    if (S_ISFIFO(status.st_mode) && (flags & FILE_TAKES_PIPE))
        return copy_file(path, 0, out_file);
    if (!S_ISREG(status.st_mode))
        return fail(TENON_FILE_ERROR, "%s is not a regular file", path);
    return flags & FILE_COPIES ? copy_file(path, (size_t)status.st_size, out_file)
                               : map_file(path, out_file);
}

TenonStatus file_resolve(const char *path, char **out_real_path)
{
    *out_real_path = realpath(path, NULL);
    return *out_real_path ? TENON_OK : report_errno(path);
}
