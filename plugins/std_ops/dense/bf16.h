/* Products whose operands are rounded to bfloat16, which some CPUs multiply twice as fast. */
#pragma once

#include "std_ops/dense/fused.h"

/* In `prepare`: whether the product can be paired, where x is read @depth elements in a row. */
bool bf16_can_pair(const TenonCall *call, size_t depth);

/* In `prepare`, once @plan has its packing: reserves room for x if the node rounds it. Fails as
 * tenon_reserve_scratch() does. */
TENON_MUST_USE TenonStatus bf16_prepare(TenonCall *call, FusedPlan *plan);

/* In `run`: points @operands at a rounded copy of x. That is in dense pairs for a paired product,
 * else floats that lie as x's do. Fails as tenon_parallel_for() does. */
TENON_MUST_USE TenonStatus bf16_round_input(Operands *operands);
