/* Rewrites that fold a node into the convolution after it. */
#include "common/util.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"
#include "std_ops/layout/layout.h"

static bool all_are(const TenonNode *node, const char *name, int64_t value)
{
    const TenonAttr *attr = tenon_node_attr(node, name);

    for (size_t i = 0; i < attr->n_values; i++)
        if (attr->ints[i] != value)
            return false;
    return true;
}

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
                   all_are(node, "strides", 1) && all_are(node, "pads", 0)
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

const TenonRule *const prelude_rules[] = {
    RULE(fuse_expansion, FUSED_CONV, TENON_PHASE_FUSE),
    RULE(fuse_gate, FUSED_CONV, TENON_PHASE_FUSE),
    NULL,
};
