/* Layers that give each element another place: DepthToSpace, SpaceToDepth, ShuffleChannels, Roll.
 */
#include "common/strided.h"
#include "openvino_ops/tensor/tensor.h"

/* The `data` of the first two: the standard operator, and its form for what that cannot do. */
typedef struct {
    const char *standard, *general;
    bool has_modes;
} BlockForms;

static TenonStatus blocks_expand(TenonCall *call, TenonGraph *patch)
{
    const BlockForms *forms = call->op->data;
    bool is_depth_first = tenon_attr(call, "mode")->i != 0;
    bool is_standard = call->inputs[0]->rank == 4 && (forms->has_modes || !is_depth_first);
    TenonOperand *y =
        APPLY(patch, is_standard ? forms->standard : forms->general, call->node->inputs[0]);

    tenon_node_set_attr(y->producer, "blocksize", tenon_attr(call, "block_size"));
    if (is_depth_first)
        tenon_node_set_string(y->producer, "mode", "CRD");
    return lower_to(call, patch, y);
}

#define BLOCKS_OP(type, has_modes)                                                                 \
    (&(const TenonOp){                                                                             \
        OPENVINO_OP(type), .attributes = "mode: blocks_first|depth_first, block_size: int = 1",    \
        .traits = TENON_PURE, .data = &(const BlockForms){type, "tenon::" type, has_modes},        \
        .expand = blocks_expand})

static TenonStatus shuffle_read(const TenonCall *call, int *out_axis, int64_t *out_n_groups)
{
    const TenonTensor *x = call->inputs[0];

    TENON_TRY(axis_read(call, out_axis));
    *out_n_groups = tenon_attr(call, "group")->i;
    if (*out_n_groups < 1 || MAX(x->dims[*out_axis], 0) % *out_n_groups != 0)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "group %" PRId64 " must divide axis %d of %s", *out_n_groups, *out_axis,
                          tenon_describe(call, x));
    return TENON_OK;
}

static TenonStatus shuffle_infer(TenonCall *call)
{
    int64_t n_groups;
    int axis;

    TENON_TRY(shuffle_read(call, &axis, &n_groups));
    return tenon_infer_like_input(call);
}

/* With a shape that constants can spell, a shuffle of channels becomes what exporters write, which
 * has rewrites of its own. */
static TenonStatus shuffle_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK], grouped[TENON_MAX_RANK], perm[TENON_MAX_RANK], n_groups;
    int axis, n_open = 0;

    if (x->rank < 3 || x->rank == TENON_MAX_RANK)
        return lower_unpack(call, patch);
    TENON_TRY(shuffle_read(call, &axis, &n_groups));
    for (int i = 0; i < x->rank; i++) {
        dims[i] = grouped[i + (i > 0)] = MAX(x->dims[i], -1);
        n_open += x->dims[i] < 0 ? 1 : x->dims[i] == 0 ? 2 : 0;
    }
    if (axis != 1 || dims[1] < 0 || n_open > 1)
        return lower_unpack(call, patch);
    grouped[1] = n_groups;
    grouped[2] = dims[1] / n_groups;
    for (int i = 0; i <= x->rank; i++)
        perm[i] = i == 1 || i == 2 ? 3 - i : i;

    size_t rank = (size_t)x->rank;
    TenonOperand *y =
        APPLY(patch, "Reshape", call->node->inputs[0], lower_ints(patch, rank + 1, grouped));

    y = lower_transpose(patch, y, rank + 1, perm);
    return lower_to(call, patch, APPLY(patch, "Reshape", y, lower_ints(patch, rank, dims)));
}

static TenonStatus shuffle_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    Strided copy = {.element_size = tenon_dtype_size(x->dtype)};
    int64_t n_groups;
    int axis;

    TENON_TRY(shuffle_read(call, &axis, &n_groups));

    int64_t n_inner = dims_product(x->dims, axis + 1, x->rank),
            n_members = x->dims[axis] / n_groups;

    strided_add_axis(&copy, dims_product(x->dims, 0, axis), x->dims[axis] * n_inner,
                     x->dims[axis] * n_inner);
    strided_add_axis(&copy, n_groups, n_members * n_inner, n_inner);
    strided_add_axis(&copy, n_members, n_inner, n_groups * n_inner);
    strided_add_axis(&copy, n_inner, 1, 1);
    return strided_copy(call, &copy, x->data, call->outputs[0]->data);
}

static const TenonOp shuffle_channels = {
    OPENVINO_OP("ShuffleChannels"),
    .attributes = "axis: int = 1, group: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = shuffle_infer,
    .run = shuffle_run,
    .expand = shuffle_expand,
};

enum { DATA, SHIFT, AXES };

static TenonStatus roll_infer(TenonCall *call)
{
    const TenonTensor *shift = call->inputs[SHIFT], *axes = call->inputs[AXES];
    int64_t n_shifts = input_length(call, SHIFT);

    if (shift->rank > 1 || axes->rank > 1 ||
        (n_shifts != 1 && !dims_agree(n_shifts, input_length(call, AXES))))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "needs one shift, or one for each axis, but shift is %s and axes is %s",
                          tenon_describe(call, shift), tenon_describe(call, axes));
    return tenon_infer_like_input(call);
}

/* Adds up each axis's shifts in the zeroed @shifts, each from 0 to below its dim. */
static TenonStatus shifts_read(const TenonCall *call, int64_t *shifts)
{
    const TenonTensor *x = call->inputs[DATA], *shift = call->inputs[SHIFT];

    for (size_t i = 0; i < call->inputs[AXES]->n_elements; i++) {
        int axis;

        TENON_TRY(axis_resolve(call, tensor_int_at(call->inputs[AXES], i), x->rank, &axis));

        int64_t n = x->dims[axis], step = tensor_int_at(shift, shift->n_elements > 1 ? i : 0) % n;

        shifts[axis] = (shifts[axis] + step + n) % n;
    }
    return TENON_OK;
}

/* Each shifted axis has a part that wraps round and one that does not; each choice of parts is a
 * block to copy. */
static TenonStatus roll_run(TenonCall *call)
{
    const TenonTensor *x = call->inputs[DATA];
    int64_t shifts[TENON_MAX_RANK] = {0}, strides[TENON_MAX_RANK];
    uint32_t shifted = 0;

    TENON_TRY(shifts_read(call, shifts));
    strides_of_dims(x->rank, x->dims, strides);
    for (int axis = 0; axis < x->rank; axis++)
        shifted |= shifts[axis] != 0 ? BIT(axis) : 0;
    for (uint32_t wrapped = shifted;; wrapped = (wrapped - 1) & shifted) {
        Strided copy = {.element_size = tenon_dtype_size(x->dtype)};

        for (int axis = 0; axis < x->rank; axis++) {
            int64_t n_staying = x->dims[axis] - shifts[axis];
            bool wraps = wrapped & BIT(axis);

            strided_advance(&copy, wraps ? n_staying * strides[axis] : 0,
                            wraps ? 0 : shifts[axis] * strides[axis]);
            strided_add_axis(&copy, wraps ? shifts[axis] : n_staying, strides[axis], strides[axis]);
        }
        TENON_TRY(strided_copy(call, &copy, x->data, call->outputs[0]->data));
        if (wrapped == 0)
            return TENON_OK;
    }
}

static const TenonOp roll = {
    OPENVINO_OP("Roll"),
    .since = 7,
    .signature = "data: T, shift: integers, axes: integers -> output: T",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = roll_infer,
    .run = roll_run,
    .expand = lower_unpack,
};

const TenonOp *const tensor_rearrange_ops[] = {
    BLOCKS_OP("DepthToSpace", true),
    BLOCKS_OP("SpaceToDepth", false),
    &shuffle_channels,
    &roll,
    NULL,
};
