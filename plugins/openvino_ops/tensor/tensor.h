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
