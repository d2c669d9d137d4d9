/* DFT, IDFT, RDFT and IRDFT, as a standard DFT along each of their axes.
 *
 * A complex tensor has a last axis of 2, which a negative axis does not count. The last axis that
 * RDFT and IRDFT list is the one with only half of its spectrum. */
#include "common/lower.h"
#include "common/shape.h"
#include "openvino_ops/sequence/sequence.h"

enum { DATA, AXES, SIZES };

/* An operator's `data`. */
typedef struct {
    bool is_inverse, is_real;
} Form;

static bool takes_reals(const Form *form)
{
    return form->is_real && !form->is_inverse;
}

/* Negative if neither list tells. */
static int64_t count_axes(const TenonCall *call)
{
    const TenonTensor *axes = call->inputs[AXES], *sizes = tenon_input(call, SIZES);

    return MAX(axes->rank == 1 ? axes->dims[0] : TENON_UNKNOWN,
               sizes && sizes->rank == 1 ? sizes->dims[0] : TENON_UNKNOWN);
}

/* Resizes the transformed axes among the @rank @dims of the signal. */
static TenonStatus dims_transform(const TenonCall *call, int rank, int64_t *dims)
{
    const Form *form = call->op->data;
    const TenonTensor *sizes = tenon_input(call, SIZES);
    IntList axes;
    uint32_t mask;

    TENON_TRY(int_list_read(call, AXES, NULL, &axes));
    TENON_TRY(axes_resolve(call, &axes, rank, &mask));
    for (int i = 0; i < axes.n; i++) {
        int64_t *dim = &dims[axes.at[i]],
                size = sizes && sizes->data ? tensor_int_at(sizes, i) : -1;
        bool is_half = form->is_real && i == axes.n - 1;

        if (size < -1 || size == 0)
            return tenon_fail(call, TENON_INVALID_DATA,
                              "signal_size[%d] must be positive or -1, but is %" PRId64, i, size);
        if (sizes && !sizes->data)
            *dim = TENON_UNKNOWN;
        else if (size > 0)
            *dim = size;
        else if (is_half && form->is_inverse && *dim != 0)
            *dim = *dim < 0 || *dim > INT64_MAX / 2 ? TENON_UNKNOWN : 2 * (*dim - 1);
        if (is_half && !form->is_inverse && *dim != 0)
            *dim = *dim < 0 ? TENON_UNKNOWN : *dim / 2 + 1;
    }
    return TENON_OK;
}

static TenonStatus fourier_infer(TenonCall *call)
{
    const Form *form = call->op->data;
    const TenonTensor *x = call->inputs[DATA];
    int64_t dims[TENON_MAX_RANK + 1], n_axes = count_axes(call);
    int rank = x->rank - !takes_reals(form);

    TENON_TRY(require_shape(call, AXES, "axes", 1, &n_axes));
    TENON_TRY(require_shape(call, SIZES, "signal_size", 1, &n_axes));
    if (x->rank < 0)
        return TENON_OK;
    if (!takes_reals(form) && (rank < 1 || !dims_agree(x->dims[rank], 2)))
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "data is %s, but needs a signal axis and a last axis of 2",
                          tenon_describe(call, x));
    if (n_axes > rank)
        return tenon_fail(call, TENON_SHAPE_MISMATCH, "%s has no %" PRId64 " axes to transform",
                          tenon_describe(call, x), n_axes);
    for (int axis = 0; axis < rank; axis++)
        dims[axis] = call->inputs[AXES]->data ? x->dims[axis] : TENON_UNKNOWN;
    if (call->inputs[AXES]->data)
        TENON_TRY(dims_transform(call, rank, dims));
    dims[rank] = 2;
    return tenon_set_shape(call, 0, rank + !(form->is_real && form->is_inverse), dims);
}

/* Entry @index of the list that is input @input, as a vector of one int64. */
static TenonOperand *list_entry(const TenonCall *call, TenonGraph *patch, size_t input,
                                int64_t index)
{
    return APPLY(patch, "Gather", lower_cast(patch, call->node->inputs[input], TENON_I64),
                 INTS(patch, index));
}

/* The dft_length for listed axis @index, which is @axis of @x. NULL for the default. */
static TenonOperand *length_of(const TenonCall *call, TenonGraph *patch, int64_t index,
                               TenonOperand *x, TenonOperand *axis, bool doubles)
{
    const TenonTensor *sizes = tenon_input(call, SIZES);

    if (!sizes)
        return NULL;
    if (sizes->data && (size_t)index < sizes->n_elements) {
        int64_t size = tensor_int_at(sizes, index);

        return size == -1 ? NULL : INTS(patch, size);
    }

    TenonOperand *size = list_entry(call, patch, SIZES, index);
    TenonOperand *usual = APPLY(patch, "Gather", APPLY(patch, "Shape", x), axis);

    if (doubles)
        usual = APPLY(patch, "Mul", APPLY(patch, "Sub", usual, INTS(patch, 1)), INTS(patch, 2));
    return APPLY(patch, "Where", APPLY(patch, "Equal", size, INTS(patch, -1)), usual, size);
}

static TenonOperand *axis_transform(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                    int64_t index, bool is_half)
{
    const Form *form = call->op->data;
    TenonOperand *listed = list_entry(call, patch, AXES, index);
    TenonOperand *axis =
        APPLY(patch, "Add", listed, APPLY(patch, "Clip", listed, INTS(patch, -1), INTS(patch, 0)));
    TenonOperand *length = length_of(call, patch, index, x, axis, is_half && form->is_inverse);
    TenonOperand *y = APPLY(patch, "DFT", x, length, axis);

    tenon_node_set_int(y->producer, "inverse", form->is_inverse);
    tenon_node_set_int(y->producer, "onesided", is_half);
    return y;
}

static TenonStatus fourier_expand(TenonCall *call, TenonGraph *patch)
{
    const Form *form = call->op->data;
    int64_t n_axes = count_axes(call);
    TenonOperand *y = call->node->inputs[DATA];

    if (n_axes < 1 || n_axes > TENON_MAX_RANK)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "axes is %s, but needs a fixed length from 1 to %d",
                          tenon_describe(call, call->inputs[AXES]), TENON_MAX_RANK);
    /* Else each axis would round to the narrow type. */
    if (lower_widen(call, patch) == TENON_OK)
        return TENON_OK;
    if (takes_reals(form))
        y = axis_transform(call, patch, APPLY(patch, "Unsqueeze", y, INTS(patch, -1)), n_axes - 1,
                           true);
    for (int64_t i = 0; i < n_axes - form->is_real; i++)
        y = axis_transform(call, patch, y, i, false);
    if (form->is_real && form->is_inverse)
        y = APPLY(patch, "Squeeze", axis_transform(call, patch, y, n_axes - 1, true),
                  INTS(patch, -1));
    return lower_to(call, patch, y);
}

#define FOURIER_FIELDS                                                                             \
    .signature = "data: T, axes: int32|int64 value, signal_size?: int32|int64 value -> output: T", \
    .dtypes = TENON_FLOATS, .traits = TENON_PURE | TENON_PARTIAL_INPUTS, .infer = fourier_infer,   \
    .expand = fourier_expand

static const TenonOp dft = {OPENVINO_OP("DFT"), FOURIER_FIELDS, .data = &(const Form){0}};
static const TenonOp idft = {OPENVINO_OP("IDFT"), FOURIER_FIELDS,
                             .data = &(const Form){.is_inverse = true}};
static const TenonOp rdft = {OPENVINO_OP("RDFT"), FOURIER_FIELDS,
                             .data = &(const Form){.is_real = true}};
static const TenonOp irdft = {OPENVINO_OP("IRDFT"), FOURIER_FIELDS,
                              .data = &(const Form){.is_inverse = true, .is_real = true}};

const TenonOp *const openvino_fourier_ops[] = {&dft, &idft, &rdft, &irdft, NULL};
