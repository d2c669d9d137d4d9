"""Keras networks, in the forms that TensorFlow's converter gives them, agree with LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import tenon

from tools.zoo.cache import model_path

pytest.importorskip("tensorflow")

ALL_FORMS = ["float", "fp16", "hybrid", "int8"]

# The converter itself fails on a 16x8 transformer, and on a recurrent network in int8.
FORMS = {
    "mobilenetv2": ALL_FORMS,
    "unet": [*ALL_FORMS, "16x8"],
    "transformer": ALL_FORMS,
    "audio": [*ALL_FORMS, "16x8"],
    "recurrent": ["float", "fp16", "hybrid"],
    "convnext": ["float", "int8"],
    "mobilenetv3": ["float", "int8"],
    "efficientnet": ["float", "int8"],
}


def interpreter_for(network, form):
    path = str(model_path(f"keras_{network}_{form}"))
    return Interpreter(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)


def encode(x, details):
    (scale, zero), dtype = details["quantization"], details["dtype"]
    return np.clip(np.rint(x / scale) + zero, -128, 127).astype(dtype) if scale else x


def decode(y, details):
    scale, zero = details["quantization"]
    return (y.astype(np.float32) - zero) * scale if scale else y


def run_litert(interpreter, x):
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(source["index"], x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source["index"], encode(x, source))
    interpreter.invoke()
    return decode(interpreter.get_tensor(result["index"]), result)


def distance(a, b):
    return np.sqrt(np.mean(np.square(a - b)))


@pytest.mark.parametrize(("network", "form"), [(n, form) for n in FORMS for form in FORMS[n]])
def test_a_converted_network_agrees_with_litert(rng, tmp_path, network, form):
    oracle = interpreter_for(network, form)
    (source,), (result,) = oracle.get_input_details(), oracle.get_output_details()
    shape = [2 if dim < 0 else dim for dim in source["shape_signature"]]
    is_text = source["dtype"] == np.int32
    x = rng.integers(0, 50, shape, np.int32) if is_text else rng.standard_normal(shape, np.float32)
    expected = run_litert(oracle, x)

    np.save(tmp_path / "x.npy", encode(x, source))
    tenon(
        "run", model_path(f"keras_{network}_{form}"), "-i", tmp_path / "x.npy", "--save", tmp_path
    )
    got = decode(np.load(tmp_path / "output_0.npy"), result)

    assert got.shape == expected.shape
    assert expected.std() > 0.05
    if form in ("float", "fp16"):
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
        return
    # A code that is rounded the other way changes many later ones. So two runtimes may differ by as
    # much as quantising has cost, which must itself be little; and Tenon may lose no more.
    exact = run_litert(interpreter_for(network, "float"), x)
    cost = distance(expected, exact)
    assert cost < 0.3 * exact.std()
    assert distance(got, expected) <= 1.2 * cost
    assert distance(got, exact) <= 1.2 * cost
