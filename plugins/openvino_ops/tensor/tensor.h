/* What the files of this folder share: the layers that index, rearrange, pool and normalise. */
#pragma once

#include "common/lower.h"
#include "common/shape.h"
#include "openvino_ops/attributes.h"
#include "openvino_ops/families.h"

/* clang-format off */
#define FOR_EACH_TENSOR_FILE(X)                                                                    \
    X(convolution) X(division) X(interpolate) X(max_pool) X(normalize) X(pad) X(patches)           \
    X(pattern) X(ranking) X(rearrange) X(regions) X(rounding) X(scatter_elements) X(slices)        \
    X(strided_slice)
/* clang-format on */

#define DECLARE_TENSOR_OPS(name) extern const TenonOp *const tensor_##name##_ops[];
FOR_EACH_TENSOR_FILE(DECLARE_TENSOR_OPS)
extern const TenonRule *const tensor_rules[];

/* In `expand`: input @index as a tensor of @dtype, or NULL if the node leaves it out. */
static inline TenonOperand *input_as(const TenonCall *call, TenonGraph *patch, size_t index,
                                     TenonDType dtype)
{
    TenonOperand *x = tenon_node_input(call->node, index);

    return x && x->type->dtype != dtype ? lower_cast(patch, x, dtype) : x;
}

/* In `expand`: input @index as indices that the standard operators take. */
static inline TenonOperand *input_as_indices(const TenonCall *call, TenonGraph *patch, size_t index)
{
    return input_as(call, patch, index,
                    call->inputs[index]->dtype == TENON_I32 ? TENON_I32 : TENON_I64);
}

/* In `expand`: replaces output @index by @result, whose type is @dtype, cast to the output's. */
static inline void output_from(const TenonCall *call, TenonGraph *patch, size_t index,
                               TenonOperand *result, TenonDType dtype)
{
    const TenonTensor *y = tenon_output(call, index);

    if (y)
        lower_output(call, patch, index,
                     y->dtype == dtype ? result : lower_cast(patch, result, y->dtype));
}

/* In `expand`: whether anything reads output @index. */
static inline bool output_is_read(const TenonCall *call, size_t index)
{
    return tenon_output(call, index) && call->node->outputs[index]->n_users > 0;
}

/* The number of elements of input @index, or TENON_UNKNOWN. */
static inline int64_t input_count(const TenonCall *call, size_t index)
{
    const TenonTensor *x = call->inputs[index];

    return x->rank < 0 ? TENON_UNKNOWN : dims_product(x->dims, 0, x->rank);
}

/* Resolves the axis of input 0 that the readable input @index holds. */
TENON_MUST_USE static inline TenonStatus axis_input_read(const TenonCall *call, size_t index,
                                                         int *out_axis)
{
    TENON_TRY(require_scalar(call, index, "axis"));
    return axis_resolve(call, tensor_int_at(call->inputs[index], 0), call->inputs[0]->rank,
                        out_axis);
}

/* Fails with UNSUPPORTED_OPERATOR unless @what @is_known on load. */
TENON_MUST_USE static inline TenonStatus require_known(const TenonCall *call, bool is_known,
                                                       const char *what)
{
    if (!is_known)
        return tenon_fail(call, TENON_UNSUPPORTED_OPERATOR,
                          "%s must be known when the model is loaded", what);
    return TENON_OK;
}
