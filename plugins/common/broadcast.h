/* Walking tensors that broadcast, as in NumPy, to the shape of an output. */
#pragma once

#include <tenon/plugin.h>

#define BROADCAST_MAX_INPUTS 4

/* The walk, with neighbouring axes merged wherever every input allows. It holds no pointers. */
typedef struct {
    size_t n_inputs, n_elements;
    int rank;
    size_t dims[TENON_MAX_RANK];                          /* innermost first */
    size_t strides[TENON_MAX_RANK][BROADCAST_MAX_INPUTS]; /* in elements; 0 where one repeats */
} Broadcast;

/* @n neighbouring elements of the output. Its element @output + k comes from element
 * @at[i] + k * @step[i] of input i, and each step is 0 or 1. */
typedef struct {
    size_t n, output;
    size_t at[BROADCAST_MAX_INPUTS], step[BROADCAST_MAX_INPUTS];
} BroadcastRun;

typedef TenonStatus (*BroadcastVisit)(const void *context, const BroadcastRun *run);

/* An `infer` for an operator whose output 0 has the shape that all its inputs broadcast to.
 * Copes with unknown dims. Fails with SHAPE_MISMATCH. */
TenonStatus broadcast_infer(TenonCall *call);

/* Reads only ranks and dims, which must be known and broadcast to those of @output. */
void broadcast_plan(const TenonTensor *output, size_t n_inputs, const TenonTensor *const *inputs,
                    Broadcast *out_walk);

/* Visits elements @begin to @end of the output, @end excluded, in order and on this thread.
 * Fails as @visit does. */
TENON_MUST_USE TenonStatus broadcast_walk_range(const Broadcast *walk, size_t begin, size_t end,
                                                BroadcastVisit visit, const void *context);

/* Visits the whole output on all threads; each starts at a multiple of 64 elements. */
TENON_MUST_USE TenonStatus broadcast_walk(const TenonCall *call, const Broadcast *walk,
                                          BroadcastVisit visit, const void *context);
