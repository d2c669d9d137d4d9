"""Reductions, Softmax and its kin, ArgMax, ArgMin, TopK, CumSum and CumProd."""

import numpy as np
import pytest
from harness import ISAS, TenonError, assert_same, check, node_model, run_reference, run_tenon
from ml_dtypes import bfloat16

REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceSumSquare": lambda x, axis: np.sum(x * x, axis),
    "ReduceL1": lambda x, axis: np.sum(abs(x), axis),
    "ReduceL2": lambda x, axis: np.sqrt(np.sum(x * x, axis)),
    "ReduceLogSum": lambda x, axis: np.log(np.sum(x, axis)),
    "ReduceLogSumExp": lambda x, axis: np.log(np.sum(np.exp(x), axis)),
}
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def floats(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def whole_range(rng, dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def run(opcode, *inputs, args=(), isa=None, **attrs):
    return run_tenon(*node_model(opcode, inputs, **attrs), *args, isa=isa)


@pytest.mark.parametrize("opcode", REDUCTIONS)
def test_reductions_agree_with_onnxruntime_in_old_and_new_forms(rng, opcode):
    x = rng.uniform(0.8, 1.2, (3, 5, 1, 4, 7)).astype(np.float32)
    check(*node_model(opcode, [x]))
    check(*node_model(opcode, [x], opset=11, axes=[1, -1], keepdims=0))
    check(*node_model(opcode, [x, np.int64([0, 3])], constants=[1], dynamic=True))
    check(*node_model(opcode, [x, np.int64([4, 0, 2])], keepdims=0))
    check(*node_model(opcode, [x.astype(np.float64), np.int64([1])]), rtol=1e-12, atol=0)


@pytest.mark.parametrize("opcode", REDUCTIONS)
@pytest.mark.parametrize(
    ("shape", "axes"),
    [((70001,), (0,)), ((3001, 70), (0,)), ((2, 3, 2, 3, 2, 300), (0, 2, 4)), ((5, 2), ())],
)
def test_reductions_over_long_scattered_or_no_axes_agree_with_numpy(rng, opcode, shape, axes):
    x = rng.uniform(0.99, 1.01, shape).astype(np.float32)
    expected = REDUCTIONS[opcode](x.astype(np.float64), axes).astype(np.float32)
    assert_same(run(opcode, x, np.int64(axes), keepdims=0, noop_with_empty_axes=1), [expected])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_reductions_are_exact_and_wrap(rng, dtype):
    x = whole_range(rng, dtype, 3, 4, 300) | dtype(1)
    for opcode in ["ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceSumSquare"]:
        expected = REDUCTIONS[opcode](x, (0, 2)).astype(dtype)
        assert_same(run(opcode, x, np.int64([0, 2]), keepdims=0), [expected])


@pytest.mark.parametrize("opcode", ["ReduceMean", "ReduceL1", "ReduceL2"])
def test_integer_results_are_cut_towards_zero(rng, opcode):
    x = rng.integers(-(10**8), 10**8, (9, 15), np.int32)
    expected = REDUCTIONS[opcode](x.astype(np.float64), 1).astype(np.int32)
    assert_same(run(opcode, x, np.int64([1]), keepdims=0), [expected])


@pytest.mark.parametrize(
    ("opcode", "dtype", "identity"),
    [
        ("ReduceSum", np.float32, 0),
        ("ReduceProd", np.int32, 1),
        ("ReduceMean", np.float32, np.nan),
        ("ReduceMax", np.float16, -np.inf),
        ("ReduceMax", np.int8, -128),
        ("ReduceMin", np.uint64, 2**64 - 1),
        ("ReduceMin", np.bool_, True),
        ("ReduceMax", np.bool_, False),
        ("ReduceLogSumExp", np.float64, -np.inf),
    ],
)
def test_an_empty_set_reduces_to_the_identity(opcode, dtype, identity):
    actual = run(opcode, np.zeros((2, 0, 3), dtype), np.int64([1]))
    assert_same(actual, [np.full((2, 1, 3), identity, dtype)])


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_narrow_floats_are_summed_in_a_wider_type(dtype):
    assert_same(run("ReduceSum", np.ones(4096, dtype)), [np.array([4096], dtype)])


@pytest.mark.parametrize("shape", [(1 << 21, 1), (1 << 19, 3)])
def test_long_sums_keep_their_precision_on_any_number_of_threads(rng, shape):
    x = rng.uniform(1000, 1001, shape).astype(np.float32)
    one, many = (run("ReduceSum", x, np.int64([0]), args=["--threads", n]) for n in (1, 3))
    assert_same(one, [x.sum(0, np.float64, keepdims=True).astype(np.float32)], rtol=2e-7)
    assert_same(many, one, rtol=0, atol=0)


def test_extremes_and_log_sum_exp_carry_nan_and_infinities():
    x = np.float32([[1, np.nan, 2], [-np.inf] * 3, [np.inf, 0, 1], [1e4, 1e4, -np.inf]])
    axes = np.int64([1])
    assert_same(run("ReduceMax", x, axes, keepdims=0), [x.max(1)])
    assert_same(run("ReduceMin", x, axes, keepdims=0), [x.min(1)])
    expected = np.float32([np.nan, -np.inf, np.inf, 1e4 + np.log(2)])
    assert_same(run("ReduceLogSumExp", x, axes, keepdims=0), [expected], rtol=1e-7)


@pytest.mark.parametrize("opcode", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [None, 0, -2, 2])
def test_softmax_and_kin_agree_with_onnxruntime(rng, opcode, opset, axis):
    check(*node_model(opcode, [floats(rng, 3, 19, 70)], opset=opset, axis=axis, dynamic=True))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_is_sound_on_long_masked_lines_of_large_logits(rng, isa, axis):
    x = floats(rng, 3, 50001) * 4 + np.float32([[0], [-300], [20000]])
    x[:, 1::3] = -np.inf
    shifted = x.astype(np.float64) - x.max(1, keepdims=True)
    expected = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    if axis == 0:
        x, expected = x.T, expected.T
    actual = run("Softmax", x, axis=axis, isa=isa) + run("LogSoftmax", x, axis=axis, isa=isa)
    assert_same(actual, [np.float32(np.exp(expected)), np.float32(expected)], rtol=1e-5, atol=0)


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-12), (np.float16, 2e-3)])
def test_softmax_serves_the_other_float_types(rng, dtype, rtol):
    check(*node_model("Softmax", [floats(rng, 4, 9, 3).astype(dtype)], axis=1), rtol=rtol, atol=0)


@pytest.mark.parametrize("opcode", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("last", [0, 1])
@pytest.mark.parametrize("axis", [0, -1])
def test_arg_extremes_break_ties_as_onnxruntime_does(rng, opcode, last, axis):
    x = np.round(floats(rng, 6, 2, 600))
    check(*node_model(opcode, [x], axis=axis, select_last_index=last, keepdims=last))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_ranking_is_exact_over_the_whole_range_of_integers(rng, dtype):
    x = whole_range(rng, dtype, 4, 300)
    x[0], x[1] = np.iinfo(dtype).min, np.iinfo(dtype).max
    order = np.argsort(x, 1, kind="stable")[:, :7]
    assert_same(run("ArgMax", x, axis=1, keepdims=0), [x.argmax(1)])
    assert_same(run("TopK", x, np.int64([7]), largest=0, n_outputs=2), [np.sort(x)[:, :7], order])


def test_ranking_treats_nan_and_signed_zeros_as_numpy_does():
    x = np.float16([[1, np.nan, np.inf, -2], [-0.0, 0.0, -1, -np.inf], [0.0, -0.0, 1, 2]])
    assert_same(run("ArgMax", x, axis=1, keepdims=0), [x.argmax(1)])
    assert_same(run("ArgMin", x, axis=1, keepdims=0), [x.argmin(1)])
    actual = run("TopK", x, np.int64([4]), largest=0, n_outputs=2)
    assert_same(actual, [np.sort(x), np.argsort(x, kind="stable")])


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("axis", "k"), [(-1, 0), (-1, 1), (-1, 37), (2, 600), (1, 4), (0, 3)])
def test_top_k_agrees_with_onnxruntime_ties_included(rng, largest, axis, k):
    x = np.round(floats(rng, 3, 9, 600) * 8)
    check(*node_model("TopK", [x, np.int64([k])], axis=axis, largest=largest, n_outputs=2))


def test_top_k_takes_k_as_an_attribute_before_opset_10(rng):
    check(*node_model("TopK", [floats(rng, 3, 9)], opset=9, k=4, n_outputs=2))


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("axis", [0, -1])
def test_running_totals_agree_with_the_oracles(rng, exclusive, reverse, axis):
    attrs = {"exclusive": exclusive, "reverse": reverse}
    x = rng.uniform(0.9, 1.1, (4, 3, 600)).astype(np.float32)
    check(*node_model("CumSum", [x, np.int32(axis)], **attrs))
    check(*node_model("CumSum", [np.int64(x * 2**52), np.int64(axis)], constants=[1], **attrs))
    check(*node_model("CumProd", [x, np.int64(axis)], opset=26, **attrs), oracle=run_reference)


@pytest.mark.parametrize("opcode", ["Softmax", "Hardmax", "ArgMax"])
def test_empty_batches_flow_through(opcode):
    check(*node_model(opcode, [np.zeros((0, 3), np.float32)], axis=1, dynamic=True))


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("ReduceSum", [np.ones((2, 3)), np.int64([2])], {}, "axis 2 .* rank 2"),
        ("ReduceMean", [np.ones((2, 0), np.int32)], {}, r"int32\[2,0\] divides an integer by zero"),
        ("Softmax", [np.ones((2, 3))], {"axis": -3}, "axis -3 .* rank 2"),
        ("ArgMax", [np.ones((2, 0))], {"axis": 1}, r"axis 1 of float64\[2,0\] is empty"),
        ("TopK", [np.ones((2, 3)), np.int64([4])], {"n_outputs": 2}, r"k 4 .*\[2,3\]"),
        ("TopK", [np.ones(3), np.int64([-1])], {"n_outputs": 2}, "k -1 "),
        ("TopK", [np.ones(3), np.int64([])], {"n_outputs": 2}, r"K .* int64\[0\]"),
        ("CumSum", [np.ones(3), np.int64(1)], {}, "axis 1 .* rank 1"),
        ("CumSum", [np.ones(3), np.int64([0, 0])], {}, r"axis .* int64\[2\]"),
    ],
)
def test_bad_nodes_are_refused_with_their_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run(opcode, *inputs, **attrs)


@pytest.mark.parametrize("opcode", ["Softmax", "LogSoftmax"])
@pytest.mark.parametrize("length", [1, 4, 12])
def test_softmax_of_many_short_rows_matches_onnxruntime(rng, opcode, length):
    x = 20 * rng.standard_normal((3, 91, length), np.float32)
    check(*node_model(opcode, [x]))
