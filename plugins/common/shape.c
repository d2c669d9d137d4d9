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
