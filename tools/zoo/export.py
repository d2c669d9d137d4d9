"""From PyTorch to ONNX."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


class Wrapper(nn.Module):
    """Gives a function of tensors the weights of the module that it calls."""

    def __init__(self, module: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.module = module
        self.function = function

    def forward(self, *tensors: Tensor) -> Any:
        return self.function(*tensors)


def export(
    module: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    path: Path,
    *,
    forward: Callable[..., Any] | None = None,
    axes: dict[str, dict[int, str]] | None = None,
    dynamo: bool = False,
) -> None:
    """Export `module`, or `forward(*inputs)`, which calls it.

    `inputs` maps names to examples, and `axes` maps names to the names of their open axes.
    """
    wrapper = Wrapper(module, forward or module).eval()
    options = {"input_names": list(inputs), "output_names": outputs, "opset_version": 18}
    if axes and dynamo:
        options["dynamic_shapes"] = (tuple(axes.get(name) for name in inputs),)
    elif axes:
        options["dynamic_axes"] = axes
    with torch.no_grad():
        torch.onnx.export(wrapper, tuple(inputs.values()), path, dynamo=dynamo, **options)


def export_on_images(
    module: nn.Module, path: Path, shape: tuple[int, ...] = (1, 3, 224, 224), **options: Any
) -> None:
    export(module, {"image": torch.zeros(shape)}, ["logits"], path, **options)
