/* Products of matrices. */
#include "operator.h"

enum { WEIGHTS_PLAIN, WEIGHTS_SHUFFLED_4X16_INT8, WEIGHTS_SHUFFLED_16X1_FLOAT32 = 127 };

/* Puts in order the weights, which are stored in tiles of this many rows and columns. */
static TenonStatus untile(Op *op, int64_t n_rows, int64_t n_columns)
{
    const int64_t *shape = op->inputs[1]->dims;

    TENON_TRY(require_input_rank(op, 1, 2));
    if (shape[0] < 0 || shape[1] < 0 || shape[0] % n_rows != 0 || shape[1] % n_columns != 0)
        return op_fail(op, TENON_SHAPE_MISMATCH,
                       "its weights of %" PRId64 "x%" PRId64 " are no whole tiles of %" PRId64
                       "x%" PRId64,
                       shape[0], shape[1], n_rows, n_columns);

    TenonOperand *tiles = lower_reshape(
        op->graph, raw(op, 1), VECTOR(shape[0] / n_rows, shape[1] / n_columns, n_rows, n_columns));

    op->operands[1] =
        lower_reshape(op->graph, PERMUTE(tiles, 0, 2, 1, 3), VECTOR(shape[0], shape[1]));
    return TENON_OK;
}

static TenonStatus unshuffle(Op *op)
{
    int64_t format = option(op, "weights_format")->i;

    if (format == WEIGHTS_PLAIN)
        return TENON_OK;
    if (format == WEIGHTS_SHUFFLED_16X1_FLOAT32)
        return untile(op, 16, 1);
    if (format != WEIGHTS_SHUFFLED_4X16_INT8)
        return op_fail(op, TENON_INVALID_ATTRIBUTE, "there is no weights format %" PRId64, format);
    op->operands[1] = NODE("BitwiseXor", raw(op, 1), scalar(op, TENON_U8, 0x80));
    return untile(op, 4, 16);
}

/* Dim @axis of the weights, as a vector. */
static TenonOperand *weights_dim(const Op *op, int axis)
{
    const Tensor *w = op->inputs[1];

    if (w->rank == 2 && w->dims[axis] >= 0)
        return VECTOR(w->dims[axis]);
    return dims(op, raw(op, 1), axis, axis + 1);
}

/* Gemm reads the weights where they lie, while a MatMul would need a transposed copy. */
static TenonStatus fully_connected(Op *op)
{
    TenonOperand *x = raw(op, 0);

    TENON_TRY(unshuffle(op));
    op->operands[0] = NODE("Reshape", x, CONCAT(VECTOR(-1), weights_dim(op, 1)));

    TenonOperand *y = NODE("Gemm", real(op, 0), weights(op, 1), bias(op, 2, 0, 1));

    with_int(y, "transB", 1);
    TENON_TRY(activate(op, &y));
    if (option(op, "keep_num_dims")->i && op->inputs[0]->rank != 2)
        y = lower_reshape(op->graph, y, CONCAT(dims(op, x, 0, -1), weights_dim(op, 0)));
    return put_raw(op, 0, y);
}

/* Swaps the last two axes of *@x, which is input @index, if the option @name says so. */
static TenonStatus adjoin(const Op *op, size_t index, const char *name, TenonOperand **x)
{
    int64_t perm[TENON_MAX_RANK];
    int rank, axis;

    if (!option(op, name)->i)
        return TENON_OK;
    TENON_TRY(rank_of(op, index, &rank));
    TENON_TRY(resolve_axis(op, -2, rank, &axis));
    for (int i = 0; i < rank; i++)
        perm[i] = i < axis ? i : 2 * axis + 1 - i;
    *x = lower_transpose(op->graph, *x, (size_t)rank, perm);
    return TENON_OK;
}

/* An int32 result of quantised inputs is the sum itself, without a scale. */
static TenonOperand *factor(const Op *op, size_t index)
{
    if (op->outputs[0]->dtype != TENON_I32)
        return index == 0 ? real(op, 0) : weights(op, 1);
    return NODE("Sub", cast(op, raw(op, index), TENON_I32),
                cast(op, zero_of(op, op->inputs[index]), TENON_I32));
}

static TenonStatus batch_matmul(Op *op)
{
    TenonOperand *a = factor(op, 0), *b = factor(op, 1);

    TENON_TRY(adjoin(op, 0, "adj_x", &a));
    TENON_TRY(adjoin(op, 1, "adj_y", &b));
    return put_real(op, 0, NODE("MatMul", a, b));
}

static TenonStatus einsum(Op *op)
{
    TenonNode *node = add_node(op, "Einsum", 0, NULL, 1);

    for (size_t i = op->n_inputs; i-- > 0;)
        tenon_node_set_input(node, i, real(op, i));
    tenon_node_set_attr(node, "equation", option(op, "equation"));
    return put_real(op, 0, node->outputs[0]);
}

const Lowering product_lowerings[] = {
    {"BATCH_MATMUL", 2, 1, batch_matmul, .options = OPTIONS(101, {"adj_x", BYTE}, {"adj_y", BYTE})},
    {"BatchMatMulV2", 2, 1, batch_matmul},
    {"Einsum", 1, 1, einsum},
    {"FULLY_CONNECTED", 2, 1, fully_connected,
     .options = OPTIONS(8, ACTIVATION, {"weights_format", BYTE}, {"keep_num_dims", BYTE})},
    {NULL},
};
