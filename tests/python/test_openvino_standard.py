"""OpenVINO's ordinary layers, loaded from IR, against the `openvino` package."""

import numpy as np
import pytest
from harness import TenonError, assert_same
from openvino_layers import tenon_layer
from openvino_standard_cases import MAKERS, check_cases


@pytest.mark.parametrize("kind", MAKERS)
def test_a_layer_agrees_with_openvino(kind, rng):
    check_cases([MAKERS[kind](rng, kind) for _ in range(4)])


@pytest.mark.parametrize("log_probs", [False, True])
def test_multinomial_draws_classes_by_their_weights(log_probs):
    weights = np.float32([[2, 0, 5, 3]] * 4000)
    with np.errstate(divide="ignore"):
        inputs = [np.log(weights) if log_probs else weights, np.int32(3)]
    attrs = {"opset": 13, "log_probs": log_probs, "global_seed": 1, "op_seed": 2}
    (free,) = tenon_layer("Multinomial", inputs=inputs, with_replacement=1, **attrs)
    (once,) = tenon_layer("Multinomial", inputs=inputs, with_replacement=0, **attrs)
    for draws in (free.ravel(), once[:, 0]):
        np.testing.assert_allclose(np.bincount(draws) / draws.size, [0.2, 0, 0.5, 0.3], atol=0.03)
    assert (np.sort(once) == [0, 2, 3]).all()


def test_strings_are_ranges_of_bytes_and_back():
    words = np.array([["ab", ""], ["é", "xyz"]], object)
    ranges = [np.int32([[0, 2], [2, 4]]), np.int32([[2, 2], [4, 7]])]
    symbols = np.frombuffer("abéxyz".encode(), np.uint8)
    assert_same(tenon_layer("StringTensorUnpack", 15, [words], n_outputs=3), [*ranges, symbols])
    assert_same(tenon_layer("StringTensorPack", 15, [*ranges, symbols]), [words])
    with pytest.raises(TenonError, match="string 3 is bytes 4 to 7, but there are 6"):
        tenon_layer("StringTensorPack", 15, [*ranges, symbols[:6]])


X = np.zeros((2, 4, 3), np.float32)


@pytest.mark.parametrize(
    ("kind", "inputs", "arguments", "message"),
    [
        ("Split", [X, 1], {"num_splits": 2, "n_outputs": 2}, r"axis \(input 1\) must be a const"),
        ("Split", [X, 2], {"num_splits": 2, "n_outputs": 2, "constants": [1]}, "3"),
        ("Convert", [X], {"destination_type": "nf4"}, "'nf4', which Tenon does not have"),
        ("Clamp", [X], {"min": 2.0, "max": 1.0}, "min is 2 and max is 1"),
        ("FakeQuantize", [X] * 5, {"levels": 1}, "levels is 1"),
        ("GroupConvolution", [X, X[None]], {"dynamic": True}, "groups must be known on load"),
        ("Transpose", [X, [0, 0, 1]], {}, "axis 0 is listed twice"),
    ],
)
def test_what_cannot_be_computed_is_refused_with_its_cause(kind, inputs, arguments, message):
    with pytest.raises(TenonError, match=message):
        tenon_layer(kind, 1, inputs, **arguments)
