/* One scale and zero point for a tensor of bytes: how rules find them in the graph, hand them to an
 * operator as attributes, and how the operator reads those. */
#pragma once

#include "std_ops/integer/integer.h"
#include "std_ops/integer/kernels.h"

typedef struct {
    TenonDType dtype;
    float scale;
    int32_t zero;
} Quantization;

/* Declines unless @node, which may be NULL, is an @opcode, QuantizeLinear or DequantizeLinear,
 * between float32 and bytes, with one constant zero point and one positive, normal scale. */
TENON_MUST_USE TenonStatus quantization_of(const TenonNode *node, const char *opcode,
                                           Quantization *out_quantization);

/* Whether @node, which may be NULL, is such an @opcode with one scale, constant or not. */
bool quantization_is_per_tensor(const TenonNode *node, const char *opcode);

/* Whether @node, which may be NULL, dequantises bytes by one float32 scale, as a product needs. */
bool dequantizes_bytes(const TenonNode *node);

/* The axis along which the scales of a dequantisation lie, or -1 if it has only one. */
int64_t scale_axis(const TenonNode *node);

/* For an operator that yields bytes. Without bounds, those of the type hold. */
#define CODES_ATTRIBUTES "to: int, zero: int = 0, low?: int, high?: int"

/* Has @node yield the codes of @quantization, whose scale is the caller's to divide by. */
void codes_set(TenonNode *node, Quantization quantization);

/* An `infer_types` that gives output 0 the type that `to` names, and checks the other three. */
TenonStatus codes_infer_types(TenonCall *call);

/* What a node with CODES_ATTRIBUTES may yield. */
CodeRange codes_read(const TenonNode *node);

static inline uint8_t flip_to_unsigned(TenonDType dtype)
{
    return dtype == TENON_I8 ? SIGN_FLIP : 0;
}

/* The meaning of bytes of @dtype that have this zero point and scale. */
static inline ByteMeaning byte_meaning(TenonDType dtype, int64_t zero, float scale)
{
    uint8_t flip = flip_to_unsigned(dtype);

    return (ByteMeaning){flip, (uint8_t)((uint8_t)zero ^ flip), scale};
}
