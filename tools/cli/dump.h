/* A folder with a file for each operand of a run. Its index.json maps their names to the files. */
#pragma once

#include "exposed.h"
#include "text.h"

/* Runs @exposed @n_runs times. Writes the @inputs that are not NULL, and each operand as it is
 * made, so a run that fails leaves all before the failure. Of several values, the last stays. */
TenonStatus dump_runs(const Cli *cli, const Exposed *exposed, const GPtrArray *inputs, int n_runs,
                      const char *folder);

/* The index of @folder. Where it has none, this makes one for @graph's operands, from the files
 * that are named after exactly one of them. */
TenonStatus dump_read_index(const Cli *cli, const char *folder, const TenonGraph *graph,
                            json_t **out_index);

/* Reads @operand's file; yields NULL if @index lists none. */
TenonStatus dump_read(const Cli *cli, const char *folder, const json_t *index,
                      const TenonOperand *operand, TenonValue **out_value);
