/* Shorthand for `expand` and rewrite rules, which build standard operators in a patch. */
#include "common/lower.h"

#include "common/dtypes.h"

TenonOperand *lower_apply(TenonGraph *patch, const char *opcode, size_t n_inputs,
                          TenonOperand *const *inputs)
{
    return tenon_graph_add_node(patch, opcode, TENON_NEWEST_OPSET, NULL, n_inputs, inputs, 1, NULL)
        ->outputs[0];
}

TenonOperand *lower_ints(TenonGraph *patch, size_t n_values, const int64_t *values)
{
    int64_t length = (int64_t)n_values;
    TenonValue vector = {TENON_VALUE_INIT, .dtype = TENON_I64, .rank = 1, .dims = &length,
                         .data = (void *)values};

    return tenon_graph_add_constant(patch, NULL, &vector);
}

TenonOperand *lower_scalar(TenonGraph *patch, TenonDType dtype, double value)
{
    TenonValue scalar = {TENON_VALUE_INIT, .dtype = TENON_F64, .data = &value};
    TenonOperand *exact = tenon_graph_add_constant(patch, NULL, &scalar);

    return dtype == TENON_F64 ? exact : lower_cast(patch, exact, dtype);
}

TenonOperand *lower_cast(TenonGraph *patch, TenonOperand *x, TenonDType dtype)
{
    TenonOperand *y = APPLY(patch, "Cast", x);

    tenon_node_set_int(y->producer, "to", dtype);
    return y;
}

TenonOperand *lower_transpose(TenonGraph *patch, TenonOperand *x, size_t rank, const int64_t *perm)
{
    TenonOperand *y = APPLY(patch, "Transpose", x);

    tenon_node_set_ints(y->producer, "perm", rank, perm);
    return y;
}

TenonOperand *lower_dims(TenonGraph *patch, TenonOperand *x, int64_t begin, int64_t end)
{
    TenonOperand *dims = APPLY(patch, "Shape", x);

    tenon_node_set_int(dims->producer, "start", begin);
    tenon_node_set_int(dims->producer, "end", end);
    return dims;
}

TenonOperand *lower_dim(TenonGraph *patch, TenonOperand *x, int64_t axis)
{
    TenonOperand *dim = APPLY(patch, "Shape", x);

    tenon_node_set_int(dim->producer, "start", axis);
    if (axis != -1)
        tenon_node_set_int(dim->producer, "end", axis + 1);
    return dim;
}

TenonOperand *lower_concat(TenonGraph *patch, int64_t axis, size_t n_parts,
                           TenonOperand *const *parts)
{
    TenonOperand *whole = lower_apply(patch, "Concat", n_parts, parts);

    tenon_node_set_int(whole->producer, "axis", axis);
    return whole;
}

TenonOperand *const *lower_split(TenonGraph *patch, TenonOperand *x, int64_t axis, size_t n_parts,
                                 TenonOperand *sizes)
{
    TenonNode *split = tenon_graph_add_node(patch, "Split", TENON_NEWEST_OPSET, NULL, sizes ? 2 : 1,
                                            (TenonOperand *[]){x, sizes}, n_parts, NULL);

    tenon_node_set_int(split, "axis", axis);
    if (!sizes)
        tenon_node_set_int(split, "num_outputs", (int64_t)n_parts);
    return split->outputs;
}

TenonOperand *lower_gather(TenonGraph *patch, TenonOperand *x, TenonOperand *indices, int64_t axis)
{
    TenonOperand *y = APPLY(patch, "Gather", x, indices);

    tenon_node_set_int(y->producer, "axis", axis);
    return y;
}

TenonOperand *lower_reshape(TenonGraph *patch, TenonOperand *x, TenonOperand *shape)
{
    TenonOperand *y = APPLY(patch, "Reshape", x, shape);

    tenon_node_set_int(y->producer, "allowzero", 1);
    return y;
}

TenonOperand *lower_as_scalar(TenonGraph *patch, TenonOperand *x)
{
    return APPLY(patch, "Reshape", x, lower_ints(patch, 0, NULL));
}

TenonOperand *lower_count_to(TenonGraph *patch, TenonOperand *end)
{
    return APPLY(patch, "Range", lower_scalar(patch, TENON_I64, 0), lower_as_scalar(patch, end),
                 lower_scalar(patch, TENON_I64, 1));
}

void node_copy_attrs(TenonNode *to, const TenonNode *from)
{
    for (size_t i = 0; i < from->n_attrs; i++)
        tenon_node_set_attr(to, from->attrs[i]->name, from->attrs[i]);
}

TenonOperand *input_as(const TenonCall *call, TenonGraph *patch, size_t index, TenonDType dtype)
{
    TenonOperand *x = tenon_node_input(call->node, index);

    return x && x->type->dtype != dtype ? lower_cast(patch, x, dtype) : x;
}

void lower_output(const TenonCall *call, TenonGraph *patch, size_t index, TenonOperand *result)
{
    if (tenon_output(call, index))
        tenon_graph_replace(patch, call->node->outputs[index], result);
}

void output_from(const TenonCall *call, TenonGraph *patch, size_t index, TenonOperand *result,
                 TenonDType dtype)
{
    const TenonTensor *y = tenon_output(call, index);

    if (y)
        lower_output(call, patch, index,
                     y->dtype == dtype ? result : lower_cast(patch, result, y->dtype));
}

TenonStatus lower_to(const TenonCall *call, TenonGraph *patch, TenonOperand *y)
{
    lower_output(call, patch, 0, y);
    return TENON_OK;
}

TenonStatus lower_to_each(const TenonCall *call, TenonGraph *patch, TenonOperand *const *results)
{
    for (size_t i = 0; i < call->n_outputs; i++)
        lower_output(call, patch, i, results[i]);
    return TENON_OK;
}

static bool is_tensor_of(const TenonValue *value, uint64_t dtypes)
{
    return value && value->kind == TENON_TENSOR && tenon_dtype_in(value->dtype, dtypes);
}

TenonStatus lower_retyped(TenonCall *call, TenonGraph *patch, uint64_t narrow, TenonDType wide)
{
    TenonNode *copy = NULL;

    for (size_t i = 0; i < call->n_inputs; i++) {
        if (!is_tensor_of(call->inputs[i], narrow))
            continue;
        if (!copy)
            copy = tenon_graph_copy_node(patch, call->node);
        tenon_node_set_input(copy, i, lower_cast(patch, copy->inputs[i], wide));
    }
    if (!copy)
        return TENON_DECLINED;

    for (size_t i = 0; i < call->n_outputs; i++) {
        TenonOperand *result = copy->outputs[i];

        if (is_tensor_of(call->outputs[i], narrow))
            result = lower_cast(patch, result, call->outputs[i]->dtype);
        lower_output(call, patch, i, result);
    }
    return TENON_OK;
}

TenonStatus lower_widen(TenonCall *call, TenonGraph *patch)
{
    return lower_retyped(call, patch, NARROW_FLOATS, TENON_F32);
}

TenonStatus lower_unpack(TenonCall *call, TenonGraph *patch)
{
    /* float16 holds every value of every type below 8 bits. */
    return lower_retyped(call, patch, SUB_BYTE_DTYPES, TENON_F16);
}
