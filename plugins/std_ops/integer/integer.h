/* The operators and rules of this folder, and the names by which others know them. */
#pragma once

#include "std_ops/families.h"

/* A convolution with channels last, and a product with one matrix. Both make
 *
 *     sum = product(x - x_zero, w - w_zero) + offset
 *
 * and, as the attribute `to` says, yield that as int32, or `sum * scale + bias` as float32, or that
 * rounded and added to `zero` as bytes from `low` to `high`. x_zero is one value; the inputs after
 * it are one value or one for each channel. w and w_zero are constants. */
#define INTEGER_CONV PRIVATE_DOMAIN "::IntegerConv"
#define INTEGER_MATMUL PRIVATE_DOMAIN "::IntegerMatMul"

/* Likewise, but w may vary and be a batch, as in MatMul. It has no offset and yields no int32. */
#define INTEGER_BATCH_MATMUL PRIVATE_DOMAIN "::IntegerBatchMatMul"

/* Makes a block of `strides` pixels of each one, and cuts `crops` off both ends of each axis, in
 * the order of a Conv's pads. Channels are last: those of x count groups, then the places in a
 * block, or phases, then the channels of a group. */
#define SPREAD_PHASES PRIVATE_DOMAIN "::SpreadPhases"

enum {
    PRODUCT_X,
    PRODUCT_W,
    PRODUCT_X_ZERO,
    PRODUCT_W_ZERO,
    PRODUCT_OFFSET,
    PRODUCT_SCALE,
    PRODUCT_BIAS
};

/* Whether the operators above take weights of this shape, once their channels are on that axis. */
bool integer_weights_fit(const TenonValue *w, bool is_conv, int channel_axis);

/* The channels that a convolution, or else a matrix product, makes with these, if the operators
 * above take them; otherwise 0. The zero points may be NULL. */
int64_t integer_product_channels(bool is_conv, const TenonOperand *w, const TenonOperand *x_zero,
                                 const TenonOperand *w_zero);

/* Whether @values, which may be NULL, is one value or a vector of @n_channels. */
bool integer_is_per_channel(const TenonOperand *values, int64_t n_channels);

/* Sums or multiplies two quantised tensors. */
#define INTEGER_ARITHMETIC PRIVATE_DOMAIN "::IntegerArithmetic"

#define INTEGER_AVERAGE_POOL PRIVATE_DOMAIN "::IntegerAveragePool"
#define INTEGER_GLOBAL_AVERAGE_POOL PRIVATE_DOMAIN "::IntegerGlobalAveragePool"

/* Replaces each byte by its entry in a table of 256. */
#define LOOKUP PRIVATE_DOMAIN "::Lookup"

/* The DequantizeLinear of a product's weights. It is not pure, so that no float copy of them is
 * made before the rules have seen them. */
#define DEQUANTIZE_WEIGHTS PRIVATE_DOMAIN "::DequantizeWeights"

extern const TenonOp *const integer_arithmetic_ops[];
extern const TenonOp *const integer_batched_ops[];
extern const TenonOp *const integer_lookup_ops[];
extern const TenonOp *const integer_phases_ops[];
extern const TenonOp *const integer_pool_ops[];
extern const TenonOp *const integer_product_ops[];

extern const TenonRule *const integer_arithmetic_rules[];
extern const TenonRule *const integer_lookup_rules[];
extern const TenonRule *const integer_pool_rules[];
extern const TenonRule *const integer_product_rules[];
extern const TenonRule *const integer_transposed_rules[];
extern const TenonRule *const integer_travel_rules[];
