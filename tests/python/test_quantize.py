"""Quantising, dequantising, and the products of quantised tensors."""

import numpy as np
import pytest
from arrays import dtype_of
from harness import ISAS, TenonError, assert_same, check, node_model, run_reference, run_tenon
from onnx import TensorProto, helper

EXACT = {"rtol": 0, "atol": 0}
TYPES = "UINT8 INT8 UINT16 INT16 UINT4 INT4 UINT2 INT2 FLOAT8E4M3FN FLOAT8E5M2FNUZ FLOAT4E2M1"


def reals(shape, spread=20):
    return np.asarray(spread * np.random.default_rng(0).standard_normal(shape), np.float32)


def scales(shape=(), size=1.0):
    return np.asarray(size * np.random.default_rng(1).uniform(0.1, 1, shape), np.float32)


def codes(shape, dtype, seed=2):
    return np.asarray(np.random.default_rng(seed).integers(0, 256, shape)).astype(dtype)


def check_both_ways(x, scale, zero, *args, **attrs):
    """Quantising, and dequantising the result, must give what the reference does."""
    model, feeds = node_model("QuantizeLinear", [x, scale, zero], opset=25, **attrs)
    quantized = run_reference(model, feeds)
    assert_same(run_tenon(model, feeds, *args), quantized, **EXACT)
    model, feeds = node_model("DequantizeLinear", [*quantized, scale, zero], opset=25, **attrs)
    check(model, feeds, *args, oracle=run_reference, **EXACT)


@pytest.mark.parametrize("name", TYPES.split())
def test_every_type_rounds_and_saturates_as_in_the_reference(name):
    zero = np.zeros(3, dtype_of(name)) if "FLOAT" in name else codes(3, dtype_of(name))
    x = np.concatenate([reals((301, 3), 2), reals((50, 3), 3e4)])
    check_both_ways(x, scales(3), zero)


@pytest.mark.parametrize(
    ("scale_shape", "attrs"),
    [
        ((), {}),
        ((1,), {}),
        ((5,), {"axis": 0}),
        ((71,), {}),
        ((99,), {"axis": -1}),
        ((5, 9, 99), {"block_size": 8}),
        ((5, 71, 4), {"axis": 2, "block_size": 32, "dynamic": True}),
    ],
)
@pytest.mark.parametrize("name", ["INT8", "UINT4"])
def test_scales_serve_the_tensor_an_axis_or_ragged_blocks(scale_shape, attrs, name):
    zero = codes(scale_shape, dtype_of(name))
    check_both_ways(reals((5, 71, 99), 4), scales(scale_shape), zero, "--threads", 2, **attrs)


@pytest.mark.parametrize("isa", ISAS)
def test_ties_go_to_even_and_the_default_type_is_uint8(isa):
    x = np.append(np.arange(-9, 600, dtype=np.float32), np.float32([np.inf, -np.inf]))
    check(*node_model("QuantizeLinear", [x, np.float32(2)], opset=10), isa=isa)


@pytest.mark.parametrize("name", ["FLOAT16", "BFLOAT16"])
def test_narrow_floats_divide_and_multiply_in_their_own_precision(name):
    dtype = dtype_of(name)
    check_both_ways(reals(999).astype(dtype), scales().astype(dtype), np.int8(3))


@pytest.mark.parametrize("name", ["FLOAT16", "BFLOAT16"])
def test_precision_names_the_type_of_the_division(name):
    x, scale, dtype = reals(999), scales(), dtype_of(name)
    wanted = np.rint(np.float32(x.astype(dtype) / scale.astype(dtype))) + 3
    assert (wanted != np.rint(x / scale) + 3).any()
    inputs, precision = [x, scale, np.int16(3)], TensorProto.DataType.Value(name)
    model, feeds = node_model("QuantizeLinear", inputs, opset=23, precision=precision)
    assert_same(run_tenon(model, feeds), [wanted.astype(np.int16)])


def test_output_dtype_stands_in_for_the_zero_point_and_the_scales_type():
    real, steps, scale = reals(30), np.arange(-9, 9, dtype=np.int32), scales()
    for opcode, x, wanted in [
        ("QuantizeLinear", real, np.rint(real / scale).astype(np.int16)),
        ("DequantizeLinear", steps, (steps * scale).astype(np.float16)),
    ]:
        dtype = helper.np_dtype_to_tensor_dtype(wanted.dtype)
        model, feeds = node_model(opcode, [x, scale], opset=23, output_dtype=dtype)
        assert_same(run_tenon(model, feeds), [wanted], **EXACT)


@pytest.mark.parametrize(
    "x", [reals((3, 7001)), abs(reals(9)), -abs(reals(9)), np.zeros(4, np.float32), reals(())]
)
def test_dynamic_quantisation_matches_onnxruntime(x):
    check(*node_model("DynamicQuantizeLinear", [x], n_outputs=3), **EXACT)


def test_empty_tensors_flow_through():
    x = reals((0, 3))
    check_both_ways(x, scales(3), codes(3, np.uint8))
    actual = run_tenon(*node_model("DynamicQuantizeLinear", [x], n_outputs=3))
    assert_same(actual, [x.astype(np.uint8), np.float32(1), np.uint8(0)])


@pytest.mark.parametrize("dynamic", [False, True])
def test_conv_integer_pads_with_the_zero_point(dynamic):
    inputs = [codes((2, 4, 7, 6), np.uint8), codes((6, 2, 3, 2), np.uint8), np.uint8(99), None]
    attrs = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1]}
    check(*node_model("ConvInteger", inputs, dynamic=dynamic, **attrs))


def test_conv_integer_sums_exactly_with_a_zero_point_for_each_filter():
    x, w, zero = codes((1, 9000, 1), np.uint8), codes((3, 9000, 1), np.uint8), np.uint8([0, 7, 255])
    wanted = (w[:, :, 0].astype(np.int32) - zero[:, None]) @ x[0].astype(np.int32)
    assert_same(run_tenon(*node_model("ConvInteger", [x, w, None, zero])), [wanted[None]])


@pytest.mark.parametrize(
    ("a_shape", "a_zero_shape", "b_zero_shape"),
    [((5, 5), (), ()), ((5, 5), (5,), (7,)), ((2, 3, 5), (2, 3, 1), (1,)), ((5,), (1,), (7,))],
)
def test_matmul_integer_has_zero_points_by_row_and_column(a_shape, a_zero_shape, b_zero_shape):
    a, b = codes(a_shape, np.uint8), codes((5, 7), np.int8)
    a_zero, b_zero = codes(a_zero_shape, np.uint8, 3), codes(b_zero_shape, np.int8, 4)
    by_row = a_zero[:, None] if a_zero_shape == (5,) else a_zero
    wanted = (a.astype(np.int32) - by_row) @ (b.astype(np.int32) - b_zero)
    assert_same(run_tenon(*node_model("MatMulInteger", [a, b, a_zero, b_zero])), [wanted])


@pytest.mark.parametrize("scale_shape", [(), (6,)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_qlinear_products_match_onnxruntime(scale_shape, dtype):
    def inputs(a_shape, b_shape):
        a = [codes(a_shape, dtype), scales(), codes((), dtype)]
        b = [codes(b_shape, dtype, 5), scales(scale_shape), np.full(scale_shape, 100, dtype)]
        return [*a, *b, scales(size=900), dtype(90)]

    conv = [*inputs((2, 3, 6, 6), (6, 3, 3, 3)), 100 * codes(6, np.int32)]
    check(*node_model("QLinearConv", conv, constants=range(1, 9), pads=[1, 1, 1, 1]))
    check(*node_model("QLinearMatMul", inputs((2, 6, 20), (20, 6))))


def test_qlinear_matmul_takes_float8():
    dtype = dtype_of("FLOAT8E4M3FN")
    a, b, zero = reals((4, 8), 1).astype(dtype), reals((8, 3), 1).astype(dtype), np.zeros((), dtype)
    inputs = [a, np.float16(2), zero, b, np.float16(1), zero, np.float16(0.5), zero]
    wanted = (4 * a.astype(np.float32) @ b.astype(np.float32)).astype(dtype)
    assert_same(run_tenon(*node_model("QLinearMatMul", inputs)), [wanted], **EXACT)


@pytest.mark.parametrize(
    ("parameters", "attrs", "message"),
    [
        ([scales(4)], {}, r"must have shape \[6\], but is float32\[4\]"),
        ([scales(6)], {"axis": 2}, "axis 2 is out of range for rank 2"),
        ([scales((2, 3))], {"block_size": 4}, r"must have shape \[2,2\], but is float32\[2,3\]"),
        ([scales((2, 3))], {"block_size": -2}, "block_size -2 is negative"),
        ([scales(6), codes(2, np.int8)], {}, r"zero point.*\[6\], but is int8\[2\]"),
        ([scales(), codes(6, np.int8)], {}, r"zero point.*one element, but is int8\[6\]"),
        ([scales(), np.int8(0)], {"output_dtype": 2}, "is uint8, but the zero point is int8"),
        ([scales()], {"output_dtype": 8}, "cannot be string"),
        ([scales()], {"precision": 7}, "precision 7"),
    ],
)
def test_bad_scales_and_attributes_are_reported_with_their_values(parameters, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model("QuantizeLinear", [reals((2, 6)), *parameters], opset=23, **attrs))


def test_zero_points_that_fit_no_column_are_reported():
    inputs = [codes((2, 5), np.uint8), codes((5, 7), np.uint8), None, codes(5, np.uint8)]
    with pytest.raises(TenonError, match=r"\[5\] does not broadcast at axis 1 of \[5,7\]"):
        run_tenon(*node_model("MatMulInteger", inputs))
