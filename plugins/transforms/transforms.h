/* The transforms, and what they share. */
#pragma once

#include <tenon/plugin.h>

extern const TenonTransform layout_transform;

/* ends.c: putting nodes before a graph's inputs and after its outputs. */

/* Finds the input or output called @name. Fails with NOT_FOUND. */
TenonStatus end_find(const TenonGraph *graph, bool is_input, const char *name, size_t *out_index);

/* Puts an input of @type in the place of input @index, under its name. The former input gets
 * @suffix on its name, and is for the caller to produce. */
TenonStatus end_swap_input(TenonGraph *graph, size_t index, const TenonValue *type,
                           const char *suffix, TenonOperand **out_input);

/* Likewise puts @output, which the caller has made from output @index, wherever that one is. */
TenonStatus end_swap_output(TenonGraph *graph, size_t index, TenonOperand *output,
                            const char *suffix);

/* Adds a node of ONNX's own, at the opset of the graph's other such nodes, so that it can be saved
 * with them. @output may be NULL for a fresh one. */
TenonNode *end_add_node(TenonGraph *graph, const char *opcode, TenonOperand *input,
                        TenonOperand *output);

/* Likewise a Transpose that moves the channels, of @rank axes, to the end or else to axis @first.
 */
TenonNode *end_move_channels(TenonGraph *graph, int rank, int first, bool to_end,
                             TenonOperand *input, TenonOperand *output);
