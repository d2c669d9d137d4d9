/* Running one operator on one tensor, by a model of one node. */
#pragma once

#include "cli.h"

/* Makes the empty @graph apply @opcode to a tensor like @x. The node may be given attributes, and
 * constants as further inputs. */
TenonNode *apply_add_node(TenonGraph *graph, const char *opcode, const TenonTensor *x);

/* Runs the graph of such a @node on @x, and yields a copy of its output. */
TenonStatus apply_run(const Cli *cli, const TenonNode *node, const TenonTensor *x,
                      TenonValue **out_tensor);
