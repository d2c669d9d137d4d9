/* An operand of a patch whose axes carry Einsum's labels, and ways to rearrange it. */
#include "std_ops/linalg/term.h"

#include "common/lower.h"

void labels_append(Labels *labels, const Labels *from, LabelSet set)
{
    for (int i = 0; i < from->n; i++)
        if (set & LABEL_BIT(from->at[i]))
            labels->at[labels->n++] = from->at[i];
}

static int term_rank(const Term *term)
{
    if (labels_find(&term->labels, ELLIPSIS) < 0)
        return term->labels.n;
    return term->n_ellipsis_axes < 0 ? TENON_UNKNOWN : term->labels.n - 1 + term->n_ellipsis_axes;
}

static int term_axis(const Term *term, int position)
{
    return labels_axis(&term->labels, position, term_rank(term));
}

static TenonOperand *shape_join(TenonGraph *patch, const ShapeParts *shape)
{
    if (shape->n_parts == 0)
        return lower_ints(patch, 0, NULL);
    return lower_concat(patch, 0, shape->n_parts, shape->parts);
}

TenonOperand *shape_apply(TenonGraph *patch, const char *opcode, TenonOperand *x,
                          const ShapeParts *shape)
{
    TenonOperand *y = APPLY(patch, opcode, x, shape_join(patch, shape));

    if (strcmp(opcode, "Reshape") == 0)
        tenon_node_set_int(y->producer, "allowzero", 1);
    return y;
}

static TenonOperand *term_dims_at(const Term *term, int position)
{
    int label = term->labels.at[position];

    if (label != ELLIPSIS && term->dims[label] >= 0)
        return INTS(term->patch, term->dims[label]);

    TenonOperand *dims = APPLY(term->patch, "Shape", term->operand);

    tenon_node_set_int(dims->producer, "start", term_axis(term, position));
    if (position + 1 < term->labels.n)
        tenon_node_set_int(dims->producer, "end", term_axis(term, position + 1));
    return dims;
}

void shape_add_dims(ShapeParts *shape, const Term *term, int begin, int end)
{
    for (int position = begin; position < end; position++)
        shape->parts[shape->n_parts++] = term_dims_at(term, position);
}

void shape_add_product(ShapeParts *shape, const Term *term, int begin, int end)
{
    ShapeParts factors = {0};

    shape_add_dims(&factors, term, begin, end);
    shape->parts[shape->n_parts++] =
        APPLY(term->patch, "ReduceProd", shape_join(term->patch, &factors));
}

/* Makes the run fail unless the operand, of unknown rank, has an axis for each letter. */
static void term_require_rank(Term *term)
{
    TenonGraph *patch = term->patch;
    TenonOperand *x = term->operand, *dims = APPLY(patch, "Shape", x);

    if (term_rank(term) >= 0) {
        dims = lower_reshape(patch, dims, INTS(patch, term->labels.n));
    } else {
        /* With an ellipsis there can only be too few, which Flatten refuses. */
        x = APPLY(patch, "Flatten", x);
        tenon_node_set_int(x->producer, "axis", term->labels.n - 1);
    }
    term->operand = shape_apply(patch, "Reshape", x, &(ShapeParts){1, {dims}});
}

Term term_new(TenonGraph *patch, TenonOperand *operand, const Labels *labels)
{
    const TenonValue *type = operand->type;
    Term term = {patch, operand, *labels};

    if (labels_find(labels, ELLIPSIS) >= 0)
        term.n_ellipsis_axes = type->rank < 0 ? TENON_UNKNOWN : type->rank - (labels->n - 1);
    for (int i = 0; i < labels->n; i++) {
        int label = labels->at[i];
        int64_t dim = type->rank < 0 || label == ELLIPSIS ? -1 : type->dims[term_axis(&term, i)];

        /* A letter that stands twice is known only if it is in both places. */
        term.dims[label] = labels_find(labels, label) < i ? MIN(dim, term.dims[label]) : dim;
    }

    if (type->rank < 0)
        term_require_rank(&term);
    return term;
}

/* Makes the ellipsis one axis, after which the rank is known. */
static void term_flatten_ellipsis(Term *term)
{
    int ellipsis = labels_find(&term->labels, ELLIPSIS);
    ShapeParts shape = {0};

    shape_add_dims(&shape, term, 0, ellipsis);
    shape_add_product(&shape, term, ellipsis, ellipsis + 1);
    shape_add_dims(&shape, term, ellipsis + 1, term->labels.n);
    term->operand = shape_apply(term->patch, "Reshape", term->operand, &shape);
    term->n_ellipsis_axes = 1;
}

void term_arrange(Term *term, const Labels *order)
{
    const Term before = *term;
    Labels unused = term->labels;
    int64_t perm[N_LABELS + TENON_MAX_RANK];
    ShapeParts shape = {0};
    size_t rank = 0;

    if (memcmp(order->at, term->labels.at, order->n) == 0)
        return;
    if (term_rank(&before) < 0)
        term_flatten_ellipsis(term);
    for (int i = 0; i < order->n; i++) {
        int from = labels_find(&unused, order->at[i]);

        unused.at[from] = N_LABELS;
        for (int axis = term_axis(term, from); axis < term_axis(term, from + 1); axis++)
            perm[rank++] = axis;
        if (term_rank(&before) < 0)
            shape_add_dims(&shape, &before, from, from + 1);
    }
    term->operand = lower_transpose(term->patch, term->operand, rank, perm);
    term->labels = *order;
    term->n_ellipsis_axes = before.n_ellipsis_axes;
    if (term_rank(&before) < 0)
        term->operand = shape_apply(term->patch, "Reshape", term->operand, &shape);
}

/* The last two axes, n by n, become one of n * n, of which every (n + 1)th element is kept. */
static void term_take_last_diagonal(Term *term)
{
    TenonGraph *patch = term->patch;
    int n_others = term->labels.n - 2;
    TenonOperand *side = term_dims_at(term, n_others);
    ShapeParts shape = {0};

    shape_add_dims(&shape, term, 0, n_others);
    shape.parts[shape.n_parts++] = APPLY(patch, "Mul", side, side);
    term->operand =
        APPLY(patch, "Slice", shape_apply(patch, "Reshape", term->operand, &shape), INTS(patch, 0),
              INTS(patch, INT64_MAX), INTS(patch, -1), APPLY(patch, "Add", side, INTS(patch, 1)));
    term->labels.n--;
}

void term_take_diagonals(Term *term)
{
    for (int label = ELLIPSIS + 1; label < N_LABELS; label++) {
        Labels order = {0};

        labels_append(&order, &term->labels, ~LABEL_BIT(label));

        int n_times = term->labels.n - order.n;

        labels_append(&order, &term->labels, LABEL_BIT(label));
        for (; n_times > 1; n_times--, order.n--) {
            term_arrange(term, &order);
            term_take_last_diagonal(term);
        }
    }
}

void term_sum(Term *term, LabelSet kept)
{
    LabelSet summed = labels_set(&term->labels) & ~kept;
    int64_t axes[N_LABELS];
    Labels left = {0};
    size_t n_axes = 0;

    if (!summed)
        return;
    if (summed & LABEL_BIT(ELLIPSIS))
        term_flatten_ellipsis(term);
    for (int i = 0; i < term->labels.n; i++)
        if (summed & LABEL_BIT(term->labels.at[i]))
            axes[n_axes++] = term_axis(term, i);
    term->operand =
        APPLY(term->patch, "ReduceSum", term->operand, lower_ints(term->patch, n_axes, axes));
    tenon_node_set_int(term->operand->producer, "keepdims", 0);
    labels_append(&left, &term->labels, kept);
    term->labels = left;
}
