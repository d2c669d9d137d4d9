/* What this folder's files offer to its family.c, and the traits that their operators share. */
#pragma once

#include <tenon/plugin.h>

#define ELEMENTWISE_TRAITS (TENON_PURE | TENON_ELEMENTWISE | TENON_PARTIAL_DIMS)

extern const TenonOp *const activation_ops[];
extern const TenonOp *const align_ops[];
extern const TenonOp *const arithmetic_ops[];
extern const TenonOp *const cast_ops[];
extern const TenonOp *const clip_ops[];
extern const TenonOp *const compare_ops[];
extern const TenonOp *const legacy_ops[];
extern const TenonOp *const logic_ops[];
extern const TenonOp *const math_ops[];
extern const TenonOp *const mul_add_ops[];
extern const TenonOp *const variadic_ops[];
extern const TenonOp *const where_ops[];

extern const TenonRule *const cast_rules[];
extern const TenonRule *const gate_rules[];
extern const TenonRule *const mul_add_rules[];
