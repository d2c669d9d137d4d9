"""Channels-last regions around Reshapes and norms, and shapes that are computed from open dims."""

import numpy as np
import pytest
from arrays import normal
from harness import ISAS, TenonError, check, compiled_opcodes, node_model, run_tenon, text_model


def model_of(rng, body, dims, channels=24, **lists):
    """`a` is a convolution of `x`, and `w` weighs as many channels."""
    return text_model(
        f"(float[{dims}] x) => (float[] y) {{ a = Conv(x, w) {body} }}",
        w=normal(rng, channels, channels, 1, 1) / 4,
        vector=normal(rng, channels),
        **{name: np.array(values, np.int64) for name, values in lists.items()},
    )


@pytest.mark.parametrize(
    "narrowing", ["Cast<to = 22>(t)", "QuantizeLinear<output_dtype = 22>(t, one)"]
)
def test_a_transpose_does_not_sink_into_four_bits(narrowing):
    body = f"t = Transpose<perm = [0,3,1,2]>(x) q = {narrowing} y = Cast<to = 1>(q)"
    model = text_model(f"(float[1,2,3,2] x) => (float[] y) {{ {body} }}", one=np.float32(1))
    x = np.arange(-6, 6, dtype=np.float32).reshape(1, 2, 3, 2)
    assert run_tenon(model, [x])[0].tolist() == x.transpose(0, 3, 1, 2).tolist()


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
        grouped = Concat<axis = 0>(n, two, half, pixels)
        whole = Concat<axis = 0>(n, channels, pixels)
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


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("dims", ["2,21,19,17", "N,21,H,W"])
@pytest.mark.parametrize(
    "norm",
    [
        "n = InstanceNormalization(a, vector, vector)",
        "n = GroupNormalization<num_groups = 3>(a, vector, vector)",
        """g = Reshape(a, groups) f = Cast<to = 1>(seven) i = InstanceNormalization(g, f, f)
        s = Shape(a) n = Reshape(i, s)""",
    ],
    ids=["instance", "group", "reshaped"],
)
def test_a_norm_stays_channels_last_and_absorbs_its_affine(rng, norm, dims, isa):
    body = f"{norm} c = Unsqueeze(vector, axes) m = Mul(c, n) b = Add(m, c) y = Conv(b, w)"
    model = model_of(rng, body, dims, 21, groups=[0, 7, -1], seven=range(1, 8), axes=[1, 2])
    middle = ["tenon::Conv", "tenon::GroupNormChannelsLast", "tenon::Conv"]
    assert compiled_opcodes(model) == ["Transpose", *middle, "Transpose"]
    check(model, [normal(rng, 2, 21, 19, 17)], isa=isa, atol=1e-4)


def test_a_channels_last_norm_keeps_a_small_variance_beside_a_large_mean(rng):
    x, ones = normal(rng, 2, 1000, 20) + 10_000, np.ones(20, np.float32)
    model, feeds = node_model(
        "tenon::GroupNormChannelsLast", [x, ones, 0 * ones], opset=1, num_groups=20, epsilon=0.0
    )
    (y,) = run_tenon(model, feeds)
    np.testing.assert_allclose(y.std(axis=1, dtype=np.float64), 1, rtol=1e-5)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(("channels", "ratio"), [(5, 0), (83, 2)])
def test_regions_are_aligned_channels_last(rng, channels, ratio, isa):
    body = f"""r = Cast<to = 1>(boxes) b = RoiAlign<output_height = 3, output_width = 2,
        sampling_ratio = {ratio}, spatial_scale = 0.7>(a, r, images) y = Conv(b, w)"""
    boxes = [[0, 0, 9, 12], [3, 1, 4, 8], [-5, 7, 30, 30], [40, 40, 50, 50]]
    model = model_of(rng, body, f"2,{channels},H,W", channels, boxes=boxes, images=[0, 1, 1, 0])
    assert compiled_opcodes(model).count("Transpose") == 2
    check(model, [normal(rng, 2, channels, 11, 9)], isa=isa, atol=1e-4)


@pytest.mark.parametrize(("n_regions", "goes_last"), [(1, False), (200, True)])
def test_many_regions_repay_transposing_their_map(rng, n_regions, goes_last):
    inputs = [normal(rng, 1, 16, 30, 30), normal(rng, n_regions, 4), np.zeros(n_regions, np.int64)]
    model, _ = node_model("RoiAlign", inputs)
    assert ("tenon::RoiAlignChannelsLast" in compiled_opcodes(model)) == goes_last


def test_a_batch_norm_of_joined_channels_takes_one_pass(rng):
    body = """b = Conv(a, w) c = Concat<axis = 1>(a, b) v = Concat<axis = 0>(vector, vector)
        p = Abs(v) n = BatchNormalization(c, v, v, v, p) y = Relu(n)"""
    model = model_of(rng, body, "N,24,H,W")
    conv = "tenon::Conv"
    assert compiled_opcodes(model) == ["Transpose", conv, conv, "Concat", conv, "Transpose"]
    check(model, [normal(rng, 2, 24, 3, 5)], atol=1e-4)
