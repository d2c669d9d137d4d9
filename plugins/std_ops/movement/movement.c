/* What the operators that move elements share. */
#include "std_ops/movement/movement.h"

TenonStatus infer_dtype_from_attr(TenonCall *call)
{
    const TenonAttr *dtype = tenon_attr(call, "dtype");

    return tenon_set_dtype(call, 0,
                           dtype->kind == TENON_ATTR_NONE ? call->inputs[0]->dtype : dtype->i);
}

bool input_is_settled(const TenonCall *call, size_t index)
{
    const TenonTensor *input = tenon_input(call, index);

    return !input || input->data || input_length(call, index) == 0;
}

TenonStatus output_set_rank(TenonCall *call, int64_t rank)
{
    int64_t dims[TENON_MAX_RANK];

    if (rank < 0)
        return TENON_OK;
    if (rank > TENON_MAX_RANK)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED, "rank %" PRId64 " is above the limit of %d",
                          rank, TENON_MAX_RANK);
    for (int axis = 0; axis < TENON_MAX_RANK; axis++)
        dims[axis] = TENON_UNKNOWN;
    return tenon_set_shape(call, 0, (int)rank, dims);
}

TenonStatus output_open_axes(TenonCall *call, size_t index)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    IntList axes;

    if (x->rank <= 0 || !input_is_settled(call, index))
        return output_set_rank(call, x->rank);
    TENON_TRY(axes_read(call, index, x->rank, &axes));
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    for (int i = 0; i < axes.n; i++)
        dims[axes.at[i]] = TENON_UNKNOWN;
    return tenon_set_shape(call, 0, x->rank, dims);
}

TenonStatus axes_read(const TenonCall *call, size_t index, int n_default, IntList *out_axes)
{
    uint32_t mask;

    TENON_TRY(int_list_read(call, index, "axes", out_axes));
    if (!out_axes->is_given)
        for (; out_axes->n < n_default; out_axes->n++)
            out_axes->at[out_axes->n] = out_axes->n;
    return axes_resolve(call, out_axes, call->inputs[0]->rank, &mask);
}

AxisSplit axis_split(const TenonTensor *tensor, int axis)
{
    return (AxisSplit){
        .n_outer = (size_t)dims_product(tensor->dims, 0, axis),
        .n = (size_t)tensor->dims[axis],
        .n_inner = (size_t)dims_product(tensor->dims, axis + 1, tensor->rank),
    };
}

TenonStatus movement_set_plan(TenonCall *call, const Strided *copy)
{
    Strided *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = *copy;
    call->plan = plan;
    return TENON_OK;
}

TenonStatus movement_run_plan(TenonCall *call)
{
    return strided_copy(call, call->plan, call->inputs[0]->data, call->outputs[0]->data);
}

static TenonStatus output_write(const TenonCall *call, const void *src, int64_t src_stride)
{
    const TenonTensor *y = call->outputs[0];
    Strided copy = {.element_size = element_size_of(y)};

    strided_add_axis(&copy, (int64_t)y->n_elements, src_stride, 1);
    return strided_copy(call, &copy, src, y->data);
}

TenonStatus output_fill(const TenonCall *call, const void *element)
{
    static const char zero[16];

    return output_write(call, element ? element : zero, 0);
}

TenonStatus output_copy_input(const TenonCall *call)
{
    const void *x = call->inputs[0]->data;

    return x == call->outputs[0]->data ? TENON_OK : output_write(call, x, 1);
}
