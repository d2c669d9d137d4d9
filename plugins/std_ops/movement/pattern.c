/* Operators that write a pattern of positions: EyeLike, Trilu and OneHot. */
#include <math.h>

#include "common/convert.h"
#include "std_ops/movement/movement.h"

/* The diagonal @k of a matrix, brought near enough to it for arithmetic to be safe. */
static int64_t diagonal_clamp(int64_t k, const TenonTensor *matrix)
{
    return MIN(MAX(k, -matrix->dims[matrix->rank - 2]), matrix->dims[matrix->rank - 1]);
}

static TenonStatus eye_like_infer(TenonCall *call)
{
    TENON_TRY(require_rank(call, 0, "the matrix", 2));
    return tenon_infer_like_input(call);
}

static TenonStatus eye_like_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    int64_t k = diagonal_clamp(tenon_attr(call, "k")->i, y);

    TENON_TRY(output_fill(call, NULL));
    for (int64_t row = MAX(-k, 0); row < MIN(y->dims[0], y->dims[1] - k); row++)
        element_write(y->dtype, y->data, (size_t)(row * y->dims[1] + row + k), 1);
    return TENON_OK;
}

static const TenonOp eye_like = {
    TENON_OP_INIT,
    .name = "EyeLike",
    .since = 9,
    .signature = "input: T shape -> output: numbers|bool",
    .attributes = "dtype?: int, k: int = 0",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer_types = infer_dtype_from_attr,
    .infer = eye_like_infer,
    .run = eye_like_run,
};

static TenonStatus trilu_infer(TenonCall *call)
{
    if (call->inputs[0]->rank < 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "needs matrices, but the input is %s",
                          tenon_describe(call, call->inputs[0]));
    TENON_TRY(require_scalar(call, 1, "k"));
    return tenon_infer_like_input(call);
}

static TenonStatus trilu_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const TenonTensor *y = call->outputs[0], *shift = tenon_input(call, 1);
    int64_t n_rows = y->dims[y->rank - 2], n_columns = y->dims[y->rank - 1];
    int64_t k = diagonal_clamp(shift ? tensor_int_at(shift, 0) : 0, y);
    size_t size = element_size_of(y), row_size = (size_t)n_columns * size;
    bool keeps_upper = tenon_attr(call, "upper")->i != 0;

    (void)worker;
    for (size_t row = begin; row < end; row++) {
        int64_t n_left = (int64_t)row % n_rows + k + !keeps_upper;
        size_t left_size = (size_t)MIN(MAX(n_left, 0), n_columns) * size;
        char *dst = (char *)y->data + row * row_size;

        if (keeps_upper)
            memset(dst, 0, left_size);
        else
            memset(dst + left_size, 0, row_size - left_size);
    }
    return TENON_OK;
}

static TenonStatus trilu_run(TenonCall *call)
{
    const TenonTensor *y = call->outputs[0];
    size_t n_columns = (size_t)y->dims[y->rank - 1];

    TENON_TRY(output_copy_input(call));
    return tenon_parallel_for(call, y->n_elements / n_columns, grain_for(n_columns), trilu_task,
                              call);
}

static const TenonOp trilu = {
    TENON_OP_INIT,
    .name = "Trilu",
    .since = 14,
    .signature = "input: T, k?: int32|int64 -> output: T",
    .attributes = "upper: int = 1",
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_DIMS,
    .infer = trilu_infer,
    .run = trilu_run,
    .expand = lower_unpack,
};

enum { INDICES, DEPTH, VALUES };

static TenonStatus one_hot_axis(const TenonCall *call, int *out_axis)
{
    return axis_resolve(call, tenon_attr(call, "axis")->i, call->inputs[INDICES]->rank + 1,
                        out_axis);
}

static TenonStatus one_hot_infer(TenonCall *call)
{
    const TenonTensor *indices = call->inputs[INDICES], *depth = call->inputs[DEPTH];
    int64_t dims[TENON_MAX_RANK + 1];
    int added;

    TENON_TRY(require_scalar(call, DEPTH, "depth"));
    TENON_TRY(require_shape(call, VALUES, "values", LIST(int64_t, 2)));
    if (indices->rank < 0)
        return TENON_OK;
    TENON_TRY(one_hot_axis(call, &added));
    for (int axis = 0, from = 0; axis <= indices->rank; axis++)
        dims[axis] = axis == added ? TENON_UNKNOWN : indices->dims[from++];
    if (depth->data) {
        double n_classes = element_read(depth->dtype, depth->data, 0);

        if (!(n_classes >= 0 && n_classes < 0x1p53))
            return tenon_fail(call, TENON_INVALID_DATA, "depth cannot be %g", n_classes);
        dims[added] = (int64_t)n_classes;
    }
    return tenon_set_shape(call, 0, indices->rank + 1, dims);
}

static TenonStatus one_hot_run(TenonCall *call)
{
    const TenonTensor *indices = call->inputs[INDICES], *y = call->outputs[0];
    const char *values = call->inputs[VALUES]->data;
    size_t size = element_size_of(y);
    int axis;

    TENON_TRY(one_hot_axis(call, &axis));
    TENON_TRY(output_fill(call, values));

    AxisSplit split = axis_split(y, axis);

    for (size_t i = 0; i < indices->n_elements; i++) {
        double index = trunc(element_read(indices->dtype, indices->data, i));

        if (index < 0 && call->node->opset >= 11)
            index += (double)split.n;
        if (index >= 0 && index < (double)split.n) {
            size_t slice = i / split.n_inner * split.n + (size_t)index;

            element_copy((char *)y->data + (slice * split.n_inner + i % split.n_inner) * size,
                         values + size, size);
        }
    }
    return TENON_OK;
}

static const TenonOp one_hot = {
    TENON_OP_INIT,
    .name = "OneHot",
    .since = 9,
    .signature = "indices: numbers, depth: numbers value, values: T -> output: T",
    .attributes = "axis: int = -1",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = one_hot_infer,
    .run = one_hot_run,
    .expand = lower_unpack,
};

const TenonOp *const pattern_ops[] = {&eye_like, &trilu, &one_hot, NULL};
