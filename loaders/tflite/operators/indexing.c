/* Operators that read or write at the places that a tensor of indices gives. */
#include "common/convert.h"
#include "operator.h"

/* Picks from input @data. A table of codes may yield codes, or real numbers. */
static TenonStatus pick(const Op *op, size_t data, TenonOperand *indices, int64_t axis)
{
    bool keeps_codes = op->inputs[data]->dtype == op->outputs[0]->dtype;
    TenonOperand *y = NODE("Gather", keeps_codes ? raw(op, data) : weights(op, data), indices);

    return (keeps_codes ? put_raw : put_real)(op, 0, with_int(y, "axis", axis));
}

static TenonOperand *indices_of(const Op *op, size_t index)
{
    return op->inputs[index]->dtype == TENON_I32 ? raw(op, index) : longs(op, index);
}

/* Lets the @n_first axes from @begin on change places with the @n_second that follow them. */
static TenonOperand *swap_axes(const Op *op, TenonOperand *x, int rank, int begin, int n_first,
                               int n_second)
{
    int64_t perm[2 * TENON_MAX_RANK];

    for (int i = 0; i < rank; i++) {
        bool moves = i >= begin && i < begin + n_first + n_second;

        perm[i] = moves ? begin + (i - begin + n_first) % (n_first + n_second) : i;
    }
    return n_first && n_second ? lower_transpose(op->graph, x, (size_t)rank, perm) : x;
}

/* GatherND picks along the axis that follows the batch. */
static TenonStatus gather_in_batches(const Op *op, int64_t batch_dims)
{
    int rank, index_rank, axis, n_batch_axes;

    if (op->inputs[0]->dtype != op->outputs[0]->dtype)
        return op_fail(op, TENON_UNSUPPORTED_TYPE, "with batch_dims, it cannot dequantise");
    TENON_TRY(rank_of(op, 0, &rank));
    TENON_TRY(rank_of(op, 1, &index_rank));
    TENON_TRY(resolve_axis(op, option(op, "axis")->i, rank, &axis));
    n_batch_axes = (int)(batch_dims < 0 ? batch_dims + index_rank : batch_dims);
    if (n_batch_axes < 0 || n_batch_axes > MIN(axis, index_rank))
        return op_fail(op, TENON_INVALID_ATTRIBUTE,
                       "batch_dims is %" PRId64 ", for axis %d and indices of %d axes", batch_dims,
                       axis, index_rank);

    int n_between = axis - n_batch_axes, n_index_axes = index_rank - n_batch_axes;
    TenonOperand *y = NODE("GatherND", swap_axes(op, raw(op, 0), rank, n_batch_axes, n_between, 1),
                           NODE("Unsqueeze", longs(op, 1), VECTOR(-1)));

    with_int(y, "batch_dims", n_batch_axes);
    return put_raw(
        op, 0, swap_axes(op, y, rank - 1 + n_index_axes, n_batch_axes, n_index_axes, n_between));
}

static TenonStatus gather(Op *op)
{
    if (option(op, "batch_dims")->i != 0)
        return gather_in_batches(op, option(op, "batch_dims")->i);
    return pick(op, 0, indices_of(op, 1), option(op, "axis")->i);
}

static TenonStatus embedding_lookup(Op *op)
{
    return pick(op, 1, raw(op, 0), 0);
}

static TenonStatus gather_nd(Op *op)
{
    return put_raw(op, 0, NODE("GatherND", raw(op, 0), longs(op, 1)));
}

static TenonOperand *scatter(const Op *op, TenonOperand *first, TenonOperand *shape,
                             TenonOperand *indices, TenonOperand *values, const char *reduction)
{
    return with_string(NODE("ScatterND", NODE("Expand", first, shape), indices, values),
                       "reduction", reduction);
}

static TenonStatus scatter_nd(Op *op)
{
    TenonDType dtype = op->inputs[1]->dtype;

    return put_raw(op, 0,
                   scatter(op, scalar(op, dtype, 0), list(op, 2), longs(op, 0), raw(op, 1),
                           dtype == TENON_BOOL ? "max" : "add"));
}

static TenonStatus sparse_to_dense(Op *op)
{
    TenonOperand *shape = list(op, 1);
    TenonOperand *indices = NODE("Reshape", longs(op, 0), CONCAT(VECTOR(-1), NODE("Shape", shape)));
    TenonOperand *values = NODE("Expand", raw(op, 2), dims(op, indices, 0, 1));

    return put_raw(
        op, 0, scatter(op, lower_as_scalar(op->graph, raw(op, 3)), shape, indices, values, "none"));
}

/* A negative index, which OneHot counts from the end, is put beyond the end. */
static TenonStatus one_hot(Op *op)
{
    TenonOperand *indices = longs(op, 0), *depth = lower_as_scalar(op->graph, longs(op, 1));
    TenonOperand *values =
        CONCAT(NODE("Reshape", raw(op, 3), VECTOR(1)), NODE("Reshape", raw(op, 2), VECTOR(1)));

    indices = NODE("Where", NODE("Less", indices, scalar(op, TENON_I64, 0)), depth, indices);
    return put_raw(op, 0,
                   with_int(NODE("OneHot", indices, depth, values), "axis", option(op, "axis")->i));
}

/* Elements with a negative id go to an extra first row, which is then dropped. */
static TenonStatus reduce_segments(const Op *op, TenonOperand *n_segments)
{
    TenonOperand *x = raw(op, 0), *ids = longs(op, 1), *end = VECTOR(INT64_MAX);
    TenonOperand *row = NODE("Slice", NODE("Shape", x), NODE("Shape", NODE("Shape", ids)), end);
    TenonOperand *places = NODE("Relu", NODE("Add", ids, scalar(op, TENON_I64, 1)));
    TenonDType dtype = op->inputs[0]->dtype;
    double first = strcmp(op->opcode, "mul") == 0, lowest, highest;

    if (!tenon_dtype_in(dtype, TENON_DTYPES(TENON_F32, TENON_I32)))
        return op_fail(op, TENON_UNSUPPORTED_TYPE, "its data is %s, but must be float32 or int32",
                       tenon_dtype_name(dtype));
    convert_range(dtype, &lowest, &highest);
    if (strcmp(op->opcode, "max") == 0 || strcmp(op->opcode, "min") == 0)
        first = strcmp(op->opcode, "max") == 0 ? lowest : highest;

    TenonOperand *y =
        scatter(op, scalar(op, dtype, first), CONCAT(NODE("Add", n_segments, VECTOR(1)), row),
                NODE("Unsqueeze", places, VECTOR(-1)), x, op->opcode);

    return put_raw(op, 0, NODE("Slice", y, VECTOR(1), end));
}

static TenonStatus unsorted_segments(Op *op)
{
    return reduce_segments(op, list(op, 2));
}

static TenonStatus segment_sum(Op *op)
{
    return reduce_segments(
        op, NODE("Add", NODE("ReduceMax", CONCAT(VECTOR(-1), list(op, 1))), VECTOR(1)));
}

static TenonStatus where(Op *op)
{
    return put_raw(op, 0, PERMUTE(NODE("NonZero", raw(op, 0)), 1, 0));
}

static TenonStatus unique(Op *op)
{
    TenonNode *node = add_node(op, "Unique", 1, op->operands, 3);

    put_raw(op, 0, with_int(node->outputs[0], "sorted", 0));
    return put_raw(op, 1, cast(op, node->outputs[2], op->outputs[1]->dtype));
}

/* Each row of a matrix of the size @size has its element of @diagonal at its own number. */
static TenonStatus put_diagonal(const Op *op, TenonOperand *size, TenonOperand *diagonal,
                                TenonOperand *others)
{
    TenonOperand *rows = lower_count_to(op->graph, NODE("Gather", size, VECTOR(0)));
    TenonOperand *columns = lower_count_to(op->graph, NODE("Gather", size, VECTOR(1)));
    TenonOperand *is_diagonal = NODE("Equal", NODE("Unsqueeze", rows, VECTOR(1)), columns);
    TenonOperand *n_lacking = NODE("Sub", NODE("Shape", rows), dims(op, diagonal, -1, INT64_MAX));

    diagonal = NODE("Pad", diagonal, CONCAT(VECTOR(0), n_lacking), NULL, VECTOR(-1));
    return put_raw(op, 0,
                   NODE("Where", is_diagonal, NODE("Unsqueeze", diagonal, VECTOR(-1)), others));
}

static TenonStatus matrix_diag(Op *op)
{
    TenonOperand *length = dims(op, raw(op, 0), -1, INT64_MAX);

    return put_diagonal(op, CONCAT(length, length), raw(op, 0),
                        scalar(op, op->inputs[0]->dtype, 0));
}

static TenonStatus matrix_set_diag(Op *op)
{
    return put_diagonal(op, dims(op, raw(op, 0), -2, INT64_MAX), raw(op, 1), raw(op, 0));
}

/* A negative count keeps that whole triangle. */
static TenonStatus matrix_band_part(Op *op)
{
    TenonOperand *y = raw(op, 0), *zero = scalar(op, TENON_I64, 0);

    for (size_t i = 1; i <= 2; i++) {
        TenonOperand *count = lower_as_scalar(op->graph, longs(op, i));

        count = NODE("Where", NODE("Less", count, zero), scalar(op, TENON_I64, INT32_MAX), count);
        y = with_int(NODE("Trilu", y, i == 1 ? NODE("Neg", count) : count), "upper", i == 1);
    }
    return put_raw(op, 0, y);
}

const Lowering indexing_lowerings[] = {
    {"EMBEDDING_LOOKUP", 2, 1, embedding_lookup},
    {"GATHER", 2, 1, gather, .options = OPTIONS(23, {"axis", INT}, {"batch_dims", INT})},
    {"GATHER_ND", 2, 1, gather_nd},
    {"MATRIX_DIAG", 1, 1, matrix_diag},
    {"MATRIX_SET_DIAG", 2, 1, matrix_set_diag},
    {"MatrixBandPart", 3, 1, matrix_band_part},
    {"ONE_HOT", 4, 1, one_hot, .options = OPTIONS(61, {"axis", INT})},
    {"SCATTER_ND", 3, 1, scatter_nd},
    {"SEGMENT_SUM", 2, 1, segment_sum, "add"},
    {"SPARSE_TO_DENSE", 4, 1, sparse_to_dense},
    {"UNIQUE", 1, 2, unique},
    {"UNSORTED_SEGMENT_MAX", 3, 1, unsorted_segments, "max"},
    {"UNSORTED_SEGMENT_MIN", 3, 1, unsorted_segments, "min"},
    {"UNSORTED_SEGMENT_PROD", 3, 1, unsorted_segments, "mul"},
    {"UNSORTED_SEGMENT_SUM", 3, 1, unsorted_segments, "add"},
    {"WHERE", 1, 1, where},
    {NULL},
};
