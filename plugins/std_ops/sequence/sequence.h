/* What the files of this folder offer to family.c and to each other. */
#pragma once

#include <tenon/plugin.h>

extern const TenonOp *const optional_ops[];
extern const TenonOp *const sequence_ops[];
extern const TenonOp *const split_concat_ops[];

/* Two `infer_types`: the output is a sequence of values like input 0, or an item of input 0. */
TenonStatus infer_sequence_of_input(TenonCall *call);
TenonStatus infer_item_of_input(TenonCall *call);

/* An `infer` for an output without axes. */
TenonStatus infer_scalar(TenonCall *call);
