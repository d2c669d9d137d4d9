/* A folder of samples: one input file a sample, or one folder a sample. */
#pragma once

#include <tenon/ext/quantizer.h>

#include "cli.h"

typedef struct {
    const Cli *cli;
    const TenonGraph *graph;
    GPtrArray *paths;
    GPtrArray *values;    /* of the present sample */
    const char *running;  /* its path */
    const char *activity; /* for the progress line */
    size_t n_wanted;
} SampleFolder;

/* Lists the samples in @path, for @graph, into the zeroed @folder. */
TenonStatus sample_folder_open(const Cli *cli, const char *path, const TenonGraph *graph,
                               SampleFolder *folder);
void sample_folder_clear(SampleFolder *folder);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SampleFolder, sample_folder_clear)

/* A pass over the first @n_most samples, which shows its progress on stderr as @activity. */
TenonSamples sample_folder_pass(SampleFolder *folder, const char *activity, size_t n_most);

/* Yields the @status of that pass. A failure's message gains the path of the sample at fault. */
TenonStatus sample_folder_blame(const SampleFolder *folder, TenonStatus status);
