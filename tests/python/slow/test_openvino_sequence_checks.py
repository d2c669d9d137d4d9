"""The checks of `tenon conform`, on the sequence layers for which it can make up no node."""

import numpy as np
from cases import write_case
from harness import BUILD, node_model, tenon, text_model
from openvino_layers import openvino_layer
from test_openvino_loops import iterator
from test_openvino_recurrent import layer
from test_yuv import layer_inputs, random_frames

LOOP = text_model(
    """(int64 n, bool go, float[N] x, float[1] first) => (float[M] y) {
    y = openvino.Loop(n, go, x, first) <
        input_map = [2, 0, 0, 0, -1, 1, 1,  3, 1, 0, 0, 0, 0, 0], back_edges = [0, 1],
        output_map = [0, 0, 0, 0, -1, 1, 1], body = g (a, b) => (c) { c = Add(a, b) }> }""",
    domains={"openvino": 5},
)


def layers(rng):
    """Yield each layer's type, opset, inputs and other arguments."""

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    def ints(high, *shape):
        return rng.integers(0, high, shape, np.int32)

    for kind in ("RNN", "GRU", "AUGRU", "LSTM"):
        for form in ("Cell", "Sequence"):
            inputs, arguments = layer(rng, kind, form == "Sequence")
            if kind == "AUGRU" and form == "Sequence":
                arguments["constants"] = [2, *arguments["constants"]]
            yield (
                kind + form,
                "ie_internal_opset" if kind == "AUGRU" else 5,
                inputs.values(),
                arguments,
            )
    for pixels in ("nv12", "i420"):
        for target, dtype in (("RGB", np.uint8), ("BGR", np.float32)):
            inputs = layer_inputs(random_frames(rng, 2, 70, 266, dtype), pixels, target == "RGB")
            yield f"{pixels.upper()}to{target}", 8, inputs, {}
    logits, merges = normal(5, 40, 131), {"ctc_merge_repeated": True}
    yield "CTCGreedyDecoder", 1, [logits, np.ones((5, 40), np.float32)], merges
    inputs = [logits, 30 + ints(10, 5), ints(130, 5, 40), 1 + ints(9, 5)]
    yield "CTCLoss", 4, inputs, {**merges, "preprocess_collapse_repeated": False, "unique": False}
    yield (
        "GatherTree",
        1,
        [ints(99, 70, 50, 9), ints(9, 70, 50, 9), 1 + ints(70, 50), np.int32(3)],
        {},
    )
    inputs = [normal(9, 77), ints(9, 3000), np.sort(ints(50, 3000)), np.int32(52), np.int32(1)]
    yield "EmbeddingSegmentsSum", 3, [*inputs, normal(3000)], {"constants": (3,)}
    framing = [np.hamming(50).astype(np.float32), np.int32(60), np.int32(16)]
    yield "STFT", 15, [normal(2, 5000), *framing], {"constants": (2, 3), "transpose_frames": True}
    arguments = {"constants": (2, 3), "center": True, "normalized": True}
    yield "ISTFT", 16, [normal(2, 31, 300, 2), *framing], arguments
    for alignment in ("tensorflow", "pytorch"):
        arguments = {"output_type": "i32", "global_seed": 1, "op_seed": 2, "alignment": alignment}
        inputs = [np.int32([3, 7001]), np.int32(-2), np.int32(9)]
        yield "RandomUniform", 8, inputs, {"constants": (0,), **arguments}


def test_they_pass_every_check(rng, tmp_path):
    for i, (kind, opset, inputs, arguments) in enumerate(layers(rng)):
        expected = openvino_layer(kind, opset, inputs, **arguments)
        model, feeds = node_model(f"openvino::{kind}", list(inputs), opset=16, **arguments)
        write_case(tmp_path / f"case_{i}_{kind}", model, [(feeds, expected)])
    feeds = [np.float32([1, 2, 3]), np.float32([10])]
    write_case(tmp_path / "case_iterator", iterator(), [(feeds, [np.float32([11, 13, 16])])])
    feeds = [np.array(2), np.array(True), *feeds]
    write_case(tmp_path / "case_loop", LOOP, [(feeds, [np.float32([11, 13])])])
    tenon(
        "conform",
        "--plugin",
        BUILD / "openvino_ops.so",
        "--filter",
        "*case_*",
        "--atol",
        1e-4,
        tmp_path,
    )
