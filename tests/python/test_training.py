"""The losses and the optimisers."""

import numpy as np
import pytest
from harness import TenonError, assert_same, check, node_model, run_reference, run_tenon

LOSSES = ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]
MOMENTUM = {"alpha": 0.9, "beta": 0.5, "norm_coefficient": 0.01}
OPTIMISERS = [
    ("Adagrad", 1, {"decay_factor": 0.1, "epsilon": 0.01, "norm_coefficient": 0.01}),
    ("Adam", 2, {"alpha": 0.8, "beta": 0.9, "epsilon": 0.01, "norm_coefficient_post": 0.1}),
    ("Momentum", 1, {"mode": "standard", **MOMENTUM}),
    ("Momentum", 1, {"mode": "nesterov", **MOMENTUM}),
]


def optimiser(name, inputs, **attrs):
    return node_model(f"ai.onnx.preview.training::{name}", inputs, opset=1, **attrs)


@pytest.mark.parametrize("opcode", LOSSES)
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("extra_dims", [(), (3, 2)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_losses_agree_with_the_reference(rng, opcode, reduction, extra_dims, is_weighted):
    scores = rng.standard_normal((6, 5, *extra_dims))
    targets = rng.integers(0, 5, (6, *extra_dims), np.int32)
    targets[1] = -100
    inputs = [scores, targets, rng.uniform(0.5, 2, 5)][: 2 + is_weighted]
    attrs = {"reduction": reduction, "ignore_index": -100, "n_outputs": 1 + LOSSES.index(opcode)}
    check(*node_model(opcode, inputs, dynamic=True, **attrs), oracle=run_reference, atol=1e-12)


def test_an_ignored_sample_may_have_infinite_scores():
    scores, targets = np.float16([[-np.inf, -np.inf], [-1, -2]]), np.int64([0, 1])
    actual = run_tenon(*node_model(LOSSES[0], [scores, targets], ignore_index=0))
    assert_same(actual, [np.float16(2)])


@pytest.mark.parametrize("opcode", LOSSES)
@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([np.int64([0, 3])], "target 3 .* 3 classes"),
        ([np.int64([-1, 0])], "target -1 .* 3 classes"),
        ([np.int64([0])], r"target .*\[2\].*\[1\]"),
        ([np.int64([0, 1]), np.ones(2)], r"weight .*\[3\].*\[2\]"),
    ],
)
def test_bad_targets_and_weights_are_refused_with_their_values(opcode, inputs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, [np.ones((2, 3)), *inputs]))


@pytest.mark.parametrize(("name", "n_states", "attrs"), OPTIMISERS)
@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_optimisers_step_two_tensors_as_the_reference_does(
    rng, name, n_states, attrs, count, dtype
):
    tensors = [rng.uniform(0.1, 1, shape).astype(dtype) for shape in [(2, 3), 4] * (2 + n_states)]
    inputs = [np.float32(0.1), np.int64(count), *tensors]
    model = optimiser(name, inputs, n_outputs=2 * (1 + n_states), **attrs)
    # The evaluator's Adam turns several tensors into float32, whatever their type.
    assert_same(run_tenon(*model), [y.astype(dtype) for y in run_reference(*model)])


def test_an_optimiser_refuses_an_incomplete_set_of_tensors():
    with pytest.raises(TenonError, match="there are 5 and 3"):
        run_tenon(*optimiser("Adam", [np.float32(0.1), np.int64(0), *np.ones((3, 2))], n_outputs=3))
