"""Operators that read, write or find positions: the Gathers, Scatters, patterns and selections."""

import ml_dtypes
import numpy as np
import pytest
from arrays import ints
from harness import (
    TenonError,
    check,
    compiled_opcodes,
    node_model,
    run_reference,
    run_tenon,
    text_model,
)
from test_movement import DTYPES, EMPTY, INT64_MAX, INT64_MIN, X, counting, expect


def any_indices(rng, dim, *shape, dtype=np.int64):
    return rng.integers(-dim, dim, shape).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_element_size_is_indexed_as_in_numpy(rng, dtype):
    x = counting(5, 7, dtype=dtype)
    picks = any_indices(rng, 7, 5, 3)
    written = x.copy()
    written[[3, 0]] = x[1:3]
    keep = np.array([True, False, True, True, False])
    expect([x[:, picks]], "Gather", [x, picks], axis=1)
    expect([np.take_along_axis(x, picks, 1)], "GatherElements", [x, picks], axis=1)
    expect([written], "ScatterND", [x, ints([3], [-5]), x[1:3]])
    expect([x[keep]], "Compress", [x, keep], axis=0)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(), (0,), (2, 300)])
def test_gather_matches_onnxruntime(rng, axis, shape):
    indices = any_indices(rng, X.shape[axis], *shape, dtype=np.int32)
    check(*node_model("Gather", [X, indices], axis=axis, dynamic=True))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gather_elements_takes_fewer_indices_than_data_across_threads(rng, axis):
    x = counting(30, 40, 50)
    indices = any_indices(rng, x.shape[axis], 29, 37, 43)
    check(*node_model("GatherElements", [x, indices], axis=axis), "--threads", 3)


@pytest.mark.parametrize(("batch_dims", "depth"), [(0, 1), (0, 4), (1, 2), (2, 1), (2, 2)])
def test_gather_nd_matches_onnxruntime(rng, batch_dims, depth):
    indices = any_indices(rng, 3, 3, 4, 30, depth)
    check(*node_model("GatherND", [counting(3, 4, 5, 6), indices], batch_dims=batch_dims))


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int64, bool])
def test_scatters_apply_repeated_indices_in_order(rng, reduction, dtype):
    x, updates = (rng.integers(-3, 4, shape).astype(dtype) for shape in [(4, 5), (6, 5)])
    ufuncs = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    combine = ufuncs.get(reduction, lambda old, new: new)
    picks = any_indices(rng, 4, 6, 5)
    by_element, by_row = x.copy(), x.copy()
    for (row, column), pick in np.ndenumerate(picks):
        by_element[pick, column] = combine(by_element[pick, column], updates[row, column])
    for pick, update in zip(picks[:, 0], updates, strict=True):
        by_row[pick] = combine(by_row[pick], update)
    expect([by_element], "ScatterElements", [x, picks, updates], reduction=reduction)
    expect([by_row], "ScatterND", [x, picks[:, :1], updates], reduction=reduction)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.complex64])
def test_scatter_adds_narrow_and_complex_numbers(dtype):
    x, updates = np.array([1, 2], dtype), np.array([3, 4], dtype)
    expect([np.array([1, 9], dtype)], "ScatterElements", [x, ints(1, 1), updates], reduction="add")


def test_scatter_max_keeps_nan_from_either_side():
    x, updates = np.float32([np.nan, 1]), np.float32([1, np.nan])
    expect([np.maximum(x, updates)], "ScatterElements", [x, ints(0, 1), updates], reduction="max")


@pytest.mark.parametrize(("mode", "starts"), [("linear", (0, 3)), ("circular", (4, 11))])
def test_tensor_scatter_writes_each_sample_at_its_index(mode, starts):
    cache, update = counting(2, 7, 5, 3), -counting(2, 7, 2, 3)
    expected = cache.copy()
    for sample, start in enumerate(starts):
        expected[sample][:, np.arange(start, start + 2) % 5] = update[sample]
    expect([expected], "TensorScatter", [cache, update, ints(*starts)], mode=mode, opset=24)


REPEATS = np.float32([[[2, 1], [0, 5], [2, 1]], [[2, 1], [-1, 7], [2, 1]]])
OFF_ON = np.float32([-1, 3])


@pytest.mark.parametrize(
    ("opcode", "inputs", "node"),
    [
        ("Scatter", [X, ints([[2, 0]]), -X[:1, :1, :2]], {"axis": 1, "opset": 9}),
        ("ScatterElements", [X, EMPTY.astype(np.int64), EMPTY], {"axis": 1}),
        ("ScatterND", [X, ints(1, 2), -X[0, 0]], {}),
        ("EyeLike", [X[0]], {"k": 2}),
        ("EyeLike", [X[0]], {"k": -1, "dtype": 7}),
        ("EyeLike", [X[0]], {"k": 9}),
        ("Trilu", [X], {}),
        ("Trilu", [X, np.int64(-1)], {"upper": 0}),
        ("Trilu", [X, np.int64(2)], {}),
        ("Trilu", [EMPTY], {}),
        ("OneHot", [ints([0, -1, 4], [-4, 2, -5]), np.int64(4), OFF_ON], {"axis": 1}),
        ("OneHot", [np.float32([1, 0]), np.float32(3), OFF_ON], {"opset": 9, "axis": 0}),
        ("Compress", [X, np.array([False, True])], {"axis": -1}),
        ("Compress", [X, np.array([True, False, True])], {}),
        ("Compress", [X, np.zeros(2, bool)], {"axis": 0}),
        ("NonZero", [X % 3], {}),
        ("NonZero", [X > 20], {}),
        ("NonZero", [np.float32([0, -0.0, np.nan, 1e-30])], {}),
        ("NonZero", [EMPTY], {}),
        ("Unique", [REPEATS], {"n_outputs": 4}),
        ("Unique", [REPEATS], {"n_outputs": 4, "sorted": 0}),
        ("Unique", [REPEATS], {"n_outputs": 4, "axis": 1}),
        ("Unique", [REPEATS], {"n_outputs": 2, "axis": -2, "sorted": 0}),
        ("Unique", [np.array(["b", "", "ab", "a", "b"], object)], {"n_outputs": 4}),
        ("Unique", [ints(INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MAX)], {"n_outputs": 4}),
    ],
)
def test_node_matches_onnxruntime(opcode, inputs, node):
    check(*node_model(opcode, inputs, dynamic=True, **node))


@pytest.mark.parametrize(
    "x",
    [
        np.uint64([2**63, 1, 2**64 - 1, 1]),
        np.float16([0, np.inf, -0.0, -2, np.nan, np.nan]),
        np.complex64([1 + 2j, 1 + 1j, 0, 1 + 2j]),
        np.float32([]),
    ],
)
def test_unique_and_non_zero_match_numpy_on_awkward_values(x):
    expect(np.unique(x, True, True, True), "Unique", [x])
    expect([np.array(np.nonzero(x))], "NonZero", [x])


def test_non_zero_of_a_scalar_has_no_coordinates():
    expect([np.zeros((0, 1), np.int64)], "NonZero", [np.float32(2)])


@pytest.mark.parametrize(("k", "expected"), [(INT64_MAX, 0 * X), (INT64_MIN, X)])
def test_trilu_takes_any_diagonal(k, expected):
    expect([expected], "Trilu", [X, np.int64(k)])


def test_one_hot_takes_float16_arguments():
    inputs = [np.float16([2, 0]), np.float16(3), ints(5, 6)]
    check(*node_model("OneHot", inputs), oracle=run_reference)


@pytest.mark.parametrize(
    ("opcode", "inputs", "node", "message"),
    [
        ("Gather", [X, ints(0, 3)], {"axis": 1}, r"index 3 .* axis 1 of float32\[2,3,4\]"),
        ("Gather", [X, ints(INT64_MIN)], {}, f"index {INT64_MIN}"),
        ("Gather", [EMPTY, ints(0)], {"axis": 1}, "index 0 is out of range"),
        ("Gather", [X, ints(0)], {"axis": 3}, "axis 3"),
        ("GatherElements", [X, ints([[-3]])], {}, "index -3"),
        ("GatherElements", [X, ints([[0] * 5])], {}, r"axis 2 .*int64\[1,1,5\]"),
        ("GatherElements", [X, ints(0)], {}, "rank 3"),
        ("GatherND", [X, ints(1, 2, 4)], {}, "index 4 .* axis 2"),
        ("GatherND", [X, ints(0, 0, 0, 0)], {}, r"indices int64\[4\]"),
        ("GatherND", [X, ints([0])], {"batch_dims": 1}, "1 batch dims"),
        ("ScatterElements", [X, ints([[2]]), X[:1, :1, :1]], {}, "index 2"),
        ("ScatterElements", [X, ints([[0]]), X], {}, r"updates .* \[1,1,1\]"),
        ("ScatterND", [X, ints([0]), X], {}, r"updates .* \[1,3,4\]"),
        ("ScatterND", [ints(1).astype(str), ints(0), "a"], {"reduction": "add"}, "string"),
        ("TensorScatter", [X, X, ints(0, 1)], {"opset": 24}, "3 positions at 1 in a cache of 3"),
        ("TensorScatter", [X[:, :2], X], {"opset": 24}, "longer than the cache"),
        ("TensorScatter", [X, X], {"opset": 24, "axis": 0}, "axis cannot be 0"),
        ("OneHot", [ints(0), np.int64(-2), OFF_ON], {}, "depth cannot be -2"),
        ("OneHot", [ints(0), np.int64(2), OFF_ON[:1]], {}, r"values .* \[2\]"),
        ("EyeLike", [X], {}, "rank 2"),
        ("Trilu", [OFF_ON], {}, r"float32\[2\]"),
        ("Compress", [X, X > 0], {}, "rank 1"),
        ("Unique", [X], {"axis": -4}, "axis -4"),
    ],
)
def test_a_bad_node_fails_with_its_values(opcode, inputs, node, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, **node))


@pytest.mark.parametrize("opcode", ["GatherElements", "ScatterElements"])
@pytest.mark.parametrize(
    ("axis", "listed", "expanded"),
    [
        (0, (3, 1, 1), (3, 5, 6)),
        (0, (3, 1, 1), (3, 4, 6)),
        (0, (3, 1, 1), (3, 5, 2)),
        (1, (4, 2, 1), (4, 2, 6)),
        (1, (1, 2, 6), (4, 2, 6)),
        (-1, (1, 5, 1), (3, 5, 2)),
    ],
)
def test_expanded_indices_are_read_before_their_expansion(rng, opcode, axis, listed, expanded):
    scatters = opcode == "ScatterElements"
    node = (
        f'{opcode}<axis = {axis}, reduction = "add">(x, e, u)'
        if scatters
        else f"{opcode}<axis = {axis}>(x, e)"
    )
    model = text_model(
        f"""(float[4,5,6] x, int64[A,B,C] i, int64[3] s, float[D,E,F] u) => (float[] y)
        {{ e = Expand(i, s) y = {node} }}"""
    )
    x, u = (rng.standard_normal(shape).astype(np.float32) for shape in ((4, 5, 6), expanded))
    assert "Expand" not in compiled_opcodes(model)
    check(model, [x, rng.integers(-4, 4, listed), np.array(expanded), u])
