"""Seeded random nodes of OpenVINO's detection layers. `MAKERS` has a function for each kind."""

import io
from dataclasses import dataclass, field

import numpy as np
from harness import node_model
from openvino_layers import CORE, EXACT, layer_net

MAKERS = {}


@dataclass
class Layer:
    kind: str
    opset: int
    inputs: list
    attrs: dict = field(default_factory=dict)
    n_outputs: int = 1
    constants: tuple = ()

    def arguments(self):
        attrs = {key: value for key, value in self.attrs.items() if value != []}
        return {"n_outputs": self.n_outputs, "constants": self.constants, **attrs}

    def model(self, dynamic=False):
        opcode = f"openvino::{self.kind}"
        return node_model(
            opcode, self.inputs, opset=self.opset, dynamic=dynamic, **self.arguments()
        )

    def as_openvino_reads_it(self):
        net, _ = layer_net(self.kind, self.opset, self.inputs, **self.arguments())
        return CORE.read_model(net.xml(), bytes(net.weights))

    def expected(self):
        """What OpenVINO gives, with zeros where it leaves an output unwritten."""
        compiled = CORE.compile_model(self.as_openvino_reads_it(), "CPU", EXACT)
        feeds = self.model()[1]
        if self.kind == "ROIAlign":
            # Its memory is not safe once a list ends early.
            feeds[2] = np.maximum(feeds[2], 0)
        outputs = list(compiled(feeds).to_tuple())
        if self.kind == "ROIAlign":
            outputs[0][np.cumsum(self.inputs[2] == -1) > 0] = 0
        if self.kind == "Proposal" and self.opset >= 4:
            ends = outputs[0][:, 0].reshape(len(self.inputs[0]), -1) == -1
            outputs[1][np.cumsum(ends, 1).ravel() > 0] = 0
        return outputs


class OnnxForm(Layer):
    """A node of the domain org.openvinotoolkit, for OpenVINO to read from the same ONNX file."""

    def model(self, dynamic=False):
        opcode = f"org.openvinotoolkit::{self.kind}"
        return node_model(opcode, self.inputs, opset=1, dynamic=dynamic, **self.arguments())

    def as_openvino_reads_it(self):
        return CORE.read_model(io.BytesIO(self.model()[0].SerializeToString()))


def maker(function):
    MAKERS[function.__name__] = function
    return function


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def flag(rng):
    return pick(rng, False, True)


def counts(rng, *limits):
    """A number from 1 to each limit."""
    return [int(rng.integers(1, limit + 1)) for limit in limits]


def normal(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def distinct_scores(rng, *shape):
    """Scores in (0, 1) without ties, which OpenVINO leaves to its sorting algorithm."""
    n = int(np.prod(shape))
    return ((rng.permutation(n) + rng.uniform(0.2, 0.8, n)) / n).astype(np.float32).reshape(shape)


def boxes(rng, *shape, extent=1.0):
    """Boxes that often overlap, and at times reach out of a square of this side."""
    centres = rng.uniform(0.1, 0.9, (*shape, 2))
    halves = rng.uniform(0.03, 0.3, (*shape, 2))
    return (extent * np.concatenate([centres - halves, centres + halves], -1)).astype(np.float32)


@maker
def detection_output(rng):
    n, n_classes, n_priors = counts(rng, 3, 5, 90)
    opset, shares, normalized, encoded, mxnet = pick(rng, 1, 8), *(flag(rng) for _ in range(4))
    priors = boxes(rng, pick(rng, 1, n), n_priors, extent=1 if normalized else 40)
    if not normalized:
        priors = np.insert(priors, 0, 0, axis=2)
        priors[:, pick(rng, n_priors, n_priors // 2) :, 0] = -1
    priors = priors.reshape(len(priors), 1, -1)
    if not encoded:
        variances = rng.uniform(0.1, 0.3, priors.shape).astype(np.float32)
        priors = np.concatenate([priors, variances], 1)
    n_offsets = 4 * n_priors * (1 if shares else n_classes)
    inputs = [
        normal(rng, n, n_offsets, scale=0.1),
        distinct_scores(rng, n, n_priors * n_classes),
        priors,
    ]
    if flag(rng):
        inputs += [distinct_scores(rng, n, 2 * n_priors), normal(rng, n, n_offsets, scale=0.1)]
    attrs = {
        "background_label_id": 0 if mxnet else pick(rng, -1, 0, 1),
        "top_k": pick(rng, -1, 7, 100),
        "keep_top_k": [pick(rng, -1, 5, 20, 200)],
        "code_type": "caffe.PriorBoxParameter." + pick(rng, "CORNER", "CENTER_SIZE"),
        "variance_encoded_in_target": encoded,
        "share_location": shares,
        "nms_threshold": pick(rng, 0.2, 0.45),
        "confidence_threshold": pick(rng, 0.01, 0.5),
        "clip_before_nms": flag(rng),
        "clip_after_nms": flag(rng),
        "decrease_label_id": mxnet,
        "normalized": normalized,
        "input_height": 40,
        "input_width": 44,
        "objectness_score": 0.3,
    }
    if opset == 1:
        attrs["num_classes"] = n_classes
    return Layer("DetectionOutput", opset, inputs, attrs)


def grid_layer(rng, kind, opset, attrs):
    dtype = pick(rng, np.int32, np.int64)
    inputs = [dtype(counts(rng, 5, 6)), dtype(counts(rng, 200, 200)) + 30]
    attrs |= {
        "clip": flag(rng),
        "offset": pick(rng, 0.0, 0.5),
        "variance": pick(rng, [], [0.3], [0.1, 0.15, 0.2, 0.25]),
    }
    # OpenVINO halves an odd fixed size in one way when it folds the layer, as it does in a model
    # of known shapes, and in another when it runs it.
    # It can only fold one that puts the maximum size last.
    must_fold = "fixed_size" in attrs or not attrs.get("min_max_aspect_ratios_order", True)
    constants = (0, 1) if must_fold else pick(rng, (), (0,), (0, 1))
    return Layer(kind, opset, inputs, attrs, constants=constants)


@maker
def prior_box(rng):
    opset, (n,) = pick(rng, 1, 8), counts(rng, 3)
    sizes = rng.uniform(8, 60, n)
    attrs = {
        "aspect_ratio": pick(rng, [], [2.0], [1.0, 2.0, 0.5, 3.0, 2.0]),
        "flip": flag(rng),
        "step": pick(rng, 0.0, 16.0),
    }
    dense = {"fixed_size": sizes.tolist(), "density": rng.uniform(1, 4, n).tolist()}
    attrs |= pick(
        rng,
        {"min_size": sizes.tolist()},
        {"min_size": sizes.tolist(), "max_size": (2 * sizes).tolist()},
        {"min_size": sizes.tolist(), "max_size": [70.0]},
        {"min_size": (sizes / 99).tolist(), "scale_all_sizes": 0, "step": pick(rng, -1.0, 0.1)},
        dense,
        {**dense, "fixed_ratio": [2.0], "aspect_ratio": []},
    )
    if opset == 8:
        attrs["min_max_aspect_ratios_order"] = flag(rng)
    return grid_layer(rng, "PriorBox", opset, attrs)


@maker
def prior_box_clustered(rng):
    widths, heights = rng.uniform(4, 90, (2, *counts(rng, 5))).tolist()
    steps = {name: pick(rng, 0.0, step) for name, step in [("step", 8.0), ("step_w", 9.0)]}
    attrs = {"width": widths, "height": heights, "step_h": pick(rng, 0.0, 0.0, 7.0), **steps}
    return grid_layer(rng, "PriorBoxClustered", 1, attrs)


def nms_layer(rng, kind, opset, rows, attrs, sigma=()):
    """`rows` are the boxes. Opsets 1 to 4 have one output, and opset 1 no choice of its type."""
    n, n_boxes = rows.shape[:2]
    scores = distinct_scores(rng, n, *counts(rng, 4), n_boxes)
    limits = [pick(rng, np.int32, np.int64)(pick(rng, 3, 1000))]
    limits += map(np.float32, [pick(rng, 0.0, 0.2, 0.5), pick(rng, 0.0, 0.3), *sigma])
    attrs["sort_result_descending"] = flag(rng)
    if opset > 1:
        attrs["output_type"] = pick(rng, "i32", "i64")
    if kind == "NonMaxSuppression" and not sigma:
        limits = limits[: pick(rng, 1, 2, 3, 3, 3)]
    constants = tuple(range(2, 2 + len(limits)))
    return Layer(kind, opset, [rows, scores, *limits], attrs, 1 if opset < 5 else 3, constants)


@maker
def non_max_suppression(rng):
    rows = boxes(rng, *counts(rng, 3, 150))
    encoding = pick(rng, "corner", "center")
    if encoding == "corner":
        rows[:, ::3] = rows[:, ::3, [2, 1, 0, 3]]
    else:
        rows[..., 2:] /= 2
    opset = pick(rng, 1, 3, 4, 5, 9)
    return nms_layer(rng, "NonMaxSuppression", opset, rows, {"box_encoding": encoding})


@maker
def soft_nms(rng):
    rows, sigma = boxes(rng, *counts(rng, 3, 60)), [pick(rng, 0.0, 0.2, 0.5, 2.0)]
    return nms_layer(rng, "NonMaxSuppression", pick(rng, 5, 9), rows, {}, sigma)


def rotated_boxes(rng, *shape, extent):
    sizes = rng.uniform(0.05, 0.5, (*shape, 2))
    rows = [extent * rng.random((*shape, 2)), extent * sizes, rng.uniform(-4, 4, (*shape, 1))]
    return np.concatenate(rows, -1).astype(np.float32)


@maker
def nms_rotated(rng):
    rows = rotated_boxes(rng, *counts(rng, 3, 80), extent=20)
    return nms_layer(rng, "NMSRotated", 13, rows, {"clockwise": flag(rng)})


def multiclass_attrs(rng):
    return {
        "sort_result_type": pick(rng, "none", "score", "classid"),
        "sort_result_across_batch": flag(rng),
        "output_type": pick(rng, "i32", "i64"),
        "score_threshold": pick(rng, 0.0, 0.4),
        "nms_top_k": pick(rng, -1, 10),
        "keep_top_k": pick(rng, -1, 15),
        "background_class": pick(rng, -1, 0, 2),
        "normalized": flag(rng),
    }


@maker
def matrix_nms(rng):
    n, n_classes, n_boxes = counts(rng, 3, 4, 70)
    attrs = multiclass_attrs(rng) | {
        "decay_function": pick(rng, "linear", "gaussian"),
        "gaussian_sigma": pick(rng, 0.5, 2.0),
        "post_threshold": pick(rng, 0.0, 0.3),
    }
    inputs = [boxes(rng, n, n_boxes, extent=20), distinct_scores(rng, n, n_classes, n_boxes)]
    return Layer("MatrixNms", 8, inputs, attrs, 3)


@maker
def multiclass_nms(rng):
    n, n_classes, n_boxes = counts(rng, 3, 4, 90)
    attrs = multiclass_attrs(rng)
    attrs |= {"iou_threshold": pick(rng, 0.1, 0.7), "nms_eta": pick(rng, 1.0, 0.9, 0.3)}
    if flag(rng):
        inputs = [boxes(rng, n, n_boxes, extent=20), distinct_scores(rng, n, n_classes, n_boxes)]
        return Layer("MulticlassNms", pick(rng, 8, 9), inputs, attrs, 3)
    inputs = [
        boxes(rng, n_classes, n_boxes, extent=20),
        distinct_scores(rng, n_classes, n_boxes),
        rng.multinomial(n_boxes, [1 / n] * n).astype(pick(rng, np.int32, np.int64)),
    ]
    return Layer("MulticlassNms", 9, inputs, attrs, 3)


def image_info(rng, *shape):
    """Height, width, and one scale or two."""
    info = [90, 110, 1.0, 1.5][: pick(rng, 3, 4)]
    return (info * rng.uniform(1, 1.2, (*shape, len(info)))).astype(np.float32)


@maker
def proposal(rng):
    """Boxes that are too small all score 0, so the limit on those tried leaves them out.

    OpenVINO crashes on a limit below 8.
    """
    n, height, width = counts(rng, 2, 2, 2)
    height, width, opset = height + 4, width + 4, pick(rng, 1, 4)
    ratios, scales = pick(rng, [1.0], [0.5, 1.0, 2.0]), pick(rng, [2.0], [1.5, 3.0])
    n_anchors = len(ratios) * len(scales)
    inputs = [
        distinct_scores(rng, n, 2 * n_anchors, height, width),
        normal(rng, n, 4 * n_anchors, height, width, scale=0.2),
        image_info(rng),
    ]
    min_size = pick(rng, 0, 7)
    attrs = {
        "base_size": 16,
        "pre_nms_topn": n_anchors * height * width // 3 if min_size else pick(rng, 20, 6000),
        "post_nms_topn": pick(rng, 5, 60),
        "nms_thresh": pick(rng, 0.3, 0.7),
        "feat_stride": pick(rng, 8, 14),
        "min_size": min_size,
        "ratio": ratios,
        "scale": scales,
        "clip_before_nms": flag(rng),
        "clip_after_nms": flag(rng),
        "normalize": flag(rng),
        "box_size_scale": pick(rng, 1.0, 5.0),
        "box_coordinate_scale": pick(rng, 1.0, 10.0),
        "framework": pick(rng, "", "tensorflow"),
    }
    return Layer("Proposal", opset, inputs, attrs, 1 if opset == 1 else 2)


@maker
def generate_proposals(rng):
    n, n_anchors, height, width = counts(rng, 3, 4, 6, 7)
    inputs = [
        image_info(rng, n),
        boxes(rng, height, width, n_anchors, extent=100),
        normal(rng, n, 4 * n_anchors, height, width, scale=pick(rng, 0.2, 3)),
        distinct_scores(rng, n, n_anchors, height, width),
    ]
    attrs = {
        "min_size": pick(rng, 0.0, 15.0),
        "nms_threshold": pick(rng, 0.3, 0.7),
        "pre_nms_count": pick(rng, 20, 1000),
        "post_nms_count": pick(rng, 5, 100),
        "normalized": flag(rng),
        "roi_num_type": pick(rng, "i32", "i64"),
    }
    return Layer("GenerateProposals", 9, inputs, attrs, 3)


@maker
def detectron_proposals(rng):
    n_anchors, height, width = (n + 2 for n in counts(rng, 2, 4, 5))
    n_boxes, min_size = n_anchors * height * width, pick(rng, 0.0, 9.0)
    inputs = [
        image_info(rng)[:3],
        boxes(rng, n_boxes, extent=100),
        normal(rng, 4 * n_anchors, height, width, scale=0.2 if min_size else 2),
        distinct_scores(rng, n_anchors, height, width),
    ]
    attrs = {
        "min_size": min_size,
        "nms_threshold": pick(rng, 0.3, 0.7),
        "pre_nms_count": n_boxes // 2 if min_size else 1000,
        "post_nms_count": pick(rng, 5, 100),
    }
    return Layer("ExperimentalDetectronGenerateProposalsSingleImage", 6, inputs, attrs, 2)


@maker
def detectron_detection_output(rng):
    n_rois, n_classes = counts(rng, 60, 5)
    rois = boxes(rng, n_rois, extent=100)
    rois[2::7] = 0
    inputs = [
        rois,
        normal(rng, n_rois, 4 * n_classes, scale=3),
        distinct_scores(rng, n_rois, n_classes),
        np.float32([[90, 110, 1]]),
    ]
    attrs = {
        "score_threshold": pick(rng, 0.05, 0.6),
        "nms_threshold": pick(rng, 0.2, 0.5),
        "num_classes": n_classes,
        "post_nms_count": pick(rng, 4, 2000),
        "max_detections_per_image": pick(rng, 6, 100),
        "class_agnostic_box_regression": flag(rng),
        "max_delta_log_wh": pick(rng, 0.3, 4.0),
        "deltas_weights": [10.0, 9.0, 5.0, 4.0],
    }
    return Layer("ExperimentalDetectronDetectionOutput", 6, inputs, attrs, 3)


@maker
def detectron_prior_grid(rng):
    n_priors, height, width = counts(rng, 4, 6, 7)
    inputs = [boxes(rng, n_priors, extent=30), normal(rng, 1, 2, height, width)]
    attrs = {
        "flatten": flag(rng),
        "h": pick(rng, 0, height),
        "w": pick(rng, 0, width),
        "stride_x": pick(rng, 0.0, 8.0),
        "stride_y": pick(rng, 0.0, 4.5),
    }
    inputs.append(normal(rng, 1, 3, 25, 31))
    return Layer("ExperimentalDetectronPriorGridGenerator", 6, inputs, attrs)


@maker
def detectron_top_k(rng):
    n, max_rois = counts(rng, 50, 50)
    inputs = [boxes(rng, n + max_rois), distinct_scores(rng, n + max_rois) - np.float32(0.5)]
    return Layer("ExperimentalDetectronTopKROIs", 6, inputs, {"max_rois": max_rois})


@maker
def detectron_features(rng):
    n_rois, n_levels, n_channels, side = counts(rng, 20, 4, 70, 4)
    rois = boxes(rng, n_rois, extent=800) * rng.uniform(0.1, 1.2, (n_rois, 1)).astype(np.float32)
    rois[3::5] = 0
    scales = [32, 64, 100, 256]
    levels = [normal(rng, 1, n_channels, 700 // s, 800 // s) for s in scales[:n_levels]]
    attrs = {
        "output_size": side,
        "sampling_ratio": pick(rng, 0, 2),
        "aligned": flag(rng),
        "pyramid_scales": scales,
    }
    return Layer("ExperimentalDetectronROIFeatureExtractor", 6, [rois, *levels], attrs, 2)


def image_indices(rng, n_images, n_rois):
    """At times the list ends early."""
    indices = rng.integers(n_images, size=n_rois)
    indices[n_rois // 2] = pick(rng, -1, 0, 0)
    return indices


def indexed_rois(rng, n_images, extent):
    (n,) = counts(rng, 9)
    return np.insert(boxes(rng, n, extent=extent), 0, image_indices(rng, n_images, n), axis=1)


def feature_maps(rng, n_channels=None):
    n, channels, height, width = counts(rng, 3, 90, 14, 14)
    return normal(rng, n, n_channels or channels, height + 1, width + 1)


@maker
def roi_pooling(rng):
    maps, method = feature_maps(rng), pick(rng, "max", "bilinear")
    rois = indexed_rois(rng, len(maps), 24 if method == "max" else 1)
    attrs = dict(zip(["pooled_h", "pooled_w"], counts(rng, 7, 7), strict=True))
    attrs = pick(rng, attrs, {"output_size": list(attrs.values())})
    attrs |= {"method": method, "spatial_scale": pick(rng, 0.5, 0.3)}
    return Layer("ROIPooling", 2, [maps, rois], attrs)


def align_attrs(rng):
    attrs = dict(zip(["pooled_h", "pooled_w"], counts(rng, 4, 4), strict=True))
    return attrs | {"sampling_ratio": pick(rng, 0, 0, 2, 9), "spatial_scale": pick(rng, 0.5, 0.3)}


@maker
def roi_align(rng):
    maps, opset = feature_maps(rng), pick(rng, 3, 9, 9)
    rois = indexed_rois(rng, len(maps), pick(rng, 3, 28))
    attrs = align_attrs(rng) | {"mode": pick(rng, "avg", "max")}
    if opset == 9:
        attrs["aligned_mode"] = pick(rng, "asymmetric", "half_pixel_for_nn", "half_pixel")
    indices = rois[:, 0].astype(pick(rng, np.int32, np.int64))
    return Layer("ROIAlign", opset, [maps, rois[:, 1:].copy(), indices], attrs)


@maker
def roi_align_rotated(rng):
    maps, (n,) = feature_maps(rng), counts(rng, 6)
    inputs = [maps, rotated_boxes(rng, n, extent=28), rng.integers(len(maps), size=n)]
    return Layer("ROIAlignRotated", 15, inputs, align_attrs(rng) | {"clockwise_mode": flag(rng)})


def psroi_attrs(rng):
    names = ["output_dim", "group_size", "spatial_bins_x", "spatial_bins_y"]
    return dict(zip(names, counts(rng, 4, 4, 3, 3), strict=True))


@maker
def psroi_pooling(rng):
    attrs = psroi_attrs(rng) | {"mode": pick(rng, "average", "bilinear")}
    if attrs["mode"] == "average":
        n_parts, extent, scale = attrs["group_size"] ** 2, 24, pick(rng, 0.5, 0.3)
    else:
        n_parts, extent, scale = attrs["spatial_bins_x"] * attrs["spatial_bins_y"], 2, 0.5
    maps = feature_maps(rng, attrs["output_dim"] * n_parts)
    inputs = [maps, indexed_rois(rng, len(maps), extent)]
    return Layer("PSROIPooling", 1, inputs, attrs | {"spatial_scale": scale})


@maker
def deformable_psroi_pooling(rng):
    attrs, (n_classes, part_size) = psroi_attrs(rng), counts(rng, 2, 4)
    attrs["output_dim"] *= n_classes
    attrs |= {"spatial_scale": pick(rng, 0.5, 0.3), "trans_std": 0.1, "part_size": part_size}
    maps = feature_maps(rng, attrs["output_dim"] * attrs["group_size"] ** 2)
    inputs = [maps, indexed_rois(rng, len(maps), 24)]
    if flag(rng):
        inputs.append(normal(rng, len(inputs[1]), 2 * n_classes, part_size, part_size))
    return Layer("DeformablePSROIPooling", 1, inputs, attrs)


@maker
def region_yolo(rng):
    n, n_classes, n_regions, height, width = counts(rng, 2, 6, 4, 5, 5)
    axis, end_axis = pick(rng, (1, 3), (0, 1), (2, -1), (1, 1))
    attrs = {"coords": pick(rng, 2, 4, 5), "classes": n_classes, "axis": axis, "end_axis": end_axis}
    attrs |= pick(
        rng,
        {"do_softmax": True, "num": n_regions, "anchors": [1.5, 2.5] * n_regions},
        {"do_softmax": False, "num": 9, "mask": list(range(n_regions))},
    )
    x = normal(rng, n, n_regions * (attrs["coords"] + 1 + n_classes), height, width, scale=3)
    return Layer("RegionYolo", 1, [x], attrs)


@maker
def reorg_yolo(rng):
    stride, n, channels, height, width = counts(rng, 3, 2, 3, 4, 4)
    x = normal(rng, n, channels * stride**2, height * stride, width * stride)
    return Layer("ReorgYolo", 2, [x], {"stride": [stride] * pick(rng, 1, 2)})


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
