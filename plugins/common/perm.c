/* Orders of axes, as Transpose takes them. */
#include "common/perm.h"

#include "common/lower.h"
#include "common/shape.h"

Perm perm_to_channels_last(int rank)
{
    Perm perm = {rank};

    for (int axis = 1; axis < rank; axis++)
        perm.at[axis] = axis + 1 < rank ? axis + 1 : 1;
    return perm;
}

Perm perm_to_channels_first(int rank)
{
    return perm_inverse(perm_to_channels_last(rank));
}

Perm perm_inverse(Perm perm)
{
    Perm inverse = {perm.rank};

    for (int axis = 0; axis < perm.rank; axis++)
        inverse.at[perm.at[axis]] = axis;
    return inverse;
}

Perm perm_compose(Perm first, Perm second)
{
    for (int axis = 0; axis < second.rank; axis++)
        second.at[axis] = first.at[second.at[axis]];
    return second;
}

bool perm_equal(Perm a, Perm b)
{
    return a.rank == b.rank && memcmp(a.at, b.at, (size_t)a.rank * sizeof *a.at) == 0;
}

bool perm_is_identity(Perm perm)
{
    for (int axis = 0; axis < perm.rank; axis++)
        if (perm.at[axis] != axis)
            return false;
    return true;
}

bool perm_is_free(Perm perm, const int64_t *dims)
{
    int64_t last = -1;

    for (int axis = 0; axis < perm.rank; axis++) {
        if (dims[perm.at[axis]] == 1)
            continue;
        if (perm.at[axis] < last)
            return false;
        last = perm.at[axis];
    }
    return true;
}

bool attr_is_perm(const TenonAttr *list, int rank)
{
    uint32_t seen = 0;

    for (size_t i = 0; i < list->n_values; i++)
        seen |= list->ints[i] >= 0 && list->ints[i] < rank ? BIT(list->ints[i]) : 0;
    return list->n_values == (size_t)rank && seen == BIT(rank) - 1;
}

bool perm_of_node(const TenonNode *node, Perm *out_perm)
{
    if (!tenon_node_is(node, "Transpose"))
        return false;

    const TenonAttr *listed = tenon_node_attr(node, "perm");
    int rank = node->inputs[0]->type->rank;

    if (rank < 0 && listed->n_values > 0 && listed->n_values <= TENON_MAX_RANK)
        rank = (int)listed->n_values;
    if (rank < 0 || (listed->n_values > 0 && !attr_is_perm(listed, rank)))
        return false;
    out_perm->rank = rank;
    for (int axis = 0; axis < rank; axis++)
        out_perm->at[axis] = attr_int_or(listed, (size_t)axis, rank - 1 - axis);
    return true;
}

bool perm_of_input(const TenonNode *node, size_t index, Perm *out_perm)
{
    const TenonOperand *x = tenon_node_input(node, index);

    return x && x->producer && x->producer->graph == node->graph &&
           perm_of_node(x->producer, out_perm);
}

TenonOperand *perm_apply(TenonGraph *patch, TenonOperand *x, Perm perm)
{
    return perm_is_identity(perm) ? x : lower_transpose(patch, x, (size_t)perm.rank, perm.at);
}

TenonOperand *perm_apply_free(TenonGraph *patch, TenonOperand *x, Perm perm, const int64_t *dims)
{
    int64_t from[TENON_MAX_RANK], to[TENON_MAX_RANK];
    size_t n_ones = 0;

    for (int axis = 0; axis < perm.rank; axis++) {
        if (dims[perm.at[axis]] == 1) {
            from[n_ones] = perm.at[axis];
            to[n_ones++] = axis;
        }
    }
    if (n_ones == 0)
        return x;
    x = APPLY(patch, "Squeeze", x, lower_ints(patch, n_ones, from));
    return APPLY(patch, "Unsqueeze", x, lower_ints(patch, n_ones, to));
}
