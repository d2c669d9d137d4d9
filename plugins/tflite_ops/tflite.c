/* What the files of tflite_ops share. */
#include "tflite_ops/tflite.h"

TenonOperand *tflite_concat(TenonGraph *patch, int64_t axis, size_t n_parts,
                            TenonOperand *const *parts)
{
    TenonOperand *whole = lower_apply(patch, "Concat", n_parts, parts);

    tenon_node_set_int(whole->producer, "axis", axis);
    return whole;
}

TenonOperand *const *tflite_split(TenonGraph *patch, TenonOperand *x, size_t n_parts)
{
    TenonNode *split =
        tenon_graph_add_node(patch, "Split", TENON_NEWEST_OPSET, NULL, 1, &x, n_parts, NULL);

    tenon_node_set_int(split, "axis", -1);
    tenon_node_set_int(split, "num_outputs", (int64_t)n_parts);
    return split->outputs;
}
