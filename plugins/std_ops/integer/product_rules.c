/* Rewrites that make a product of dequantised tensors an integer one, and fold into it what
 * follows, in the order that integer.h gives. */
#include "common/dtypes.h"
#include "common/lower.h"
#include "common/perm.h"
#include "common/rules.h"
#include "common/shape.h"
#include "std_ops/dense/dense.h"
#include "std_ops/dense/fused.h"
#include "std_ops/integer/quantization.h"
#include "std_ops/quantize/scales.h"

static TenonStatus transpose_weights(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *weights = node_source(node, 0);
    Perm perm;

    if (!tenon_node_is(weights, DEQUANTIZE_WEIGHTS) || !perm_of_node(node, &perm))
        return TENON_DECLINED;

    TenonNode *copy = node_absorb(weights, node, patch);

    tenon_node_set_input(copy, 0, perm_apply(patch, weights->inputs[0], perm));
    if (scale_axis(weights) >= 0)
        tenon_node_set_int(copy, "axis", perm_inverse(perm).at[scale_axis(weights)]);
    return TENON_OK;
}

static TenonStatus fold_weights(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *y = lower_apply(patch, "DequantizeLinear", node->n_inputs, node->inputs);

    tenon_node_set_int(y->producer, "axis", tenon_node_attr(node, "axis")->i);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

/* Whether @node is a float product into which nothing but a convolution's bias is folded. */
static bool is_bare_product(const TenonNode *node)
{
    if (tenon_node_is(node, FUSED_MATMUL))
        return node->n_inputs == 2 && node->n_attrs == 1 &&
               tenon_node_attr(node, "b_perm")->n_values == 2;
    return tenon_node_is(node, "MatMul") ||
           (tenon_node_is(node, FUSED_CONV) && node->n_inputs <= FUSED_BIAS + 1 &&
            !tenon_node_attr(node, "low")->kind && !tenon_node_attr(node, "high")->kind &&
            !tenon_node_attr(node, "activation")->kind);
}

static TenonStatus integer_product(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *x = node_source(node, FUSED_X);
    const TenonOperand *real_w = tenon_node_input(node, FUSED_W);
    const TenonNode *w = real_w ? real_w->producer : NULL;

    if (!tenon_node_is(w, DEQUANTIZE_WEIGHTS) || !is_bare_product(node) || !dequantizes_bytes(x))
        return TENON_DECLINED;

    const TenonAttr *perm = tenon_node_attr(node, "b_perm");
    bool is_conv = tenon_node_is(node, FUSED_CONV),
         is_transposed = perm->kind && perm->ints[0] != 0;
    int channel_axis = is_conv || is_transposed ? 0 : 1;
    const TenonValue *type = w->inputs[0]->type;
    TenonOperand *bias = tenon_node_input(node, FUSED_BIAS), *codes = w->inputs[0];

    if (!integer_weights_fit(type, is_conv, channel_axis) || scale_axis(w) == 1 - channel_axis ||
        scale_axis(w) > 1 || (bias && (int64_t)bias->type->n_elements != type->dims[0]))
        return TENON_DECLINED;
    if (is_transposed)
        codes = lower_transpose(patch, codes, LIST(int64_t, 1, 0));

    TenonOperand *zero = tenon_node_input(w, ZERO_POINT);
    TenonOperand *y = APPLY(patch, is_conv ? INTEGER_CONV : INTEGER_MATMUL, x->inputs[0], codes,
                            tenon_node_input(x, ZERO_POINT), zero, NULL,
                            APPLY(patch, "Mul", x->inputs[SCALE], w->inputs[SCALE]), bias);

    for (size_t i = 0; is_conv && i < node->n_attrs; i++)
        if (strcmp(node->attrs[i]->name, "winograd") != 0)
            tenon_node_set_attr(y->producer, node->attrs[i]->name, node->attrs[i]);
    tenon_node_set_int(y->producer, "to", TENON_F32);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

/* Whether @node, which may be NULL, dequantises matrices of bytes, at most by a scale per column.
 */
static bool dequantizes_columns(const TenonNode *node)
{
    if (!tenon_node_is(node, "DequantizeLinear"))
        return false;

    const TenonValue *codes = node->inputs[0]->type, *scale = node->inputs[SCALE]->type;

    return codes->rank >= 2 &&
           (dequantizes_bytes(node) ||
            (tenon_dtype_in(codes->dtype, BYTE_DTYPES) && scale->dtype == TENON_F32 &&
             scale->rank == 1 && scale->dims[0] > 1 &&
             tenon_node_attr(node, "block_size")->i == 0 && scale_axis(node) == codes->rank - 1));
}

/* What makes input @index, or else what a Transpose that makes it takes. */
static const TenonNode *source_before_transpose(const TenonNode *node, size_t index, Perm *out_perm)
{
    const TenonNode *source = node_source(node, index);

    if (perm_of_node(source, out_perm) && dequantizes_bytes(node_source(source, 0)))
        return node_source(source, 0);
    *out_perm = (Perm){0};
    return source;
}

/* Then packing the other factor as bytes in each run is slower than the product in floats. */
static bool has_few_rows(const TenonValue *x)
{
    enum { MIN_ROWS = 16 };

    return x->rank == 1 ||
           (x->rank > 1 && x->dims[x->rank - 2] >= 0 && x->dims[x->rank - 2] < MIN_ROWS);
}

/* Its phase is after that of fuse_attention, which so takes the products that it wants. */
static TenonStatus integer_batch_product(const TenonNode *node, TenonGraph *patch)
{
    if (tenon_node_is(node, FUSED_CONV) || !is_bare_product(node) ||
        has_few_rows(node->inputs[0]->type))
        return TENON_DECLINED;

    Perm x_perm, w_perm;
    const TenonNode *x = source_before_transpose(node, 0, &x_perm);
    const TenonNode *w = source_before_transpose(node, 1, &w_perm);
    const TenonAttr *b_perm = tenon_node_attr(node, "b_perm");

    if (!dequantizes_bytes(x) || !dequantizes_columns(w) || (b_perm->kind && scale_axis(w) >= 0) ||
        node->outputs[0]->type->dtype != TENON_F32)
        return TENON_DECLINED;

    TenonOperand *b = perm_apply(patch, w->inputs[0], w_perm);
    TenonOperand *y = APPLY(patch, INTEGER_BATCH_MATMUL, perm_apply(patch, x->inputs[0], x_perm),
                            b_perm->kind ? lower_transpose(patch, b, 2, b_perm->ints) : b,
                            tenon_node_input(x, ZERO_POINT), tenon_node_input(w, ZERO_POINT), NULL,
                            APPLY(patch, "Mul", x->inputs[SCALE], w->inputs[SCALE]));

    tenon_node_set_int(y->producer, "to", TENON_F32);
    tenon_graph_replace(patch, node->outputs[0], y);
    return TENON_OK;
}

static TenonStatus fuse_integer_transpose(const TenonNode *node, TenonGraph *patch)
{
    static const char *const names[] = {"a_perm", "b_perm"};
    Perm perm;

    for (size_t side = 0; side < 2; side++) {
        if (tenon_node_attr(node, names[side])->kind || !perm_of_input(node, side, &perm) ||
            perm.rank < 2 || (side == PRODUCT_X && perm.at[perm.rank - 1] != perm.rank - 1))
            continue;

        TenonNode *fused = node_absorb(node, node, patch);

        tenon_node_set_input(fused, side, node->inputs[side]->producer->inputs[0]);
        tenon_node_set_ints(fused, names[side], (size_t)perm.rank, perm.at);
        return TENON_OK;
    }
    return TENON_DECLINED;
}

/* The integer product that makes input @index, as a @dtype, for @node alone; or NULL. */
static const TenonNode *product_before(const TenonNode *node, size_t index, TenonDType dtype)
{
    const TenonNode *source = tenon_node_sole_source(node, index);

    return (tenon_node_is(source, INTEGER_CONV) || tenon_node_is(source, INTEGER_MATMUL) ||
            tenon_node_is(source, INTEGER_BATCH_MATMUL)) &&
                   source->outputs[0]->type->dtype == dtype
               ? source
               : NULL;
}

static TenonStatus fuse_integer_cast(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *product = product_before(node, 0, TENON_I32);

    if (!product || node->outputs[0]->type->dtype != TENON_F32)
        return TENON_DECLINED;
    tenon_node_set_int(node_absorb(product, node, patch), "to", TENON_F32);
    return TENON_OK;
}

/* Whether @x varies along no axis but the channels of @product, and adds none to its output. */
static bool fits_channels(const TenonOperand *x, const TenonNode *product)
{
    const TenonValue *type = x->type, *w = product->inputs[PRODUCT_W]->type;
    int64_t n_channels = tenon_node_is(product, INTEGER_BATCH_MATMUL)
                             ? 1
                             : w->dims[tenon_node_is(product, INTEGER_CONV) ? 0 : 1];

    if (!tenon_shape_is_known(type) || type->rank > MAX(product->outputs[0]->type->rank, 1))
        return false;
    return type->n_elements == 1 ||
           ((int64_t)type->n_elements == n_channels && last_dim(type) == n_channels);
}

/* Sets input @index of @product to `input OPCODE x`, or to @x if it is left out. */
static void fold_into(TenonNode *product, size_t index, const char *opcode, TenonOperand *x)
{
    TenonOperand *old = tenon_node_input(product, index);

    if (x->type->rank > 1)
        x = APPLY(product->graph, "Reshape", x, INTS(product->graph, -1));
    tenon_node_set_input(product, index, old ? APPLY(product->graph, opcode, old, x) : x);
}

/* The factor of a dynamically quantised product is no constant. */
static TenonStatus fuse_integer_affine(const TenonNode *node, TenonGraph *patch)
{
    bool is_factor = tenon_node_is(node, "Mul");

    if (!(is_factor || tenon_node_is(node, "Add")) || node->n_attrs > 0)
        return TENON_DECLINED;

    TenonDType dtype = node->outputs[0]->type->dtype;

    if (dtype != TENON_F32 && (dtype != TENON_I32 || is_factor))
        return TENON_DECLINED;
    for (size_t side = 0; side < 2; side++) {
        const TenonNode *product = product_before(node, side, dtype);
        TenonOperand *x = node->inputs[1 - side];

        if (!product || !fits_channels(x, product) ||
            (!x->is_constant && (!is_factor || tenon_node_input(product, PRODUCT_SCALE))))
            continue;

        TenonNode *fused = node_absorb(product, node, patch);

        if (is_factor)
            fold_into(fused, PRODUCT_SCALE, "Mul", x);
        if (!is_factor || tenon_node_input(product, PRODUCT_BIAS))
            fold_into(fused, dtype == TENON_I32 ? PRODUCT_OFFSET : PRODUCT_BIAS, node->opcode, x);
        return TENON_OK;
    }
    return TENON_DECLINED;
}

static TenonStatus fuse_quantize(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *product = product_before(node, 0, TENON_F32);
    Quantization quantization;

    if (!product)
        return TENON_DECLINED;
    TENON_TRY(quantization_of(node, "QuantizeLinear", &quantization));

    TenonNode *fused = node_absorb(product, node, patch);

    if (!tenon_node_input(product, PRODUCT_SCALE))
        tenon_node_set_input(fused, PRODUCT_SCALE, lower_scalar(patch, TENON_F32, 1));
    fold_into(fused, PRODUCT_SCALE, "Div", node->inputs[SCALE]);
    if (tenon_node_input(product, PRODUCT_BIAS))
        fold_into(fused, PRODUCT_BIAS, "Div", node->inputs[SCALE]);
    codes_set(fused, quantization);
    return TENON_OK;
}

static bool has_codes_attributes(const TenonNode *node)
{
    static const char *const opcodes[] = {INTEGER_CONV,         INTEGER_MATMUL,
                                          INTEGER_BATCH_MATMUL, INTEGER_ARITHMETIC,
                                          INTEGER_AVERAGE_POOL, INTEGER_GLOBAL_AVERAGE_POOL};

    for (size_t i = 0; i < N_ITEMS(opcodes); i++)
        if (tenon_node_is(node, opcodes[i]))
            return tenon_dtype_in(node->outputs[0]->type->dtype, BYTE_DTYPES);
    return false;
}

static TenonStatus fuse_integer_clamp(const TenonNode *node, TenonGraph *patch)
{
    const TenonNode *source = tenon_node_sole_source(node, 0);
    const TenonValue *value;

    if (!has_codes_attributes(source) ||
        !(tenon_node_is(node, "Max") || tenon_node_is(node, "Min")) || node->n_inputs != 2 ||
        !node->inputs[1]->is_constant || node->inputs[1]->type->rank != 0)
        return TENON_DECLINED;
    TENON_TRY(tenon_operand_value(node->inputs[1], &value));

    TenonNode *fused = node_absorb(source, node, patch);
    CodeRange codes = codes_read(source);
    int64_t bound = tensor_int_at(value, 0);
    bool raises = tenon_node_is(node, "Max");

    tenon_node_set_int(fused, "low", raises ? MAX(codes.low, bound) : MIN(codes.low, bound));
    tenon_node_set_int(fused, "high", raises ? MAX(codes.high, bound) : MIN(codes.high, bound));
    return TENON_OK;
}

const TenonRule *const integer_product_rules[] = {
    RULE(transpose_weights, "Transpose", TENON_PHASE_SIMPLIFY),
    RULE(integer_product, NULL, TENON_PHASE_SIMPLIFY),
    RULE(integer_batch_product, NULL, TENON_PHASE_LAYOUT),
    RULE(fold_weights, DEQUANTIZE_WEIGHTS, TENON_PHASE_LAYOUT),
    RULE(fuse_integer_transpose, INTEGER_BATCH_MATMUL, TENON_PHASE_FUSE),
    RULE(fuse_integer_cast, "Cast", TENON_PHASE_FUSE),
    RULE(fuse_integer_affine, NULL, TENON_PHASE_FUSE),
    RULE(fuse_quantize, "QuantizeLinear", TENON_PHASE_FUSE),
    RULE(fuse_integer_clamp, NULL, TENON_PHASE_FUSE),
    NULL,
};
