"""Downloads that were cut off, at every length."""

import os

import pytest
from harness import assert_same
from nnpackage import write_package, zip_package
from package import tenon
from scaling import WEIGHTS, X, Y, ir_bytes, onnx_bytes, put, tflite_bytes


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".xml", ".zip"])
def test_a_model_that_is_cut_at_any_length_is_called_so(tmp_path, suffix):
    put(tmp_path / "m.bin", WEIGHTS.tobytes())
    package = zip_package(write_package(tmp_path / "package", {"m.onnx": onnx_bytes()}))
    makers = {".onnx": onnx_bytes, ".tflite": tflite_bytes, ".xml": ir_bytes}
    whole = makers.get(suffix, package.read_bytes)()
    path, options = (
        put(tmp_path / f"m{suffix}", whole),
        tenon.SessionOptions(intra_op_num_threads=1),
    )
    for n_bytes in range(len(whole) - 1, 0, -1):
        os.truncate(path, n_bytes)
        try:
            session = tenon.InferenceSession(path, options)
        except tenon.Error as error:
            assert "cut short" in str(error), n_bytes
        else:  # A FlatBuffer may end in padding, or in what nobody reads.
            assert suffix == ".tflite"
            assert_same(session.run(None, {"x": X}), [Y])
