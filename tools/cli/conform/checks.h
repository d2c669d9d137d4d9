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

TenonStatus check_outputs(const Trial *trial);

/* Runs with guards. Declines if the trial is refused. */
TenonStatus check_bounds(const Trial *trial);

/* reload.c: the trial must give the same bits from an engine, in a new process. */
TenonStatus reload_packs(const Trial *trial);

/* descriptor.c */
TenonStatus check_descriptor(const Cli *cli, const Probe *probe);
