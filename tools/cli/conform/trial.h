/* Something to run: a case in the layout of ONNX's backend tests, or a sample. */
#pragma once

#include "conform/compare.h"
#include "conform/sample.h"

typedef struct {
    const Cli *cli;
    Tolerance tolerance;
    TenonRuntime *runtime; /* of one thread, where the checks need that */
    const char *folder;    /* of a case; else NULL */
    const Sample *sample;
} Trial;

/* Adds the cases in @folder, at any depth, to @cases as paths to be freed. */
void cases_find(const char *folder, GPtrArray *cases);

/* A trial, compiled, with the inputs of each of its data sets. */
typedef struct {
    const Trial *trial;
    TenonModel *model;
    GPtrArray *data_sets; /* of paths; NULL for a sample */
    GPtrArray *inputs;    /* of all data sets, end to end */
} Loaded;

/* Compiles on @runtime, with the command's options and @option unless that is NULL. */
TenonStatus trial_load(const Trial *trial, TenonRuntime *runtime, const char *option,
                       Loaded *out_loaded);
void loaded_clear(Loaded *loaded);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loaded, loaded_clear)

/* Runs the data sets in order on @session, or with NULL on a new one, and appends all outputs. */
TenonStatus loaded_run(const Loaded *loaded, TenonSession *session, GPtrArray *outputs);

/* Holds @actual against @expected, as loaded_run() lists them, or with NULL against the files. */
TenonStatus loaded_compare(const Loaded *loaded, const GPtrArray *actual, const GPtrArray *expected,
                           Tolerance tolerance);
