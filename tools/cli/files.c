/* Writing the files that commands produce. */
#include "files.h"

#include <errno.h>

#include "inputs.h"
#include "npy.h"

TenonStatus file_write(const Cli *cli, const char *path, const void *bytes, size_t n_bytes)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GError) error = NULL;

    if (g_mkdir_with_parents(folder, 0777) != 0)
        return tenon_fail(cli->runtime, TENON_FILE_ERROR, "cannot make the folder %s: %s", folder,
                          g_strerror(errno));
    if (!g_file_set_contents(path, bytes, (gssize)n_bytes, &error))
        return tenon_fail(cli->runtime, TENON_FILE_ERROR, "%s", error->message);
    return TENON_OK;
}

TenonStatus json_write(const Cli *cli, const char *path, const json_t *json)
{
    g_autofree char *text = json_dumps(json, JSON_INDENT(1) | JSON_ENSURE_ASCII);

    if (!text)
        return tenon_fail(cli->runtime, TENON_OUT_OF_MEMORY, "there is no memory for %s", path);
    return file_write(cli, path, text, strlen(text));
}

TenonStatus value_write(const Cli *cli, const char *path, const char *name, const TenonValue *value)
{
    g_autoptr(TenonValue) bytes = NULL;
    const TenonValueCodec *codec = NULL;

    if (g_str_has_suffix(path, ".pb"))
        TENON_TRY(find_pb_codec(cli, &codec));
    TENON_TRY(cli_context(cli,
                          codec ? codec->write(cli->runtime, value, name, &bytes)
                                : npy_write(cli, value, &bytes),
                          path));
    return file_write(cli, path, bytes->data, bytes->n_elements);
}
