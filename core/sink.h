/* Files that are written aside, and take their names only once all of them are whole. */
#pragma once

#include "graph.h"

/* Begins with its TenonSink. */
typedef struct Sink Sink;

/* @options must outlive the sink. Fails with FILE_ERROR. */
TenonStatus sink_new(const char *path, const char *const *options, Sink **out_sink);

/* Gives the file, and those opened beside it, their names. */
TenonStatus sink_commit(Sink *sink);

/* A sink that keeps its bytes for sink_take_bytes(), and has no files beside it. */
TenonStatus sink_new_in_memory(const char *name, const char *const *options, Sink **out_sink);
TenonStatus sink_take_bytes(Sink *sink, void **out_bytes, size_t *out_n_bytes);

/* Removes what was not committed. */
void sink_free(Sink *sink);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)

/* For the host table; <tenon/plugin.h> has the contracts. */
TenonStatus sink_write(TenonSink *sink, const void *bytes, size_t n_bytes);
TenonStatus sink_open(TenonSink *sink, const char *name, TenonSink **out_sink);
const char *sink_option(const TenonSink *sink, const char *key, size_t index);
