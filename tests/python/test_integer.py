"""Quantised graphs stay in integers, and agree with ONNX Runtime, which runs them in floats."""

import numpy as np
import onnx
import pytest
from harness import (
    BUILD,
    ISAS,
    TenonError,
    assert_same,
    compiled_opcodes,
    node_model,
    run_onnxruntime,
    run_reference,
    run_tenon,
    tenon,
    text_model,
)
from onnx import helper, numpy_helper

BYTES = [np.int8, np.uint8]
RULES = [
    "delay_dequantize",
    "hasten_quantize",
    "sink_through_quantization",
    "tabulate_bytes",
    "drop_idle_lookup",
    "integer_arithmetic",
    "integer_max_pool",
    "integer_average_pool",
    "transpose_weights",
    "integer_product",
    "fold_weights",
    "fuse_integer_cast",
    "fuse_integer_affine",
    "fuse_quantize",
    "fuse_integer_clamp",
]
VIEWS = {"Squeeze", "Unsqueeze", "Flatten", "Reshape"}


class Graph:
    """Builds a QDQ model. Scales are powers of two unless `is_ragged`, so that every sum is exact
    in floats too, ties are common, and the results must be equal."""

    def __init__(self, rng, dtype, is_ragged=False):
        self.rng, self.dtype, self.is_ragged = rng, dtype, is_ragged
        self.model = text_model("() => () {}")
        self.graph, self.feeds = self.model.graph, []

    def constant(self, value):
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, opcode, *inputs, **attrs):
        name = f"t{len(self.graph.node)}"
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.graph.node.append(helper.make_node(opcode, names, [name], **attrs))
        return name

    def codes(self, shape, dtype=None):
        limits = np.iinfo(dtype or self.dtype)
        return self.rng.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)

    def scale(self, size, shape=()):
        draw = self.rng.uniform if self.is_ragged else self.rng.integers
        return np.asarray(size * 2.0 ** draw(0, 2, shape), np.float32)

    def parameters(self, size):
        middle = (int(np.iinfo(self.dtype).min) + np.iinfo(self.dtype).max) // 2
        return self.scale(size), self.dtype(middle + self.rng.integers(-30, 30))

    def input(self, *shape, is_open=False):
        name, x = f"x{len(self.feeds)}", self.codes(shape)
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        dims = [None] * len(shape) if is_open else shape
        self.graph.input.append(helper.make_tensor_value_info(name, kind, dims))
        self.feeds.append(x)
        return self.op("DequantizeLinear", name, *self.parameters(2.0 ** (3 - 8 * x.itemsize)))

    def weights(self, *shape, axis=None, dtype=np.int8):
        n = () if axis is None else shape[axis]
        zero = np.zeros(n, dtype) if dtype == np.int8 else self.codes(n, dtype) // 8 + 112
        w = self.codes(shape, dtype)
        return self.op("DequantizeLinear", w, self.scale(2**-10, n), zero, axis=axis or 0)

    def bias(self, n):
        return self.op(
            "DequantizeLinear", self.codes(n, np.int8).astype(np.int32), self.scale(2**-8)
        )

    def conv(self, x, *shape, axis=0, dtype=np.int8, **attrs):
        w = self.weights(*shape, axis=axis, dtype=dtype)
        return self.op("Conv", x, w, self.bias(shape[0]), **attrs)

    def requantize(self, x, parameters=None):
        parameters = parameters or self.parameters(2**-4)
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, *parameters), *parameters)

    def output(self, x, quantizes=True):
        size = 2.0 ** (4 - 8 * np.dtype(self.dtype).itemsize)
        y = self.op("QuantizeLinear", x, *self.parameters(size)) if quantizes else x
        self.graph.output.append(helper.make_empty_tensor_value_info(y))

    def opcodes(self, *args):
        found = compiled_opcodes(self.model, *args)
        return [opcode.removeprefix("tenon::") for opcode in found if opcode not in VIEWS]

    def check(self, *args, isa=None):
        expected = run_onnxruntime(self.model, self.feeds)
        assert all(len(np.unique(y)) > 3 for y in expected)
        assert_same(run_tenon(self.model, self.feeds, *args, isa=isa), expected, rtol=0, atol=0)

    def check_rounding(self):
        expected = run_onnxruntime(self.model, self.feeds)
        for got, want in zip(run_tenon(self.model, self.feeds), expected, strict=True):
            errors = np.abs(got.astype(int) - want)
            assert errors.max() <= 1
            assert errors.mean() < 0.01


def residual_network(g, is_open=False):
    x = g.input(2, 3, 23, 19, is_open=is_open)
    x = g.op("Relu", g.conv(x, 24, 3, 5, 5, strides=[2, 2], pads=[2, 1, 2, 3]))
    same = g.parameters(2**-4)
    x = g.op("MaxPool", g.requantize(x, same), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    x = g.requantize(x, same)
    y = g.op("Clip", g.conv(x, 24, 1, 3, 3, group=24, pads=[1] * 4), np.float32(0), np.float32(6))
    y = g.requantize(g.conv(g.requantize(y), 24, 24, 1, 1, axis=None))
    x = g.requantize(g.op("Relu", g.op("Add", x, y)))
    x = g.requantize(g.op("Abs", x))
    x = g.requantize(g.op("AveragePool", x, kernel_shape=[2, 2], strides=[6, 6]))
    same = g.parameters(2**-4)
    x = g.op("Flatten", g.requantize(g.op("GlobalAveragePool", x), same))
    w = g.op("Transpose", g.weights(24, 50, axis=1))
    g.output(g.op("Gemm", g.requantize(x, same), w, g.bias(50), transB=1))
    return g


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("dtype", BYTES)
def test_a_residual_network_stays_in_integers_on_every_instruction_set(rng, dtype, is_open):
    g = residual_network(Graph(rng, dtype), is_open)
    assert [name.removeprefix("Integer") for name in g.opcodes()] == [
        "Transpose",
        "Conv",
        "MaxPool",
        "Conv",
        "Conv",
        "Arithmetic",
        "Lookup",
        "AveragePool",
        "GlobalAveragePool",
        "MatMul",
    ]
    for n_threads, isa in enumerate(ISAS, 1):
        g.check("--threads", n_threads, isa=isa)


@pytest.mark.parametrize("rule", RULES)
def test_each_rewrite_applies_and_can_be_switched_off(rng, rule):
    g = residual_network(Graph(rng, np.uint8))
    x = g.op("QuantizeLinear", g.input(5, 9), *g.parameters(2**-4))
    sums = g.op("Cast", g.op("MatMulInteger", x, g.codes((9, 4), np.uint8)), to=1)
    g.output(g.op("Add", g.op("Mul", sums, g.scale(1, 4)), g.bias(4)), quantizes=False)
    g.output(g.op("MatMul", g.op("Neg", g.input(5, 9)), g.weights(9, 4)))
    g.output(g.conv(g.op("Neg", g.conv(g.input(1, 8, 4, 4), 8, 8, 1, 1)), 8, 8, 1, 1))
    option = ("--set", f"disable={rule}")
    assert g.opcodes(*option) != g.opcodes()
    g.check(*option)


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize(("axes", "is_spatial"), [([2, -3], True), ([1], False), ([2, 3], False)])
def test_a_mean_over_the_pixels_of_a_channels_last_image_pools_bytes(
    rng, axes, is_spatial, keepdims
):
    g = Graph(rng, np.int8)
    g.output(g.op("ReduceMean", g.input(3, 4, 2, 64), np.array(axes), keepdims=keepdims))
    assert (g.opcodes() == ["IntegerGlobalAveragePool"]) == is_spatial
    g.check()


@pytest.mark.parametrize("n_channels", [3, 40, 256])
@pytest.mark.parametrize("gate_is_first", [False, True])
def test_a_gate_repeats_for_each_pixel_of_its_image(rng, n_channels, gate_is_first):
    g = Graph(rng, np.int8)
    operands = [g.input(3, 13, 11, n_channels), g.input(3, 1, 1, n_channels)]
    g.output(g.op("Sub", *operands[:: -1 if gate_is_first else 1]))
    assert g.opcodes() == ["IntegerArithmetic"]
    g.check("--threads", 2)


def test_the_private_operators_pass_the_checks_of_a_plugin(rng, tmp_path):
    g = residual_network(Graph(rng, np.int8))
    x = g.op("ConvTranspose", g.input(1, 4, 8, 8), g.weights(4, 3, 3, 3), strides=[2, 2])
    x = g.requantize(x)
    g.output(g.op("MatMul", x, x))
    data = tmp_path / "network/test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(g.model, data.parent / "model.onnx")
    for kind, arrays in (("input", g.feeds), ("output", run_onnxruntime(g.model, g.feeds))):
        for i, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), data / f"{kind}_{i}.pb")
    done = tenon("conform", "--plugin", BUILD / "std_ops.so", "--filter", "*network", tmp_path)
    assert done.stdout.endswith(" passed, 0 failed\n")
    assert "\n0 passed" not in f"\n{done.stdout}"


def test_a_residual_network_runs_without_rewrites(rng):
    residual_network(Graph(rng, np.int8)).check("--set", "rewrites=off")


@pytest.mark.parametrize("w_dtype", BYTES)
@pytest.mark.parametrize("dtype", BYTES)
def test_any_scales_leave_only_rare_errors_of_rounding(rng, dtype, w_dtype):
    g = Graph(rng, dtype, is_ragged=True)
    for x_shape, w_shape, attrs in [
        ((2, 6, 40), (9, 6, 5), {"dilations": [3], "auto_pad": "NOTSET", "pads": [4, 0]}),
        ((1, 6, 15, 14), (40, 3, 3, 2), {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 1]}),
        ((1, 20, 17, 17), (20, 1, 5, 5), {"group": 20, "strides": [2, 2], "pads": [2] * 4}),
        ((1, 5, 12, 12), (10, 1, 3, 3), {"group": 5}),
        ((2, 19, 7, 7), (19, 1, 1, 1), {"group": 19}),
        ((1, 4, 5, 6, 7), (8, 4, 2, 3, 2), {"pads": [1, 0, 1, 0, 1, 1]}),
    ]:
        g.output(g.conv(g.input(*x_shape), *w_shape, dtype=w_dtype, **attrs))
    y = g.op("MatMul", g.input(3, 11, 70), g.weights(70, 37, axis=1, dtype=w_dtype))
    g.output(g.op("Relu", g.op("Add", y, g.bias(37))))
    w = g.weights(37, 70, axis=0, dtype=w_dtype)
    g.output(g.op("Gemm", g.input(70, 30), w, g.bias(37), transA=1, transB=1, alpha=0.7))
    for opcode in ("Add", "Sub", "Mul"):
        g.output(g.op(opcode, g.input(2, 1, 9, 300), g.input(3, 9, 1)))
    for counts in (0, 1):
        window = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": counts}
        g.output(g.op("AveragePool", g.input(1, 21, 9, 9), **window))
    assert {name for name in g.opcodes() if not name.startswith("Integer")} == {"Transpose"}
    g.check_rounding()


@pytest.mark.parametrize("dtype", BYTES)
def test_heavy_weights_after_a_relu_sum_exactly(rng, dtype):
    x, w = Graph(rng, dtype).codes((50, 601)), rng.integers(-128, 128, (601, 70), np.int8)
    lowest = np.iinfo(dtype).min
    model, feeds = node_model("MatMulInteger", [x, w, dtype(lowest)], constants=[1, 2])
    assert_same(run_tenon(model, feeds, "--threads", 2), [(x.astype(np.int32) - lowest) @ w])


def test_a_channels_last_graph_has_no_transposes(rng):
    g = Graph(rng, np.int8)
    x = g.input(1, 9, 9, 4)
    for n_in, n_out in ((4, 10), (10, 6)):
        x = g.op("Pad", x, np.array([0, 0, 0, 0, 0, 1, 1, 0]))
        w = g.op("Transpose", g.weights(n_out, 3, 3, n_in, axis=0), perm=[0, 3, 1, 2])
        x = g.op("Conv", g.op("Transpose", x, perm=[0, 3, 1, 2]), w, g.bias(n_out))
        x = g.requantize(g.op("Relu", g.op("Transpose", x, perm=[0, 2, 3, 1])))
    g.output(x, quantizes=False)
    assert g.opcodes() == ["IntegerConv", "IntegerConv", "DequantizeLinear"]
    g.check()


def test_concat_rescales_only_the_parts_that_need_it(rng):
    g = Graph(rng, np.uint8)
    x, same = g.input(1, 8, 6, 6), g.parameters(2**-4)
    parts = [g.requantize(g.conv(x, 64, 8, 1, 1), p) for p in (same, g.parameters(2**-6), same)]
    joined = g.requantize(g.op("Concat", *parts, axis=1), same)
    larger = g.op("Resize", joined, "", np.array([1, 1, 2, 2], np.float32))
    g.output(g.conv(g.requantize(larger, same), 5, 192, 1, 1))
    assert sorted(g.opcodes()) == [
        "Concat",
        *["IntegerConv"] * 4,
        "Lookup",
        "Resize",
        "Transpose",
        "Transpose",
    ]
    g.check()


def test_a_channel_shuffle_of_bytes_keeps_channels_last(rng):
    g = Graph(rng, np.int8)
    x = g.requantize(g.conv(g.input(1, 8, 5, 6), 14, 8, 1, 1))
    x = g.op("Transpose", g.op("Reshape", x, np.array([1, 2, 7, 5, 6])), perm=[0, 2, 1, 3, 4])
    g.output(g.conv(g.op("Reshape", x, np.array([1, 14, 5, 6])), 5, 14, 1, 1))
    assert g.opcodes()[1:-1] == ["IntegerConv", "Split", "Interleave", "IntegerConv"]
    g.check()


def test_an_activation_of_several_nodes_is_one_table(rng):
    g = Graph(rng, np.int8, is_ragged=True)
    x = g.input(4, 999)
    g.output(g.op("Mul", x, g.requantize(g.op("Sigmoid", x), (np.float32(1 / 255), np.int8(-128)))))
    assert g.opcodes() == ["Lookup"]
    g.check_rounding()


TRANSPOSED = {
    "doubling": ((3, 3), {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}),
    "cropped": ((4, 4), {"strides": [2, 2], "pads": [1, 3, 5, 0]}),
    "uneven": ((2, 5), {"strides": [1, 3], "auto_pad": "SAME_UPPER"}),
    "lower": ((3, 4), {"strides": [2, 1], "auto_pad": "SAME_LOWER"}),
    "gaps": ((1, 3), {"strides": [2, 1]}),
    "dilated": ((2, 3), {"strides": [1, 3], "dilations": [1, 2]}),
    "depthwise": ((4, 4), {"strides": [2, 2], "group": 16}),
    "sized": ((3, 3), {"strides": [2, 2], "output_shape": [10, 11]}),
    "groups": ((2, 3), {"strides": [2, 2], "group": 2}),
    "line": ((5,), {"strides": [4], "pads": [2, 1]}),
    "volume": ((2, 3, 2), {"strides": [2, 2, 3], "pads": [0, 1, 1, 1, 0, 0]}),
}


@pytest.mark.parametrize(("dtype", "axis"), [(np.int8, 1), (np.uint8, 1), (np.uint8, None)])
@pytest.mark.parametrize("case", TRANSPOSED)
def test_a_transposed_convolution_stays_in_integers(rng, case, dtype, axis):
    (kernel, attrs), g = TRANSPOSED[case], Graph(rng, dtype)
    x = g.input(2, 16, *(5, 6, 3)[: len(kernel)], is_open=axis is None and case != "sized")
    w = g.weights(16, 7, *kernel, axis=axis, dtype=dtype)
    g.output(g.op("Relu", g.op("ConvTranspose", x, w, g.bias(7 * attrs.get("group", 1)), **attrs)))
    assert g.opcodes() == ["Transpose", "IntegerConv", "SpreadPhases", "Transpose"]
    g.check("--threads", 2)


def test_pads_may_leave_nothing_of_a_transposed_convolution(rng):
    g = Graph(rng, np.int8)
    g.output(g.op("ConvTranspose", g.input(1, 2, 1), g.weights(2, 3, 4), pads=[3, 1]))
    assert "IntegerConv" in g.opcodes()
    assert run_tenon(g.model, g.feeds)[0].shape == (1, 3, 0)


def test_a_transposed_convolution_takes_in_a_bias_and_writes_into_a_concat(rng):
    g = Graph(rng, np.int8)
    x, same = g.input(1, 8, 4, 5), g.parameters(2**-4)
    parts = [g.op("ConvTranspose", x, g.weights(8, 64, 2, 2), strides=[2, 2]) for _ in range(2)]
    parts = [g.requantize(g.op("Add", y, g.scale(0.5, (64, 1, 1))), same) for y in parts]
    g.output(g.conv(g.op("Concat", *parts, axis=1), 4, 128, 1, 1))
    assert set(g.opcodes()) == {"Transpose", "IntegerConv", "SpreadPhases", "Concat"}
    g.check()
    for rule in ("integer_transposed_product", "delay_spreading"):
        assert "QuantizeLinear" in g.opcodes("--set", f"disable={rule}")
        g.check("--set", f"disable={rule}")


@pytest.mark.parametrize("dtype", BYTES)
@pytest.mark.parametrize(
    ("a", "b", "a_perm", "b_perm"),
    [
        ((2, 3, 19, 21), (2, 3, 21, 43), None, None),
        ((2, 19, 3, 22), (2, 37, 3, 22), [0, 2, 1, 3], [0, 2, 3, 1]),
        ((2, 1, 9, 17), (9, 3, 17), [0, 1, 3, 2], [1, 0, 2]),
        ((3, 16, 8), (8, 5, 3), None, [2, 0, 1]),
        ((2, 8, 18), (2, 9, 8), [0, 2, 1], [0, 2, 1]),
        ((270, 530), (530, 9), None, None),
    ],
)
def test_a_product_of_two_activations_stays_in_integers(rng, dtype, a, b, a_perm, b_perm):
    g = Graph(rng, dtype)
    x, w = g.input(*a, is_open=dtype is np.uint8), g.input(*b, is_open=dtype is np.uint8)
    x = g.op("Transpose", x, perm=a_perm) if a_perm else x
    w = g.op("Transpose", w, perm=b_perm) if b_perm else w
    g.output(g.op("Relu", g.op("Mul", g.op("MatMul", x, w), np.float32(1 / 16))), quantizes=False)
    g.output(g.op("Mul", g.op("MatMul", x, g.requantize(w)), np.float32(1 / 16)))
    assert g.opcodes().count("IntegerBatchMatMul") == 2
    assert not {"DequantizeLinear", "QuantizeLinear", "Mul"} & set(g.opcodes())
    for n_threads, isa in enumerate(ISAS, 1):
        g.check("--threads", n_threads, isa=isa)


@pytest.mark.parametrize("is_open", [False, True])
def test_a_product_of_activations_stays_in_floats_if_known_to_have_few_rows(rng, is_open):
    g = Graph(rng, np.int8)
    g.output(g.op("MatMul", g.input(3, 1, 8, is_open=is_open), g.input(3, 8, 20)))
    assert ("IntegerBatchMatMul" in g.opcodes()) == is_open
    g.check()


def test_a_gemm_of_two_activations_is_one_node(rng):
    g = Graph(rng, np.int8)
    g.output(g.op("Gemm", g.input(20, 9), g.input(7, 9), transB=1, alpha=0.25))
    assert g.opcodes() == ["IntegerBatchMatMul"]
    g.check()


@pytest.mark.parametrize("depth", [0, 20, 40000])
def test_a_product_of_activations_takes_any_depth_and_a_scale_for_each_column(rng, depth):
    model = text_model(
        """(uint8[M, K] a, int8[K, 3] b) => (float[M, 3] y) {
            x = DequantizeLinear(a, one)
            w = DequantizeLinear<axis = 1>(b, scales, zeros)
            y = MatMul(x, w) }""",
        one=np.float32(1),
        scales=(scales := np.float32([1, 2, 4])),
        zeros=(zeros := np.int8([-128, 0, 9])),
    )
    a, b = rng.integers(250, 256, (2, depth), np.uint8), rng.integers(120, 128, (depth, 3), np.int8)
    assert compiled_opcodes(model) == ["tenon::IntegerBatchMatMul"]
    expected = np.float32(np.int64(a) @ (np.int64(b) - zeros)) * scales
    assert_same(run_tenon(model, [a, b]), [expected], rtol=0, atol=0)


def test_scales_along_the_summed_axis_stay_in_floats(rng):
    g = Graph(rng, np.uint8)
    g.output(g.op("MatMul", g.input(9, 16), g.weights(16, 16, axis=0)))
    g.output(g.conv(g.input(1, 8, 5, 5), 8, 8, 1, 1, axis=1))
    assert not [name for name in g.opcodes() if "Integer" in name or "Weights" in name]
    g.check()


def test_a_result_that_the_host_reads_is_not_fused_away(rng):
    g = Graph(rng, np.uint8)
    y = g.conv(g.input(1, 8, 5, 5), 8, 8, 1, 1)
    g.output(y, quantizes=False)
    g.output(g.op("Relu", y))
    g.check()


@pytest.mark.parametrize("dtype", [np.int16, np.uint16])
def test_16_bit_activations_work(rng, dtype):
    g = Graph(rng, dtype, is_ragged=True)
    g.output(g.op("Relu", g.conv(g.input(1, 8, 15, 15), 8, 8, 1, 1)))
    g.output(g.op("Add", g.input(999), g.input(999)))
    g.check_rounding()


@pytest.mark.parametrize("is_conv", [False, True])
def test_a_dynamically_quantised_product_is_one_node(rng, is_conv):
    x_shape, w_shape = ((2, 9, 6, 5), (20, 9, 3, 3)) if is_conv else ((2, 7, 90), (90, 20))
    model = text_model(
        f"""(float{list(x_shape)} x) => (y) {{
            codes, x_scale, x_zero = DynamicQuantizeLinear(x)
            sums = {"ConvInteger <pads = [1, 1, 1, 1]>" if is_conv else "MatMulInteger"}
                (codes, w, x_zero, w_zero)
            reals = Cast <to = 1> (sums)
            scale = Mul(x_scale, w_scale)
            scaled = Mul(reals, scale)
            y = Add(bias, scaled)
        }}""",
        w=rng.integers(0, 256, w_shape, np.uint8),
        w_zero=np.uint8(117),
        w_scale=np.float32(0.01),
        bias=rng.standard_normal((20, 1, 1) if is_conv else 20, np.float32),
    )
    feeds = [rng.standard_normal(x_shape, np.float32)]
    assert [name for name in compiled_opcodes(model) if name != "Transpose"] == [
        "DynamicQuantizeLinear",
        "Mul",
        "tenon::IntegerConv" if is_conv else "tenon::IntegerMatMul",
    ]
    assert_same(run_tenon(model, feeds), run_onnxruntime(model, feeds))


@pytest.mark.parametrize("dtype", BYTES)
def test_qlinear_operators_with_constant_weights_are_one_node(rng, dtype):
    g = Graph(rng, dtype)
    for opcode, x_shape, w_shape, more in [
        ("QLinearConv", (1, 7, 6, 6), (9, 7, 3, 3), [rng.integers(-999, 999, 9, np.int32)]),
        ("QLinearMatMul", (2, 5, 33), (33, 9), []),
    ]:
        inputs = [g.codes(x_shape), *g.parameters(2**-5), g.codes(w_shape), *g.parameters(2**-10)]
        inputs += [*g.parameters(2**-4), *more]
        model, feeds = node_model(opcode, inputs, constants=range(1, 9))
        opcodes = [name for name in compiled_opcodes(model) if name != "Transpose"]
        assert opcodes == [opcode.replace("QLinear", "tenon::Integer")]
        np.testing.assert_allclose(
            run_tenon(model, feeds)[0].astype(int), run_reference(model, feeds)[0], atol=1
        )


@pytest.mark.parametrize("shape", [(8,), (0, 8), (3, 8)])
def test_matmul_integer_takes_vectors_and_empty_inputs(rng, shape):
    x, w = rng.integers(0, 256, shape, np.uint8), rng.integers(-128, 128, (8, 5), np.int8)
    model, feeds = node_model("MatMulInteger", [x, w], constants=[1], dynamic=True)
    assert_same(run_tenon(model, feeds), [x.astype(np.int32) @ w])


@pytest.mark.parametrize(
    ("opcode", "x_shape", "w_shape", "message"),
    [
        ("MatMulInteger", (3, 7), (8, 5), r"cannot multiply uint8\[3,7\] by uint8\[8,5\]"),
        ("ConvInteger", (1, 3, 5, 5), (2, 4, 1, 1), "the input has 3 channels"),
    ],
)
def test_weights_that_do_not_fit_are_reported(opcode, x_shape, w_shape, message):
    inputs = [np.ones(x_shape, np.uint8), np.ones(w_shape, np.uint8)]
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, constants=[1]))
