/* How far one value is from another, for `tenon compare`. */
#pragma once

#include "conform/compare.h"
#include "text.h"

/* A report with "agrees" and, for numbers, "max_error", "relative_error" (the norm of the error
 * over that of @expected) and "n_off". Where they disagree, "why" tells. Element types may differ.
 */
json_t *difference_measure(const Cli *cli, const TenonValue *actual, const TenonValue *expected,
                           Tolerance tolerance);
