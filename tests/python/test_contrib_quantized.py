"""ONNX Runtime's 8-bit operators, against its own kernels."""

import numpy as np
import pytest
from arrays import normal
from harness import TenonError, check, node_model, run_onnxruntime, run_tenon
from onnx import helper

BYTES = pytest.mark.parametrize("dtype", [np.uint8, np.int8])


def contrib(name, inputs, **options):
    return node_model(f"com.microsoft::{name}", inputs, opset=1, **options)


def codes(rng, dtype, *shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def weights(rng, *shape):
    """Seven bits, since ONNX Runtime's AVX2 kernels saturate on eight."""
    return rng.integers(-64, 64, shape, np.int8)


def grid(dtype, scale):
    return [np.float32(scale), dtype(np.iinfo(dtype).min + 120)]


def check_codes(model, feeds):
    """A few results that lie between two codes may round the other way."""
    (got,), (want,) = run_tenon(model, feeds), run_onnxruntime(model, feeds)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert len(np.unique(want)) > 4
    np.testing.assert_allclose(got.astype(int), want.astype(int), rtol=0, atol=1)
    assert np.mean(got != want) < 0.02


@BYTES
@pytest.mark.parametrize(
    ("name", "scale", "attrs"),
    [
        ("Sigmoid", 0.0081, {}),
        ("LeakyRelu", 0.027, {"alpha": 0.3}),
        ("GlobalAveragePool", 0.0071, {}),
        ("AveragePool", 0.017, {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}),
    ],
)
def test_unary_operators_match_onnxruntime(rng, dtype, name, scale, attrs):
    inputs = [codes(rng, dtype, 4, 9, 5, 6), *grid(dtype, 0.031), *grid(dtype, scale)]
    check_codes(*contrib(f"QLinear{name}", inputs, **attrs))


@BYTES
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_follows_the_opset_that_it_came_from(rng, dtype, opset):
    output_grid = [np.float32(1 / 256), dtype(np.iinfo(dtype).min)]
    inputs = [codes(rng, dtype, 9, 5, 3), *grid(dtype, 0.031), *output_grid]
    model, feeds = contrib("QLinearSoftmax", inputs, axis=1, constants=range(1, 5))
    model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
    check_codes(model, feeds)


@BYTES
@pytest.mark.parametrize("name", ["Add", "Mul", "Where", "Concat"])
def test_operators_on_two_tensors_match_onnxruntime(rng, dtype, name):
    a = [codes(rng, dtype, 7, 30), *grid(dtype, 0.0313)]
    b = [codes(rng, dtype, 1, 30), *grid(dtype, 0.0171)]
    y = grid(dtype, 0.0437)
    if name == "Concat":
        check_codes(*contrib("QLinearConcat", y + a + b, axis=0))
    else:
        condition = [rng.random((7, 1)) < 0.5] if name == "Where" else []
        check_codes(*contrib(f"QLinear{name}", condition + a + b + y))


@BYTES
def test_zero_points_may_be_left_out(rng, dtype):
    x, scale = dtype([3, 50, 100]), np.float32(0.25)
    (y,) = run_tenon(*contrib("QLinearAdd", [x, scale, None, x, scale, None, 2 * scale]))
    np.testing.assert_array_equal(y, x, strict=True)


def column_grid(rng, shape):
    return [np.float32(rng.uniform(0.005, 0.01, shape)), np.zeros(shape, np.int8)]


@pytest.mark.parametrize("scales", [(), (9,)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm_yields_floats_or_codes(rng, scales, transposed):
    a, b = codes(rng, np.uint8, 8, 20), weights(rng, 20, 9)
    a, b = (a.T, b.T) if transposed else (a, b)
    inputs = [a, *grid(np.uint8, 0.03), b, *column_grid(rng, scales), np.arange(9, dtype="i4") * 99]
    attrs = {"alpha": 0.7, "transA": transposed, "transB": transposed}
    check(*contrib("QGemm", inputs, **attrs))
    check_codes(*contrib("QGemm", inputs + grid(np.uint8, 0.05), **attrs))


@pytest.mark.parametrize("scales", [(), (9,)])
def test_products_that_yield_floats_match_onnxruntime(rng, scales):
    b, bias = weights(rng, 20, 9), normal(rng, 9)
    (a_scale, a_zero), (b_scale, b_zero) = grid(np.uint8, 0.03), column_grid(rng, scales)
    check(*contrib("DynamicQuantizeMatMul", [normal(rng, 2, 3, 20), b, b_scale, b_zero, bias]))
    inputs = [codes(rng, np.uint8, 2, 3, 20), b, a_scale, b_scale, a_zero, b_zero, bias]
    check(*contrib("MatMulIntegerToFloat", inputs))


@pytest.mark.parametrize("scales", [(), (24,)])
def test_attention_matches_onnxruntime(rng, scales):
    (x_scale, x_zero), (w_scale, w_zero) = grid(np.uint8, 0.01), column_grid(rng, scales)
    inputs = [codes(rng, np.uint8, 2, 5, 8), weights(rng, 8, 24), normal(rng, 24), x_scale, w_scale]
    check(*contrib("QAttention", [*inputs, np.int32([5, 3]), x_zero, w_zero], num_heads=2))


@pytest.mark.parametrize("scales", [(2,), (2, 16)])
def test_lstm_is_within_the_noise_of_onnxruntimes_quantised_activations(rng, scales):
    inputs = [normal(rng, 5, 3, 6), weights(rng, 2, 6, 16), weights(rng, 2, 4, 16)]
    inputs += [normal(rng, 2, 32), np.int32([5, 2, 3]), None, None, None]
    inputs += column_grid(rng, scales) + column_grid(rng, scales)
    attrs = {"hidden_size": 4, "direction": "bidirectional"}
    check(*contrib("DynamicQuantizeLSTM", inputs, n_outputs=3, **attrs), atol=0.02)


@pytest.mark.parametrize("has_segments", [False, True])
def test_embedding_matches_onnxruntime(rng, has_segments):
    ids = rng.integers(0, 2, (2, 2, 5), np.int32)
    tables = [codes(rng, np.uint8, *shape) for shape in [(9, 8), (6, 8), (2, 8), (8,), (8,)]]
    scales, zeros = np.float32(rng.uniform(0.01, 0.02, 5)), codes(rng, np.uint8, 5)
    inputs = [*ids, *tables, np.int32([[1] * 5, [1, 1, 0, 0, 0]]), *scales, *zeros]
    for index in [] if has_segments else [1, 4, 10, 15]:
        inputs[index] = None
    check(*contrib("QEmbedLayerNormalization", inputs, n_outputs=2, epsilon=1e-5))


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.int8])
def test_onnxruntimes_own_quantize_and_dequantize_match(rng, dtype):
    rows = [np.float32([0.5, 0.03125, 0.125]), dtype([3, 100, 0])]
    check(*contrib("QuantizeLinear", [normal(rng, 3, 7), *rows], axis=0))
    check(*contrib("DequantizeLinear", [codes(rng, dtype, 3, 7), *rows], axis=0))


def test_channels_last_is_refused(rng):
    inputs = [codes(rng, np.uint8, 1, 2, 2, 2), *grid(np.uint8, 1), *grid(np.uint8, 1)]
    with pytest.raises(TenonError, match="channels_last is not supported"):
        run_tenon(*contrib("QLinearGlobalAveragePool", inputs, channels_last=1))
