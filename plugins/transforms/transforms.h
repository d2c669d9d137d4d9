/* The transforms, and what they share. */
#pragma once

#include <glib.h>
#include <tenon/plugin.h>

extern const TenonOp prepare_image_op, prepare_yuv_op;
extern const TenonTransform float_ends_transform, image_transform, join_transform, layout_transform,
    stage_transform;

static inline bool type_is_known(const TenonValue *type)
{
    return type->kind != TENON_TENSOR || type->dtype != TENON_NO_DTYPE;
}

/* edge.c: an edge between two models. */

/* Fails with TYPE_MISMATCH or SHAPE_MISMATCH unless @from can feed the input @to. */
TenonStatus edge_check(const TenonGraph *graph, const TenonOperand *from, const TenonOperand *to);

/* Fails with TYPE_MISMATCH unless an edge can convert between @end and float32. */
TenonStatus edge_check_codes(const TenonGraph *graph, const TenonOperand *end);

/* Adds the nodes that make @to, which is an input no more, of @from. */
void edge_build(TenonGraph *graph, TenonOperand *from, TenonOperand *to);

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
