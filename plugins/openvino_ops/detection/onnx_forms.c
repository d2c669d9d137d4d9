/* The domain org.openvinotoolkit, in which ONNX files use some of OpenVINO's layers. Each operator
 * lowers to its layer, or to standard operators. */
#include "openvino_ops/detection/detection.h"
#include "openvino_ops/detection/forms.h"

/* The descriptor's data is the OpCode of the layer of the same name. */
#define ONNX_FORM(type)                                                                            \
    TENON_OP_INIT, .domain = "org.openvinotoolkit", .name = type, .dtypes = TENON_FLOATS,          \
                   .traits = TENON_PURE, .data = "openvino::" type

/* Exporters write these, as Caffe and Detectron had them, and OpenVINO reads none. */
#define UNREAD_PRIOR_ATTRIBUTES ", img_h?: int, img_w?: int, img_size?: int"
#define UNREAD_FEATURES_ATTRIBUTES                                                                 \
    ", distribute_rois_between_levels?: int, preserve_rois_order?: int, image_id?: int"

/* A layer in its newest form, with as many outputs as the node. */
static TenonNode *add_layer(const TenonCall *call, TenonGraph *patch, const char *opcode,
                            size_t n_inputs, TenonOperand *const *inputs)
{
    return tenon_graph_add_node(patch, opcode, TENON_NEWEST_OPSET, NULL, n_inputs, inputs,
                                call->n_outputs, NULL);
}

/* Gives @layer the node's attributes, all but the @unread. */
static void pass_attrs(const TenonCall *call, TenonNode *layer, size_t n_unread,
                       const char *const *unread)
{
    node_copy_attrs(layer, call->node);
    for (size_t i = 0; i < n_unread; i++)
        tenon_node_set_attr(layer, unread[i], &(TenonAttr){TENON_ATTR_INIT});
}

/* For those that have their layer's inputs and attributes. */
static TenonStatus same_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *layer = add_layer(call, patch, call->op->data, call->n_inputs, call->node->inputs);

    pass_attrs(
        call, layer,
        LIST(const char *, "distribute_rois_between_levels", "preserve_rois_order", "image_id"));
    return lower_to_each(call, patch, layer->outputs);
}

static TenonStatus detection_output_expand(TenonCall *call, TenonGraph *patch)
{
    TenonNode *layer = add_layer(call, patch, call->op->data, call->n_inputs, call->node->inputs);

    pass_attrs(call, layer, LIST(const char *, "eta"));
    tenon_node_set_ints(layer, "keep_top_k", 1, &tenon_attr(call, "keep_top_k")->i);
    tenon_node_set_attr(layer, "normalized", tenon_attr(call, "normalized"));
    return lower_to_each(call, patch, layer->outputs);
}

/* The inputs are the feature map and the image, and the output has a leading axis of 1. */
static TenonStatus lower_priors(TenonCall *call, TenonGraph *patch, size_t n_unread,
                                const char *const *unread)
{
    TENON_TRY(require_rank(call, 0, "the feature map", 4));
    TENON_TRY(require_rank(call, 1, "the image", 4));

    TenonOperand *priors =
        APPLY(patch, call->op->data, lower_dims(patch, call->node->inputs[0], 2, TENON_MAX_RANK),
              lower_dims(patch, call->node->inputs[1], 2, TENON_MAX_RANK));

    pass_attrs(call, priors->producer, n_unread, unread);
    tenon_node_set_attr(priors->producer, "clip", tenon_attr(call, "clip"));
    return lower_to(call, patch, APPLY(patch, "Unsqueeze", priors, INTS(patch, 0)));
}

static TenonStatus prior_box_expand(TenonCall *call, TenonGraph *patch)
{
    return lower_priors(call, patch,
                        LIST(const char *, "img_h", "img_w", "img_size", "step_h", "step_w"));
}

static TenonStatus prior_box_clustered_expand(TenonCall *call, TenonGraph *patch)
{
    return lower_priors(call, patch, LIST(const char *, "img_h", "img_w", "img_size", "flip"));
}

/* As in OpenVINO, every cell has the same anchors, unshifted. */
static TenonStatus generate_proposals_expand(TenonCall *call, TenonGraph *patch)
{
    enum { SCORES, DELTAS, IMAGE_INFO, ANCHORS };
    TenonOperand *const *x = call->node->inputs;

    TENON_TRY(require_rank(call, SCORES, "scores", 4));
    TENON_TRY(require_shape(call, ANCHORS, "anchors", LIST(int64_t, -1, 4)));

    TenonOperand *anchors =
        APPLY(patch, "Expand", x[ANCHORS],
              JOIN(patch, lower_dims(patch, x[SCORES], 2, 4), INTS(patch, 1, 1)));
    TenonNode *layer =
        add_layer(call, patch, call->op->data,
                  LIST(TenonOperand *, x[IMAGE_INFO], anchors, x[DELTAS], x[SCORES]));

    tenon_node_set_attr(layer, "min_size", tenon_attr(call, "min_size"));
    tenon_node_set_attr(layer, "nms_threshold", tenon_attr(call, "nms_thresh"));
    tenon_node_set_attr(layer, "pre_nms_count", tenon_attr(call, "pre_nms_topN"));
    tenon_node_set_attr(layer, "post_nms_count", tenon_attr(call, "post_nms_topN"));
    tenon_node_set_int(layer, "normalized", !tenon_attr(call, "legacy_plus_one")->i);
    return lower_to_each(call, patch, layer->outputs);
}

static TenonStatus deformable_conv_expand(TenonCall *call, TenonGraph *patch)
{
    static const char *const paddings[] = {"explicit", "valid", "same_upper", "same_lower"};
    const TenonAttr *pads = tenon_attr(call, "pads");

    if (pads->n_values != 2 && pads->n_values != 4)
        return tenon_fail(call, TENON_INVALID_ATTRIBUTE, "pads has %zu values, but takes 2 or 4",
                          pads->n_values);

    TenonNode *layer = add_layer(call, patch, "openvino::DeformableConvolution", call->n_inputs,
                                 call->node->inputs);

    pass_attrs(call, layer, LIST(const char *, "pads", "deformable_groups", "kernel_shape"));
    tenon_node_set_ints(layer, "pads_begin", 2, pads->ints);
    tenon_node_set_ints(layer, "pads_end", 2, pads->ints + pads->n_values - 2);
    tenon_node_set_string(layer, "auto_pad", paddings[tenon_attr(call, "auto_pad")->i]);
    tenon_node_set_attr(layer, "deformable_group", tenon_attr(call, "deformable_groups"));
    return lower_to_each(call, patch, layer->outputs);
}

/* With a constant beta, a rewrite makes one Swish of this. */
static TenonStatus swish_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *x = call->node->inputs[0], *beta = tenon_node_input(call->node, 1), *gate = x;

    TENON_TRY(require_scalar(call, 1, "beta"));
    if (beta)
        gate = APPLY(patch, "Mul", x, lower_as_scalar(patch, beta));
    return lower_to(call, patch, APPLY(patch, "Mul", x, APPLY(patch, "Sigmoid", gate)));
}

static TenonStatus normalize_expand(TenonCall *call, TenonGraph *patch)
{
    const TenonTensor *data = call->inputs[0];
    int64_t axes[TENON_MAX_RANK], dims[TENON_MAX_RANK];

    if (data->rank < 2)
        return tenon_fail(call, TENON_SHAPE_MISMATCH,
                          "data (input 0) must have a known rank of 2 or more, but is %s",
                          tenon_describe(call, data));
    for (int i = 0; i < data->rank - 1; i++) {
        axes[i] = i + 1;
        dims[i] = i == 0 ? -1 : 1;
    }

    size_t n_axes = tenon_attr(call, "across_spatial")->i ? data->rank - 1 : 1;
    TenonOperand *weights = call->node->inputs[1];
    TenonOperand *unit = APPLY(patch, "openvino::NormalizeL2", call->node->inputs[0],
                               lower_ints(patch, n_axes, axes));

    tenon_node_set_attr(unit->producer, "eps", tenon_attr(call, "eps"));
    tenon_node_set_string(unit->producer, "eps_mode", "add");
    if (!tenon_attr(call, "channel_shared")->i)
        weights = APPLY(patch, "Reshape", weights, lower_ints(patch, data->rank - 1, dims));
    return lower_to(call, patch, APPLY(patch, "Mul", unit, weights));
}

/* The scale and the bias may have further axes of 1. */
static TenonStatus group_norm_expand(TenonCall *call, TenonGraph *patch)
{
    TenonOperand *const *x = call->node->inputs, *flat = INTS(patch, -1);
    TenonOperand *y = APPLY(patch, "GroupNormalization", x[0], APPLY(patch, "Reshape", x[1], flat),
                            APPLY(patch, "Reshape", x[2], flat));

    tenon_node_set_attr(y->producer, "num_groups", tenon_attr(call, "num_groups"));
    tenon_node_set_attr(y->producer, "epsilon", tenon_attr(call, "eps"));
    return lower_to(call, patch, y);
}

#define FORM(type, signature_text, attribute_text, lowering)                                       \
    &(const TenonOp)                                                                               \
    {                                                                                              \
        ONNX_FORM(type), .signature = (signature_text), .attributes = (attribute_text),            \
                         .expand = (lowering)                                                      \
    }
#define PRIORS_SIGNATURE "features: tensor shape, image: tensor shape -> priors: float32"
#define GROUP_NORM_FORM(type)                                                                      \
    FORM(type, "data: T, scale: T, bias: T -> y: T", "num_groups: int, eps: float = 1e-6",         \
         group_norm_expand)

const TenonOp *const openvino_onnx_forms_ops[] = {
    FORM("DetectionOutput", DETECTION_OUTPUT_SIGNATURE,
         DETECTION_OUTPUT_ATTRIBUTES ", keep_top_k: int = 1, normalized: int = 1, eta?: float",
         detection_output_expand),
    FORM("PriorBox", PRIORS_SIGNATURE,
         PRIOR_BOX_ATTRIBUTES UNREAD_PRIOR_ATTRIBUTES ", step_h?: float, step_w?: float",
         prior_box_expand),
    FORM("PriorBoxClustered", PRIORS_SIGNATURE,
         PRIOR_BOX_CLUSTERED_ATTRIBUTES UNREAD_PRIOR_ATTRIBUTES ", clip: int = 0, flip?: int",
         prior_box_clustered_expand),
    FORM("GenerateProposals",
         "scores: T, deltas: T, im_info: T, anchors: T -> rois: T, scores: T, rois_num: int64",
         "nms_thresh: float = 0.7, pre_nms_topN: int = 6000, post_nms_topN: int = 300, "
         "min_size: float = 1, legacy_plus_one: int = 1, spatial_scale?: float",
         generate_proposals_expand),
    FORM("DeformableConv2D", "data: T, offsets: T, filters: T, mask?: T -> y: T",
         "strides?: ints, dilations?: ints, pads: ints = [0 0], kernel_shape?: ints, "
         "auto_pad: NOTSET|VALID|SAME_UPPER|SAME_LOWER = NOTSET, group: int = 1, "
         "deformable_groups: int = 1",
         deformable_conv_expand),
    FORM("FakeQuantize", "x: T, input_low: T, input_high: T, output_low: T, output_high: T -> y: T",
         "levels: int", same_expand),
    FORM("Swish", "x: T, beta?: T -> y: T", NULL, swish_expand),
    FORM("Normalize", "data: T, weights: T -> y: T",
         "eps: float = 0, across_spatial: int = 0, channel_shared: int = 0", normalize_expand),
    GROUP_NORM_FORM("GroupNorm"),
    GROUP_NORM_FORM("ExperimentalDetectronGroupNorm"),
    FORM("ExperimentalDetectronDetectionOutput", DETECTRON_DETECTION_OUTPUT_SIGNATURE,
         DETECTRON_DETECTION_OUTPUT_ATTRIBUTES, same_expand),
    FORM("ExperimentalDetectronGenerateProposalsSingleImage", DETECTRON_PROPOSALS_SIGNATURE,
         DETECTRON_PROPOSALS_ATTRIBUTES, same_expand),
    FORM("ExperimentalDetectronPriorGridGenerator", DETECTRON_PRIOR_GRID_SIGNATURE,
         DETECTRON_PRIOR_GRID_ATTRIBUTES, same_expand),
    FORM("ExperimentalDetectronROIFeatureExtractor", DETECTRON_FEATURES_SIGNATURE,
         DETECTRON_FEATURES_ATTRIBUTES UNREAD_FEATURES_ATTRIBUTES, same_expand),
    FORM("ExperimentalDetectronTopKROIs", DETECTRON_TOP_K_SIGNATURE, DETECTRON_TOP_K_ATTRIBUTES,
         same_expand),
    NULL,
};
