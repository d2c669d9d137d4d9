/* Axes, dims and integer arguments, checked in one way for all operators. */
#include "common/shape.h"

#include "common/dtypes.h"
#include "common/util.h"

TenonStatus axis_resolve(const TenonCall *call, int64_t axis, int rank, int *out_axis)
{
    if (axis < -rank || axis >= rank)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return TENON_OK;
}

TenonStatus axis_read(const TenonCall *call, int *out_axis)
{
    return axis_resolve(call, tenon_attr(call, "axis")->i, call->inputs[0]->rank, out_axis);
}

TenonStatus axis_input_read(const TenonCall *call, size_t index, int *out_axis)
{
    TENON_TRY(require_scalar(call, index, "axis"));
    return axis_resolve(call, tensor_int_at(call->inputs[index], 0), call->inputs[0]->rank,
                        out_axis);
}

TenonStatus axes_resolve(const TenonCall *call, IntList *axes, int rank, uint32_t *out_mask)
{
    if (rank > TENON_MAX_RANK)
        return tenon_fail(call, TENON_LIMIT_EXCEEDED, "rank %d is above the limit of %d", rank,
                          TENON_MAX_RANK);
    *out_mask = 0;
    for (int i = 0; i < axes->n; i++) {
        int axis;

        TENON_TRY(axis_resolve(call, axes->at[i], rank, &axis));
        if (*out_mask & BIT(axis))
            return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "axis %d is listed twice", axis);
        *out_mask |= BIT(axis);
        axes->at[i] = axis;
    }
    return TENON_OK;
}

int axes_count_last(const IntList *axes, int rank)
{
    uint32_t from_end = 0;

    for (int i = 0; i < axes->n; i++) {
        int64_t axis = axes->at[i];

        if (axis >= 0 && axis < rank)
            axis -= rank;
        if (axis >= 0 || axis < -TENON_MAX_RANK)
            return 0;
        from_end |= BIT(-1 - axis);
    }
    return axes->n <= TENON_MAX_RANK && from_end == BIT(axes->n) - 1 ? axes->n : 0;
}

static int64_t saturate(double x)
{
    return x >= 0x1p63 ? INT64_MAX : x > -0x1p63 ? (int64_t)x : INT64_MIN;
}

int64_t tensor_int_at(const TenonTensor *tensor, size_t index)
{
    const void *data = tensor->data;

    switch (tensor->dtype) {
#define READ_EXACTLY(tag, T, dtype)                                                                \
    case dtype:                                                                                    \
        return ((const T *)data)[index];
        FOR_EACH_SIGNED_TYPE(READ_EXACTLY)
        READ_EXACTLY(u16, uint16_t, TENON_U16)
        READ_EXACTLY(u32, uint32_t, TENON_U32)
    case TENON_U64:
        return (int64_t)MIN(((const uint64_t *)data)[index], INT64_MAX);
    case TENON_F32:
        return saturate(((const float *)data)[index]);
    case TENON_F64:
        return saturate(((const double *)data)[index]);
    default:
        return ((const uint8_t *)data)[index];
    }
}

TenonStatus int_list_read(const TenonCall *call, size_t input, const char *attr, IntList *out_list)
{
    const TenonTensor *tensor = tenon_input(call, input);
    const TenonAttr *listed = tensor || !attr ? NULL : tenon_attr(call, attr);
    size_t n = tensor ? tensor->n_elements : listed ? listed->n_values : 0;

    if (n > N_ITEMS(out_list->at))
        return tenon_fail(call, TENON_LIMIT_EXCEEDED,
                          "a list of %zu values is too long for the rank limit of %d", n,
                          TENON_MAX_RANK);
    out_list->n = (int)n;
    out_list->is_given = tensor || (listed && listed->kind != TENON_ATTR_NONE);
    for (size_t i = 0; i < n; i++)
        out_list->at[i] = tensor ? tensor_int_at(tensor, i) : listed->ints[i];
    return TENON_OK;
}

TenonStatus dims_read(const TenonCall *call, size_t index, const char *name, IntList *out_dims)
{
    TENON_TRY(int_list_read(call, index, name, out_dims));
    for (int i = 0; i < out_dims->n; i++)
        if (out_dims->at[i] < 0)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "%s[%d] is %" PRId64 ", but cannot be negative", name, i,
                              out_dims->at[i]);
    return TENON_OK;
}

int64_t input_length(const TenonCall *call, size_t index)
{
    const TenonTensor *input = call->inputs[index];

    return input->rank < 0 ? TENON_UNKNOWN : dims_product(input->dims, 0, input->rank);
}

TenonStatus require_rank(const TenonCall *call, size_t index, const char *what, int rank)
{
    const TenonTensor *x = tenon_input(call, index);

    if (x && x->rank >= 0 && x->rank != rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s (input %zu) must have rank %d, but is %s",
                          what, index, rank, tenon_describe(call, x));
    return TENON_OK;
}

TenonStatus require_scalar(const TenonCall *call, size_t index, const char *what)
{
    const TenonTensor *x = tenon_input(call, index);

    if (x && tenon_shape_is_known(x) && x->n_elements != 1)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s (input %zu) must have one element, but is %s", what, index,
                          tenon_describe(call, x));
    return TENON_OK;
}

TenonStatus require_shape(const TenonCall *call, size_t index, const char *what, size_t rank,
                          const int64_t *dims)
{
    const TenonTensor *x = tenon_input(call, index);

    if (!x || x->rank < 0)
        return TENON_OK;

    bool fits = (size_t)x->rank == rank;

    for (size_t axis = 0; fits && axis < rank; axis++)
        fits = dims_agree(x->dims[axis], dims[axis]);
    if (!fits)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "%s (input %zu) must have shape %s, but is %s", what, index,
                          dims_describe(call, rank, dims), tenon_describe(call, x));
    return TENON_OK;
}

TenonStatus require_both_or_neither(const TenonCall *call, size_t first, const char *what)
{
    if (!tenon_input(call, first) != !tenon_input(call, first + 1))
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "%s (inputs %zu and %zu) must be given together", what, first, first + 1);
    return TENON_OK;
}

TenonStatus require_lengths(const TenonCall *call, size_t index, const char *what, int64_t most)
{
    const TenonTensor *lengths = tenon_input(call, index);

    for (size_t i = 0; lengths && i < lengths->n_elements; i++) {
        int64_t length = tensor_int_at(lengths, i);

        if (length < 0 || length > most)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "%s[%zu] must be from 0 to %" PRId64 ", but is %" PRId64, what, i,
                              most, length);
    }
    return TENON_OK;
}

int64_t dims_times(int64_t a, int64_t b)
{
    int64_t product;

    if (a < 0 || b < 0)
        return TENON_UNKNOWN;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

TenonStatus dim_multiply(const TenonCall *call, int64_t dim, int64_t factor, int64_t *out_dim)
{
    if (dim < 0)
        *out_dim = factor == 1 ? dim : TENON_UNKNOWN;
    else if (__builtin_mul_overflow(dim, factor, out_dim))
        return tenon_fail(call, TENON_OVERFLOW, "a dim of %" PRId64 " times %" PRId64 " overflows",
                          dim, factor);
    return TENON_OK;
}

int64_t dims_product(const int64_t *dims, int begin, int end)
{
    int64_t product = 1;

    for (int axis = begin; axis < end; axis++) {
        if (dims[axis] < 0)
            return TENON_UNKNOWN;
        product *= dims[axis];
    }
    return product;
}

bool dims_broadcast(int *rank, int64_t *dims, int other_rank, const int64_t *other_dims)
{
    int n_new = other_rank - *rank;

    if (n_new > 0) {
        memmove(dims + n_new, dims, (size_t)*rank * sizeof *dims);
        for (int axis = 0; axis < n_new; axis++)
            dims[axis] = 1;
        *rank = other_rank;
    }
    for (int axis = 0; axis < other_rank; axis++) {
        int64_t *dim = &dims[*rank - other_rank + axis];
        int64_t other = other_dims[axis];

        if (other == 1 || other == *dim)
            continue;
        if (*dim == 1 || (*dim < 0 && other >= 0))
            *dim = other;
        else if (*dim < 0)
            *dim = TENON_UNKNOWN;
        else if (other >= 0)
            return false;
    }
    return true;
}

const char *dims_describe(const TenonCall *call, size_t n_dims, const int64_t *dims)
{
    TenonValue type = {TENON_VALUE_INIT, .rank = (int)n_dims, .dims = dims};

    return strchr(tenon_describe(call, &type), '[');
}
