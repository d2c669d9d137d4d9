"""The examples of docs/sessions.md, and the session's options from the command line."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import BUILD, EMULATOR, ROOT, TenonError, run_tenon, text_model
from onnx import numpy_helper

MODELS = Path(os.environ.get("TENON_SHARED", ROOT.parent / "shared")) / "models"
needs_models = pytest.mark.skipif(not MODELS.is_dir(), reason="needs the trained models")


def example(name, *args):
    command = [*EMULATOR, BUILD / "tests" / name, *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def sample(model):
    return numpy_helper.to_array(onnx.load_tensor(MODELS / model / "test_data_set_0/input_0.pb"))


def test_the_guides_code_is_the_examples():
    def squeezed(path):
        return "".join(path.read_text().split())

    examples = "".join(map(squeezed, (ROOT / "docs/examples").glob("*.c")))
    blocks = re.findall(r"```c\n(.*?)```", (ROOT / "docs/sessions.md").read_text(), re.DOTALL)
    assert blocks
    for line in "".join(blocks).splitlines():
        assert "".join(line.split()) in examples


def test_all_batches_run_in_the_hosts_arena(tmp_path):
    text = "(float[n, 4] x) => (float[n, 4] y) { t = MatMul(x, w)\n y = Sqrt(t) }"
    onnx.save(text_model(text, w=np.full((4, 4), 10, np.float32)), tmp_path / "model.onnx")
    done = example("fixed_memory", tmp_path / "model.onnx")
    assert done.stdout == "10, with 0 bytes of Tenon's\n" * 8, done.stderr
    assert done.stderr.count("us on thread 0") >= 8

    onnx.save(text_model(text, w=np.full((4, 4), -1, np.float32)), tmp_path / "model.onnx")
    done = example("fixed_memory", tmp_path / "model.onnx")
    assert done.returncode == 1
    assert "holds NaN at element 0" in done.stderr


def voice_by_onnxruntime(audio):
    session = onnxruntime.InferenceSession(MODELS / "silero_vad/model.onnx")
    state = np.zeros((2, 1, 128), np.float32)
    padded = np.concatenate([np.zeros(64, np.float32), audio])
    for start in range(0, len(audio) - 511, 512):
        feeds = {"input": padded[None, start : start + 576], "sr": np.array(16000), "state": state}
        voice, state = session.run(None, feeds)
        yield voice.item()


@needs_models
def test_a_face_and_a_voice_are_detected_together_as_onnxruntime_does(tmp_path):
    rgb = np.round(sample("ultraface")[0] * 128 + 127).astype(np.uint8).transpose(1, 2, 0)
    audio = np.tile(sample("silero_vad")[0], 12)
    rgb.tofile(tmp_path / "photo.rgb")
    audio.tofile(tmp_path / "speech.f32")
    models = [MODELS / name / "model.onnx" for name in ("ultraface", "silero_vad")]
    done = example("watch_and_listen", *models, tmp_path / "photo.rgb", tmp_path / "speech.f32")
    assert done.returncode == 0, done.stderr

    image = (rgb.transpose(2, 0, 1)[None].astype(np.float32) - 127) / 128
    (scores,), (boxes,) = onnxruntime.InferenceSession(models[0]).run(None, {"input": image})
    (face,) = re.findall(r"face (\S+) at (\S+) (\S+) (\S+) (\S+)", done.stdout)
    score, *box = map(float, face)
    assert score == pytest.approx(scores[:, 1].max(), abs=1e-4) and score > 0.9
    assert np.abs(boxes[scores[:, 1] > score - 1e-4] - box).max(axis=1).min() < 1e-4

    voice = np.array(re.findall(r"voice (\S+)", done.stdout), float)
    np.testing.assert_allclose(voice, list(voice_by_onnxruntime(audio)), atol=1e-4)


@needs_models
def test_the_executors_agree_bit_for_bit_on_a_detector():
    model, feeds = onnx.load(MODELS / "ultraface/model.onnx"), [sample("ultraface")]
    linear, dataflow = (
        run_tenon(model, feeds, "--threads", 3, "--set", "reuse=any", "--set", f"executor={name}")
        for name in ("linear", "dataflow")
    )
    assert [y.tobytes() for y in linear] == [y.tobytes() for y in dataflow]


def test_the_command_line_reaches_the_sessions_options():
    model = text_model("(float[2] x, float[2] sum) => (float[2] next) { next = Div(sum, x) }")
    (y,) = run_tenon(model, [np.float32([1, 2])], "--set", "state=sum=next")
    assert y.tolist() == [0, 0]
    with pytest.raises(TenonError, match=r"\(Div.*output 'next'.* NaN at element 1"):
        run_tenon(model, [np.float32([1, 0])], "--set", "state=sum=next", "--set", "check=nan")
