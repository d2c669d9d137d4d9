"""Circle files against onert, which runs in a process of its own since it may abort."""

import importlib.util
import pickle
import subprocess
import sys

import numpy as np
import pytest
from harness import assert_same
from package import tenon
from test_tflite import MODELS, F, dense_layer, ggml_model, onert_cases, sparse_constant
from tflite_models import Model, run_tenon

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("onert"), reason="needs onert")

ONERT = """import pickle, sys
from onert import infer
results = infer.session(sys.argv[1]).infer(pickle.load(sys.stdin.buffer))
open(sys.argv[2], "wb").write(pickle.dumps([result.copy() for result in results]))"""


def run_onert(path, feeds, folder):
    command = [sys.executable, "-c", ONERT, path, folder / "results"]
    subprocess.run(command, input=pickle.dumps(feeds), check=True, timeout=600)
    return pickle.loads((folder / "results").read_bytes())


def check(model, folder, **tolerance):
    expected = run_onert(model.save(folder / "model.circle"), model.feeds, folder)
    assert_same(run_tenon(model), expected, **tolerance)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*/*.circle")), ids=lambda path: path.stem)
def test_a_sample_agrees_with_onert(rng, path, tmp_path):
    session = tenon.InferenceSession(path)
    feed = {
        end.name: rng.uniform(0, 3, end.shape).astype(F if "float" in end.type else np.int32)
        for end in session.get_inputs()
    }
    expected = run_onert(path, list(feed.values()), tmp_path)
    for got, want in zip(session.run(None, feed), expected, strict=True):
        assert_same([got.ravel()], [want.ravel()], atol=1e-4 * np.abs(want).max())


@pytest.mark.parametrize("name", "INSTANCE_NORM RMS_NORM ROPE AddV2 All BatchMatMulV2 BroadcastTo Erf FusedBatchNormV3 Einsum MatrixBandPart".split())
def test_an_operator_agrees_with_onert(rng, name, tmp_path):
    check(next(model for each, model, _ in onert_cases(rng) if each == name), tmp_path)


@pytest.mark.parametrize("kind", ["GGML_Q4_0", "GGML_Q8_0"])
def test_ggml_blocks_agree_with_onert(rng, kind, tmp_path):
    # onert rounds the activations to 8 bits.
    check(ggml_model(rng, kind)[0], tmp_path, atol=0.02)


@pytest.mark.parametrize("form", ["sparse", "shuffled"])
def test_weights_are_read_as_onert_reads_them(rng, form, tmp_path):
    model, x = Model(circle=True), rng.normal(size=(1, 8)).astype(F)
    w = (rng.normal(size=(32, 8)) * (rng.random((32, 8)) < 0.1)).astype(F)
    if form == "sparse":
        dense_layer(model, x, sparse_constant(model, w, (16, 1), 2))
    else:
        dense_layer(model, x, w, weights_format=127)
    model.tensors[-1].shape = [1, 32]
    check(model, tmp_path)
