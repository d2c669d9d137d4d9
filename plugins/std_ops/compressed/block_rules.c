/* Getting constant block-quantised weights to the products and Gathers that use them, still packed.
 * An `expand` keeps them from being folded, and a rule then folds them into each user. */
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "std_ops/compressed/blocks.h"
#include "std_ops/compressed/compressed.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"

/* The most Casts and Transposes that may lie between weights and their user. */
enum { MAX_STEPS = 4 };

static bool is_float_cast(const TenonNode *node)
{
    int64_t to = tenon_node_is(node, "Cast") ? tenon_node_attr(node, "to")->i : 0;

    return to > 0 && to < 64 && tenon_dtype_in((TenonDType)to, FLOATS_UP_TO_F32);
}

static bool has_constant_inputs(const TenonNode *node)
{
    for (size_t i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return false;
    return true;
}

/* Whether the rules below will serve all who read @x, which is @n_steps from weights of @rank. */
static bool can_stay_packed(const TenonOperand *x, int rank, int n_steps, bool is_transposed)
{
    for (size_t i = 0; i < x->n_users; i++) {
        const TenonNode *user = x->users[i];
        bool transposes = rank == 2 && tenon_node_is(user, "Transpose");
        bool is_step = transposes || is_float_cast(user);
        bool is_product = tenon_node_is(user, "MatMul") || tenon_node_is(user, "Gemm");

        if (is_step && n_steps < MAX_STEPS && user->n_outputs == 1 && user->outputs[0] &&
            can_stay_packed(user->outputs[0], rank, n_steps + 1, is_transposed || transposes))
            continue;
        if (is_product && rank == 2 && tenon_node_input(user, 0) != x &&
            tenon_node_input(user, 2) != x)
            continue;
        if ((is_transposed || !tenon_node_is(user, "Gather")) && !tenon_node_is(user, "Shape"))
            return false;
    }
    return true;
}

/* Replaces the node by a DequantizeBlocks on its inputs, and yields that for its attributes. */
static TenonStatus hold(TenonCall *call, TenonGraph *patch, TenonNode **out_held)
{
    const TenonNode *node = call->node;
    TenonDType dtype = call->outputs[0]->dtype;

    if (!has_constant_inputs(node) || !tenon_dtype_in(dtype, FLOATS_UP_TO_F32) ||
        !can_stay_packed(node->outputs[0], call->inputs[0]->rank, 0, false))
        return TENON_DECLINED;

    TenonOperand *y = lower_apply(patch, DEQUANTIZE_BLOCKS, node->n_inputs, node->inputs);

    *out_held = y->producer;
    return lower_to(call, patch, dtype == TENON_F32 ? y : lower_cast(patch, y, dtype));
}

TenonStatus blocks_hold_linear(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *x = call->inputs[0], *scale = call->inputs[1];
    int64_t axis = tenon_attr(call, "axis")->i, block_size = tenon_attr(call, "block_size")->i;
    TenonNode *held;

    if (!has_constant_inputs(call->node) || !tenon_dtype_in(x->dtype, BLOCKS_CODE_DTYPES) ||
        scale->dtype == TENON_F64 || (scale->n_elements == 1 && scale->rank <= 1))
        return TENON_DECLINED;
    /* A matrix with a scale for each slice has one block along its other axis. */
    if (block_size == 0) {
        if (x->rank != 2 || !tenon_dtype_in(x->dtype, SUB_BYTE_INTEGERS) || x->n_elements == 0 ||
            scale->n_elements == 1)
            return TENON_DECLINED;
        axis = axis % 2 == 0;
        block_size = x->dims[axis];
    }
    TENON_TRY(hold(call, patch, &held));
    tenon_node_set_int(held, "axis", axis);
    tenon_node_set_int(held, "block_size", block_size);
    return TENON_OK;
}

TenonStatus blocks_hold_ggml(TenonCall *call, TenonGraph *patch)
{
    TenonNode *held;

    TENON_TRY(hold(call, patch, &held));
    tenon_node_set_string(held, "format", tenon_attr(call, "format")->s);
    return TENON_OK;
}

/* The DequantizeBlocks of constants behind @x, or NULL. Each Transpose on the way flips
 * @is_transposed. */
static const TenonNode *weights_behind(const TenonOperand *x, bool *is_transposed)
{
    const TenonNode *source = x->producer;
    Perm perm;

    for (; source; source = source->inputs[0]->producer) {
        if (perm_of_node(source, &perm) && perm.rank == 2)
            *is_transposed ^= perm.at[0] == 1;
        else if (!is_float_cast(source))
            break;
    }
    return tenon_node_is(source, DEQUANTIZE_BLOCKS) && has_constant_inputs(source) ? source : NULL;
}

/* Gives @user the factors, from input @scale on, and the attributes of @weights. */
static void take_weights(TenonNode *user, size_t scale, const TenonNode *weights)
{
    for (size_t i = DEQUANTIZE_BLOCKS_SCALE; i < weights->n_inputs; i++)
        tenon_node_set_input(user, scale + i - DEQUANTIZE_BLOCKS_SCALE, weights->inputs[i]);
    node_copy_attrs(user, weights);
}

static TenonStatus fuse_block_matmul(const TenonNode *node, TenonGraph *patch)
{
    const TenonAttr *perm = tenon_node_attr(node, "b_perm");

    /* In this phase, nothing but a Gemm's transposition has been folded into a product. */
    if ((!tenon_node_is(node, "MatMul") && !tenon_node_is(node, FUSED_MATMUL)) ||
        node->n_inputs != 2 || node->n_attrs != (perm->kind ? 1 : 0) ||
        node->outputs[0]->type->dtype != TENON_F32 || node->inputs[FUSED_W]->type->rank != 2)
        return TENON_DECLINED;

    bool is_transposed = perm->n_values == 2 && perm->ints[0] == 1;
    const TenonNode *weights = weights_behind(node->inputs[FUSED_W], &is_transposed);

    if (!weights)
        return TENON_DECLINED;

    TenonOperand *y = APPLY(patch, BLOCK_MATMUL, node->inputs[FUSED_X], weights->inputs[0]);

    take_weights(y->producer, BLOCK_MATMUL_SCALE, weights);
    tenon_node_set_int(y->producer, "transposed", is_transposed);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

/* What was done to the whole table on its way to @x is done to the slices in @y instead. */
static TenonOperand *repeat_casts(TenonGraph *patch, const TenonOperand *x, TenonOperand *y)
{
    if (tenon_node_is(x->producer, DEQUANTIZE_BLOCKS))
        return y;
    return lower_cast(patch, repeat_casts(patch, x->producer->inputs[0], y), x->type->dtype);
}

static TenonStatus fuse_block_gather(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *weights = node->inputs[0]->producer;

    for (int i = 0; i <= MAX_STEPS && is_float_cast(weights); i++)
        weights = weights->inputs[0]->producer;
    if (!tenon_node_is(weights, DEQUANTIZE_BLOCKS))
        return TENON_DECLINED;

    TenonOperand *y = APPLY(patch, BLOCK_GATHER, weights->inputs[0], node->inputs[1]);

    take_weights(y->producer, BLOCK_GATHER_SCALE, weights);
    tenon_node_set_int(y->producer, "gather_axis", tenon_node_attr(node, "axis")->i);
    tenon_graph_replace(patch, node->outputs[0], repeat_casts(patch, node->inputs[0], y));
    return TENON_OK;
}

const TenonRule *const block_rules[] = {
    RULE(fuse_block_matmul, NULL, TENON_PHASE_SIMPLIFY),
    RULE(fuse_block_gather, "Gather", TENON_PHASE_SIMPLIFY),
    NULL,
};
