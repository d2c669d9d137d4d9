/* What the files of tflite_ops share. */
#include "tflite_ops/tflite.h"

TenonOperand *tflite_dims(TenonGraph *patch, TenonOperand *x, int64_t begin, int64_t end)
{
    TenonOperand *dims = APPLY(patch, "Shape", x);

    tenon_node_set_int(dims->producer, "start", begin);
    tenon_node_set_int(dims->producer, "end", end);
    return dims;
}

TenonOperand *tflite_join(TenonGraph *patch, int64_t axis, size_t n_parts,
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

TenonOperand *tflite_reshape(TenonGraph *patch, TenonOperand *x, TenonOperand *dims)
{
    TenonOperand *y = APPLY(patch, "Reshape", x, dims);

    tenon_node_set_int(y->producer, "allowzero", 1);
    return y;
}
