/* Layers that write a pattern of positions: OneHot and Eye. */
#include "openvino_ops/tensor/tensor.h"

/* Yields input @index, which @what names and which must have one element, as a vector. */
static TenonStatus vector_of_one(const TenonCall *call, TenonGraph *patch, size_t index,
                                 const char *what, TenonDType dtype, TenonOperand **out_vector)
{
    *out_vector = APPLY(patch, "Reshape", input_as(call, patch, index, dtype), INTS(patch, 1));
    return require_scalar(call, index, what);
}

static TenonStatus one_hot_expand(TenonCall *call, TenonGraph *patch)
{
    enum { INDICES, DEPTH, ON_VALUE, OFF_VALUE };
    TenonDType dtype = call->inputs[ON_VALUE]->dtype;
    TenonOperand *on, *off;

    TENON_TRY(vector_of_one(call, patch, ON_VALUE, "on_value", dtype, &on));
    TENON_TRY(vector_of_one(call, patch, OFF_VALUE, "off_value", dtype, &off));

    /* The standard OneHot counts negative indices from the end as of its opset 11. */
    int opset = tenon_attr(call, "negative_indices_mode")->i ? 11 : 9;
    TenonOperand *inputs[] = {call->node->inputs[INDICES], call->node->inputs[DEPTH],
                              JOIN(patch, off, on)};
    TenonNode *node =
        tenon_graph_add_node(patch, "OneHot", opset, NULL, N_ITEMS(inputs), inputs, 1, NULL);

    tenon_node_set_attr(node, "axis", tenon_attr(call, "axis"));
    return lower_to(call, patch, node->outputs[0]);
}

static const TenonOp one_hot = {
    OPENVINO_OP("OneHot"),
    .signature = "indices: integers, depth: integers, on_value: T, off_value: T -> output: T",
    .attributes = "axis: int, negative_indices_mode: ignore_negative|normalize = ignore_negative",
    .traits = TENON_PURE,
    .expand = one_hot_expand,
};

static TenonStatus eye_infer_types(TenonCall *call)
{
    return element_type_set(call, 0, "output_type");
}

/* The diagonal is what both triangles of a matrix of ones keep. */
static TenonStatus eye_expand(TenonCall *call, TenonGraph *patch)
{
    enum { N_ROWS, N_COLUMNS, DIAGONAL, BATCH_SHAPE };
    TenonOperand *batch = input_as(call, patch, BATCH_SHAPE, TENON_I64);
    TenonOperand *n_rows, *n_columns, *diagonal;

    TENON_TRY(vector_of_one(call, patch, N_ROWS, "num_rows", TENON_I64, &n_rows));
    TENON_TRY(vector_of_one(call, patch, N_COLUMNS, "num_columns", TENON_I64, &n_columns));
    TENON_TRY(vector_of_one(call, patch, DIAGONAL, "diagonal_index", TENON_I64, &diagonal));
    TENON_TRY(require_rank(call, BATCH_SHAPE, "batch_shape", 1));

    TenonOperand *y =
        APPLY(patch, "Expand", lower_scalar(patch, call->outputs[0]->dtype, 1),
              JOIN(patch, batch ? batch : lower_ints(patch, 0, NULL), n_rows, n_columns));

    for (int upper = 0; upper < 2; upper++) {
        y = APPLY(patch, "Trilu", y, diagonal);
        tenon_node_set_int(y->producer, "upper", upper);
    }
    return lower_to(call, patch, y);
}

static const TenonOp eye = {
    OPENVINO_OP("Eye"),
    .since = 9,
    .signature = "num_rows: integers, num_columns: integers, diagonal_index: integers, "
                 "batch_shape?: integers -> output: numbers|bool",
    .attributes = "output_type: boolean|bf16|f16|f32|f64|i8|i16|i32|i64|u8|u16|u32|u64",
    .traits = TENON_PURE,
    .infer_types = eye_infer_types,
    .expand = eye_expand,
};

const TenonOp *const tensor_pattern_ops[] = {&one_hot, &eye, NULL};
