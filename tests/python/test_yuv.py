"""NV12 and I420: OpenVINO's operators, and the frames that the `image` transform takes."""

import importlib

import numpy as np
import onnx
import pytest
from harness import ISAS, TenonError, assert_same, node_model, run_tenon, tenon, text_model
from openvino_layers import check_layer, tenon_layer
from PIL import Image

FORMATS = ["nv12", "i420"]


def random_frames(rng, batch, height, width, dtype=np.uint8):
    """Return luma, U and V."""
    shapes = [(batch, height, width), *[(batch, (height + 1) // 2, (width + 1) // 2)] * 2]
    return [rng.integers(0, 256, shape).astype(dtype) for shape in shapes]


def planes_of(frames, pixels, are_joined):
    y, u, v = frames
    planes = [y, np.stack([u, v], -1).reshape(*u.shape[:2], -1)] if pixels == "nv12" else frames
    if not are_joined:
        return planes
    rows = np.concatenate([plane.reshape(len(y), -1) for plane in planes], 1)
    return [rows.reshape(len(y), -1, y.shape[2])]


def layer_inputs(frames, pixels, are_joined):
    planes = [plane[..., None] for plane in planes_of(frames, pixels, are_joined)]
    if len(planes) == 2:
        planes[1] = planes[1].reshape(*frames[1].shape, 2)
    return planes


def rgb_of(frames):
    """BT.601 in float32, step by step, so that ties fall as they do in Tenon."""
    y, u, v = map(np.float32, frames)
    u, v = (c.repeat(2, 1).repeat(2, 2)[:, : y.shape[1], : y.shape[2]] - 128 for c in (u, v))
    y = (y - 16) * 1.164
    rgb = np.stack([y + 1.596 * v, y - 0.391 * u - 0.813 * v, y + 2.018 * u], -1)
    return np.uint8(np.rint(rgb.clip(0, 255)))


@pytest.mark.parametrize("are_joined", [False, True])
@pytest.mark.parametrize("target", ["RGB", "BGR"])
@pytest.mark.parametrize("pixels", FORMATS)
def test_the_operators_are_openvinos(rng, pixels, target, are_joined):
    for dtype, dynamic in [(np.uint8, target == "RGB"), (np.float32, target == "BGR")]:
        frames = random_frames(rng, 2, *2 * rng.integers(1, [8, 200]), dtype)
        inputs = layer_inputs(frames, pixels, are_joined)
        check_layer(f"{pixels.upper()}to{target}", 8, inputs, dynamic=dynamic, atol=1e-4)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("pixels", FORMATS)
def test_every_instruction_set_gives_the_same_bytes_at_odd_sizes(rng, pixels, isa):
    frames = random_frames(rng, 2, 21, 533)
    model = node_model(f"openvino::{pixels.upper()}toRGB", layer_inputs(frames, pixels, False))
    assert_same(run_tenon(*model, isa=isa), [rgb_of(frames)])


def blank(*shape):
    return np.zeros(shape, np.uint8)


@pytest.mark.parametrize(
    ("kind", "inputs", "message"),
    [
        ("NV12toRGB", [blank(1, 4, 2, 1)], "H \\* 3 / 2 rows"),
        ("I420toBGR", [blank(1, 3, 3, 1)], "H and W even"),
        ("NV12toRGB", [blank(1, 3, 2, 2)], "the first plane .* must have shape"),
        ("NV12toBGR", [blank(1, 2, 2, 1), blank(1, 1, 1, 1)], "the chroma plane"),
        ("I420toRGB", [blank(1, 2, 2, 1), blank(1, 1, 1, 1)], "1 plane or 3"),
    ],
)
def test_planes_that_do_not_fit_are_refused(kind, inputs, message):
    with pytest.raises(TenonError, match=message):
        tenon_layer(kind, 8, inputs)


def test_no_frames_give_no_images():
    assert tenon_layer("NV12toRGB", 8, [blank(0, 3, 2, 1)])[0].shape == (0, 2, 2, 3)


def echo(input_type="float[N,3,9,13]"):
    return text_model(f"({input_type} x) => ({input_type} y) {{ y = Identity(x) }}")


@pytest.mark.parametrize("planes", ["joined", "separate"])
@pytest.mark.parametrize("pixels", FORMATS)
@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((2, 2), "channels=bgr"),
        ((62, 46), "fit=letterbox fill=114 scale=1/255"),
        ((50, 310), "fit=crop crop_ratio=0.7"),
        ((402, 700), "antialias=off"),
        ((402, 700), "mean=1,2,3"),
    ],
)
def test_a_frame_is_prepared_just_as_its_rgb_image(rng, size, options, pixels, planes):
    frames = random_frames(rng, 3, *np.add(size, planes == "separate"))
    expected = run_tenon(echo(), [rgb_of(frames)], "--transform", f"image {options}")
    transform = f"image pixels={pixels} planes={planes} {options}"
    feeds = planes_of(frames, pixels, planes == "joined")
    assert_same(run_tenon(echo(), feeds, "--transform", transform), expected, 0, 0)


@pytest.mark.parametrize("width", [20, 200])
@pytest.mark.parametrize(
    ("pixels", "names"),
    [("nv12", ["x"]), ("nv12", ["x", "x_uv"]), ("i420", ["x"]), ("i420", ["x", "x_u", "x_v"])],
)
def test_python_takes_planes_with_padded_rows(rng, pixels, names, width):
    package = importlib.import_module("package").tenon
    frames, options = random_frames(rng, 1, 10, width), package.SessionOptions()
    options.transforms = [f"image pixels={pixels} planes={'separate' if names[1:] else 'joined'}"]
    session = package.InferenceSession(echo("uint8[H,W,3]").SerializeToString(), options)
    assert [end.name for end in session.get_inputs()] == names
    planes = [plane[0] for plane in planes_of(frames, pixels, len(names) == 1)]
    padded = [np.pad(plane, [(0, 0), (0, 37)])[:, :-37] for plane in planes]
    assert_same(session.run(None, dict(zip(names, padded, strict=True))), rgb_of(frames))


def test_the_program_reads_a_raw_frame_of_the_stated_shape(rng, tmp_path):
    frames = random_frames(rng, 1, 6, 8)
    onnx.save(echo("uint8[1,H,W,3]"), tmp_path / "echo.onnx")
    planes_of(frames, "nv12", True)[0].tofile(tmp_path / "frame.yuv")
    Image.fromarray(rgb_of(frames)[0]).save(tmp_path / "frame.png")

    def run(name, *args):
        transform = ["--transform", "image pixels=nv12"]
        tenon("run", "echo.onnx", *transform, "-i", name, "--save", ".", *args, cwd=tmp_path)

    run("frame.yuv", "--set", "shape=x=1x9x8")
    assert_same([np.load(tmp_path / "output_0.npy")], [rgb_of(frames)])
    for args in [("frame.yuv",), ("frame.yuv", "--set", "shape=x=1x6x8"), ("frame.png",)]:
        with pytest.raises(TenonError, match=r"a YUV frame must be .* make its \d+ bytes"):
            run(*args)


@pytest.mark.parametrize(
    ("options", "feeds", "message"),
    [
        ("planes=separate", [], "planes=separate needs pixels=nv12"),
        ("channels=nv12", [], "channels is 'nv12'"),
        ("pixels=i420 planes=separate placement=x_v", [], "'x_v', which is taken"),
        ("pixels=nv12", [blank(1, 4, 2)], "H and W even"),
        ("pixels=nv12", [blank(1, 0, 2)], "a side must have 1 to"),
        ("pixels=nv12 planes=separate", [blank(1, 4, 4), blank(1, 2, 2)], "the chroma plane"),
    ],
)
def test_a_bad_recipe_or_frame_is_refused(options, feeds, message):
    with pytest.raises(TenonError, match=message):
        run_tenon(echo(), feeds, "--transform", f"image {options}")
