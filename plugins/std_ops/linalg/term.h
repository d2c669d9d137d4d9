/* An operand of a patch whose axes carry Einsum's labels, and ways to rearrange it.
 *
 * They work whatever is known on load: a size that is not is asked of a Shape node. */
#pragma once

#include "std_ops/linalg/equation.h"

typedef struct {
    TenonGraph *patch;
    TenonOperand *operand;
    Labels labels;
    int n_ellipsis_axes;    /* or TENON_UNKNOWN */
    int64_t dims[N_LABELS]; /* by letter; negative where unknown */
} Term;

/* A shape under construction, from the sizes of terms' labels. */
typedef struct {
    size_t n_parts;
    TenonOperand *parts[2 * N_LABELS];
} ShapeParts;

Term term_new(TenonGraph *patch, TenonOperand *operand, const Labels *labels);

/* Appends the dims of @term's labels at positions @begin to @end, @end excluded. */
void shape_add_dims(ShapeParts *shape, const Term *term, int begin, int end);

/* Appends their product as one dim, which is 1 if there are none. */
void shape_add_product(ShapeParts *shape, const Term *term, int begin, int end);

/* Reshape or Expand, by @opcode, of @x to @shape. */
TenonOperand *shape_apply(TenonGraph *patch, const char *opcode, TenonOperand *x,
                          const ShapeParts *shape);

/* Transposes @term to @order, which has the same labels as often. */
void term_arrange(Term *term, const Labels *order);

/* Takes diagonals until no letter stands twice. */
void term_take_diagonals(Term *term);

/* Sums over all labels but those in @kept. */
void term_sum(Term *term, LabelSet kept);

/* Appends to @labels those of @from that are in @set. */
void labels_append(Labels *labels, const Labels *from, LabelSet set);
