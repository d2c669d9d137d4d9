/* Rewrites that do away with a Transpose. */
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "std_ops/layout/layout.h"

static TenonStatus merge_transposes(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *x = node->inputs[0];
    Perm perm, earlier;

    if (!perm_of_node(node, &perm))
        return TENON_DECLINED;
    if (perm_of_input(node, 0, &earlier) && earlier.rank == perm.rank) {
        x = x->producer->inputs[0];
        perm = perm_compose(earlier, perm);
    } else if (!perm_is_identity(perm) || x->type->rank < 0) {
        return TENON_DECLINED;
    }
    /* While the rank is unknown, a Transpose has to stay to check it. */
    x = x->type->rank < 0 ? lower_transpose(patch, x, (size_t)perm.rank, perm.at)
                          : perm_apply(patch, x, perm);
    tenon_graph_replace(patch, node->outputs[0], x);
    return TENON_OK;
}

static TenonStatus shape_before_transpose(const TenonNode *node, TenonGraph *patch)
{
    Perm perm;

    if (!perm_of_input(node, 0, &perm))
        return TENON_DECLINED;

    const TenonAttr *last = tenon_node_attr(node, "end");
    int64_t bounds[] = {tenon_node_attr(node, "start")->i, last->kind ? last->i : perm.rank};

    for (size_t i = 0; i < N_ITEMS(bounds); i++)
        bounds[i] = bounds[i] < 0 ? MAX(bounds[i] + perm.rank, 0) : MIN(bounds[i], perm.rank);

    TenonOperand *dims = APPLY(patch, "Shape", node->inputs[0]->producer->inputs[0]);
    TenonOperand *axes = lower_ints(patch, MAX(bounds[1] - bounds[0], 0), perm.at + bounds[0]);

    tenon_graph_replace(patch, node->outputs[0], APPLY(patch, "Gather", dims, axes));
    return TENON_OK;
}

static TenonStatus transpose_as_view(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *x = node->inputs[0];
    Perm perm;

    if (!perm_of_node(node, &perm) || x->type->rank < 0 || !perm_is_free(perm, x->type->dims))
        return TENON_DECLINED;
    tenon_graph_replace(patch, node->outputs[0], perm_apply_free(patch, x, perm, x->type->dims));
    return TENON_OK;
}

/* transpose_as_view comes last, for a Transpose is easier to sink and cancel than a view. */
const TenonRule *const transpose_rules[] = {
    RULE(merge_transposes, "Transpose", TENON_PHASE_LAYOUT),
    RULE(shape_before_transpose, "Shape", TENON_PHASE_LAYOUT),
    RULE(transpose_as_view, "Transpose", TENON_PHASE_FUSE),
    NULL,
};
