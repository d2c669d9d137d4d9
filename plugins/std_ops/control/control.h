/* The operators that the files of this folder offer to family.c. */
#pragma once

#include <tenon/plugin.h>

extern const TenonOp *const if_ops[];
extern const TenonOp *const loop_ops[];
extern const TenonOp *const scan_ops[];
extern const TenonOp *const sequence_map_ops[];
