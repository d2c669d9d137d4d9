/* Reducing a tensor over any set of axes, in passes that each take one run of neighbouring axes. */
#pragma once

#include "std_ops/reduce/fold.h"

/* What is done to the fold's total. */
typedef enum { FINISH_NOTHING, FINISH_MEAN, FINISH_SQRT, FINISH_LOG } Finish;

/* FOLD_EXP stands for the logarithm of that sum, which is kept clear of overflow. Neither it nor
 * a square root or logarithm takes integers. */
typedef struct {
    Fold fold;
    Finish finish;
} Reduction;

/* In `prepare`: plans the reduction of input 0 over the axes in @mask. Input 0 is float32,
 * float64, bool or of an integer type, and output 0 is not empty. */
TENON_MUST_USE TenonStatus engine_prepare(TenonCall *call, Reduction reduction, uint32_t mask);

/* The `run` for that plan. Integers wrap round at 64 bits, and keep the low bits of the result. */
TenonStatus engine_run(TenonCall *call);
