"""OpenVINO's RandomUniform, bit for bit.

The CPU plugin draws every type as float32 or int32, so the others are held against OpenVINO's
reference, which follows the specification.
"""

import importlib

import numpy as np
import openvino
import pytest
from harness import ISAS, TenonError, assert_same, node_model, run_tenon
from openvino_layers import CORE, EXACT, layer_net, tenon_layer

ALIGNMENTS = ["tensorflow", "pytorch"]


def layer(shape, low, high, dtype, **attrs):
    inputs = [np.int64(shape), np.array(low, dtype), np.array(high, dtype)]
    name = openvino.Type(np.dtype(dtype)).get_type_name()
    return inputs, {"output_type": name, "global_seed": 150, "op_seed": 10, **attrs}


def read(inputs, attrs):
    net, _ = layer_net("RandomUniform", 8, inputs, constants=(0, 1, 2), **attrs)
    return CORE.read_model(net.xml(), bytes(net.weights))


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_each_run_of_a_session_is_the_cpu_plugins(rng, dtype, alignment):
    seeds = dict(zip(["global_seed", "op_seed"], rng.integers(2**63, size=2).tolist(), strict=True))
    inputs, attrs = layer([3, 7, 1001], -3.3, 77.7, dtype, alignment=alignment, **seeds)
    request = CORE.compile_model(read(inputs, attrs), "CPU", EXACT).create_infer_request()
    model, _ = node_model("openvino::RandomUniform", inputs, opset=8, constants=(0, 1, 2), **attrs)
    session = importlib.import_module("package").tenon.InferenceSession(model.SerializeToString())
    for _ in range(3):
        assert_same(session.run(None, {}), request.infer([]).to_tuple(), 0, 0)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        (np.float16, -3.3, 77.7),
        (np.float64, -3.3, 77.7),
        (np.int64, -5, 1000),
        (np.int64, -(2**40), 2**61),
    ],
)
def test_the_other_types_are_the_references(dtype, low, high, alignment):
    inputs, attrs = layer([1301], low, high, dtype, alignment=alignment)
    expected = [openvino.Tensor(np.zeros(1301, dtype))]
    assert read(inputs, attrs).evaluate(expected, [])
    assert_same(tenon_layer("RandomUniform", 8, inputs, **attrs), [expected[0].data], 0, 0)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_bfloat16_is_the_references(alignment):
    """In a range that needs no rounding, which OpenVINO does not do to nearest for this type."""
    ops, bf16 = openvino.opset13, openvino.Type.bf16
    low, high = ops.constant(-2.0, bf16), ops.constant(2.0, bf16)
    node = ops.random_uniform(np.int64([1301]), low, high, "bf16", 150, 10, alignment)
    expected = [openvino.Tensor(bf16, [1301])]
    assert openvino.Model([node], []).evaluate(expected, [])
    inputs = [np.int64([1301]), np.array(-2.0, "bfloat16"), np.array(2.0, "bfloat16")]
    attrs = {"output_type": "bf16", "global_seed": 150, "op_seed": 10, "alignment": alignment}
    (y,) = tenon_layer("RandomUniform", 8, inputs, **attrs)
    assert np.array_equal(y.view(np.uint16), expected[0].data.view(np.uint16))


@pytest.mark.parametrize("isa", ISAS)
def test_it_starts_as_the_specification_shows(isa):
    inputs, attrs = layer([3], 0, 1, np.float32)
    y = run_tenon(*node_model("openvino::RandomUniform", inputs, opset=8, **attrs), isa=isa)
    assert_same(y, [np.float32([0.7011236, 0.30539632, 0.93931055])], 0, 0)


@pytest.mark.parametrize("alignment", ALIGNMENTS)
def test_without_seeds_no_two_draws_agree(alignment):
    inputs, attrs = layer([64], 0, 1, np.float32, global_seed=0, op_seed=0, alignment=alignment)
    first, second = (tenon_layer("RandomUniform", 8, inputs, **attrs)[0] for _ in range(2))
    assert (first != second).sum() > 60


@pytest.mark.parametrize("shape", [(), (2, 0)])
def test_it_gives_scalars_and_empty_tensors(shape):
    inputs, attrs = layer(shape, 0, 1, np.float32)
    assert tenon_layer("RandomUniform", 8, inputs, **attrs)[0].shape == shape


@pytest.mark.parametrize(
    ("arguments", "attrs", "message"),
    [
        (([2], 5, 5, np.int32), {}, "minval 5 must be less than maxval 5"),
        (([2], 0, np.nan, np.float32), {}, "must be less than maxval nan"),
        (([-2], 0, 1, np.float32), {}, "cannot be -2"),
        (([2], [0, 0], 1, np.float32), {}, "must have one element"),
        (([2], 0, 1, np.float32), {"output_type": "i32"}, "output_type is i32, but the bounds"),
    ],
)
def test_a_bad_layer_is_refused(arguments, attrs, message):
    inputs, attrs = layer(*arguments, **attrs)
    with pytest.raises(TenonError, match=message):
        tenon_layer("RandomUniform", 8, inputs, **attrs)
