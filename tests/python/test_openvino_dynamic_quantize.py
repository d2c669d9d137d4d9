"""Dynamically quantised IR runs as its ONNX file does, and what only resembles it as written."""

import json

import numpy as np
import onnx
import openvino
import pytest
from harness import (
    assert_same,
    compiled_opcodes,
    node_model,
    run_file,
    run_onnxruntime,
    tenon,
    text_model,
)
from openvino_layers import CORE, EXACT, Net

FUSED = "DynamicQuantizeLinear"


def opcodes_of(path, *args):
    report = json.loads(tenon("info", path, "--compiled", "--json", *args).stdout)
    return [node["opcode"] for node in report["nodes"]]


def converted(model, folder, is_compressed):
    path = folder / "model.xml"
    onnx.save(model, folder / "model.onnx")
    openvino.save_model(openvino.convert_model(folder / "model.onnx"), path, is_compressed)
    return path


def spelt_out(x, **changes):
    """The layers of a DynamicQuantizeLinear, with `changes` to the parts that are named below."""
    net = Net()

    def part(name, usual):
        return changes.pop(name, usual)

    def apply(kind, *inputs, opset=1, **attrs):
        operands = [x if isinstance(x, tuple) else net.constant(np.float32(x)) for x in inputs]
        return net.layer(kind, opset, operands, **attrs)[0]

    def bound(name, reduction, kind):
        axes = net.constant(np.int64(part(f"{name}_axes", range(x.ndim))))
        source = apply("Abs", data) if part(f"{name}_of_magnitudes", False) else data
        extreme = apply(part(f"{name}_reduction", reduction), source, axes, keep_dims=False)
        return apply(kind, *[part(f"{name}_bound", 0), extreme][::order])

    def rounded(name, y):
        return apply("Round", y, opset=5, mode=part(f"{name}_mode", "half_to_even"))

    def as_bytes(name, y):
        y = apply("Clamp", y, min=part(f"{name}_min", 0), max=part(f"{name}_max", 255))
        return apply("Convert", y, destination_type=part(f"{name}_type", "u8"))

    data, order = net.parameter(x), part("order", 1)
    low = bound("low", "ReduceMin", "Minimum")
    span = apply("Subtract", bound("high", "ReduceMax", "Maximum"), low)
    scale = apply(part("scaling", "Multiply"), *[span, part("step", 1 / 255)][::order])
    zero = apply("Divide", apply("Subtract", part("origin", 0), low), scale)
    zero = as_bytes("zero", rounded("zero", zero))
    y = apply("Divide", apply("Multiply", *[data, part("levels", 255)][::order]), span)
    y = apply("Add", rounded("y", y), apply("Convert", zero, destination_type="f32"))
    net.results([as_bytes("y", y), scale, zero])
    assert not changes
    return net


@pytest.fixture
def x(rng):
    return rng.standard_normal((5, 7), np.float32)


@pytest.mark.parametrize(
    "changes", [{}, {"order": -1}, {"scaling": "Divide", "step": 255}], ids=str
)
def test_the_layers_become_one_node(changes, x, tmp_path):
    net = spelt_out(x, **changes)
    path = net.save(tmp_path)
    assert opcodes_of(path) == [FUSED]
    assert FUSED not in opcodes_of(path, "--set", "disable=recognise_dynamic_quantize")
    assert_same(run_file(path, [x]), net.run_openvino([x]), atol=0)


@pytest.mark.parametrize(
    "changes",
    [
        {"low_bound": -9},
        {"high_bound": 9},
        {"low_axes": [0]},
        {"high_axes": [0]},
        {"low_reduction": "ReduceMean"},
        {"high_reduction": "ReduceProd"},
        {"low_of_magnitudes": True},
        {"high_of_magnitudes": True},
        {"step": 1 / 254},
        {"step": 1.0001 / 255},
        {"scaling": "Divide", "step": 256},
        {"scaling": "Divide", "step": 255, "order": -1},
        {"origin": 1},
        {"levels": 127},
        {"levels": [255] * 6 + [99]},
        {"levels": [[[255]]]},
        {"zero_mode": "half_away_from_zero"},
        {"y_mode": "half_away_from_zero"},
        {"zero_min": 200},
        {"zero_max": 50},
        {"y_min": 1},
        {"y_max": 254},
        {"zero_type": "i32"},
        {"y_type": "i32"},
    ],
    ids=str,
)
def test_a_near_miss_runs_as_written(changes, x, tmp_path):
    net = spelt_out(x, **changes)
    path = net.save(tmp_path)
    assert FUSED not in opcodes_of(path)
    assert_same(run_file(path, [x]), net.run_openvino([x]), atol=0)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize(("shape", "dynamic"), [((9,), False), ((2, 5, 7), False), ((2, 5), True)])
def test_a_converted_node_is_one_node_again(shape, dynamic, is_compressed, rng, tmp_path):
    x = rng.standard_normal(shape, np.float32)
    model, _ = node_model(FUSED, [x], opset=11, n_outputs=3, dynamic=dynamic)
    path = converted(model, tmp_path, is_compressed)
    assert opcodes_of(path) == [FUSED]
    for feed in (x, np.abs(x), np.zeros_like(x)):
        assert_same(run_file(path, [feed]), run_onnxruntime(model, [feed]), atol=0)


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("zero", [np.int8(0), np.uint8(140), np.uint8(range(10, 250, 10))])
def test_a_converted_layer_has_the_nodes_of_its_onnx_file(zero, is_compressed, rng, tmp_path):
    model = text_model(
        """(float[N, 5, 32] x) => (float[N, 5, 24] y) {
            codes, x_scale, x_zero = DynamicQuantizeLinear(x)
            sums = MatMulInteger(codes, w, x_zero, w_zero)
            floats = Cast<to = 1>(sums)
            scale = Mul(x_scale, w_scale)
            scaled = Mul(floats, scale)
            y = Add(scaled, bias)
        }""",
        opset=17,
        w=rng.integers(0, 256, (32, 24)).astype(zero.dtype),
        w_zero=zero,
        w_scale=np.float32(2.0 ** rng.integers(-9, -5, zero.shape)),
        bias=np.float32(rng.integers(-9, 9, 24)),
    )
    path, x = converted(model, tmp_path, is_compressed), rng.standard_normal((2, 5, 32), np.float32)
    assert opcodes_of(path) == compiled_opcodes(model) == [FUSED, "Mul", "tenon::IntegerMatMul"]
    expected = CORE.compile_model(path, "CPU", EXACT)([x]).to_tuple()
    assert_same(run_file(path, [x]), expected, atol=1e-3)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("span", [255, 256])
def test_weights_are_bytes_if_each_channel_spans_255_at_most(span, is_transposed, rng, tmp_path):
    net, x = Net(), rng.integers(0, 256, (3, 9), np.uint8)
    w = rng.integers(0, 256, (9, 4), np.int32)
    w[0], w[1] = 0, [255, 255, 255, span]
    w -= np.int32([0, 255, 128, 7])
    (a,) = net.layer("Convert", 1, [net.parameter(x)], destination_type="i32")
    b = net.constant(w.T if is_transposed else w)
    net.results(net.layer("MatMul", 1, [a, b], transpose_b=is_transposed))
    path = net.save(tmp_path)
    assert ("tenon::IntegerMatMul" in opcodes_of(path)) == (span == 255)
    assert_same(run_file(path, [x]), [x.astype(np.int32) @ w])


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("zeros", "is_integer"),
    [
        ([[0, 9, 200, 255]], True),
        ([[0, 0, 0, 0]], True),
        ([[0, 9, 200, 256]], False),
        ([[0], [9], [200], [255]], False),
    ],
)
def test_unfolded_zero_points_must_be_codes_and_one_for_each_channel(
    zeros, is_integer, is_transposed, rng, tmp_path
):
    net, zeros = Net(), np.int32(zeros)
    x, w = rng.integers(0, 256, (2, 4, 4), np.uint8)
    codes, shifts = (net.constant(each.T if is_transposed else each) for each in (w, zeros))
    (a,) = net.layer("Convert", 1, [net.parameter(x)], destination_type="i32")
    (b,) = net.layer("Convert", 1, [codes], destination_type="i32")
    (b,) = net.layer("Subtract", 1, [b, shifts])
    net.results(net.layer("MatMul", 1, [a, b], transpose_b=is_transposed))
    path = net.save(tmp_path)
    assert ("tenon::IntegerMatMul" in opcodes_of(path)) == is_integer
    assert_same(run_file(path, [x]), [x.astype(np.int32) @ (w - zeros)])
