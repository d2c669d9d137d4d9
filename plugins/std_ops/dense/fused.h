/* What the private Conv, ConvTranspose and MatMul share, and what rewrites fold into them:
 *
 *     y = activation(clamp(product(x, w * scale) + bias + residual))
 *
 * The product's last axis is its channels; scale and bias have one value for each. The residual
 * broadcasts as in Add. The activation is a chain of operators that have a `span`.
 *
 * A depthwise Conv may also take an expansion: a pointwise convolution, with all those steps but
 * the residual, that is applied to x first. A pointwise Conv may take a gate that multiplies x
 * first, with a factor for each image and channel. Instead of either, the attribute `bf16` has x
 * rounded to bfloat16 first, and promises that w needs no rounding. */
#pragma once

#include "common/broadcast.h"
#include "std_ops/dense/gemm.h"

enum { FUSED_X, FUSED_W, FUSED_BIAS, FUSED_SCALE, FUSED_RESIDUAL };
enum { EXPANSION_W = FUSED_RESIDUAL + 1, EXPANSION_BIAS, EXPANSION_SCALE, CONV_GATE };

#define FUSED_ATTRIBUTES "low?: float, high?: float, activation?: graph"

/* The data of input @index, or NULL if the node leaves it out. */
static inline const float *fused_input(const TenonCall *call, size_t index)
{
    return tenon_input(call, index) ? tenon_input(call, index)->data : NULL;
}

/* In `infer`: checks the other inputs against a product of @dims, and sets the output's shape. */
TENON_MUST_USE TenonStatus fused_infer(TenonCall *call, int rank, const int64_t *dims,
                                       int64_t n_channels);

/* In `create`: reads the clamp and the activation from the attributes whose names start so. */
TENON_MUST_USE TenonStatus fused_read_epilogue(TenonCall *call, const char *prefix,
                                               Epilogue *out_epilogue);

/* A `create`. It leaves call->state an Epilogue that has the clamp and the activation. */
TenonStatus fused_create(TenonCall *call);

typedef struct SparsePlan SparsePlan;

/* How to bring w and scale into the form that a kernel reads. */
typedef struct {
    const char *key;
    size_t length; /* in floats */
    TenonPackFill fill;
    const void *context;
    bool is_paired;           /* then the product gets x in dense pairs too: see gemm_can_pair() */
    const SparsePlan *sparse; /* from sparse_choose(), whose product then stands in for any other */
    TenonPackCheck check;
} Packing;

typedef struct {
    size_t n_channels;
    Packing packing;
    const void *pack;   /* NULL if w is no constant, */
    size_t pack_offset; /* and so is packed in scratch in each run */
    bool rounds;        /* x to bfloat16, */
    size_t x_offset;    /* in scratch */
    /* Where the residual or the product repeats, the product is made in scratch first. */
    bool broadcasts;
    size_t product_offset;
    Broadcast walk;
} FusedPlan;

/* In `prepare`, for a product of @dims. @packing's context must last as long as the plan. */
TENON_MUST_USE TenonStatus fused_prepare(TenonCall *call, int rank, const int64_t *dims,
                                         size_t n_channels, Packing packing, FusedPlan *out_plan);

/* What a kernel needs to make the product. */
typedef struct {
    const TenonCall *call;
    const float *x, *w;
    float *y;
    size_t x_pitch, y_pitch;
    Epilogue epilogue;
} Operands;

typedef TenonStatus (*FusedProduct)(const Operands *operands);

/* In `run`, where call->plan starts with a FusedPlan: has @product write the output. Fails as that
 * does. */
TENON_MUST_USE TenonStatus fused_run(TenonCall *call, FusedProduct product);

/* @a times @b, or SIZE_MAX, which no allocation grants, if that overflows. */
static inline size_t size_times(size_t a, size_t b)
{
    size_t product;

    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}
