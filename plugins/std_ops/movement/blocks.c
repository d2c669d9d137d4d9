/* DepthToSpace and SpaceToDepth, which trade channels for blocks of pixels. Their private forms
 * take any rank, either order of channels, and channels last. */
#include "std_ops/families.h"
#include "std_ops/movement/movement.h"

/* The deep tensor has the channels, and the wide one the pixels. */
typedef struct {
    bool widens, is_private;
} BlocksForm;

static TenonStatus blocksize_check(TenonCall *call)
{
    int64_t block = tenon_attr(call, "blocksize")->i;

    if (block < 1 || block > INT32_MAX)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE,
                          "blocksize is %" PRId64 ", but must be from 1 to %d", block, INT32_MAX);
    return TENON_OK;
}

static int channel_axis(const TenonCall *call)
{
    return tenon_attr(call, "channels_last")->i ? call->inputs[0]->rank - 1 : 1;
}

static TenonStatus dim_divide(const TenonCall *call, int axis, int64_t divisor, int64_t *out_dim)
{
    const TenonTensor *x = call->inputs[0];

    if (x->dims[axis] >= 0 && x->dims[axis] % divisor != 0)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "axis %d of %s must be a multiple of %" PRId64, axis,
                          tenon_describe(call, x), divisor);
    *out_dim = x->dims[axis] < 0 ? TENON_UNKNOWN : x->dims[axis] / divisor;
    return TENON_OK;
}

static TenonStatus blocks_infer(TenonCall *call)
{
    const BlocksForm *form = call->op->data;
    const TenonTensor *x = call->inputs[0];
    int64_t block = tenon_attr(call, "blocksize")->i, n_block_pixels = 1, dims[TENON_MAX_RANK];

    if (!form->is_private)
        TENON_TRY(require_rank(call, 0, "the image", 4));
    if (x->rank < 3)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "input 0 is %s, but needs batch, channel and spatial axes",
                          tenon_describe(call, x));
    for (int axis = 2; axis < x->rank; axis++)
        TENON_TRY(dim_multiply(call, n_block_pixels, block, &n_block_pixels));
    dims[0] = x->dims[0];
    for (int axis = 1; axis < x->rank; axis++) {
        bool has_channels = axis == channel_axis(call);
        int64_t factor = has_channels ? n_block_pixels : block;

        TENON_TRY(has_channels == form->widens
                      ? dim_divide(call, axis, factor, &dims[axis])
                      : dim_multiply(call, x->dims[axis], factor, &dims[axis]));
    }
    return tenon_set_shape(call, 0, x->rank, dims);
}

/* The axes of the copy: the batch, the wide tensor's channels, and two for each spatial axis. */
typedef struct {
    int n;
    int64_t dims[STRIDED_MAX_AXES], deep_strides[STRIDED_MAX_AXES], wide_strides[STRIDED_MAX_AXES];
} FineAxes;

static void fine_axes_add(FineAxes *fine, int64_t dim, int64_t deep_stride, int64_t wide_stride)
{
    fine->dims[fine->n] = dim;
    fine->deep_strides[fine->n] = deep_stride;
    fine->wide_strides[fine->n++] = wide_stride;
}

static FineAxes fine_axes_of(const TenonCall *call, const TenonTensor *deep,
                             const TenonTensor *wide)
{
    enum { DCR, CRD };
    int64_t block = tenon_attr(call, "blocksize")->i;
    int64_t deep_strides[TENON_MAX_RANK], wide_strides[TENON_MAX_RANK];
    bool is_crd = tenon_attr(call, "mode")->i == CRD;
    int channels = channel_axis(call);
    FineAxes fine = {0};

    strides_of_tensor(deep, deep_strides);
    strides_of_tensor(wide, wide_strides);

    int64_t block_stride = deep_strides[channels] * (is_crd ? 1 : wide->dims[channels]);

    for (int axis = deep->rank - 1; axis >= 0; axis--) {
        if (axis == 0) {
            fine_axes_add(&fine, deep->dims[0], deep_strides[0], wide_strides[0]);
        } else if (axis != channels) {
            fine_axes_add(&fine, deep->dims[axis], deep_strides[axis], wide_strides[axis] * block);
            fine_axes_add(&fine, block, block_stride, wide_strides[axis]);
            block_stride *= block;
        }
    }
    fine_axes_add(&fine, wide->dims[channels], is_crd ? block_stride : deep_strides[channels],
                  wide_strides[channels]);
    return fine;
}

static TenonStatus blocks_prepare(TenonCall *call)
{
    bool widens = ((const BlocksForm *)call->op->data)->widens;
    const TenonTensor *x = call->inputs[0], *y = call->outputs[0];
    FineAxes fine = widens ? fine_axes_of(call, x, y) : fine_axes_of(call, y, x);
    const int64_t *y_strides = widens ? fine.wide_strides : fine.deep_strides;
    int64_t order[STRIDED_MAX_AXES], ordered_strides[STRIDED_MAX_AXES];

    /* The copy goes in the output's order. */
    for (int axis = 0; axis < fine.n; axis++) {
        int at = axis;

        for (; at > 0 && ordered_strides[at - 1] < y_strides[axis]; at--) {
            order[at] = order[at - 1];
            ordered_strides[at] = ordered_strides[at - 1];
        }
        order[at] = axis;
        ordered_strides[at] = y_strides[axis];
    }
    return permutation_prepare(call, fine.n, fine.dims, order,
                               widens ? fine.deep_strides : fine.wide_strides, ordered_strides);
}

#define BLOCKS_OP(opcode, widens, is_private, more_attributes)                                     \
    (&(const TenonOp){TENON_OP_INIT, .domain = (is_private) ? PRIVATE_DOMAIN : NULL,               \
                      .name = (opcode), .attributes = "blocksize: int" more_attributes,            \
                      .traits = TENON_PURE | TENON_PARTIAL_DIMS,                                   \
                      .data = &(const BlocksForm){widens, is_private},                             \
                      .infer_types = blocksize_check, .infer = blocks_infer,                       \
                      .prepare = blocks_prepare, .run = permutation_run, .expand = lower_unpack})

#define MODE ", mode: DCR|CRD = DCR"
#define LAYOUT ", channels_last: int = 0"

const TenonOp *const blocks_ops[] = {
    BLOCKS_OP("DepthToSpace", true, false, MODE),
    BLOCKS_OP("SpaceToDepth", false, false, ""),
    BLOCKS_OP("DepthToSpace", true, true, MODE LAYOUT),
    BLOCKS_OP("SpaceToDepth", false, true, MODE LAYOUT),
    NULL,
};
