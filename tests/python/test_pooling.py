"""The poolings and MaxUnpool."""

import ml_dtypes
import numpy as np
import pytest
from arrays import normal
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_onnxruntime,
    run_tenon,
    text_model,
)

WINDOWS = [
    ((2, 3, 11), dict(kernel_shape=[3])),
    ((1, 70, 9, 8), dict(kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])),
    ((2, 5, 8, 7), dict(kernel_shape=[3, 2], strides=[2, 3], pads=[2, 0, 1, 1], ceil_mode=1)),
    ((1, 17, 9, 9), dict(kernel_shape=[2, 3], dilations=[3, 2], pads=[1, 2, 0, 1])),
    ((1, 4, 7, 6), dict(kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_LOWER")),
    ((1, 4, 7, 6), dict(kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER")),
    ((1, 200, 4, 5), dict(kernel_shape=[4, 4], auto_pad="VALID")),
    ((2, 3, 5, 6, 4), dict(kernel_shape=[2, 3, 2], strides=[2, 1, 2], pads=[1, 1, 0, 0, 1, 1])),
]
POOLINGS = [
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", dict(count_include_pad=1)),
    ("LpPool", dict(p=3)),
]


def in_float32(model_of):
    """An oracle for any type: ONNX Runtime's float32 result, converted."""

    def oracle(_, feeds):
        wide = run_onnxruntime(*model_of(feeds[0].astype(np.float32)))
        return [wide[0].astype(feeds[0].dtype)]

    return oracle


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("opcode", "attrs"), POOLINGS)
@pytest.mark.parametrize(("shape", "window"), WINDOWS)
def test_windows_agree_with_onnxruntime(rng, shape, window, opcode, attrs, dtype):
    def model_of(x):
        return node_model(opcode, [x], dynamic=True, **window, **attrs)

    check(*model_of(normal(rng, *shape).astype(dtype)), oracle=in_float32(model_of))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16, ml_dtypes.bfloat16])
def test_max_pool_is_exact_in_narrow_types(rng, dtype):
    def model_of(x):
        return node_model("MaxPool", [x], opset=22, kernel_shape=[3, 3], pads=[1, 1, 1, 1])

    x = rng.integers(-128, 128, (1, 3, 5, 5)).astype(dtype)
    check(*model_of(x), oracle=in_float32(model_of), rtol=0, atol=0)


@pytest.mark.parametrize("storage_order", [0, 1])
@pytest.mark.parametrize(("shape", "window"), [WINDOWS[i] for i in (0, 2, 3, 7)])
def test_indices_name_the_first_maximum(rng, shape, window, storage_order):
    x = rng.integers(0, 4, shape).astype(np.float32)
    check(*node_model("MaxPool", [x], n_outputs=2, storage_order=storage_order, **window))


def test_four_spatial_axes_pool_like_numpy(rng):
    x = normal(rng, 2, 3, 4, 2, 6, 4)
    model, feeds = node_model("MaxPool", [x], kernel_shape=[2] * 4, strides=[2] * 4)
    expected = x.reshape(2, 3, 2, 2, 1, 2, 3, 2, 2, 2).max((3, 5, 7, 9))
    assert_same(run_tenon(model, feeds), [expected])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_max_pool_keeps_nan_and_minus_infinity(dtype):
    x = np.array([[[np.nan, 1, 2, np.nan, -np.inf, -np.inf]]], dtype)
    model, feeds = node_model("MaxPool", [x], kernel_shape=[2], strides=[2])
    assert_same(run_tenon(model, feeds), [x.reshape(1, 1, 3, 2).max(3)])


@pytest.mark.parametrize("opcode", ["GlobalMaxPool", "GlobalAveragePool", "GlobalLpPool"])
@pytest.mark.parametrize("shape", [(2, 3, 5), (1, 130, 7, 7), (2, 2, 3, 4, 5)])
def test_global_pooling_agrees_with_onnxruntime(rng, opcode, shape):
    model, feeds = node_model(opcode, [normal(rng, *shape)])
    check(model, feeds)
    assert "Transpose" not in compiled_opcodes(model)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("opcode", ["GlobalMaxPool", "GlobalAveragePool"])
def test_global_pooling_stays_channels_last_after_a_pooling(rng, opcode, isa):
    model = text_model(f"""(float[N,150,9,9] x) => (float[N,150,1,1] y) {{
        pooled = MaxPool<kernel_shape=[2,2]>(x)
        y = {opcode}(pooled)
    }}""")
    check(model, [normal(rng, 2, 150, 9, 9)], isa=isa)
    assert f"tenon::{opcode}ChannelsLast" in compiled_opcodes(model)


def test_the_first_opset_states_p_as_a_float(rng):
    x = normal(rng, 1, 2, 4)
    expected = (np.abs(x) ** 1.5).sum(2, keepdims=True) ** (1 / 1.5)
    assert_same(run_tenon(*node_model("GlobalLpPool", [x], opset=1, p=1.5)), [expected])
    assert_same(run_tenon(*node_model("LpPool", [x], opset=1, p=1.5, kernel_shape=[4])), [expected])


def test_threads_do_not_change_an_average(rng):
    model, feeds = node_model("AveragePool", [normal(rng, 2, 40, 61, 67)], kernel_shape=[3, 3])
    check(model, feeds, "--threads", 3)
    alone, shared = (run_tenon(model, feeds, "--threads", n) for n in (1, 3))
    assert_same(alone, shared, rtol=0, atol=0)


@pytest.mark.parametrize(("opcode", "attrs"), POOLINGS)
def test_an_empty_batch_flows_through(opcode, attrs):
    x = np.zeros((0, 2, 4, 4), np.float32)
    (y,) = run_tenon(*node_model(opcode, [x], dynamic=True, kernel_shape=[2, 2], **attrs))
    assert y.shape == (0, 2, 3, 3)


@pytest.mark.parametrize(("size", "shape_input"), [(6, ""), (7, ", shape")])
def test_unpooling_puts_each_maximum_back(rng, size, shape_input):
    model = text_model(
        f"""(float[2,3,H,W] x) => (float[2,3,?,?] y) {{
            pooled, indices = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
            shape = Shape(x)
            y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(pooled, indices{shape_input})
        }}"""
    )
    x = normal(rng, 2, 3, size, size)
    check(model, [x])
    (y,) = run_tenon(model, [x])
    np.testing.assert_array_equal(y[y != 0], x[y != 0])


ONES = np.ones((1, 1, 2), np.float32)


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("MaxPool", [ONES], dict(kernel_shape=[5]), "window of 5"),
        ("MaxPool", [ONES], dict(kernel_shape=[1, 1]), "kernel_shape has 2"),
        ("AveragePool", [ONES], dict(kernel_shape=[1], strides=[0]), r"strides\[0\] is 0"),
        ("GlobalMaxPool", [ONES[0]], {}, r"float32\[1,2\]"),
        ("LpPool", [ONES], dict(kernel_shape=[1], p=0), "p is 0"),
        ("MaxUnpool", [ONES, np.array([[[0, 9]]])], dict(kernel_shape=[2]), "index 9"),
        ("MaxUnpool", [ONES, np.array([[[0]]])], dict(kernel_shape=[2]), r"int64\[1,1,1\]"),
        ("MaxUnpool", [ONES, [[[0, 1]]], [1, 1, -3]], dict(kernel_shape=[2]), "is -3"),
    ],
)
def test_bad_nodes_show_their_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, **attrs))
