/* What `tenon conform` checks. */
#pragma once

#include "conform/trial.h"

/* A check fails by its status or through verdict_fail(). It declines where it has nothing to say,
 * as for a trial that does not run at all: `outputs` alone reports that. */
typedef struct {
    const char *name;
    TenonStatus (*run)(const Trial *trial);
    bool is_thorough; /* it tries many things itself, so a few samples are enough */
} Check;

/* In the order that finds the cause of a fault before its effects. The last has no name. */
extern const Check checks[];

/* check_contract.c. The first runs with guards, and declines if the trial is refused. */
TenonStatus check_bounds(const Trial *trial);
TenonStatus check_inputs(const Trial *trial);
TenonStatus check_written(const Trial *trial);
TenonStatus check_shapes(const Trial *trial);

/* check_results.c */
TenonStatus check_outputs(const Trial *trial);
TenonStatus check_determinism(const Trial *trial);
TenonStatus check_packs(const Trial *trial);
TenonStatus check_traits(const Trial *trial);
TenonStatus check_rewrites(const Trial *trial);
TenonStatus check_override(const Trial *trial);

/* check_threads.c */
TenonStatus check_threads(const Trial *trial);
TenonStatus check_sessions(const Trial *trial);

/* check_variations.c */
TenonStatus check_empty(const Trial *trial);
TenonStatus check_refusals(const Trial *trial);
TenonStatus check_resizing(const Trial *trial);

/* check_resources.c */
TenonStatus check_allocations(const Trial *trial);
TenonStatus check_leaks(const Trial *trial);

/* reload.c: the trial must give the same bits from an engine, in a new process. */
TenonStatus reload_packs(const Trial *trial);

/* descriptor.c */
TenonStatus check_descriptor(const Cli *cli, const Probe *probe);
