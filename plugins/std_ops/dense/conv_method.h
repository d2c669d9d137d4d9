/* The ways to compute a float32 channels-last convolution, each in a file of its own. */
#pragma once

#include "std_ops/dense/conv_shape.h"
#include "std_ops/dense/fused.h"

/* The call->state of the private Conv. */
typedef struct {
    Epilogue epilogue, expansion;
} ConvState;

/* The call->plan of the private Conv and ConvTranspose. */
typedef struct {
    FusedPlan fused;
    ConvShape shape;
    ConvSizes sizes;
    FusedProduct product;
    const void *details; /* the method's own */
} ConvPlan;

/* Given @plan's shape and sizes, a method declines, or reserves scratch, sets `product` and
 * `details`, and says how the weights are packed. Its fill gets @plan as the context. */
typedef TenonStatus ConvMethod(TenonCall *call, ConvPlan *plan, Packing *out_packing);

ConvMethod conv_depthwise, conv_direct, conv_expanded, conv_gated, conv_paired, conv_scattered,
    conv_winograd;

/* A fill, given the plan: the weights of a depthwise convolution as [taps, channels]. */
TenonStatus conv_depthwise_pack(TenonCall *call, const void *context, void *bytes);

/* Whether the direct method can leave out the taps that find no input. */
bool conv_direct_can_skip(const ConvSizes *sizes);

/* What the direct method costs, as a share of multiplying every window whole: 1 or less. */
double conv_direct_share(const ConvPlan *plan);

/* In a fill: the [group_in, group_out] weights of one tap of a Conv, with their scales. */
GemmMatrix conv_tap_weights(const TenonCall *call, const ConvSizes *sizes, size_t group,
                            size_t tap);
