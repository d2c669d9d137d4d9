/* tenon::FusedAttention, which rules.c makes of MatMul(Softmax(steps(MatMul(q, k))), v).
 *
 * It means just what those nodes do, broadcasting included, for float32 and ranks of 2 to 4. Its
 * inputs are q, k and v, and then an operand for each StepKind in `steps`. q, k and v first pass
 * through the Transposes `q_perm`, `k_perm` and `v_perm`, and the result through `y_perm`; these
 * keep the last axis last, except that `k_perm` may put it next to last. With `guards`, weights
 * that are NaN count as 0. */
#pragma once

#include "std_ops/attention/attend.h"

#define FUSED_ATTENTION "tenon::FusedAttention"
#define FUSED_MAX_RANK 4
#define FUSED_FIRST_STEP (ATTEND_VALUE + 1)

/* The attribute that transposes q, k or v. */
static inline const char *fused_perm_name(size_t input)
{
    return input == ATTEND_QUERY ? "q_perm" : input == ATTEND_KEY ? "k_perm" : "v_perm";
}

/* Whether @perm is a permutation of @rank axes that moves the last back by at most @slack. */
bool fused_perm_fits(const TenonAttr *perm, int rank, int slack);

extern const TenonOp *const fused_attention_ops[];
extern const TenonRule *const attention_rules[];
