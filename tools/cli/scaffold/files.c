/* Making files and folders, never in place of others. */
#include <errno.h>
#include <sys/stat.h>

#include "draft.h"

static TenonStatus refuse(const Cli *cli, const char *path)
{
    return tenon_fail(cli->runtime, TENON_FILE_ERROR, "cannot create %s: %s", path,
                      g_strerror(errno));
}

TenonStatus folder_create(const Cli *cli, const char *path)
{
    return g_mkdir_with_parents(path, 0777) == 0 ? TENON_OK : refuse(cli, path);
}

TenonStatus file_create(const Cli *cli, const char *path, const void *bytes, size_t n_bytes)
{
    FILE *file = fopen(path, "wbx");

    if (!file)
        return refuse(cli, path);

    bool is_whole = fwrite(bytes, 1, n_bytes, file) == n_bytes;

    return fclose(file) == 0 && is_whole ? TENON_OK : refuse(cli, path);
}
