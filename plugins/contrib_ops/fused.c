/* FusedConv, FusedGemm and FusedMatMul, taken apart for std_ops to fuse in its own way. */
#include "contrib_ops/contrib.h"

/* An @opcode on the node's first three inputs, with all its attributes but the activation's. */
static TenonOperand *unfused(const TenonCall *call, TenonGraph *patch, const char *opcode)
{
    static const char prefix[] = "activation";
    const TenonNode *node = call->node;
    TenonOperand *y = lower_apply(patch, opcode, MIN(node->n_inputs, 3), node->inputs);

    for (size_t i = 0; i < node->n_attrs; i++)
        if (strncmp(node->attrs[i]->name, prefix, strlen(prefix)) != 0)
            tenon_node_set_attr(y->producer, node->attrs[i]->name, node->attrs[i]);
    return y;
}

static TenonStatus fused_conv_expand(TenonCall *call, TenonGraph *patch)
{
    static const size_t n_parameters[] = {0, 0, 0, 0, 1, 2, 2};
    const TenonAttr *activation = tenon_attr(call, "activation");
    const TenonAttr *parameters = tenon_attr(call, "activation_params");
    size_t n_needed = n_parameters[activation->i];
    TenonDType dtype = call->inputs[0]->dtype;

    if (n_needed > 0 && parameters->n_values != n_needed)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "%s takes %zu activation_params, not %zu",
                          activation->s, n_needed, parameters->n_values);

    TenonOperand *y = contrib_add_input(call, patch, unfused(call, patch, "Conv"), 3);

    if (activation->s && strcmp(activation->s, "Clip") == 0) {
        y = APPLY(patch, "Clip", y, lower_scalar(patch, dtype, parameters->floats[0]),
                  lower_scalar(patch, dtype, parameters->floats[1]));
    } else if (activation->s) {
        y = APPLY(patch, activation->s, y);
        for (size_t i = 0; i < n_needed; i++)
            tenon_node_set_float(y->producer, i == 0 ? "alpha" : "beta", parameters->floats[i]);
    }
    return lower_to(call, patch, y);
}

static const TenonOp fused_conv = {
    CONTRIB_OP("FusedConv"),
    .signature = "x: T, w: T packed, b?: T, z?: T -> y: T",
    /* The activations are in the order of n_parameters above. */
    .attributes = "activation?: Relu|Sigmoid|Tanh|HardSwish|LeakyRelu|HardSigmoid|Clip, "
                  "activation_params?: floats, auto_pad?: string, dilations?: ints, group?: int, "
                  "kernel_shape?: ints, pads?: ints, strides?: ints",
    .expand = fused_conv_expand,
};

static TenonStatus fused_gemm_expand(TenonCall *call, TenonGraph *patch)
{
    const char *activation = tenon_attr(call, "activation")->s;
    TenonOperand *y = unfused(call, patch, "Gemm");

    if (activation) {
        y = APPLY(patch, activation, y);
        tenon_node_set_attr(y->producer, "alpha", tenon_attr(call, "activation_alpha"));
        tenon_node_set_attr(y->producer, "beta", tenon_attr(call, "activation_beta"));
        tenon_node_set_attr(y->producer, "gamma", tenon_attr(call, "activation_gamma"));
    }
    return lower_to(call, patch, y);
}

static const TenonOp fused_gemm = {
    CONTRIB_OP("FusedGemm"),
    .signature = "a: T, b: T packed, c?: T -> y: T",
    .attributes = "activation?: Relu|Sigmoid|Tanh|LeakyRelu|HardSigmoid|Elu|Selu|Softplus|Softsign|"
                  "ThresholdedRelu, activation_alpha?: float, activation_beta?: float, "
                  "activation_gamma?: float, alpha?: float, beta?: float, transA?: int, "
                  "transB?: int",
    .expand = fused_gemm_expand,
};

/* Input @index as MatMul takes it. Its rows come before its batch axes if it @is_batch_inside. */
static TenonOperand *arranged(const TenonCall *call, TenonGraph *patch, size_t index,
                              bool is_transposed, bool is_batch_inside)
{
    TenonOperand *x = call->node->inputs[index];
    int rank = call->inputs[index]->rank;
    int64_t perm[TENON_MAX_RANK];

    if ((!is_transposed && !is_batch_inside) || rank == 0 || rank == 1)
        return x;
    if (rank < 0) {
        x = APPLY(patch, "Einsum", x);
        tenon_node_set_string(x->producer, "equation",
                              !is_batch_inside ? "...ij->...ji"
                              : is_transposed  ? "i...j->...ji"
                                               : "i...j->...ij");
        return x;
    }
    for (int axis = 0; axis < rank - 2; axis++)
        perm[axis] = axis + is_batch_inside;
    perm[rank - 2 + is_transposed] = is_batch_inside ? 0 : rank - 2;
    perm[rank - 1 - is_transposed] = rank - 1;
    return lower_transpose(patch, x, (size_t)rank, perm);
}

static TenonStatus fused_matmul_expand(TenonCall *call, TenonGraph *patch)
{
    /* The product may overflow a narrow type until it is scaled. */
    if (contrib_is_narrow(call->inputs[0]))
        return lower_widen(call, patch);

    float alpha = tenon_attr(call, "alpha")->f;
    TenonOperand *a =
        arranged(call, patch, 0, tenon_attr(call, "transA")->i, tenon_attr(call, "transBatchA")->i);
    TenonOperand *b =
        arranged(call, patch, 1, tenon_attr(call, "transB")->i, tenon_attr(call, "transBatchB")->i);
    TenonOperand *y = APPLY(patch, "MatMul", a, b);

    if (alpha != 1)
        y = APPLY(patch, "Mul", y, lower_scalar(patch, call->inputs[0]->dtype, alpha));
    return lower_to(call, patch, y);
}

static const TenonOp fused_matmul = {
    CONTRIB_OP("FusedMatMul"),
    .signature = "a: T, b: T packed -> y: T",
    .attributes = "alpha: float = 1, transA: int = 0, transB: int = 0, transBatchA: int = 0, "
                  "transBatchB: int = 0",
    .expand = fused_matmul_expand,
};

const TenonOp *const contrib_fused_ops[] = {&fused_conv, &fused_gemm, &fused_matmul, NULL};
