/* The operators under test, each behind a probe: a descriptor like its own, whose callbacks pass
 * every call on through a proxy. So the checks watch and vary all that crosses the ABI, and the
 * core knows nothing of them. */
#pragma once

#include <stdatomic.h>

#include "cli.h"

typedef struct {
    TenonOp op;
    const TenonOp *real;
    char *opcode;
    GPtrArray *inputs, *outputs; /* of TenonPort */
    GPtrArray *attrs;            /* of TenonAttrSpec */
    atomic_size_t *n_runs;       /* in all processes */
} Probe;

/* Another way to run an operator, which must give the same results if its claim is true. */
typedef enum { AS_USUAL, IN_PLACE, BY_SPAN, REVERSED, PITCHED } Variant;

/* What the probes do. All zeros passes calls on untouched; the rest is for one thread. */
typedef struct {
    bool guards;           /* every buffer lies before a guard page, */
    bool guards_starts;    /* or with this after one */
    bool freezes_state;    /* what `create` and `prepare` allocate is read-only afterwards */
    bool checks_inputs;    /* are unchanged */
    bool checks_shapes;    /* against what was inferred, with more or less known */
    bool has_contradicted; /* an output was not as inferred */
    bool limits_outputs;   /* to a size that is quick to fill */
    bool shuffles_tasks;   /* last range first, each as another worker */
    guint8 poison;         /* what guarded outputs and scratch hold before `run` */
    GPtrArray *unwritten;  /* for each output of each run: the bytes that have kept every poison */
    bool reports_unwritten;
    size_t n_outputs_seen;
    atomic_bool has_packed; /* an operator under test has asked for a pack */
    Variant variant;
    bool counts_requests;               /* for memory */
    size_t n_requests, failing_request; /* counted from 1 */
    GPtrArray *captured;                /* of Sample: the first few nodes that run */
} Probing;

extern Probing probing;

/* Puts probes before all operators of the plugins in @cli's `--plugin` options. */
void probes_attach(const Cli *cli);

/* Probe @index, or NULL past the last. */
const Probe *probe_at(size_t index);

/* How often, in all processes, an operator under test has run or a rule has applied. */
size_t probes_n_runs(void);

/* Plugin @index of those under test, or NULL past the last. */
const TenonPluginInfo *subject_at(size_t index);

/* A runtime with the plugins of @cli's, those under test behind probes or else left out. */
TenonStatus probed_runtime_new(const Cli *cli, size_t n_threads, bool has_probes,
                               TenonRuntime **out_runtime);

/* The flags of input or output @index among @ports. */
uint32_t port_flags(const GPtrArray *ports, size_t index);
