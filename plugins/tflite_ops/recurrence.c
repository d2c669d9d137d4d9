/* The parts from which the recurrent operators are lowered. */
#include "tflite_ops/recurrence.h"

TenonStatus activation_check(TenonCall *call)
{
    int64_t activation = tenon_attr(call, "fused_activation_function")->i;

    if (activation < ACT_NONE || activation > ACT_TANH)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "fused_activation_function %" PRId64 " is not supported", activation);
    return TENON_OK;
}

static TenonOperand *clip(TenonGraph *graph, TenonOperand *x, float low, float high)
{
    return APPLY(graph, "Clip", x, lower_scalar(graph, TENON_F32, low),
                 lower_scalar(graph, TENON_F32, high));
}

TenonOperand *activation_apply(const TenonCall *call, TenonGraph *graph, TenonOperand *x)
{
    switch (tenon_attr(call, "fused_activation_function")->i) {
    case ACT_RELU:
        return APPLY(graph, "Relu", x);
    case ACT_RELU_N1_TO_1:
        return clip(graph, x, -1, 1);
    case ACT_RELU6:
        return clip(graph, x, 0, 6);
    case ACT_TANH:
        return APPLY(graph, "Tanh", x);
    default:
        return x;
    }
}

TenonOperand *clip_both_ways(TenonGraph *graph, TenonOperand *x, float bound)
{
    return bound > 0 ? clip(graph, x, -bound, bound) : x;
}

TenonOperand *weigh(TenonGraph *graph, TenonOperand *x, TenonOperand *weights, TenonOperand *addend)
{
    TenonOperand *y =
        APPLY(graph, "MatMul", x, lower_transpose(graph, weights, LIST(int64_t, 1, 0)));

    return addend ? APPLY(graph, "Add", y, addend) : y;
}

TenonOperand *time_first(const TenonCall *call, TenonGraph *patch, TenonOperand *x)
{
    bool is_time_major = tenon_attr(call, "time_major")->i != 0;

    return lower_transpose(patch, x, LIST(int64_t, !is_time_major, is_time_major, 2));
}

TenonOperand *state_open(TenonGraph *patch, TenonOperand *variable, TenonOperand *width)
{
    return APPLY(patch, "Reshape", variable, JOIN(patch, INTS(patch, -1), width));
}

void state_close(const TenonCall *call, TenonGraph *patch, size_t index, size_t variable,
                 TenonOperand *value)
{
    TenonOperand *dims = APPLY(patch, "Shape", call->node->inputs[variable]);

    lower_output(call, patch, index, lower_reshape(patch, value, dims));
}

TenonOperand *steps_scan(TenonGraph *patch, StepBuilder step, const void *context,
                         TenonOperand *sums, bool is_reversed, size_t n_states,
                         TenonOperand **states)
{
    TenonOperand *inputs[MAX_STATES + 1];

    memcpy(inputs, states, n_states * sizeof *states);
    inputs[n_states] = sums;

    TenonNode *scan = tenon_graph_add_node(patch, "Scan", TENON_NEWEST_OPSET, NULL, n_states + 1,
                                           inputs, n_states + 1, NULL);
    TenonGraph *body = tenon_node_add_subgraph(scan, "body");

    tenon_node_set_int(scan, "num_scan_inputs", 1);
    tenon_node_set_ints(scan, "scan_input_directions", LIST(int64_t, is_reversed));
    tenon_node_set_ints(scan, "scan_output_directions", LIST(int64_t, is_reversed));
    for (size_t i = 0; i <= n_states; i++)
        inputs[i] = tenon_graph_add_input(body, NULL, NULL);
    step(context, body, inputs[n_states], inputs);
    inputs[n_states] = APPLY(body, "Identity", inputs[0]);
    for (size_t i = 0; i <= n_states; i++)
        tenon_graph_add_output(body, inputs[i], NULL);
    memcpy(states, scan->outputs, n_states * sizeof *states);
    return scan->outputs[n_states];
}
