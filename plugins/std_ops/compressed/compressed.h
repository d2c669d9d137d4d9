/* The operators and rules of this folder, and the names by which they know each other. */
#pragma once

#include "std_ops/families.h"

#define DEQUANTIZE_BLOCKS PRIVATE_DOMAIN "::DequantizeBlocks"
#define BLOCK_GATHER PRIVATE_DOMAIN "::BlockGather"
#define BLOCK_MATMUL PRIVATE_DOMAIN "::BlockMatMul"

/* Where each has its scale, which the zero point and the groups follow. */
enum { DEQUANTIZE_BLOCKS_SCALE = 1, BLOCK_GATHER_SCALE = 2, BLOCK_MATMUL_SCALE = 5 };

extern const TenonOp dequantize_blocks, dequantize_ggml, block_gather, block_matmul;
extern const TenonRule *const block_rules[], *const sparse_rules[];

/* The columns of the weights of @node, a BLOCK_MATMUL; negative while that is not known. */
int64_t block_matmul_n_columns(const TenonNode *node);

/* An `expand` for DequantizeLinear. It keeps constant weights from being folded to floats where
 * this folder's rules can hand them to their users as they are, and else declines. */
TenonStatus blocks_hold_linear(TenonCall *call, TenonGraph *patch);

/* Likewise for ggml::Dequantize. */
TenonStatus blocks_hold_ggml(TenonCall *call, TenonGraph *patch);
