/* What the files of contrib_ops share: ONNX Runtime's own operators, lowered to standard ones. */
#pragma once

#include "common/dtypes.h"
#include "common/lower.h"

/* Starts the descriptor of an operator in ONNX Runtime's domain that works on floats. */
#define CONTRIB_OP(op_name)                                                                        \
    TENON_OP_INIT, .domain = "com.microsoft", .name = (op_name), .dtypes = TENON_FLOATS,           \
                   .traits = TENON_PURE

extern const TenonOp *const contrib_activation_ops[], *const contrib_attention_ops[],
                                                          *const contrib_fused_ops[];
extern const TenonOp *const contrib_grouped_ops[], *const contrib_normalization_ops[],
                                                       *const contrib_padding_ops[];
extern const TenonOp *const contrib_quantized_ops[], *const contrib_block_ops[];

/* Whether @x is one for lower_widen(), so that the steps of a lowering do not each round. */
static inline bool contrib_is_narrow(const TenonTensor *x)
{
    return tenon_dtype_in(x->dtype, NARROW_FLOATS);
}

/* @x plus the node's input @index, or @x alone if the node leaves that out. */
TenonOperand *contrib_add_input(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                size_t index);

/* Cuts @x along @axis into parts of the three @sizes, or into equal ones if that is NULL. */
TenonOperand *const *contrib_split_in_three(TenonGraph *patch, TenonOperand *x, int64_t axis,
                                            TenonOperand *sizes);

/* The int64 vector 0, 1, ... with an element for each place along @axis of @x. */
TenonOperand *contrib_count_along(TenonGraph *patch, TenonOperand *x, int64_t axis);

/* Fails with UNSUPPORTED_OPERATOR, naming the @mode, if it @is_used. */
TENON_MUST_USE TenonStatus contrib_refuse(const TenonCall *call, bool is_used, const char *mode);
