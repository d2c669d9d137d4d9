"""The mistakes that people make get messages that name them, and say what to do."""

import gzip
import io
import json
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
from harness import tenon, text_model
from nnpackage import write_package, zip_package
from scaling import (
    LFS_POINTER,
    PAIRS,
    WEIGHTS,
    assert_scales,
    ir_bytes,
    onnx_bytes,
    put,
    refusal,
    tflite_bytes,
)


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, b"data")
    return content.getvalue()


def safetensors(n_header_bytes):
    header = json.dumps({"w": {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]}})
    return struct.pack("<Q", n_header_bytes) + header.ljust(n_header_bytes).encode() + bytes(12)


FAILED_DOWNLOADS = {
    "lfs": (LFS_POINTER, "Git LFS pointer: fetch the real file with `git lfs"),
    "lfs_crlf": (LFS_POINTER.replace(b"\n", b"\r\n"), "Git LFS pointer"),
    "annex": (b"/annex/objects/SHA256E-s12--ab.onnx\n", "`git annex get`"),
    "html": (b'\n\n<!doctype html>\n<html class="">' + b"<p>x" * 999, "HTML page: download it"),
    "old_html": (b"\xef\xbb\xbf<HTML>\r\n<head><title>404 Not Found</title>", "HTML page"),
    "xhtml": (b'<?xml version="1.0"?>\n<html><body>Sign in</body></html>', "HTML page"),
    "late_html": (b"\n" * 300 + b"<!-- " + b"notice " * 99 + b"--><html></html>", "HTML page"),
    "forbidden": (b"403 Forbidden", "a server's error message"),
    "json": (b'{\n  "error": "Repository not found"\n}', "error message in JSON"),
    "text": (b"Entry not found", "a server's error message"),
    "bucket": (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "server's error"),
}
OTHER_FORMATS = {
    "checkpoint": (zipped("net/data.pkl", "net/data/0"), "PyTorch checkpoint"),
    "torchscript": (zipped("n/data/0", "n/data.pkl", "n/constants.pkl"), "PyTorch TorchScript"),
    "legacy": (pickle.dumps(0x1950A86A20F9469CFC6C, 2) + bytes(9), "PyTorch checkpoint"),
    "pickle": (pickle.dumps({"a": 1}), "a Python pickle"),
    "safetensors": (safetensors(64), "safetensors"),
    "safetensors_like_onnx": (safetensors(0x1208), "safetensors"),
    "ort": (b"\x14\0\0\0ORTM" + bytes(32), "ONNX Runtime .ort file"),
    "gguf": (b"GGUF\3\0\0\0" + bytes(32), "GGUF"),
    "hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(32), "HDF5"),
    "keras": (zipped("config.json", "model.weights.h5"), "Keras"),
    "npz": (zipped("x.npy"), ".npz"),
    "gzip": (gzip.compress(b"model", mtime=0), "gzip"),
    "tar": (tarfile.TarInfo("model.onnx").tobuf(), "tar archive"),
    "config": (b'{"architectures": ["BertModel"]}', "JSON"),
}
LOOKALIKES = FAILED_DOWNLOADS | OTHER_FORMATS


@pytest.mark.parametrize(("content", "words"), LOOKALIKES.values(), ids=LOOKALIKES)
def test_what_is_no_model_is_named_under_any_suffix_and_as_an_input(tmp_path, content, words):
    for suffix in (".onnx", ".tflite", ".xml", ".zip", ".bin"):
        message = refusal(put(tmp_path / f"m{suffix}", content)).replace(str(tmp_path), "")
        assert words in message and "unknown" in message.split(":")[1]
    model = put(tmp_path / "good", onnx_bytes())
    message = tenon("run", model, "-i", put(tmp_path / "x.npy", content), status=1).stderr
    assert words in message.replace(str(tmp_path), "")


@pytest.mark.parametrize(("content", "words"), FAILED_DOWNLOADS.values(), ids=FAILED_DOWNLOADS)
def test_a_failed_download_never_runs_as_weights(tmp_path, content, words):
    assert len(content) >= WEIGHTS.nbytes
    for name, model, weights in PAIRS.values():
        put(tmp_path / weights, content)
        message = refusal(put(tmp_path / name, model))
        assert f"'{weights}' is only" in message and words in message


def test_a_pointer_is_named_in_a_package(tmp_path):
    package = write_package(tmp_path / "package", {"m.tflite": LFS_POINTER})
    assert "model 'm.tflite': this is no model that Tenon reads, but a Git LFS" in refusal(package)
    assert "Git LFS" in refusal(zip_package(package))
    put(package / "metadata/MANIFEST", LFS_POINTER)
    assert "'MANIFEST' is only a Git LFS pointer" in refusal(package)


def test_a_good_model_may_hold_the_marks_of_other_formats(tmp_path):
    package = write_package(tmp_path / "package", {"m.onnx": onnx_bytes()}, {"message": "<html>"})
    put(package / "extra/data.pkl", b"")
    assert_scales(zip_package(package))
    assert_scales(put(tmp_path / "m.safetensors", onnx_bytes()))


@pytest.mark.parametrize(("name", "model", "weights"), PAIRS.values(), ids=PAIRS)
def test_a_weights_file_that_is_missing_or_cut_short_is_named(tmp_path, name, model, weights):
    path = put(tmp_path / name, model)
    assert f"'{weights}', with weights or another part of the model, is missing" in refusal(path)
    for n_bytes in (0, 11):
        put(tmp_path / weights, WEIGHTS.tobytes()[:n_bytes])
        assert f"which has only {n_bytes}: that file is cut short" in refusal(path)


def test_the_wrong_part_of_a_model_is_named(tmp_path):
    put(tmp_path / "m.xml", ir_bytes())
    assert "give 'm.xml' as the model" in refusal(put(tmp_path / "m.bin", WEIGHTS.tobytes()))
    graph = put(tmp_path / "tf/saved_model.pb", b"\x08\x01\x12\x04\x0a\x02\x22\x00")
    assert "TensorFlow SavedModel" in refusal(graph)
    assert "TensorFlow SavedModel" in refusal(graph.parent)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml", ".zip", ".tenon"])
def test_a_download_that_was_cut_off_is_named(tmp_path, suffix):
    put(tmp_path / "m.bin", WEIGHTS.tobytes())
    put(tmp_path / "m.xml", ir_bytes())
    put(tmp_path / "m.tflite", tflite_bytes())
    zip_package(write_package(tmp_path / "m", {"m.onnx": onnx_bytes()}))
    tenon("compile", put(tmp_path / "m.onnx", onnx_bytes()), "-o", tmp_path / "m.tenon")
    path = tmp_path / f"m{suffix}"
    whole = path.read_bytes()
    assert "is empty" in refusal(put(path, b""))
    for n_bytes in (1, 3, 7, 9, *range(20, len(whole) - 20, len(whole) // 6)):
        assert "cut short" in refusal(put(path, whole[:n_bytes])), n_bytes


def run_on(folder, dims, shape, name="pixels"):
    text = f"(float[{dims}] pixels, float mask) => (float y) {{ y = Add(pixels, mask) }}"
    model = text_model(text)
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, folder / "m.onnx")
    np.save(folder / "x.npy", np.zeros(shape, np.float32))
    return tenon("run", folder / "m.onnx", "-i", f"{name}={folder}/x.npy", status=1).stderr


def test_a_misspelt_input_gets_the_real_names(tmp_path):
    assert "no input 'pixel'; it has: pixels, mask" in run_on(tmp_path, "1", [1], "pixel")


@pytest.mark.parametrize(
    ("dims", "shape", "words"),
    [
        ("1,3,8,6", (1, 8, 6, 3), "looks like NHWC, and the model takes NCHW"),
        ("N,3,H,W", (2, 8, 6, 3), "`layout host=nhwc`"),
        ("1,1,8,8", (8, 8, 1), "looks like NHWC"),
        ("N,8,6,3", (1, 3, 8, 6), "looks like NCHW, and the model takes NHWC"),
        ("N,3,8,6", (3, 8, 6), "lacks the batch axis"),
        ("1,5", (5,), "lacks the batch axis"),
        ("1,3,8,6", (1, 3, 6, 8), "but is float32[1,3,6,8]\n"),
        ("2,5", (5,), "but is float32[5]\n"),
    ],
)
def test_an_input_of_the_wrong_shape_gets_the_likely_cause(tmp_path, dims, shape, words):
    assert words.replace(" ", "") in run_on(tmp_path, dims, shape).replace(" ", "")


def test_a_convolution_names_nhwc_where_the_model_states_no_shape(tmp_path):
    text = "(float[a,b,c,d] x) => (float[a,e,f,g] y) { y = Conv(x, w) }"
    onnx.save(text_model(text, w=np.ones((2, 3, 1, 1), np.float32)), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", np.zeros((1, 8, 8, 3), np.float32))
    assert "NHWC" in tenon("run", tmp_path / "m.onnx", "-i", tmp_path / "x.npy", status=1).stderr


def test_a_misspelt_output_lists_the_real_ones(tmp_path):
    message = refusal(put(tmp_path / "m.onnx", onnx_bytes()), "--output", "Y")
    assert "no operand 'Y'; its outputs are: y" in message
