/* Running a trial in one way or another, and holding the results against each other. */
#pragma once

#include "conform/trial.h"

/* One way of running a trial, and what came of it. */
typedef struct {
    Loaded loaded;
    GPtrArray *outputs;
} Result;

void result_clear(Result *result);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

static const Tolerance exactly = {0};
Tolerance rounding(const Trial *trial);

/* Runs as the probes are set now. @option is a further model option, or NULL. */
TenonStatus run_on(const Trial *trial, TenonRuntime *runtime, const char *option,
                   Result *out_result);

/* Runs under @how, and leaves in probing what the probes counted. */
TenonStatus run_probed(const Trial *trial, Probing how);

/* The results that others are held against. Declines if they need not repeat. */
TenonStatus run_baseline(const Trial *trial, Result *out_result);

/* Runs again as the probes are set now, which must give the @baseline's results. */
TenonStatus expect_same(const Result *baseline, TenonRuntime *runtime, Tolerance tolerance,
                        const char *circumstances);

/* Declines for any failure. */
TenonStatus unless_refused(TenonStatus status);

bool is_pure(const TenonGraph *graph);
