"""The layers as ONNX files have them, in the domain org.openvinotoolkit."""

import numpy as np
from arrays import normal, pick

from .layer import MAKERS, Layer, OnnxForm, counts, flag, maker
from .priors import detection_output, prior_box, prior_box_clustered
from .proposals import (
    detectron_detection_output,
    detectron_features,
    detectron_prior_grid,
    detectron_proposals,
    detectron_top_k,
    generate_proposals,
)


def onnx_form(rng, layer, required=(), **more):
    """`layer` as an ONNX node that leaves some attributes to their defaults."""
    attrs = {k: v for k, v in layer.attrs.items() if k in required or rng.random() < 0.7}
    return OnnxForm(layer.kind, 1, layer.inputs, attrs | more, layer.n_outputs)


@maker
def onnx_detection_output(rng):
    layer = detection_output(rng)
    layer.attrs["keep_top_k"] = layer.attrs["keep_top_k"][0]
    layer.attrs["code_type"] = pick(rng, "", "caffe.PriorBoxParameter.") + "CENTER_SIZE"
    required = ["nms_threshold", "share_location", "variance_encoded_in_target"]
    return onnx_form(
        rng, layer, required + ["normalized"] * (not layer.attrs["normalized"]), eta=1.0
    )


@maker
def onnx_priors(rng):
    layer = pick(rng, prior_box, prior_box_clustered)(rng)
    layer.inputs = [np.zeros((1, 1, *size), np.float32) for size in layer.inputs]
    required = layer.attrs.keys() - {"clip", "flip", "offset", "variance", "step_h", "step_w"}
    return onnx_form(rng, layer, required, img_size=0)


@maker
def onnx_generate_proposals(rng):
    info, anchors, deltas, scores = generate_proposals(rng).inputs
    attrs = {"nms_thresh": 0.5, "pre_nms_topN": 30, "post_nms_topN": 9, "min_size": 12.0}
    layer = Layer("GenerateProposals", 1, [scores, deltas, info, anchors[0, 0]], attrs, 3)
    layer.attrs["legacy_plus_one"] = 0
    return onnx_form(rng, layer)


def add_onnx_detectron(make, *required):
    def make_form(rng):
        return onnx_form(rng, make(rng), required)

    MAKERS[f"onnx_{make.__name__}"] = make_form


add_onnx_detectron(detectron_detection_output, "num_classes")
add_onnx_detectron(detectron_proposals, "pre_nms_count")
add_onnx_detectron(detectron_prior_grid)
add_onnx_detectron(detectron_features)
add_onnx_detectron(detectron_top_k, "max_rois")


@maker
def onnx_deformable_conv(rng):
    n, group, deformable_groups, stride, dilation, kernel = counts(rng, 2, 2, 2, 2, 2, 3)
    attrs = {"strides": [stride, 1], "dilations": [1, dilation], "kernel_shape": [kernel] * 2}
    attrs |= {"group": group, "deformable_groups": deformable_groups}
    reach, same = np.array([1, dilation]) * (kernel - 1), (-(-7 // stride), 8)
    padding, (height, width) = pick(
        rng,
        ({}, (np.array([6, 7]) - reach) // [stride, 1] + 1),
        ({"pads": [1, 0, 2, 3]}, (np.array([9, 10]) - reach) // [stride, 1] + 1),
        ({"auto_pad": "SAME_UPPER"}, same),
        ({"auto_pad": "SAME_LOWER"}, same),
    )
    n_taps = deformable_groups * kernel**2
    inputs = [
        normal(rng, n, 4, 7, 8),
        normal(rng, n, 2 * n_taps, height, width),
        normal(rng, 6, 4 // group, kernel, kernel),
        normal(rng, n, n_taps, height, width),
    ]
    return OnnxForm("DeformableConv2D", 1, inputs[: pick(rng, 3, 4)], attrs | padding)


@maker
def onnx_fake_quantize(rng):
    shape = pick(rng, (), (1, 3, 1, 1))
    bounds = [np.float32(sign * rng.uniform(0.5, 2, shape)) for sign in (-1, 1, -1, 1)]
    attrs, constants = {"levels": pick(rng, 2, 16, 256)}, pick(rng, (), (1, 2, 3, 4))
    return OnnxForm("FakeQuantize", 1, [normal(rng, 2, 3, 4, 5), *bounds], attrs, 1, constants)


@maker
def onnx_swish(rng):
    beta = pick(rng, [], [np.float32(0.5)], [np.float32([2.5])])
    return OnnxForm("Swish", 1, [normal(rng, 3, 7), *beta], constants=pick(rng, (), (1,)))


@maker
def onnx_normalize(rng):
    x, is_shared = normal(rng, *counts(rng, 2, 5, 4, 4)[: pick(rng, 2, 3, 4)]), flag(rng)
    attrs = {"eps": pick(rng, 1e-10, 0.5), "across_spatial": flag(rng), "channel_shared": is_shared}
    inputs = [x, normal(rng, 1 if is_shared else x.shape[1])]
    return OnnxForm("Normalize", 1, inputs, attrs, constants=(1,))


@maker
def onnx_group_norm(rng):
    kind, (n_groups,) = pick(rng, "GroupNorm", "ExperimentalDetectronGroupNorm"), counts(rng, 3)
    x = normal(rng, 2, 6, 3, 5, scale=pick(rng, 1, 0.003))
    inputs = [x, *normal(rng, 2, *pick(rng, (6,), (1, 6, 1, 1)))]
    return onnx_form(rng, Layer(kind, 1, inputs, {"eps": 0.01}), num_groups=n_groups)
