"""Packages that mix formats, and edges between float and quantised ends."""

import numpy as np
import pytest
import tflite_models
from harness import assert_same, run_file, run_onnxruntime, tenon, text_model
from nnpackage import (
    dense_int8,
    dequantized,
    passing,
    quantized,
    refusal,
    run,
    run_stages,
    write_package,
    zip_package,
)
from openvino_layers import Net

X = np.float32([[1, -2, 3, -4]])


def identity(kind="float", dims="n"):
    return text_model(f"({kind}[{dims}] x) => ({kind}[{dims}] y) {{ y = Identity(x) }}")


def test_a_float_onnx_model_feeding_an_int8_tflite_model_equals_the_two_in_turn(rng, tmp_path):
    text = "(float[n, 12] x) => (float[n, 32] y) { t = MatMul(x, w)  y = Tanh(t) }"
    first = text_model(text, w=rng.standard_normal((12, 32), np.float32) / 3)
    second = dense_int8(rng, (0.007, -3), (0.05, 9))
    package = write_package(tmp_path / "net", {"a.onnx": first, "b.tflite": second})
    x = rng.standard_normal((8, 12), np.float32)

    (between,) = run_file(package / "a.onnx", [x])
    second.feeds = [quantized(between, np.int8, 0.007, -3)]
    expected = run_file(package / "b.tflite", second.feeds)
    assert len(np.unique(expected)) > 40
    tflite_models.assert_close(expected, tflite_models.run_litert(second), steps=1)

    tenon("compile", package, "-o", tmp_path / "net.tenon")
    for model in (package, zip_package(package), tmp_path / "net.tenon"):
        assert_same(run_file(model, [x]), expected)
        assert_same([run_stages(model, {"a/x": x}, ["model=a", "model=b"])["b/y"]], expected)
        floats = run_file(model, [x], "--transform", "float_ends")
        assert_same(floats, [dequantized(expected[0], 0.05, 9)], 0, 0)


@pytest.mark.parametrize("scale", [0.25, 0.1])
@pytest.mark.parametrize(("dtype", "zero_point"), [(np.uint8, 131), (np.int8, -7), (np.int16, 0)])
def test_edges_and_float_ends_round_ties_away_and_saturate(tmp_path, dtype, zero_point, scale):
    ties = np.float32(np.arange(-600, 600) / 2) * np.float32(scale)
    x = np.concatenate(
        [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
        + [ties, np.float32([np.inf, -np.inf, 1e30, -1e30, 1e5, -1e5])]
    )
    middle = passing(np.zeros(x.shape, dtype), (scale, zero_point))
    models = {"a.onnx": identity(), "b.tflite": middle, "c.onnx": identity()}
    package = write_package(tmp_path, models, {"pkg-outputs": ["1:0:0", "2:0:0"]})
    codes = quantized(x, dtype, scale, zero_point)
    floats = dequantized(codes, scale, zero_point)
    assert_same(run_file(package, [x]), [codes, floats], 0, 0)
    assert_same(run_file(package / "b.tflite", [x], "--transform", "float_ends"), [floats], 0, 0)


def test_equal_types_pass_unchanged_and_other_integers_are_refused(tmp_path):
    codes = np.int8([-128, 0, 5, 127])
    first = passing(codes, (0.5, 1))
    write_package(tmp_path, {"a.tflite": first, "b.circle": passing(codes, (0.25, 1), True)})
    assert_same(run_file(tmp_path, [codes]), [codes])
    assert "'a/y' goes unchanged to 'b/x'" in tenon("info", tmp_path).stderr
    write_package(tmp_path, {"a.tflite": first, "b.onnx": identity("int8")})
    assert_same(run_file(tmp_path, [codes]), [codes])

    for second in (passing(np.uint8(codes), (0.5, 1)).serialize(), identity("float16")):
        write_package(tmp_path, {"a.tflite": first, "b": second})
        assert refusal(tmp_path).startswith("tenon: type mismatch")
    write_package(tmp_path, {"a.onnx": identity(), "b.tflite": passing(codes, (0.5, 1 << 40))})
    assert "zero point" in refusal(tmp_path)


def test_an_ir_finds_its_weights_and_keeps_its_state_in_a_folder_and_in_a_zip(tmp_path):
    net = Net()
    variable = {"variable_id": "sum", "variable_type": "f32", "variable_shape": [1, 4]}
    old = net.layer("ReadValue", 6, [net.constant(np.float32([[10, 20, 30, 40]]))], **variable)
    new = net.layer("Add", 1, [net.parameter(X), *old])
    net.layer("Assign", 6, new, variable_id="sum")
    net.results(new)
    (tmp_path / "net/ir").mkdir(parents=True)
    net.save(tmp_path / "net/ir")
    negate = text_model("(float[1, 4] x) => (float[1, 4] y) { y = Neg(x) }")
    models = {"a.onnx": negate, "ir/model.xml": None, "ir/./model.xml": None}
    package = write_package(tmp_path / "net", models)

    # The sums are s - x and then s - 2 x, so the second model has 3 s - 3 x.
    expected = 3 * np.float32([[10, 20, 30, 40]]) + 3 * run_onnxruntime(negate, [X])[0]
    for model in (package, zip_package(package)):
        name, y = next(iter(run(model, [X], "--runs", 2).items()))
        assert (name.split("/")[0], y.tolist()) == ("ir_model_2", expected.tolist())


def test_a_package_of_one_model_has_its_signatures(tmp_path):
    model = tflite_models.Model()
    for name, subgraph in (("NEG", model), ("ABS", tflite_models.Subgraph(model))):
        x = subgraph.input(X)
        y = subgraph.op(name, [x], subgraph.tensor(shape=X.shape))
        model.signature(name, subgraph.returns(y), {"x": x}, {"y": y})
    package = write_package(tmp_path, {"a.tflite": model})
    assert_same(run_file(package, [X]), [-X])
    assert_same(run_file(package, [X], "--set", "signature=ABS"), [abs(X)])
    write_package(package, {"a.tflite": model, "b.tflite": model})
    assert "no signatures" in refusal(package, "--set", "signature=ABS")


def test_an_input_and_an_output_of_one_name_are_told_apart(tmp_path):
    model = tflite_models.Model()
    x = model.input(X)
    y = model.op("NEG", [x], model.tensor(shape=X.shape))
    model.returns(y).signature("serve", model, {"x": x}, {"x": y})
    package = write_package(tmp_path, dict.fromkeys(["a.tflite", "b.tflite", "c.tflite"], model))
    assert_same(run_file(package, [X]), [-X])
