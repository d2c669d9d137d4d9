"""OpenVINO's detection layers and their forms in ONNX files, against the `openvino` package."""

from dataclasses import replace

import numpy as np
import pytest
from arrays import normal
from harness import ISAS, TenonError, assert_same, compiled_opcodes, run_tenon, text_model
from openvino_detection_cases import MAKERS, Layer, boxes

f32 = np.float32


def run(layer):
    return run_tenon(*layer.model())


def changed(layer, inputs=None, **attrs):
    """`layer` with some attributes replaced, and the inputs that `inputs` maps by their index."""
    new = [(inputs or {}).get(i, x) for i, x in enumerate(layer.inputs)]
    return replace(layer, inputs=new, attrs=layer.attrs | attrs)


@pytest.mark.parametrize("name", MAKERS)
def test_random_layers_match_openvino(name, rng):
    for i in range(3):
        layer = MAKERS[name](rng)
        actual = run_tenon(*layer.model(dynamic=i == 1), isa=ISAS[i % len(ISAS)])
        assert_same(actual, layer.expected())


# The second box overlaps the first by exactly a half, and the third overlaps neither.
BOXES, SCORES = f32([[[0, 0, 1, 1], [0, 0, 1, 0.5], [5, 5, 6, 6]]]), f32([[[0.75, 0.5, 0.25]]])
ROTATED = f32([[[0, 0, 1, 1, 0], [0, 0, 1, 0.5, 0], [5, 5, 1, 1, 0]]])
MAPS, ROIS = np.arange(32, dtype=f32).reshape(2, 1, 4, 4), f32([[1, 0, 0, 3, 3]])


def nms(kind, opset, rows, *limits):
    return Layer(kind, opset, [rows, SCORES, np.int64(9), *f32(limits)], {}, 3, (2, 3, 4))


NMS = nms("NonMaxSuppression", 9, BOXES, 0.5, 0.25)
MULTICLASS = Layer("MulticlassNms", 9, [BOXES, SCORES], {"iou_threshold": 0.5}, 3)
PER_CLASS = replace(MULTICLASS, inputs=[BOXES, SCORES[0], np.int32([2, 1])])
MATRIX = Layer("MatrixNms", 8, [BOXES, SCORES], {}, 3)
SSD = Layer(
    "DetectionOutput",
    8,
    [np.zeros((1, 12), f32), SCORES[0], BOXES.reshape(1, 1, 12)],
    {"keep_top_k": [4], "nms_threshold": 0.5, "background_label_id": -1, "normalized": 1}
    | {"variance_encoded_in_target": 1},
)
PRIORS = Layer("PriorBox", 8, [np.int64([2, 2]), np.int64([8, 8])], {"min_size": [2.0]})
SCALE, POOLED = {"spatial_scale": 1.0}, {"pooled_h": 1, "pooled_w": 1}
POOL = Layer("ROIPooling", 2, [MAPS, ROIS], SCALE | POOLED)
ONE_BIN = SCALE | {"output_dim": 1, "group_size": 1}
PSROI = Layer("PSROIPooling", 1, [MAPS, ROIS], ONE_BIN | {"mode": "average"})
DEFORMABLE = Layer("DeformablePSROIPooling", 1, [MAPS, ROIS], ONE_BIN)
ALIGN = Layer(
    "ROIAlign",
    9,
    [MAPS, ROIS[:, 1:], np.int32([1])],
    SCALE | POOLED | {"sampling_ratio": 0, "mode": "avg"},
)


@pytest.mark.parametrize(
    "layer",
    [
        NMS,
        nms("NMSRotated", 13, ROTATED, 0.5, 0.25),
        changed(MULTICLASS, score_threshold=0.25),
        changed(MATRIX, score_threshold=0.25),
        changed(SSD, confidence_threshold=0.25),
        changed(NMS, {1: np.full((1, 2, 3), 0.5, f32)}),
        changed(SSD, {1: np.full((1, 6), 0.5, f32)}, keep_top_k=[2]),
    ],
    ids=lambda layer: layer.kind,
)
def test_ties_and_values_at_a_threshold_go_as_in_openvino(layer):
    assert_same(run(layer), layer.expected())


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize("layer", [SSD, MATRIX, POOL, PSROI], ids=lambda layer: layer.kind)
def test_other_floats_keep_their_type(layer, dtype):
    expected = [y.astype(dtype) if y.dtype == f32 else y for y in layer.expected()]
    assert_same(run(replace(layer, inputs=[x.astype(dtype) for x in layer.inputs])), expected)


def test_a_nan_score_is_no_candidate_and_a_nan_box_overlaps_nothing():
    layer = changed(NMS, {4: f32(0)})
    assert run(changed(layer, {1: f32([[[np.nan, 0.5, 0.25]]])}))[0][:, 2].tolist() == [1, 2]
    rows = np.where([[[True], [False], [False]]], f32(np.nan), BOXES)
    assert run(changed(layer, {0: rows}))[0][:, 2].tolist() == [0, 1, 2]


@pytest.mark.parametrize("layer", [POOL, PSROI, DEFORMABLE], ids=lambda layer: layer.kind)
def test_regions_that_are_nowhere_on_the_map_give_zeros(layer):
    rois = f32([[0] + [value] * 4 for value in (np.nan, np.inf, -1e30, 1e30)])
    assert_same(run(changed(layer, {1: rois})), [np.zeros((4, 1, 1, 1), f32)])


def test_without_boxes_nothing_is_selected():
    nothing = {0: BOXES[:, :0], 1: SCORES[..., :0]}
    assert [y.shape for y in run(changed(NMS, nothing))] == [(0, 3), (0, 3), (1,)]
    assert [y.tolist() for y in run(changed(MATRIX, nothing))] == [[], [], [0]]
    (rows,) = run(replace(SSD, inputs=[x[..., :0] for x in SSD.inputs]))
    assert rows.ravel().tolist() == [-1] + [0] * 27
    assert run(changed(POOL, {1: ROIS[:0]}))[0].shape == (0, 1, 1, 1)


def test_an_empty_map_pools_to_zeros():
    for layer in (POOL, ALIGN, DEFORMABLE):
        assert run(changed(layer, {0: MAPS[:, :, :0]}))[0].tolist() == [[[[0]]]]


def test_top_k_pads_with_zeros(rng):
    rois = boxes(rng, 3)
    layer = Layer("ExperimentalDetectronTopKROIs", 6, [rois, f32([1, 3, 2])], {"max_rois": 5})
    assert_same(run(layer), [np.pad(rois[[1, 2, 0]], [(0, 2), (0, 0)])])


def test_a_prior_grid_smaller_than_its_map_pads_with_zeros():
    inputs = [f32([[-1, -2, 1, 2]]), MAPS[:1, :, :2, :2], np.zeros((1, 1, 8, 8), f32)]
    layer = Layer("ExperimentalDetectronPriorGridGenerator", 6, inputs, {"h": 1})
    assert run(layer)[0].tolist() == [[1, 2, 3, 6], [5, 2, 7, 6], [0] * 4, [0] * 4]


def test_pooling_between_convolutions_adds_no_transpose(rng):
    model = text_model(
        """(float[1,8,9,9] x, float[5,5] rois) => (float[5,8,2,2] y) {
            map = Conv(x, w)
            pooled = openvino.ROIPooling <output_size = [4, 4], spatial_scale = 1.0> (map, rois)
            y = Conv(pooled, w)
        }""",
        domains={"openvino": 2},
        w=normal(rng, 8, 8, 3, 3),
    )
    opcodes = compiled_opcodes(model)
    at = opcodes.index("tenon::ROIPoolingChannelsLast")
    assert opcodes[at - 1] == opcodes[at + 1] == "tenon::Conv"


def made(name, inputs=None, **attrs):
    return changed(MAKERS[name](np.random.default_rng(0)), inputs, **attrs)


def test_a_sampling_ratio_of_minus_one_adapts_as_in_torchvision():
    adaptive = made("roi_align", sampling_ratio=0)
    assert_same(run(changed(adaptive, sampling_ratio=-1)), adaptive.expected())


REFUSALS = [
    (changed(SSD, code_type="CENTRE"), "code_type is 'CENTRE'"),
    (changed(SSD, {0: np.zeros((1, 8), f32)}), r"box_logits .* shape \[1,12\]"),
    (changed(SSD, keep_top_k=[2**62]), "overflow|too large"),
    (changed(SSD, normalized=0, input_width=0), "input_width is 0"),
    (replace(changed(SSD, num_classes=2), opset=1), r"class_preds .* shape \[1,6\]"),
    (replace(SSD, inputs=[*SSD.inputs, np.zeros((1, 6), f32)]), "3 inputs or 5"),
    (changed(PRIORS, aspect_ratio=[0.0]), "aspect_ratio has the value 0"),
    (changed(PRIORS, fixed_size=[4.0], density=[np.nan]), "density has the value nan"),
    (changed(PRIORS, variance=[0.1, 0.2]), "variance has 2 values"),
    (changed(PRIORS, {0: np.int64([-1, 2])}), "output_size is -1x2"),
    (changed(PRIORS, {0: np.int64([2**40, 2**40])}), "overflow|too large"),
    (changed(PRIORS, {1: np.int64([0, 8])}), "image_size is 0x8"),
    (made("prior_box_clustered", width=[1.0] * 9), "width has 9 values"),
    (changed(NMS, {1: SCORES[..., :2]}), r"scores .* shape \[1,\?,3\]"),
    (nms("NonMaxSuppression", 9, BOXES, 0.5, 0, -1), "soft_nms_sigma is -1"),
    (changed(MULTICLASS, nms_eta=1.5), "nms_eta is 1.5"),
    (changed(PER_CLASS, {2: np.int32([2, 2])}), "gives image 1 2 boxes, but 1 are left"),
    (changed(PER_CLASS, {2: np.int32([-1, 2])}), "gives image 0 -1 boxes"),
    (changed(MATRIX, keep_top_k=-2), "keep_top_k is -2"),
    (made("proposal", framework="mxnet"), "framework is 'mxnet'"),
    (made("proposal", scale=[1.0] * 9), "class_probs .* must have shape"),
    (made("proposal", {2: f32([np.nan, 9, 1])}), "image_shape has the size nanx9"),
    (made("generate_proposals", nms_eta=0.5), "nms_eta is 0.5"),
    (made("detectron_proposals", {1: np.zeros((1, 4), f32)}), "anchors .* must have shape"),
    (made("detectron_detection_output", deltas_weights=[1.0]), "deltas_weights has 1 values"),
    (made("detectron_prior_grid", h=99), "h is 99"),
    (made("detectron_features", pyramid_scales=[0]), "pyramid_scales has no positive value"),
    (changed(POOL, {1: f32([[2, 0, 0, 1, 1]])}), "region 0 has batch index 2"),
    (changed(POOL, {0: MAPS[0]}), "must have rank 4"),
    (changed(POOL, pooled_w=0), "pooled size is 1x0"),
    (changed(PSROI, {1: f32([[np.nan, 0, 0, 1, 1]])}), "region 0 has batch index"),
    (changed(PSROI, group_size=2), r"features .* shape \[\?,4,\?,\?\]"),
    (changed(DEFORMABLE, spatial_bins_x=0), "spatial_bins are 1x0"),
    (replace(DEFORMABLE, inputs=[MAPS, ROIS, np.zeros((1, 4, 1, 1), f32)]), "has 4 channels"),
    (changed(ALIGN, {2: np.int32([-2])}), "region 0 has batch index -2"),
    (changed(ALIGN, {1: f32([[0, 0, 1e9, 1e9]])}), "region 0 needs 1e.18 samples"),
    (made("region_yolo", classes=99), "data .* must have shape"),
    (made("reorg_yolo", stride=[7]), "stride 7 must divide"),
    (made("onnx_deformable_conv", pads=[1]), "pads has 1 values"),
]


@pytest.mark.parametrize(("layer", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_bad_nodes_are_refused_with_their_cause(layer, message):
    with pytest.raises(TenonError, match=message):
        run(layer)
