/* What a host's models share: plugins, threads and settings. */
#pragma once

#include "pool.h"
#include "registry.h"

struct TenonRuntime {
    const TenonHost *host;
    atomic_size_t n_refs;
    Registry *registry;
    Team team; /* the whole pool */
    size_t n_threads;
    size_t n_allowed_bytes; /* the part of an allowance that every model gets */
    TenonIsa isa;
    bool flushes_subnormals, copies_files, ignores_saved_packs;
    GStrv link_folders; /* real paths */
    char *target;       /* in words: all that a pack may depend on, apart from its node */
    TenonWarningHandler warning_handler;
    void *warning_context;
};

/* tenon_runtime_free() undoes it. */
TenonRuntime *runtime_ref(TenonRuntime *runtime);

/* source.c and load.c; for the host table. */
TenonStatus source_open(TenonSource *source, const char *name, TenonSource **out_source);
TenonStatus source_load(TenonSource *source, const char *name, TenonGraph **out_graph);
void source_mount(TenonSource *source, TenonUnpack unpack, void *archive);
