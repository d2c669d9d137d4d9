"""The `precision` transform."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from arrays import normal
from harness import (
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    run_onnxruntime,
    run_tenon,
    tenon,
    text_model,
)
from quantizing import product, quantize, relative_error, residual_network, write

F32, F16, BF16 = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16


def convert(model, precision):
    return write("save", model, "--precision", precision)


def types_of(ours):
    """The type that each operator computes in, by ONNX's own inference."""
    graph = onnx.shape_inference.infer_shapes(ours.model, strict_mode=True).graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.value_info, *graph.output]}
    return {node.op_type: types[node.output[0]] for node in graph.node if node.op_type != "Cast"}


@pytest.mark.parametrize(
    ("precision", "dtype", "tolerance"),
    [("fp16", F16, 3e-3), ("mixed-fp16", F16, 3e-3), ("bf16", BF16, 3e-2)],
)
def test_a_network_is_narrow_inside_and_keeps_its_ends(rng, precision, dtype, tolerance):
    model, samples = residual_network(rng)
    ours = convert(model, precision)
    assert set(types_of(ours).values()) == {dtype}
    assert {tensor.data_type for tensor in ours.model.graph.initializer} == {dtype}
    assert len(ours.nodes("Cast")) == 2
    assert ours.source("conv10").op_type == "Conv"
    assert (ours.model.graph.input, ours.model.graph.output) == (
        model.graph.input,
        model.graph.output,
    )
    (y,) = run_tenon(model, samples[:1], "--precision", precision)
    assert y.dtype == np.float32
    assert 0 < relative_error(y, run_onnxruntime(model, samples[:1])[0]) < tolerance
    assert_same(run_tenon(ours.model, samples[:1]), [y], 0, 0)
    if dtype == F16:
        assert ours.error(model, samples[:1]) < tolerance


@pytest.mark.parametrize(
    ("precision", "dtype"), [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)
def test_values_are_rounded_as_numpy_rounds_them(rng, precision, dtype):
    x = normal(rng, 50, 1)
    (y,) = run_tenon(product(np.eye(1)), [x], "--precision", precision)
    assert_same([y], [x.astype(dtype).astype(np.float32)], 0, 0)


def test_fp32_changes_nothing(rng):
    model, _ = residual_network(rng)
    assert convert(model, "fp32").model == write("save", model).model


def test_mixed_precision_keeps_a_spelt_out_norm_whose_squares_overflow(rng):
    text = """(float[2, 8] x) => (float[2, 8] y) {
        a = MatMul(x, w)  m = ReduceMean<axes = [1]>(a)  d = Sub(a, m)  s = Mul(d, d)
        v = ReduceMean<axes = [1]>(s)  r = Sqrt(v)  n = Div(d, r)
        b = MatMul(n, w)  y = Relu(b) }"""
    model, x = text_model(text, 13, w=normal(rng, 8, 8)), 500 * normal(rng, 2, 8)
    types = types_of(convert(model, "mixed-fp16"))
    assert {opcode for opcode, dtype in types.items() if dtype == F16} == {"MatMul", "Relu"}
    (exact,) = run_onnxruntime(model, [x])
    assert relative_error(run_tenon(model, [x], "--precision", "mixed-fp16")[0], exact) < 0.01
    with pytest.raises(TenonError, match="holds infinity"):
        run_tenon(model, [x], "--precision", "fp16", "--set", "check=nan_or_inf")


@pytest.mark.parametrize(("k", "nearest"), [(-3e38, -65504), (1e-12, 2**-24)])
def test_a_constant_that_does_not_fit_is_reported(k, nearest):
    text = "(float[2, 1] x) => (float[2, 1] y) { a = MatMul(x, w)  y = Mul(a, k) }"
    model, x = text_model(text, w=np.float32([[1]]), k=np.float32(k)), np.float32([[0], [1]])
    mixed, plain = convert(model, "mixed-fp16"), convert(model, "fp16")
    assert f"Mul 'y': 'k' reaches {k:g}" in mixed.warnings
    assert_same(run_tenon(mixed.model, [x]), [x * np.float32(k)], 0, 0)
    assert "the nearest that fits" in plain.warnings
    assert_same(run_tenon(plain.model, [x]), [x * np.float32(nearest)], 0, 0)


def test_a_calibration_shows_which_layers_would_overflow(tmp_path):
    text = "(float[1, 1] x) => (float[1, 1] y) { a = MatMul(x, w)  y = Gemm(a, w) }"
    model, x = text_model(text, w=np.float32([[300]])), np.float32([[1]])
    quantize(model, [x], "--cache", tmp_path / "cache")
    mixed = convert(model, f"mixed-fp16 cache={tmp_path}/cache")
    assert (
        "Gemm 'y': 'y' reaches 90000, too large for float16, so the layer stays" in mixed.warnings
    )
    assert types_of(mixed) == {"MatMul": F16, "Gemm": F32}
    assert "it will overflow" in convert(model, f"fp16 cache={tmp_path}/cache").warnings


@pytest.mark.parametrize(
    ("precision", "conv", "gemm"),
    [
        ("fp16 fp32=y", F16, F32),
        ("fp32 fp16=^conv", F16, F32),
        ("bf16 fp16=op:Gemm", BF16, F16),
        ("fp32 fp16=. fp32=conv", F32, F16),
    ],
)
def test_single_layers_take_the_last_precision_that_names_them(rng, precision, conv, gemm):
    types = types_of(convert(residual_network(rng)[0], precision))
    assert (types["Conv"], types["Gemm"]) == (conv, gemm)


@pytest.mark.parametrize(
    ("precision", "message"),
    [
        ("fp16 fp32=head", "matches no layer"),
        ("fp16 fp32=", "'fp32=' matches no layer"),
        ("fp16 to=fp8", "to is 'fp8'"),
    ],
)
def test_a_wrong_option_is_named(rng, precision, message):
    with pytest.raises(TenonError, match=message):
        convert(residual_network(rng)[0], precision)


def test_shapes_scales_indices_and_subgraphs_keep_their_types():
    text = """(float[1, 1, N] x, bool c) => (float[1, 1, ?] y, int64[3] n, int64[1, 1, ?] at) {
        a = Relu(x)  s = Shape(a)  f = Cast<to = 1>(s)  g = Mul(f, scales)  n = Cast<to = 7>(g)
        p, at = MaxPool<kernel_shape = [2]>(a)  r = Resize(p, , scales)
        y = If(c) <then_branch = t () => (float[1, 1, ?] u) { u = Neg(r) },
                   else_branch = e () => (float[1, 1, ?] v) { v = Abs(r) }> }"""
    model = text_model(text, scales=np.float32([1, 1, 2]))
    feeds = [np.float32(np.arange(4099) % 7).reshape(1, 1, -1), np.array(True)]
    ours = convert(model, "fp16")
    assert types_of(ours)["Resize"] == F16
    assert_same(run_tenon(ours.model, feeds), run_onnxruntime(model, feeds), 0, 0)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_a_node_gets_no_type_that_the_standard_denies_it(precision):
    text = """(float[2, 2] x) => (float[2, 2] y) {
        a = Relu(x)  b = Einsum<equation = "ij,jk->ik">(a, x)  y = CumSum(b, axis) }"""
    types = types_of(convert(text_model(text, 12, axis=np.int64(0)), precision))
    assert (types["Einsum"], types["CumSum"]) == (F16 if precision == "fp16" else F32, F32)


@pytest.mark.parametrize("transform", ["precision to=mixed-fp16", "quantize"])
def test_an_engine_outlives_the_cache_that_its_transform_read(rng, tmp_path, transform):
    model, samples = residual_network(rng)
    cache, engine = tmp_path / "it's a cache", tmp_path / "model.tenon"
    options = "--transform", f'{transform} "cache={cache}"'
    quantize(model, samples, "--cache", cache)
    expected = run_tenon(model, samples[:1], *options)
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", samples[0])
    tenon("compile", tmp_path / "model.onnx", "-o", engine, *options)
    cache.unlink()
    tenon("run", engine, "-i", tmp_path / "x.npy", "--save", tmp_path)
    assert_same([np.load(tmp_path / "output_0.npy")], expected, 0, 0)


def rounded(x):
    return x.astype(ml_dtypes.bfloat16).astype(np.float32)


@pytest.mark.parametrize("isa", [None, "baseline"])
@pytest.mark.parametrize(
    ("text", "x_shape", "w_shape"),
    [
        ("MatMul(x, w)", (1, 64), (64, 200)),
        ("MatMul(x, w)", (2, 9, 1100), (1100, 3)),
        ("MatMul(x, w)", (2, 3, 5, 16), (3, 16, 7)),
        ("MatMul(x, w)", (7, 15), (15, 20)),
        ("MatMul(x, w)", (12,), (12, 5)),
        ("Gemm<transB = 1, alpha = 0.3>(x, w)", (5, 48), (70, 48)),
        ("Conv(x, w)", (2, 32, 5, 6), (24, 32, 1, 1)),
        ("Conv<pads = [1, 1, 1, 1]>(x, w)", (1, 18, 40, 40), (20, 18, 3, 3)),
        ("Conv<pads = [1, 1, 1, 1], group = 2>(x, w)", (2, 128, 3, 3), (36, 64, 3, 3)),
        ("Conv<strides = [2], dilations = [3]>(x, w)", (1, 16, 30), (5, 16, 4)),
        ("Conv<pads = [2, 0]>(x, w)", (1, 17, 30), (8, 17, 3)),
    ],
)
def test_mixed_bf16_is_the_product_of_rounded_operands(rng, isa, text, x_shape, w_shape):
    x, w = normal(rng, *x_shape), normal(rng, *w_shape)
    rank = len(x_shape)
    graph = f"""(float{list(x_shape)} x) => (float[{", ".join("?" * rank)}] y) {{
        p = {text}  q = Mul(p, k)  r = Add(q, k)  y = Relu(r) }}"""
    model, exact = (text_model(graph, 12, w=v, k=np.float32(1.3)) for v in (w, rounded(w)))
    expected = run_onnxruntime(exact, [rounded(x)])
    options = ["--precision", "mixed-bf16"]
    assert_same(run_tenon(model, [x], *options, isa=isa), expected, 1e-4, 2e-4)
    if isa is None:
        assert len(set(compiled_opcodes(model, *options)) - {"Transpose", "Reshape"}) == 1
        assert_same(run_onnxruntime(convert(model, "mixed-bf16").model, [x]), expected)


@pytest.mark.parametrize("isa", [None, "baseline"])
def test_a_rounded_input_may_be_a_part_of_a_wider_tensor(rng, isa):
    text = """(float[1, 3, 6, 6] x) => (float[1, 8, 6, 6] y) {
        a = Conv(x, u)  b, c = Split<axis = 1, num_outputs = 2>(a)
        d = Conv<pads = [1, 1, 1, 1]>(b, v)  e = Conv(c, w)  y = Add(d, e) }"""
    u, x = (np.round(4 * normal(rng, *shape)) for shape in [(32, 3, 1, 1), (1, 3, 6, 6)])
    model = text_model(text, u=9 * u, v=normal(rng, 8, 16, 3, 3), w=normal(rng, 8, 16, 1, 1))
    ours = convert(model, "mixed-bf16").model
    check(ours, [x], isa=isa, atol=0.01)


def test_weights_that_are_no_bfloat16_are_not_rounded(rng):
    text = """(float[4, 32] x) => (float[4, 8] y) {
        a = Cast<to = 16>(x)  b = Cast<to = 1>(a)  y = MatMul(b, w) }"""
    x, w = normal(rng, 4, 32), normal(rng, 32, 8)
    assert_same(run_tenon(text_model(text, w=w), [x]), [rounded(x) @ w])


def test_mixed_bf16_spares_narrow_convolutions_and_chosen_layers(rng):
    text = """(float[1, 3, 4, 4] x) => (float[1, 16, 4, 4] y) {
        a = Conv(x, u)  b = Conv(a, v)  [last] y = Conv(b, w) }"""
    weights = {"u": normal(rng, 16, 3, 1, 1)} | {k: normal(rng, 16, 16, 1, 1) for k in "vw"}
    ours = convert(text_model(text, **weights), "mixed-bf16 fp32=last")
    assert [node.input for node in ours.nodes("Conv")] == [
        ["x", "u"],
        ["a_rounded", "v_rounded"],
        ["b", "w"],
    ]
    assert sorted(tensor.data_type for tensor in ours.model.graph.initializer) == [F32, F32, BF16]
