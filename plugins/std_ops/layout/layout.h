/* The rules and operators of this folder. */
#pragma once

#include <tenon/plugin.h>

extern const TenonRule *const lrn_rules[];
extern const TenonRule *const norm_sink_rules[];
extern const TenonRule *const reshape_rules[];
extern const TenonRule *const sink_rules[];
extern const TenonRule *const transpose_rules[];

extern const TenonOp *const channels_last_norm_ops[];
extern const TenonOp *const lrn_ops[];

/* Whether @node, which may be NULL, is a Reshape to a constant shape. One that only the run gives
 * may be wrong, and the node must stay to say so. */
bool reshape_is_fixed(const TenonNode *node);

/* Whether such a Reshape, between ranks above 0, provably keeps the first axis. */
bool reshape_keeps_batch(const TenonNode *node);
