/* Files that are written aside, and take their names only once all of them are whole. */
#include "sink.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "draft.h"

/* Of one call. Further ones are closed at once, since a process may have few descriptors. */
#define MAX_OPEN_DRAFTS 128

struct Sink {
    TenonSink pub;
    const char *const *options;
    char *path, *name; /* as they were given; no path for a sink in memory */
    Draft draft;
    char *bytes; /* behind a draft in memory */
    size_t n_bytes;
    Sink *next; /* the files beside a model's */
};

static TenonStatus refuse(const Sink *sink)
{
    if (!sink->path)
        return fail(TENON_OUT_OF_MEMORY, "there is no memory for the saved model");
    return fail(TENON_FILE_ERROR, "cannot write %s: %s", sink->path, g_strerror(errno));
}

/* Where @path leads, whether or not a file is there yet. */
static char *follow_links(const char *path)
{
    bool dangles = access(path, F_OK) != 0 && errno == ENOENT;
    g_autofree char *target = dangles ? g_file_read_link(path, NULL) : NULL;
    g_autofree char *folder = g_path_get_dirname(path);

    if (!target) {
        char *real_path = realpath(path, NULL);

        return real_path ? real_path : g_strdup(path);
    }

    g_autofree char *next = g_build_filename(*target == '/' ? "/" : folder, target, NULL);

    return follow_links(next);
}

/* After a shell's `>> log`, /dev/stdout leads to the log, which must not be replaced. */
static bool is_standard_stream(const struct stat *file)
{
    struct stat stream;

    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fstat(descriptor, &stream) == 0 && stream.st_dev == file->st_dev &&
            stream.st_ino == file->st_ino)
            return true;
    return false;
}

/* Only a regular file can be replaced whole or not at all. */
static TenonStatus check_replaceable(const char *path)
{
    struct stat former;
    bool exists = stat(path, &former) == 0;

    if (exists ? !S_ISREG(former.st_mode) : g_str_has_suffix(path, "/"))
        return fail(TENON_FILE_ERROR, "cannot write %s: it is not a regular file", path);
    if (exists && is_standard_stream(&former))
        return fail(TENON_FILE_ERROR, "cannot write %s: the standard output or error goes there",
                    path);
    return TENON_OK;
}

/* The file that is known as @path will be at @place. */
static TenonStatus sink_start(const char *path, const char *place, const char *const *options,
                              Sink **out_sink)
{
    g_autoptr(Sink) sink = g_new0(Sink, 1);

    sink->options = options;
    sink->path = g_strdup(path);
    sink->name = g_path_get_basename(path);
    sink->pub = (TenonSink){&host_table, sizeof(TenonSink), sink->name};
    TENON_TRY(check_replaceable(path));
    if (!draft_open(&sink->draft, place))
        return refuse(sink);
    *out_sink = g_steal_pointer(&sink);
    return TENON_OK;
}

TenonStatus sink_new(const char *path, const char *const *options, Sink **out_sink)
{
    g_autofree char *place = follow_links(path), *folder = g_path_get_dirname(place);

    if (access(folder, F_OK) != 0)
        return fail(TENON_FILE_ERROR, "cannot write %s: %s", path, g_strerror(errno));
    return sink_start(path, place, options, out_sink);
}

TenonStatus sink_new_in_memory(const char *name, const char *const *options, Sink **out_sink)
{
    Sink *sink = *out_sink = g_new0(Sink, 1);

    sink->options = options;
    sink->name = g_strdup(name);
    sink->pub = (TenonSink){&host_table, sizeof(TenonSink), sink->name};
    sink->draft.file = open_memstream(&sink->bytes, &sink->n_bytes);
    return sink->draft.file ? TENON_OK : refuse(sink);
}

TenonStatus sink_take_bytes(Sink *sink, void **out_bytes, size_t *out_n_bytes)
{
    if (fclose(g_steal_pointer(&sink->draft.file)) != 0 || !sink->bytes)
        return refuse(sink);
    *out_bytes = g_steal_pointer(&sink->bytes);
    *out_n_bytes = sink->n_bytes;
    return TENON_OK;
}

void sink_free(Sink *sink)
{
    for (Sink *next; sink; sink = next) {
        next = sink->next;
        draft_clear(&sink->draft);
        free(sink->bytes);
        g_free(sink->path);
        g_free(sink->name);
        g_free(sink);
    }
}

/* The first goes last, so that a model never refers to a file that is not there yet. */
static TenonStatus take_step(Sink *first, bool (*step)(Draft *draft))
{
    for (Sink *sink = first->next; sink; sink = sink->next)
        if (!step(&sink->draft))
            return refuse(sink);
    return step(&first->draft) ? TENON_OK : refuse(first);
}

TenonStatus sink_commit(Sink *sink)
{
    sigset_t all, former;

    TENON_TRY(take_step(sink, draft_flush));

    /* An interrupt waits until all have their names. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);

    TenonStatus status = take_step(sink, draft_close);

    if (status == TENON_OK)
        status = take_step(sink, draft_publish);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return status;
}

TenonStatus sink_write(TenonSink *pub, const void *bytes, size_t n_bytes)
{
    Sink *sink = (Sink *)pub;

    if (n_bytes > 0 && fwrite(bytes, 1, n_bytes, sink->draft.file) != n_bytes)
        return refuse(sink);
    return TENON_OK;
}

/* The file @name goes where a loader will look: to @path if something is there, else beside the
 * model's real file. The host has not named it, so a link that leads elsewhere is not followed. */
static char *place_beside(const Sink *model, const char *path, const char *name)
{
    g_autofree char *home = realpath(model->draft.folder, NULL), *target = follow_links(path);
    g_autofree char *target_folder = g_path_get_dirname(target);

    if (home && !g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK))
        return g_build_filename(home, name, NULL);
    return g_strdup(g_strcmp0(target_folder, home) == 0 ? target : path);
}

TenonStatus sink_open(TenonSink *pub, const char *name, TenonSink **out_sink)
{
    Sink *model = (Sink *)pub, *sink = NULL;

    if (!model->path)
        return fail(TENON_INVALID_ARGUMENT, "a model saved to memory can have no file beside it");
    if (strchr(name, '/') || strcmp(name, model->name) == 0)
        return fail(TENON_INVALID_ARGUMENT, "'%s' is no name for a file beside the model", name);

    g_autofree char *folder = g_path_get_dirname(model->path);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *place = place_beside(model, path, name);

    TENON_TRY(sink_start(path, place, model->options, &sink));
    sink->next = model->next;
    model->next = sink;
    *out_sink = (TenonSink *)sink;
    return TENON_OK;
}

const char *sink_option(const TenonSink *sink, const char *key, size_t index)
{
    return tenon_option(((const Sink *)sink)->options, key, index);
}

TenonStatus tenon_files_write(size_t n_files, const char *const *paths, const TenonString *contents)
{
    g_autoptr(Sink) all = NULL;

    for (size_t i = 0; i < n_files; i++) {
        g_autofree char *place = follow_links(paths[i]);
        Sink *sink = NULL;

        TENON_TRY(sink_start(paths[i], place, NULL, &sink));
        sink->next = all;
        all = sink;
        TENON_TRY(sink_write(&sink->pub, contents[i].bytes, contents[i].n_bytes));
        if (i >= MAX_OPEN_DRAFTS && !(draft_flush(&sink->draft) && draft_close(&sink->draft)))
            return refuse(sink);
    }
    return all ? sink_commit(all) : TENON_OK;
}
