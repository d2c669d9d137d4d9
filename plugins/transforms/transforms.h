/* The transforms, and what they share. */
#pragma once

#include <glib.h>
#include <tenon/plugin.h>

extern const TenonTransform image_transform, layout_transform;
extern const TenonOp prepare_image_op, prepare_yuv_op;

/* The value of the last option with @key, or @fallback. */
static inline const char *option_or(const char *const *options, const char *key,
                                    const char *fallback)
{
    for (size_t i = 0; tenon_option(options, key, i); i++)
        fallback = tenon_option(options, key, i);
    return fallback;
}

/* ends.c: putting nodes before a graph's inputs and after its outputs. */

/* Finds the input or output called @name. Fails with NOT_FOUND. */
TenonStatus end_find(const TenonGraph *graph, bool is_input, const char *name, size_t *out_index);

/* Puts an input of @type in the place of input @index, under its name, and yields it. The former
 * input gets @suffix on its name, and is for the caller to produce. */
TenonOperand *end_swap_input(TenonGraph *graph, size_t index, const TenonValue *type,
                             const char *suffix);

/* Likewise puts @output, which the caller has made from output @index, wherever that one is. */
void end_swap_output(TenonGraph *graph, size_t index, TenonOperand *output, const char *suffix);

/* Adds a node of ONNX's own, at the opset of the graph's other such nodes, so that it can be saved
 * with them. @output may be NULL for a fresh one. */
TenonNode *end_add_node(TenonGraph *graph, const char *opcode, TenonOperand *input,
                        TenonOperand *output);

/* Likewise a Transpose that moves the channels, of @rank axes, from axis @first to the end, or
 * back. */
TenonNode *end_move_channels(TenonGraph *graph, int rank, int first, bool to_end,
                             TenonOperand *input, TenonOperand *output);
