/* What an `expand` needs to read a layer's inputs and to replace its outputs. */
#include "openvino_ops/lowering.h"

TenonOperand *input_as_list(const TenonCall *call, TenonGraph *patch, size_t index)
{
    TenonOperand *x = input_as(call, patch, index, TENON_I64);

    return x && call->inputs[index]->rank != 1 ? APPLY(patch, "Reshape", x, INTS(patch, -1)) : x;
}

TenonOperand *input_as_indices(const TenonCall *call, TenonGraph *patch, size_t index)
{
    const TenonTensor *x = tenon_input(call, index);

    return input_as(call, patch, index, x && x->dtype == TENON_I32 ? TENON_I32 : TENON_I64);
}

TenonStatus lower_to_floats(TenonCall *call, TenonGraph *patch)
{
    return lower_retyped(call, patch, TENON_FLOATS & ~TENON_DTYPES(TENON_F32), TENON_F32);
}

TenonStatus lower_to_doubles(TenonCall *call, TenonGraph *patch)
{
    return lower_retyped(call, patch, TENON_FLOATS & ~TENON_DTYPES(TENON_F64), TENON_F64);
}

TenonStatus require_known(const TenonCall *call, bool is_known, const char *what)
{
    if (!is_known)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "%s must be known when the model is loaded", what);
    return TENON_OK;
}

TenonStatus require_known_rank(const TenonCall *call, size_t index, const char *what)
{
    if (call->inputs[index]->rank < 0)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "the rank of %s (input %zu) must be known on load", what, index);
    return TENON_OK;
}

TenonStatus require_constant(const TenonCall *call, size_t index, const char *what)
{
    if (!tenon_input_is_constant(call, index))
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR, "%s (input %zu) must be a constant",
                          what, index);
    return TENON_OK;
}

TenonOperand *dim_of(TenonGraph *patch, TenonOperand *x, int64_t axis)
{
    const TenonTensor *type = x->type;
    int64_t at = axis < 0 ? axis + type->rank : axis;

    if (type->dtype && at >= 0 && at < type->rank && type->dims[at] >= 0)
        return INTS(patch, type->dims[at]);
    return lower_dim(patch, x, axis);
}
