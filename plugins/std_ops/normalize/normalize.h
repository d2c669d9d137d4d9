/* What the files of this folder offer each other. */
#pragma once

#include "std_ops/reduce/fold.h"

extern const TenonOp *const batch_norm_ops[], *const group_norm_ops[], *const layer_norm_ops[],
                                                                           *const rescale_ops[];
extern const TenonRule *const normalize_rules[];

/* An `expand` after which all float inputs are float64 if one was, and else float32. */
TenonStatus normalize_unify_types(TenonCall *call, TenonGraph *patch);

/* For each line of input 0: its mean, and 1 / sqrt(variance + @epsilon). With @out_means NULL the
 * mean is taken to be 0. A mean far larger than the deviations costs no precision. */
void normalize_moments(const TenonCall *call, const Strip *strip, double epsilon, double *out_means,
                       double *out_scales);

/* Fails with SHAPE_MISMATCH unless input 0 has a batch axis and a channel axis. */
TENON_MUST_USE TenonStatus normalize_require_channels(const TenonCall *call);
