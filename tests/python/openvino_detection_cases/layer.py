"""A node with its inputs, OpenVINO's answer for it, and random boxes to make one of."""

import io
from dataclasses import dataclass, field

import numpy as np
from arrays import pick
from harness import node_model
from openvino_layers import CORE, EXACT, layer_net

MAKERS = {}


@dataclass
class Layer:
    kind: str
    opset: int
    inputs: list
    attrs: dict = field(default_factory=dict)
    n_outputs: int = 1
    constants: tuple = ()

    def arguments(self):
        attrs = {key: value for key, value in self.attrs.items() if value != []}
        return {"n_outputs": self.n_outputs, "constants": self.constants, **attrs}

    def model(self, dynamic=False):
        opcode = f"openvino::{self.kind}"
        return node_model(
            opcode, self.inputs, opset=self.opset, dynamic=dynamic, **self.arguments()
        )

    def as_openvino_reads_it(self):
        net, _ = layer_net(self.kind, self.opset, self.inputs, **self.arguments())
        return CORE.read_model(net.xml(), bytes(net.weights))

    def expected(self):
        """What OpenVINO gives, with zeros where it leaves an output unwritten."""
        compiled = CORE.compile_model(self.as_openvino_reads_it(), "CPU", EXACT)
        feeds = self.model()[1]
        if self.kind == "ROIAlign":
            # Its memory is not safe once a list ends early.
            feeds[2] = np.maximum(feeds[2], 0)
        outputs = list(compiled(feeds).to_tuple())
        if self.kind == "ROIAlign":
            outputs[0][np.cumsum(self.inputs[2] == -1) > 0] = 0
        if self.kind == "Proposal" and self.opset >= 4:
            ends = outputs[0][:, 0].reshape(len(self.inputs[0]), -1) == -1
            outputs[1][np.cumsum(ends, 1).ravel() > 0] = 0
        return outputs


class OnnxForm(Layer):
    """A node of the domain org.openvinotoolkit, for OpenVINO to read from the same ONNX file."""

    def model(self, dynamic=False):
        opcode = f"org.openvinotoolkit::{self.kind}"
        return node_model(opcode, self.inputs, opset=1, dynamic=dynamic, **self.arguments())

    def as_openvino_reads_it(self):
        return CORE.read_model(io.BytesIO(self.model()[0].SerializeToString()))


def maker(function):
    MAKERS[function.__name__] = function
    return function


def flag(rng):
    return pick(rng, False, True)


def counts(rng, *limits):
    """A number from 1 to each limit."""
    return [int(rng.integers(1, limit + 1)) for limit in limits]


def distinct_scores(rng, *shape):
    """Scores in (0, 1) without ties, which OpenVINO leaves to its sorting algorithm."""
    n = int(np.prod(shape))
    return ((rng.permutation(n) + rng.uniform(0.2, 0.8, n)) / n).astype(np.float32).reshape(shape)


def boxes(rng, *shape, extent=1.0):
    """Boxes that often overlap, and at times reach out of a square of this side."""
    centres = rng.uniform(0.1, 0.9, (*shape, 2))
    halves = rng.uniform(0.03, 0.3, (*shape, 2))
    return (extent * np.concatenate([centres - halves, centres + halves], -1)).astype(np.float32)
