"""Packages, joined models and stages from Python."""

import pickle
import re
import shutil

import numpy as np
import onnx
import pytest
from harness import ROOT, text_model
from nnpackage import write_package, zip_package
from package import python, tenon

X = np.float32([1, -2])
SCALE = text_model("(float[2] x) => (float[2] y) { y = Mul(x, w) }", w=np.float32([2, 3]))
OLD_ABS = text_model("(float[2] x) => (float[2] y) { y = Abs(x) }", 12)


def results(session, name="a/x"):
    return [y.tolist() for y in session.run(None, {name: X})]


def test_a_package_loads_as_a_folder_a_zip_or_bytes_and_its_pickle_needs_no_file(tmp_path):
    package = write_package(tmp_path / "home/net", {"a.onnx": SCALE, "b.onnx": OLD_ABS})
    zipped = zip_package(package)
    sessions = [tenon.InferenceSession(model) for model in (package, zipped, zipped.read_bytes())]
    pickled = pickle.dumps(sessions)
    shutil.rmtree(tmp_path / "home")
    for session in sessions + pickle.loads(pickled):
        assert results(session) == [[2, 6]]
    assert results(sessions[0].refit({"a/w": np.float32([5, 5])})) == [[5, 10]]


def test_a_package_whose_model_was_replaced_is_not_pickled(tmp_path):
    session = tenon.InferenceSession(write_package(tmp_path, {"a.onnx": OLD_ABS}))
    (tmp_path / "a.onnx").unlink()
    onnx.save(SCALE, tmp_path / "a.onnx")
    with pytest.raises(tenon.Error, match="has changed since"):
        pickle.dumps(session)


def test_paths_bytes_and_joined_models_are_joined_and_pickled(tmp_path):
    package = write_package(tmp_path / "net", {"m.onnx": SCALE})
    inner = tenon.Joined({"a": package, "b": OLD_ABS.SerializeToString()}, [("a/y", "b/x")])
    joined = tenon.Joined(
        {"in": inner, "out": package / "m.onnx"}, [("in/b/y", "out/x")], outputs=["out/y", "in/a/y"]
    )
    session = tenon.InferenceSession(joined)
    pickled, engine = pickle.dumps(session), session.serialize_engine()
    shutil.rmtree(package)
    for each in (session, pickle.loads(pickled), tenon.InferenceSession(engine)):
        assert results(each, "in/a/x") == [[4, 18], [2, -6]]


def test_a_faulty_join_raises():
    models = {"a": SCALE.SerializeToString()}
    with pytest.raises(tenon.InvalidGraph, match="cycle: 'a/y' -> 'a/x'"):
        tenon.InferenceSession(tenon.Joined(models, [("a/y", "a/x")]))
    with pytest.raises(tenon.InvalidArgument, match="has a '/'"):
        tenon.InferenceSession(tenon.Joined({"a/b": models["a"]}))
    with pytest.raises(TypeError, match="list of pairs"):
        tenon.Joined(models, {"a/y": "a/x"})


def test_the_guides_example_runs(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/packages.md").read_text(), re.DOTALL)
    write_package(tmp_path, {"first.onnx": SCALE, "second.onnx": OLD_ABS})
    script = (
        f"import numpy, tenon\nx = numpy.float32([1, -2])\n{code}\nprint(y, values['second/y'])"
    )
    assert python("-c", script, cwd=tmp_path) == "[2. 6.] [2. 6.]\n"
