"""The normalisations, and the rules that recognise them in exported graphs."""

import numpy as np
import pytest
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_reference,
    run_tenon,
    text_model,
)
from ml_dtypes import bfloat16
from onnx import TensorProto

TYPES = [(np.float32, 1e-5), (np.float64, 1e-9), (np.float16, 1e-2)]


def draw(rng, *shapes, dtype=np.float32):
    """An array of positive values for each shape."""
    return [rng.uniform(0.5, 2, shape).astype(dtype) for shape in shapes]


def standardise(x, axes, epsilon=1e-5):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@pytest.mark.parametrize(("dtype", "atol"), TYPES)
@pytest.mark.parametrize("shape", [(2, 3, 5, 7), (5, 300), (3, 70, 1, 1), (0, 3, 2), (9, 1)])
def test_batch_norm_agrees_with_the_reference(rng, dtype, atol, shape):
    inputs = draw(rng, shape, *[shape[1]] * 4, dtype=dtype)
    model = node_model("BatchNormalization", inputs, epsilon=0.125, dynamic=True)
    check(*model, oracle=run_reference, rtol=0, atol=atol)


def test_batch_norm_serves_its_old_forms(rng):
    check(
        *node_model("BatchNormalization", draw(rng, (2, 3, 5), *[(3, 5)] * 4), opset=7, spatial=0)
    )
    check(*node_model("BatchNormalization", draw(rng, 6, 1, 1, 1, 1), opset=9))


@pytest.mark.parametrize("is_test", [0, 1])
def test_batch_norm_in_opset_6_trains_unless_it_is_a_test(rng, is_test):
    inputs = draw(rng, (2, 3, 5), 3, 3, 3, 3)
    actual = run_tenon(*node_model("BatchNormalization", inputs, opset=6, is_test=is_test))
    x, (scale, bias, mean, var) = inputs[0], (p[:, None] for p in inputs[1:])
    normal = (x - mean) / np.sqrt(var + 1e-5) if is_test else standardise(x, (0, 2))
    assert_same(actual, [np.float32(normal * scale + bias)])


@pytest.mark.parametrize("shape", [(4, 3, 5, 2), (6, 3)])
def test_batch_norm_in_training_updates_the_running_statistics(rng, shape):
    inputs = draw(rng, shape, 3, 3, 3, 3)
    check(*node_model("BatchNormalization", inputs, training_mode=1, momentum=0.7, n_outputs=3))


def test_batch_norm_before_opset_14_also_yields_the_batch_statistics(rng):
    x, *parameters = draw(rng, (4, 3, 5), 3, 3, 3, 3)
    actual = run_tenon(*node_model("BatchNormalization", [x, *parameters], opset=9, n_outputs=5))
    assert_same(actual[3:], [x.mean((0, 2)), x.var((0, 2))])


def test_batch_norm_gives_each_output_its_own_type(rng):
    inputs = draw(rng, (4, 3, 5), dtype=np.float16) + draw(rng, 3, 3)
    inputs += draw(rng, 3, 3, dtype=np.float64)
    actual = run_tenon(*node_model("BatchNormalization", inputs, training_mode=1, n_outputs=3))
    x, scale, bias, mean, variance = (np.float64(value) for value in inputs)
    y = standardise(x, (0, 2)) * scale[:, None] + bias[:, None]
    running = [0.9 * mean + 0.1 * x.mean((0, 2)), 0.9 * variance + 0.1 * x.var((0, 2))]
    assert_same(actual, [np.float16(y), *running], rtol=1e-3)


@pytest.mark.parametrize(("dtype", "atol"), TYPES)
@pytest.mark.parametrize("axis", [-1, 1, 0])
def test_layer_and_rms_norm_agree_with_onnxruntime(rng, dtype, atol, axis):
    shape = (3, 4, 37)
    inputs = draw(rng, shape, shape[axis:], shape[axis:], dtype=dtype)
    check(*node_model("LayerNormalization", inputs, axis=axis, n_outputs=3), atol=atol)
    check(*node_model("RMSNormalization", inputs[:2], opset=23, axis=axis, dynamic=True), atol=atol)


@pytest.mark.parametrize("scale", [(), (5,), (4, 1), (300, 1, 5), (300, 4, 5), (1, 1, 4, 5)])
def test_layer_norm_broadcasts_its_scale_and_bias(rng, scale):
    x, scale, bias = draw(rng, (2, 300, 4, 5), scale, (2, 1, 1, 1))
    actual = run_tenon(*node_model("LayerNormalization", [x, scale, bias], axis=2))
    assert_same(actual, [np.float32(standardise(x, (2, 3)) * scale + bias)])


def test_statistics_and_results_take_the_types_that_the_schemas_give():
    x, ones = np.float32([[1, 3]]), np.float32([1, 1])
    attrs = {"stash_type": TensorProto.BFLOAT16, "epsilon": 0.0, "n_outputs": 3}
    actual = run_tenon(*node_model("LayerNormalization", [x, ones], **attrs))
    assert_same(actual, [np.float32([[-1, 1]]), *np.array([[[2]], [[1]]], bfloat16)])
    actual = run_tenon(*node_model("RMSNormalization", [ones, np.float16([2, 3])], opset=23))
    assert_same(actual, [np.float16([2, 3])])


@pytest.mark.parametrize("isa", ISAS)
def test_a_large_mean_costs_no_precision(rng, isa):
    x = rng.standard_normal((2, 1, 100003), np.float32) + np.float32(1e6)
    one, zero = np.float32([1]), np.float32([0])
    for opcode in ("LayerNormalization", "InstanceNormalization"):
        actual = run_tenon(*node_model(opcode, [x, one, zero]), isa=isa)
        assert_same(actual, [np.float32(standardise(x, 2))], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("shape", [(2, 6, 5, 7), (70, 6, 2), (1, 6, 3, 40, 41)])
def test_instance_and_group_norm_agree_with_onnxruntime(rng, shape):
    inputs = draw(rng, shape, 6, 6)
    check(*node_model("InstanceNormalization", inputs, epsilon=0.01))
    check(*node_model("GroupNormalization", inputs, num_groups=2, epsilon=0.01))


@pytest.mark.parametrize(("dtype", "atol"), TYPES)
def test_group_norm_at_opset_18_has_parameters_for_each_group(rng, dtype, atol):
    x, scale, bias = draw(rng, (2, 6, 5), 3, 3, dtype=dtype)
    y = standardise(x.reshape(2, 3, 10), 2, np.float32(1e-5)) * scale[:, None] + bias[:, None]
    actual = run_tenon(*node_model("GroupNormalization", [x, scale, bias], opset=18, num_groups=3))
    assert_same(actual, [y.reshape(x.shape).astype(dtype)], rtol=0, atol=atol)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("axis", [0, -1])
def test_lp_norm_agrees_with_onnxruntime_and_keeps_zeros(rng, p, axis):
    x = rng.standard_normal((5, 21), np.float32)
    x[2] = x[:, 3] = 0
    check(*node_model("LpNormalization", [x], p=p, axis=axis))


@pytest.mark.parametrize(("size", "beta"), [(1, 0.75), (5, 0.75), (3, 0.4)])
@pytest.mark.parametrize("shape", [(2, 7, 9, 11), (3, 7, 1, 1)])
def test_lrn_agrees_with_onnxruntime(rng, size, beta, shape):
    check(*node_model("LRN", draw(rng, shape), size=size, alpha=0.5, beta=beta, bias=1.5))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("n_channels", "size", "beta"), [(19, 4, 0.75), (1030, 9, 0.4), (8, 256, 2)]
)
def test_lrn_with_channels_last_matches_the_plain_one(rng, isa, n_channels, size, beta):
    inputs = draw(rng, (2, n_channels, 3, 2))
    model, feeds = node_model("LRN", inputs, size=size, alpha=0.5, beta=float(beta), bias=1.5)
    assert "tenon::LRNChannelsLast" in compiled_opcodes(model)
    plain = run_tenon(model, feeds, "--set", "rewrites=off")
    assert_same(run_tenon(model, feeds, isa=isa), plain, rtol=1e-5)


def test_an_even_lrn_window_reaches_further_up_than_down():
    x = np.float32([[1, 2, 3]])
    actual = run_tenon(*node_model("LRN", [x], size=2, alpha=2.0, beta=1.0, bias=0.0))
    assert_same(actual, [x / np.float32([1 + 4, 4 + 9, 9])])


@pytest.mark.parametrize("axes", [None, [1], [-1, 0]])
def test_mean_variance_norm_standardises_over_its_axes(rng, axes):
    (x,) = draw(rng, (3, 4, 5, 2))
    actual = run_tenon(*node_model("MeanVarianceNormalization", [x], axes=axes))
    assert_same(actual, [np.float32(standardise(x, tuple(axes or (0, 2, 3)), 0))])


def exported(rng, body, outputs="float y"):
    """A graph of the pieces in `body` on x, and its feeds."""
    x, gamma, beta, column = draw(rng, (2, 8, 8), 8, 8, (8, 1))
    scalars = {"one": np.float32(1), "two": np.float32(2), "epsilon": np.float32(0.01)}
    text = f"(float[N,8,8] x) => ({outputs.replace('float', 'float[N,8,8]')}) {{ {body} }}"
    return text_model(text, 14, gamma=gamma, beta=beta, column=column, **scalars), [x]


def root_mean_square(x, axes="[-1]", power="two"):
    return f"""squares = Pow({x}, {power})
        variance = ReduceMean<axes={axes}>(squares)
        padded = Add(variance, epsilon)
        root = Sqrt(padded)"""


def layer_norm(mean_axes="[-1]", axes="[2]", gamma="gamma", power="two"):
    return f"""mean = ReduceMean<axes={mean_axes}>(x)
        centred = Sub(x, mean)
        {root_mean_square("centred", axes, power)}
        plain = Div(centred, root)
        scaled = Mul(plain, {gamma})
        y = Add(scaled, beta)"""


def test_a_decomposed_layer_norm_becomes_one_node(rng):
    model, feeds = exported(rng, layer_norm())
    assert compiled_opcodes(model) == ["LayerNormalization"]
    check(model, feeds)


@pytest.mark.parametrize("inverse", ["Div(one, root)", "Reciprocal(root)"])
def test_a_decomposed_rms_norm_becomes_one_node(rng, inverse):
    tail = f"inverse = {inverse} plain = Mul(x, inverse) y = Mul(gamma, plain)"
    model, feeds = exported(rng, f"{root_mean_square('x')} {tail}")
    assert compiled_opcodes(model) == ["RMSNormalization"]
    check(model, feeds)


@pytest.mark.parametrize(
    "change",
    [
        {"mean_axes": "[1]"},
        {"mean_axes": "[1]", "axes": "[1]"},
        {"mean_axes": "[1,2]", "axes": "[-1,-2]"},
        {"gamma": "column"},
        {"gamma": "x"},
        {"power": "four"},
    ],
    ids=str,
)
def test_look_alikes_keep_their_results(rng, change):
    check(*exported(rng, "four = Add(two, two) " + layer_norm(**change)))


@pytest.mark.parametrize("piece", ["centred", "plain", "scaled"])
def test_pieces_that_are_also_outputs_keep_their_results(rng, piece):
    check(*exported(rng, layer_norm(), f"float y, float {piece}"))


@pytest.mark.parametrize(
    ("opcode", "shapes", "attrs", "message"),
    [
        ("BatchNormalization", [(2, 3), 3, 3, 4, 3], {}, r"mean .*\[3\].*\[4\]"),
        ("BatchNormalization", [(2, 3), 3, 3, 3, 3], {"n_outputs": 3}, "3 outputs"),
        ("LayerNormalization", [(2, 3), 2], {}, r"scale .*\[2\].*\[2,3\]"),
        ("LayerNormalization", [(2, 3), 3, (1, 2, 3)], {}, r"B .*\[1,2,3\]"),
        ("LayerNormalization", [(2, 3), 3], {"axis": 2}, "axis 2 .* rank 2"),
        ("GroupNormalization", [(2, 6), 6, 6], {"num_groups": 4}, r"num_groups 4 .*\[2,6\]"),
        ("GroupNormalization", [(2, 6), 6, 6], {"num_groups": 0}, "num_groups 0 "),
        ("InstanceNormalization", [3, 3, 3], {}, r"channel axis.*\[3\]"),
        ("InstanceNormalization", [(1, 3, 2), 3, 2], {}, r"bias .*\[3\].*\[2\]"),
        ("LpNormalization", [3], {"p": 3}, "p must be 1 or 2, but is 3"),
        ("LRN", [(1, 3, 2, 2)], {"size": 0}, "size must be positive, but is 0"),
        ("MeanVarianceNormalization", [(2, 3)], {}, "axis 2 .* rank 2"),
    ],
)
def test_bad_nodes_are_refused_with_their_values(rng, opcode, shapes, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, draw(rng, *shapes), **attrs))
