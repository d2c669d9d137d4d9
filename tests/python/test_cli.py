"""The `tenon` program, on the files that people have."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from cases import write_case
from harness import BUILD, ROOT, TENON, tenon, text_model
from onnx import helper
from PIL import Image, ImageOps

EXAMPLES = ROOT / "docs/examples"
CUSTOM_EXAMPLE = BUILD / "plugins/custom_example.so"


@pytest.fixture(autouse=True)
def in_a_folder_with_an_awkward_name(tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    monkeypatch.chdir(folder)


def save(text, **options):
    onnx.save(text_model(text, **options), "model.onnx")
    return "model.onnx"


def echo(path, input_type, *options, status=0):
    """Return the file as a model with such an input receives it, or else the error message."""
    model = save(f"({input_type} x) => ({input_type} y) {{ y = Identity(x) }}")
    done = tenon("run", model, "-i", path, "--save", "out", *options, status=status)
    return done.stderr if status else np.load("out/output_0.npy")


def test_the_demo_model_reads_the_demo_digit():
    done = tenon("run", EXAMPLES / "digits.onnx", "-i", EXAMPLES / "three.pbm", "--resize")
    assert "digit: float32[1,10]" in done.stdout
    assert "top 5: 3 (0.99" in done.stdout


def test_run_prints_type_shape_range_and_best_scores():
    np.save("x.npy", np.float32([[1, -7, 3, 9, 2, 4]]))
    done = tenon("run", save("(float[1,6] x) => (float[1,6] y) { y = Neg(x) }"), "-i", "x.npy")
    assert done.stdout.splitlines() == [
        "y: float32[1,6]  min -9  max 7",
        "  top 5: 1 (7), 0 (-1), 4 (-2), 2 (-3), 5 (-4)",
    ]


def test_named_inputs_go_by_name_and_the_rest_in_order():
    model = save("(float[1] a, float[1] b) => (float[1] y) { y = Sub(a, b) }")
    np.save("one.npy", np.float32([1]))
    np.save("lr=5.npy", np.float32([5]))
    assert "values: -4" in tenon("run", model, "-i", "one.npy", "-i", "lr=5.npy").stdout
    assert "values: 4" in tenon("run", model, "-i", "one.npy", "-i", "a=lr=5.npy").stdout
    assert "it has: a, b" in tenon("run", model, "-i", "c=one.npy", status=1).stderr
    assert "'b', float32[1], is missing" in tenon("run", model, "-i", "one.npy", status=1).stderr


def test_an_input_whose_name_goes_on_from_anothers_can_be_named():
    model = save('(float[1] a, float[1] "a=b") => (float[1] y) { y = Sub(a, "a=b") }')
    np.save("one.npy", np.float32([1]))
    np.save("five.npy", np.float32([5]))
    assert "values: -4" in tenon("run", model, "-i", "a=b=five.npy", "-i", "a=one.npy").stdout


def test_an_initializer_is_constant_until_a_shape_names_it():
    text = "(float[2] x, float[N] w) => (float[2] y) { v = Neg(w) y = Mul(x, v) }"
    np.save("x.npy", np.float32([2, 3]))
    np.save("scalar.npy", np.float32(5))
    command = ("run", save(text, w=np.float32([10])), "-i", "x.npy")
    assert "min -30  max -20" in tenon(*command).stdout
    assert "`shape` option" in tenon(*command, "-i", "w=x.npy", status=1).stderr
    assert "min -9  max -4" in tenon(*command, "--shape", "w=?", "-i", "w=x.npy").stdout
    assert "min -15  max -10" in tenon(*command, "--shape", "w=", "-i", "scalar.npy").stdout
    assert "'w', float32[2], is missing" in tenon(*command, "--shape", "w=2", status=1).stderr
    assert "y: float32[2]" in tenon("info", "model.onnx", "--shape", "w=2").stdout


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8", "f2", "u1", ">i2", "<i8", ">u8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_is_read_in_any_order_and_numeric_type(dtype, order, version):
    x = np.arange(24).reshape(2, 3, 4)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x.astype(dtype, order=order), version)
    np.testing.assert_array_equal(echo("x.npy", "float[2,3,4]"), x.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    ("x", "input_type"),
    [([1.5], "int64[1]"), ([256], "uint8[1]"), ([-1], "uint64[1]"), ([1e300], "float[1]")],
)
def test_a_value_that_does_not_fit_the_input_is_refused(x, input_type):
    np.save("x.npy", np.array(x))
    assert "does not fit" in echo("x.npy", input_type, status=1)


def test_complex_numbers_are_narrowed_but_never_made_real():
    np.save("x.npy", [0.1 + 2j, -3j])
    np.testing.assert_array_equal(echo("x.npy", "complex64[2]"), np.complex64([0.1 + 2j, -3j]))
    assert "it holds complex128" in echo("x.npy", "float[2]", status=1)
    np.save("x.npy", [0, 1e300j])
    assert "element 1, 1.0" in echo("x.npy", "complex64[2]", status=1)


def test_an_npz_file_is_refused_with_advice():
    np.savez("x.npz", x=np.float32([1]))
    assert "unzip" in echo("x.npz", "float[1]", status=1)


def test_npy_strings_and_scalars_come_back_the_same():
    np.save("words.npy", np.array(["größe", "", "日本"]))
    np.save("scalar.npy", np.float32(2.5))
    assert echo("words.npy", "string[3]").tolist() == ["größe", "", "日本"]
    assert echo("scalar.npy", "float") == 2.5


def test_an_input_of_the_wrong_shape_shows_both_shapes():
    np.save("x.npy", np.zeros((3, 2), np.float32))
    message = echo("x.npy", "float[N,3]", status=1)
    assert "shape mismatch" in message
    assert "must be float32[N,3], but is float32[3,2]" in message


def test_an_npy_file_cut_anywhere_is_refused(tmp_path):
    np.save("whole.npy", np.zeros(3, np.float32))
    with open("whole.npy", "rb") as file:
        whole = file.read()
    for n_bytes in [0, 3, 6, 9, 10, 60, 127, 128, len(whole) - 1]:
        (tmp_path / "cut.npy").write_bytes(whole[:n_bytes])
        assert "cut.npy" in echo(tmp_path / "cut.npy", "float[3]", status=1)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("BMP", mode) for mode in ("1", "L", "P", "RGB", "RGBA")]
    + [("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
)
def test_images_in_any_colour_mode_are_arranged_to_the_input(kind, mode):
    ramps = np.fromfunction(lambda y, x, c: 12 * y + 9 * x * (c != 1) + 50 * c, (6, 7, 3))
    Image.fromarray(ramps.astype(np.uint8)).convert(mode).save("picture", kind)
    with Image.open("picture") as image:
        rgb, grey = np.array(image.convert("RGB")), np.array(image.convert("RGB").convert("L"))
    slack = 2 if kind == "JPEG" else 0
    planes = rgb.transpose(2, 0, 1)
    np.testing.assert_allclose(echo("picture", "float[1,3,6,7]")[0], planes, atol=slack)
    np.testing.assert_allclose(echo("picture", "uint8[N,H,W,3]")[0].astype(int), rgb, atol=slack)
    np.testing.assert_allclose(echo("picture", "float[1,1,6,7]")[0, 0], grey, atol=slack + 1)


def test_a_sixteen_bit_image_is_brought_to_eight():
    Image.fromarray(np.uint16([[0, 257 * 100, 65535]])).save("x.png")
    assert echo("x.png", "float[1,1,1,3]").ravel().tolist() == [0, 100, 255]


def noise(rng, n_channels=3):
    return Image.fromarray(rng.integers(0, 256, (40, 56, n_channels), np.uint8))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_its_camera_says(rng, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise(rng).save("x.jpg", exif=exif)
    with Image.open("x.jpg") as image:
        np.testing.assert_array_equal(
            echo("x.jpg", "uint8[H,W,3]"), np.array(ImageOps.exif_transpose(image))
        )


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "PPM", "WEBP", "TIFF", "JPEG2000"])
@pytest.mark.parametrize("share", [0.5, 0.95])
def test_an_image_that_is_cut_short_is_refused(rng, kind, share):
    noise(rng).save("x", kind)
    assert echo("x", "uint8[H,W,3]").shape == (40, 56, 3)
    os.truncate("x", int(os.path.getsize("x") * share))
    assert "cut short" in echo("x", "uint8[H,W,3]", status=1)


@pytest.mark.parametrize(("height", "width"), [(9, 17), (90, 30)])
def test_resizing_is_pillows_and_leaves_transparent_colours_alone(rng, height, width):
    image = noise(rng, 4)
    image.save("x.png")
    bands = [band.resize((width, height), Image.Resampling.BILINEAR) for band in image.split()]
    y = echo("x.png", f"float[4,{height},{width}]", "--resize")
    np.testing.assert_allclose(y, np.array(bands), atol=1)


def test_an_image_fills_a_row_or_channels_that_are_left_open(rng):
    image = noise(rng).convert("L")
    image.save("x.png")
    assert echo("x.png", "uint8[N,2240]").tolist() == [np.ravel(image).tolist()]
    assert "[1,2240]" in echo("x.png", "uint8[N,784]", "--resize", status=1)
    assert echo("x.png", "uint8[N,40,56,C]").shape == (1, 40, 56, 3)


def test_an_image_of_the_wrong_size_suggests_the_options_that_help():
    Image.new("RGB", (9, 5), (10, 20, 30)).save("x.png")
    message = echo("x.png", "float[1,3,2,2]", status=1)
    assert all(words in message for words in ("9x5", "2x2", "--resize", "--mean", "--scale"))
    y = echo("x.png", "float[1,3,2,2]", "--resize", "--mean", "2,4,6", "--scale", "1/4")
    assert y.reshape(3, 4).tolist() == [[2] * 4, [4] * 4, [6] * 4]


def test_an_image_is_letterboxed_blue_first():
    Image.new("RGB", (8, 2), (10, 20, 30)).save("x.png")
    y = echo("x.png", "float[1,3,3,4]", "--fit", "letterbox", "--bgr")
    assert y[0, :, :, 0].tolist() == [[0, 30, 0], [0, 20, 0], [0, 10, 0]]
    assert "mean is 'grey'" in echo("x.png", "float[1,3,2,8]", "--mean", "grey", status=2)


def test_a_model_is_recognised_whatever_its_name():
    shutil.copy(EXAMPLES / "digits.onnx", "download (1).tflite")
    assert "image: float32[1,1,32,32]" in tenon("info", "download (1).tflite").stdout


def test_info_infers_shapes_and_names_plugins():
    model = save("(float[N,3] x) => (float[3,N] y) { t = Relu(x) y = Transpose(t) }")
    options = "--shape", "x=5x3", "--set", "reuse=any"  # A sanitized build has no arena by default.
    report = json.loads(tenon("info", model, "--json", *options).stdout)
    assert [(node["opcode"], node["plugin"]) for node in report["nodes"]] == [
        ("Relu", "std_ops"),
        ("Transpose", "std_ops"),
    ]
    assert {operand["name"]: operand["shape"] for operand in report["operands"]}["t"] == [5, 3]
    assert report["outputs"][0]["type"] == "float32[3,5]"
    assert report["planned_bytes"] >= 2 * 60


def test_info_lists_what_is_missing_until_a_plugin_serves_it():
    text = "(float[2] x) => (float[2] y) { y = com.example.Snake(x) }"
    model = save(text, domains={"com.example": 1})
    assert json.loads(tenon("info", model, "--json").stdout)["missing"] == ["com.example::Snake"]
    assert "[custom_example]" in tenon("info", model, "--plugin", CUSTOM_EXAMPLE).stdout
    search_path = {"TENON_PLUGIN_PATH": f"/nowhere:{CUSTOM_EXAMPLE.parent}"}
    assert "[custom_example]" in tenon("info", model, env=search_path).stdout


def test_the_current_folder_is_never_searched_for_plugins():
    shutil.copy(CUSTOM_EXAMPLE, ".")
    assert "custom_example" not in tenon("plugins", env={"TENON_PLUGIN_PATH": ":"}).stdout


def test_a_file_that_is_no_plugin_is_reported_and_stops_no_other():
    shutil.copy(CUSTOM_EXAMPLE, ".")
    shutil.copy(EXAMPLES / "three.pbm", "broken.so")
    listing = tenon("plugins", "--plugin", ".").stdout
    assert "com.example::Snake" in listing
    assert "invalid ELF header" in listing
    assert "broken.so" in tenon("plugins", "--plugin", "broken.so", status=1).stderr


def test_names_from_a_model_stay_text():
    name = 'a"\\\n\x1b[31m<b>'
    model = text_model("(float[1] x) => (float[1] y) { y = Neg(x) }")
    model.graph.node[0].name = model.graph.node[0].output[0] = model.graph.output[0].name = name
    onnx.save(model, "model.onnx")
    assert json.loads(tenon("info", "model.onnx", "--json").stdout)["outputs"][0]["name"] == name
    assert 'a\\"\\\\' in tenon("info", "model.onnx", "--dot").stdout
    for command in (["info"], ["info", "--dot"], ["bench", "--profile", "--seconds", 0]):
        assert "\x1b" not in tenon(*command, "model.onnx").stdout


def test_bench_reports_its_times_and_each_node():
    arguments = (EXAMPLES / "digits.onnx", "--seconds", 0, "--json", "--profile", "--threads", 1)
    report = json.loads(tenon("bench", *arguments).stdout)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"]
    assert report["load_ms"] > 0
    assert report["threads"] == 1
    assert sum("Conv" in node["opcode"] and node["gflops"] > 0 for node in report["nodes"]) == 2


def test_conform_tells_right_from_wrong(tmp_path):
    cases = tmp_path / "cases"
    model = text_model("(float[2] x) => (float[2] y) { y = Neg(x) }")
    for name, dtype, dims, values in [
        ("right", onnx.TensorProto.FLOAT, [2], [-1, -2]),
        ("value", onnx.TensorProto.FLOAT, [2], [-1, -2.01]),
        ("nan", onnx.TensorProto.FLOAT, [2], [-1, np.nan]),
        ("shape", onnx.TensorProto.FLOAT, [1, 2], [-1, -2]),
        ("type", onnx.TensorProto.DOUBLE, [2], [-1, -2]),
    ]:
        expected = helper.make_tensor("y", dtype, dims, values).SerializeToString()
        write_case(cases / name, model, [([np.float32([1, 2])], [expected])])
    report = tenon("conform", cases, status=1).stdout
    assert "element 1 is -2, not -2.0099" in report
    assert report.splitlines()[-1] == "1 passed, 4 failed"
    assert tenon("conform", ".", status=1).stdout.splitlines()[-1] == "0 passed, 1 failed"


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([TENON, "plugins"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left" in done.stderr
