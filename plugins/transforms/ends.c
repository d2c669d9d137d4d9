/* Putting nodes before a graph's inputs and after its outputs. */
#include "common/nodes.h"
#include "transforms/transforms.h"

TenonStatus end_find(const TenonGraph *graph, bool is_input, const char *name, size_t *out_index)
{
    size_t n_ends = is_input ? graph->n_inputs : graph->n_outputs;

    for (*out_index = 0; *out_index < n_ends; ++*out_index)
        if (strcmp((is_input ? graph->inputs : graph->outputs)[*out_index]->name, name) == 0)
            return TENON_OK;
    return tenon_fail(graph, TENON_NOT_FOUND, "the model has no %s '%s'",
                      is_input ? "input" : "output", name);
}

static void pass_name(TenonOperand *old, TenonOperand *new, const char *suffix)
{
    g_autofree char *name = g_strconcat(old->name, suffix, NULL);

    tenon_operand_set_name(new, old->name);
    tenon_operand_set_name(old, name);
}

static void swap(TenonGraph *graph, bool is_input, const TenonOperand *old, TenonOperand *new)
{
    size_t n_ends = is_input ? graph->n_inputs : graph->n_outputs;
    TenonOperand *const *former = is_input ? graph->inputs : graph->outputs;
    g_autofree TenonOperand **ends = g_new(TenonOperand *, n_ends);

    for (size_t i = 0; i < n_ends; i++)
        ends[i] = former[i] == old ? new : former[i];
    (is_input ? tenon_graph_set_inputs : tenon_graph_set_outputs)(graph, n_ends, ends);
}

TenonOperand *end_swap_input(TenonGraph *graph, size_t index, const TenonValue *type,
                             const char *suffix)
{
    TenonOperand *old = graph->inputs[index], *input = tenon_graph_add_operand(graph, NULL);

    tenon_operand_set_type(input, type);
    swap(graph, true, old, input);
    pass_name(old, input, suffix);
    return input;
}

void end_swap_output(TenonGraph *graph, size_t index, TenonOperand *output, const char *suffix)
{
    TenonOperand *old = graph->outputs[index];
    bool is_input_too = !old->producer && !old->is_constant;

    swap(graph, false, old, output);
    pass_name(old, output, is_input_too ? "" : suffix);
}

TenonNode *end_add_node(TenonGraph *graph, const char *opcode, TenonOperand *input,
                        TenonOperand *output)
{
    int opset = nodes_latest_opset(graph, 0);

    return tenon_graph_add_node(graph, opcode, opset > 0 ? opset : TENON_NEWEST_OPSET, NULL, 1,
                                &input, 1, output ? &output : NULL);
}

TenonNode *end_move_channels(TenonGraph *graph, int rank, int first, bool to_end,
                             TenonOperand *input, TenonOperand *output)
{
    TenonNode *node = end_add_node(graph, "Transpose", input, output);
    int64_t perm[TENON_MAX_RANK];

    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis < first ? axis : axis + (to_end ? 1 : -1);
    perm[to_end ? rank - 1 : first] = to_end ? first : rank - 1;
    tenon_node_set_ints(node, "perm", (size_t)rank, perm);
    return node;
}
