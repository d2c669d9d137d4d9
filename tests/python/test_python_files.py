"""Bad files, mistakes and full disks, as a host meets them."""

import contextlib
import pickle
import resource
import shutil

import numpy as np
import pytest
from harness import assert_same, text_model
from package import session_of, tenon
from scaling import LFS_POINTER, WEIGHTS, X, Y, ir_bytes, onnx_bytes, put
from tenon import cases, quantization


def test_bytes_keep_to_the_folder_that_is_named(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/w").symlink_to(put(tmp_path / "private/w", WEIGHTS.tobytes()))

    def load(*settings):
        options = tenon.SessionOptions(settings=list(settings))
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(tmp_path / "folder"))
        return tenon.InferenceSession(onnx_bytes(location="w"), options)

    with pytest.raises(tenon.Error, match="a symbolic link leads out"):
        load()
    assert_same(load(f"link_folder={tmp_path}/private").run(None, {"x": X}), [Y])


def test_a_pickle_holds_the_weights_that_links_led_to(tmp_path):
    (tmp_path / "m.xml").symlink_to(put(tmp_path / "v3/m.xml", ir_bytes()))
    (tmp_path / "v3/m.bin").symlink_to(put(tmp_path / "store/1", WEIGHTS.tobytes()))
    options = tenon.SessionOptions(settings=[f"link_folder={tmp_path}/store"])
    pickled = pickle.dumps(tenon.InferenceSession(tmp_path / "m.xml", options))
    shutil.rmtree(tmp_path / "store")
    assert_same(pickle.loads(pickled).run(None, {"x": X}), [Y])


def test_mistakes_are_named():
    with pytest.raises(tenon.Error, match="Git LFS pointer"):
        tenon.InferenceSession(LFS_POINTER)
    session = session_of("(float[N,3,4,5] pixels) => (float[N,3,4,5] y) { y = Neg(pixels) }")
    for feed, words in (
        ({"pixel": X}, r"'pixel' is no input; feed \['pixels'\]"),
        ({"pixels": np.zeros((1, 4, 5, 3), np.float32)}, "looks like NHWC"),
        ({"pixels": np.zeros((3, 4, 5), np.float32)}, "lacks the batch axis"),
        ({"pixels": np.zeros((1, 3, 4, 5))}, "convert it to float32"),
    ):
        with pytest.raises(tenon.Error, match=words):
            session.run(None, feed)


@contextlib.contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises((tenon.Error, OSError), match="too large"):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_leaves_no_part_of_a_file(tmp_path):
    model = text_model("(float[1,3] x) => (float[1,3] y) { y = MatMul(x, w) }", w=np.diag(X))
    source, old = model.SerializeToString(), put(tmp_path / "old.onnx", b"old")
    options = tenon.SessionOptions(enable_profiling=True, profile_file_prefix=f"{tmp_path}/p")
    session = tenon.InferenceSession(source, options)
    session.run(None, {"x": X[None]})
    for write in (
        lambda: quantization.quantize(source, old, [{"x": X[None]}]),
        lambda: quantization.quantize(source, old, [{"x": X[None]}], cache=tmp_path / "ranges"),
        lambda: cases.write_case(tmp_path / "case", model, [([X[None]], None)]),
        session.end_profiling,
    ):
        with full_disk():
            write()
        assert list(tmp_path.iterdir()) == [old] and old.read_bytes() == b"old"
