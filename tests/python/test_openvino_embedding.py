"""OpenVINO's embedding bags, against the `openvino` package and NumPy."""

import numpy as np
import pytest
from harness import ISAS, TenonError, assert_same, node_model, run_tenon
from openvino_layers import check_layer, openvino_layer, tenon_layer


def table_and_indices(rng, *shape):
    table = rng.standard_normal((9, *rng.integers(1, 12, rng.integers(1, 3))), np.float32)
    indices = rng.integers(0, 9, shape, rng.choice([np.int32, np.int64]))
    return table, indices, rng.standard_normal(shape, np.float32)


@pytest.mark.parametrize("dynamic", [False, True])
def test_packed_bags_are_openvinos(rng, dynamic):
    inputs = table_and_indices(rng, *rng.integers(1, [6, 80]))
    for kind, opset, n_inputs, attrs in [
        ("EmbeddingBagPackedSum", 3, 2 + dynamic, {}),
        ("EmbeddingBagPacked", 15, 3, {"reduction": "sum"}),
        ("EmbeddingBagPacked", 15, 2, {"reduction": "mean"}),
    ]:
        expected = openvino_layer(kind, opset, inputs[:n_inputs], **attrs)
        assert_same(tenon_layer(kind, opset, inputs[:n_inputs], dynamic=dynamic, **attrs), expected)


@pytest.mark.parametrize("n_inputs", [3, 4, 5])
def test_bags_by_offsets_are_openvinos(rng, n_inputs):
    table, indices, weights = table_and_indices(rng, 70)
    offsets = np.array([0, 0, *np.sort(rng.integers(0, 70, 3)), 69, 69], indices.dtype)
    inputs = [table, indices, offsets, np.array(2, indices.dtype), weights][:n_inputs]
    check_layer("EmbeddingBagOffsetsSum", 3, inputs, dynamic=n_inputs == 4)
    check_layer("EmbeddingBagOffsets", 15, inputs, reduction="sum" if n_inputs == 5 else "mean")


@pytest.mark.parametrize("n_inputs", [4, 5, 6])
def test_segments_are_openvinos(rng, n_inputs):
    table, indices, weights = table_and_indices(rng, 70)
    ids = np.sort(rng.choice([1, 2, 4], 70)).astype(indices.dtype)
    inputs = [table, indices, ids, np.array(7, ids.dtype), np.array(2, ids.dtype), weights]
    arguments = {"dynamic": True} if n_inputs == 5 else {"constants": (0, 3)}
    check_layer("EmbeddingSegmentsSum", 3, inputs[:n_inputs], **arguments)


@pytest.mark.parametrize(
    ("isa", "dtype"),
    [
        *((isa, np.float32) for isa in ISAS),
        *((None, dtype) for dtype in (np.float16, np.float64, np.int8, np.uint8, np.int64)),
    ],
)
def test_unsorted_segments_sum_as_in_numpy_in_every_type(rng, isa, dtype):
    table, weights = (rng.integers(0, 5, shape).astype(dtype) for shape in ((9, 341), 200))
    indices, ids = rng.integers(0, 9, 200), rng.integers(0, 3, 200)
    expected = np.zeros((4, 341), dtype)
    np.add.at(expected, ids, table[indices] * weights[:, None])
    inputs = [table, indices, ids, 4, -1, weights]
    model = node_model("openvino::EmbeddingSegmentsSum", inputs, opset=3)
    assert_same(run_tenon(*model, isa=isa), [expected], 0, 0)


def test_a_mean_of_integers_is_cut_towards_zero():
    inputs = [np.int32([[-3, 3], [0, 0]]), [[0, 1]]]
    assert_same(
        tenon_layer("EmbeddingBagPacked", 15, inputs, reduction="mean"), np.int32([[[-1, 1]]])
    )


TABLE, NONE = np.float32([[1, 2], [3, 4]]), np.int64([])


def test_without_indices_every_bag_is_empty():
    assert_same(tenon_layer("EmbeddingBagOffsets", 15, [TABLE, NONE, [0, 0], 1]), [TABLE[[1, 1]]])
    assert_same(tenon_layer("EmbeddingBagOffsets", 15, [TABLE, NONE, NONE]), [TABLE[:0]])
    actual = tenon_layer("EmbeddingBagPacked", 15, [TABLE, NONE.reshape(2, 0)], reduction="mean")
    assert_same(actual, [TABLE * 0])


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("BagPackedSum", [TABLE, [[0, 2]]], "index 1 is 2, but the table has 2 rows"),
        ("BagPackedSum", [TABLE, [[-1]]], "index 0 is -1"),
        ("BagPackedSum", [TABLE, [0]], "must have rank 2"),
        ("BagPackedSum", [TABLE[0, 0], [[0]]], "cannot be a scalar"),
        ("BagPackedSum", [TABLE, [[0]], TABLE], "per_sample_weights .* must have shape"),
        ("BagPacked", [TABLE, [[0, 0], [0, 0]], TABLE], "a mean takes no per_sample_weights"),
        ("BagOffsetsSum", [TABLE, [0, 1], [1, 0]], r"offsets\[1\] must be from 1 to 2, but is 0"),
        ("BagOffsetsSum", [TABLE, [0, 1], [3]], r"offsets\[0\] must be from 0 to 2, but is 3"),
        ("BagOffsetsSum", [TABLE, [0, 1], [0], 2], "default_index is 2"),
        ("SegmentsSum", [TABLE, [0, 1], [0, 2], 2], r"segment_ids\[1\] is 2, but there are 2"),
        ("SegmentsSum", [TABLE, [0, 1], [0, 0], -1], "num_segments cannot be -1"),
    ],
)
def test_bad_inputs_are_refused(kind, inputs, message):
    attrs = {} if kind.endswith("Sum") else {"reduction": "mean"}
    with pytest.raises(TenonError, match=message):
        tenon_layer(f"Embedding{kind}", 15, inputs, **attrs)
