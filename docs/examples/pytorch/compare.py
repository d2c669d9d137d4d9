"""Runs the exported network, with its operator in Python and in C, and holds it against PyTorch."""

import numpy as np
import tenon
import torch
from export import Network
from numpy.typing import NDArray


def gate(x: NDArray[np.float32], control: NDArray[np.float32], beta: float) -> NDArray[np.float32]:
    return np.asarray(x / (1 + np.exp(-beta * control)))


prototype = tenon.Operator(
    "com.example::Gate", gate, signature="x: T, control: T -> y: T", attributes="beta: float = 1"
)
network, x = Network(), torch.randn(8, 16)

for name, options in {
    "Python": tenon.SessionOptions(operators=[prototype]),
    "C": tenon.SessionOptions(plugins=["gate.so"]),
}.items():
    (y,) = tenon.InferenceSession("network.onnx", options).run(None, {"x": x})
    np.testing.assert_allclose(y, network(x).detach(), atol=1e-5)
    print(f"The operator in {name} agrees with PyTorch.")
