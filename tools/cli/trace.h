/* A run's nodes on a time line, in Chrome's trace format. */
#pragma once

#include "cli.h"

/* Runs @session @n_runs times, and writes the trace to @path even if a run fails. */
TenonStatus trace_runs(const Cli *cli, TenonSession *session, int n_runs, const char *path);
