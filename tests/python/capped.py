"""Runs `tenon` under caps on memory, time and stack, and builds small models that cost much.

The caps are guards against a blow-up, far above what is needed; they are no timings.
"""

import resource
import subprocess

import numpy as np
import onnx
from harness import EMULATOR, HAS_SANITIZER, TENON, text_model
from onnx import helper
from tflite_models import Model, Subgraph

X = np.float32([1, 2])


def set_caps():
    """A sanitizer or an emulator needs far more addresses and stack than the program."""
    is_native = not HAS_SANITIZER and not EMULATOR
    resource.setrlimit(resource.RLIMIT_CPU, (30 if is_native else 600,) * 2)
    if is_native:
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10,) * 2)


def capped(*args, status=0, n_threads=1):
    """Return what the program prints: on stderr, if it must fail."""
    command = [*EMULATOR, TENON, *map(str, args), "--threads", str(n_threads)]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=set_caps)
    assert done.returncode == status, f"exit {done.returncode}: {done.stderr[:500]}"
    return done.stderr if status else done.stdout


def saved(folder, model):
    """Write an ONNX or TFLite model, an IR or bytes, and return the path. A path stays."""
    if isinstance(model, onnx.ModelProto):
        model = model.SerializeToString()
    if isinstance(model, bytes):
        (folder / "model.onnx").write_bytes(model)
        return folder / "model.onnx"
    if isinstance(model, Model):
        return model.save(folder / "model.tflite")
    return model.save(folder) if hasattr(model, "save") else model


def result(folder, model, *feeds):
    """The first output, for these inputs."""
    inputs = []
    for i, feed in enumerate(feeds):
        np.save(folder / f"x{i}.npy", feed)
        inputs += ["-i", folder / f"x{i}.npy"]
    capped("run", saved(folder, model), *inputs, "--save", folder)
    return np.load(folder / "output_0.npy").tolist()


def refusal(folder, model):
    return capped("info", saved(folder, model), status=1)


def field(number, payload):
    """A protobuf field of bytes."""
    length, n = b"", len(payload)
    while n > 127:
        length, n = length + bytes([n & 127 | 128]), n >> 7
    return bytes([number << 3 | 2]) + length + bytes([n]) + payload


def model_around(graph):
    """The bytes of an ONNX model, given those of its graph."""
    head = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 21)])
    return head.SerializeToString() + field(7, graph)


def function_tower(height, n_calls, bottom="y = Neg(x)"):
    """Each function calls the one below it `n_calls` times in a row."""
    head = '<domain: "t", opset_import: ["": 21, "t": 1]>'
    names = ["x", *(f"v{i}" for i in range(n_calls - 1)), "y"]
    text = (
        f"(float[2] x) => (float[] y) {{ y = t.F{height}(x) }} {head} F0 (x) => (y) {{ {bottom} }}"
    )
    for level in range(height):
        calls = " ".join(f"{names[i + 1]} = t.F{level}({names[i]})" for i in range(n_calls))
        text += f" {head} F{level + 1} (x) => (y) {{ {calls} }}"
    return text_model(text, domains={"t": 1})


def subgraph_tower(height, n_calls, n_negations=1):
    """Likewise in TFLite, where each subgraph calls the next."""
    model = Model()
    levels = [model, *(Subgraph(model) for _ in range(height))]
    for level in levels:
        y = level.input(X)
        for _ in range(n_calls if level.index < height else 0):
            y = level.op("CALL", [y], subgraph=level.index + 1)
        for _ in range(n_negations if level.index == height else 0):
            y = level.op("NEG", [y])
        level.returns(y)
    return model
