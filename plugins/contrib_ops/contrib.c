/* What the files of contrib_ops share. */
#include "contrib_ops/contrib.h"

TenonOperand *contrib_add_input(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                size_t index)
{
    TenonOperand *addend = tenon_node_input(call->node, index);

    return addend ? APPLY(patch, "Add", x, addend) : x;
}

TenonOperand *const *contrib_split_in_three(TenonGraph *patch, TenonOperand *x, int64_t axis,
                                            TenonOperand *sizes)
{
    /* Split would make the last part shorter where 3 does not divide the dim; this fails there. */
    if (!sizes)
        sizes = APPLY(patch, "Div", lower_dim(patch, x, axis), INTS(patch, 3, 3, 3));
    return lower_split(patch, x, axis, 3, sizes);
}

TenonOperand *contrib_count_along(TenonGraph *patch, TenonOperand *x, int64_t axis)
{
    return APPLY(patch, "Range", lower_scalar(patch, TENON_I64, 0),
                 APPLY(patch, "Squeeze", lower_dim(patch, x, axis)),
                 lower_scalar(patch, TENON_I64, 1));
}

TenonStatus contrib_refuse(const TenonCall *call, bool is_used, const char *mode)
{
    if (is_used)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR, "%s is not supported", mode);
    return TENON_OK;
}
