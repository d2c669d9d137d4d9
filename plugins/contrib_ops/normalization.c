/* The Skip, Simplified and Embed forms of layer normalization. */
#include "contrib_ops/contrib.h"

/* A standard @opcode with the node's epsilon, which differs from the standard's by default. */
static TenonNode *normalize(const TenonCall *call, TenonGraph *patch, const char *opcode,
                            size_t n_inputs, TenonOperand *const *inputs, size_t n_outputs)
{
    TenonNode *node = tenon_graph_add_node(patch, opcode, TENON_NEWEST_OPSET, NULL, n_inputs,
                                           inputs, n_outputs, NULL);

    tenon_node_set_attr(node, "epsilon", tenon_attr(call, "epsilon"));
    return node;
}

/* What RMSNormalization multiplies @x by, as float32. */
static TenonOperand *inverse_rms(const TenonCall *call, TenonGraph *patch, TenonOperand *x,
                                 TenonOperand *axes)
{
    TenonOperand *wide = lower_cast(patch, x, TENON_F32);
    TenonOperand *mean = APPLY(patch, "ReduceMean", APPLY(patch, "Mul", wide, wide), axes);
    TenonOperand *epsilon = lower_scalar(patch, TENON_F32, tenon_attr(call, "epsilon")->f);

    return APPLY(patch, "Reciprocal", APPLY(patch, "Sqrt", APPLY(patch, "Add", mean, epsilon)));
}

enum { SKIP_Y, SKIP_MEAN, SKIP_INVERSE_DEVIATION, SKIP_SUM };

static TenonOperand *skip_sum(const TenonCall *call, TenonGraph *patch, size_t bias)
{
    /* The bias goes first, where it fuses into the product that made the input. */
    TenonOperand *sum = contrib_add_input(call, patch, call->node->inputs[0], bias);

    sum = contrib_add_input(call, patch, sum, 1);
    lower_output(call, patch, SKIP_SUM, sum);
    return sum;
}

static TenonStatus skip_expand(TenonCall *call, TenonGraph *patch)
{
    if (contrib_is_narrow(call->inputs[0]))
        return lower_widen(call, patch);

    bool has_moments = tenon_output(call, SKIP_MEAN) || tenon_output(call, SKIP_INVERSE_DEVIATION);
    TenonNode *node = normalize(call, patch, "LayerNormalization",
                                LIST(TenonOperand *, skip_sum(call, patch, 4),
                                     call->node->inputs[2], tenon_node_input(call->node, 3)),
                                has_moments ? 3 : 1);

    for (size_t i = 0; i < node->n_outputs; i++)
        lower_output(call, patch, i, node->outputs[i]);
    return TENON_OK;
}

static const TenonOp skip_layer_normalization = {
    CONTRIB_OP("SkipLayerNormalization"),
    .signature = "input: T, skip: T, gamma: T, beta?: T, bias?: T -> output: T, mean?: float32, "
                 "inv_std_var?: float32, input_skip_bias_sum?: T",
    .attributes = "epsilon: float = 1e-12",
    .expand = skip_expand,
};

static TenonStatus skip_simplified_expand(TenonCall *call, TenonGraph *patch)
{
    if (contrib_is_narrow(call->inputs[0]))
        return lower_widen(call, patch);

    TenonOperand *sum = skip_sum(call, patch, 3);
    TenonNode *node = normalize(call, patch, "RMSNormalization",
                                LIST(TenonOperand *, sum, call->node->inputs[2]), 1);

    lower_output(call, patch, SKIP_Y, node->outputs[0]);
    if (tenon_output(call, SKIP_MEAN))
        lower_output(
            call, patch, SKIP_MEAN,
            APPLY(patch, "ReduceMean", lower_cast(patch, sum, TENON_F32), INTS(patch, -1)));
    if (tenon_output(call, SKIP_INVERSE_DEVIATION))
        lower_output(call, patch, SKIP_INVERSE_DEVIATION,
                     inverse_rms(call, patch, sum, INTS(patch, -1)));
    return TENON_OK;
}

static const TenonOp skip_simplified_layer_normalization = {
    CONTRIB_OP("SkipSimplifiedLayerNormalization"),
    .signature = "input: T, skip: T, gamma: T, bias?: T -> output: T, mean?: float32, "
                 "inv_std_var?: float32, input_skip_bias_sum?: T",
    .attributes = "epsilon: float = 1e-12",
    .expand = skip_simplified_expand,
};

static TenonStatus simplified_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0];
    TenonNode *node = normalize(call, patch, "RMSNormalization", 2, call->node->inputs, 1);
    int64_t axis = tenon_attr(call, "axis")->i;

    tenon_node_set_int(node, "axis", axis);
    lower_output(call, patch, 0, node->outputs[0]);
    if (tenon_output(call, 1)) {
        TenonOperand *all_axes = contrib_count_along(patch, APPLY(patch, "Shape", x), 0);
        TenonOperand *axes =
            APPLY(patch, "Slice", all_axes, INTS(patch, axis), INTS(patch, TENON_MAX_RANK));

        lower_output(call, patch, 1, inverse_rms(call, patch, x, axes));
    }
    return TENON_OK;
}

/* ONNX Runtime puts this in the standard's domain. */
static const TenonOp simplified_layer_normalization = {
    TENON_OP_INIT,
    .name = "SimplifiedLayerNormalization",
    .signature = "x: T, scale: V=floats -> y: V, inv_std_var?: float32",
    .attributes = "axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1",
    .dtypes = TENON_FLOATS,
    .traits = TENON_PURE,
    .expand = simplified_expand,
};

enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };

/* How many tokens of each batch the mask marks with a 1; zeros without a mask. */
static TenonOperand *count_tokens(const TenonNode *node, TenonGraph *patch)
{
    TenonOperand *mask = tenon_node_input(node, MASK);
    TenonOperand *marks =
        mask ? APPLY(patch, "Equal", mask, lower_scalar(patch, TENON_I32, 1))
             : APPLY(patch, "Mul", node->inputs[IDS], lower_scalar(patch, TENON_I32, 0));
    TenonOperand *counts =
        APPLY(patch, "ReduceSum", lower_cast(patch, marks, TENON_I32), INTS(patch, 1));

    tenon_node_set_int(counts->producer, "keepdims", 0);
    return counts;
}

static TenonStatus embed_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *inputs = call->node->inputs;
    TenonOperand *position_ids = tenon_node_input(call->node, POSITION_IDS);

    if (!inputs[SEGMENT_IDS] != !inputs[SEGMENTS])
        return tenon_fail(call, TENON_INVALID_GRAPH,
                          "segment_ids and segment_embedding must be given together");
    if (!position_ids)
        position_ids = contrib_count_along(patch, inputs[IDS], 1);

    TenonOperand *sum = APPLY(patch, "Add", APPLY(patch, "Gather", inputs[WORDS], inputs[IDS]),
                              APPLY(patch, "Gather", inputs[POSITIONS], position_ids));

    if (inputs[SEGMENTS])
        sum =
            APPLY(patch, "Add", sum, APPLY(patch, "Gather", inputs[SEGMENTS], inputs[SEGMENT_IDS]));

    TenonNode *node = normalize(call, patch, "LayerNormalization",
                                LIST(TenonOperand *, sum, inputs[GAMMA], inputs[BETA]), 1);

    lower_output(call, patch, 0, node->outputs[0]);
    if (tenon_output(call, 1))
        lower_output(call, patch, 1, count_tokens(call->node, patch));
    lower_output(call, patch, 2, sum);
    return TENON_OK;
}

static const TenonOp embed_layer_normalization = {
    CONTRIB_OP("EmbedLayerNormalization"),
    .signature = "input_ids: int32, segment_ids?: int32, word_embedding: T, position_embedding: T, "
                 "segment_embedding?: T, gamma: T, beta: T, mask?: int32, position_ids?: int32 -> "
                 "output: T, mask_index?: int32, embedding_sum?: T",
    .attributes = "epsilon: float = 1e-12, mask_index_type?: int",
    .expand = embed_expand,
};

const TenonOp *const contrib_normalization_ops[] = {
    &skip_layer_normalization,
    &skip_simplified_layer_normalization,
    &simplified_layer_normalization,
    &embed_layer_normalization,
    NULL,
};
