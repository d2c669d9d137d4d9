/* Rewrites that fold a node into the convolution after it. */
#include "common/rules.h"
#include "common/shape.h"
#include "common/util.h"
#include "common/window.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"
#include "std_ops/integer/integer.h"

/* The weights of @node if it is a two-dimensional Conv with constant ones, into which nothing has
 * been folded this way yet. Else NULL. */
static const TenonValue *constant_weights(const TenonNode *node)
{
    if (!tenon_node_is(node, FUSED_CONV) || tenon_node_input(node, EXPANSION_W) ||
        tenon_node_input(node, CONV_GATE) || tenon_node_attr(node, "bf16")->i)
        return NULL;

    const TenonOperand *w = node->inputs[FUSED_W];

    return w->is_constant && w->type->rank == 4 ? w->type : NULL;
}

const TenonValue *pointwise_weights(const TenonNode *node)
{
    const TenonValue *w = constant_weights(node);

    return w && w->dims[2] == 1 && w->dims[3] == 1 && tenon_node_attr(node, "group")->i == 1 &&
                   node_has_only(node, "strides", 1) && node_has_only(node, "pads", 0)
               ? w
               : NULL;
}

/* Replaces @node by a copy that reads @x, and returns that to be added to. */
static TenonNode *copy_on(const TenonNode *node, TenonOperand *x, TenonGraph *patch)
{
    TenonNode *copy = product_absorb(node, node, patch);

    tenon_node_set_input(copy, FUSED_X, x);
    return copy;
}

static TenonStatus fuse_expansion(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *source = tenon_node_sole_source(node, FUSED_X);
    const TenonValue *w = constant_weights(node), *pointwise = pointwise_weights(source);
    int64_t n_groups = tenon_node_attr(node, "group")->i;

    if (!w || !pointwise || n_groups < 2 || w->dims[0] != n_groups || w->dims[1] != 1 ||
        pointwise->dims[0] != n_groups)
        return TENON_DECLINED;

    TenonOperand *bias = tenon_node_input(source, FUSED_BIAS);

    if (tenon_node_input(source, FUSED_RESIDUAL) || (bias && !bias->is_constant))
        return TENON_DECLINED;

    TenonNode *fused = copy_on(node, source->inputs[FUSED_X], patch);

    tenon_node_set_input(fused, EXPANSION_W, source->inputs[FUSED_W]);
    tenon_node_set_input(fused, EXPANSION_BIAS, bias);
    tenon_node_set_input(fused, EXPANSION_SCALE, tenon_node_input(source, FUSED_SCALE));
    tenon_node_set_attr(fused, "expansion_low", tenon_node_attr(source, "low"));
    tenon_node_set_attr(fused, "expansion_high", tenon_node_attr(source, "high"));
    tenon_node_set_attr(fused, "expansion_activation", tenon_node_attr(source, "activation"));
    return TENON_OK;
}

/* Scaling the weights pays where an image has well more pixels than the output has channels. */
static bool is_worth_gating(const TenonValue *x, const TenonValue *gate, const TenonValue *w)
{
    if (x->rank != 4 || gate->rank != 4 || x->dims[3] != w->dims[1] ||
        gate->dims[3] != w->dims[1] || gate->dims[1] != 1 || gate->dims[2] != 1)
        return false;
    return x->dims[1] < 0 || x->dims[2] < 0 || x->dims[1] * x->dims[2] > w->dims[0] * 3 / 2;
}

static TenonStatus fuse_gate(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *mul = tenon_node_sole_source(node, FUSED_X);
    const TenonValue *w = pointwise_weights(node);

    if (!w || !tenon_node_is(mul, "Mul") || mul->n_attrs > 0)
        return TENON_DECLINED;
    for (size_t side = 0; side < 2; side++) {
        TenonOperand *x = mul->inputs[side], *gate = mul->inputs[1 - side];

        if (is_worth_gating(x->type, gate->type, w)) {
            tenon_node_set_input(copy_on(node, x, patch), CONV_GATE, gate);
            return TENON_OK;
        }
    }
    return TENON_DECLINED;
}

/* The constant @x, which counts as 0 if it is left out; else NaN, which equals nothing. */
static double number_or_zero(TenonOperand *x)
{
    return x ? operand_number(x) : 0;
}

/* Adds to a convolution's @pads those of the Pad @node. Declines unless that only enlarges the
 * @n_axes between the batch and the channels. */
static TenonStatus pads_add(const TenonNode *node, int n_axes, int64_t *pads)
{
    enum { PADS = 1, AXES = 3 };
    const TenonValue *amounts;
    size_t rank = (size_t)n_axes + 2;
    IntList axes;

    if (!node->inputs[PADS]->is_constant)
        return TENON_DECLINED;
    TENON_TRY(node_axes_read(node, AXES, &axes));
    TENON_TRY(tenon_operand_value(node->inputs[PADS], &amounts));

    size_t n = axes.is_given ? (size_t)axes.n : rank;

    if (amounts->n_elements != 2 * n)
        return TENON_DECLINED;
    for (size_t i = 0; i < 2 * n; i++) {
        int64_t amount = tensor_int_at(amounts, i);
        size_t place = i < n ? i : i - n;
        int64_t axis = axes.is_given ? axes.at[place] : (int64_t)place;

        axis += axis < 0 ? (int64_t)rank : 0;
        if (amount == 0)
            continue;
        if (axis < 1 || axis > n_axes)
            return TENON_DECLINED;

        int64_t *pad = &pads[(i < n ? 0 : n_axes) + axis - 1];

        if (amount < 0 || *pad < 0 || amount > WINDOW_MAX_EXTENT - *pad)
            return TENON_DECLINED;
        *pad += amount;
    }
    return TENON_OK;
}

static TenonStatus fuse_pad(const TenonNode *node, TenonGraph *patch)
{
    enum { PAD_VALUE = 2 };
    const TenonNode *pad = tenon_node_sole_source(node, 0);
    bool is_integer = tenon_node_is(node, INTEGER_CONV);

    if (!tenon_node_is(pad, "Pad") || strcmp(tenon_node_attr(pad, "mode")->s, "constant") != 0 ||
        !(is_integer || (tenon_node_is(node, FUSED_CONV) && node->n_inputs <= EXPANSION_W)))
        return TENON_DECLINED;

    const TenonAttr *own = tenon_node_attr(node, "pads");
    AutoPad auto_pad = (AutoPad)tenon_node_attr(node, "auto_pad")->i;
    int64_t pads[2 * WINDOW_MAX_AXES] = {0};
    int n_axes = pad->inputs[0]->type->rank - 2;

    if (n_axes < 1 || auto_pad_is_same(auto_pad) ||
        (own->n_values != 0 && own->n_values != 2 * (size_t)n_axes))
        return TENON_DECLINED;
    for (size_t i = 0; auto_pad == PAD_NOTSET && i < own->n_values; i++)
        pads[i] = own->ints[i];
    if (number_or_zero(tenon_node_input(pad, PAD_VALUE)) !=
        number_or_zero(is_integer ? tenon_node_input(node, PRODUCT_X_ZERO) : NULL))
        return TENON_DECLINED;
    TENON_TRY(pads_add(pad, n_axes, pads));

    TenonNode *fused = node_absorb(node, node, patch);

    tenon_node_set_input(fused, 0, pad->inputs[0]);
    tenon_node_set_string(fused, "auto_pad", "NOTSET");
    tenon_node_set_ints(fused, "pads", 2 * (size_t)n_axes, pads);
    return TENON_OK;
}

const TenonRule *const prelude_rules[] = {
    RULE(fuse_pad, NULL, TENON_PHASE_FUSE),
    RULE(fuse_expansion, FUSED_CONV, TENON_PHASE_FUSE),
    RULE(fuse_gate, FUSED_CONV, TENON_PHASE_FUSE),
    NULL,
};
