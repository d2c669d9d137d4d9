/* ScatterElementsUpdate, as one or more of the standard ScatterElements. */
#include "common/convert.h"
#include "common/strided.h"
#include "openvino_ops/tensor/tensor.h"

enum { DATA, INDICES, UPDATES, AXIS };

/* tenon::FlatIndices serves an axis that only the run gives: it turns the indices into a list of
 * places in the flattened data. */
static TenonStatus flat_indices_infer(TenonCall *call)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];

    TENON_TRY(require_rank(call, INDICES, "indices", data->rank));
    TENON_TRY(require_shape(call, UPDATES, "updates", (size_t)indices->rank, indices->dims));
    return tenon_set_shape(call, 0, LIST(int64_t, input_length(call, INDICES)));
}

static TenonStatus flat_indices_run(TenonCall *call)
{
    const TenonTensor *data = call->inputs[DATA], *indices = call->inputs[INDICES];
    int64_t *places = call->outputs[0]->data, strides[TENON_MAX_RANK];
    int indexed;

    TENON_TRY(axis_input_read(call, AXIS, &indexed));
    strides_of_dims(data->rank, data->dims, strides);
    for (size_t i = 0; i < indices->n_elements; i++) {
        int64_t rest = (int64_t)i;

        places[i] = 0;
        for (int axis = data->rank - 1; axis >= 0; axis--) {
            int64_t n = data->dims[axis];
            int64_t index =
                axis == indexed ? tensor_int_at(indices, i) : rest % indices->dims[axis];

            if (index < -n || index >= n)
                return tenon_fail(call, TENON_INVALID_DATA,
                                  "index %" PRId64 " is out of range for axis %d of %s", index,
                                  axis, tenon_describe(call, data));
            places[i] += (index < 0 ? index + n : index) * strides[axis];
            rest /= indices->dims[axis];
        }
    }
    return TENON_OK;
}

static const TenonOp flat_indices = {
    TENON_OP_INIT,
    .domain = "tenon",
    .name = "FlatIndices",
    .signature =
        "data: T shape, indices: integers, updates: T shape, axis: integers -> places: int64",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = flat_indices_infer,
    .run = flat_indices_run,
};

/* In the order of the attribute. */
typedef enum { NONE, COPY, SUM, PRODUCT, MINIMUM, MAXIMUM, MEAN } Reduction;

typedef struct {
    TenonGraph *patch;
    TenonOperand *indices;
    int64_t axis;
} Places;

static TenonOperand *scatter(const Places *places, Reduction reduction, TenonOperand *data,
                             TenonOperand *updates)
{
    static const char *const names[] = {"none", "none", "add", "mul", "min", "max", "add"};
    TenonOperand *y = APPLY(places->patch, "ScatterElements", data, places->indices, updates);

    tenon_node_set_int(y->producer, "axis", places->axis);
    tenon_node_set_string(y->producer, "reduction", names[reduction]);
    return y;
}

static TenonOperand *filled_like(TenonGraph *patch, TenonOperand *x, TenonDType dtype, double value)
{
    return APPLY(patch, "Expand", lower_scalar(patch, dtype, value), APPLY(patch, "Shape", x));
}

/* @data and @updates have the type @dtype. */
static TenonOperand *reduce(const TenonCall *call, const Places *places, TenonDType dtype,
                            TenonOperand *data, TenonOperand *updates)
{
    TenonGraph *patch = places->patch;
    Reduction reduction = (Reduction)tenon_attr(call, "reduction")->i;
    bool counts_data = reduction <= COPY || tenon_attr(call, "use_init_val")->i;

    /* Of an extreme, any one of the updates will do as the first value. */
    if (!counts_data)
        data = scatter(places, NONE, data,
                       reduction == MINIMUM || reduction == MAXIMUM
                           ? updates
                           : filled_like(patch, updates, dtype, reduction == PRODUCT));

    TenonOperand *y = scatter(places, reduction, data, updates);

    if (reduction != MEAN)
        return y;

    TenonOperand *counts = scatter(places, SUM, filled_like(patch, data, dtype, counts_data),
                                   filled_like(patch, updates, dtype, 1));

    return APPLY(patch, dtype == TENON_I64 ? "tenon::FloorDivide" : "Div", y,
                 APPLY(patch, "Max", counts, lower_scalar(patch, dtype, 1)));
}

/* The type in which a mean's sums and counts do not overflow. */
static TenonDType mean_dtype(TenonDType dtype)
{
    if (dtype_is_integral(dtype))
        return dtype == TENON_U64 ? TENON_U64 : TENON_I64;
    return dtype == TENON_F64 ? TENON_F64 : TENON_F32;
}

static TenonStatus scatter_elements_expand(TenonCall *call, TenonGraph *patch)
{
    TenonDType dtype = call->inputs[DATA]->dtype;

    TENON_TRY(require_scalar(call, AXIS, "axis"));
    if (tenon_attr(call, "reduction")->i == MEAN) {
        if (!tenon_dtype_in(dtype, TENON_NUMBERS))
            return tenon_fail(call, TENON_UNSUPPORTED_TYPE, "elements of type %s have no mean",
                              tenon_dtype_name(dtype));
        dtype = mean_dtype(dtype);
    }

    TenonOperand *data = input_as(call, patch, DATA, dtype), *y;
    TenonOperand *updates = input_as(call, patch, UPDATES, dtype);

    if (tenon_input_is_constant(call, AXIS)) {
        Places places = {patch, input_as_indices(call, patch, INDICES),
                         tensor_int_at(call->inputs[AXIS], 0)};

        y = reduce(call, &places, dtype, data, updates);
    } else {
        Places places = {
            patch, lower_apply(patch, "tenon::FlatIndices", call->n_inputs, call->node->inputs)};

        y = reduce(call, &places, dtype, APPLY(patch, "Reshape", data, INTS(patch, -1)),
                   APPLY(patch, "Reshape", updates, INTS(patch, -1)));
        y = lower_reshape(patch, y, APPLY(patch, "Shape", data));
    }
    output_from(call, patch, 0, y, dtype);
    return TENON_OK;
}

/* The mean of integers rounds down. */
static const TenonOp scatter_elements_update = {
    OPENVINO_OP("ScatterElementsUpdate"),
    .since = 3,
    .signature = "data: T, indices: integers, updates: T, axis: integers -> output: T",
    .attributes = "reduction: none|copy|sum|prod|min|max|mean = none, use_init_val: int = 1",
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = tenon_infer_like_input,
    .expand = scatter_elements_expand,
};

const TenonOp *const tensor_scatter_elements_ops[] = {&scatter_elements_update, &flat_indices,
                                                      NULL};
