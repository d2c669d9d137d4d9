/* Gathers the slices that a body yields, one in each turn, into the outputs of Loop and Scan. */
#pragma once

#include <tenon/plugin.h>

typedef struct Stack Stack;

/* A stack for each of a node's outputs. Declare it with `STACKS_AUTO`. */
typedef struct {
    TenonCall *call;
    Stack *at;
} Stacks;

#define STACKS_AUTO __attribute__((cleanup(stacks_clear))) Stacks

/* The axes that count an output's slices, and where they stand among the axes of a slice. */
typedef struct {
    int64_t axis; /* may count from the end */
    int n_dims;   /* up to 2 */
    int64_t dims[2];
} StackAxes;

/* In `infer_types`: @output is made of slices of type @slice. */
TENON_MUST_USE TenonStatus stack_set_type(TenonCall *call, size_t output, const TenonValue *slice);

/* In `infer`: gives @output as much of a shape as is known of @slice. */
TENON_MUST_USE TenonStatus stack_set_shape(TenonCall *call, size_t output, const TenonTensor *slice,
                                           StackAxes axes);

/* The rest is for `run`. */
TENON_MUST_USE TenonStatus stacks_init(Stacks *stacks, TenonCall *call);
void stacks_clear(Stacks *stacks);

/* Copies @slice to @position, in amortised constant time for each byte. Positions that get no
 * slice hold zeros. Fails with SHAPE_MISMATCH if an earlier slice had another shape. */
TENON_MUST_USE TenonStatus stacks_put(Stacks *stacks, size_t output, size_t position,
                                      const TenonTensor *slice);

/* Sets @output to its slices. If there were none, the type @slice tells their shape: an unknown
 * dim is taken as 0, and an unknown rank too. */
TENON_MUST_USE TenonStatus stacks_emit(Stacks *stacks, size_t output, const TenonTensor *slice,
                                       StackAxes axes);
