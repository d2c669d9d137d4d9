"""Writing cases for `tenon conform`. It needs the `onnx` package."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper


def write_case(
    folder: str | os.PathLike[str],
    model: onnx.ModelProto | str | os.PathLike[str],
    data_sets: Iterable[tuple[Sequence[Any], Sequence[Any]]],
) -> None:
    """Make the new `folder` a case of `model`.

    Each data set is a list of inputs and a list of expected outputs, in the graph's order. They
    are tensors: anything that `numpy.asarray` takes.
    """
    proto = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    constants = {tensor.name for tensor in proto.graph.initializer}
    input_names = [x.name for x in proto.graph.input if x.name not in constants]
    output_names = [x.name for x in proto.graph.output]

    files = {"model.onnx": proto.SerializeToString()}
    for index, (inputs, outputs) in enumerate(data_sets):
        for side, names, values in (
            ("input", input_names, inputs),
            ("output", output_names, outputs),
        ):
            if not isinstance(values, list | tuple) or len(values) != len(names):
                raise ValueError(
                    f"data set {index} needs a list with an {side} for each of {names}"
                )
            for i, (name, value) in enumerate(zip(names, values, strict=True)):
                tensor = numpy_helper.from_array(np.asarray(value), name)
                files[f"test_data_set_{index}/{side}_{i}.pb"] = tensor.SerializeToString()

    Path(folder).mkdir(parents=True)
    for name, content in files.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_bytes(content)
