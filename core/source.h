/* The files of a model that is being loaded: on the disk, or in an archive. */
#pragma once

#include "allowance.h"
#include "file.h"
#include "runtime.h"

/* One model of the host's, with all that it holds. */
typedef struct {
    TenonRuntime *runtime;
    const char *signature; /* that the host asks for, or NULL */
    Allowance allowance;
    GHashTable *counted; /* the real paths of the files that have raised it */
    size_t n_inner_models, n_unpacked_bytes;
    const char *folder; /* of the host's model */
    char *home;         /* of its real file, if it is a link */
    GStrv fence;        /* made when the first file is named */
} Loading;

/* Where the files are that a model names. */
typedef struct {
    const char *folder; /* NULL for nowhere */
    TenonUnpack unpack; /* NULL on the disk */
    void *archive;
} Place;

typedef struct Source {
    TenonSource pub;
    Loading *loading;
    const struct Source *outer; /* the model that has named it, or NULL */
    Place place;
    bool is_folder;
    char *path;         /* as it was named; NULL for memory */
    char *real_path;    /* the same for every name that it has on the disk or in its archive */
    GHashTable *opened; /* path to Source */
    GPtrArray *graphs;  /* that were loaded for its loader */
} Source;

/* It has no bytes yet. */
Source *source_new(Loading *loading, const Source *outer, const char *path);
void source_free(Source *source);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* Gives @source the bytes at its path on the disk. */
TenonStatus source_read(Source *source, FileFlags flags);

/* The file or folder that @model calls @given_name, and then owns. */
TenonStatus source_find(Source *model, const char *given_name, Source **out_source);
