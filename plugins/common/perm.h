/* Orders of axes, as Transpose takes them. */
#pragma once

#include <tenon/plugin.h>

/* Axis i of the result is axis at[i] of the source. */
typedef struct {
    int rank;
    int64_t at[TENON_MAX_RANK];
} Perm;

/* (0, 2, ..., rank-1, 1), and its inverse (0, rank-1, 1, ...). */
Perm perm_to_channels_last(int rank);
Perm perm_to_channels_first(int rank);

Perm perm_inverse(Perm perm);

/* What @first and then @second come to. Their ranks are equal. */
Perm perm_compose(Perm first, Perm second);

bool perm_equal(Perm a, Perm b);
bool perm_is_identity(Perm perm);

/* Whether @perm leaves the elements of a tensor of @dims in order, since it moves only axes of
 * size 1. */
bool perm_is_free(Perm perm, const int64_t *dims);

/* Whether the attribute @list has each of @rank axes once. */
bool attr_is_perm(const TenonAttr *list, int rank);

/* Whether @node, which may be NULL, is a Transpose whose order is known. */
bool perm_of_node(const TenonNode *node, Perm *out_perm);

/* Whether such a Transpose, in @node's own graph, makes input @index. */
bool perm_of_input(const TenonNode *node, size_t index, Perm *out_perm);

/* @x, if @perm is the identity, or else a Transpose of it. */
TenonOperand *perm_apply(TenonGraph *patch, TenonOperand *x, Perm perm);

/* The same by views alone, where perm_is_free() for @dims, which are @x's. */
TenonOperand *perm_apply_free(TenonGraph *patch, TenonOperand *x, Perm perm, const int64_t *dims);
