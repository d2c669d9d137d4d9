"""What `tenon quantize` writes. ONNX Runtime runs both the float model and the quantised one."""

import numpy as np
import onnx
import onnxruntime
import pytest
from arrays import normal
from harness import (
    TenonError,
    assert_same,
    compiled_opcodes,
    run_onnxruntime,
    run_tenon,
    text_model,
)
from quantizing import product, quantize, relative_error, residual_network


@pytest.mark.parametrize(
    "args",
    [
        "",
        "--per-tensor",
        "--activations int8",
        "--activations int8 --symmetric",
        "--activations uint16",
        "--power-of-two all",
        "--reduce-range",
        "--int16 conv10",
        "--float conv10",
    ],
)
def test_both_runtimes_run_the_file_and_stay_near_the_float_model(rng, args):
    model, samples = residual_network(rng)
    ours = quantize(model, samples, *args.split())
    (exact,) = run_onnxruntime(model, samples[:1])
    assert 0 < ours.error(model, samples[:1]) < 0.04
    assert relative_error(run_tenon(ours.model, samples[:1])[0], exact) < 0.04
    assert not ours.nodes("BatchNormalization")
    assert "warning" not in ours.warnings


def test_onnx_runtime_keeps_the_whole_network_in_integers(rng, tmp_path):
    ours = quantize(*residual_network(rng))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(ours.model.SerializeToString(), options)
    assert [node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node][:6] == [
        "QuantizeLinear",
        "QLinearConv",
        "MaxPool",
        "QLinearConv",
        "QLinearAdd",
        "QLinearGlobalAveragePool",
    ]


@pytest.mark.parametrize(
    ("args", "scale", "zero_point"),
    [
        ("", 4 / 255, np.uint8(64)),
        ("--activations int8", 4 / 255, np.int8(-64)),
        ("--activations int8 --symmetric", 3 / 127, np.int8(0)),
        ("--symmetric", 3 / 127, np.uint8(128)),
        ("--activations uint16", 4 / 65535, np.uint16(16384)),
        ("--power-of-two activations", 1 / 32, np.uint8(32)),
    ],
)
def test_a_range_of_minus_1_to_3_gets_the_coding_worked_out_on_paper(args, scale, zero_point):
    ours = quantize(product(np.eye(2)), [np.float32([[-1, 3]])], *args.split())
    coding = ours.coding(ours.nodes("MatMul")[0].input[0])
    assert_same(coding, [np.float32(scale), zero_point], rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    ("args", "scales"),
    [
        ("", [1 / 127, 5 / 127]),
        ("--per-tensor", 5 / 127),
        ("--reduce-range", [1 / 63, 5 / 63]),
        ("--power-of-two activations", [1 / 127, 5 / 127]),
        ("--power-of-two all", [1 / 64, 1 / 16]),
        ("--int16 y", [1 / 32767, 5 / 32767]),
    ],
)
def test_weights_get_the_scales_worked_out_on_paper(args, scales):
    ours = quantize(product(np.array([[1, 2], [0.5, -5]])), [np.float32([[-1, 3]])], *args.split())
    scale, zero_point = ours.coding(ours.nodes("MatMul")[0].input[1])
    assert_same([scale], [np.float32(scales)], rtol=1e-6, atol=0)
    assert not zero_point.any()


def test_a_channels_rounding_errors_cancel_and_zeros_stay(rng):
    w = normal(rng, 4, 32, 3, 3) * (rng.random((4, 32, 3, 3)) < 0.7)
    model = text_model("(float[1, 32, 3, 3] x) => (float[1, 4, 1, 1] y) { y = Conv(x, w) }", w=w)
    ours = quantize(model, [normal(rng, 1, 32, 3, 3)])
    name = ours.nodes("Conv")[0].input[1]
    errors = ours.codes(name) - w / ours.coding(name)[0].reshape(4, 1, 1, 1)
    assert abs(errors).max() < 1
    assert abs(errors.sum((2, 3))).max() < 1
    assert abs(errors.sum((1, 2, 3))).max() < 0.501
    assert not ours.codes(name)[w == 0].any()


def widths(ours, opcode):
    codings = [[ours.coding(name) for name in node.input[:2]] for node in ours.nodes(opcode)]
    return [[8 * each[1].itemsize if each else 32 for each in pair] for pair in codings]


@pytest.mark.parametrize(
    ("args", "weight_bits"),
    [
        ("--float conv1", [32, 8]),
        ("--float ^conv", [32, 32]),
        ("--float op:Conv", [32, 32]),
        ("--int16 v10$", [8, 16]),
        ("--int16 op:Conv --float conv10", [16, 32]),
    ],
)
def test_layers_are_chosen_by_name_before_regex(rng, args, weight_bits):
    ours = quantize(*residual_network(rng), *args.split())
    assert [weights for _, weights in widths(ours, "Conv")] == weight_bits


def test_raising_every_layer_to_16_bits_cuts_the_error_fiftyfold(rng):
    model, samples = residual_network(rng)
    wide, narrow = quantize(model, samples, "--int16", "."), quantize(model, samples)
    assert wide.error(model, samples[:1]) < narrow.error(model, samples[:1]) / 50
    assert widths(wide, "Conv") == [[16, 16], [16, 16]]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--float", "head"], "'float=head' matches no layer"),
        (["--float", "head"], "'float=head' matches no layer"),
        (["--int16", "relu1"], "no layer that can have that precision"),
        (["--int16", "sum", "--float", "conv10"], "matches only layers that stay float"),
        (["--float", "conv("], "neither a layer's name nor a regular expression"),
        (["--float", "."], "nothing to quantise"),
        (["--transform", "quantize activations=int4"], "activations is 'int4', but must be"),
        (["--percentile", "99"], "only for the method percentile"),
        (["--method", "percentile", "--percentile", "0.999"], "must be from 50 to 100"),
    ],
)
def test_a_wrong_option_is_named(rng, args, message):
    with pytest.raises(TenonError, match=message):
        quantize(*residual_network(rng), *args)


def test_tenon_keeps_the_whole_network_in_integers(rng):
    opcodes = compiled_opcodes(quantize(*residual_network(rng)).model)
    assert opcodes.count("QuantizeLinear") == 1
    assert not {"DequantizeLinear", "Conv", "Add", "Gemm"} & set(opcodes)


def test_a_quantised_model_is_not_quantised_again(rng):
    model, samples = residual_network(rng)
    with pytest.raises(TenonError, match="nothing to quantise"):
        quantize(quantize(model, samples).model, samples)


def test_the_report_blames_the_layer_with_an_outlier_and_not_the_one_after_it(rng):
    spiked = normal(rng, 8, 8)
    spiked[0] = 300
    text = """(float[16, 8] x) => (float[16, 8] y) {
        a = MatMul(x, w)  b = Mul(a, mask)  c = MatMul(b, spiked)  d = Tanh(c)
        y = MatMul(d, w) }"""
    mask = np.float32(np.arange(8) > 0) / 8
    model = text_model(text, w=normal(rng, 8, 8), spiked=spiked, mask=mask)
    x = normal(rng, 16, 8)
    ours = quantize(model, [x])
    worst, *others = ours.report["layers"]
    last = next(layer for layer in others if layer["name"] == "y")
    assert (worst["name"], worst["opcode"], worst["bits"]) == ("c", "MatMul", 8)
    assert worst["own_error"] > 10 * others[0]["own_error"] >= 10 * others[1]["own_error"] > 0
    assert last["total_error"] == pytest.approx(ours.error(model, [x]), rel=0.01)
    assert ours.report["outputs"] == [{"name": "y", "total_error": last["total_error"]}]


@pytest.mark.parametrize("never", [-1e4, np.finfo(np.float32).min, -np.inf])
def test_an_attention_mask_costs_no_accuracy(rng, never):
    text = """(float[4, 8] x, float[4] mask) => (float[4, 8] y) {
        q = MatMul(x, wq)  k = MatMul(x, wk)  kt = Transpose(k)  scores = MatMul(q, kt)
        masked = Add(scores, mask)  p = Softmax(masked)  mixed = MatMul(p, x)
        y = MatMul(mixed, wq) }"""
    model = text_model(text, wq=normal(rng, 8, 8) / 4, wk=normal(rng, 8, 8) / 4)
    sample = [normal(rng, 4, 8), np.float32([0, 0, 0, never])]
    assert quantize(model, [sample], "--method", "entropy").error(model, sample) < 0.03


@pytest.mark.parametrize(
    ("value", "weight", "why"),
    [(0, 1, "'h' is zero in every sample"), (1e30, 1, "'h' holds huge"), (1, np.inf, "not finite")],
)
def test_a_layer_that_no_scale_fits_stays_float_with_a_warning(rng, value, weight, why):
    text = """(float[2, 3] x) => (float[2, 3] y, float[2, 3] z) {
        y = MatMul(x, w)  h = Mul(x, k)  z = MatMul(h, v) }"""
    w = normal(rng, 3, 3)
    model = text_model(text, w=w, v=w * np.float32(weight), k=np.float32(value))
    ours = quantize(model, [normal(rng, 2, 3)])
    assert "MatMul 'z' stays float" in ours.warnings
    assert why in ours.warnings
    assert sorted(widths(ours, "MatMul")) == [[8, 8], [32, 32]]


@pytest.mark.parametrize("args", ["", "--per-tensor", "--activations int16", "--power-of-two all"])
def test_dead_channels_and_a_bias_beyond_32_bits_keep_their_values(rng, args):
    w = normal(rng, 3, 4) * np.float32([1e-9, 0, 0, 1e-30])
    b = np.float32([1000, -0.25, 0, 3])
    model = text_model("(float[2, 3] x) => (float[2, 4] y) { y = Gemm(x, w, b) }", w=w, b=b)
    x = normal(rng, 2, 3)
    ours = quantize(model, [x], *args.split())
    assert ours.codes(ours.nodes("Gemm")[0].input[2]).dtype == np.int32
    assert_same(run_onnxruntime(ours.model, [x]), [np.tile(b, (2, 1))])
    assert_same(run_tenon(ours.model, [x]), [np.tile(b, (2, 1))])


@pytest.mark.parametrize(
    ("args", "n_clips"), [("", 0), ("--symmetric", 1), ("--power-of-two activations", 1)]
)
def test_a_clip_goes_only_where_saturation_does_its_work(rng, args, n_clips):
    text = """(float[9, 4] x) => (float[9, 4] y) {
        a = MatMul(x, w)  b = Clip(a, low, high)  y = MatMul(b, w) }"""
    model = text_model(text, w=3 * normal(rng, 4, 4), low=np.float32(0), high=np.float32(6))
    x = normal(rng, 9, 4)
    ours = quantize(model, [x], *args.split())
    assert len(ours.nodes("Clip")) == n_clips
    assert ours.error(model, [x]) < 0.04


@pytest.mark.parametrize(
    "body",
    [
        "y = ConvTranspose<strides = [2, 2]>(x, w, b)",
        "y = ConvTranspose<group = 2>(x, w)",
        "y = Conv<group = 2>(x, half, b)",
        "y = MatMul(x, w)",
        "a = Conv<pads = [1, 1, 1, 1]>(x, w, b)  y = Conv(a, w, b)",
        "v = Identity(w)  a = Conv(x, v)  y = BatchNormalization(a, b, b, b, one)",
        "a = Conv(x, w)  n = BatchNormalization(a, b, b, b, one)  y = Add(a, n)",
        "a = Conv(x, w)  n = BatchNormalization(a, b, b, b, one)  y = Relu(n)",
        "v = Transpose<perm = [1, 0, 2, 3]>(w)  y = Conv(x, v, b)",
        "a = Conv<pads = [1, 1, 1, 1]>(x, w)  c = Concat<axis = 2>(a, x)  y = Conv(c, w)",
        "f = Flatten<axis = 3>(x)  g = Gemm<alpha = 2.0>(f, m, b)  y = Unsqueeze(g, axes)",
    ],
)
def test_each_form_of_product_is_quantised(rng, body):
    model = text_model(
        f"(float[1, 4, 3, 3] x) => (float[?, ?, ?, ?] y) {{ {body} }}",
        w=normal(rng, 4, 4, 3, 3),
        half=normal(rng, 4, 2, 3, 3),
        m=normal(rng, 3, 4),
        b=normal(rng, 4),
        one=np.ones(4, np.float32),
        axes=np.int64([0, 1]),
    )
    x = normal(rng, 1, 4, 3, 3)
    assert 0 < quantize(model, [x]).error(model, [x]) < 0.05


def test_shared_weights_are_stored_once(rng):
    text = "(float[2, 3] x) => (float[2, 3] y) { a = MatMul(x, w)  y = MatMul(a, w) }"
    ours = quantize(text_model(text, w=normal(rng, 3, 3)), [normal(rng, 2, 3)])
    assert sum(tensor.dims == [3, 3] for tensor in ours.model.graph.initializer) == 1


def test_a_subgraph_reads_a_quantised_result_and_stays_float_itself(rng):
    text = """(float[1, 2, 3] x, bool c) => (float[1, 2, 3] y) { a = Conv(x, k)
        y = If(c) <then_branch = t () => (float[1, 2, 3] p) { p = MatMul(a, w) },
                   else_branch = e () => (float[1, 2, 3] q) { q = Softmax(a) }> }"""
    model = text_model(text, 11, k=normal(rng, 2, 2, 1), w=normal(rng, 3, 3))
    x = normal(rng, 1, 2, 3)
    ours = quantize(model, [[x, np.array(True)]])
    assert "subgraphs or functions" in ours.warnings
    assert all(0 < ours.error(model, [x, np.array(c)]) < 0.04 for c in (True, False))


OLD_NODES = [
    (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(z)"),
    (7, "y = BatchNormalization<spatial = 1>(z, two, two, two, two)"),
    (9, 'y = Upsample<mode = "linear">(z, scales)'),
    (9, "y = Slice<starts = [1], ends = [3], axes = [2]>(z)"),
    (9, "y, i = TopK<k = 2>(z)"),
    (9, "y = Dropout<ratio = 0.3>(z)"),
    (9, "y = Scatter<axis = 3>(z, zero, corner)"),
    (10, "y = Resize(z, scales)"),
    (10, "y = Clip<min = -0.5>(z)"),
    (10, "d = Cast<to = 10>(z)  c = Clip<max = 0.5>(d)  y = Cast<to = 1>(c)"),
    (10, "y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 7.0>(z)"),
    (11, "y = Softmax(z)"),
    (11, "y = LogSoftmax<axis = 3>(z)"),
    (11, "y = Hardmax<axis = -2>(z)"),
    (11, "a, y = Split<axis = 2, split = [1, 3]>(z)"),
    (11, "a, y = Split<axis = 2>(z)"),
    (11, "a = Squeeze<axes = [0]>(z)  y = Unsqueeze<axes = [3]>(a)"),
    (11, "a = ReduceSum<axes = [1]>(z)  y = ReduceMean<axes = [2]>(a)"),
    (11, "y = RoiAlign<output_height = 2, sampling_ratio = 2>(z, box, batch)"),
    (16, "g = Transpose<perm = [0, 2, 3, 1]>(z)  y = GridSample(z, g)"),
    (17, "g = Transpose<perm = [0, 2, 3, 1]>(z)  y = DFT(g)"),
]


def beside_a_product(opset, body):
    return text_model(
        f"(float[1, 2] x, float[1, 2, 4, 4] z) => (float[?, ?, ?, ?] y, float[1, 2] p) "
        f"{{ {body}  p = MatMul(x, w) }}",
        opset,
        w=np.eye(2, dtype=np.float32),
        two=np.float32([2, 3]),
        scales=np.float32([1, 1, 2, 1.5]),
        zero=np.zeros((1, 1, 1, 1), np.int64),
        corner=np.ones((1, 1, 1, 1), np.float32),
        box=np.float32([[0, 0, 3, 2]]),
        batch=np.int64([0]),
    )


@pytest.mark.parametrize(("opset", "body"), OLD_NODES)
@pytest.mark.parametrize(("activations", "least"), [("uint8", 13), ("uint16", 21)])
def test_an_old_node_means_the_same_at_the_raised_opset(rng, opset, body, activations, least):
    z = np.round(normal(rng, 1, 2, 4, 4) * 64) / 64  # Exact in float16 too.
    model, sample = beside_a_product(opset, body), [normal(rng, 1, 2), z]
    ours = quantize(model, [sample], "--activations", activations, "--report-samples", 0)
    assert ours.model.opset_import[0].version == max(opset, least)
    assert_same(run_onnxruntime(ours.model, sample)[:1], run_onnxruntime(model, sample)[:1])


def test_a_node_that_cannot_be_raised_is_named(rng):
    with pytest.raises(TenonError, match="cannot raise Relu 'y' from opset 6"):
        quantize(beside_a_product(6, "y = Relu(z)"), [[normal(rng, 1, 2), normal(rng, 1, 2, 4, 4)]])
