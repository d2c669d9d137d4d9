"""The bundled graph transforms, against Pillow, NumPy and ONNX Runtime."""

import subprocess

import numpy as np
import onnx
import pytest
from harness import (
    BUILD,
    ISAS,
    ROOT,
    TenonError,
    assert_same,
    compiled_opcodes,
    run_onnxruntime,
    run_tenon,
    tenon,
    text_model,
)
from PIL import Image, ImageOps

# Of a grey level: the weights have 16 bits.
GRAIN = 0.02


def echo(input_type):
    return text_model(f"({input_type} x) => ({input_type} y) {{ y = Identity(x) }}")


def prepared(image, input_type, options="", *args, isa=None):
    model = echo(input_type)
    if "placement=" in options:
        model.graph.output.add()
        model.graph.output[1].CopyFrom(model.graph.output[0])
        args = (*args, "--set", "output=y", "--set", "output=where")
    outputs = run_tenon(model, [image], "--transform", f"image {options}", *args, isa=isa)
    return outputs if len(outputs) > 1 else outputs[0]


def pillow_resize(image, height, width):
    """In floats, which Pillow does not round between its passes."""
    planes = [Image.fromarray(plane) for plane in np.float32(image).transpose(2, 0, 1)]
    return np.dstack([plane.resize((width, height), Image.Resampling.BILINEAR) for plane in planes])


def noise(rng, *shape):
    return rng.integers(0, 256, shape, np.uint8)


def convolutions(rng):
    text = """(float[1,3,12,10] x) => (float[1,16,8,6] y) {
        a = Conv(x, u) b = Relu(a) y = Conv(b, v) }"""
    u, v = (rng.standard_normal((16, n, 3, 3), np.float32) / 9 for n in (3, 16))
    return text_model(text, opset=13, u=u, v=v)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("source", [(1, 1), (3, 70), (61, 47), (9, 13), (270, 481)])
def test_stretching_is_pillows_at_every_size(rng, source, isa):
    batch = noise(rng, 2, *source, 3)
    y = prepared(batch, "float[N,9,13,3]", isa=isa)
    np.testing.assert_allclose(y, [pillow_resize(image, 9, 13) for image in batch], atol=GRAIN)


def test_without_antialiasing_it_is_plain_bilinear(rng):
    image = noise(rng, 1, 50, 7, 3)
    text = '(float[1,50,7,3] x) => (float[1,9,13,3] y) { y = Resize<mode = "linear">(x, , , to) }'
    model = text_model(text, to=[1, 9, 13, 3])
    (expected,) = run_onnxruntime(model, [np.float32(image)])
    y = prepared(image, "float[1,9,13,3]", "antialias=off")
    np.testing.assert_allclose(y, expected, atol=GRAIN)


@pytest.mark.parametrize(
    ("source", "ratio", "resized", "corner"),
    [
        ((40, 90), 1, (16, 36), (0, 10)),
        ((97, 40), 1, (38, 16), (11, 0)),
        ((45, 80), 0.8, (20, 35), (2, 10)),
    ],
)
def test_a_crop_keeps_the_centre(rng, source, ratio, resized, corner):
    image = noise(rng, *source, 3)
    y, where = prepared(image, "float[16,16,3]", f"fit=crop crop_ratio={ratio} placement=where")
    top, left = corner
    expected = pillow_resize(image, *resized)[top : top + 16, left : left + 16]
    np.testing.assert_allclose(y, expected, atol=GRAIN)
    np.testing.assert_allclose(where, [resized[1] / source[1], resized[0] / source[0], -left, -top])


@pytest.mark.parametrize("source", [(30, 96), (100, 50), (5, 6)])
def test_a_letterbox_is_pillows_with_a_normalised_border(rng, source):
    image = noise(rng, *source, 3)
    options = "fit=letterbox fill=114,0,7 mean=1,2,3 scale=1/2"
    expected = ImageOps.pad(
        Image.fromarray(image), (32, 20), Image.Resampling.BILINEAR, (114, 0, 7)
    )
    y = prepared(image, "float[3,H,W]", f"{options} size=20x32")
    np.testing.assert_allclose(y.transpose(1, 2, 0) * 2 + [1, 2, 3], expected, atol=1.01)


def test_a_sliver_keeps_one_row_of_its_letterbox():
    y = prepared(np.full((1, 500, 3), 9, np.uint8), "uint8[5,8,3]", "fit=letterbox")
    assert y[:, :, 0].tolist() == [[0] * 8] * 2 + [[9] * 8] + [[0] * 8] * 2


def in_format(rgba, name):
    if name == "gray":
        return rgba[..., :3] @ [[0.299], [0.587], [0.114]]
    return rgba[..., ["rgba".index(letter) for letter in name]]


@pytest.mark.parametrize("pixels", ["rgb", "bgr", "rgba", "bgra", "gray"])
@pytest.mark.parametrize("channels", ["bgr", "rgba", "gray"])
def test_any_pixel_format_becomes_any_other(rng, pixels, channels):
    rgba = noise(rng, 1, 5, 6, 4)
    if "a" not in pixels.replace("gray", ""):
        rgba[..., 3] = 255
    if pixels == "gray":
        rgba[..., 1:3] = rgba[..., :1]
    image = np.ascontiguousarray(in_format(rgba, pixels).round(), np.uint8)
    y = prepared(image, "float[1,C,H,W]", f"pixels={pixels} channels={channels}")
    np.testing.assert_allclose(y.transpose(0, 2, 3, 1), in_format(rgba, channels), atol=1e-3)


def test_integers_are_rounded_and_saturate():
    image = np.uint8([[[0], [101], [103], [255]]])
    y = prepared(image, "int8[1,1,4]", "pixels=gray mean=100 scale=1.4")
    assert y.ravel().tolist() == [-128, 1, 4, 127]
    assert prepared(image, "float16[1,1,4]", "pixels=gray scale=1/2").max() == np.float16(127.5)


def test_an_image_does_not_depend_on_the_threads(rng):
    image = noise(rng, 1, 400, 600, 3)
    one, many = (prepared(image, "float[1,3,64,64]", "", "--threads", n) for n in (1, 3))
    np.testing.assert_array_equal(one, many)


def test_a_prepared_image_reaches_a_convolution_without_a_transpose_even_when_saved(rng, tmp_path):
    model, image = convolutions(rng), noise(rng, 1, 30, 40, 3)
    onnx.save(model, tmp_path / "in.onnx")
    tenon(
        "save", tmp_path / "in.onnx", "--transform", "image scale=1/255", "-o", tmp_path / "a.onnx"
    )
    saved = onnx.load(tmp_path / "a.onnx")
    x = (pillow_resize(image[0], 12, 10) / 255).transpose(2, 0, 1)[None]
    assert_same(run_tenon(saved, [image]), run_onnxruntime(model, [x]), atol=GRAIN / 255)
    assert "Transpose" not in compiled_opcodes(saved)[:-1]


@pytest.mark.parametrize(
    ("input_type", "options", "message"),
    [
        ("float[1,784]", "", "3 or 4 axes"),
        ("float[1,5,8,8]", "", "has 5 channels"),
        ("float[1,3,8,8]", "mean=1,2", "one for each of 3"),
        ("float[1,3,8,8]", "scale=1/0", "scale is '1/0'"),
        ("float[1,3,8,8]", "size=9x9", "cannot take an image of 9x9"),
        ("float[1,3,H,W]", "fit=crop", "needs a size"),
        ("float[1,3,8,8]", "crop_ratio=0.5", "needs fit=crop"),
        ("float[1,3,8,8]", "pixels=yuv", "must be rgb|bgr"),
        ("float[1,3,8,8]", "input=z", "no input 'z'"),
        ("float[1,3,8,8]", "'open", "not like NAME KEY=VALUE"),
        ("float[1,3,8,8]", "", "1 to 16777216 pixels"),
    ],
)
def test_what_cannot_be_prepared_is_refused(input_type, options, message):
    with pytest.raises(TenonError) as failure:
        prepared(np.zeros((1, 0, 4, 3), np.uint8), input_type, options)
    assert message in str(failure.value)


def test_channels_last_ends_leave_no_transpose(rng):
    model, x = convolutions(rng), rng.standard_normal((1, 3, 12, 10), np.float32)
    option = ("--transform", "layout host=nhwc")
    (y,) = run_tenon(model, [x.transpose(0, 2, 3, 1)], *option)
    assert_same([y.transpose(0, 3, 1, 2)], run_onnxruntime(model, [x]))
    assert "Transpose" in compiled_opcodes(model)
    assert "Transpose" not in compiled_opcodes(model, *option)


def test_only_the_named_ends_turn_and_the_result_is_plain_onnx(rng, tmp_path):
    text = "(float[N,5,2] a, float[N,5,2] b) => (float[N,5,2] y, float[N,5,2] a) { y = Sub(a, b) }"
    onnx.save(text_model(text, opset=13), tmp_path / "in.onnx")
    option = ("--transform", "layout host=nchw input=b output=y")
    tenon("save", tmp_path / "in.onnx", *option, "-o", tmp_path / "out.onnx")
    saved = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(saved, full_check=True)
    a, b = rng.random((3, 5, 2), np.float32), rng.random((3, 2, 5), np.float32)
    assert [end.name for end in (*saved.graph.input, *saved.graph.output)] == list("abya")
    assert_same(run_onnxruntime(saved, [a, b]), [a.transpose(0, 2, 1) - b, a])


def test_an_input_that_is_an_output_turns_both_ways(rng):
    model = text_model("(float[1,2,3,4] x) => (float[1,2,3,4] x, float[1,2,3,4] y) { y = Neg(x) }")
    x = rng.random((1, 3, 4, 2), np.float32)
    assert_same(run_tenon(model, [x], "--transform", "layout host=nhwc"), [x, -x])


def test_a_shape_speaks_of_the_graph_at_its_place_among_the_options(rng):
    image = noise(rng, 1, 6, 8, 3)
    options = ("--shape", "x=1x3x3x4", "--set", "shape=x=1x6x8x3")
    assert prepared(image, "float[N,3,H,W]", "", *options).shape == (1, 3, 3, 4)
    with pytest.raises(TenonError, match=r"must be uint8\[1,6,8,3\]"):
        prepared(image[:, :5], "float[N,3,H,W]", "", *options)


@pytest.mark.parametrize("program", ["camera_frame", "camera_nv12"])
def test_the_guides_host_reads_a_digit_from_a_camera_frame(program):
    command = [BUILD / "tests" / program, ROOT / "docs/examples/digits.onnx"]
    assert subprocess.check_output(command, text=True) == "1\n"
