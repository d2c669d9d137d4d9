"""Quantised IR reaches the integer and block kernels, and computes what its layers say."""

import json
from collections import Counter

import numpy as np
import openvino.opset13 as ops
import pytest
from harness import assert_same, run_file, tenon
from openvino.passes import ConstantFolding, Manager
from openvino_layers import CORE, EXACT, Net

WINDOW = {"strides": [1, 1], "dilations": [1, 1], "pads_begin": [1, 1], "pads_end": [1, 1]}


class QuantizedNet(Net):
    def __init__(self, rng):
        super().__init__()
        self.rng = rng

    def apply(self, kind, *inputs, **attrs):
        operands = [x if isinstance(x, tuple) else self.constant(np.asarray(x)) for x in inputs]
        return self.layer(kind, 1, operands, **attrs)[0]

    def rounded(self, x, low, high, levels=256):
        low, high = np.float32(low), np.float32(high)
        return self.apply("FakeQuantize", x, low, high, low, high, levels=levels)

    def signed(self, x, high):
        return self.rounded(x, np.multiply(high, -128 / 127), high)

    def weights_as(self, form, shape, factors):
        """Weights of about 0.1, with `factors` for the shape of their scales."""
        scale = self.rng.uniform(0.5e-3, 2e-3, factors).astype(np.float32)
        if form == "ranges":
            w = self.rng.uniform(-0.2, 0.2, shape).astype(np.float32)
            return self.rounded(w, -127 * scale, 127 * scale, 255)
        dtype = np.int8 if form == "symmetric" else np.uint8
        w = self.rng.integers(0, 256, shape).astype(dtype)
        w = self.apply("Convert", w, destination_type="f32")
        if form == "asymmetric":
            zero = self.rng.integers(100, 150, factors, np.uint8)
            w = self.apply("Subtract", w, self.apply("Convert", zero, destination_type="f32"))
        elif form == "fractional":
            w = self.apply("Subtract", w, np.full(factors, 127.5, np.float32))
        return self.apply("Multiply", w, scale)

    def opcodes(self, folder):
        report = json.loads(tenon("info", self.save(folder), "--compiled", "--json").stdout)
        return Counter(node["opcode"] for node in report["nodes"])

    def run_folded(self, x):
        """Return OpenVINO's outputs with the input as a constant: its own integer kernels round
        zero points, and quantise what a model leaves in floats."""
        model = CORE.read_model(self.xml(), bytes(self.weights))
        (parameter,) = model.get_parameters()
        parameter.output(0).replace(ops.constant(x).output(0))
        model.remove_parameter(parameter)
        passes = Manager()
        passes.register_pass(ConstantFolding())
        passes.run_passes(model)
        return CORE.compile_model(model, "CPU", EXACT)([]).to_tuple()

    def check(self, x, folder, step=0):
        """Return the OpCodes that run. A near tie may round the other way in OpenVINO, and so move
        a few outputs by `step`."""
        opcodes = self.opcodes(folder)
        (actual,) = run_file(folder / "model.xml", [x])
        (expected,) = self.run_folded(x)
        assert np.mean(~np.isclose(actual, expected, 1e-4, 1e-4)) <= (0.05 if step else 0)
        assert_same([actual], [expected], atol=1e-4 + step)
        return opcodes


@pytest.mark.parametrize("form", ["ranges", "symmetric", "asymmetric"])
def test_a_residual_network_runs_on_bytes_throughout(form, rng, tmp_path):
    net, x = QuantizedNet(rng), rng.uniform(-1, 1, (1, 8, 6, 6)).astype(np.float32)
    bias = rng.uniform(-0.2, 0.2, (1, 8, 1, 1)).astype(np.float32)

    def convolved(y, n_in=8):
        w = net.weights_as(form, (8, n_in, 3, 3), (8, 1, 1, 1))
        return net.apply("Add", net.apply("Convolution", y, w, **WINDOW), bias)

    first = net.signed(net.parameter(x), 1)
    y = net.rounded(net.apply("ReLU", convolved(first)), 0, 2)
    y = net.rounded(net.apply("ReLU", net.apply("Add", net.signed(convolved(y), 2), first)), 0, 3)
    y = net.apply("Concat", y, net.rounded(net.apply("ReLU", convolved(y)), 0, 3), axis=1)
    y = net.signed(convolved(y, 16), 4)
    y = net.signed(net.apply("ReduceMean", y, [2, 3], keep_dims=False), 2)
    net.results([net.apply("MatMul", y, net.weights_as(form, (5, 8), (5, 1)), transpose_b=True)])
    opcodes = net.opcodes(tmp_path)
    assert opcodes["tenon::IntegerConv"] == 4
    assert opcodes["tenon::IntegerMatMul"] == opcodes["QuantizeLinear"] == 1
    assert opcodes["DequantizeLinear"] == 0
    assert_same(net.run_tenon([x]), net.run_folded(x), atol=0.006)


@pytest.mark.parametrize("levels", [256, 16])
def test_a_depthwise_convolution_takes_a_range_for_each_channel(levels, rng, tmp_path):
    net, x = QuantizedNet(rng), rng.uniform(-1, 3, (2, 4, 5, 5)).astype(np.float32)
    y = net.apply("Clamp", net.parameter(x), min=0, max=6)
    y = net.rounded(y, np.zeros((1, 4, 1, 1)), rng.uniform(1, 3, (1, 4, 1, 1)), levels)
    w = net.weights_as("symmetric", (4, 2, 1, 3, 3), (4, 1, 1, 1, 1))
    net.results([net.apply("GroupConvolution", y, w, **WINDOW)])
    assert net.check(x, tmp_path, step=0.04)["tenon::IntegerConv"] == 1


@pytest.mark.parametrize("form", ["ranges", "symmetric", "asymmetric"])
@pytest.mark.parametrize(
    ("shape", "factors", "is_integer"),
    [
        ((16, 5, 3, 3), (1, 5, 1, 1), True),
        ((16, 5, 3, 3), (), True),
        ((16, 5, 3, 3), (16, 1, 1, 1), False),
        ((2, 8, 5, 3, 3), (), True),
        ((2, 8, 5, 3, 3), (2, 1, 5, 1, 1), False),
    ],
)
def test_a_transposed_convolution_runs_on_bytes(form, shape, factors, is_integer, rng, tmp_path):
    net, x = QuantizedNet(rng), rng.uniform(-1, 1, (1, 16, 4, 5)).astype(np.float32)
    kind = "Group" * (len(shape) == 5) + "ConvolutionBackpropData"
    w, window = net.weights_as(form, shape, factors), WINDOW | {"strides": [2, 2]}
    net.results([net.signed(net.apply(kind, net.signed(net.parameter(x), 1), w, **window), 2)])
    assert net.check(x, tmp_path, step=0.016)["tenon::IntegerConv"] == is_integer


def test_a_product_of_two_activations_runs_on_bytes(rng, tmp_path):
    net, x = QuantizedNet(rng), rng.uniform(-1, 1, (2, 19, 12)).astype(np.float32)
    y = net.signed(net.parameter(x), 1)
    net.results([net.signed(net.apply("MatMul", y, y, transpose_b=True), 8)])
    assert net.check(x, tmp_path, step=0.064)["tenon::IntegerBatchMatMul"] == 1


@pytest.mark.parametrize(
    ("form", "factors", "low", "is_integer"),
    [
        ("symmetric", (1, 6), -1, True),
        ("asymmetric", (), -1, True),
        ("fractional", (1, 6), -1, False),
        ("symmetric", (7, 1), -1, False),
        ("symmetric", (1, 6), -1.004, False),
    ],
)
def test_only_what_bytes_can_hold_runs_on_them(form, factors, low, is_integer, rng, tmp_path):
    net, x = QuantizedNet(rng), rng.uniform(-2, 2, (40, 7)).astype(np.float32)
    y = net.rounded(net.parameter(x), low, low + 2.55)
    net.results([net.apply("MatMul", y, net.weights_as(form, (7, 6), factors))])
    opcodes = net.check(x, tmp_path, step=0.003)
    assert opcodes["tenon::IntegerMatMul"] == is_integer
    assert opcodes["tenon::Hold"] == 0


@pytest.mark.parametrize(
    ("shape", "factors", "is_transposed"),
    [((24, 2, 32), (24, 2, 1), True), ((2, 32, 24), (2, 1, 24), False), ((24, 64), (24, 1), True)],
)
@pytest.mark.parametrize("kind", ["u4", "i4", "u8"])
def test_compressed_weights_stay_packed(kind, shape, factors, is_transposed, rng, tmp_path):
    net, x = QuantizedNet(rng), rng.uniform(-1, 1, (1, 3, 64)).astype(np.float32)
    net.weights += rng.bytes(24 * 64)
    w = net.apply("Const", element_type=kind, shape=shape, offset=0, size=24 * 64)
    zero = net.apply("Convert", rng.integers(0, 8, factors, np.uint8), destination_type="f16")
    w = net.apply("Subtract", net.apply("Convert", w, destination_type="f16"), zero)
    w = net.apply("Multiply", w, np.float16(2.0 ** rng.integers(-8, -4, factors)))
    w = net.apply("Reshape", w, [24, 64] if is_transposed else [64, 24], special_zero=False)
    w = net.apply("Convert", w, destination_type="f32")
    net.results([net.apply("MatMul", net.parameter(x), w, transpose_b=is_transposed)])
    assert net.check(x, tmp_path) == {"tenon::BlockMatMul": 1}


@pytest.mark.parametrize(
    ("kind", "shapes", "opcode"),
    [
        ("MatMul", [(3, 9), (9, 4)], "tenon::IntegerMatMul"),
        ("Convolution", [(1, 3, 5, 5), (4, 3, 3, 3)], "tenon::IntegerConv"),
    ],
)
@pytest.mark.parametrize("folded_zero", [None, 0, 128, 200])
def test_a_product_of_shifted_bytes_is_an_integer_one(
    kind, shapes, opcode, folded_zero, rng, tmp_path
):
    net = QuantizedNet(rng)
    x, w = (rng.integers(0, 256, shape, np.uint8) for shape in shapes)
    operands = [
        net.apply("Subtract", net.apply("Convert", codes, destination_type="i32"), np.int32(zero))
        for codes, zero in ((net.parameter(x), 100), (w, 130))
    ]
    if folded_zero is not None:
        operands[1] = np.int32(w) - folded_zero
    net.results([net.apply(kind, *operands, **WINDOW)])
    assert net.check(x, tmp_path)[opcode] == 1
