/* Layers that read or change a shape, or make a tensor from one. */
#include "common/dtypes.h"
#include "openvino_ops/standard/standard.h"

static TenonStatus output_type_infer(TenonCall *call)
{
    return element_type_set(call, 0, "output_type");
}

/* Replaces output 0 by @y, which is a @dtype. */
static TenonStatus lower_typed(const TenonCall *call, TenonGraph *patch, TenonOperand *y,
                               TenonDType dtype)
{
    output_from(call, patch, 0, y, dtype);
    return TENON_OK;
}

static TenonStatus shape_of_expand(TenonCall *call, TenonGraph *patch)
{
    return lower_typed(call, patch, APPLY(patch, "Shape", call->node->inputs[0]), TENON_I64);
}

/* A scalar counts as a vector of one. */
static TenonStatus non_zero_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];

    if (x->type->rank == 0)
        x = APPLY(patch, "Reshape", x, INTS(patch, 1));
    return lower_typed(call, patch, APPLY(patch, "NonZero", x), TENON_I64);
}

static TenonStatus range_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType wanted = call->outputs[0]->dtype;
    TenonDType dtype = tenon_dtype_in(wanted, NARROW_FLOATS)                           ? TENON_F32
                       : tenon_dtype_in(wanted, TENON_INTEGERS) && wanted != TENON_I32 ? TENON_I64
                                                                                       : wanted;
    TenonOperand *y = APPLY(patch, "Range", input_as(call, patch, 0, dtype),
                            input_as(call, patch, 1, dtype), input_as(call, patch, 2, dtype));

    return lower_typed(call, patch, y, dtype);
}

static TenonStatus reshape_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *y =
        APPLY(patch, "Reshape", call->node->inputs[0], input_as_indices(call, patch, 1));
    const TenonTensor *shape = call->inputs[1];
    bool may_hold_zero = !tenon_input_is_constant(call, 1);

    for (size_t i = 0; !may_hold_zero && i < shape->n_elements; i++)
        may_hold_zero = tensor_int_at(shape, i) == 0;
    if (may_hold_zero && !tenon_attr(call, "special_zero")->i)
        tenon_node_set_int(y->producer, "allowzero", 1);
    return lower_to(call, patch, y);
}

/* The listed axes that go: unlike ONNX's, this Squeeze leaves one whose size is not 1. Declines if
 * that cannot be told yet, unless it @trusts a listed axis to have the size 1. */
static TenonStatus squeezed_axes(const TenonCall *call, bool trusts, IntList *out_axes)
{
    const TenonTensor *x = call->inputs[0];
    uint32_t mask = 0;
    IntList listed;

    TENON_TRY(int_list_read(call, 1, NULL, &listed));
    for (int i = 0; i < listed.n; i++) {
        int axis;

        TENON_TRY(axis_resolve(call, listed.at[i], x->rank, &axis));
        mask |= BIT(axis);
    }
    out_axes->n = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (listed.n > 0 && !(mask & BIT(axis)))
            continue;
        if (x->dims[axis] < 0 && (listed.n == 0 || !trusts))
            return TENON_DECLINED;
        if (dims_agree(x->dims[axis], 1))
            out_axes->at[out_axes->n++] = axis;
    }
    return TENON_OK;
}

static TenonStatus squeeze_infer(TenonCall *call)
{
    const TenonTensor *x = call->inputs[0];
    int64_t dims[TENON_MAX_RANK];
    int rank = 0;
    IntList axes;
    TenonStatus status = squeezed_axes(call, false, &axes);

    if (status != TENON_OK)
        return status == TENON_DECLINED ? TENON_OK : status;
    for (int axis = 0; axis < x->rank; axis++)
        if (axis - rank == axes.n || axes.at[axis - rank] != axis)
            dims[rank++] = x->dims[axis];
    return tenon_set_shape(call, 0, rank, dims);
}

static TenonStatus squeeze_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    IntList axes;

    if (x->type->rank < 0 || (tenon_input(call, 1) && !tenon_input_is_constant(call, 1)))
        return TENON_DECLINED;
    TENON_TRY(squeezed_axes(call, !tenon_attr(call, "allow_axis_skip")->i, &axes));
    return lower_to(call, patch,
                    axes.n == 0
                        ? APPLY(patch, "Identity", x)
                        : APPLY(patch, "Squeeze", x, lower_ints(patch, (size_t)axes.n, axes.at)));
}

static const TenonOp squeeze = {
    OPENVINO_OP("Squeeze"),
    .signature = "x: T, axes?: integers value -> y: T",
    .attributes = "allow_axis_skip: int = 0",
    .traits = TENON_PURE | TENON_VIEW | TENON_PARTIAL_DIMS,
    .infer = squeeze_infer,
    .expand = squeeze_expand,
};

/* Input 0 with a 1 for each dim of the target that @mapping, a list of axes, does not name. */
static TenonOperand *spread_over(const TenonCall *call, TenonGraph *patch, TenonOperand *target,
                                 TenonOperand *mapping)
{
    TenonOperand *x = call->node->inputs[0];
    TenonOperand *ones = APPLY(patch, "Expand", INTS(patch, 1), APPLY(patch, "Shape", target));

    return lower_reshape(patch, x,
                         APPLY(patch, "ScatterElements", ones, mapping, APPLY(patch, "Shape", x)));
}

static TenonStatus broadcast_expand(TenonCall *call, TenonGraph *patch)
{
    enum { NUMPY, BIDIRECTIONAL, PDPD };
    TenonOperand *x = call->node->inputs[0], *target = input_as_list(call, patch, 1);
    int64_t mode = tenon_attr(call, "mode")->i;

    if (mode > PDPD && !tenon_input(call, 2))
        return tenon_fail(call, TENON_INVALID_GRAPH, "mode explicit needs axes_mapping (input 2)");
    if (mode == PDPD)
        x = spread_over(call, patch, target,
                        lower_count_to(patch, APPLY(patch, "Size", APPLY(patch, "Shape", x))));
    else if (mode > PDPD && x->type->rank != 0)
        x = spread_over(call, patch, target, input_as_list(call, patch, 2));
    return lower_to(call, patch, APPLY(patch, "Expand", x, target));
}

/* Whichever of the data and the repeats has fewer axes gains leading ones. */
static TenonStatus tile_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0], *repeats = input_as_list(call, patch, 1);
    const TenonTensor *list = call->inputs[1];

    if (!tenon_shape_is_known(list) || (int64_t)list->n_elements != x->type->rank) {
        TenonOperand *shape = APPLY(patch, "Shape", x), *one = INTS(patch, 1),
                     *zero = INTS(patch, 0);
        TenonOperand *n_extra =
            APPLY(patch, "Sub", APPLY(patch, "Shape", repeats), APPLY(patch, "Shape", shape));
        TenonOperand *n_missing = APPLY(patch, "Max", APPLY(patch, "Neg", n_extra), zero);

        n_extra = APPLY(patch, "Max", n_extra, zero);
        x = lower_reshape(patch, x, JOIN(patch, APPLY(patch, "Expand", one, n_extra), shape));
        repeats = JOIN(patch, APPLY(patch, "Expand", one, n_missing), repeats);
    }
    return lower_to(call, patch, APPLY(patch, "Tile", x, repeats));
}

#define OUTPUT_TYPE .attributes = "output_type: string = i64", .infer_types = output_type_infer

const TenonOp *const standard_shapes_ops[] = {
    LAYER("Identity", twin_expand, TWIN("Identity")),
    LAYER("ShapeOf", shape_of_expand, .signature = "x: T shape -> shape: int32|int64", OUTPUT_TYPE),
    LAYER("NonZero", non_zero_expand, .signature = "x: T -> indices: int32|int64", OUTPUT_TYPE,
          .dtypes = TENON_NUMBERS | BOOLS),
    LAYER("Range", range_expand, .until = 3, .dtypes = TENON_NUMBERS,
          .signature = "start: T value, stop: T value, step: T value -> y: T"),
    LAYER("Range", range_expand, .since = 4, OUTPUT_TYPE,
          .signature =
              "start: numbers value, stop: numbers value, step: numbers value -> y: numbers"),
    LAYER("Reshape", reshape_expand, .signature = "x: T packed, shape: integers value -> y: T",
          .attributes = "special_zero: int = 0"),
    &squeeze,
    LAYER("Unsqueeze", twin_expand, .signature = "x: T, axes: integers value -> y: T",
          TWIN("Unsqueeze", .indices = BIT(1))),
    LAYER("Broadcast", broadcast_expand,
          .signature = "x: T, target_shape: integers value, axes_mapping?: integers value -> y: T",
          .attributes = "mode: numpy|bidirectional|pdpd|explicit|none = numpy"),
    LAYER("Tile", tile_expand, .signature = "x: T, repeats: integers value -> y: T"),
    NULL,
};
