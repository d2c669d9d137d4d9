/* The operators and rules of this folder, and the names by which they know each other. */
#pragma once

#include "std_ops/families.h"

#define FUSED_CONV PRIVATE_DOMAIN "::Conv"
#define FUSED_CONV_TRANSPOSE PRIVATE_DOMAIN "::ConvTranspose"
#define FUSED_MATMUL PRIVATE_DOMAIN "::MatMul"

/* The types that multiply in plain loops. */
#define PLAIN_MATMUL_DTYPES TENON_DTYPES(TENON_F64, TENON_I32, TENON_I64, TENON_U32, TENON_U64)

/* Whether @node is a float32 MatMul, in either form. */
bool is_float_matmul(const TenonNode *node);

/* Replaces @node by a copy of @product, in its private form, and returns that to be added to. */
TenonNode *product_absorb(const TenonNode *product, const TenonNode *node, TenonGraph *patch);

/* The weights of @node if it is a two-dimensional, pointwise FUSED_CONV with constant ones, and
 * neither gates nor rounds its input. Else NULL. */
const TenonValue *pointwise_weights(const TenonNode *node);

extern const TenonOp *const conv_ops[];
extern const TenonOp *const conv_fused_ops[];
extern const TenonOp *const gemm_ops[];
extern const TenonOp *const matmul_ops[];
extern const TenonRule *const bf16_rules[];
extern const TenonRule *const fuse_rules[];
extern const TenonRule *const prelude_rules[];
