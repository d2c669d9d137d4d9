"""Channels-last regions around Reshapes and norms, and shapes that are computed from open dims."""

import numpy as np
import pytest
from harness import ISAS, TenonError, check, compiled_opcodes, run_tenon, text_model


def normal(rng, *shape):
    return np.asarray(rng.standard_normal(shape), np.float32)


def model_of(rng, body, dims, channels=24, **lists):
    """`a` is a convolution of `x`, and `w` weighs as many channels."""
    return text_model(
        f"(float[{dims}] x) => (float[] y) {{ a = Conv(x, w) {body} }}",
        w=normal(rng, channels, channels, 1, 1) / 4,
        vector=normal(rng, channels),
        **{name: np.array(values, np.int64) for name, values in lists.items()},
    )


SHUFFLE = "g = Reshape(c, grouped) t = Transpose<perm = [0,2,1,3,4]>(g) b = Reshape(t, whole)"


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("groups", [2, 3, 4, 5])
def test_a_channel_shuffle_stays_channels_last(rng, groups, isa):
    lists = {"grouped": [-1, groups, 19, 3, 5], "whole": [-1, 19 * groups, 3, 5]}
    body = f"c = Relu(a) {SHUFFLE} y = Conv(b, w)"
    model = model_of(rng, body, f"N,{19 * groups},3,5", 19 * groups, **lists)
    assert compiled_opcodes(model).count("Transpose") == 2
    check(model, [normal(rng, 2, 19 * groups, 3, 5)], isa=isa, atol=1e-4)


def test_a_shuffle_swallows_the_concat_of_its_groups_though_the_batch_is_open(rng):
    body = f"""
        other = Conv(a, w) c = Concat<axis = 1>(a, other)
        s = Shape(c) n = Gather(s, first) channels = Gather(s, second) half = Div(channels, two)
        pixels = Slice(s, two, four)
        grouped = Concat<axis = 0>(n, two, half, pixels) whole = Concat<axis = 0>(n, channels, pixels)
        {SHUFFLE} left, right = Split<axis = 1, num_outputs = 2>(b) y = Conv(right, w)"""
    model = model_of(rng, body, "N,24,3,5", first=[0], second=[-3], two=[2], four=[4])
    opcodes = compiled_opcodes(model)
    assert (opcodes.count("Transpose"), opcodes.count("Concat")) == (2, 0)
    check(model, [normal(rng, 3, 24, 3, 5)], atol=1e-4)


@pytest.mark.parametrize(
    ("grouped", "whole"),
    [
        ([2, 2, 12, 5, 3], [2, 24, 3, 5]),
        ([1, 4, 12, 3, 5], [2, 24, 3, 5]),
        ([2, 2, 12, 3, 5], [2, 24, 5, 3]),
    ],
)
def test_reshapes_that_only_resemble_a_shuffle_keep_their_meaning(rng, grouped, whole):
    body = f"c = Relu(a) {SHUFFLE} y = Conv(b, w)"
    model = model_of(rng, body, "2,24,3,5", grouped=grouped, whole=whole)
    check(model, [normal(rng, 2, 24, 3, 5)], atol=1e-4)


@pytest.mark.parametrize("dims", ["2,24,3,5", "N,24,3,5", "N,24,H,W"])
def test_an_image_becomes_tokens_without_a_transpose(rng, dims):
    body = """s = Shape(a) lead = Slice(s, zero, two) shape = Concat<axis = 0>(lead, rest)
        b = Reshape(a, shape) y = Transpose<perm = [0,2,1]>(b)"""
    model = model_of(rng, body, dims, zero=[0], two=[2], rest=[-1])
    assert compiled_opcodes(model).count("Transpose") == 1
    check(model, [normal(rng, 2, 24, 3, 5)], atol=1e-4)


def test_a_reshape_that_mixes_the_batch_in_is_not_taken_for_one_of_pixels(rng):
    model = model_of(rng, "y = Reshape(a, shape)", "N,24,H,W", shape=[-1, 24, 5])
    check(model, [normal(rng, 2, 24, 3, 5)], atol=1e-4)


def test_a_dim_of_another_tensor_is_not_taken_for_the_inputs_own(rng):
    model = text_model(
        """(float[N,4] x, float[N] other) => (float[] y)
        { n = Shape(other) shape = Concat<axis = 0>(n, four) y = Reshape(x, shape) }""",
        four=np.array([4], np.int64),
    )
    with pytest.raises(TenonError, match=r"cannot reshape float32\[2,4\] to \[3,4\]"):
        run_tenon(model, [normal(rng, 2, 4), normal(rng, 3)])


@pytest.mark.parametrize("dims", ["2,24,3,5", "N,24,H,W"])
def test_an_instance_norm_stays_channels_last(rng, dims):
    model = model_of(rng, "b = InstanceNormalization(a, vector, vector) y = Conv(b, w)", dims)
    assert compiled_opcodes(model).count("Transpose") == 2
    check(model, [normal(rng, 2, 24, 3, 5) + 3], atol=1e-4)
