"""OpenVINO's layers that index, rearrange, pool and normalise."""

import numpy as np
import pytest
from harness import TenonError, assert_same, compiled_opcodes, run_tenon, text_model
from openvino_layers import tenon_layer
from openvino_tensor_cases import (
    DRAWERS,
    F32,
    I32,
    I64,
    Case,
    binary_net,
    check_cases,
    draw,
    side_by_side,
)

IMAGE = np.arange(96, dtype=F32).reshape(1, 4, 4, 6) % 7
ROW = F32([1, 2, 3, 4])
INSIDE = {"eps": 1e-3, "normalize_variance": 1, "eps_mode": "inside_sqrt"}
LRN = {"alpha": 0.5, "beta": 0.75, "bias": 1.0, "size": 3}
PATCHES = {"sizes": [2, 2], "strides": [1, 1], "rates": [1, 1], "auto_pad": "same_upper"}
BY_SIZES = {"shape_calculation_mode": "sizes"}
BY_SCALES = {"shape_calculation_mode": "scales"}
TOP = {"axis": -1, "mode": "max", "sort": "value"}


@pytest.mark.parametrize("name", DRAWERS)
def test_random_layers_match_their_oracle(name, rng):
    check_cases(draw(name, rng, 24 if name == "interpolate" else 8))


def by_hand(kind, opset, inputs, *expected, **attrs):
    expected = [np.asarray(y) for y in expected]
    return Case(kind, opset, inputs, attrs, n_outputs=len(expected), expected=expected, atol=1e-6)


def test_corners_match_arithmetic_on_paper():
    least, big, lowest = np.iinfo(I64).min, 2**60 + 1, np.finfo(F32).min
    line, ceil = -ROW[:3].reshape(1, 1, 3), {"kernel": [2], "strides": [2], "rounding_type": "ceil"}
    ceil |= {"pads_begin": [1], "pads_end": [1]}
    f16, text = np.float16, np.array(["a", "bc"], object)
    check_cases(
        [
            by_hand("Gather", 8, [ROW, [least, -5, -4, 4, big], 0], F32([0, 0, 1, 0, 0])),
            by_hand("Gather", 8, [text, np.uint8([1, 2]), 0], np.array(["bc", ""], object)),
            by_hand("Gather", 8, [F32([]), [0], 0], F32([0])),
            by_hand("Divide", 8, [[least, -7, big], [-1, 2, -2]], [least, -4, -(2**59) - 1]),
            by_hand("Divide", 8, [np.full(600, -1), 3], np.full(600, -1)),
            by_hand("FloorMod", 8, [f16([5.5, -5.5]), f16([-2, 2])], f16([-0.5, 0.5])),
            by_hand("MaxPool", 8, [line], F32([[[-1, -2, lowest]]]), [[[0, 1, 0]]], **ceil),
            by_hand("MaxPool", 8, [I32(line)], I32([[[-1, -2, -(2**31)]]]), **ceil),
            by_hand("AdaptiveMaxPool", 8, [f16([[[1, 3, 3]]]), [2]], f16([[[3, 3]]]), [[[1, 1]]]),
            by_hand("AdaptiveAvgPool", 8, [[[[1.0, 2, 4]]], [2]], [[[1.5, 3]]]),
            by_hand("Bucketize", 8, [[big - 1, big, big + 1], [big]], [0, 0, 1]),
            by_hand("Bucketize", 8, [ROW, F32([])], [0, 0, 0, 0]),
            by_hand("Roll", 8, [ROW, [least, big], [0, -1]], F32([4, 1, 2, 3])),
            by_hand("ScatterUpdate", 8, [ROW, [-1, 3], F32([7, 8]), 0], F32([1, 2, 3, 8])),
            by_hand(
                "ScatterElementsUpdate",
                12,
                [np.int8([100]), np.zeros(300, I64), np.full(300, 100, np.int8), 0],
                np.int8([100]),
                reduction="mean",
            ),
            by_hand("Pad", 12, [ROW[:2], [5], [-1]], F32([1, 1, 2, 2, 1, 1]), pad_mode="symmetric"),
            by_hand("Pad", 12, [ROW, [-5], [3]], F32([4, 4]), pad_mode="edge"),
            by_hand("StridedSlice", 8, [ROW, [least], [big], [big]], F32([1])),
            by_hand("Round", 8, [[3, -3]], [3, -3], mode="half_away_from_zero"),
            by_hand(
                "MVN",
                2,
                [F32([[1, 2], [5, 4]])],
                F32([[-2, -1], [2, 1]]),
                eps=1.0,
                normalize_variance=0,
                reduction_axes=[0],
            ),
        ]
    )


def test_a_narrowed_filter_that_meets_no_pixel_gives_zero():
    attrs = {"mode": "linear", "antialias": True, "coordinate_transformation_mode": "asymmetric"}
    case = Case("Interpolate", 11, [IMAGE + 1, [2, 24], [2, 3]], attrs | BY_SIZES, folds=True)
    check_cases([case])
    assert not case.expected[0][..., 1::4].any()


def test_top_k_without_an_order_still_gives_the_best():
    values, indices = tenon_layer("TopK", 11, [ROW, 2], n_outputs=2, **TOP | {"sort": "none"})
    assert sorted(zip(indices, values, strict=True)) == [(2, 3), (3, 4)]


def test_an_empty_batch_stays_empty():
    cases = [
        Case("Divide", 1, [I32(IMAGE), I32(2)]),
        Case("FloorMod", 1, [IMAGE, F32(2)]),
        Case("Gather", 8, [IMAGE, [9], 1]),
        Case("StridedSlice", 1, [IMAGE, [0, 1], [1, 2]], {"shrink_axis_mask": [0, 1]}),
        Case("MaxPool", 8, [IMAGE], {"kernel": [1, 1], "pads_end": [1, 1], "axis": 1}, 2),
        Case("MVN", 6, [IMAGE, [2, 3]], INSIDE),
        Case("NormalizeL2", 1, [IMAGE, [1]], {"eps": 1.0, "eps_mode": "max"}),
        Case("GRN", 1, [IMAGE], {"bias": 1.0}),
        Case("LRN", 1, [IMAGE, [2, 3]], LRN, fixed=(1,)),
        Case("Pad", 12, [IMAGE, [0, 1, -1, 0], [0, 0, 2, 0]], {"pad_mode": "symmetric"}),
        Case("Interpolate", 11, [IMAGE, F32([1.1]), [3]], {"mode": "cubic", **BY_SCALES}),
        Case("TopK", 11, [IMAGE, 2], TOP | {"sort": "index"}, 2),
        Case("Bucketize", 3, [IMAGE, ROW]),
        Case("OneHot", 1, [I32(IMAGE), 3, F32(1), F32(0)], {"axis": -1}),
        Case("AdaptiveAvgPool", 8, [IMAGE, [3, 4]]),
        Case("AdaptiveMaxPool", 8, [IMAGE, [3, 4]], n_outputs=2),
        Case("DepthToSpace", 1, [IMAGE], {"mode": "depth_first", "block_size": 2}),
        Case("SpaceToDepth", 1, [IMAGE], {"mode": "depth_first", "block_size": 2}),
        Case("ShuffleChannels", 1, [IMAGE], {"group": 2}),
        Case("Roll", 7, [IMAGE, 1, [0, 1]]),
        Case("ExtractImagePatches", 3, [IMAGE], PATCHES),
        Case("Round", 5, [IMAGE], {"mode": "half_away_from_zero"}),
        Case("Quantize", 1, [IMAGE, F32(2), I32(1)]),
        Case("BinaryConvolution", 1, [IMAGE, IMAGE], {"pad_value": 1.0}),
    ]
    for case in cases:
        case.expected = [y[:0] for y in run_tenon(*case.model())]
        case.inputs[0] = case.inputs[0][:0]
    check_cases(cases)


def test_no_indices_change_and_pick_nothing():
    none, mean = np.zeros(0, I64), {"reduction": "mean", "use_init_val": 0}
    check_cases(
        [
            by_hand("Gather", 12, [ROW, none, 0], F32([])),
            by_hand("ScatterUpdate", 12, [ROW, none, F32([]), 0], ROW),
            by_hand("ScatterElementsUpdate", 12, [ROW, none, F32([]), 0], ROW, **mean),
            by_hand("Roll", 12, [ROW, none, none], ROW),
            by_hand("StridedSlice", 12, [ROW, none, none], ROW),
            by_hand("TopK", 12, [ROW, 0], F32([]), I32([]), **TOP),
        ]
    )


@pytest.mark.parametrize(
    ("kind", "opset", "inputs", "attrs", "words"),
    [
        ("Gather", 8, [ROW, [0], 1], {}, "axis 1 is out of range"),
        ("Gather", 8, [ROW, [0], [0, 0]], {}, "must have one element"),
        ("Gather", 8, [IMAGE, [[0]], 0], {"batch_dims": 1}, "batch_dims 1 does not fit axis 0"),
        ("Gather", 8, [IMAGE, [[0], [0]], 1], {"batch_dims": 1}, "differ on batch axis 0"),
        ("ScatterUpdate", 3, [ROW, [4], F32([0]), 0], {}, "index 4 is out of range"),
        ("ScatterUpdate", 3, [ROW, [0], ROW, 0], {}, r"updates .* must have shape \[1\]"),
        ("ScatterElementsUpdate", 12, [ROW, [-5], F32([0]), 0], {}, "index -5 is out of range"),
        ("ScatterElementsUpdate", 12, [ROW, [0], ROW, 0], {}, "updates .* must have shape"),
        ("ScatterElementsUpdate", 12, [ROW > 0, [0], [True], 0], {"reduction": "mean"}, "no mean"),
        ("StridedSlice", 1, [ROW, [0], [1], [0]], {}, "is 0"),
        ("StridedSlice", 1, [ROW, [0], [1, 1]], {}, r"end .* must have shape \[1\]"),
        ("StridedSlice", 1, [ROW, [0, 0], [1, 1]], {}, "cannot index 2 axes"),
        ("StridedSlice", 1, [ROW, [4], [0]], {"shrink_axis_mask": [1]}, "cannot squeeze axis 0"),
        ("StridedSlice", 1, [ROW, [-5], [0]], {"shrink_axis_mask": [1]}, "cannot squeeze axis 0"),
        ("StridedSlice", 1, [ROW, [0, 0], [0, 0]], {"ellipsis_mask": [1, 1]}, "both an ellipsis"),
        ("Divide", 1, [[1, 2], [1, 0]], {}, "division by zero at element 1"),
        ("Divide", 1, [ROW, F32([1])], {"auto_broadcast": "none"}, "without auto_broadcast"),
        ("FloorMod", 1, [[1], [0]], {}, "division by zero"),
        ("MaxPool", 8, [IMAGE], {"kernel": [5, 5]}, "does not fit"),
        ("MaxPool", 8, [IMAGE], {"kernel": [1, 1], "pads_end": [1]}, "pads_end has 1 values"),
        ("MaxPool", 8, [IMAGE], {"kernel": [1, 1], "strides": [0, 1]}, r"strides\[0\] is 0"),
        ("MVN", 6, [IMAGE, [4]], INSIDE, "axis 4 is out of range"),
        ("GRN", 1, [ROW], {"bias": 1.0}, "axis 1 is out of range"),
        ("LRN", 1, [IMAGE, [1]], LRN | {"size": 0}, "size must be positive"),
        ("Pad", 12, [IMAGE, [0] * 5, [0] * 3], {"pad_mode": "edge"}, r"must have shape \[4\]"),
        ("Pad", 12, [ROW, [-3], [-3]], {"pad_mode": "reflect"}, "cannot pad axis 0"),
        ("Interpolate", 11, [ROW, [-1]], {"mode": "cubic", **BY_SIZES}, "cannot resize axis 0"),
        ("Interpolate", 11, [ROW, F32([2])], {"mode": "cubic", **BY_SIZES}, "must be integers"),
        ("Interpolate", 11, [ROW, F32([np.nan])], {"mode": "cubic", **BY_SCALES}, "cannot scale"),
        ("Interpolate", 11, [ROW, [2], [1]], {"mode": "cubic", **BY_SIZES}, "axis 1 is out of"),
        ("Interpolate", 1, [ROW, [2]], {"mode": "area", "axes": [0]}, "mode area"),
        ("TopK", 11, [ROW, 5], TOP, "k 5 is out of range"),
        ("Bucketize", 3, [ROW, IMAGE], {}, "must have rank 1"),
        ("OneHot", 1, [[0], -1, 1, 0], {"axis": 0}, "depth cannot be -1"),
        ("OneHot", 1, [[0], 1, [1, 1], 0], {"axis": 0}, "on_value .* must have one element"),
        ("Eye", 9, [-2, 1, 0], {"output_type": "f32"}, "cannot be negative"),
        ("Eye", 9, [1, 1, 0], {"output_type": "u1"}, "'output_type' is 'u1'"),
        ("AdaptiveAvgPool", 8, [IMAGE, [1]], {}, r"must have shape \[2\]"),
        ("AdaptiveAvgPool", 8, [IMAGE, [1, -1]], {}, "from a size of 6 to -1"),
        ("AdaptiveMaxPool", 8, [IMAGE[..., :0], [1, 1]], {}, "from a size of 0 to 1"),
        ("AvgPoolBackprop", 1, [IMAGE, [1, 4, 4, 6]], {"kernel": [2, 1]}, "gives 3 positions"),
        ("AvgPoolBackprop", 1, [IMAGE, [1, 5, 4, 6]], {"kernel": [1, 1]}, r"shape\[1\] is 5"),
        ("DepthToSpace", 1, [IMAGE[0]], {"mode": "depth_first", "block_size": 3}, "multiple of 3"),
        ("SpaceToDepth", 1, [ROW], {"mode": "depth_first"}, "needs batch, channel and spatial"),
        ("ShuffleChannels", 1, [IMAGE], {"group": 3}, "group 3 must divide axis 1"),
        ("Roll", 7, [ROW, [1, 1], [0]], {}, "one for each axis"),
        ("Roll", 7, [ROW, 1, 1], {}, "axis 1 is out of range"),
        ("ExtractImagePatches", 3, [IMAGE], PATCHES | {"rates": [0, 1]}, "is 0, but must be"),
        ("Quantize", 1, [IMAGE, ROW, I32(ROW)], {"axes": [3]}, r"scale .* must have shape \[6\]"),
        ("BinaryConvolution", 1, [IMAGE, IMAGE], {"pad_value": np.nan}, "pad_value is nan"),
        ("DeformableConvolution", 8, [IMAGE, IMAGE, IMAGE], {}, "offset .* must have shape"),
    ],
)
def test_bad_layers_are_refused_by_name(kind, opset, inputs, attrs, words):
    for runtime in (False, True):
        with pytest.raises(TenonError, match=words) as caught:
            run_tenon(*Case(kind, opset, inputs, attrs).model(runtime))
        assert f"openvino::{kind}" in str(caught.value)


def test_lrn_says_that_its_axes_must_be_constant():
    with pytest.raises(TenonError, match=r"the axes \(input 1\) must be a constant"):
        tenon_layer("LRN", 1, [IMAGE, [1]], **LRN)


def test_common_layers_become_what_an_export_would_hold():
    ceil = {"kernel": [3, 3], "strides": [2, 2], "rounding_type": "ceil"}
    corners = {"mode": "linear_onnx", "coordinate_transformation_mode": "align_corners"}
    simple = {"mode": "nearest", "nearest_mode": "simple", **BY_SCALES}
    masks = {"begin_mask": [1, 0], "end_mask": [1, 1]}
    forms = [
        ("Gather", Case("Gather", 8, [IMAGE, -1, 1])),
        ("Slice", Case("StridedSlice", 1, [IMAGE, [0, 1], [0, 0], [1, 1]], masks)),
        ("Div", Case("Divide", 1, [IMAGE, F32(3)])),
        ("MaxPool", Case("MaxPool", 8, [IMAGE], ceil)),
        ("LayerNormalization", Case("MVN", 6, [IMAGE, [3]], INSIDE)),
        ("LRN", Case("LRN", 1, [IMAGE, [1]], LRN)),
        ("Pad", Case("Pad", 12, [IMAGE, [0, 0, 1, 1], [0, 0, 1, 1]], {"pad_mode": "reflect"})),
        ("Resize", Case("Interpolate", 11, [IMAGE, [5, 9], [2, 3]], corners | BY_SIZES)),
        ("Resize", Case("Interpolate", 11, [IMAGE, F32([1, 1, 2, 2])], simple)),
        ("TopK", Case("TopK", 11, [IMAGE, 2], TOP | {"index_element_type": "i64"}, 2)),
        ("ScatterElements", Case("ScatterElementsUpdate", 12, [ROW, [0], F32([1]), 0])),
        ("OneHot", Case("OneHot", 16, [[0], 3, 1, 0], {"axis": 0})),
        ("ReduceMean", Case("AdaptiveAvgPool", 8, [IMAGE, [1, 1]])),
        ("AveragePool", Case("AdaptiveAvgPool", 8, [IMAGE, [2, 2]])),
        ("DepthToSpace", Case("DepthToSpace", 1, [IMAGE], {"mode": "depth_first"})),
        ("Round", Case("Round", 5, [IMAGE])),
        ("QuantizeLinear", Case("Quantize", 1, [IMAGE, F32(2), np.int8(1)])),
    ]
    unmoved = [f"--set=disable={kind}_pool_channels_last" for kind in ("max", "average")]
    for opcode, case in forms:
        assert compiled_opcodes(case.model()[0], *unmoved) == [opcode], case


def layers(text, opset=12, **constants):
    return text_model(text.replace("ov.", "openvino."), domains={"openvino": opset}, **constants)


def test_mvn_takes_in_the_scale_and_bias_after_it():
    model = layers(
        """(float[N,L,4] x) => (y) {
            n = ov.MVN<eps=1e-5, normalize_variance=1, eps_mode="inside_sqrt">(x, axes)
            m = Mul(n, row)  y = Add(m, row) }""",
        axes=[2],
        row=ROW.reshape(1, 1, 4),
    )
    assert compiled_opcodes(model) == ["LayerNormalization"]


MVN = 'ov.MVN<eps=1e-3, normalize_variance=1, eps_mode="inside_sqrt">'
AMONG_CONVOLUTIONS = [
    f"b = {MVN}(a, pixels)",
    f"b = {MVN}(a, one)",
    f"b = {MVN}(a, all)",
    f"g = Reshape(a, groups)  n = {MVN}(g, two)  s = Shape(a)  b = Reshape(n, s)",
    'b = ov.NormalizeL2<eps=0.1, eps_mode="add">(a, one)',
    "b = ov.GRN<bias=0.1>(a)",
    "b = ov.LRN<alpha=0.5, beta=0.75, bias=1.0, size=3>(a, one)",
    "b = ov.LRN<alpha=0.5, beta=0.75, bias=1.0, size=3>(a, pixels)",
    'b, i = ov.MaxPool<kernel=[2, 2], strides=[2, 2], pads_end=[1, 1], rounding_type="ceil">(a)',
    'b = ov.Pad<pad_mode="symmetric">(a, pads, pads)',
    'b = ov.Interpolate<mode="cubic", shape_calculation_mode="scales">(a, scales, pixels)',
    'b = ov.Interpolate<mode="linear", shape_calculation_mode="sizes">(a, sizes, pixels)',
    "b = ov.StridedSlice<begin_mask=[1, 1], end_mask=[1, 1, 1, 1]>(a, pads, pads)",
    "b = ov.AdaptiveAvgPool(a, sizes)",
    "b, i = ov.AdaptiveMaxPool(a, sizes)",
    "b = ov.ShuffleChannels<group=2>(a)",
    "b = ov.Roll(a, sizes, pixels)",
    'b = ov.Round<mode="half_away_from_zero">(a)',
    "b = ov.FloorMod(a, half)",
    "i = ov.Bucketize(a, scales)  b = Cast<to=1>(i)",
    """d = ov.DepthToSpace<block_size=2, mode="depth_first">(a)
       b = ov.SpaceToDepth<block_size=2, mode="blocks_first">(d)""",
    """d = ov.DepthToSpace<block_size=2, mode="blocks_first">(a)
       b = ov.SpaceToDepth<block_size=2, mode="depth_first">(d)""",
    """s = Slice(a, zero, two, one)
       b = ov.ExtractImagePatches<sizes=[2,2], strides=[1,1], rates=[1,1], auto_pad="valid">(s)""",
]


@pytest.mark.parametrize("dims", ["2,8,6,4", "N,8,H,W"])
def test_layers_among_convolutions_stay_channels_last(dims, rng):
    constants = {"zero": [0], "one": [1], "two": [2], "pixels": [2, 3], "all": [1, 2, 3]}
    constants |= {"groups": [0, 2, -1], "pads": [0, 0, 1, 2], "sizes": [5, 3], "half": F32(2.5)}
    constants |= {"scales": F32([1.1, 1.3]), "w": F32(rng.integers(-2, 3, (8, 8, 1, 1)))}
    models = [
        layers(
            f"(float[{dims}] x) => (y) {{ a = Conv(x, w)  {body}  y = Conv(b, w) }}", **constants
        )
        for body in AMONG_CONVOLUTIONS
    ]
    for body, model in zip(AMONG_CONVOLUTIONS, models, strict=True):
        assert compiled_opcodes(model).count("Transpose") == 2, body
    whole, feeds = side_by_side(models), [F32(rng.integers(-9, 9, (2, 8, 6, 4)) / 4)] * len(models)
    assert_same(
        run_tenon(whole, feeds), run_tenon(whole, feeds, "--set", "rewrites=off"), atol=1e-4
    )


def test_a_quantised_table_gives_zeros_for_an_index_out_of_range():
    model = layers(
        "(int64[3] i) => (y) { t = DequantizeLinear(codes, scale)  y = ov.Gather(t, i, axis) }",
        codes=np.int8([[1, 2], [3, 4]]),
        scale=F32(0.5),
        axis=0,
    )
    assert_same(run_tenon(model, [I64([-1, 2, 0])]), [F32([[1.5, 2], [0, 0], [0.5, 1]])])


def test_the_weights_of_a_binary_convolution_are_read_from_the_low_bit_up(rng):
    (case,) = draw("binary_convolution", rng, 1)
    assert_same(binary_net(*case.inputs, case.attrs).run_tenon(case.inputs[:1]), case.expected)


def test_a_binary_convolution_takes_any_channels_and_pad():
    x, w = F32([[[[1, 0]], [[-1, 1]], [[1, 1]]]]), np.uint8([[[[1, 0]], [[1, 1]], [[0, 1]]]])
    attrs = {"pads_begin": [0, 1], "pads_end": [0, 0], "pad_value": 0.5}
    check_cases([by_hand("BinaryConvolution", 1, [x, w], F32([[[[-0.5, 2]]]]), **attrs)])
