/* Running a graph on the host's samples, so that chosen operands can be read. */
#pragma once

#include <tenon/ext/quantizer.h>

#include "low_precision/walk.h"

/* A copy of the host's graph, to edit. */
typedef struct {
    const TenonRunner *runner;
    const TenonSamples *samples;
    TenonGraph *graph;
    Walk walk;
    size_t n_inputs, n_outputs; /* the host's, which stay first among the graph's */
    const TenonValue **sample;  /* a value, or NULL, for each of those inputs */
    size_t n_samples;           /* read so far */
    GPtrArray *sessions;
} Probe;

/* Fills in the zeroed @probe, and checks the keys of @options. */
TenonStatus probe_open(Probe *probe, const TenonRunner *runner, const TenonGraph *graph,
                       const char *const *options, const TenonSamples *samples);
void probe_clear(Probe *probe);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Probe, probe_clear)

/* Compiles the graph as it stands, with @outputs as its own. The probe owns the session. */
TenonStatus probe_add_session(Probe *probe, const GPtrArray *outputs, TenonSession **out_session);

/* The graph's outputs, in a new list to add to. */
GPtrArray *probe_outputs(const Probe *probe);

/* Calls @visit once each sample has been read, and names the sample if that fails. */
TenonStatus probe_each_sample(Probe *probe, TenonStatus (*visit)(void *context), void *context);

/* Binds the present sample and runs. */
TenonStatus probe_run(const Probe *probe, TenonSession *session);

/* The members of TenonQuantizer, in calibrate.c and measure.c. */
__typeof__(*((TenonQuantizer *)NULL)->calibrate) calibrate;
__typeof__(*((TenonQuantizer *)NULL)->measure) measure;
