/* The share of the CPUs that Linux's control groups grant this process, in version 1 or 2. */
#include "cgroup.h"

#include <glib.h>
#include <stdint.h>

/* The file's content, cut at each of @separators; nothing if it cannot be read. */
static char **read_pieces(const char *folder, const char *name, const char *separators)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = NULL;

    return g_strsplit_set(g_file_get_contents(path, &text, NULL, NULL) ? text : "", separators, -1);
}

/* Word @index of the file; 0 unless that is a positive number, as "max" and "-1" are not. */
static guint64 read_number(const char *folder, const char *name, guint index)
{
    g_auto(GStrv) words = read_pieces(folder, name, " \n");
    guint64 number = 0;

    if (index < g_strv_length(words))
        g_ascii_string_to_unsigned(words[index], 10, 1, G_MAXUINT64, &number, NULL);
    return number;
}

static size_t read_quota(const char *folder, gboolean is_v2)
{
    guint64 quota = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    guint64 period =
        quota ? read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2) : 0;

    return period ? (quota - 1) / period + 1 : SIZE_MAX;
}

static gboolean lists_cpu(const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);

    return g_strv_contains((const char *const *)names, "cpu");
}

/* The quota of @group if @mount, a line of mountinfo, shows it. Such a line reads
 * "ID PARENT DEVICE TOP POINT ... - TYPE SOURCE OPTIONS", where TOP is the group at POINT. */
static size_t quota_under(const char *root, const char *mount, const char *group, gboolean is_v2)
{
    if (!strstr(mount, is_v2 ? " - cgroup2 " : " - cgroup "))
        return SIZE_MAX;

    g_auto(GStrv) fields = g_strsplit(mount, " ", -1);
    guint n_fields = g_strv_length(fields);

    if (n_fields < 9 || (!is_v2 && !lists_cpu(fields[n_fields - 1])))
        return SIZE_MAX;

    g_autofree char *top = g_strcompress(fields[3]), *point = g_strcompress(fields[4]);
    size_t n_hidden = strcmp(top, "/") == 0 ? 0 : strlen(top), n_cpus = SIZE_MAX;

    if (strncmp(group, top, n_hidden) != 0 || (group[n_hidden] && group[n_hidden] != '/'))
        return SIZE_MAX;

    g_autofree char *rest = g_strdup(group + n_hidden);

    for (char *end = rest + strlen(rest); end; end = strrchr(rest, '/')) {
        *end = '\0';

        g_autofree char *folder = g_build_filename(root, point, rest, NULL);
        size_t n_granted = read_quota(folder, is_v2);

        n_cpus = MIN(n_cpus, n_granted);
    }
    return n_cpus;
}

size_t cgroup_n_cpus(const char *root)
{
    g_auto(GStrv) groups = read_pieces(root, "proc/self/cgroup", "\n");
    g_auto(GStrv) mounts = read_pieces(root, "proc/self/mountinfo", "\n");
    size_t n_cpus = SIZE_MAX;

    for (char **line = groups; *line; line++) {
        /* "ID:CONTROLLERS:GROUP"; version 2 names no controllers. */
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

        if (g_strv_length(fields) < 3 || (*fields[1] && !lists_cpu(fields[1])))
            continue;
        for (char **mount = mounts; *mount; mount++) {
            size_t n_granted = quota_under(root, *mount, fields[2], !*fields[1]);

            n_cpus = MIN(n_cpus, n_granted);
        }
    }
    return n_cpus;
}
