"""Tenon has what the operators of OpenVINO, TI's TIDL and Enflame's TopsInference come to.

The two vendors' layers are standard operators, which have tests of their own. Those here are the
layers that take several operators, or particular attributes.
"""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from arrays import normal
from harness import ROOT, TenonError, assert_same, check, run_tenon, tenon, text_model
from openvino_layers import Net

TABLE = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared")) / "operators.tsv"
F32 = np.float32


@pytest.mark.skipif(not TABLE.exists(), reason="there is no table of operators")
@pytest.mark.parametrize("source", ["openvino", "tidl", "topsinference"])
def test_every_opcode_in_the_table_is_served(source):
    with TABLE.open() as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        wanted = {name for row in rows if row["source"] == source for name in row["opcode"].split()}
    plugins = json.loads(tenon("plugins", "--json").stdout)["plugins"]
    served = {op["opcode"] for plugin in plugins for op in plugin["operators"]}
    assert len(wanted) > 30
    assert wanted - served - {"-"} == set()


@pytest.mark.parametrize(("auto_pad", "pads"), [("SAME_LOWER", (1, 0)), ("SAME_UPPER", (0, 1))])
def test_a_stride_offset_says_where_the_odd_padding_goes(auto_pad, pads, rng):
    """TIDL's TopLeft and Center."""
    x, w = normal(rng, 1, 1, 6, 6), normal(rng, 1, 1, 3, 3)
    window = f'<kernel_shape=[3, 3], strides=[2, 2], auto_pad="{auto_pad}">'
    model = text_model(
        f"""(float[1,1,6,6] x) => (conv, most, mean) {{
            conv = Conv{window}(x, w)
            most = MaxPool{window}(x)  mean = AveragePool{window}(x) }}""",
        w=w,
    )
    padded = np.pad(x[0, 0], pads, constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3))[None, None, ::2, ::2]
    expected = [np.nansum(windows * w, (4, 5)), np.nanmax(windows, (4, 5))]
    assert_same(run_tenon(model, [x]), [*expected, np.nanmean(windows, (4, 5))])


def test_a_convolution_layer_takes_sparse_weights_any_activation_and_pooling(rng):
    activations = ["Identity(c)", "Relu(c)", "PRelu(c, slopes)", "Clip(c, zero, six)"]
    body = " ".join(
        f"""c{i} = Conv<group=2, strides=[2, 1], dilations=[1, 2]>(x, w, bias)
            a{i} = {activation.replace("(c", f"(c{i}")}
            y{i} = MaxPool<kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1>(a{i})"""
        for i, activation in enumerate(activations)
    )
    w = normal(rng, 6, 2, 3, 3) * (rng.random((6, 2, 3, 3)) < 0.2)
    constants = {"w": w, "bias": normal(rng, 6), "slopes": normal(rng, 6, 1, 1)}
    text = f"(float[1,4,11,9] x) => (y0, y1, y2, y3) {{ {body} }}"
    check(text_model(text, zero=F32(0), six=F32(6), **constants), [4 * normal(rng, 1, 4, 11, 9)])


def test_an_elementwise_layer_takes_sixteen_inputs(rng):
    names = [f"x{i}" for i in range(16)]
    products = " ".join(f"p{i} = Mul({'p' if i > 1 else 'x'}{i - 1}, x{i})" for i in range(1, 16))
    model = text_model(
        f"""({", ".join(f"float[5] {name}" for name in names)}) => (total, most, p15) {{
            total = Sum({", ".join(names)})  most = Max({", ".join(names)})  {products} }}"""
    )
    x = normal(rng, 16, 5)
    assert_same(run_tenon(model, list(x)), [x.sum(0), x.max(0), x.prod(0)], atol=1e-6)


def test_a_quantised_inner_product_ends_in_a_float_softmax(rng):
    """TIDL's scales are powers of two, and its data is signed without a zero point."""
    model = text_model(
        """(int8[2,3,2,2] x) => (y, best) {
            rows = Flatten(x)  q = QLinearMatMul(rows, sx, zero, w, sw, zero, sy, zero)
            logits = DequantizeLinear(q, sy)  y = Softmax(logits)  best = ArgMax<axis=1>(y) }""",
        w=np.int8(rng.integers(-60, 60, (12, 5))),
        zero=np.int8(0),
        **{name: F32(2.0**power) for name, power in {"sx": -7, "sw": -6, "sy": -5}.items()},
    )
    check(model, [np.int8(rng.integers(-60, 60, (2, 3, 2, 2)))])


@pytest.mark.parametrize("policy", ["stretch", "not_smaller"])
def test_a_data_layer_resizes_crops_and_orders_an_image(policy, rng):
    """Stretched to 4 by 4, or fitted to 4 by 6; halving a side averages pairs."""
    model = text_model(
        f"""(float[1,H,W,3] image) => (rgb, bgr) {{
            resized = Resize<mode="linear", axes=[1, 2], keep_aspect_ratio_policy="{policy}">(
                image, , , size)
            cropped = CenterCropPad<axes=[1, 2]>(resized, crop)
            rgb = Transpose<perm=[0, 3, 1, 2]>(cropped)  bgr = Gather<axis=1>(rgb, order) }}""",
        size=[4, 4],
        crop=[2, 2],
        order=[2, 1, 0],
    )
    width = 4 if policy == "stretch" else 6
    image = normal(rng, 1, 8, 2 * width, 3)
    resized = image.reshape(1, 4, 2, width, 2, 3).mean((2, 4))
    rgb = resized[:, 1:3, width // 2 - 1 : width // 2 + 1].transpose(0, 3, 1, 2)
    assert_same(run_tenon(model, [image]), [rgb, rgb[:, ::-1]])


def test_key_points_follow_the_boxes_that_are_kept(rng):
    """A key point is decoded like a box's centre. Box 2 suppresses box 0."""
    model = text_model(
        """(float[1,3,4] boxes, float[1,1,3] scores, float[3,8,2] deltas) => (points) {
            kept = NonMaxSuppression<center_point_box=1>(boxes, scores, most, overlap)
            rows = Gather<axis=1>(kept, two)
            scaled = Mul(deltas, scales)  steps = Mul(scaled, sizes)  all = Add(steps, centres)
            points = Gather(all, rows) }""",
        most=[9],
        overlap=F32([0.5]),
        two=2,
        scales=(scales := F32([0.1, 0.2])),
        sizes=(sizes := 1 + rng.random((3, 1, 2), F32)),
        centres=(centres := normal(rng, 3, 1, 2)),
    )
    boxes, deltas = F32([[[0, 0, 2, 2], [9, 9, 2, 2], [0.1, 0, 2, 2]]]), normal(rng, 3, 8, 2)
    expected = (centres + deltas * scales * sizes)[[2, 1]]
    assert_same(run_tenon(model, [boxes, F32([[[0.5, 0.3, 0.9]]]), deltas]), [expected])


DETECTION = {
    "background_label_id": 0,
    "top_k": 20,
    "keep_top_k": [10],
    "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
    "nms_threshold": 0.45,
    "confidence_threshold": 0.1,
    "normalized": True,
    "share_location": True,
}


def check_net(net, outputs, feeds):
    net.results(outputs)
    expected = net.run_openvino(feeds)
    assert (expected[0][0, 0, :5, 2] > 0.1).all()
    assert_same(net.run_tenon(feeds), expected)


def reshaped(net, x, *shape):
    return net.layer("Reshape", 1, [x, net.constant(np.int64(shape))], special_zero=False)[0]


@pytest.mark.parametrize(
    ("kind", "anchors", "scoring"),
    [
        ("PriorBox", {"min_size": [12.0], "max_size": [24.0]}, ("SoftMax", {"axis": 1})),
        ("PriorBoxClustered", {"width": [9.0, 20.0], "height": [15.0, 8.0]}, ("Sigmoid", {})),
    ],
)
def test_ssd_heads_make_their_own_anchors(kind, anchors, scoring, rng):
    """TIDL's meta-architectures for Caffe and for ONNX."""
    net, feeds = Net(), [normal(rng, 1, 32 * 4), normal(rng, 32, 3)]
    offsets, logits = map(net.parameter, feeds)
    sizes = [net.constant(np.int64([side, side])) for side in (4, 64)]
    grid = {"step": 16.0, "offset": 0.5, "variance": [0.1, 0.1, 0.2, 0.2], "clip": False}
    (priors,) = net.layer(kind, 1, sizes, flip=False, **grid, **anchors)
    (scores,) = net.layer(scoring[0], 1, [logits], **scoring[1])
    inputs = [offsets, reshaped(net, scores, 1, -1), reshaped(net, priors, 1, 2, -1)]
    check_net(net, net.layer("DetectionOutput", 8, inputs, **DETECTION), feeds)


@pytest.mark.parametrize("method", ["max", "bilinear"])
def test_a_second_stage_classifies_the_proposals_of_the_first(method, rng):
    """TIDL's meta-architecture for Faster R-CNN, on an image of 96 by 96."""
    net = Net()
    feeds = [rng.random((1, 4, 6, 6), F32), normal(rng, 1, 8, 6, 6) / 5, normal(rng, 1, 3, 6, 6)]
    objectness, deltas, features = map(net.parameter, feeds)
    anchors = {"base_size": 16, "feat_stride": 16, "ratio": [1.0], "scale": [1.5, 3.0]}
    limits = {"pre_nms_topn": 60, "post_nms_topn": 12, "nms_thresh": 0.7, "min_size": 1}
    image = net.constant(F32([96, 96, 1]))
    (rois,) = net.layer("Proposal", 1, [objectness, deltas, image], **anchors, **limits)
    (scaled,) = net.layer("Multiply", 1, [rois, net.constant(F32([0] + [1 / 96] * 4))])
    pooling = {"pooled_h": 2, "pooled_w": 2, "spatial_scale": 1 / 16, "method": method}
    (pooled,) = net.layer(
        "ROIPooling", 2, [features, rois if method == "max" else scaled], **pooling
    )
    offsets, logits = (
        net.layer("MatMul", 1, [reshaped(net, pooled, 12, -1), net.constant(w / 40)])[0]
        for w in (normal(rng, 12, 4), 9 * normal(rng, 12, 3))
    )
    (scores,) = net.layer("SoftMax", 1, [logits], axis=1)
    (priors,) = net.layer("Gather", 8, [scaled, *map(net.constant, (np.arange(1, 5), np.int64(1)))])
    inputs = [reshaped(net, offsets, 1, -1), reshaped(net, scores, 1, -1)]
    inputs.append(reshaped(net, priors, 1, 1, -1))
    attrs = DETECTION | {"variance_encoded_in_target": True}
    check_net(net, net.layer("DetectionOutput", 8, inputs, **attrs), feeds)


def test_a_layer_without_a_plugin_is_named():
    model = text_model("(float[1] x) => (y) { y = com.ti.Custom(x) }", domains={"com.ti": 1})
    with pytest.raises(TenonError, match=r"unsupported operator.*com\.ti::Custom"):
        run_tenon(model, [F32([1])])
