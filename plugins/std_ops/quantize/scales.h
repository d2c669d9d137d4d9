/* Which scale and zero point each element has: one for the tensor, for a slice along an axis, or
 * for a block of it. For operators with the inputs x, scale and zero point, and SCALES_ATTRIBUTES.
 */
#pragma once

#include <tenon/plugin.h>

#define SCALES_ATTRIBUTES "axis: int = 1, block_size: int = 0"

enum { SCALE = 1, ZERO_POINT = 2 };

/* @n neighbouring elements of x. Element @first + k has scale and zero point @at + k * @step. */
typedef struct {
    size_t n, first;
    size_t at, step;
} ScaleRun;

typedef void (*ScaleVisit)(const TenonCall *call, const ScaleRun *run);

/* An `infer` that checks the three shapes, and gives output 0 that of x. Copes with unknown dims.
 */
TenonStatus scales_infer(TenonCall *call);

/* A `prepare` that sets call->plan for scales_walk(). */
TenonStatus scales_prepare(TenonCall *call);

/* Visits all of x, on all threads; no two share a byte of a packed tensor. */
TENON_MUST_USE TenonStatus scales_walk(const TenonCall *call, ScaleVisit visit);
