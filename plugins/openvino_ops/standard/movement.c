/* Layers that join, cut, reverse and transpose tensors. */
#include "common/strided.h"
#include "openvino_ops/standard/standard.h"

/* An empty order reverses the axes. Any other tells the rank, where that is not known yet. */
static TenonStatus order_read(const TenonCall *call, Perm *out_order)
{
    IntList listed;
    uint32_t mask;

    TENON_TRY(int_list_read(call, 1, NULL, &listed));

    int rank = call->inputs[0]->rank < 0 ? listed.n : call->inputs[0]->rank;

    if (listed.n != 0 && listed.n != rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "an order of %d axes cannot transpose %s",
                          listed.n, tenon_describe(call, call->inputs[0]));
    TENON_TRY(axes_resolve(call, &listed, rank, &mask));
    out_order->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        out_order->at[axis] = listed.n ? listed.at[axis] : rank - 1 - axis;
    return TENON_OK;
}

static TenonStatus transpose_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    Perm order = {0};

    if (x->rank < 0)
        return TENON_OK;
    if (call->inputs[1]->data)
        TENON_TRY(order_read(call, &order));
    for (int axis = 0; axis < x->rank; axis++)
        dims[axis] = order.rank ? x->dims[order.at[axis]] : TENON_UNKNOWN;
    return tenon_set_shape(call, 0, x->rank, dims);
}

static TenonStatus transpose_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    int64_t x_strides[TENON_MAX_RANK], y_strides[TENON_MAX_RANK];
    Strided copy = {.element_size = tenon_dtype_size(x->dtype)};
    Perm order;

    TENON_TRY(order_read(call, &order));
    strides_of_tensor(x, x_strides);
    strides_of_tensor(y, y_strides);
    for (int axis = 0; axis < x->rank; axis++)
        strided_add_axis(&copy, y->dims[axis], x_strides[order.at[axis]], y_strides[axis]);
    return strided_copy(call, &copy, x->data, y->data);
}

static TenonStatus transpose_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *list = call->inputs[1];
    TenonOperand *x = call->node->inputs[0];
    Perm order;

    if (tenon_shape_is_known(list) && list->n_elements == 0)
        return lower_to(call, patch, APPLY(patch, "Transpose", x));
    if (!tenon_input_is_constant(call, 1))
        return lower_unpack(call, patch);
    TENON_TRY(order_read(call, &order));
    return lower_to(call, patch, transposed(call, patch, x, order));
}

static const TenonOp transpose = {
    OPENVINO_OP("Transpose"),
    .signature = "x: T, order: integers value -> y: T",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = transpose_infer,
    .run = transpose_run,
    .expand = transpose_expand,
};

static TenonStatus split_into(const TenonCall *call, TenonGraph *patch, int64_t axis,
                              TenonOperand *lengths)
{
    return lower_to_each(call, patch,
                         lower_split(patch, call->node->inputs[0], axis, call->n_outputs, lengths));
}

/* Stating the lengths has Split fail where they cannot be equal. */
static TenonStatus split_expand(TenonCall *call, TenonGraph *patch)
{
    int64_t n_parts = tenon_attr(call, "num_splits")->i, axis;

    TENON_TRY(constant_axis_read(call, 1, &axis));
    if (n_parts != (int64_t)call->n_outputs)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "num_splits is %" PRId64 ", but there are %zu outputs", n_parts,
                          call->n_outputs);

    TenonOperand *count = INTS(patch, n_parts);
    TenonOperand *length = APPLY(patch, "Div", dim_of(patch, call->node->inputs[0], axis), count);

    return split_into(call, patch, axis, APPLY(patch, "Expand", length, count));
}

/* A length of -1 takes the rest. */
static TenonStatus variadic_split_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *lengths = input_as_list(call, patch, 2);
    bool may_be_open = !tenon_input_is_constant(call, 2);
    int64_t axis;

    TENON_TRY(constant_axis_read(call, 1, &axis));
    for (size_t i = 0; !may_be_open && i < call->inputs[2]->n_elements; i++)
        may_be_open = tensor_int_at(call->inputs[2], i) == -1;
    if (may_be_open) {
        TenonOperand *stated = APPLY(patch, "ReduceSum", APPLY(patch, "Relu", lengths));
        TenonOperand *rest =
            APPLY(patch, "Sub", dim_of(patch, call->node->inputs[0], axis), stated);

        lengths =
            APPLY(patch, "Where", APPLY(patch, "Equal", lengths, INTS(patch, -1)), rest, lengths);
    }
    return split_into(call, patch, axis, lengths);
}

static TenonStatus reverse_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *axes = input_as_list(call, patch, 1);

    if (strcmp(tenon_attr(call, "mode")->s, "mask") == 0)
        axes = APPLY(patch, "Squeeze", APPLY(patch, "NonZero", axes), INTS(patch, 0));

    TenonOperand *n_axes = APPLY(patch, "Shape", axes);
    TenonOperand *back = APPLY(patch, "Expand", INTS(patch, -1), n_axes);
    TenonOperand *ends = APPLY(patch, "Expand", INTS(patch, INT64_MIN), n_axes);

    return lower_to(call, patch,
                    APPLY(patch, "Slice", call->node->inputs[0], back, ends, axes, back));
}

/* ONNX has the two axes only in front. */
static TenonStatus reverse_sequence_expand(TenonCall *call, TenonGraph *patch)
{
    IntList axes = {2, .at = {tenon_attr(call, "seq_axis")->i, tenon_attr(call, "batch_axis")->i}};
    int rank = call->inputs[0]->rank;
    uint32_t in_front;

    TENON_TRY(require_known_rank(call, 0, "the data"));
    TENON_TRY(axes_resolve(call, &axes, rank, &in_front));

    Perm perm = {2, {axes.at[0], axes.at[1]}};

    for (int axis = 0; axis < rank; axis++)
        if (!(in_front & BIT(axis)))
            perm.at[perm.rank++] = axis;

    TenonOperand *y =
        APPLY(patch, "ReverseSequence", perm_apply(patch, call->node->inputs[0], perm),
              input_as_indices(call, patch, 1));

    return lower_to(call, patch, perm_apply(patch, y, perm_inverse(perm)));
}

/* Both layers below see a tensor with each axis cut in two: first all the blocks' axes and then the
 * others, or the two kinds by turns. This is the order that makes the latter of the former. */
static TenonStatus by_turns_read(const TenonCall *call, Perm *out_order)
{
    int rank;

    TENON_TRY(list_length_read(call, 1, "block_shape", &rank));
    if (rank < 2 || rank > TENON_MAX_RANK / 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "block_shape has %d values, but needs from 2 to %d", rank,
                          TENON_MAX_RANK / 2);
    out_order->rank = 2 * rank;
    for (int axis = 0; axis < 2 * rank; axis++)
        out_order->at[axis] = axis / 2 + (axis % 2 ? 0 : rank);
    return require_rank(call, 0, "the data", rank);
}

static TenonOperand *both_ends(const TenonCall *call, TenonGraph *patch)
{
    return JOIN(patch, input_as_list(call, patch, 2), input_as_list(call, patch, 3));
}

/* The size of a @block for the batch, and then a 1 for each other axis. */
static TenonOperand *on_batch(TenonGraph *patch, TenonOperand *block, Perm by_turns)
{
    return JOIN(patch, APPLY(patch, "ReduceProd", block),
                APPLY(patch, "Expand", INTS(patch, 1), INTS(patch, by_turns.rank / 2 - 1)));
}

static TenonStatus batch_to_space_expand(TenonCall *call, TenonGraph *patch)
{
    Perm by_turns;

    TENON_TRY(by_turns_read(call, &by_turns));

    TenonOperand *y = call->node->inputs[0], *block = input_as_list(call, patch, 1);
    TenonOperand *outer =
        APPLY(patch, "Div", APPLY(patch, "Shape", y), on_batch(patch, block, by_turns));

    y = perm_apply(patch, lower_reshape(patch, y, JOIN(patch, block, outer)), by_turns);
    y = lower_reshape(patch, y, APPLY(patch, "Mul", outer, block));
    return lower_to(call, patch,
                    APPLY(patch, "Pad", y, APPLY(patch, "Neg", both_ends(call, patch))));
}

static TenonStatus space_to_batch_expand(TenonCall *call, TenonGraph *patch)
{
    Perm by_turns;

    TENON_TRY(by_turns_read(call, &by_turns));

    TenonOperand *y = APPLY(patch, "Pad", call->node->inputs[0], both_ends(call, patch));
    TenonOperand *block = input_as_list(call, patch, 1);
    TenonOperand *outer = APPLY(patch, "Div", APPLY(patch, "Shape", y), block);
    TenonOperand *cut = APPLY(patch, "Gather", JOIN(patch, block, outer),
                              lower_ints(patch, (size_t)by_turns.rank, by_turns.at));

    y = perm_apply(patch, lower_reshape(patch, y, cut), perm_inverse(by_turns));
    return lower_to(
        call, patch,
        lower_reshape(patch, y, APPLY(patch, "Mul", outer, on_batch(patch, block, by_turns))));
}

/* The batch axis is optional. */
static TenonStatus col2im_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0], *batch_axis = INTS(patch, 0);
    bool lacks_batch = x->type->rank == 2;
    TenonOperand *y =
        APPLY(patch, "Col2Im", lacks_batch ? APPLY(patch, "Unsqueeze", x, batch_axis) : x,
              input_as_list(call, patch, 1), input_as_list(call, patch, 2));

    TENON_TRY(window_attrs_copy(call, y->producer));
    return lower_to(call, patch, lacks_batch ? APPLY(patch, "Squeeze", y, batch_axis) : y);
}

const TenonOp *const standard_movement_ops[] = {
    &transpose,
    LAYER("Concat", twin_expand, .signature = "parts...: T -> y: T", .attributes = "axis: int",
          TWIN("Concat", .attrs = {{"axis"}})),
    LAYER("Split", split_expand, .signature = "x: T, axis: integers value -> parts...: T",
          .attributes = "num_splits: int"),
    LAYER("VariadicSplit", variadic_split_expand,
          .signature = "x: T, axis: integers value, lengths: integers value -> parts...: T"),
    LAYER("Reverse", reverse_expand, .signature = "x: T, axes: integers|bool value -> y: T",
          .attributes = "mode: index|mask = index"),
    LAYER("ReverseSequence", reverse_sequence_expand, .signature = "x: T, lengths: numbers -> y: T",
          .attributes = "batch_axis: int = 0, seq_axis: int = 1"),
    LAYER("BatchToSpace", batch_to_space_expand,
          .signature = "x: T, block_shape: integers value, crops_begin: integers value, "
                       "crops_end: integers value -> y: T"),
    LAYER("SpaceToBatch", space_to_batch_expand,
          .signature = "x: T, block_shape: integers value, pads_begin: integers value, "
                       "pads_end: integers value -> y: T"),
    LAYER("Col2Im", col2im_expand, .dtypes = TENON_NUMBERS,
          .signature = "x: T, output_size: integers value, kernel_size: integers value -> y: T",
          .attributes = "strides?: ints, dilations?: ints, pads_begin?: ints, pads_end?: ints"),
    NULL,
};
