/* The parts from which the recurrent operators are lowered. All work in float32. */
#pragma once

#include "common/tflite_types.h"
#include "tflite_ops/tflite.h"

/* Weights of 8 bits arrive dequantised, and so the way to quantise inputs for them means nothing.
 */
#define RECURRENT_ATTRIBUTES                                                                       \
    "fused_activation_function: int = 0, asymmetric_quantize_inputs: int = 0"

#define RECURRENT_OP(op_name)                                                                      \
    TFLITE_OP(op_name), .dtypes = TENON_DTYPES(TENON_F32), .traits = TENON_PURE

/* An `infer_types` that checks fused_activation_function. */
TenonStatus activation_check(TenonCall *call);

/* Applies the node's activation. */
TenonOperand *activation_apply(const TenonCall *call, TenonGraph *graph, TenonOperand *x);

/* Limits @x to plus or minus @bound, if that is positive. */
TenonOperand *clip_both_ways(TenonGraph *graph, TenonOperand *x, float bound);

/* @x times the transposed matrix @weights, plus the optional @addend. */
TenonOperand *weigh(TenonGraph *graph, TenonOperand *x, TenonOperand *weights,
                    TenonOperand *addend);

/* Turns the node's layout of sequences into [time, batch, features], or back. */
TenonOperand *time_first(const TenonCall *call, TenonGraph *patch, TenonOperand *x);

/* A variable of any shape as a matrix whose rows have as many values as the vector @width says. */
TenonOperand *state_open(TenonGraph *patch, TenonOperand *variable, TenonOperand *width);

/* Makes @value, in the shape of input @variable, the node's output @index. */
void state_close(const TenonCall *call, TenonGraph *patch, size_t index, size_t variable,
                 TenonOperand *value);

enum { MAX_STATES = 2 };

/* Builds one step in @body: replaces the @states, given the slice of the @sums for that step. */
typedef void (*StepBuilder)(const void *context, TenonGraph *body, TenonOperand *sums,
                            TenonOperand **states);

/* Takes a step for each slice along axis 0 of @sums. Replaces @states by their last values, and
 * yields all the values of the first, stacked. */
TenonOperand *steps_scan(TenonGraph *patch, StepBuilder step, const void *context,
                         TenonOperand *sums, bool is_reversed, size_t n_states,
                         TenonOperand **states);
