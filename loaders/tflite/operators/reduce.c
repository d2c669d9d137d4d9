/* Operators that sum up, or rank, the elements along some axes. */
#include "operator.h"

/* Input 1 without repeats, which files may have, as far as it is known now. */
static TenonStatus read_axes(const Op *op, TenonOperand **out_axes, uint32_t *out_mask)
{
    int rank = op->inputs[0]->rank;
    IntList axes, distinct = {0};

    *out_mask = 0;
    if (rank < 0 || !constant_list(op, 1, &axes)) {
        *out_axes = list(op, 1);
        return TENON_OK;
    }
    /* A scalar is its own result, whatever the axes. */
    for (int i = 0, axis; rank > 0 && i < axes.n; i++) {
        TENON_TRY(resolve_axis(op, axes.at[i], rank, &axis));
        if (!(*out_mask & BIT(axis)))
            distinct.at[distinct.n++] = axis;
        *out_mask |= BIT(axis);
    }
    *out_axes = lower_ints(op->graph, (size_t)distinct.n, distinct.at);
    return TENON_OK;
}

/* The integer kernels have this mean as a pooling. */
static TenonStatus average_pixels(const Op *op, TenonOperand *axes)
{
    TenonOperand *y = NODE("GlobalAveragePool", channels_first(op, real(op, 0), 4));

    y = channels_last(op, y, 4);
    TENON_TRY(activate(op, &y));
    return put_raw(op, 0, option(op, "keep_dims")->i ? y : NODE("Squeeze", y, axes));
}

static TenonStatus reduce(Op *op)
{
    TenonOperand *axes;
    uint32_t mask;

    TENON_TRY(read_axes(op, &axes, &mask));
    if (strcmp(op->name, "MEAN") == 0 && tensor_is_quantized(op->inputs[0]) &&
        op->inputs[0]->rank == 4 && mask == (BIT(1) | BIT(2)))
        return average_pixels(op, axes);

    TenonOperand *y = with_int(NODE(op->opcode, real(op, 0), axes), "noop_with_empty_axes", 1);

    return put_real(op, 0, with_int(y, "keepdims", option(op, "keep_dims")->i != 0));
}

/* An axis that only a run gives becomes the middle one of three. */
static TenonOperand *find_along_any_axis(const Op *op)
{
    TenonOperand *shape = NODE("Shape", raw(op, 0)), *length = NODE("Gather", shape, list(op, 1));
    TenonOperand *axis = NODE("Mod", list(op, 1), NODE("Shape", shape));
    TenonOperand *outer = NODE("Slice", shape, VECTOR(0), axis);
    TenonOperand *inner = NODE("Slice", shape, NODE("Add", axis, VECTOR(1)), VECTOR(INT64_MAX));
    TenonOperand *three = CONCAT(NODE("ReduceProd", outer), length, NODE("ReduceProd", inner));
    TenonOperand *y = NODE(op->opcode, lower_reshape(op->graph, raw(op, 0), three));

    return lower_reshape(op->graph, with_int(y, "axis", 1), CONCAT(outer, inner));
}

static TenonStatus find_extreme(Op *op)
{
    TenonOperand *y;
    IntList axis;

    if (constant_list(op, 1, &axis) && axis.n == 1)
        y = with_int(with_int(NODE(op->opcode, raw(op, 0)), "axis", axis.at[0]), "keepdims", 0);
    else
        y = find_along_any_axis(op);
    return put_raw(op, 0, cast(op, y, op->outputs[0]->dtype));
}

static TenonStatus top_k(Op *op)
{
    TenonNode *node = add_node(op, "TopK", LIST(TenonOperand *, raw(op, 0), list(op, 1)), 2);

    put_raw(op, 0, node->outputs[0]);
    return put_raw(op, 1, cast(op, node->outputs[1], op->outputs[1]->dtype));
}

static TenonStatus cumsum(Op *op)
{
    TenonOperand *y = NODE("CumSum", real(op, 0), raw(op, 1));

    with_int(y, "exclusive", option(op, "exclusive")->i != 0);
    return put_real(op, 0, with_int(y, "reverse", option(op, "reverse")->i != 0));
}

#define REDUCER_OPTIONS OPTIONS(27, {"keep_dims", BYTE})

const Lowering reduce_lowerings[] = {
    {"All", 2, 1, reduce, "ReduceMin"},
    {"ARG_MAX", 2, 1, find_extreme, "ArgMax"},
    {"ARG_MIN", 2, 1, find_extreme, "ArgMin"},
    {"CUMSUM", 2, 1, cumsum, .options = OPTIONS(102, {"exclusive", BYTE}, {"reverse", BYTE})},
    {"MEAN", 2, 1, reduce, "ReduceMean", REDUCER_OPTIONS},
    {"REDUCE_ALL", 2, 1, reduce, "ReduceMin", REDUCER_OPTIONS},
    {"REDUCE_ANY", 2, 1, reduce, "ReduceMax", REDUCER_OPTIONS},
    {"REDUCE_MAX", 2, 1, reduce, "ReduceMax", REDUCER_OPTIONS},
    {"REDUCE_MIN", 2, 1, reduce, "ReduceMin", REDUCER_OPTIONS},
    {"REDUCE_PROD", 2, 1, reduce, "ReduceProd", REDUCER_OPTIONS},
    {"SUM", 2, 1, reduce, "ReduceSum", REDUCER_OPTIONS},
    {"TOPK_V2", 2, 2, top_k},
    {NULL},
};
