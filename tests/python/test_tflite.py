"""What TFLite models become, their ends, and real ones."""

import pickle

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from harness import ROOT, TenonError, assert_same
from harness import tenon as cli
from onnx import numpy_helper
from tflite_cases import Draw
from tflite_models import (
    RELU,
    SAME,
    VALID,
    Model,
    assert_close,
    check,
    compiled_opcodes,
    info,
    litert,
    run_litert,
    run_tenon,
)
from tflite_support import I32, MODELS, F, network, python, session_of, two_signatures

# What models become


def test_a_float_network_runs_without_transposes(rng):
    model = network(rng, F)
    assert "Transpose" not in compiled_opcodes(model)
    check(model)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_quantised_network_runs_on_bytes_alone(rng, dtype):
    model = network(rng, dtype)
    opcodes = compiled_opcodes(model)
    assert not {"Transpose", "DequantizeLinear", "QuantizeLinear"} & set(opcodes)
    assert opcodes.count("tenon::IntegerConv") == 4
    check(model, steps=2)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(("padding", "size"), [(SAME, 7), (SAME, 8), (VALID, 9), (VALID, 10)])
def test_a_quantised_transposed_convolution_runs_on_bytes_alone(rng, dtype, padding, size):
    d = Draw(rng, dtype, False)
    x = d.data([2, 4, 4, 8])
    w, b = d.layer([5, 3, 3, 8], 0, x)
    steps = {"padding": padding, "stride_w": 2, "stride_h": 2}
    d.returns(d.op("TRANSPOSE_CONV", [I32([2, size, size, 5]), w, x, b], d.result(), **steps))
    run_litert(d)
    assert compiled_opcodes(d) == ["tenon::IntegerConv", "tenon::SpreadPhases"]
    check(d, steps=1)


@pytest.mark.parametrize("adj_y", [False, True])
def test_a_quantised_product_of_two_activations_is_one_node(rng, adj_y):
    d = Draw(rng, np.int8, False)
    factors = [d.data([2, 17, 12]), d.data([2, 12, 12])]
    run_litert(d.returns(d.op("BATCH_MATMUL", factors, d.result(20), adj_y=adj_y)))
    assert compiled_opcodes(d) == ["tenon::IntegerBatchMatMul"]
    check(d, steps=1)


@pytest.mark.parametrize(("padding", "size"), [(SAME, 5), (SAME, 6), (VALID, 7), (VALID, 8)])
def test_a_transposed_convolution_stays_one_node_with_an_open_batch(normal, padding, size):
    model = Model()
    x = model.input(normal(2, 3, 3, 4), shape_signature=[-1, 3, 3, 4])
    y = model.tensor(F, [2, size, size, 5], shape_signature=[-1, size, size, 5])
    inputs = [model.input(I32([2, size, size, 5])), normal(5, 3, 3, 4), x, normal(5)]
    options = {"stride_w": 2, "stride_h": 2, "fused_activation_function": RELU}
    check(model.returns(model.op("TRANSPOSE_CONV", inputs, y, padding=padding, **options)))
    assert compiled_opcodes(model) == ["tenon::ConvTranspose"]


def test_blocks_move_as_bytes_with_an_open_batch(rng):
    model, block, margins = Model(), I32([2, 2]), I32([[1, 1], [0, 2]])
    x = rng.integers(-128, 128, (2, 4, 4, 3), np.int8)
    y = model.input(x, (0.5, 3), shape_signature=[-1, 4, 4, 3])
    parts = model.op("SPACE_TO_BATCH_ND", [y, block, margins])
    check(model.returns(parts, model.op("BATCH_TO_SPACE_ND", [parts, block, margins])))
    assert "DequantizeLinear" not in compiled_opcodes(model)


def test_a_model_saved_as_onnx_gives_the_same(rng, tmp_path):
    model = network(rng, F)
    cli("save", model.save(tmp_path / "model.tflite"), "-o", tmp_path / "model.onnx")
    session = python().InferenceSession(tmp_path / "model.onnx")
    assert_same(session.run(None, {"t0_0": model.feeds[0]}), run_litert(model))


def test_an_engine_keeps_scales_and_takes_new_weights(rng):
    model = network(rng, np.int8)
    engine = python().InferenceSession(session_of(model).serialize_engine())
    details = litert(model).get_input_details()[0], litert(model).get_output_details()[0]
    ends = engine.get_inputs()[0], engine.get_outputs()[0]
    assert [end.quantization for end in ends] == [end["quantization"] for end in details]

    weights = model.tensors[model.table.operators[-1].inputs[1]]
    new = rng.integers(-127, 128, weights.shape, np.int8)
    model.buffers[weights.buffer].data = new.view(np.uint8).ravel()
    results = engine.refit({weights.name: new}).run(None, {"t0_0": model.feeds[0]})
    assert_close(results, run_litert(model), steps=2)


def test_an_ellipsis_may_stand_for_no_axis(normal):
    model, x = Model(), normal(3, 4)
    inputs = [model.input(x), I32([-2, 0, 3]), I32([0, 0, 0]), I32([1, 1, -2])]
    y = model.op("STRIDED_SLICE", inputs, ellipsis_mask=2, shrink_axis_mask=1)
    assert_same(run_tenon(model.returns(y)), [x[-2, ..., 3:0:-2]])


# Ends


def test_info_shows_scales_and_float_ends_applies_them():
    model = Model()
    x = model.input(np.int8([-128, 0, 7, 127]), (0.5, 3), "x")
    model.returns(model.op("ABS", [x], model.tensor(np.int8, [4], (0.25, -100), "y")))
    for form in ([], ["--compiled"]):
        report = info(model, *form)
        assert report["inputs"][0]["quantization"] == {"scale": 0.5, "zero_point": 3}
        assert report["outputs"][0]["quantization"] == {"scale": 0.25, "zero_point": -100}

    session = session_of(model, transforms=["float_ends"])
    assert session.get_inputs()[0].quantization is None
    assert_same(session.run(["y"], {"x": F([-1.1, 0.2, 3, 90])}), [F([1, 0, 3, 56.75])])
    session = session_of(model, transforms=["float_ends output=y"])
    assert_same(session.run(["y"], {"x": np.int8([3, 4, 5, 1])}), [F([0, 0.5, 1, 1])])


def test_a_signature_chooses_the_subgraph_and_names_its_ends():
    model, x = two_signatures(), F([1, 2, 3])
    peer = Interpreter(model_content=model.serialize())
    for key, settings in (("negate", []), ("square", ["signature=square"])):
        session = session_of(model, *settings)
        expected = [peer.get_signature_runner(key)(x=x)["y"]]
        assert_same(session.run(["y"], {"x": x}), expected)
        assert_same(pickle.loads(pickle.dumps(session)).run(["y"], {"x": x}), expected)
        assert_same(
            python().InferenceSession(session.serialize_engine()).run(None, {"x": x}), expected
        )
    assert info(model)["metadata"]["signatures"] == "negate\nsquare"
    assert info(model, "--set", "signature=")["inputs"][0]["name"] == "negate_x:0"
    assert info(model, "--output", "negate_y:0")["outputs"][0]["name"] == "negate_y:0"
    with pytest.raises(TenonError, match="no signature 'cube'; it has: negate square"):
        info(model, "--set", "signature=cube")


def test_a_format_without_signatures_refuses_the_option():
    with pytest.raises(TenonError, match="has no signatures"):
        cli("info", ROOT / "docs/examples/digits.onnx", "--set", "signature=a")


def test_ends_may_share_names_and_be_inputs_or_constants():
    model = Model()
    a, b = model.input(F([1]), name="same"), model.input(F([2]), name="same")
    total = model.op("ADD", [a, b])
    check(model.returns(total, a, total, model.constant(F([5]))))


# Real models


def tensors_in(folder, stem):
    return [numpy_helper.to_array(onnx.load_tensor(p)) for p in sorted(folder.glob(f"{stem}_*"))]


@pytest.mark.parametrize("path", sorted(MODELS.glob("*/model.tflite")), ids=lambda p: p.parent.name)
def test_a_real_model_gives_its_expected_outputs(path):
    session = python().InferenceSession(path)
    assert "Transpose" not in cli("info", path, "--compiled", "--text").stdout
    for folder in sorted(path.parent.glob("test_data_set_*")):
        names = [end.name for end in session.get_inputs()]
        expected = tensors_in(folder, "output")
        feed = dict(zip(names, tensors_in(folder, "input"), strict=False))
        results = session.run(None, feed)[: len(expected)]
        if "ssd" in path.parent.name:
            for got, want in zip(results[:3], expected, strict=False):
                np.testing.assert_allclose(got[0, :2], want[0, :2], atol=0.03)
            continue
        assert results[0].argmax() == expected[0].argmax()
        margin = 1e-4 if "float" in path.parent.name else 0.02
        # One step of a logit moves a probability by up to 8.
        assert_close(results, expected, steps=8, atol=margin * np.abs(expected[0]).max())


@pytest.mark.skipif(not MODELS.exists(), reason="needs the shared models")
def test_conform_lets_a_case_leave_out_the_state():
    assert "1 passed" in cli("conform", MODELS / "digits_lstm_float").stdout
