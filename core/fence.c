/* Where the files that a model names may really lie. */
#include "fence.h"

static void add_real(GStrvBuilder *fence, const char *folder)
{
    g_autofree char *real_folder = folder ? realpath(folder, NULL) : NULL;

    if (real_folder)
        g_strv_builder_add(fence, real_folder);
}

/* The files in a Hugging Face cache's KIND--NAME/snapshots are links into KIND--NAME/blobs, where
 * the large ones are links again, into the cache's own blobs. Neither folder is resolved: an
 * archive could bring a link called "blobs". */
static void add_blobs(GStrvBuilder *fence, const char *folder)
{
    g_autofree char *real_folder = realpath(folder, NULL);
    g_auto(GStrv) parts = g_regex_split_simple("^((.*)/[a-z]+--[^/]+)/snapshots/",
                                               real_folder ? real_folder : "", G_REGEX_RAW, 0);

    for (guint i = 1; i + 1 < g_strv_length(parts); i++) {
        g_autofree char *blobs = g_strconcat(parts[i], "/blobs", NULL);

        g_strv_builder_add(fence, blobs);
    }
}

GStrv fence_new(const char *folder, const char *home, const char *const *link_folders)
{
    g_autoptr(GStrvBuilder) fence = g_strv_builder_new();

    add_real(fence, folder);
    add_real(fence, home);
    add_blobs(fence, folder);
    for (; *link_folders; link_folders++)
        g_strv_builder_add(fence, *link_folders);
    return g_strv_builder_end(fence);
}

TenonStatus fence_check_name(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    bool has_drive = g_ascii_isalpha(*name) && g_str_has_prefix(name + 1, ":/");

    if (*name != '/' && !has_drive && !g_strv_contains((const char *const *)parts, ".."))
        return TENON_OK;
    return fail(TENON_MALFORMED_MODEL,
                "the file '%s' is not within the model's folder: save the model again with its "
                "files beside it, under relative names without \"..\"",
                name);
}

static bool is_within(const char *real_path, const char *folder)
{
    return g_str_has_prefix(real_path, folder) &&
           (g_str_has_suffix(folder, "/") || strchr("/", real_path[strlen(folder)]));
}

TenonStatus fence_check_path(GStrv fence, const char *name, const char *real_path)
{
    for (; *fence; fence++)
        if (is_within(real_path, *fence))
            return TENON_OK;
    return fail(TENON_MALFORMED_MODEL,
                "the file '%s' is not within the model's folder: a symbolic link leads out, to %s. "
                "To let the model read that, copy it in, or name a folder that holds it in the "
                "option `link_folder`",
                name, real_path);
}
