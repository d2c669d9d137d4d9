"""Resize, the operators that sample images, and NonMaxSuppression."""

import numpy as np
import pytest
from arrays import normal
from harness import (
    ISAS,
    TenonError,
    assert_same,
    check,
    node_model,
    run_onnxruntime,
    run_reference,
    run_tenon,
)

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]


def f32(values):
    return np.array(values, np.float32)


def resize(x, scales=None, sizes=None, roi=None, **attrs):
    scales = None if scales is None else f32(scales)
    return node_model("Resize", [x, roi, scales, sizes], **attrs)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_nearest_picks_the_pixels_of_onnxruntime(rng, transform, rounding):
    attrs = dict(coordinate_transformation_mode=transform, nearest_mode=rounding)
    x = normal(rng, 10, 6, 20, 9)
    check(*resize(x, sizes=[15, 14, 8, 1], **attrs))
    scales = [0.6, 2, 0.7, 3]
    actual = run_tenon(*resize(x, scales, **attrs))
    # The lengths come out whole, so the symmetric form shifts by nothing. ONNX Runtime's rounding
    # shifts it all the same, and takes 1.5 / 0.6 - 0.5 for less than 2.
    attrs["coordinate_transformation_mode"] = transform.removesuffix("_symmetric")
    assert_same(actual, run_onnxruntime(*resize(x, scales, **attrs)))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
@pytest.mark.parametrize("option", ["antialias", "exclude_outside", None])
def test_blending_agrees_with_the_reference(rng, transform, mode, option):
    attrs = dict(coordinate_transformation_mode=transform, mode=mode)
    attrs |= {option: 1} if option else {}
    x = normal(rng, 2, 11, 5, 19)
    check(*resize(x, scales=[1, 0.3, 1.7, 1], constants=[2], **attrs), oracle=run_reference)
    check(*resize(x.astype(np.float64), sizes=[3, 11, 2, 7], **attrs), oracle=run_reference)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_crop_extrapolates_outside_the_image(rng, mode):
    attrs = dict(coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=7.0)
    roi = f32([0, 0, -0.3, 0.9, 1, 1, 0.8, 0.15])
    model = resize(normal(rng, 1, 2, 6, 7), sizes=[1, 2, 5, 7], roi=roi, mode=mode, **attrs)
    check(*model, oracle=run_reference)


@pytest.mark.parametrize("policy", ["stretch", "not_larger", "not_smaller"])
def test_listed_axes_can_keep_their_aspect_ratio(rng, policy):
    attrs = dict(axes=[3, 2], keep_aspect_ratio_policy=policy, mode="linear")
    check(*resize(normal(rng, 2, 3, 5, 8), sizes=[11, 4], constants=[3], dynamic=True, **attrs))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("opcode", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_old_forms_agree_with_onnxruntime(rng, opcode, opset, mode):
    x, scales = normal(rng, 1, 2, 5, 7), [1.0, 1.0, 2.5, 0.6 if opset == 10 else 1.5]
    if opset == 7:
        check(*node_model(opcode, [x], opset=opset, mode=mode, scales=scales))
    else:
        check(*node_model(opcode, [x, f32(scales)], opset=opset, mode=mode))


def test_the_first_upsample_has_two_scales(rng):
    x = normal(rng, 1, 2, 3, 4)
    model = node_model("Upsample", [x], opset=1, height_scale=2.0, width_scale=3.0)
    assert_same(run_tenon(*model), [x.repeat(2, 2).repeat(3, 3)])


def test_tensorflows_nearest_transform_agrees_with_onnxruntime(rng):
    attrs = dict(coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor")
    check(*resize(normal(rng, 2, 5, 7), [], [2, 8, 3], f32([]), opset=11, **attrs))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, np.int64, np.complex128, str])
def test_nearest_moves_any_type(rng, dtype):
    x = rng.integers(0, 3, (2, 3)).astype(dtype)
    x = x.astype(object) if dtype is str else x
    assert_same(run_tenon(*resize(x, scales=[2, 3])), [x.repeat(2, 0).repeat(3, 1)])


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32])
def test_blended_integers_round_and_saturate(rng, dtype):
    x = rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max, 5], (5, 6)).astype(dtype)
    check(*resize(x, scales=[2, 2], mode="cubic"), oracle=run_reference)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("opcode", ["Resize", "GridSample"])
def test_complex_numbers_blend_part_by_part(rng, opcode, dtype):
    rest = [None, f32([1, 1, 2, 1.5])] if opcode == "Resize" else [normal(rng, 1, 3, 3, 2)]
    parts = normal(rng, 2, 1, 2, 4, 4)
    real, imag = (run_reference(*node_model(opcode, [p, *rest], mode="linear"))[0] for p in parts)
    model = node_model(opcode, [(parts[0] + 1j * parts[1]).astype(dtype), *rest], mode="linear")
    (y,) = run_tenon(*model)
    assert y.dtype == dtype
    np.testing.assert_allclose(y, real + 1j * imag, atol=1e-5)


def test_a_large_resize_is_shared_among_threads(rng):
    # ONNX Runtime's float32 positions are exact only for scales that are powers of two.
    check(*resize(normal(rng, 1, 3, 97, 131), [1, 1, 2, 4], mode="linear"), "--threads", 3)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("mode", "spatial"),
    [("nearest", (5, 7)), ("linear", (5, 7)), ("linear", (3, 4, 5)), ("cubic", (5, 7))],
)
def test_grid_sample_agrees_with_its_oracle(rng, mode, spatial, padding, align_corners):
    n = len(spatial)
    inputs = [normal(rng, 2, 3, *spatial), 1.5 * normal(rng, 2, *[4] * (n - 1), 9, n)]
    attrs = dict(mode=mode, padding_mode=padding, align_corners=align_corners)
    check(*node_model("GridSample", inputs, **attrs), atol=1e-4)


def test_a_grid_of_many_points_takes_the_old_mode_names(rng):
    inputs = [normal(rng, 2, 2, 9, 9), normal(rng, 2, 23, 19, 2)]
    check(*node_model("GridSample", inputs, opset=16, mode="bicubic"), "--threads", 3, atol=1e-4)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_coordinates_that_are_not_finite_lie_outside(mode):
    grid = f32([np.nan, np.inf, -np.inf, 1e30]).reshape(1, 4, 1)
    model = node_model("GridSample", [f32([[[1, 2]]]), grid], mode=mode)
    assert_same(run_tenon(*model), [np.zeros((1, 1, 4), np.float32)])


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("size", [[2, 3, 4, 5], [2, 1, 3, 4, 2]])
def test_affine_grid_agrees_with_onnxruntime(rng, size, align_corners):
    theta = normal(rng, 2, len(size) - 2, len(size) - 1)
    check(*node_model("AffineGrid", [theta, size], align_corners=align_corners))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("group", "offset_group", "n_inputs"), [(1, 1, 3), (2, 1, 4), (2, 3, 5)])
def test_deform_conv_agrees_with_onnxruntime(rng, group, offset_group, n_inputs, dtype):
    shapes = [(2, 6, 7, 8), (4, 6 // group, 3, 2), (2, offset_group * 12, 4, 7), (4,)]
    shapes.append((2, offset_group * 6, 4, 7))
    inputs = [normal(rng, *shape).astype(dtype) for shape in shapes[:n_inputs]]
    attrs = dict(strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 1], opset=22, dynamic=True)
    model = node_model("DeformConv", inputs, group=group, offset_group=offset_group, **attrs)
    check(*model)


def test_deform_conv_without_offsets_is_conv_in_three_dimensions(rng):
    x, w = normal(rng, 1, 2, 4, 5, 3), normal(rng, 3, 2, 2, 3, 2)
    model = node_model("DeformConv", [x, w, np.zeros((1, 36, 3, 3, 2), np.float32)])
    assert_same(run_tenon(*model), run_reference(*node_model("Conv", [x, w])))


@pytest.mark.parametrize("isa", ISAS)
def test_deform_conv_of_many_channels_and_points_agrees_with_onnxruntime(rng, isa):
    inputs = [normal(rng, *shape) for shape in [(2, 150, 9, 11), (6, 50, 3, 3), (2, 36, 7, 9)]]
    model = node_model("DeformConv", inputs, opset=22, constants=[1], group=3, offset_group=2)
    check(*model, isa=isa, atol=1e-4)


def regions(rng, n):
    """Boxes around a 12x16 image at half scale, some reaching out of it."""
    corners = rng.uniform(-6, 28, (n, 2))
    return f32(np.hstack([corners, corners + rng.uniform(0, 20, (n, 2))]))


@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("sampling_ratio", [0, 1, 3])
@pytest.mark.parametrize("n_channels", [3, 11])
def test_roi_align_agrees_with_onnxruntime(rng, opset, mode, sampling_ratio, n_channels):
    inputs = [normal(rng, 2, n_channels, 12, 16), regions(rng, 20), rng.integers(0, 2, 20)]
    attrs = dict(output_height=2, output_width=3, spatial_scale=0.5, sampling_ratio=sampling_ratio)
    check(*node_model("RoiAlign", inputs, opset=opset, mode=mode, **attrs))


def test_max_roi_pool_agrees_with_onnxruntime(rng):
    rois = f32(np.hstack([rng.integers(0, 2, (40, 1)), regions(rng, 40)]))
    inputs = [normal(rng, 2, 3, 12, 16), rois]
    check(*node_model("MaxRoiPool", inputs, pooled_shape=[3, 7], spatial_scale=0.5))


@pytest.mark.parametrize("center_point_box", [0, 1])
@pytest.mark.parametrize("limits", [(), (5,), (1000, 0.4), (20, 0.1, 0.5), (-1, 0.5), (9, 1, 2)])
def test_suppression_keeps_the_boxes_of_onnxruntime(rng, center_point_box, limits):
    boxes, scores = f32(rng.uniform(0, 10, (2, 150, 4))), f32(rng.integers(0, 20, (2, 3, 150)) / 20)
    limits = [np.array([x], np.float32 if i else np.int64) for i, x in enumerate(limits)]
    inputs = [boxes, scores, *limits]
    check(*node_model("NonMaxSuppression", inputs, center_point_box=center_point_box))


IMAGE = np.ones((1, 2, 3, 3), np.float32)
BOX = f32([[0, 0, 1, 1]])


@pytest.mark.parametrize(
    ("opcode", "inputs", "shape"),
    [
        ("Resize", [IMAGE[:0], None, f32([1, 1, 2, 2])], (0, 2, 6, 6)),
        ("Resize", [IMAGE, None, f32([1, 1, 0.1, 2])], (1, 2, 0, 6)),
        ("GridSample", [IMAGE[:, :, :0], np.zeros((1, 2, 2, 2), np.float32)], (1, 2, 2, 2)),
        ("RoiAlign", [IMAGE, BOX[:0], np.zeros(0, np.int64)], (0, 2, 1, 1)),
        ("RoiAlign", [IMAGE[:, :, :0], BOX, [0]], (1, 2, 1, 1)),
        ("DeformConv", [IMAGE[:0], IMAGE, np.zeros((0, 18, 1, 1), np.float32)], (0, 1, 1, 1)),
        ("NonMaxSuppression", [BOX[None, :0], np.zeros((1, 2, 0), np.float32), [3]], (0, 3)),
    ],
)
def test_empty_tensors_flow_through(opcode, inputs, shape):
    (y,) = run_tenon(*node_model(opcode, inputs, dynamic=True))
    assert y.shape == shape
    assert not y.any()


@pytest.mark.parametrize(
    ("opcode", "inputs", "attrs", "message"),
    [
        ("Resize", [IMAGE], {}, "neither"),
        ("Resize", [IMAGE, None, f32([1, 2])], {}, "scales has 2 values"),
        ("Resize", [IMAGE, None, f32([1, 1, -2, 1])], {}, "by -2"),
        ("Resize", [IMAGE, None, f32([1, 1, np.nan, 1])], {}, "by nan"),
        ("Resize", [IMAGE, None, f32([1, 1, 1e30, 1])], {}, r"by 1e\+30"),
        ("Resize", [IMAGE, None, None, [1, 2, -4, 3]], {}, "to -4"),
        ("Resize", [IMAGE[:0], None, None, [1, 2, 3, 3]], {}, r"\[0,2,3,3\] to 1"),
        ("Resize", [IMAGE, None, f32([2])], dict(axes=[4]), "axis 4"),
        ("Resize", [np.array(["a"], object), None, f32([2])], dict(mode="linear"), "strings"),
        ("GridSample", [IMAGE, IMAGE], {}, r"grid is float32\[1,2,3,3\]"),
        ("AffineGrid", [IMAGE[0], [2, 1, 4, 4]], {}, r"\[2,2,3\]"),
        ("DeformConv", [IMAGE, IMAGE, IMAGE], {}, r"\[1,18,1,1\]"),
        ("DeformConv", [IMAGE, IMAGE, IMAGE], dict(offset_group=3), "offset_group 3"),
        ("RoiAlign", [IMAGE, BOX, [1]], {}, "batch index 1"),
        ("RoiAlign", [IMAGE, BOX * 1e30, [0]], {}, r"1e\+30 samples"),
        ("RoiAlign", [IMAGE, BOX, [0]], dict(mode="max", sampling_ratio=10**5), r"1e\+10 samples,"),
        ("RoiAlign", [IMAGE, BOX, [0]], dict(output_width=0), "1x0"),
        ("MaxRoiPool", [IMAGE, f32([[-1, 0, 0, 1, 1]])], dict(pooled_shape=[1, 1]), "index -1"),
        ("NonMaxSuppression", [BOX[None], IMAGE[0]], {}, r"float32\[2,3,3\]"),
        ("NonMaxSuppression", [BOX[None], f32([[[1]]]), [1], f32([1.5])], {}, "is 1.5"),
    ],
)
def test_bad_nodes_show_their_values(opcode, inputs, attrs, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(*node_model(opcode, inputs, **attrs))
