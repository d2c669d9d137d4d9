/* Recognising RMSNormalization and LayerNormalization in the pieces that exporters write.
 *
 * x / sqrt(mean(x^2) + epsilon) becomes an RMSNormalization with a scale of 1. That of
 * x - mean(x) becomes a LayerNormalization. Either then takes in a Mul, and the latter an Add. */
#include "common/rules.h"
#include "common/lower.h"
#include "common/shape.h"
#include "std_ops/normalize/normalize.h"

/* The node that makes input @index of @node for it alone, if that is an @opcode. */
static TenonNode *source_if(const TenonNode *node, size_t index, const char *opcode)
{
    TenonNode *source = node ? tenon_node_sole_source(node, index) : NULL;

    return tenon_node_is(source, opcode) ? source : NULL;
}

/* The value of a constant that has one element and cannot widen @x's shape; else NaN. */
static double scalar_beside(TenonOperand *operand, const TenonOperand *x)
{
    return operand->type->rank <= MAX(x->type->rank, 1) ? operand_number(operand) : NAN;
}

/* Over how many of the last axes @mean, a ReduceMean or NULL, averages; 0 if it does other work. */
static int count_last_axes(const TenonNode *mean)
{
    IntList axes;

    if (!mean || !tenon_node_attr(mean, "keepdims")->i ||
        node_axes_read(mean, 1, &axes) != TENON_OK)
        return 0;
    return axes_count_last(&axes, mean->inputs[0]->type->rank);
}

static bool is_square_of(const TenonNode *node, const TenonOperand *x)
{
    if (tenon_node_is(node, "Mul"))
        return node->inputs[0] == x && node->inputs[1] == x;
    return tenon_node_is(node, "Pow") && node->inputs[0] == x &&
           scalar_beside(node->inputs[1], x) == 2;
}

/* Replaces @node, which divides @x by the result of @root, a Sqrt or NULL. */
static TenonStatus recognise_rms(const TenonNode *node, TenonOperand *x, const TenonNode *root,
                                 TenonGraph *patch)
{
    const TenonNode *add = source_if(root, 0, "Add");

    for (size_t side = 0; add && x->type->dtype == TENON_F32 && side < 2; side++) {
        const TenonNode *mean = source_if(add, side, "ReduceMean");
        int n_axes = count_last_axes(mean);
        double epsilon = scalar_beside(add->inputs[1 - side], x);

        if (n_axes == 0 || isnan(epsilon) || !is_square_of(tenon_node_sole_source(mean, 0), x))
            continue;

        TenonOperand *y = APPLY(patch, "RMSNormalization", x, lower_scalar(patch, TENON_F32, 1));

        tenon_node_set_int(y->producer, "axis", -n_axes);
        tenon_node_set_float(y->producer, "epsilon", (float)epsilon);
        tenon_graph_replace(patch, node->outputs[0], y);
        return TENON_OK;
    }
    return TENON_DECLINED;
}

static TenonStatus rms_norm_from_div(const TenonNode *node, TenonGraph *patch)
{
    return recognise_rms(node, node->inputs[0], source_if(node, 1, "Sqrt"), patch);
}

static TenonStatus rms_norm_from_mul(const TenonNode *node, TenonGraph *patch)
{
    for (size_t side = 0; side < 2; side++) {
        TenonOperand *x = node->inputs[1 - side];
        const TenonNode *div = source_if(node, side, "Div");
        const TenonNode *root = div && scalar_beside(div->inputs[0], x) == 1
                                    ? source_if(div, 1, "Sqrt")
                                    : source_if(source_if(node, side, "Reciprocal"), 0, "Sqrt");

        if (root)
            return recognise_rms(node, x, root, patch);
    }
    return TENON_DECLINED;
}

/* How many of the last axes a normalisation works on, or 0 if that is not known. */
static int count_normalised_axes(const TenonNode *norm)
{
    int64_t axis = tenon_node_attr(norm, "axis")->i;
    int rank = norm->inputs[0]->type->rank;

    if (axis < -TENON_MAX_RANK || axis >= MAX(rank, 0))
        return 0;
    return (int)(axis < 0 ? -axis : rank - axis);
}

static TenonStatus layer_norm_from_rms_norm(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *sub = source_if(node, 0, "Sub"), *mean = source_if(sub, 1, "ReduceMean");
    int n_axes = count_last_axes(mean);

    if (n_axes == 0 || n_axes != count_normalised_axes(node) || mean->inputs[0] != sub->inputs[0])
        return TENON_DECLINED;

    TenonOperand *y = APPLY(patch, "LayerNormalization", sub->inputs[0], node->inputs[1]);

    tenon_node_set_int(y->producer, "axis", -n_axes);
    tenon_node_set_float(y->producer, "epsilon", tenon_node_attr(node, "epsilon")->f);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

/* Whether @values has one element for each of a row of @norm, and cannot widen its shape. */
static bool is_one_row(const TenonValue *values, const TenonNode *norm)
{
    const TenonValue *x = norm->inputs[0]->type;
    int n_axes = count_normalised_axes(norm);
    bool fits = n_axes > 0 && tenon_shape_is_known(values) && values->rank >= n_axes &&
                values->rank <= x->rank;

    for (int i = 1; fits && i <= values->rank; i++)
        fits = values->dims[values->rank - i] == (i <= n_axes ? x->dims[x->rank - i] : 1);
    return fits;
}

/* Makes the other operand of @node input @slot of the normalisation that it follows: a scale in
 * the place of 1, or a bias in the place of none. */
static TenonStatus absorb(const TenonNode *node, const char *opcode, size_t slot, TenonGraph *patch)
{
    for (size_t side = 0; side < 2; side++) {
        const TenonNode *norm = source_if(node, side, opcode);
        TenonOperand *values = node->inputs[1 - side];

        if (!norm || norm->n_outputs != 1 || tenon_node_input(norm, 2) ||
            (slot == 1 && scalar_beside(norm->inputs[1], norm->inputs[0]) != 1) ||
            !is_one_row(values->type, norm))
            continue;

        tenon_node_set_input(node_absorb(norm, node, patch), slot, values);
        return TENON_OK;
    }
    return TENON_DECLINED;
}

static TenonStatus norm_absorbs_scale(const TenonNode *node, TenonGraph *patch)
{
    TenonStatus status = absorb(node, "LayerNormalization", 1, patch);

    return status == TENON_DECLINED ? absorb(node, "RMSNormalization", 1, patch) : status;
}

static TenonStatus norm_absorbs_bias(const TenonNode *node, TenonGraph *patch)
{
    return absorb(node, "LayerNormalization", 2, patch);
}

const TenonRule *const normalize_rules[] = {
    RULE(rms_norm_from_div, "Div", TENON_PHASE_SIMPLIFY),
    RULE(rms_norm_from_mul, "Mul", TENON_PHASE_SIMPLIFY),
    RULE(layer_norm_from_rms_norm, "RMSNormalization", TENON_PHASE_SIMPLIFY),
    RULE(norm_absorbs_scale, "Mul", TENON_PHASE_SIMPLIFY),
    RULE(norm_absorbs_bias, "Add", TENON_PHASE_SIMPLIFY),
    NULL,
};
