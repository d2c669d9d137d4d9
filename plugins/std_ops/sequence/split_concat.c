/* SplitToSequence and ConcatFromSequence: between a tensor and its parts along one axis. */
#include "common/container.h"
#include "common/shape.h"
#include "common/util.h"
#include "std_ops/sequence/columns.h"
#include "std_ops/sequence/sequence.h"

typedef struct {
    const TenonTensor *whole;
    int axis;
    bool keeps_axis;
    const TenonTensor *lengths; /* one for each part, or NULL if they have @chunk */
    int64_t chunk;
    size_t n_parts;
} Split;

static TenonStatus require_lengths_add_up(const TenonCall *call, const Split *split)
{
    int64_t total = 0, dim = split->whole->dims[split->axis];

    for (size_t i = 0; i < split->n_parts; i++) {
        int64_t length = tensor_int_at(split->lengths, i);

        if (length < 0 || __builtin_add_overflow(total, length, &total))
            return tenon_fail(call, TENON_INVALID_DATA, "split[%zu] cannot be %" PRId64, i, length);
    }
    if (total != dim)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "split adds up to %" PRId64 ", but axis %d of %s has %" PRId64, total,
                          split->axis, tenon_describe(call, split->whole), dim);
    return TENON_OK;
}

static TenonStatus split_read(const TenonCall *call, Split *split)
{
    const TenonTensor *whole = call->inputs[0], *given = tenon_input(call, 1);

    *split = (Split){whole, .keeps_axis = given || tenon_attr(call, "keepdims")->i != 0};
    TENON_TRY(axis_resolve(call, tenon_attr(call, "axis")->i, whole->rank, &split->axis));
    if (given && given->rank > 0) {
        TENON_TRY(require_rank(call, 1, "split", 1));
        split->lengths = given;
        split->n_parts = given->n_elements;
        return require_lengths_add_up(call, split);
    }
    split->chunk = given ? tensor_int_at(given, 0) : 1;
    if (split->chunk < 1)
        return tenon_fail(call, TENON_INVALID_DATA, "split must be positive, but is %" PRId64,
                          split->chunk);
    split->n_parts = divide_up(whole->dims[split->axis], split->chunk);
    return TENON_OK;
}

/* Fills @part, whose dims go to @dims and whose elements go to @data. */
static void split_cut(const Split *split, int64_t start, int64_t length, int64_t *dims, void *data,
                      TenonTensor *part)
{
    const TenonTensor *whole = split->whole;
    size_t n_rows = dims_product(whole->dims, 0, split->axis);
    size_t step = dims_product(whole->dims, split->axis + 1, whole->rank);

    *part = (TenonTensor){
        TENON_VALUE_INIT,
        .dtype = whole->dtype,
        .rank = dims_splice(whole, split->axis, 1, split->keeps_axis, &length, dims),
        .dims = dims,
        .n_elements = n_rows * length * step,
        .data = data,
    };
    columns_copy(whole->dtype, n_rows, length * step,
                 (Columns){whole->data, whole->dims[split->axis] * step, start * step},
                 (Columns){data, length * step});
}

static TenonStatus split_run(TenonCall *call)
{
    const TenonTensor *whole = call->inputs[0];
    Split split;

    TENON_TRY(split_read(call, &split));

    TenonTensor *parts = tenon_alloc(call, split.n_parts, sizeof *parts);
    const TenonValue **items = tenon_alloc(call, split.n_parts, sizeof *items);
    int64_t *dims = tenon_alloc(call, split.n_parts, whole->rank * sizeof *dims);
    /* Each part starts on a byte, even if its elements are smaller. */
    char *data = tenon_alloc(call, tenon_tensor_n_bytes(whole) + split.n_parts, 1);
    int64_t start = 0;

    if (!parts || !items || !dims || !data)
        return TENON_OUT_OF_MEMORY;
    for (size_t i = 0; i < split.n_parts; i++) {
        int64_t length = split.lengths ? tensor_int_at(split.lengths, i)
                                       : MIN(split.chunk, whole->dims[split.axis] - start);

        split_cut(&split, start, length, dims + i * whole->rank, data, &parts[i]);
        items[i] = &parts[i];
        data += tenon_tensor_n_bytes(&parts[i]);
        start += length;
    }
    return set_items(call, 0, split.n_parts, items);
}

/* The length along @axis of all the items, which must agree in their other dims. */
static TenonStatus concat_measure(const TenonCall *call, int axis, bool is_new_axis,
                                  int64_t *out_length)
{
    const TenonValue *sequence = call->inputs[0];
    const TenonTensor *first = sequence->items[0];

    *out_length = 0;
    for (size_t i = 0; i < sequence->n_items; i++) {
        const TenonTensor *item = sequence->items[i];
        bool fits = item->rank == first->rank;

        for (int other = 0; fits && other < first->rank; other++)
            fits = item->dims[other] == first->dims[other] || (other == axis && !is_new_axis);
        if (!fits)
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "item %zu is %s, which does not join %s along axis %d", i,
                              tenon_describe(call, item), tenon_describe(call, first), axis);
        if (__builtin_add_overflow(*out_length, is_new_axis ? 1 : item->dims[axis], out_length))
            return tenon_fail(call, TENON_OVERFLOW, "axis %d overflows at item %zu, which is %s",
                              axis, i, tenon_describe(call, item));
    }
    return TENON_OK;
}

static void concat_fill(const TenonValue *sequence, int axis, const TenonTensor *whole)
{
    size_t n_rows = dims_product(whole->dims, 0, axis);
    Columns to = {whole->data, dims_product(whole->dims, axis, whole->rank)};

    if (tenon_dtype_size(whole->dtype) == 0)
        memset(whole->data, 0, tenon_tensor_n_bytes(whole));
    for (size_t i = 0; i < sequence->n_items; i++) {
        const TenonTensor *item = sequence->items[i];
        size_t width = dims_product(item->dims, axis, item->rank);

        columns_copy(item->dtype, n_rows, width, (Columns){item->data, width}, to);
        to.first_column += width;
    }
}

static TenonStatus concat_run(TenonCall *call)
{
    const TenonValue *sequence = call->inputs[0];
    bool is_new_axis = tenon_attr(call, "new_axis")->i != 0;
    int64_t length, dims[TENON_MAX_RANK + 1];
    int axis;

    if (sequence->n_items == 0)
        return tenon_fail(call, TENON_INVALID_DATA, "the sequence has no items to join");

    const TenonTensor *first = sequence->items[0];
    int rank = first->rank + is_new_axis;

    TENON_TRY(axis_resolve(call, tenon_attr(call, "axis")->i, rank, &axis));
    TENON_TRY(concat_measure(call, axis, is_new_axis, &length));
    dims_splice(first, axis, !is_new_axis, 1, &length, dims);
    TENON_TRY(tenon_alloc_output(call, 0, rank, dims));
    concat_fill(sequence, axis, call->outputs[0]);
    return TENON_OK;
}

static const TenonOp split_op = {
    TENON_OP_INIT,
    .name = "SplitToSequence",
    .since = 11,
    .signature = "input: T, split?: int32|int64 -> output: sequence",
    .attributes = "axis: int = 0, keepdims: int = 1",
    .traits = TENON_PURE,
    .infer_types = infer_sequence_of_input,
    .run = split_run,
};

static const TenonOp concat_op = {
    TENON_OP_INIT,
    .name = "ConcatFromSequence",
    .since = 11,
    .signature = "input: sequence -> output: tensor",
    .attributes = "axis: int, new_axis: int = 0",
    .traits = TENON_PURE,
    .infer_types = infer_item_of_input,
    .run = concat_run,
};

const TenonOp *const split_concat_ops[] = {&split_op, &concat_op, NULL};
