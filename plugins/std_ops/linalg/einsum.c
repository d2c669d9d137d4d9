/* Einsum, as a chain of batched matrix products from left to right. */
#include "common/lower.h"
#include "std_ops/linalg/linalg.h"
#include "std_ops/linalg/term.h"

/* The labels of a product, by their part in it. Its left factor is [..., batch, rows, inner],
 * its right one [..., batch, inner, columns], and MatMul broadcasts the leading axes. */
typedef struct {
    Labels batch, rows, inner, columns;
} Roles;

static Roles roles_assign(const Term *left, const Term *right, LabelSet kept)
{
    LabelSet in_left = labels_set(&left->labels) & ~LABEL_BIT(ELLIPSIS);
    LabelSet in_right = labels_set(&right->labels) & ~LABEL_BIT(ELLIPSIS);
    Roles roles = {0};

    labels_append(&roles.batch, &left->labels, in_left & in_right & kept);
    labels_append(&roles.rows, &left->labels, in_left & ~in_right);
    labels_append(&roles.inner, &left->labels, in_left & in_right & ~kept);
    labels_append(&roles.columns, &right->labels, in_right & ~in_left);
    return roles;
}

/* The ellipsis if it is in @present, then three lists of letters. */
static Labels labels_in_order(LabelSet present, const Labels *batch, const Labels *first,
                              const Labels *second)
{
    Labels order = {.n = (present & LABEL_BIT(ELLIPSIS)) != 0, .at = {ELLIPSIS}};

    labels_append(&order, batch, present);
    labels_append(&order, first, present);
    labels_append(&order, second, present);
    return order;
}

/* Stretches inner axes of size 1 to the other factor's, since MatMul does not. The two are in
 * order. This also fails on inner sizes that differ, which their product might not show. */
static void factors_broadcast_inner(Term *left, Term *right, const Roles *roles)
{
    const int n_inner = roles->inner.n, right_end = right->labels.n - roles->columns.n;
    ShapeParts of_left = {0}, of_right = {0};
    bool are_equal = true;

    for (int i = 0; i < n_inner; i++) {
        int64_t dim = left->dims[roles->inner.at[i]];

        are_equal = are_equal && dim >= 0 && dim == right->dims[roles->inner.at[i]];
    }
    if (are_equal)
        return;
    shape_add_dims(&of_left, left, left->labels.n - n_inner, left->labels.n);
    for (int i = 0; i < roles->columns.n; i++)
        of_left.parts[of_left.n_parts++] = INTS(left->patch, 1);
    shape_add_dims(&of_right, right, right_end - n_inner, right_end);
    left->operand = shape_apply(left->patch, "Expand", left->operand, &of_right);
    right->operand = shape_apply(right->patch, "Expand", right->operand, &of_left);
    for (int i = 0; i < n_inner; i++)
        left->dims[roles->inner.at[i]] = right->dims[roles->inner.at[i]] = TENON_UNKNOWN;
}

/* @term with its last @n_columns labels as one axis, and the @n_rows before them as another. */
static TenonOperand *factor_matrices(const Term *term, int n_rows, int n_columns)
{
    int columns = term->labels.n - n_columns, rows = columns - n_rows;
    ShapeParts shape = {0};

    if (n_rows == 1 && n_columns == 1)
        return term->operand;
    shape_add_dims(&shape, term, 0, rows);
    shape_add_product(&shape, term, rows, columns);
    shape_add_product(&shape, term, columns, term->labels.n);
    return shape_apply(term->patch, "Reshape", term->operand, &shape);
}

/* Gives the last two axes of @matrices back to the rows' and columns' letters. */
static TenonOperand *product_unfold(TenonOperand *matrices, const Term *left, const Term *right,
                                    const Roles *roles)
{
    int rows_end = left->labels.n - roles->inner.n;

    if (roles->rows.n == 1 && roles->columns.n == 1)
        return matrices;

    ShapeParts shape = {1, {lower_dims(left->patch, matrices, 0, -2)}};

    shape_add_dims(&shape, left, rows_end - roles->rows.n, rows_end);
    shape_add_dims(&shape, right, right->labels.n - roles->columns.n, right->labels.n);
    return shape_apply(left->patch, "Reshape", matrices, &shape);
}

/* Multiplies two terms, and sums over the letters that both have and @kept has not. */
static Term terms_multiply(Term left, Term right, LabelSet kept)
{
    const LabelSet in_left = labels_set(&left.labels), in_right = labels_set(&right.labels);
    const Roles roles = roles_assign(&left, &right, kept);
    const Labels left_order = labels_in_order(in_left, &roles.batch, &roles.rows, &roles.inner);
    const Labels right_order =
        labels_in_order(in_right, &roles.batch, &roles.inner, &roles.columns);

    term_arrange(&left, &left_order);
    term_arrange(&right, &right_order);
    factors_broadcast_inner(&left, &right, &roles);

    TenonOperand *a = factor_matrices(&left, roles.rows.n, roles.inner.n);
    TenonOperand *b = factor_matrices(&right, roles.inner.n, roles.columns.n);
    TenonOperand *matrices = APPLY(left.patch, roles.inner.n > 0 ? "MatMul" : "Mul", a, b);
    Term product = left;

    product.operand = product_unfold(matrices, &left, &right, &roles);
    product.labels = labels_in_order(in_left | in_right, &roles.batch, &roles.rows, &roles.columns);
    product.n_ellipsis_axes = MIN(left.n_ellipsis_axes, right.n_ellipsis_axes) < 0
                                  ? TENON_UNKNOWN
                                  : MAX(left.n_ellipsis_axes, right.n_ellipsis_axes);
    for (int i = 0; i < right.labels.n; i++) {
        int label = right.labels.at[i];

        if (!(in_left & LABEL_BIT(label)) || left.dims[label] == 1)
            product.dims[label] = right.dims[label];
    }
    return product;
}

/* The labels of the output and of the inputs from @first on. The ellipsis always counts, since it
 * can be summed over only after it has broadcast. */
static LabelSet labels_needed(const TenonCall *call, const Equation *equation, size_t first)
{
    LabelSet needed = labels_set(&equation->output) | LABEL_BIT(ELLIPSIS);

    for (size_t i = first; i < call->n_inputs; i++)
        needed |= labels_set(&equation->inputs[i]);
    return needed;
}

static TenonStatus einsum_expand(TenonCall *call, TenonGraph *patch)
{
    const uint64_t short_integers = TENON_DTYPES(TENON_I8, TENON_U8, TENON_I16, TENON_U16);
    TenonStatus status = lower_widen(call, patch);
    const Equation *equation;
    Term result = {0};
    Labels order = {0};

    if (status == TENON_DECLINED)
        status = lower_retyped(call, patch, short_integers, TENON_I32);
    if (status != TENON_DECLINED)
        return status;

    TENON_TRY(equation_read(call, &equation));
    for (size_t i = 0; i < call->n_inputs; i++) {
        Term term = term_new(patch, call->node->inputs[i], &equation->inputs[i]);
        LabelSet needed = labels_needed(call, equation, i + 1);

        term_take_diagonals(&term);
        term_sum(&term, needed | labels_set(&result.labels));
        result = i == 0 ? term : terms_multiply(result, term, needed);
    }
    term_sum(&result, labels_set(&equation->output));
    labels_append(&order, &equation->output, labels_set(&result.labels));
    term_arrange(&result, &order);
    return lower_to(call, patch, result.operand);
}

static const TenonOp einsum = {
    TENON_OP_INIT,
    .name = "Einsum",
    .since = 12,
    .signature = "inputs...: T -> output: T",
    .attributes = "equation: string",
    .dtypes = TENON_NUMBERS,
    .traits = TENON_PURE | TENON_PARTIAL_DIMS,
    .infer = equation_infer,
    .expand = einsum_expand,
};

const TenonOp *const einsum_ops[] = {&einsum, NULL};
