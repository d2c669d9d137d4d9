/* The steps of a model's way through Tenon, each of which may be tried again after a failure. */
#pragma once

#include <glib.h>
#include <tenon/tenon.h>

/* Each step replaces what it makes, and only if it succeeds. */
typedef struct {
    TenonRuntime *runtime;
    const char *const *model_options, *const *session_options;
    const GPtrArray *feeds; /* of GBytes: a .pb file for each of the first inputs */
    const char *path;       /* of the model, until it is saved to a file */
    GBytes *bytes;          /* likewise, until it is saved to memory */
    TenonGraph *graph;
    TenonModel *model;
    TenonSession *session;
    GPtrArray *inputs;
    char *ranges;
    GPtrArray *results; /* of TenonValue: the outputs of every run, encoded */
} Job;

typedef struct {
    const char *name;
    TenonStatus (*take)(Job *job);
} Step;

/* Ends with a step that has no name. */
extern const Step steps[];

GPtrArray *values_new(void);

/* Frees all that the steps have made, but for the results. */
void job_clear(Job *job);
