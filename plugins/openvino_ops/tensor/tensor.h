/* What the files of this folder share: the layers that index, rearrange, pool and normalise. */
#pragma once

#include "openvino_ops/attributes.h"
#include "openvino_ops/families.h"
#include "openvino_ops/lowering.h"

/* clang-format off */
#define FOR_EACH_TENSOR_FILE(X)                                                                    \
    X(convolution) X(division) X(interpolate) X(max_pool) X(normalize) X(pad) X(patches)           \
    X(pattern) X(ranking) X(rearrange) X(regions) X(rounding) X(scatter_elements) X(slices)        \
    X(strided_slice)
/* clang-format on */

#define DECLARE_TENSOR_OPS(name) extern const TenonOp *const tensor_##name##_ops[];
FOR_EACH_TENSOR_FILE(DECLARE_TENSOR_OPS)
extern const TenonRule *const tensor_rules[];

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
