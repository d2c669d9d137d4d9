/* The rewrite that lets a product look for zeros in its weights. */
#include "common/rules.h"
#include "std_ops/compressed/compressed.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"

/* Smaller weights gain too little to make up for transposing their input and output. */
enum { MIN_WEIGHTS = 128 * 128 };

static TenonStatus allow_sparse(const TenonNode *node, TenonGraph *patch)
{
    const TenonOperand *w = tenon_node_input(node, FUSED_W);

    if (!w || !w->is_constant || w->type->dtype != TENON_F32 || w->type->n_elements < MIN_WEIGHTS)
        return TENON_DECLINED;

    bool is_matrix =
        is_float_matmul(node) && w->type->rank == 2 && !tenon_node_attr(node, "a_perm")->kind;

    if ((!is_matrix && !pointwise_weights(node)) || tenon_node_attr(node, "sparse")->i)
        return TENON_DECLINED;
    tenon_node_set_int(product_absorb(node, node, patch), "sparse", 1);
    return TENON_OK;
}

const TenonRule *const sparse_rules[] = {RULE(allow_sparse, NULL, TENON_PHASE_FUSE), NULL};
