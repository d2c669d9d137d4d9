"""The random operators: their distributions, their streams, and Dropout."""

import ml_dtypes
import numpy as np
import pytest
from harness import (
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_tenon,
    text_model,
)
from onnx import TensorProto, helper

N = 100_001
# Five standard errors of a mean of N values whose deviation is 1.
MARGIN = 5 / N**0.5
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def draw(opcode, inputs, *args, **node):
    return run_tenon(*node_model(opcode, inputs, opset=22, **node), *args)[0]


def test_the_generator_gives_the_published_answer_of_philox():
    """Random123's known answer for Philox4x32-10 with a counter and key of zero."""
    expected = [(block >> 11) / 2**53 for block in (0x6627E8D5_E169C58D, 0xBC57AC4C_9B00DBD8)]
    assert (
        draw("RandomUniform", [], shape=[2], seed=0.0, dtype=TensorProto.DOUBLE).tolist()
        == expected
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_values_spread_evenly_and_stay_below_high(dtype):
    y = draw("RandomUniformLike", [np.zeros(N, dtype)], low=-1.0, high=1.0, seed=1.0)
    assert y.dtype == dtype
    assert y.min() >= -1
    assert y.max() < 1
    shares = np.histogram(y.astype(float), 4, (-1, 1))[0] / N
    np.testing.assert_allclose(shares, 0.25, atol=MARGIN / 2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal_values_have_the_moments_of_a_gaussian_and_no_correlation(dtype):
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    y = draw("RandomNormal", [], shape=[1, N], mean=1.0, scale=2.0, seed=2.0, dtype=code)
    assert (y.dtype, y.shape) == (dtype, (1, N))
    z = (y[0].astype(float) - 1) / 2
    assert abs(z.mean()) < MARGIN
    assert abs((z**2).mean() - 1) < MARGIN * 2**0.5
    assert abs((z**4).mean() - 3) < MARGIN * 96**0.5
    assert abs((z[1:] * z[:-1]).mean()) < MARGIN


def test_bernoulli_gives_each_element_its_own_chance():
    chances = np.float32([0, 0.2, 0.9, 1])
    y = draw("Bernoulli", [np.tile(chances, (N, 1))], seed=3.0, dtype=TensorProto.BOOL)
    assert not y[:, 0].any()
    assert y[:, 3].all()
    np.testing.assert_allclose(y.mean(0), chances, atol=MARGIN / 2)


def test_multinomial_follows_each_row_of_large_and_masked_logits():
    chances = np.array([[0.1, 0, 0.6, 0.3, 0], [0, 0.5, 0.25, 0, 0.25]])
    with np.errstate(divide="ignore"):
        y = draw("Multinomial", [np.log(chances) + 1000], sample_size=N, seed=4.0)
    assert y.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=5) / N for row in y])
    assert not shares[chances == 0].any()
    np.testing.assert_allclose(shares, chances, atol=MARGIN / 2)


@pytest.mark.parametrize("opcode", ["RandomNormalLike", "Bernoulli", "Multinomial"])
def test_a_seed_fixes_the_values_for_any_thread_count(opcode):
    x = np.full((1001, 51), 0.5, np.float32)
    alone = draw(opcode, [x], "--threads", 1, seed=5.0)
    assert np.array_equal(alone, draw(opcode, [x], "--threads", 3, seed=5.0))
    assert not np.array_equal(alone, draw(opcode, [x], seed=5.5))


def test_nodes_without_a_seed_differ_from_each_other_and_between_sessions():
    model = text_model(
        "() => (a, b) { a = RandomNormal<shape=[8]>() b = RandomNormal<shape=[8]>() }"
    )
    draws = run_tenon(model, []) + run_tenon(model, [])
    assert len({y.tobytes() for y in draws}) == 4


def test_a_seeded_stream_advances_each_time_its_node_runs():
    model = text_model(
        """(int64 n) => (all) {
            all = Loop(n, "") <body = turn (int64 i, bool go) => (bool more, float[8] y) {
                more = Identity(go)
                y = RandomUniform<shape = [8], seed = 6.0>()
            }>
        }"""
    )
    (turns,) = run_tenon(model, [np.array(3)])
    assert len(np.unique(turns)) == 24
    assert np.array_equal(turns[0], draw("RandomUniform", [], shape=[8], seed=6.0))


@pytest.mark.parametrize("dtype", FLOATS)
def test_dropout_in_training_zeroes_its_share_and_scales_the_rest(rng, dtype):
    x = rng.integers(1, 9, N).astype(dtype)
    inputs = [x, np.float32(0.75), np.array(True)]
    y, mask = run_tenon(*node_model("Dropout", inputs, n_outputs=2, seed=7, opset=22))
    assert abs(mask.mean() - 0.25) < MARGIN / 2
    assert_same([y], [(4 * x * mask).astype(dtype)], 0, 0)


@pytest.mark.parametrize("constants", [(), (1, 2)])
def test_dropout_outside_training_keeps_everything(rng, constants):
    inputs = [rng.random((3, 4), np.float32), np.float32(0.75), np.array(False)]
    check(*node_model("Dropout", inputs, n_outputs=2, constants=constants, dynamic=True))


@pytest.mark.parametrize(
    ("arguments", "node"),
    [([], {"opset": 6, "is_test": 1}), ([], {"opset": 7}), ([None, np.array(False)], {})],
)
def test_dropout_that_cannot_train_leaves_the_graph(arguments, node):
    model, _ = node_model("Dropout", [np.ones(3, np.float32), *arguments], constants=[2], **node)
    assert "Dropout" not in compiled_opcodes(model)


def test_dropout_of_opset_6_trains_by_default_and_has_a_mask_of_floats():
    x = np.ones(200, np.float32)
    y, mask = run_tenon(*node_model("Dropout", [x], n_outputs=2, opset=6))
    assert set(y) == {0, 2}
    assert_same([y], [2 * mask])


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("RandomNormal", [], {"shape": [2, -3]}, r"shape\[1\] is -3"),
        ("RandomUniform", [], {"shape": [2], "dtype": TensorProto.INT32}, "int32"),
        ("Multinomial", [np.float32([[0, 0], [np.nan, 0]])], {}, "row 1"),
        ("Multinomial", [np.zeros((1, 0), np.float32)], {}, r"float32\[1,0\]"),
        ("Multinomial", [np.float32([[0]])], {"sample_size": -1}, "sample_size cannot be -1"),
        ("Dropout", [np.float32([1]), np.float32(1), np.array(True)], {}, "ratio is 1"),
    ],
)
def test_a_bad_node_fails_with_its_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        draw(opcode, inputs, **attrs)
