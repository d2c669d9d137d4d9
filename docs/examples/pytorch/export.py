"""Exports a network that has a custom operator, and writes cases for that operator.

Usage: python export.py    (it writes network.onnx and cases/ in the current folder)
"""

import torch
from tenon.cases import write_case


def gate(x: torch.Tensor, control: torch.Tensor, beta: float) -> torch.Tensor:
    if torch.onnx.is_in_onnx_export():
        return torch.onnx.ops.symbolic(
            "com.example::Gate",
            (x, control),
            {"beta": beta},
            dtype=x.dtype,
            shape=x.shape,
            version=1,
        )
    return x * torch.sigmoid(beta * control)


class Gate(torch.nn.Module):
    def forward(self, x: torch.Tensor, control: torch.Tensor) -> torch.Tensor:
        return gate(x, control, beta=1.5)


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.value = torch.nn.Linear(16, 32)
        self.control = torch.nn.Linear(16, 32)
        self.gate = Gate()
        self.head = torch.nn.Linear(32, 4)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.gate(self.value(x), self.control(x)))


def export(module: torch.nn.Module, path: str, *examples: torch.Tensor) -> None:
    """Leave the first axis of each input open."""
    batch = [{0: "batch"} for _ in examples]
    torch.onnx.export(module.eval(), examples, path, dynamic_shapes=batch, external_data=False)


def main() -> None:
    export(Network(), "network.onnx", torch.zeros(2, 16))

    export(Gate(), "gate.onnx", torch.zeros(2, 37), torch.zeros(2, 37))
    samples = [[torch.randn(n, 37), 10 * torch.randn(n, 37)] for n in (1, 5, 0, 2000)]
    write_case("cases/gate", "gate.onnx", [(inputs, [Gate()(*inputs)]) for inputs in samples])


if __name__ == "__main__":
    main()
