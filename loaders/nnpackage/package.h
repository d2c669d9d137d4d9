/* What the files of the nnpackage loader share. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <tenon/plugin.h>

#define MANIFEST_PATH "metadata/MANIFEST"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* archive.c: loads a zip of a package, or declines what is no zip. */
TenonStatus archive_load(TenonSource *source, TenonGraph *graph);

/* package.c: loads the package whose root is the folder of @source. */
TenonStatus package_load(TenonSource *source, TenonGraph *graph);

/* manifest.c */

/* Parses @file. In the result, each key that Tenon reads is missing or has the right form. */
TenonStatus manifest_read(const TenonSource *file, json_t **out_manifest);

/* "model:subgraph:io": an input or output, by its position. */
typedef struct {
    size_t model, subgraph, position;
} Port;

bool port_parse(const json_t *text, Port *out_port);
