/* MaxPool, as the standard one with its indices renumbered. */
#include "common/convert.h"
#include "common/rules.h"
#include "openvino_ops/tensor/tensor.h"

enum { VALUES, INDICES };

static TenonStatus max_pool_infer_types(TenonCall *call)
{
    return element_type_set(call, INDICES, "index_element_type");
}

static double list_at(const TenonNode *node, const char *name, size_t index, int64_t otherwise)
{
    return (double)attr_int_or(tenon_node_attr(node, name), index, otherwise);
}

/* Whether a window of the standard @pool over @x may hold nothing but padding. */
static bool may_miss_input(const TenonNode *pool, const TenonTensor *x)
{
    size_t n_axes = tenon_node_attr(pool, "kernel_shape")->n_values;
    bool may_miss = false;

    for (size_t i = 0; i < n_axes; i++) {
        double dilation = list_at(pool, "dilations", i, 1);
        double extent = (list_at(pool, "kernel_shape", i, 1) - 1) * dilation + 1;
        double least_length = (int)i + 2 < x->rank ? (double)MAX(x->dims[i + 2], 1) : 1;

        may_miss |= list_at(pool, "pads", i, 0) >= extent ||
                    list_at(pool, "pads", n_axes + i, 0) >= extent || dilation > least_length;
    }
    return may_miss;
}

/* The number of elements that axes @begin to @end of @x have. */
static TenonOperand *count_between(TenonGraph *patch, TenonOperand *x, int64_t begin, int64_t end)
{
    TenonOperand *count = APPLY(patch, "ReduceProd", lower_dims(patch, x, begin, end));

    tenon_node_set_int(count->producer, "keepdims", 0);
    return count;
}

/* The flat index of each channel's first pixel, in a shape that broadcasts over @n_axes. */
static TenonOperand *channel_starts(TenonGraph *patch, TenonOperand *x, int64_t n_axes)
{
    TenonOperand *channels =
        APPLY(patch, "Range", lower_scalar(patch, TENON_I64, 0), count_between(patch, x, 0, 2),
              lower_scalar(patch, TENON_I64, 1));
    TenonOperand *ones = APPLY(patch, "Expand", INTS(patch, 1), INTS(patch, n_axes));

    return lower_reshape(patch,
                         APPLY(patch, "Mul", channels, count_between(patch, x, 2, TENON_MAX_RANK)),
                         JOIN(patch, lower_dims(patch, x, 0, 2), ones));
}

/* The standard @indices count from axis 0, and are -1 where a window misses the input. */
static TenonStatus indices_renumber(TenonCall *call, TenonGraph *patch, TenonOperand *indices,
                                    bool may_miss)
{
    TenonOperand *x = call->node->inputs[0];
    int n_axes = (int)MIN(tenon_attr(call, "kernel")->n_values, TENON_MAX_RANK), axis;

    TENON_TRY(axis_resolve(call, tenon_attr(call, "axis")->i, n_axes + 2, &axis));
    if (may_miss)
        indices = APPLY(patch, "Max", indices, channel_starts(patch, x, n_axes));
    if (axis > 0)
        indices = APPLY(patch, "Mod", indices, count_between(patch, x, axis, TENON_MAX_RANK));
    output_from(call, patch, INDICES, indices, TENON_I64);
    return TENON_OK;
}

static TenonStatus max_pool_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *x = call->inputs[0];
    bool has_indices = node_output_is_read(call->node, INDICES);
    TenonNode *pool = tenon_graph_add_node(patch, "MaxPool", TENON_NEWEST_OPSET, NULL, 1,
                                           call->node->inputs, 1 + has_indices, NULL);

    TENON_TRY(window_attrs_copy(call, pool));

    bool may_miss = may_miss_input(pool, x);
    bool is_standard =
        !dtype_is_integral(x->dtype) || (tenon_dtype_size(x->dtype) == 1 && !may_miss);
    TenonDType dtype = is_standard ? x->dtype : TENON_F64;
    TenonOperand *y = pool->outputs[VALUES];
    double lowest, highest;

    tenon_node_set_input(pool, 0, input_as(call, patch, 0, dtype));
    convert_range(x->dtype, &lowest, &highest);
    if (may_miss)
        y = APPLY(patch, "Max", y, lower_scalar(patch, dtype, lowest));
    output_from(call, patch, VALUES, y, dtype);
    return has_indices ? indices_renumber(call, patch, pool->outputs[INDICES], may_miss) : TENON_OK;
}

/* A window of nothing but padding gives the type's lowest value, and its channel's first index. */
static const TenonOp max_pool = {
    OPENVINO_OP("MaxPool"),
    .signature = "data: T -> values: T, indices?: int32|int64",
    .attributes =
        IR_WINDOW_ATTRIBUTES ", kernel: ints, rounding_type: floor|ceil|ceil_torch = floor, "
                             "index_element_type: i32|i64 = i64, axis: int = 0",
    .dtypes = TENON_NUMBERS & ~TENON_DTYPES(TENON_I64, TENON_U64),
    .traits = TENON_PURE,
    .infer_types = max_pool_infer_types,
    .expand = max_pool_expand,
};

const TenonOp *const tensor_max_pool_ops[] = {&max_pool, NULL};
