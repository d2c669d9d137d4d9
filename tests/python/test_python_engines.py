"""Engine files and refitting, through the Python package."""

import pickle

import numpy as np
import pytest
from harness import text_model
from package import COUNTER, session_of, tenon

TEXT = "(float[N,20] x) => (float[N,20] y) { y = MatMul(x, w) }"
W = np.arange(400, dtype=np.float32).reshape(20, 20)
EYE = {"x": np.eye(20, dtype=np.float32)}


def test_an_engine_loads_from_bytes():
    session = tenon.InferenceSession(session_of(COUNTER).serialize_engine())
    assert session.run(None, {"n": 5, "start": 2}) == [7]


def test_a_copied_engine_outlives_its_file(tmp_path):
    session_of(TEXT, {"w": W}).save_engine(tmp_path / "e")
    session = tenon.InferenceSession(tmp_path / "e", tenon.SessionOptions(settings=["files=copy"]))
    (tmp_path / "e").write_bytes(b"gone")
    np.testing.assert_array_equal(session.run(None, EYE)[0], W)
    np.testing.assert_array_equal(session.get_weight("w"), W)


def test_refit_yields_a_session_that_pickles_and_leaves_the_old_one():
    old = session_of(TEXT, {"w": W})
    assert old.get_weights() == [tenon.NodeArg("w", "tensor(float)", [20, 20])]
    weight = old.get_weight("w")
    weight *= 2
    new = old.refit({"w": weight})
    weight[:] = 0
    for session, factor in [(old, 1), (new, 2), (pickle.loads(pickle.dumps(new)), 2)]:
        np.testing.assert_array_equal(session.run(None, EYE)[0], factor * W)


@pytest.mark.parametrize("weights", [{"v": W}, {"w": W[1:]}, {"w": W.astype(np.float64)}])
def test_a_mismatch_has_its_own_status(weights):
    with pytest.raises(tenon.InvalidArgument) as caught:
        session_of(TEXT, {"w": W}).refit(weights)
    assert caught.value.status == tenon.Status.REFIT_MISMATCH


def test_refit_takes_only_a_mapping():
    with pytest.raises(TypeError, match="weights"):
        session_of(TEXT, {"w": W}).refit([("w", W)])


def test_outputs_follow_a_refitted_shape():
    old = session_of("(float[6] x) => (float[] y) { y = Reshape(x, s) }", {"s": [2, 3]})
    new = old.refit({"s": np.array([3, 2])})
    assert [session.get_outputs()[0].shape for session in (old, new)] == [[2, 3], [3, 2]]


def test_outputs_follow_the_transforms_that_an_engine_carries():
    text = "(float[N,3,H,W] x) => (float[N,3,H,W] y) { y = Relu(x) }"
    engine = session_of(text, transforms=["layout host=nhwc"]).serialize_engine()
    assert tenon.InferenceSession(engine).get_outputs()[0].shape == ["N", "H", "W", 3]


def test_an_engine_holds_the_cache_as_it_was_when_the_model_was_loaded(tmp_path):
    text = "(float[1, 1] x) => (float[1, 1] y) { y = MatMul(x, w) }"
    model = text_model(text, w=np.float32([[1]])).SerializeToString()
    (cache := tmp_path / "cache").write_text("tenon-calibration 1\nrange 0 255 x\nrange 0 255 y\n")
    options = tenon.SessionOptions(transforms=[f"quantize cache={cache}"])
    session = tenon.InferenceSession(model, options)
    engine = session.serialize_engine()
    # The same options, repeated, are not applied again.
    sessions = [session, tenon.InferenceSession(engine, options)]
    cache.write_text("tenon-calibration 1\nrange 0 1 x\nrange 0 1 y\n")
    for each in (*sessions, tenon.InferenceSession(session.serialize_engine())):
        assert each.run(None, {"x": [[7.3]]})[0].item() == pytest.approx(7)
