/* Layers whose indices pick whole slices across an axis: Gather and ScatterUpdate. */
#include "common/strided.h"
#include "openvino_ops/tensor/tensor.h"

enum { DATA, INDICES, GATHER_AXIS };
enum { UPDATES = 2, SCATTER_AXIS };

/* The data is [batches x rows, n_slices, slice], and each batch has its own indices. What Gather
 * gives and ScatterUpdate takes is [batches x rows, n_indices, slice]. */
typedef struct {
    int axis, n_batch_axes;
    size_t n_rows, n_slices, n_indices, slice_length;
} Slicing;

static size_t axis_input(const TenonCall *call)
{
    return tenon_input(call, SCATTER_AXIS) ? SCATTER_AXIS : GATHER_AXIS;
}

/* Checks the node, and yields the axes alone. */
static TenonStatus slicing_read(const TenonCall *call, Slicing *out_slicing)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    int64_t stated = tenon_attr(call, "batch_dims")->i;
    int64_t n_batch_axes = stated < 0 ? stated + indices->rank : stated;

    TENON_TRY(axis_input_read(call, axis_input(call), &out_slicing->axis));
    if (n_batch_axes < 0 || n_batch_axes > MIN(indices->rank, out_slicing->axis))
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "batch_dims %" PRId64 " does not fit axis %d and the indices, %s", stated,
                          out_slicing->axis, tenon_describe(call, indices));
    for (int axis = 0; axis < n_batch_axes; axis++)
        if (!dims_agree(data->dims[axis], indices->dims[axis]))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "the data, %s, and the indices, %s, differ on batch axis %d",
                              tenon_describe(call, data), tenon_describe(call, indices), axis);
    out_slicing->n_batch_axes = (int)n_batch_axes;
    return TENON_OK;
}

/* The dims of the picked slices. */
static TenonStatus slicing_infer(const TenonCall *call, IntList *out_dims)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    Slicing slicing;

    TENON_TRY(slicing_read(call, &slicing));
    out_dims->n = 0;
    for (int axis = 0; axis < slicing.axis; axis++)
        out_dims->at[out_dims->n++] = data->dims[axis];
    for (int axis = slicing.n_batch_axes; axis < indices->rank; axis++)
        out_dims->at[out_dims->n++] = indices->dims[axis];
    for (int axis = slicing.axis + 1; axis < data->rank; axis++)
        out_dims->at[out_dims->n++] = data->dims[axis];
    return TENON_OK;
}

static TenonStatus slicing_prepare(TenonCall *call)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    Slicing *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    TENON_TRY(slicing_read(call, plan));
    plan->n_rows = (size_t)dims_product(data->dims, plan->n_batch_axes, plan->axis);
    plan->n_slices = (size_t)data->dims[plan->axis];
    plan->n_indices = (size_t)dims_product(indices->dims, plan->n_batch_axes, indices->rank);
    plan->slice_length = (size_t)dims_product(data->dims, plan->axis + 1, data->rank);
    call->plan = plan;
    return TENON_OK;
}

/* The slice that element @at of @indices picks: @n_slices or more if it is out of range. */
static inline size_t slice_at(const TenonTensor *indices, size_t at, size_t n_slices)
{
    int64_t index = indices->dtype == TENON_I64   ? ((const int64_t *)indices->data)[at]
                    : indices->dtype == TENON_I32 ? ((const int32_t *)indices->data)[at]
                                                  : tensor_int_at(indices, at);

    return (size_t)index + (index < 0 ? n_slices : 0);
}

static TenonStatus gather_infer(TenonCall *call)
{
    IntList dims;

    TENON_TRY(slicing_infer(call, &dims));
    return tenon_set_shape(call, 0, dims.n, dims.at);
}

static bool indices_are_in_range(const TenonCall *call, int64_t n_slices)
{
    const TenonTensor *indices = call->inputs[INDICES];
    bool are_in_range = tenon_input_is_constant(call, INDICES) && n_slices >= 0;

    for (size_t i = 0; are_in_range && i < indices->n_elements; i++)
        are_in_range = slice_at(indices, i, (size_t)n_slices) < (size_t)n_slices;
    return are_in_range;
}

/* Gathers by indices that are brought into range, then clears the slices of those that were not. */
static TenonOperand *masked_gather(const TenonCall *call, TenonGraph *patch, int axis)
{
    const TenonTensor *data = call->inputs[DATA];
    int64_t n_slices = data->dims[axis], last_axes[TENON_MAX_RANK];
    size_t n_last_axes = (size_t)(data->rank - 1 - axis);
    TenonOperand *indices = input_as(call, patch, INDICES, TENON_I64);
    TenonOperand *clipped =
        APPLY(patch, "Clip", indices, lower_scalar(patch, TENON_I64, -(double)n_slices),
              lower_scalar(patch, TENON_I64, (double)n_slices - 1));

    for (size_t i = 0; i < n_last_axes; i++)
        last_axes[i] = -1 - (int64_t)i;

    TenonOperand *is_in_range = APPLY(patch, "Unsqueeze", APPLY(patch, "Equal", clipped, indices),
                                      lower_ints(patch, n_last_axes, last_axes));

    return APPLY(patch, "Where", is_in_range,
                 lower_gather(patch, call->node->inputs[DATA], clipped, axis),
                 lower_scalar(patch, data->dtype, 0));
}

/* Whether @data is a quantised table, of which the standard Gather decodes just the rows it picks.
 */
static bool is_quantized(const TenonOperand *data)
{
    return tenon_node_is(data->producer, "DequantizeLinear") &&
           data->producer->inputs[0]->is_constant;
}

static TenonStatus gather_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *data = call->inputs[DATA];
    int axis;

    if (!tenon_input_is_constant(call, GATHER_AXIS) || data->rank < 0 ||
        tenon_attr(call, "batch_dims")->i != 0)
        return lower_unpack(call, patch);
    TENON_TRY(axis_input_read(call, GATHER_AXIS, &axis));
    if (indices_are_in_range(call, data->dims[axis]))
        lower_output(call, patch, 0,
                     lower_gather(patch, call->node->inputs[DATA],
                                  input_as_indices(call, patch, INDICES), axis));
    else if (is_quantized(call->node->inputs[DATA]) && data->dims[axis] > 0)
        lower_output(call, patch, 0, masked_gather(call, patch, axis));
    else
        return lower_unpack(call, patch);
    return TENON_OK;
}

/* The items are the output's slices. */
static TenonStatus gather_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Slicing plan = *(const Slicing *)call->plan;
    const TenonTensor data = *call->inputs[DATA], indices = *call->inputs[INDICES];
    size_t slice_size = plan.slice_length * tenon_dtype_size(data.dtype);
    char *to = (char *)call->outputs[0]->data + begin * slice_size;

    (void)worker;
    for (size_t row = begin / plan.n_indices; begin < end; row++) {
        size_t at = row / plan.n_rows * plan.n_indices + begin % plan.n_indices;
        size_t stop = MIN(end, (row + 1) * plan.n_indices);

        for (; begin < stop; begin++, to += slice_size) {
            size_t slice = slice_at(&indices, at++, plan.n_slices);

            if (slice < plan.n_slices)
                element_copy(to, (char *)data.data + (row * plan.n_slices + slice) * slice_size,
                             slice_size);
            else
                memset(to, 0, slice_size);
        }
    }
    return TENON_OK;
}

static TenonStatus gather_run(TenonCall *call)
{
    const Slicing *plan = call->plan;

    return tenon_parallel_for(call, call->outputs[0]->n_elements / plan->slice_length,
                              grain_for(plan->slice_length), gather_task, call);
}

/* An index out of range gives zeros. Before opset 8 that is undefined, as is a negative one. */
static const TenonOp gather = {
    OPENVINO_OP("Gather"),
    .signature = "data: T, indices: integers, axis: integers value -> output: T",
    .attributes = "batch_dims: int = 0",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = gather_infer,
    .prepare = slicing_prepare,
    .run = gather_run,
    .expand = gather_expand,
};

static TenonStatus scatter_infer(TenonCall *call)
{
    IntList dims;

    if (call->inputs[DATA]->rank < 0)
        return TENON_OK;
    if (call->inputs[SCATTER_AXIS]->data && call->inputs[INDICES]->rank >= 0) {
        TENON_TRY(slicing_infer(call, &dims));
        if (dims.n > TENON_MAX_RANK)
            return tenon_fail(call, TENON_LIMIT_EXCEEDED, "the updates cannot have rank %d",
                              dims.n);
        TENON_TRY(require_shape(call, UPDATES, "updates", (size_t)dims.n, dims.at));
    }
    return tenon_infer_like_input(call);
}

/* The items are the data's rows. Each takes its updates in order, so the last for a slice wins. */
static TenonStatus scatter_task(void *context, size_t begin, size_t end, size_t worker)
{
    const TenonCall *call = context;
    const Slicing *plan = call->plan;
    const TenonTensor *indices = call->inputs[INDICES], *y = call->outputs[0];
    size_t slice_size = plan->slice_length * tenon_dtype_size(y->dtype);
    const char *from = (char *)call->inputs[UPDATES]->data + begin * plan->n_indices * slice_size;

    (void)worker;
    for (size_t row = begin; row < end; row++) {
        for (size_t at = 0; at < plan->n_indices; at++, from += slice_size) {
            size_t slice = slice_at(indices, at, plan->n_slices);

            if (slice >= plan->n_slices)
                return tenon_fail(call, TENON_INVALID_DATA,
                                  "index %" PRId64 " is out of range for axis %d of %s",
                                  tensor_int_at(indices, at), plan->axis, tenon_describe(call, y));
            element_copy((char *)y->data + (row * plan->n_slices + slice) * slice_size, from,
                         slice_size);
        }
    }
    return TENON_OK;
}

static TenonStatus scatter_run(TenonCall *call)
{
    const Slicing *plan = call->plan;
    const TenonTensor *data = call->inputs[DATA];

    TENON_TRY(strided_copy_block(call, data->dims, data, 0, call->outputs[0], 0));
    if (plan->n_indices == 0)
        return TENON_OK;
    return tenon_parallel_for(call, plan->n_rows, grain_for(plan->n_indices * plan->slice_length),
                              scatter_task, call);
}

static const TenonOp scatter_update = {
    OPENVINO_OP("ScatterUpdate"),
    .since = 3,
    .signature = "data: T, indices: integers, updates: T, axis: integers value -> output: T",
    .traits = TENON_PURE | TENON_IN_PLACE | TENON_PARTIAL_INPUTS,
    .infer = scatter_infer,
    .prepare = slicing_prepare,
    .run = scatter_run,
    .expand = lower_unpack,
};

const TenonOp *const tensor_slices_ops[] = {&gather, &scatter_update, NULL};
