/* Operators that keep their input's content: Identity, Reshape, Flatten, Squeeze and Unsqueeze. */
#include "std_ops/movement/movement.h"
#include "std_ops/movement/shape_lists.h"

static TenonStatus identity_infer_types(TenonCall *call)
{
    return call->inputs[0]->kind == TENON_TENSOR ? TENON_OK : TENON_DECLINED;
}

static const TenonOp identity = {
    TENON_OP_INIT,
    .name = "Identity",
    .signature = "input: V=any -> output: V",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_DIMS,
    .priority = 1,
    .infer_types = identity_infer_types,
    .infer = tenon_infer_like_input,
};

static TenonStatus container_infer_types(TenonCall *call)
{
    return tenon_set_type(call, 0, call->inputs[0]);
}

static TenonStatus container_run(TenonCall *call)
{
    return tenon_set_output(call, 0, call->inputs[0]);
}

static const TenonOp identity_of_container = {
    TENON_OP_INIT,
    .name = "Identity",
    .signature = "input: V=sequence|optional|map -> output: V",
    .traits = TENON_PURE,
    .infer_types = container_infer_types,
    .run = container_run,
};

/* The product of some dims, one of which may be unknown. */
typedef struct {
    int64_t known;
    int n_unknown;
    int64_t unknown;
    bool overflows;
} Volume;

static Volume volume_of(int rank, const int64_t *dims, uint32_t skipped)
{
    Volume volume = {.known = 1};

    for (int axis = 0; axis < rank; axis++) {
        if (skipped & BIT(axis))
            continue;
        if (dims[axis] < 0) {
            volume.n_unknown++;
            volume.unknown = dims[axis];
        } else {
            volume.overflows |= __builtin_mul_overflow(volume.known, dims[axis], &volume.known);
        }
    }
    return volume;
}

/* Works out the dim at axis @open, if there is one, and says whether @shape can hold @x. The axes
 * in @copied are the same in both and cancel, so they may be unknown or empty. */
static bool reshape_solve(const TenonTensor *x, IntList *shape, uint32_t copied, int open)
{
    if (open < 0 && tenon_shape_is_known(x))
        copied = 0;

    Volume from = volume_of(x->rank, x->dims, copied);
    Volume to = volume_of(shape->n, shape->at, open < 0 ? copied : copied | BIT(open));

    if (to.overflows || (open >= 0 && to.known == 0))
        return false;
    if (open < 0)
        return !tenon_shape_is_known(x) || from.known == to.known;
    if (x->rank < 0)
        return true;
    if (from.n_unknown == 0) {
        shape->at[open] = from.known / to.known;
        return from.known % to.known == 0;
    }
    if (from.n_unknown == 1 && from.known == to.known)
        shape->at[open] = from.unknown;
    return true;
}

static TenonStatus reshape_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    bool copies_zeros = tenon_attr(call, "allowzero")->i == 0;
    uint32_t copied = 0;
    int open = -1;
    IntList shape;

    if (!input_is_settled(call, 1))
        return output_set_rank(call, input_length(call, 1));
    TENON_TRY(int_list_read(call, 1, "shape", &shape));
    if (!shape.is_given)
        return tenon_fail(call, TENON_INVALID_GRAPH, "the new shape is missing");

    for (int axis = 0; axis < shape.n; axis++) {
        int64_t dim = shape.at[axis];

        if (dim == -1 && open < 0) {
            open = axis;
        } else if (dim < 0) {
            return tenon_fail(call, TENON_INVALID_DATA,
                              "shape[%d] is %" PRId64 ", but only one -1 may be negative", axis,
                              dim);
        } else if (dim == 0 && copies_zeros) {
            if (x->rank >= 0 && axis >= x->rank)
                return tenon_fail(call, TENON_SHAPE_MISMATCH,
                                  "shape[%d] is 0, but %s has no such dim to copy", axis,
                                  tenon_describe(call, x));
            shape.at[axis] = x->rank < 0 ? TENON_UNKNOWN : x->dims[axis];
            copied |= BIT(axis);
        }
    }
    if (!reshape_solve(x, &shape, copied, open)) {
        if (open >= 0)
            shape.at[open] = TENON_UNKNOWN;
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "cannot reshape %s to %s",
                          tenon_describe(call, x), dims_describe(call, (size_t)shape.n, shape.at));
    }
    return tenon_set_shape(call, 0, shape.n, shape.at);
}

static const TenonOp reshape = {
    TENON_OP_INIT,
    .name = "Reshape",
    .signature = "data: T, shape?: int32|int64 value -> reshaped: T",
    .attributes = "shape?: ints, allowzero: int = 0",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_INPUTS,
    .infer = reshape_infer,
    .expand = expand_fixed_reshape,
};

/* As dims_product(), but a lone dim keeps its name. */
static int64_t dims_merge(const int64_t *dims, int begin, int end)
{
    return end - begin == 1 ? dims[begin] : dims_product(dims, begin, end);
}

static TenonStatus flatten_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int axis = x->rank;

    if (x->rank < 0)
        return output_set_rank(call, 2);
    if (tenon_attr(call, "axis")->i != x->rank)
        TENON_TRY(axis_read(call, &axis));

    int64_t dims[] = {dims_merge(x->dims, 0, axis), dims_merge(x->dims, axis, x->rank)};

    return tenon_set_shape(call, 0, 2, dims);
}

static const TenonOp flatten = {
    TENON_OP_INIT,
    .name = "Flatten",
    .attributes = "axis: int = 1",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_INPUTS,
    .infer = flatten_infer,
};

static TenonStatus squeeze_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    uint32_t listed = 0;
    int rank = 0;
    IntList axes;

    TENON_TRY(int_list_read(call, 1, "axes", &axes));
    if (axes.n == 0 && !tenon_shape_is_known(x))
        return TENON_OK;
    for (int i = 0; i < axes.n; i++) {
        int axis;

        TENON_TRY(axis_resolve(call, axes.at[i], x->rank, &axis));
        if (!dims_agree(x->dims[axis], 1))
            return tenon_fail(call, TENON_SHAPE_MISMATCH,
                              "cannot squeeze axis %d of %s, whose size is not 1", axis,
                              tenon_describe(call, x));
        listed |= BIT(axis);
    }
    for (int axis = 0; axis < x->rank; axis++)
        if (axes.n > 0 ? !(listed & BIT(axis)) : x->dims[axis] != 1)
            dims[rank++] = x->dims[axis];
    return tenon_set_shape(call, 0, rank, dims);
}

static const TenonOp squeeze = {
    TENON_OP_INIT,
    .name = "Squeeze",
    .signature = "data: T, axes?: int32|int64 value -> squeezed: T",
    .attributes = "axes?: ints",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_DIMS,
    .infer = squeeze_infer,
};

static TenonStatus unsqueeze_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    uint32_t added;
    IntList axes;

    TENON_TRY(int_list_read(call, 1, "axes", &axes));
    if (!axes.is_given)
        return tenon_fail(call, TENON_INVALID_GRAPH, "the axes are missing");

    int rank = x->rank + axes.n;

    TENON_TRY(axes_resolve(call, &axes, rank, &added));
    for (int axis = 0, from = 0; axis < rank; axis++)
        dims[axis] = added & BIT(axis) ? 1 : x->dims[from++];
    return tenon_set_shape(call, 0, rank, dims);
}

static const TenonOp unsqueeze = {
    TENON_OP_INIT,
    .name = "Unsqueeze",
    .signature = "data: T, axes?: int32|int64 value -> expanded: T",
    .attributes = "axes?: ints",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_DIMS,
    .infer = unsqueeze_infer,
};

const TenonOp *const view_ops[] = {
    &identity, &identity_of_container, &reshape, &flatten, &squeeze, &unsqueeze, NULL,
};
