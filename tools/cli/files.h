/* Writing the files that commands produce: all of them whole, or none. */
#pragma once

#include "text.h"

/* Files that wait in memory. One that is added again takes the place of the first. */
typedef struct {
    const Cli *cli;
    GHashTable *contents; /* path to GBytes */
} Files;

Files files_new(const Cli *cli);
void files_clear(Files *files);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Files, files_clear)

void files_add(Files *files, const char *path, const void *bytes, size_t n_bytes);
TenonStatus files_add_json(Files *files, const char *path, const json_t *json);

/* As ONNX's protobuf, which holds @name, if @path ends in ".pb"; else as .npy. */
TenonStatus files_add_value(Files *files, const char *path, const char *name,
                            const TenonValue *value);

/* In the format that the suffix of @path names. */
TenonStatus files_add_graph(Files *files, const char *path, const TenonGraph *graph);

/* Makes their folders too. */
TenonStatus files_write(const Files *files);

TenonStatus text_write(const char *path, const char *text);
