"""MatMul, Gemm, Conv and ConvTranspose, one node at a time."""

import numpy as np
import pytest
from arrays import normal
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    compiled_opcodes,
    node_model,
    run_onnxruntime,
    run_reference,
    run_tenon,
    text_model,
)
from onnx import TensorProto, helper

BFLOAT16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)


def side_by_side(cases):
    """Return one model that holds every (model, feeds) of `cases`, and its feeds."""
    model, all_feeds = None, []
    for i, (part, feeds) in enumerate(cases):
        for node in part.graph.node:
            for names in (node.input, node.output):
                names[:] = [name and f"c{i}_{name}" for name in names]
        for value in (*part.graph.input, *part.graph.output, *part.graph.initializer):
            value.name = f"c{i}_{value.name}"
        if model is None:
            model = part
        else:
            model.graph.MergeFrom(part.graph)
        all_feeds += feeds
    return model, all_feeds


def check_everywhere(cases):
    """Each instruction set agrees with ONNX Runtime, and the thread count changes no bit."""
    model, feeds = side_by_side(cases)
    expected = run_onnxruntime(model, feeds)
    for isa in ISAS:
        actual = run_tenon(model, feeds, "--threads", 1, isa=isa)
        assert_same(actual, expected, atol=3e-4)
        assert_same(run_tenon(model, feeds, "--threads", 3, isa=isa), actual, rtol=0, atol=0)


MATMUL_SHAPES = [
    ((1, 1), (1, 1)),
    ((7, 5), (5, 3)),
    ((1, 700), (700, 130)),
    ((131, 600), (600, 77)),
    ((40, 33), (33, 1)),
    ((9,), (9,)),
    ((9,), (2, 9, 4)),
    ((2, 3, 40), (40,)),
    ((2, 3, 4, 5), (5, 6)),
    ((4, 5), (2, 3, 5, 6)),
    ((2, 1, 4, 70), (3, 70, 18)),
    ((3, 1, 2, 4, 5), (1, 2, 1, 5, 6)),
]


@pytest.mark.parametrize("constants", [(), (1,), (0,)])
def test_matmul_broadcasts_and_takes_vectors(rng, constants):
    check_everywhere(
        node_model("MatMul", [normal(rng, *a), normal(rng, *b)], constants=constants, dynamic=i % 2)
        for i, (a, b) in enumerate(MATMUL_SHAPES)
    )


@pytest.mark.parametrize("dtype", ["float64", "float16", "int32", "int64", "uint32", "uint64"])
def test_matmul_of_other_types_matches_numpy(rng, dtype):
    pairs = [[rng.integers(-3, 4, s).astype(dtype) for s in shapes] for shapes in MATMUL_SHAPES]
    model, feeds = side_by_side(node_model("MatMul", pair, constants=(1,)) for pair in pairs)
    assert_same(run_tenon(model, feeds), [a @ b for a, b in pairs])


@pytest.mark.parametrize("constants", [(), (1,)])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_matmul_over_an_empty_axis_is_zero(dtype, constants):
    shapes = [((3, 0), (0, 4)), ((0, 2), (2, 4)), ((0, 3, 2), (2, 4)), ((2, 3, 0), (2, 0, 1))]
    pairs = [[np.ones(s, dtype) for s in pair] for pair in shapes]
    model, feeds = side_by_side(node_model("MatMul", pair, constants=constants) for pair in pairs)
    assert_same(run_tenon(model, feeds), [a @ b for a, b in pairs])


def gemm_cases(rng, opset, dtype):
    for c in [(), (1,), (19,), (1, 19), (7, 1), (7, 19), *([None] if opset >= 11 else [])]:
        for trans_a, trans_b in [(0, 0), (0, 1), (1, 0), (1, 1)]:
            shapes = [(5, 7) if trans_a else (7, 5), (19, 5) if trans_b else (5, 19), c]
            yield node_model(
                "Gemm",
                [normal(rng, *s, dtype=dtype) for s in shapes if s is not None],
                opset=opset,
                constants=[(), (1,), (1, 2)][rng.integers(3)],
                dynamic=rng.random() < 0.3,
                transA=trans_a,
                transB=trans_b,
                alpha=float(rng.choice([1, 0.5])),
                beta=float(rng.choice([1, 0, -2])),
            )


@pytest.mark.parametrize(("opset", "dtype"), [(7, "float32"), (13, "float32"), (13, "float64")])
def test_gemm_transposes_scales_and_broadcasts(rng, opset, dtype):
    check(*side_by_side(gemm_cases(rng, opset, dtype)))


def test_gemm_of_opset_6_takes_the_broadcast_attribute(rng):
    a, b, c = normal(rng, 3, 4), normal(rng, 4, 5), normal(rng, 5)
    assert_same(run_tenon(*node_model("Gemm", [a, b, c], opset=6, broadcast=1)), [a @ b + c])


def test_integer_gemm_is_exact_beyond_float64():
    a, b, c = np.array([[2**55 + 1, 2]]), np.array([[3, 1]]), np.array([5])
    actual = run_tenon(*node_model("Gemm", [a, b, c], transB=1, alpha=2.0, beta=-1.0))
    assert_same(actual, [2 * a @ b.T - c])


def test_integer_gemm_cuts_a_fraction_only_at_the_end():
    a, b, c = np.array([[3]]), np.array([[3]]), np.array([1])
    assert_same(run_tenon(*node_model("Gemm", [a, b, c], alpha=0.5, beta=0.5)), [np.array([[5]])])


def random_conv(rng, opcode):
    """Return the inputs and attributes of a convolution of one to three axes."""
    n_axes = rng.choice([1, 2, 2, 2, 3])
    groups, n_in, n_out = [
        (1, rng.integers(1, 40), rng.integers(1, 80)),
        (1, 3, 32),
        (1, 24, 1),
        (rng.integers(2, 40), 1, 1),
        (rng.integers(2, 5), rng.integers(1, 20), rng.integers(1, 20)),
    ][rng.integers(5)]
    kernel, strides, dilations = (rng.integers(1, n, n_axes) for n in (5, 4, 3))
    attrs = {"group": int(groups), "strides": strides.tolist()}
    auto_pad = rng.choice(["NOTSET"] * 4 + ["VALID", "SAME_UPPER", "SAME_LOWER"])
    if auto_pad == "NOTSET":
        attrs |= {"pads": rng.integers(0, 3, 2 * n_axes).tolist(), "dilations": dilations.tolist()}
    else:
        attrs["auto_pad"] = str(auto_pad)
    if opcode == "Conv":
        w = normal(rng, groups * n_out, n_in, *kernel)
    else:
        if auto_pad == "NOTSET":
            attrs["output_padding"] = rng.integers(0, strides).tolist()
        else:
            kernel = np.maximum(kernel, strides)
        w = normal(rng, groups * n_in, n_out, *kernel)
    image = rng.integers(7, [300, 20, 10][n_axes - 1], n_axes)
    inputs = [normal(rng, rng.integers(1, 3), groups * n_in, *image), w]
    return inputs + [normal(rng, groups * n_out)] * rng.integers(2), attrs


@pytest.mark.parametrize("constants", [(), (1, 2)])
@pytest.mark.parametrize("opcode", ["Conv", "ConvTranspose"])
def test_random_convolutions_match_onnxruntime(rng, opcode, constants):
    check_everywhere(
        node_model(opcode, inputs, constants=constants, dynamic=rng.random() < 0.3, **attrs)
        for inputs, attrs in (random_conv(rng, opcode) for _ in range(40))
    )


@pytest.mark.parametrize("opcode", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize(
    ("dtype", "rtol"), [(np.float64, 1e-4), (np.float16, 1e-3), (BFLOAT16, 1e-2)]
)
def test_convolutions_of_other_floats_match_float32(rng, opcode, dtype, rtol):
    cases = [random_conv(rng, opcode) for _ in range(8)]

    def model_in(wanted):
        return side_by_side(
            node_model(opcode, [x.astype(dtype).astype(wanted) for x in inputs], opset=22, **attrs)
            for inputs, attrs in cases
        )

    expected = [y.astype(dtype) for y in run_onnxruntime(*model_in(np.float32))]
    assert_same(run_tenon(*model_in(dtype)), expected, rtol=rtol, atol=3e-4)


def test_large_3x3_convolutions_match_onnxruntime_at_every_edge(rng):
    """These are the sizes for which Winograd's method is chosen, with either tile."""
    cases = []
    for n_images, n_in, n_out, height, width, pads in [
        (1, 64, 64, 28, 28, [1, 1, 1, 1]),
        (2, 50, 70, 13, 23, [0, 2, 1, 0]),
        (1, 128, 96, 7, 7, [1, 1, 1, 1]),
        (1, 256, 250, 6, 5, [1, 1, 1, 1]),
        (3, 40, 48, 9, 10, [7, 0, 0, 9]),
    ]:
        x, w = normal(rng, n_images, n_in, height, width), normal(rng, n_out, n_in, 3, 3) / 8
        cases.append(node_model("Conv", [x, w, normal(rng, n_out)], constants=(1, 2), pads=pads))
    check_everywhere(cases)


def test_grouped_3x3_convolutions_match_onnxruntime(rng):
    """Winograd's method joins narrow groups until they fill a vector."""
    shapes = [(8, 4, 4), (6, 8, 12), (3, 16, 16), (7, 3, 5), (2, 24, 9), (16, 1, 2)]
    check_everywhere(
        node_model(
            "Conv",
            [normal(rng, 2, n * n_in, 21, 18), normal(rng, n * n_out, n_in, 3, 3) / 2],
            constants=(1,),
            group=n,
            pads=[1, 0, 1, 2],
        )
        for n, n_in, n_out in shapes
    )


@pytest.mark.parametrize("opcode", ["Conv", "ConvTranspose"])
def test_deep_convolutions_that_skip_taps_match_onnxruntime(rng, opcode):
    cases = []
    for image, kernel, groups, attrs in [
        ((9, 11), (3, 3), 1, {"dilations": [6, 12], "pads": [6, 12, 6, 12]}),
        ((13, 8), (4, 3), 2, {"strides": [2, 3], "pads": [3, 2, 1, 2]}),
        ((700,), (16,), 1, {"strides": [6], "dilations": [20], "pads": [150, 140]}),
        ((5, 6, 5), (4, 4, 4), 1, {"pads": [2, 2, 2, 1, 1, 1]}),
    ]:
        channels = (groups * 37, 70) if opcode == "Conv" else (groups * 70, 37)
        inputs = [normal(rng, 2, groups * 70, *image), normal(rng, *channels, *kernel) / 16]
        inputs.append(normal(rng, groups * 37))
        cases.append(node_model(opcode, inputs, constants=(1, 2), group=groups, **attrs))
    check_everywhere(cases)


def expanded_depthwise(rng, activation):
    n_in, n_wide = int(rng.integers(1, 30)), int(rng.integers(2, 200))
    height, width = rng.integers(5, 60, 2)
    kernel = rng.choice([1, 2, 3, 3, 5, 5, 7], 2)
    strides, dilations = rng.choice([1, 1, 2, 3], 2), rng.choice([1, 1, 1, 2], 2)
    pads = rng.integers(0, 3, 4) + np.tile(kernel // 2 * dilations, 2)
    window = f"strides={strides.tolist()}, dilations={dilations.tolist()}, pads={pads.tolist()}"
    model = text_model(
        f"""(float[N,{n_in},H,W] x) => (float[] y) {{
            wide = Conv(x, w, b) active = {activation}(wide)
            deep = Conv<group={n_wide}, {window}>(active, v, b) y = {activation}(deep)
        }}""",
        w=normal(rng, n_wide, n_in, 1, 1) / 2,
        v=normal(rng, n_wide, 1, *kernel) / 2,
        b=normal(rng, n_wide),
    )
    return model, [normal(rng, rng.integers(1, 3), n_in, height, width)]


@pytest.mark.parametrize("activation", ["Relu", "HardSwish", "Identity"])
def test_a_depthwise_convolution_takes_in_the_pointwise_one_before_it(rng, activation):
    cases = [expanded_depthwise(rng, activation) for _ in range(12)]
    assert compiled_opcodes(cases[0][0]) == ["Transpose", "tenon::Conv", "Transpose"]
    check_everywhere(cases)


@pytest.mark.parametrize(
    ("pad", "conv", "is_folded"),
    [
        ("Pad(a, spatial)", "<strides = [2, 2]>", True),
        ("Pad(a, spatial)", "<pads = [1, 0, 2, 1], dilations = [2, 1]>", True),
        ('Pad(a, listed, "", axes)', '<auto_pad = "VALID">', True),
        ("Pad(a, spatial)", '<auto_pad = "SAME_UPPER", strides = [2, 2]>', False),
        ("Pad(a, spatial, one)", "", False),
        ('Pad<mode = "edge">(a, spatial)', "", False),
        ("Pad(a, batch)", "", False),
        ("Pad(a, crop)", "", False),
    ],
)
def test_a_convolution_takes_in_the_zeros_that_are_padded_before_it(rng, pad, conv, is_folded):
    model = text_model(
        f"(float[N,4,9,8] x) => (float[] y) {{ a = Conv(x, w) p = {pad} y = Conv{conv}(p, w) }}",
        w=normal(rng, 4, 4, 3, 3),
        spatial=[0, 0, 1, 4, 0, 0, 2, 0],
        batch=[1, 0, 1, 1, 0, 0, 1, 1],
        crop=[0, 0, -1, 1, 0, 0, 1, 1],
        listed=[1, 0, 2, 3],
        axes=[-1, 2],
        one=np.float32(1),
    )
    assert ("Pad" not in compiled_opcodes(model)) == is_folded
    check(model, [normal(rng, 2, 4, 9, 8)], atol=1e-4)


def test_a_pointwise_convolution_takes_in_the_gate_before_it(rng):
    cases = []
    for n_images, n_gates, n_in, n_out in [
        (1, 1, 5, 70),
        (3, 3, 40, 3),
        (1, 2, 17, 24),
        (2, 1, 600, 16),
    ]:
        model = text_model(
            f"""(float[N,{n_in},H,W] x, float[M,{n_in},1,1] gate) => (float[] y) {{
                active = Conv(x, square) gated = Mul(gate, active) z = Conv(gated, w, b) y = Relu(z)
            }}""",
            square=normal(rng, n_in, n_in, 1, 1) / n_in,
            w=normal(rng, n_out, n_in, 1, 1),
            b=normal(rng, n_out),
        )
        assert "Mul" not in compiled_opcodes(model)
        cases.append(
            (model, [normal(rng, n_images, n_in, 19, 15), normal(rng, n_gates, n_in, 1, 1)])
        )
    check_everywhere(cases)


@pytest.mark.parametrize("output_shape", [[9, 8], [10, 7], [8, 5], [1, 4, 9, 8]])
def test_conv_transpose_pads_to_its_output_shape(rng, output_shape):
    inputs = [normal(rng, 1, 2, 3, 3), normal(rng, 2, 4, 3, 3)]
    attrs = {"strides": [3, 2]}
    model, feeds = node_model("ConvTranspose", inputs, output_shape=output_shape, **attrs)
    expected = node_model("ConvTranspose", inputs, output_shape=output_shape[-2:], **attrs)
    assert_same(run_tenon(model, feeds), run_onnxruntime(*expected))


@pytest.mark.parametrize("groups", [1, 4])
def test_windows_that_lie_wholly_in_the_padding_give_the_bias(rng, groups):
    inputs = [normal(rng, 1, 4, 2, 1), normal(rng, 4, 4 // groups, 2, 2), normal(rng, 4)]
    check(*node_model("Conv", inputs, group=groups, pads=[4, 7, 3, 6]), oracle=run_reference)


@pytest.mark.parametrize("constants", [(), (1, 2)])
@pytest.mark.parametrize(
    ("opcode", "x", "w", "attrs", "y"),
    [
        ("Conv", (0, 2, 5), (3, 2, 3), {}, (0, 3, 3)),
        ("Conv", (1, 0, 5), (3, 0, 3), {"pads": [1, 1]}, (1, 3, 5)),
        ("Conv", (1, 2, 0, 4), (3, 2, 1, 1), {"pads": [1, 0, 1, 0]}, (1, 3, 2, 4)),
        ("Conv", (1, 3, 2, 0), (3, 1, 1, 1), {"pads": [0, 1, 0, 1], "group": 3}, (1, 3, 2, 2)),
        ("ConvTranspose", (1, 0, 5), (0, 3, 3), {}, (1, 3, 7)),
        ("ConvTranspose", (1, 2, 0), (2, 3, 3), {}, (1, 3, 2)),
    ],
)
def test_convolution_of_nothing_is_the_bias(opcode, x, w, attrs, y, constants):
    bias = np.array([1, 2, 3], np.float32)
    inputs = [np.ones(x, np.float32), np.ones(w, np.float32), bias]
    expected = np.broadcast_to(bias.reshape(3, *[1] * (len(y) - 2)), y)
    assert_same(run_tenon(*node_model(opcode, inputs, constants=constants, **attrs)), [expected])


def test_conv_runs_when_no_rank_is_known_on_load(rng):
    model = text_model("(float[] x, float[] w) => (float[] y) { y = Conv(x, w) }")
    check(model, [normal(rng, 1, 2, 5, 5), normal(rng, 3, 2, 2, 2)])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("opcode", "shapes", "attrs", "message"),
    [
        ("MatMul", [(2, 3), (4, 5)], {}, "3 columns meet 4 rows"),
        ("MatMul", [(2, 2, 3), (5, 3, 4)], {}, r"\[2,2,3\].*\[5,3,4\] do not broadcast"),
        ("MatMul", [(), (3,)], {}, "needs an axis"),
        ("Gemm", [(2, 3), (3, 5)], {"transB": 1}, "3 columns meet 5 rows"),
        ("Gemm", [(1, 2, 3), (3, 5)], {}, "must have rank 2"),
        ("Gemm", [(2, 3), (3, 5), (4,)], {}, r"\[4\]"),
        ("Conv", [(1, 4, 5), (2, 3, 1)], {}, "has 4 channels.*take 3"),
        ("Conv", [(1, 4, 5), (3, 2, 1)], {"group": 2}, "group 2 must divide"),
        ("Conv", [(1, 4, 5), (3, 4, 1)], {"group": 0}, "group 0 must divide"),
        ("Conv", [(1, 4, 5), (3, 4, 1, 1)], {}, "one rank"),
        ("Conv", [(1, 4, 5), (3, 4, 1), (2,)], {}, r"bias.*\[3\].*\[2\]"),
        ("Conv", [(1, 4, 5), (3, 4, 6)], {}, "window of 6"),
        ("Conv", [(1, 4, 5), (3, 4, 1)], {"strides": [0]}, r"strides\[0\] is 0"),
        ("ConvTranspose", [(1, 4, 5), (3, 4, 1)], {}, "has 4 channels.*take 3"),
        ("ConvTranspose", [(1, 4, 2), (4, 1, 1)], {"pads": [2, 2]}, "pads of 2 and 2"),
        ("ConvTranspose", [(1, 4, 2), (4, 1, 1)], {"output_padding": [-1]}, "is -1"),
        ("ConvTranspose", [(1, 4, 2), (4, 1, 1)], {"output_shape": [2, 2]}, "has 2 values"),
    ],
)
def test_a_bad_node_is_an_error_that_shows_the_values(opcode, shapes, attrs, message, dynamic):
    inputs = [np.ones(shape, np.float32) for shape in shapes]
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, dynamic=dynamic, **attrs))
