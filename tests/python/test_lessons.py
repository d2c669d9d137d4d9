"""Each lesson of plugins/custom_example agrees with NumPy, and passes `tenon conform`."""

import json

import numpy as np
import onnx
import pytest
from arrays import normal
from cases import write_case
from harness import BUILD, ISAS, ROOT, TenonError, check, compiled_opcodes, node_model, tenon
from harness import text_model as any_text_model

LESSONS = sorted(path.stem for path in (ROOT / "plugins/custom_example").glob("*.c"))


def plugin(lesson):
    return "--plugin", BUILD / f"tests/lesson_{lesson}.so"


def text_model(text, **constants):
    return any_text_model(text, domains={"com.example": 1}, **constants)


def expect(lesson, name, inputs, outputs, **how):
    model, feeds = node_model(
        f"com.example::{name}", inputs, opset=1, n_outputs=len(outputs), **how
    )
    check(model, feeds, *plugin(lesson), oracle=lambda *_: outputs)


@pytest.mark.parametrize("lesson", LESSONS)
def test_each_lesson_passes_every_check(rng, tmp_path, lesson):
    cases = [tmp_path] if lesson == "detect" else []  # Its shapes cannot be guessed.
    if cases:
        inputs, outputs = detections(rng, 0.5, 5)
        model, feeds = node_model("com.example::Detect", inputs, opset=1, n_outputs=3)
        write_case(tmp_path / "case", model, [(feeds, outputs)])
    assert tenon("conform", *plugin(lesson), *cases).stdout.endswith(" passed, 0 failed\n")


def test_square_and_snake(rng):
    x = normal(rng, 3, 5)
    expect("square", "Square", [x], [x**2])
    expect("snake", "Snake", [x], [x + np.sin(2 * x) ** 2 / 2], alpha=2.0)


@pytest.mark.parametrize("constants", [[], [1]])
def test_cosine_scores_with_and_without_a_pack(rng, constants):
    x, w = normal(rng, 70, 9), normal(rng, 4, 9)
    y = 3 * x @ w.T / np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(w, axis=1))
    expect("cosine", "CosineScores", [x, w], [y], constants=constants, scale=3.0)
    with pytest.raises(TenonError, match=r"x is float32\[70,9\] and w float32\[9,4\]"):
        expect("cosine", "CosineScores", [x, w.T], [y], constants=constants)


def detections(rng, min_score, n_points):
    scores, deltas = rng.random(60, np.float32), normal(rng, 60, 2 + n_points, 2)
    centres, sizes = rng.random((60, 1, 2), np.float32), rng.random((60, 1, 2), np.float32) + 0.2
    places = centres + deltas * 0.1 * sizes
    extents = (sizes * np.exp(deltas * 0.2))[:, 1]
    low, high = places[:, 0] - extents / 2, places[:, 0] + extents / 2
    shared = (np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])).clip(0).prod(2)
    overlaps = shared / (extents.prod(1) + extents.prod(1)[:, None] - shared)
    kept = []
    for i in np.argsort(-scores):
        if scores[i] > min_score and (overlaps[i, kept] <= 0.3).all():
            kept.append(i)
    assert min_score > 1 or 1 < len(kept) < (scores > min_score).sum()
    inputs = [scores, deltas.reshape(60, -1), np.hstack([centres, sizes]).reshape(60, 4)]
    return inputs, [np.hstack([low, high])[kept], scores[kept], places[kept, 2:]]


@pytest.mark.parametrize(("min_score", "n_points"), [(0.5, 5), (0.5, 0), (2.0, 5)])
def test_detections_keep_their_key_points(rng, min_score, n_points):
    expect("detect", "Detect", *detections(rng, min_score, n_points), min_score=min_score)


@pytest.mark.parametrize("isa", ISAS)
def test_the_activation_fuses_into_conv(rng, isa):
    x, w = normal(rng, 1, 3, 5, 7), normal(rng, 19, 3, 1, 1)
    text = (
        "(float[1,3,5,7] x) => (float[1,19,5,7] y) { t = Conv(x, w) y = com.example.Softsign(t) }"
    )
    model, t = text_model(text, w=w), np.einsum("nchw,mc->nmhw", x, w[..., 0, 0])
    assert "com.example::Softsign" not in compiled_opcodes(model, *plugin("softsign"))
    check(model, [x], *plugin("softsign"), oracle=lambda *_: [t / (1 + abs(t))], isa=isa)


@pytest.mark.parametrize(("n", "opcodes"), [(6, ["com.example::SquaredDifference"]), (1, None)])
def test_the_rewrite_applies_unless_the_inputs_broadcast(rng, n, opcodes):
    a, b = normal(rng, 6), normal(rng, n)
    model = text_model(
        f"(float[6] a, float[{n}] b) => (float[6] y) {{ d = Sub(a, b) y = Mul(d, d) }}"
    )
    assert compiled_opcodes(model, *plugin("rewrite")) == (opcodes or compiled_opcodes(model))
    check(model, [a, b], *plugin("rewrite"), oracle=lambda *_: [(a - b) ** 2])


@pytest.mark.parametrize(
    ("dtype", "alpha", "server"),
    [("float32", 0.25, "override"), ("float32", 2.0, "std_ops"), ("float64", 0.25, "std_ops")],
)
def test_the_override_leaves_what_it_cannot_do(rng, tmp_path, dtype, alpha, server):
    x = normal(rng, 20).astype(dtype)
    model, feeds = node_model("LeakyRelu", [x], alpha=alpha)
    onnx.save(model, tmp_path / "model.onnx")
    report = json.loads(
        tenon("info", tmp_path / "model.onnx", "--json", *plugin("override")).stdout
    )
    assert report["nodes"][0]["plugin"] == server
    check(model, feeds, *plugin("override"), oracle=lambda *_: [np.where(x < 0, alpha * x, x)])
