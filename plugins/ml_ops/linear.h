/* The linear model, which is also what an SVM without support vectors comes to. */
#pragma once

#include "ml_ops/predictor.h"

/* Describes a predictor whose @n_outputs scores are the dot products of the features with the rows
 * of the attribute `coefficients`, plus @intercepts: float32, and one for each, one for all, or
 * none. Fails with INVALID_ATTRIBUTE or OUT_OF_MEMORY. */
TENON_MUST_USE TenonStatus linear_describe(TenonCall *call, int64_t n_outputs, List intercepts,
                                           Predictor *predictor);
