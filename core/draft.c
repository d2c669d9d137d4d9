/* A file that is written aside, and takes its name only once it is whole. */
#include "draft.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform.h"

static char *nearest_folder(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);

    return access(folder, F_OK) != 0 && errno == ENOENT && strcmp(folder, path) != 0
               ? nearest_folder(folder)
               : g_steal_pointer(&folder);
}

static char *temporary_name(const Draft *draft)
{
    g_autofree char *uuid = g_uuid_string_random();

    return g_strdup_printf("%s/.tenon-%d-%s", draft->folder, (int)getpid(), uuid);
}

static int create(Draft *draft)
{
    int descriptor = platform_open_unnamed(draft->folder);

    if (descriptor >= 0)
        return descriptor;

    g_autofree char *name = temporary_name(draft);

    descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0)
        draft->temporary = g_steal_pointer(&name);
    return descriptor;
}

/* Only root may give a file away, and only a member may give it to a group. Another group
 * gets no rights. On FAT and on shares, all files are alike, and any change may be refused. */
static bool inherit(int descriptor, const struct stat *former)
{
    struct stat own;

    if (fstat(descriptor, &own) == 0 && own.st_uid == former->st_uid &&
        own.st_gid == former->st_gid && own.st_mode == former->st_mode)
        return true;

    bool has_group = fchown(descriptor, former->st_uid, former->st_gid) == 0 ||
                     fchown(descriptor, (uid_t)-1, former->st_gid) == 0;

    return fchmod(descriptor, former->st_mode & (has_group ? 0777 : 0707)) == 0;
}

bool draft_open(Draft *draft, const char *path)
{
    struct stat former;

    *draft = (Draft){.path = g_strdup(path), nearest_folder(path)};
    draft->replaces = stat(path, &former) == 0;
    if (!draft->replaces && errno != ENOENT)
        return false;

    int descriptor = create(draft);

    if (descriptor >= 0 && !(draft->file = fdopen(descriptor, "wb")))
        close(descriptor);
    return draft->file && (!draft->replaces || inherit(descriptor, &former));
}

/* A power cut must not find the old file gone and the new one unwritten. */
bool draft_flush(Draft *draft)
{
    return !draft->file ||
           (fflush(draft->file) == 0 && (!draft->replaces || fsync(fileno(draft->file)) == 0));
}

bool draft_close(Draft *draft)
{
    if (!draft->temporary) {
        g_autofree char *name = temporary_name(draft);

        if (!platform_name_unnamed(fileno(draft->file), name))
            return false;
        draft->temporary = g_steal_pointer(&name);
    }
    return !draft->file || fclose(g_steal_pointer(&draft->file)) == 0;
}

bool draft_publish(Draft *draft)
{
    g_autofree char *folder = g_path_get_dirname(draft->path);

    if (g_mkdir_with_parents(folder, 0777) != 0 || rename(draft->temporary, draft->path) != 0)
        return false;
    g_clear_pointer(&draft->temporary, g_free);
    return true;
}

void draft_clear(Draft *draft)
{
    g_clear_pointer(&draft->file, fclose);
    if (draft->temporary)
        unlink(draft->temporary);
    g_free(draft->temporary);
    g_free(draft->folder);
    g_free(draft->path);
}
