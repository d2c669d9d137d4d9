"""Sessions that travel: to a process that has none of their files, or across `fork`."""

import pickle
import shutil

import numpy as np
import onnx
import pytest
from harness import text_model
from package import DIGITS, DOMAINS, SNAKE, python, tenon

TEXT = """(float[N] x, float[500] w) => (float[N] y) {
    t = Mul(x, w)  s = com.example.Snake(t)  y = com.example.Root(s) }"""
W = np.linspace(1, 2, 500, dtype=np.float32)
Y = np.sqrt(W + np.sin(W) ** 2)
FEED = {"x": np.ones_like(W)}


def make(folder, external_data=False, plugin="snake.so", **options):
    folder.mkdir()
    shutil.copy(SNAKE, folder / "snake.so")
    model = text_model(TEXT, domains=DOMAINS, w=W)
    onnx.helper.set_model_props(model, {"key": "value"})
    onnx.save(model, folder / "m.onnx", save_as_external_data=external_data, location="weights")
    options = tenon.SessionOptions(
        plugins=[folder / plugin],
        operators=[tenon.Operator("com.example::Root", np.sqrt)],
        extra_outputs=["t"],
        **options,
    )
    return tenon.InferenceSession(folder / "m.onnx", options)


@pytest.mark.parametrize(("external_data", "plugin"), [(False, "snake.so"), (True, ".")])
def test_a_pickle_needs_none_of_the_sessions_files(external_data, plugin, tmp_path):
    pickled = pickle.dumps(make(tmp_path / "home", external_data, plugin))
    shutil.rmtree(tmp_path / "home")
    session = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    np.testing.assert_allclose(session.run(["y", "t"], FEED), [Y, W], rtol=1e-6)
    assert session.get_modelmeta().custom_metadata_map == {"key": "value"}
    assert session.run(["t"], FEED | {"w": 2 * W})[0].tolist() == (2 * W).tolist()


def test_another_process_unpickles_a_session_and_leaves_no_file(tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps((make(tmp_path / "home", True), FEED)))
    shutil.rmtree(tmp_path / "home")
    script = "import pickle; s, x = pickle.load(open('pickle', 'rb')); print(*s.run(None, x)[0])"
    printed = python("-c", script, cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    np.testing.assert_allclose(np.float32(printed.split()), Y, rtol=1e-6)
    assert [path.name for path in tmp_path.iterdir()] == ["pickle"]


def test_a_pickle_by_path_holds_no_file(tmp_path):
    pickled = pickle.dumps(make(tmp_path / "home", pickle_by_path=True))
    assert len(pickled) < W.nbytes
    np.testing.assert_allclose(pickle.loads(pickled).run(None, FEED)[0], Y, rtol=1e-6)
    (tmp_path / "home/m.onnx").unlink()
    with pytest.raises(tenon.NoSuchFile):
        pickle.loads(pickled)


def test_a_file_that_was_replaced_is_not_pickled_in_the_models_place(tmp_path):
    session = make(tmp_path / "home")
    shutil.copy(DIGITS, tmp_path / "other")
    (tmp_path / "other").replace(tmp_path / "home/m.onnx")
    with pytest.raises(tenon.Error, match=r"m\.onnx has changed since"):
        pickle.dumps(session)


def test_a_session_runs_after_fork():
    script = f"""if True:
        import os, numpy, tenon
        options = tenon.SessionOptions(intra_op_num_threads=2)
        session = tenon.InferenceSession({str(DIGITS)!r}, options)
        feed = {{"image": numpy.ones((1, 1, 32, 32), "f")}}
        before = session.run_async(None, feed).result(60)
        if os.fork() == 0:
            os._exit(int(not numpy.array_equal(session.run_async(None, feed).result(60), before)))
        print(os.wait()[1])"""
    assert python("-c", script) == "0\n"
