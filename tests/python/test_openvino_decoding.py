"""OpenVINO's CTC operators and GatherTree, against the `openvino` package and enumeration."""

import itertools

import numpy as np
import pytest
from harness import ISAS, TenonError, assert_same, node_model, run_tenon
from openvino_layers import check_layer, tenon_layer


def scores(rng, *shape):
    """With many ties, of which the first must win."""
    return np.float32(rng.integers(-3, 3, shape))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("merges", [False, True])
def test_the_masked_decoder_is_openvinos(rng, merges, dynamic):
    n_steps, batch, n_classes = rng.integers(2, [30, 5, 6])
    mask = np.float32(np.arange(n_steps)[:, None] < rng.integers(1, n_steps + 1, batch))
    inputs = [scores(rng, n_steps, batch, n_classes), mask]
    check_layer("CTCGreedyDecoder", 1, inputs, dynamic=dynamic, ctc_merge_repeated=merges)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("merges", "types"), [(False, ("i32", "i64")), (True, ("i64", "i32"))])
def test_the_decoder_with_lengths_is_openvinos(rng, merges, types, dynamic):
    batch, n_steps, n_classes = rng.integers(2, [5, 30, 6])
    inputs = [scores(rng, batch, n_steps, n_classes), rng.integers(0, n_steps + 1, batch, np.int32)]
    attrs = dict(zip(["classes_index_type", "sequence_length_type"], types, strict=True))
    attrs.update(merge_repeated=merges, n_outputs=2, dynamic=dynamic)
    check_layer("CTCGreedyDecoderSeqLen", 6, inputs + [np.int32(1)] * dynamic, **attrs)


@pytest.mark.parametrize(
    ("isa", "dtype"), [*((isa, np.float32) for isa in ISAS), (None, np.float64), (None, np.float16)]
)
@pytest.mark.parametrize("n", [7, 151])
def test_the_best_class_is_found_at_every_place(n, isa, dtype):
    x = np.eye(n, dtype=dtype)[None] - 2
    x[0, 1:, 0] = np.nan
    model = node_model("openvino::CTCGreedyDecoderSeqLen", [x, [n]], opset=6, n_outputs=2)
    assert_same(run_tenon(*model, isa=isa), [np.int32([[*range(n - 1), -1]]), np.int32([n - 1])])


def test_no_steps_decode_to_nothing():
    inputs = [np.zeros((2, 0, 3), np.float32), [0, 0]]
    actual = tenon_layer("CTCGreedyDecoderSeqLen", 6, inputs, n_outputs=2)
    assert_same(actual, [np.zeros((2, 0), np.int32), np.int32([0, 0])])


@pytest.mark.parametrize(("collapses", "merges", "unique"), list(np.ndindex(2, 2, 2)))
def test_the_loss_is_openvinos(rng, collapses, merges, unique):
    batch, n_steps, n_classes = rng.integers([1, 12, 3], [5, 40, 70])
    blank = rng.choice([0, n_classes - 1])
    inputs = [
        rng.standard_normal((batch, n_steps, n_classes), np.float32) * 3,
        rng.integers(10, n_steps + 1, batch, np.int32),
        np.int32(rng.integers(0, 2, (batch, n_steps)) + (blank == 0)),
        rng.integers(1, 6, batch, np.int32),
    ]
    attrs = {"preprocess_collapse_repeated": collapses, "ctc_merge_repeated": merges}
    attrs = {key: bool(value) for key, value in {**attrs, "unique": unique}.items()}
    check_layer("CTCLoss", 4, inputs + [np.int32(0)] * int(blank == 0), dynamic=unique, **attrs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("merges", [0, 1])
def test_the_loss_sums_over_every_path(rng, merges, dtype):
    """With no labels, no steps, labels that cannot fit, and logits too large to exponentiate."""
    cases = [(4, [0, 1]), (4, [1, 1, 0]), (3, [1, 1, 0]), (4, []), (0, []), (1, [0, 1]), (0, [1])]
    logits = rng.standard_normal((len(cases), 4, 3)).astype(dtype) + 1000
    logs = np.float64(logits) - np.logaddexp.reduce(np.float64(logits), 2, keepdims=True)
    expected = np.full(len(cases), -np.inf)
    for i, (n_steps, labels) in enumerate(cases):
        for path in itertools.product(range(3), repeat=n_steps):
            spelt = [key for key, _ in itertools.groupby(path)] if merges else path
            if [label for label in spelt if label != 2] == labels:
                expected[i] = np.logaddexp(expected[i], logs[i, range(n_steps), path].sum())
    padded = [(labels + [9] * 3)[:3] for _, labels in cases]
    inputs = [logits, [n for n, _ in cases], padded, [len(labels) for _, labels in cases]]
    actual = tenon_layer("CTCLoss", 4, inputs, ctc_merge_repeated=merges)
    assert_same(actual, [-expected.astype(dtype)])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.int64, np.float16])
def test_beams_are_traced_as_in_openvino(rng, dtype, dynamic):
    shape = rng.integers(1, [12, 4, 6])
    inputs = [
        rng.integers(0, 9, shape),
        rng.integers(0, shape[2], shape),
        rng.integers(1, shape[0] + 3, shape[1]),
        np.array(4),
    ]
    check_layer("GatherTree", 1, [x.astype(dtype) for x in inputs], dynamic=dynamic)


def test_a_beam_of_no_length_holds_end_tokens():
    ids = np.zeros((2, 1, 2), np.int64)
    assert_same(tenon_layer("GatherTree", 1, [ids, ids, [0], 7]), [ids + 7])


X, IDS = np.zeros((1, 2, 3), np.float32), np.zeros((2, 1, 2), np.int64)


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("CTCGreedyDecoder", [X, X[0]], "sequence_mask .* must have shape"),
        ("CTCGreedyDecoder", [X[..., :0], X[..., 0]], "there are 0 classes"),
        ("CTCGreedyDecoderSeqLen", [X[0], [1]], "must have rank 3"),
        ("CTCGreedyDecoderSeqLen", [X, [3]], r"sequence_length\[0\] must be from 0 to 2, but is 3"),
        ("CTCGreedyDecoderSeqLen", [X, [1], 3], "the blank is class 3"),
        ("CTCLoss", [X, [-1], [[0, 0]], [1]], r"logit_length\[0\] must be from 0 to 2"),
        ("CTCLoss", [X, [2], [[0, 0]], [3]], r"label_length\[0\] must be from 0 to 2"),
        ("CTCLoss", [X, [2], [[0, 7]], [2]], r"labels\[0,1\] is 7"),
        ("CTCLoss", [X, [2], [[2, 0]], [2]], "not the blank"),
        ("GatherTree", [IDS, IDS + 2, [2], 9], "names beam 2, but there are 2"),
        ("GatherTree", [IDS, IDS, [-1], 9], "cannot be -1"),
        ("GatherTree", [IDS, IDS[:1], [1], 9], "parent_ids .* must have shape"),
    ],
)
def test_bad_inputs_are_refused(kind, inputs, message):
    with pytest.raises(TenonError, match=message):
        tenon_layer(kind, 6, inputs)
