/* What the files of this folder offer each other. */
#pragma once

#include <tenon/plugin.h>

extern const TenonOp *const det_ops[], *const einsum_ops[];
