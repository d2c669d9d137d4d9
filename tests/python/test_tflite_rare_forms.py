"""Forms of TFLite's operators and constants that converters seldom write."""

import numpy as np
import pytest
from harness import assert_same
from tflite_models import Model, check, record, run_tenon
from tflite_support import I32, F, dense_layer, nibbles

X = np.arange(24, dtype=F).reshape(2, 3, 4) % 7


def result_of(name, *inputs, output=F, **options):
    model = Model()
    return run_tenon(model.returns(model.op(name, [model.input(X), *inputs], output, **options)))


def test_the_order_of_a_transpose_may_be_an_input():
    model = Model()
    y = model.op("TRANSPOSE", [model.input(X), model.input(I32([2, 0, -2]))])
    assert_same(run_tenon(model.returns(y)), [X.transpose(2, 0, 1)])


@pytest.mark.parametrize(("mode", "name"), [(0, "reflect"), (1, "symmetric")])
def test_mirror_padding_may_leave_an_axis_alone(mode, name):
    pads = I32([[0, 0], [2, 1], [0, 3]])
    assert_same(result_of("MIRROR_PAD", pads, mode=mode), [np.pad(X, pads, name)])


def test_the_axis_of_an_arg_max_may_be_a_constant():
    assert_same(result_of("ARG_MAX", I32([-2]), output=np.int64), [X.argmax(1)])


def test_the_ends_of_a_slice_may_be_offsets():
    bounds = I32([0, 1, -3]), I32([1, 2, 2]), I32([1, 1, 1])
    assert_same(result_of("STRIDED_SLICE", *bounds, offset=True), [X[:1, 1:3, 1:3]])


def test_a_reshape_may_take_the_shape_of_its_output():
    model = Model()
    y = model.op("RESHAPE", [model.input(X)], model.tensor(F, [4, 6]))
    assert_same(run_tenon(model.returns(y)), [X.reshape(4, 6)])


def test_any_byte_but_zero_is_true():
    model = Model()
    flags = model.constant(np.uint8([0, 1, 255, 2]), dtype=np.bool_)
    y = model.op("LOGICAL_AND", [model.input(np.ones(4, bool)), flags])
    assert_same(run_tenon(model.returns(y)), [np.array([False, True, True, True])])


def test_blocks_may_have_zero_points(rng, normal):
    model, codes, x = Model(), rng.integers(-8, 8, (4, 64)), normal(2, 64)
    scales, zeros = rng.uniform(0.1, 0.2, (4, 2)).astype(F), rng.integers(-3, 4, (4, 2), I32)
    factors = {"scales": model.constant(scales), "zero_points": model.constant(zeros)}
    details = record("BlockwiseQuantization", **factors, block_size=32)
    quantization = record("QuantizationParameters", details_type=2, details=details)
    w = model.constant(nibbles(codes), dtype="INT4", shape=codes.shape, quantization=quantization)
    real = F((codes - zeros.repeat(32, 1)) * scales.repeat(32, 1))
    assert_same(run_tenon(dense_layer(model, x, w)), [x @ real.T], atol=1e-4)


def test_a_quantised_variable_starts_as_its_zero_point():
    model = Model()
    total = model.variable(np.int8, [3], (0.5, 10))
    y = model.op("ADD", [model.input(np.int8([2, 4, 6]), (0.5, 0)), total])
    assert_same(run_tenon(model.returns(y)), [np.int8([2, 4, 6])])


def test_a_variable_may_start_with_data():
    model = Model()
    total = model.constant(F([10, 20]), is_variable=True)
    assert_same(
        run_tenon(model.returns(model.op("ADD", [model.input(F([1, 2])), total]))), [F([11, 22])]
    )


def test_the_directions_of_an_rnn_may_be_separate_outputs(normal):
    model = Model()
    inputs = [model.input(normal(2, 4, 3))]
    for _ in range(2):
        inputs += [normal(5, 3), normal(5, 5) / 3, normal(5), model.variable(F, [2, 5])]
    options = {"merge_outputs": False, "fused_activation_function": 4}
    ys = model.op("BIDIRECTIONAL_SEQUENCE_RNN", [*inputs, None, None, None], [F, F], **options)
    check(model.returns(ys))
