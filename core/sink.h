/* Files that are written aside, and take their names only once all of them are whole. */
#pragma once

#include "graph.h"

/* Begins with its TenonSink. */
typedef struct Sink Sink;

/* @options must outlive the sink. Fails with FILE_ERROR. */
TenonStatus sink_new(const char *path, const char *const *options, Sink **out_sink);

/* Gives the file, and those opened beside it, their names. */
TenonStatus sink_commit(Sink *sink);

/* Removes what was not committed. */
void sink_free(Sink *sink);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)

/* For the host table; <tenon/plugin.h> has the contracts. */
TenonStatus sink_write(TenonSink *sink, const void *bytes, size_t n_bytes);
TenonStatus sink_open(TenonSink *sink, const char *name, TenonSink **out_sink);
const char *sink_option(const TenonSink *sink, const char *key, size_t index);
