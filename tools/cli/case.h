/* Saving one node of a model, with its values, as a case for `tenon conform`. */
#pragma once

#include "cli.h"

/* Tells what @operand should hold, and whether that is a constant. Yields NULL if it cannot. */
typedef TenonStatus (*CaseSource)(void *context, const TenonOperand *operand,
                                  TenonValue **out_value, bool *out_is_constant);

/* @node is in a top-level graph. Outputs for which @source has no value are left out. */
TenonStatus case_save(const Cli *cli, const TenonNode *node, CaseSource source, void *context,
                      const char *folder);
