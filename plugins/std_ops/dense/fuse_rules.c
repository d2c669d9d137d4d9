/* Rewrites that fold a node into the convolution or matrix product before it. fused.h gives the
 * order of the steps; a node can join only if no later step is taken yet. */
#include <float.h>
#include <math.h>

#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "std_ops/compressed/compressed.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"

/* A chain is copied for each operator that joins it. */
enum { MAX_ACTIVATIONS = 16 };

typedef enum { STEP_SCALE, STEP_BIAS, STEP_RESIDUAL, STEP_CLAMP, STEP_ACTIVATION } Step;

bool is_float_matmul(const TenonNode *node)
{
    return (tenon_node_is(node, "MatMul") || tenon_node_is(node, FUSED_MATMUL)) &&
           operand_is_f32(node->outputs[0]);
}

static bool can_take(const TenonNode *product, Step step)
{
    if (step == STEP_ACTIVATION)
        return true;
    if (tenon_node_attr(product, "activation")->kind || tenon_node_attr(product, "low")->kind ||
        tenon_node_attr(product, "high")->kind)
        return false;
    return step == STEP_BIAS || step == STEP_CLAMP || !tenon_node_input(product, FUSED_RESIDUAL);
}

/* The product that makes input @index for @node alone and can take @step, or NULL. */
static const TenonNode *product_before(const TenonNode *node, size_t index, Step step)
{
    const TenonNode *source = tenon_node_sole_source(node, index);
    bool is_product = is_float_matmul(source) || tenon_node_is(source, FUSED_CONV) ||
                      tenon_node_is(source, FUSED_CONV_TRANSPOSE) ||
                      (tenon_node_is(source, BLOCK_MATMUL) && step != STEP_SCALE);

    return is_product && can_take(source, step) ? source : NULL;
}

TenonNode *product_absorb(const TenonNode *product, const TenonNode *node, TenonGraph *patch)
{
    TenonNode *copy = tenon_node_is(product, "MatMul")
                          ? tenon_graph_add_node(patch, FUSED_MATMUL, TENON_NEWEST_OPSET,
                                                 product->name, 2, product->inputs, 1, NULL)
                          : tenon_graph_copy_node(patch, product);

    tenon_graph_replace(patch, node->outputs[0], copy->outputs[0]);
    return copy;
}

/* The size of the last axis of @product before any residual, or a negative number. */
static int64_t product_channels(const TenonNode *product)
{
    const TenonValue *w = product->inputs[FUSED_W]->type;
    const TenonAttr *perm = tenon_node_attr(product, "b_perm");

    if (tenon_node_is(product, BLOCK_MATMUL))
        return block_matmul_n_columns(product);
    if (w->rank < 2)
        return TENON_UNKNOWN;
    if (is_float_matmul(product))
        return w->dims[perm->n_values == (size_t)w->rank ? perm->ints[w->rank - 1] : w->rank - 1];
    if (tenon_node_is(product, FUSED_CONV))
        return w->dims[0];
    return w->dims[1] < 0 ? TENON_UNKNOWN : w->dims[1] * tenon_node_attr(product, "group")->i;
}

/* Whether @x is a constant that varies along no axis but a last one of @n_channels, and adds no
 * axis to @y, which has at least @least_rank. */
static bool is_per_channel(const TenonOperand *x, int64_t n_channels, const TenonOperand *y,
                           int least_rank)
{
    const TenonValue *type = x->type;

    if (!x->is_constant || type->kind != TENON_TENSOR ||
        type->rank > MAX(y->type->rank, least_rank))
        return false;
    return type->n_elements == 1 ||
           ((int64_t)type->n_elements == n_channels && last_dim(type) == n_channels);
}

/* Declines unless all of @x, or all its reciprocals, are finite. An infinite weight would turn a
 * zero in the input into NaN. */
static TenonStatus require_finite(TenonOperand *x, bool is_divisor)
{
    const TenonValue *value;

    TENON_TRY(tenon_operand_value(x, &value));
    for (size_t i = 0; i < value->n_elements; i++) {
        float factor = ((const float *)value->data)[i];

        if (!isfinite(is_divisor ? 1 / factor : factor))
            return TENON_DECLINED;
    }
    return TENON_OK;
}

/* Sets input @index of @product to `input OPCODE constant`, where a missing input is @neutral. */
static void fold_into(TenonNode *product, size_t index, float neutral, const char *opcode,
                      TenonOperand *constant, int64_t n_channels)
{
    TenonGraph *patch = product->graph;
    TenonOperand *old = tenon_node_input(product, index);

    if (!old)
        old = APPLY(patch, "Expand", lower_scalar(patch, TENON_F32, neutral),
                    INTS(patch, n_channels));
    constant = APPLY(patch, "Reshape", constant, INTS(patch, -1));
    tenon_node_set_input(product, index, APPLY(patch, opcode, old, constant));
}

static TenonStatus fold_side(const TenonNode *node, TenonGraph *patch, size_t side, Step step)
{
    const TenonNode *product = product_before(node, side, step);
    TenonOperand *constant = node->inputs[1 - side];
    int64_t n_channels = product ? product_channels(product) : TENON_UNKNOWN;

    if (n_channels < 1 || !is_per_channel(constant, n_channels, product->outputs[0], 1))
        return TENON_DECLINED;

    const TenonOperand *bias = tenon_node_input(product, FUSED_BIAS);

    /* A bias whose length has not been checked must not be broadcast into a good one. */
    if (bias && !tenon_shape_is_known(bias->type))
        return TENON_DECLINED;
    if (step == STEP_SCALE)
        TENON_TRY(require_finite(constant, tenon_node_is(node, "Div")));

    TenonNode *fused = product_absorb(product, node, patch);

    if (step == STEP_SCALE)
        fold_into(fused, FUSED_SCALE, 1, node->opcode, constant, n_channels);
    if (step == STEP_BIAS || bias)
        fold_into(fused, FUSED_BIAS, 0, node->opcode, constant, n_channels);
    return TENON_OK;
}

/* Before opset 7, attributes choose another kind of broadcasting. */
static bool is_arithmetic(const TenonNode *node, const char *opcode)
{
    return tenon_node_is(node, opcode) && node->n_inputs == 2 && node->n_attrs == 0;
}

static TenonStatus fold_constant(const TenonNode *node, TenonGraph *patch, Step step,
                                 const char *opcode, const char *inverse)
{
    if (!is_arithmetic(node, opcode) && !is_arithmetic(node, inverse))
        return TENON_DECLINED;
    return fold_side(node, patch, node->inputs[0]->is_constant && tenon_node_is(node, opcode),
                     step);
}

static TenonStatus fuse_scale(const TenonNode *node, TenonGraph *patch)
{
    return fold_constant(node, patch, STEP_SCALE, "Mul", "Div");
}

static TenonStatus fuse_bias(const TenonNode *node, TenonGraph *patch)
{
    return fold_constant(node, patch, STEP_BIAS, "Add", "Sub");
}

/* A residual that broadcasts is right all the same, but no faster than an Add. */
static bool is_likely_same_shape(const TenonValue *a, const TenonValue *b)
{
    if (a->rank < 0 || b->rank < 0)
        return !tenon_shape_is_known(a) && !tenon_shape_is_known(b);
    for (int axis = 0; a->rank == b->rank && axis < a->rank; axis++)
        if ((a->dims[axis] == 1) != (b->dims[axis] == 1))
            return false;
    return a->rank == b->rank;
}

static TenonStatus fuse_residual(const TenonNode *node, TenonGraph *patch)
{
    if ((!is_arithmetic(node, "Add") && !is_arithmetic(node, "Sum")) ||
        !is_likely_same_shape(node->inputs[0]->type, node->inputs[1]->type))
        return TENON_DECLINED;
    for (size_t side = 0; side < 2; side++) {
        const TenonNode *product = product_before(node, side, STEP_RESIDUAL);

        if (product) {
            tenon_node_set_input(product_absorb(product, node, patch), FUSED_RESIDUAL,
                                 node->inputs[1 - side]);
            return TENON_OK;
        }
    }
    return TENON_DECLINED;
}

/* Whether @node is a float32 function of input 0 alone, which keeps its shape. */
static bool is_activation(const TenonNode *node)
{
    if (node->n_inputs == 0 || node->n_outputs != 1 || !operand_is_f32(node->outputs[0]))
        return false;
    for (size_t i = 1; i < node->n_inputs; i++)
        if (node->inputs[i] && !is_per_channel(node->inputs[i], 1, node->inputs[0], 0))
            return false;
    return true;
}

/* Overwrites @bound with what Clip has in input @index or attribute @name, if either is there. */
static TenonStatus bound_read(const TenonNode *node, size_t index, const char *name, float *bound)
{
    TenonOperand *operand = tenon_node_input(node, index);
    const TenonAttr *attr = tenon_node_attr(node, name);
    const TenonValue *value;

    if (operand) {
        TENON_TRY(tenon_operand_value(operand, &value));
        *bound = *(const float *)value->data;
    } else if (attr->kind) {
        *bound = attr->f;
    }
    return isnan(*bound) ? TENON_DECLINED : TENON_OK;
}

static TenonStatus fuse_clamp(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *product = product_before(node, 0, STEP_CLAMP);
    bool is_relu = tenon_node_is(node, "Relu");
    float low = is_relu ? 0 : -FLT_MAX, high = is_relu ? INFINITY : FLT_MAX;

    if (!product || !(is_relu || tenon_node_is(node, "Clip")) || !is_activation(node))
        return TENON_DECLINED;
    TENON_TRY(bound_read(node, 1, "min", &low));
    TENON_TRY(bound_read(node, 2, "max", &high));

    TenonNode *fused = product_absorb(product, node, patch);

    tenon_node_set_float(fused, "low", low);
    tenon_node_set_float(fused, "high", high);
    return TENON_OK;
}

static TenonStatus fuse_activation(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *product = product_before(node, 0, STEP_ACTIVATION);

    if (!product || !node->op || !node->op->span || !is_activation(node))
        return TENON_DECLINED;

    const TenonGraph *earlier = tenon_node_attr(product, "activation")->graph;

    if (earlier && earlier->n_nodes >= MAX_ACTIVATIONS)
        return TENON_DECLINED;

    TenonGraph *chain = tenon_node_add_subgraph(product_absorb(product, node, patch), "activation");
    TenonValue type = {TENON_VALUE_INIT, .dtype = TENON_F32, .rank = TENON_UNKNOWN};
    TenonOperand *input = tenon_graph_add_input(chain, NULL, &type), *x = input;

    if (earlier)
        tenon_graph_inline(chain, earlier, &input, &x);

    TenonNode *last = tenon_graph_copy_node(chain, node);

    tenon_node_set_input(last, 0, x);
    tenon_graph_add_output(chain, last->outputs[0], NULL);
    return TENON_OK;
}

/* B is packed in any order. A is read in place, so its rows must stay whole; and against a single
 * B it does better as one tall matrix. */
static TenonStatus fuse_transpose(const TenonNode *node, TenonGraph *patch)
{
    static const char *const names[] = {"a_perm", "b_perm"};

    for (size_t side = 0; side < 2 && is_float_matmul(node); side++) {
        const TenonNode *source = tenon_node_sole_source(node, side);
        Perm perm;

        if (!perm_of_node(source, &perm) || perm.rank < 2 ||
            tenon_node_attr(node, names[side])->kind)
            continue;
        if (side == FUSED_X &&
            (perm.at[perm.rank - 1] != perm.rank - 1 || node->inputs[FUSED_W]->type->rank < 3))
            continue;

        TenonNode *fused = product_absorb(node, node, patch);

        tenon_node_set_input(fused, side, source->inputs[0]);
        tenon_node_set_ints(fused, names[side], (size_t)perm.rank, perm.at);
        return TENON_OK;
    }
    return TENON_DECLINED;
}

static TenonStatus allow_winograd(const TenonNode *node, TenonGraph *patch)
{
    const TenonValue *w = node->inputs[FUSED_W]->type;

    if (w->rank != 4 || w->dims[2] != 3 || w->dims[3] != 3 || tenon_node_attr(node, "winograd")->i)
        return TENON_DECLINED;
    tenon_node_set_int(product_absorb(node, node, patch), "winograd", 1);
    return TENON_OK;
}

/* The training form has been expanded by now. */
static bool has_constant_channels(const TenonNode *node)
{
    const TenonValue *x = node->inputs[0]->type;

    if (!operand_is_f32(node->inputs[0]) || x->rank < 2)
        return false;
    for (size_t i = 1; i < node->n_inputs; i++) {
        const TenonOperand *parameter = node->inputs[i];

        if (!operand_is_f32(parameter) || !parameter->is_constant || parameter->type->rank != 1 ||
            parameter->type->dims[0] != x->dims[1])
            return false;
    }
    return true;
}

/* Where the channels are last, or a Transpose has just put them first, BatchNormalization becomes
 * a Mul and an Add, which sink and fold as any others do. */
static TenonStatus split_batch_norm(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *const *inputs = node->inputs;
    int rank = inputs[0]->type->rank;
    int64_t dims[TENON_MAX_RANK] = {-1};
    Perm perm;

    if (!has_constant_channels(node) || (rank > 2 && !comes_from_channels_last(node, 0, &perm)))
        return TENON_DECLINED;
    for (int axis = 1; axis < rank; axis++)
        dims[axis] = 1;

    TenonOperand *shape = lower_ints(patch, (size_t)rank - 1, dims);
    TenonOperand *epsilon = lower_scalar(patch, TENON_F32, tenon_node_attr(node, "epsilon")->f);
    TenonOperand *deviation = APPLY(patch, "Sqrt", APPLY(patch, "Add", inputs[4], epsilon));
    TenonOperand *scale = APPLY(patch, "Div", inputs[1], deviation);
    TenonOperand *shift = APPLY(patch, "Sub", inputs[2], APPLY(patch, "Mul", inputs[3], scale));
    TenonOperand *y = APPLY(patch, "Mul", inputs[0], APPLY(patch, "Reshape", scale, shape));

    y = APPLY(patch, "Add", y, APPLY(patch, "Reshape", shift, shape));
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

const TenonRule *const fuse_rules[] = {
    RULE(split_batch_norm, "BatchNormalization", TENON_PHASE_LAYOUT),
    RULE(allow_winograd, FUSED_CONV, TENON_PHASE_FUSE),
    RULE(fuse_transpose, NULL, TENON_PHASE_FUSE),
    RULE(fuse_scale, NULL, TENON_PHASE_FUSE),
    RULE(fuse_bias, NULL, TENON_PHASE_FUSE),
    RULE(fuse_residual, NULL, TENON_PHASE_FUSE),
    RULE(fuse_clamp, NULL, TENON_PHASE_FUSE),
    RULE(fuse_activation, NULL, TENON_PHASE_FUSE),
    NULL,
};
