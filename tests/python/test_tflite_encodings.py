"""The ways in which a TFLite or Circle file stores weights."""

import numpy as np
import pytest
from harness import TenonError, assert_same
from tflite_models import (
    Model,
    check,
    compiled_opcodes,
    record,
    run_tenon,
)
from tflite_support import I32, F, dense_layer, ggml_model, nibbles, python, sparse_constant


def test_float16_weights_are_widened_once(normal):
    model = Model()
    w = model.op("DEQUANTIZE", [normal(4, 8).astype(np.float16)], F)
    check(dense_layer(model, normal(2, 8), w))
    assert compiled_opcodes(model) == ["tenon::MatMul"]


@pytest.mark.parametrize("label", [np.int8, np.uint8])
def test_hybrid_weights_are_signed_whatever_their_label(rng, normal, label):
    model, codes, x = Model(), rng.integers(-127, 128, (4, 32), np.int8), normal(2, 32)
    dense_layer(model, x, model.constant(codes.view(label), (0.01, 0)))
    check(model, atol=0.15)
    assert_same(run_tenon(model), [x @ codes.T.astype(F) * F(0.01)])


@pytest.mark.parametrize(("name", "axis"), [("CONV_2D", 0), ("DEPTHWISE_CONV_2D", 3)])
def test_a_hybrid_convolution_is_within_the_rounding_of_litert(rng, normal, name, axis):
    model, shape = Model(), [4 if axis == 0 else 1, 3, 3, 4]
    w = model.constant(rng.integers(-127, 128, shape, np.int8), ([1e-3, 2e-3, 3e-3, 4e-3], 0, axis))
    inputs = [model.input(normal(1, 6, 6, 4)), w, normal(4)]
    check(model.returns(model.op(name, inputs, stride_w=1, stride_h=2)), atol=0.06)


def test_int4_weights_serve_integer_products_and_lookups(rng):
    model, codes = Model(), rng.integers(-7, 8, (6, 8))
    quant = rng.uniform(0.1, 0.2, 6), 0, 0
    w = model.constant(nibbles(codes), quant, dtype="INT4", shape=codes.shape)
    x = model.input(rng.integers(-128, 128, (3, 8), np.int8), (0.02, 5))
    y = model.op("FULLY_CONNECTED", [x, w, None], model.tensor(np.int8, quant=(0.1, -3)))
    rows = model.op("EMBEDDING_LOOKUP", [model.input(I32([5, 0])), w], F)
    check(model.returns(y, rows), steps=1)
    assert "tenon::IntegerMatMul" in compiled_opcodes(model)


def test_blocks_of_int4_stay_packed(rng, normal):
    model, codes, x = Model(), rng.integers(-8, 8, (16, 64)), normal(2, 64)
    scales = rng.uniform(0.1, 0.2, (16, 2)).astype(np.float16)
    details = record(
        "BlockwiseQuantization", scales=model.constant(scales), zero_points=-1, block_size=32
    )
    quantization = record("QuantizationParameters", details_type=2, details=details)
    w = model.constant(nibbles(codes), dtype="INT4", shape=codes.shape, quantization=quantization)
    expected = x @ (codes * scales.astype(F).repeat(32, 1)).T.astype(F)
    assert_same(run_tenon(dense_layer(model, x, w)), [expected], atol=1e-4)
    assert "tenon::BlockMatMul" in compiled_opcodes(model)


def test_only_integers_have_blocks():
    model = Model()
    details = record("BlockwiseQuantization", scales=model.constant(F([1])), block_size=32)
    quantization = record("QuantizationParameters", details_type=2, details=details)
    y = model.tensor(np.complex128, [32], quantization=quantization)
    with pytest.raises(TenonError, match="holds no narrow integers"):
        run_tenon(model.returns(model.op("ZEROS_LIKE", [model.input(np.ones(32, F))], y)))


@pytest.mark.parametrize("kind", ["GGML_Q4_0", "GGML_Q8_0"])
def test_ggml_blocks_stay_packed(rng, kind):
    model, w = ggml_model(rng, kind)
    assert_same(run_tenon(model), [model.feeds[0] @ w.T, w[model.feeds[1]]])
    assert sorted(compiled_opcodes(model)) == ["tenon::BlockGather", "tenon::BlockMatMul"]


def test_shuffled_float_weights_are_put_in_order(normal):
    model, x, w = Model(circle=True), normal(2, 5), normal(32, 5)
    stored = w.reshape(2, 16, 5).transpose(0, 2, 1).reshape(32, 5)
    assert_same(run_tenon(dense_layer(model, x, stored, weights_format=127)), [x @ w.T])


def test_shuffled_byte_weights_are_put_in_order(rng):
    model = Model()
    x = model.input(rng.integers(0, 256, (4, 32), np.uint8), (1 / 128, 128))
    w = model.constant(rng.integers(1, 256, (8, 32), np.uint8) ^ 128, (1 / 256, 128))
    bias = model.constant(rng.integers(-999, 999, 8, I32), (1 / 32768, 0))
    outputs = [model.tensor(np.int16, quant=(1 / 4096, 0)), model.tensor(np.uint8, [4, 32])]
    y, _ = model.op("FULLY_CONNECTED", [x, w, bias], outputs, version=2, weights_format=1)
    check(model.returns(y), steps=1)


@pytest.mark.parametrize(
    ("block", "index_type"), [((1, 1), 1), ((1, 4), 2), ((16, 1), 3), ((2, 2), 2)]
)
def test_sparse_weights_are_expanded(rng, normal, block, index_type):
    model, x, w = Model(), normal(2, 8), normal(32, 8) * (rng.random((32, 8)) < 0.1)
    stored = sparse_constant(model, w, block, index_type)
    dense_layer(model, x, stored).table.outputs.append(model.op("DENSIFY", [stored]))
    assert_same(run_tenon(model), [x @ w.T, w])


def test_data_may_lie_beyond_4_gb(tmp_path):
    model, far = Model(), 5 << 30
    y = model.op("ADD", [model.input(F([1, 2]), name="x"), F([0, 0])])
    model.buffers[1] = record("Buffer", offset=far + 1, size=8)
    with model.returns(y).save(tmp_path / "model.tflite").open("r+b") as file:
        file.seek(far + 1)
        file.write(F([10, 20]).tobytes())
    session = python().InferenceSession(tmp_path / "model.tflite")
    assert_same(session.run(None, {"x": F([1, 2])}), [F([11, 22])])
    (tmp_path / "model.tflite").unlink()
