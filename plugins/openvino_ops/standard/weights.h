/* Quantised weights, which the IR spells as a Convert of constant codes, a Subtract and a Multiply.
 *
 * Those would be folded into floats before their product is lowered. So the Convert holds the codes
 * behind a node that is not folded, and the product then looks back and takes them as
 * a DequantizeLinear, which std_ops keeps in integers. */
#pragma once

#include <tenon/plugin.h>

#include "common/convert.h"

#define CODE_DTYPES (BYTE_DTYPES | SUB_BYTE_INTEGERS)

/* The layers that take weights, for node_is_among(). */
#define PRODUCT_LAYERS                                                                             \
    "openvino::Convolution|openvino::GroupConvolution|openvino::ConvolutionBackpropData|"          \
    "openvino::GroupConvolutionBackpropData|openvino::MatMul"

/* In a quantised model, a zero point this near to an integer is one: ranges stored as float16 miss
 * by up to 0.07. */
#define ZERO_POINT_SLACK 0.1

/* The constant @codes, held if @result, which is made of them, goes only to products as their
 * weights. */
TenonOperand *weights_hold(TenonGraph *patch, TenonOperand *codes, const TenonOperand *result);

/* Whether @x goes only to products, not lowered yet, as their weights. */
bool is_weights(const TenonOperand *x);

/* Whether @x comes, by a few nodes, from quantised activations. */
bool comes_from_codes(const TenonOperand *x);

/* How a product wants its input 1. */
typedef struct {
    int rank;
    int64_t dims[TENON_MAX_RANK]; /* they have as many elements */
    bool has_channels_last;       /* else the product's output channels are axis 0 */
    bool takes_blocks;            /* it has kernels for float activations and coded weights */
    TenonOperand *factors;        /* optional: one for each output channel, to multiply by */
    bool is_transposed;           /* as for a ConvTranspose: the output channels are axis 1 */
} WeightsForm;

/* Input 1 as a DequantizeLinear in that @form, or NULL if it is not held or no kernel would gain.
 */
TenonOperand *weights_dequantized(const TenonCall *call, TenonGraph *patch,
                                  const WeightsForm *form);

/* Input 1, in a form that is folded even if it is held. */
TenonOperand *weights_released(const TenonCall *call, TenonGraph *patch);

/* The bytes and the optional zero point that the int32 @x was converted from or fits in, as
 * OpenVINO spells ONNX's MatMulInteger and ConvInteger; else false. */
bool bytes_behind(TenonGraph *patch, TenonOperand *x, TenonOperand **out_bytes,
                  TenonOperand **out_zero);

/* Input 1 as bytes with an optional zero point for each output channel, if it is an int32 matrix of
 * weights whose channels each fit in them; else false. */
bool matrix_as_bytes(TenonCall *call, TenonGraph *patch, bool has_channels_last,
                     TenonOperand **out_bytes, TenonOperand **out_zeros);
