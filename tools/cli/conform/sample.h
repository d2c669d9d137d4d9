/* One node with its inputs: made up from an operator's descriptor, or seen in a case. */
#pragma once

#include "conform/probe.h"

enum { MAX_SAMPLE_PORTS = 32 };

/* A copy of the struct borrows from the original, and may be altered. */
typedef struct {
    TenonGraph *graph;
    const TenonNode *node; /* for its OpCode, opset, attributes and outputs */
    const Probe *probe;
    size_t n_inputs;
    TenonValue *inputs[MAX_SAMPLE_PORTS]; /* NULL where one is left out */
    bool is_constant[MAX_SAMPLE_PORTS];
    bool has_open_dims;       /* its graph states only the ranks of its inputs */
    const TenonAttr *altered; /* NULL, or an attribute that replaces the node's */
} Sample;

void sample_free(Sample *sample);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sample, sample_free)

/* Adds the node of a probe's @call to @samples, unless there are enough or it cannot stand alone.
 */
void sample_capture(const TenonCall *call, GPtrArray *samples);

/* A graph of that node, whose inputs are those of the sample that are not constant. */
TenonGraph *sample_graph(const Sample *sample, TenonRuntime *runtime);

/* Its inputs' types and its attributes as text, to be freed. */
char *sample_describe(const Sample *sample);

bool has_subgraph(const TenonNode *node);

/* generate.c */

void generate_init(const Cli *cli, guint32 seed);

/* A tensor of made-up elements that most operators take, or NULL if it cannot be made. */
TenonValue *generate_tensor(TenonDType dtype, int rank, const int64_t *dims, GRand *rand);

/* The element types that the first input, or else output, takes; float32 leads. */
size_t generate_n_dtypes(const Probe *probe);

/* A guess at a node that the operator takes; the same for the same seed. Every GENERATE_LARGE_EVERY
 * attempts, one is large enough to be shared among threads. NULL if none can be made. */
enum { GENERATE_LARGE_EVERY = 8 };
Sample *generate_sample(const Probe *probe, size_t dtype_index, guint32 attempt);

/* An empty sample, with a node that has @n_outputs. */
Sample *sample_new(const Probe *probe, int opset, size_t n_outputs, const bool *has_output);

/* mutate.c */

/* Calls @visit with variations of @sample, until it fails. */
typedef TenonStatus (*SampleVisitor)(const Sample *variation, const void *context);
TenonStatus mutate_to_empty(const Sample *sample, SampleVisitor visit, const void *context);
TenonStatus mutate_to_smaller(const Sample *sample, SampleVisitor visit, const void *context);
TenonStatus mutate_to_wrong(const Sample *sample, SampleVisitor visit, const void *context);

/* What makes the samples' graphs and values. */
extern const Cli *sample_cli;
