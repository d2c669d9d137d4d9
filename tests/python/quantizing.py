"""Running `tenon quantize` on a model and arrays, and reading what it wrote."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from arrays import normal
from harness import run_onnxruntime, tenon, text_model
from onnx import numpy_helper


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def write_samples(folder, samples):
    """A sample is an array, or a list with one for each input."""
    folder.mkdir()
    for i, sample in enumerate(samples):
        if isinstance(sample, list):
            (folder / str(i)).mkdir()
            for k, value in enumerate(sample):
                np.save(folder / f"{i}/input_{k}.npy", value)
        else:
            np.save(folder / f"{i}.npy", sample)
    return folder


class Written(NamedTuple):
    model: onnx.ModelProto
    warnings: str
    report: dict | None = None

    def nodes(self, opcode):
        return [node for node in self.model.graph.node if node.op_type == opcode]

    def constant(self, name):
        return next(
            numpy_helper.to_array(t) for t in self.model.graph.initializer if t.name == name
        )

    def source(self, name):
        return next((node for node in self.model.graph.node if name in node.output), None)

    def coding(self, name):
        """The scale and the zero point of an operand that is dequantised; else None."""
        node = self.source(name)
        is_coded = node and node.op_type == "DequantizeLinear"
        return (self.constant(node.input[1]), self.constant(node.input[2])) if is_coded else None

    def codes(self, name):
        return self.constant(self.source(name).input[0])

    def error(self, model, feeds):
        """Of the first output, against that of `model`, both by ONNX Runtime."""
        return relative_error(
            run_onnxruntime(self.model, feeds)[0], run_onnxruntime(model, feeds)[0]
        )


def write(command, model, *args, samples=None):
    """Run `tenon quantize` or `tenon save`. ONNX's checker must accept the file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "float.onnx")
        if samples is not None:
            args = *args, "--json", "--calibration", write_samples(folder / "samples", samples)
        done = tenon(command, folder / "float.onnx", "-o", folder / "out.onnx", *args)
        written = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(written, full_check=True)
    return Written(written, done.stderr, None if samples is None else json.loads(done.stdout))


def quantize(model, samples, *args):
    return write("quantize", model, *args, samples=samples)


def residual_network(rng, opset=17):
    """Its nodes are named after their outputs."""
    model = text_model(
        """(float[N, 3, 8, 8] x) => (float[N, 5] y) {
            conv1 = Conv<pads = [1, 1, 1, 1]>(x, w1)
            norm = BatchNormalization(conv1, gain, shift, mean, variance)
            relu1 = Relu(norm)
            pool = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(relu1)
            conv10 = Conv<pads = [1, 1, 1, 1]>(pool, w2, b2)
            sum = Add(conv10, pool)
            relu2 = Relu(sum)
            average = GlobalAveragePool(relu2)
            flat = Flatten(average)
            y = Gemm<transB = 1>(flat, w3, b3) }""",
        opset,
        w1=normal(rng, 6, 3, 3, 3),
        gain=normal(rng, 6),
        shift=normal(rng, 6),
        mean=normal(rng, 6),
        variance=rng.uniform(20, 30, 6).astype(np.float32),
        w2=normal(rng, 6, 6, 3, 3) / 7,
        b2=normal(rng, 6),
        w3=normal(rng, 5, 6),
        b3=normal(rng, 5),
    )
    for node in model.graph.node:
        node.name = node.output[0]
    return model, [normal(rng, 2, 3, 8, 8) for _ in range(4)]


def product(weights, opset=17):
    text = f"(float[N, {weights.shape[0]}] x) => (float[N, ?] y) {{ y = MatMul(x, w) }}"
    return text_model(text, opset, w=np.float32(weights))
