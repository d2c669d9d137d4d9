/* Files that are written aside, and take their names only once all of them are whole. */
#include "sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct Sink {
    TenonSink pub;
    const char *const *options;
    char *path, *name;
    char *folder;     /* NULL for a sink in memory */
    char *draft_path; /* NULL unless that file exists */
    FILE *draft;
    char *bytes; /* behind a draft in memory */
    size_t n_bytes;
    Sink *next; /* the files beside a model's */
};

static TenonStatus refuse(const Sink *sink)
{
    if (!sink->folder)
        return fail(TENON_OUT_OF_MEMORY, "there is no memory for the saved model");
    return fail(TENON_FILE_ERROR, "cannot write %s: %s", sink->path, g_strerror(errno));
}

static TenonStatus open_draft(Sink *sink)
{
    g_autofree char *path = g_build_filename(sink->folder, ".tenon-XXXXXX", NULL);
    struct stat former;
    bool replaces = stat(sink->path, &former) == 0;

    if (replaces && !S_ISREG(former.st_mode))
        return fail(TENON_FILE_ERROR, "cannot write %s: it is not a regular file", sink->path);

    int descriptor = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0666);

    if (descriptor < 0)
        return refuse(sink);
    sink->draft_path = g_steal_pointer(&path);
    sink->draft = fdopen(descriptor, "wb");
    if (!sink->draft)
        close(descriptor);
    if (!sink->draft || (replaces && fchmod(descriptor, former.st_mode & 0777) != 0))
        return refuse(sink);
    return TENON_OK;
}

TenonStatus sink_new(const char *path, const char *const *options, Sink **out_sink)
{
    g_autoptr(Sink) sink = g_new0(Sink, 1);

    sink->options = options;
    sink->path = g_strdup(path);
    sink->name = g_path_get_basename(path);
    sink->folder = g_path_get_dirname(path);
    sink->pub = (TenonSink){&host_table, sizeof(TenonSink), sink->name};
    TENON_TRY(open_draft(sink));
    *out_sink = g_steal_pointer(&sink);
    return TENON_OK;
}

TenonStatus sink_new_in_memory(const char *name, const char *const *options, Sink **out_sink)
{
    Sink *sink = *out_sink = g_new0(Sink, 1);

    sink->options = options;
    sink->name = g_strdup(name);
    sink->pub = (TenonSink){&host_table, sizeof(TenonSink), sink->name};
    sink->draft = open_memstream(&sink->bytes, &sink->n_bytes);
    return sink->draft ? TENON_OK : refuse(sink);
}

TenonStatus sink_take_bytes(Sink *sink, void **out_bytes, size_t *out_n_bytes)
{
    if (fclose(g_steal_pointer(&sink->draft)) != 0 || !sink->bytes)
        return refuse(sink);
    *out_bytes = g_steal_pointer(&sink->bytes);
    *out_n_bytes = sink->n_bytes;
    return TENON_OK;
}

void sink_free(Sink *sink)
{
    g_clear_pointer(&sink->next, sink_free);
    g_clear_pointer(&sink->draft, fclose);
    if (sink->draft_path)
        unlink(sink->draft_path);
    free(sink->bytes);
    g_free(sink->draft_path);
    g_free(sink->path);
    g_free(sink->name);
    g_free(sink->folder);
    g_free(sink);
}

static TenonStatus finish_drafts(Sink *sink)
{
    for (; sink; sink = sink->next)
        if (fflush(sink->draft) != 0 || fsync(fileno(sink->draft)) != 0 ||
            fclose(g_steal_pointer(&sink->draft)) != 0)
            return refuse(sink);
    return TENON_OK;
}

/* The model goes last, so that it never refers to a file that is not there yet. */
static TenonStatus rename_drafts(Sink *sink)
{
    if (sink->next)
        TENON_TRY(rename_drafts(sink->next));
    if (rename(sink->draft_path, sink->path) != 0)
        return refuse(sink);
    g_clear_pointer(&sink->draft_path, g_free);
    return TENON_OK;
}

TenonStatus sink_commit(Sink *sink)
{
    TENON_TRY(finish_drafts(sink));
    return rename_drafts(sink);
}

TenonStatus sink_write(TenonSink *pub, const void *bytes, size_t n_bytes)
{
    Sink *sink = (Sink *)pub;

    return n_bytes == 0 || fwrite(bytes, 1, n_bytes, sink->draft) == n_bytes ? TENON_OK
                                                                             : refuse(sink);
}

TenonStatus sink_open(TenonSink *pub, const char *name, TenonSink **out_sink)
{
    Sink *model = (Sink *)pub, *sink = NULL;

    if (!model->folder)
        return fail(TENON_INVALID_ARGUMENT, "a model saved to memory can have no file beside it");
    if (strchr(name, '/') || strcmp(name, model->name) == 0)
        return fail(TENON_INVALID_ARGUMENT, "'%s' is no name for a file beside the model", name);

    g_autofree char *path = g_build_filename(model->folder, name, NULL);

    TENON_TRY(sink_new(path, model->options, &sink));
    sink->next = model->next;
    model->next = sink;
    *out_sink = (TenonSink *)sink;
    return TENON_OK;
}

const char *sink_option(const TenonSink *sink, const char *key, size_t index)
{
    return tenon_option(((const Sink *)sink)->options, key, index);
}
