/* Operators that add or remove elements at the ends of axes: Pad and CenterCropPad. */
#include "std_ops/families.h"
#include "std_ops/movement/movement.h"

enum { DATA, PADS, VALUE, AXES };

typedef enum { MODE_CONSTANT, MODE_REFLECT, MODE_EDGE, MODE_WRAP, MODE_SYMMETRIC } PadMode;

/* Along one axis, @n_kept elements go from @src_first in the input to @dst_first in the output. */
typedef struct {
    int64_t src_first, dst_first, n_kept;
} KeptRange;

typedef struct {
    PadMode mode;
    int64_t dims[TENON_MAX_RANK], strides[TENON_MAX_RANK]; /* the output's */
    KeptRange kept[TENON_MAX_RANK];
} Padding;

static Padding padding_none(const TenonTensor *x, PadMode mode)
{
    Padding padding = {.mode = mode};

    for (int axis = 0; axis < x->rank; axis++)
        padding.dims[axis] = padding.kept[axis].n_kept = x->dims[axis];
    return padding;
}

/* Pads @axis, which has no padding so far. A negative amount removes elements, and does so before
 * the other end is padded. */
static TenonStatus padding_add(const TenonCall *call, Padding *padding, int64_t axis,
                               int64_t before, int64_t after)
{
    int64_t n = padding->dims[axis], *dim = &padding->dims[axis], n_through;

    if (n < 0) {
        *dim = before == 0 && after == 0 ? n : TENON_UNKNOWN;
        return TENON_OK;
    }
    if (__builtin_add_overflow(n, before, &n_through) ||
        __builtin_add_overflow(n_through, after, dim) || *dim < 0)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "cannot pad axis %" PRId64 " of size %" PRId64 " by %" PRId64
                          " and %" PRId64,
                          axis, n, before, after);

    int64_t first = MIN(MAX(before, 0), *dim), end = MAX(MIN(n_through, *dim), first);

    padding->kept[axis] = (KeptRange){end > first ? first - before : 0, first, end - first};
    if (padding->mode != MODE_CONSTANT && end == first && *dim > 0)
        return tenon_fail(call, TENON_INVALID_DATA,
                          "axis %" PRId64 " of %s keeps no element to pad with", axis,
                          tenon_describe(call, call->inputs[DATA]));
    return TENON_OK;
}

static TenonStatus padding_prepare(TenonCall *call, const Padding *padding)
{
    Padding *plan = tenon_alloc(call, 1, sizeof *plan);

    if (!plan)
        return TENON_OUT_OF_MEMORY;
    *plan = *padding;
    strides_of_dims(call->inputs[DATA]->rank, plan->dims, plan->strides);
    call->plan = plan;
    return TENON_OK;
}

static TenonStatus copy_kept(const TenonCall *call)
{
    const Padding *plan = call->plan;
    const TenonTensor *x = call->inputs[DATA];
    Strided copy = {.element_size = element_size_of(x)};
    int64_t strides[TENON_MAX_RANK];

    strides_of_dims(x->rank, x->dims, strides);
    for (int axis = 0; axis < x->rank; axis++) {
        KeptRange kept = plan->kept[axis];

        strided_advance(&copy, kept.src_first * strides[axis],
                        kept.dst_first * plan->strides[axis]);
        strided_add_axis(&copy, kept.n_kept, strides[axis], plan->strides[axis]);
    }
    return strided_copy(call, &copy, x->data, call->outputs[0]->data);
}

/* Positions along an axis of the output: @n of them from @first on, @step apart. */
typedef struct {
    int64_t first, step, n;
} Positions;

/* Writes the slices at @to of axis @padded, as far as the axes before it keep elements. They come
 * from the output's slices at @from, or else are all @element. */
static TenonStatus copy_slices(const TenonCall *call, int padded, Positions from, Positions to,
                               const void *element)
{
    const Padding *plan = call->plan;
    const TenonTensor *y = call->outputs[0];
    Strided copy = {.element_size = element_size_of(y)};
    int64_t moves = element ? 0 : 1, stride = plan->strides[padded];

    for (int axis = 0; axis < padded; axis++) {
        int64_t offset = plan->kept[axis].dst_first * plan->strides[axis];

        strided_advance(&copy, moves * offset, offset);
        strided_add_axis(&copy, plan->kept[axis].n_kept, moves * plan->strides[axis],
                         plan->strides[axis]);
    }
    strided_advance(&copy, moves * from.first * stride, to.first * stride);
    strided_add_axis(&copy, to.n, moves * from.step * stride, to.step * stride);
    strided_add_axis(&copy, stride, moves, 1);
    return strided_copy(call, &copy, element ? element : y->data, y->data);
}

/* Writes the @n_left slices beyond the kept slice @edge, going @outwards: 1 or -1. */
static TenonStatus pad_end(const TenonCall *call, int axis, int64_t edge, int64_t outwards,
                           int64_t n_left)
{
    static const char zero[16];
    const Padding *plan = call->plan;
    const TenonTensor *value = tenon_input(call, VALUE);
    int64_t n_kept = plan->kept[axis].n_kept;

    if (plan->mode == MODE_CONSTANT || plan->mode == MODE_EDGE || n_kept == 1) {
        Positions to = {outwards > 0 ? edge + 1 : 0, 1, n_left};
        const void *element = value && value->n_elements > 0 ? value->data : zero;

        return copy_slices(call, axis, (Positions){edge}, to,
                           plan->mode == MODE_CONSTANT ? element : NULL);
    }

    /* Each round adds whole periods, all that have been written, so the rounds are few. */
    int64_t n_skipped = plan->mode == MODE_REFLECT;

    for (int64_t n_ready = n_kept - n_skipped; n_left > 0; n_ready *= 2) {
        Positions to = {edge + outwards, outwards, MIN(n_ready, n_left)};
        Positions from = plan->mode == MODE_WRAP
                             ? (Positions){to.first - outwards * n_ready, outwards}
                             : (Positions){edge - outwards * n_skipped, -outwards};

        TENON_TRY(copy_slices(call, axis, from, to, NULL));
        edge += outwards * to.n;
        n_left -= to.n;
    }
    return TENON_OK;
}

/* Pads the last axis first, so that each axis finds whole slices to copy. */
static TenonStatus padding_run(TenonCall *call)
{
    const Padding *plan = call->plan;

    TENON_TRY(copy_kept(call));
    for (int axis = call->inputs[DATA]->rank - 1; axis >= 0; axis--) {
        int64_t first = plan->kept[axis].dst_first, end = first + plan->kept[axis].n_kept;

        if (first > 0)
            TENON_TRY(pad_end(call, axis, first, -1, first));
        if (end < plan->dims[axis])
            TENON_TRY(pad_end(call, axis, end - 1, 1, plan->dims[axis] - end));
    }
    return TENON_OK;
}

static TenonStatus pad_read(const TenonCall *call, Padding *out_padding)
{
    const TenonTensor *x = call->inputs[DATA];
    IntList pads, axes;

    TENON_TRY(int_list_read(call, PADS, NULL, &pads));
    TENON_TRY(axes_read(call, AXES, x->rank, &axes));
    if (pads.n != 2 * axes.n)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "pads has %d values, but %d axes need %d",
                          pads.n, axes.n, 2 * axes.n);
    *out_padding = padding_none(x, (PadMode)tenon_attr(call, "mode")->i);
    for (int i = 0; i < axes.n; i++)
        TENON_TRY(padding_add(call, out_padding, axes.at[i], pads.at[i], pads.at[axes.n + i]));
    return TENON_OK;
}

static TenonStatus pad_infer(TenonCall *call)
{
    int rank = call->inputs[DATA]->rank;
    Padding padding;

    if (tenon_input(call, VALUE) && input_length(call, VALUE) != 0)
        TENON_TRY(require_scalar(call, VALUE, "constant_value"));
    if (rank < 0 || !input_is_settled(call, PADS) || !input_is_settled(call, AXES))
        return output_open_axes(call, AXES);
    TENON_TRY(pad_read(call, &padding));
    return tenon_set_shape(call, 0, rank, padding.dims);
}

static TenonStatus pad_prepare(TenonCall *call)
{
    Padding padding;

    TENON_TRY(pad_read(call, &padding));
    return padding_prepare(call, &padding);
}

#define MODE_ATTRIBUTE "mode: constant|reflect|edge|wrap = constant"

#define PAD_FIELDS                                                                                 \
    .signature = "data: T, pads: int32|int64 value, constant_value?: T, axes?: int32|int64 value " \
                 "-> output: T",                                                                   \
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS, .infer = pad_infer, .prepare = pad_prepare,       \
    .run = padding_run, .expand = lower_unpack

static const TenonOp pad = {
    TENON_OP_INIT, .name = "Pad", .since = 11, .attributes = MODE_ATTRIBUTE, PAD_FIELDS,
};

/* For other formats: `symmetric` mirrors like `reflect`, but repeats the element at the edge. */
static const TenonOp private_pad = {
    TENON_OP_INIT, .domain = PRIVATE_DOMAIN,
    .name = "Pad", .attributes = "mode: constant|reflect|edge|wrap|symmetric = constant",
    PAD_FIELDS,
};

static TenonStatus pad_1_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonAttr *pads = tenon_attr(call, "pads");
    float value = tenon_attr(call, "value")->f;

    if (pads->kind == TENON_ATTR_NONE)
        pads = tenon_attr(call, "paddings");

    TenonOperand *y = APPLY(patch, "Pad", call->node->inputs[DATA],
                            lower_ints(patch, pads->n_values, pads->ints));

    tenon_node_set_string(y->producer, "mode", tenon_attr(call, "mode")->s);
    if (value != 0)
        tenon_node_set_input(y->producer, VALUE,
                             lower_scalar(patch, call->inputs[DATA]->dtype, value));
    return lower_to(call, patch, y);
}

/* It has attributes for inputs. */
static const TenonOp pad_1 = {
    TENON_OP_INIT,
    .name = "Pad",
    .until = 10,
    .attributes = MODE_ATTRIBUTE ", pads?: ints, paddings?: ints, value: float = 0",
    .expand = pad_1_expand,
};

static TenonStatus center_crop_pad_read(const TenonCall *call, Padding *out_padding)
{
    const TenonTensor *x = call->inputs[DATA];
    IntList shape, axes;

    TENON_TRY(dims_read(call, 1, "shape", &shape));
    TENON_TRY(axes_read(call, AXES, x->rank, &axes));
    if (shape.n != axes.n)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "shape has %d values for %d axes", shape.n,
                          axes.n);
    *out_padding = padding_none(x, MODE_CONSTANT);
    for (int i = 0; i < axes.n; i++) {
        int64_t axis = axes.at[i], growth = shape.at[i] - MAX(x->dims[axis], 0);

        TENON_TRY(padding_add(call, out_padding, axis, growth / 2, growth - growth / 2));
        out_padding->dims[axis] = shape.at[i];
    }
    return TENON_OK;
}

static TenonStatus center_crop_pad_infer(TenonCall *call)
{
    int rank = call->inputs[DATA]->rank;
    Padding padding;

    if (rank < 0 || !input_is_settled(call, 1))
        return output_open_axes(call, AXES);
    TENON_TRY(center_crop_pad_read(call, &padding));
    return tenon_set_shape(call, 0, rank, padding.dims);
}

static TenonStatus center_crop_pad_prepare(TenonCall *call)
{
    Padding padding;

    TENON_TRY(center_crop_pad_read(call, &padding));
    return padding_prepare(call, &padding);
}

static const TenonOp center_crop_pad = {
    TENON_OP_INIT,
    .name = "CenterCropPad",
    .since = 18,
    .signature = "data: T, shape: int32|int64 value -> output: T",
    .attributes = "axes?: ints",
    .traits = TENON_PURE | TENON_PARTIAL_INPUTS,
    .infer = center_crop_pad_infer,
    .prepare = center_crop_pad_prepare,
    .run = padding_run,
    .expand = lower_unpack,
};

const TenonOp *const pad_ops[] = {&pad, &pad_1, &private_pad, &center_crop_pad, NULL};
