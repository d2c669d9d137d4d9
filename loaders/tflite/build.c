/* What lowerings build with: an operator's inputs and outputs, and shorthand for nodes. */
#include "common/convert.h"
#include "common/perm.h"
#include "operator.h"

TenonOperand *raw(const Op *op, size_t index)
{
    return index < op->n_inputs ? op->operands[index] : NULL;
}

TenonOperand *real(const Op *op, size_t index)
{
    TenonOperand *x = raw(op, index);

    return x && tensor_is_quantized(op->inputs[index])
               ? tensor_dequantize(op->graph, op->inputs[index], x)
               : x;
}

TenonOperand *weights(const Op *op, size_t index)
{
    if (!raw(op, index) || op->inputs[index]->scales.n == 0)
        return real(op, index);

    Tensor bytes = *op->inputs[index];
    bool is_hybrid = op->n_outputs > 0 && op->outputs[0]->dtype == TENON_F32;

    /* Old hybrid operators have int8 weights under the name of uint8. The integer kernels take no
     * codes under 8 bits. */
    if (is_hybrid ? bytes.dtype != TENON_U8 : !tenon_dtype_in(bytes.dtype, SUB_BYTE_INTEGERS))
        return real(op, index);
    bytes.dtype = TENON_I8;
    bytes.zero_points.n = is_hybrid ? 0 : bytes.zero_points.n;
    return tensor_dequantize(op->graph, &bytes, cast(op, raw(op, index), TENON_I8));
}

/* An integer bias is added to the sums of codes, whatever scale the file gives it. */
TenonOperand *bias(const Op *op, size_t index, size_t data, size_t filter)
{
    TenonOperand *b = raw(op, index);

    if (!b || (b->is_constant && b->type->n_elements == 0))
        return NULL;
    if (!tenon_dtype_in(op->inputs[index]->dtype, TENON_INTEGERS) ||
        !tensor_is_quantized(op->inputs[data]))
        return real(op, index);
    return NODE("Mul", cast(op, b, TENON_F32),
                NODE("Mul", tensor_scale(op->graph, op->inputs[data]),
                     tensor_scale(op->graph, op->inputs[filter])));
}

bool constant_list(const Op *op, size_t index, IntList *out_list)
{
    TenonOperand *x = raw(op, index);
    const TenonValue *value;

    *out_list = (IntList){0};
    if (!x || !x->is_constant || !tenon_dtype_in(x->type->dtype, TENON_INTEGERS) ||
        x->type->n_elements > N_ITEMS(out_list->at) || tenon_operand_value(x, &value) != TENON_OK)
        return false;
    out_list->n = (int)value->n_elements;
    out_list->is_given = true;
    convert_to_integers(value->dtype, value->data, 0, value->n_elements, out_list->at);
    return true;
}

TenonOperand *longs(const Op *op, size_t index)
{
    return op->inputs[index]->dtype == TENON_I64 ? raw(op, index)
                                                 : cast(op, raw(op, index), TENON_I64);
}

TenonOperand *list(const Op *op, size_t index)
{
    IntList known;

    if (constant_list(op, index, &known))
        return lower_ints(op->graph, (size_t)known.n, known.at);
    if (op->inputs[index]->rank == 1)
        return longs(op, index);
    return NODE("Reshape", longs(op, index), VECTOR(-1));
}

TenonDType real_dtype(const Tensor *tensor)
{
    return tensor_is_quantized(tensor) ? TENON_F32 : tensor->dtype;
}

TenonStatus rank_of(const Op *op, size_t index, int *out_rank)
{
    *out_rank = op->inputs[index]->rank;
    if (*out_rank < 0)
        return op_fail(op, TENON_SHAPE_NOT_INFERABLE, "the file gives no rank for input %zu, '%s'",
                       index, op->inputs[index]->name);
    return TENON_OK;
}

TenonStatus require_input_rank(const Op *op, size_t index, int rank)
{
    if (op->inputs[index]->rank != rank)
        return op_fail(op, TENON_SHAPE_MISMATCH, "input %zu, '%s', must have %d axes, but has %d",
                       index, op->inputs[index]->name, rank, MAX(op->inputs[index]->rank, 0));
    return TENON_OK;
}

TenonStatus resolve_axis(const Op *op, int64_t axis, int rank, int *out_axis)
{
    if (axis < -rank || axis >= rank)
        return op_fail(op, TENON_INVALID_ATTRIBUTE, "there is no axis %" PRId64 " among %d", axis,
                       rank);
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return TENON_OK;
}

static TenonOperand *encode(const Op *op, size_t index, TenonOperand *y)
{
    const Tensor *output = op->outputs[index];

    return tensor_is_quantized(output) ? tensor_quantize(op->graph, output, "QuantizeLinear", y)
                                       : y;
}

TenonStatus activate(const Op *op, TenonOperand **y)
{
    int64_t activation = option(op, "fused_activation_function")->i;
    TenonDType dtype = real_dtype(op->outputs[0]);

    if (activation == ACT_RELU || activation == ACT_TANH)
        *y = NODE(activation == ACT_RELU ? "Relu" : "Tanh", *y);
    else if (activation == ACT_RELU_N1_TO_1)
        *y = NODE("Clip", *y, scalar(op, dtype, -1), scalar(op, dtype, 1));
    else if (activation == ACT_RELU6)
        *y = NODE("Clip", *y, scalar(op, dtype, 0), scalar(op, dtype, 6));
    else if (activation != ACT_NONE)
        return op_fail(op, TENON_INVALID_ATTRIBUTE,
                       "the fused activation %" PRId64 " is not supported", activation);
    *y = encode(op, 0, *y);
    return TENON_OK;
}

TenonStatus put_raw(const Op *op, size_t index, TenonOperand *y)
{
    scope_write(op->scope, op->outputs[index], y);
    return TENON_OK;
}

TenonStatus put_real(const Op *op, size_t index, TenonOperand *y)
{
    return put_raw(op, index, encode(op, index, y));
}

TenonStatus put_activated(const Op *op, TenonOperand *y)
{
    TENON_TRY(activate(op, &y));
    return put_raw(op, 0, y);
}

TenonOperand *scalar(const Op *op, TenonDType dtype, double value)
{
    double bytes[2] = {0};
    TenonString empty = {""};
    TenonValue constant = {TENON_VALUE_INIT, .dtype = dtype, .data = bytes};

    /* A string is empty and a complex number is 0. */
    if (dtype == TENON_STRING)
        constant.data = &empty;
    if (tenon_dtype_in(dtype, CONVERTIBLE_DTYPES))
        element_write(dtype, bytes, 0, value);
    return tenon_graph_add_constant(op->graph, NULL, &constant);
}

TenonOperand *zero_of(const Op *op, const Tensor *tensor)
{
    return tensor_is_quantized(tensor) ? tensor_zero_point(op->graph, tensor)
                                       : scalar(op, tensor->dtype, 0);
}

TenonOperand *cast(const Op *op, TenonOperand *x, TenonDType dtype)
{
    return lower_cast(op->graph, x, dtype);
}

TenonOperand *dims(const Op *op, TenonOperand *x, int64_t begin, int64_t end)
{
    return lower_dims(op->graph, x, begin, end);
}

TenonOperand *channels_first(const Op *op, TenonOperand *x, int rank)
{
    return perm_apply(op->graph, x, perm_to_channels_first(rank));
}

TenonOperand *channels_last(const Op *op, TenonOperand *x, int rank)
{
    return perm_apply(op->graph, x, perm_to_channels_last(rank));
}

TenonOperand *with_int(TenonOperand *y, const char *name, int64_t value)
{
    tenon_node_set_int(y->producer, name, value);
    return y;
}

TenonOperand *with_float(TenonOperand *y, const char *name, float value)
{
    tenon_node_set_float(y->producer, name, value);
    return y;
}

TenonOperand *with_string(TenonOperand *y, const char *name, const char *value)
{
    tenon_node_set_string(y->producer, name, value);
    return y;
}

TenonNode *add_node(const Op *op, const char *opcode, size_t n_inputs, TenonOperand *const *inputs,
                    size_t n_outputs)
{
    return tenon_graph_add_node(op->graph, opcode, TENON_NEWEST_OPSET, NULL, n_inputs, inputs,
                                n_outputs, NULL);
}
