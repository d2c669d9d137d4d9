"""Writing cases for `tenon conform`. It needs the `onnx` package."""

import errno
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

__all__ = ["write_case"]


def _encode(value: Any, name: str) -> bytes:
    if isinstance(value, bytes):
        return value
    return bytes(numpy_helper.from_array(np.asarray(value), name).SerializeToString())


def write_case(
    folder: str | os.PathLike[str],
    model: onnx.ModelProto | str | os.PathLike[str],
    data_sets: Iterable[tuple[Sequence[Any], Sequence[Any] | None]],
) -> None:
    """Make the new `folder` a case of `model`.

    Each data set is a list of inputs and a list of expected outputs, in the graph's order. Each
    is anything that `numpy.asarray` takes, or the `bytes` of a `.pb` file, as for a sequence. With
    None for the outputs, their files are left for you to add.
    """
    proto = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    constants = {tensor.name for tensor in proto.graph.initializer}
    input_names = [x.name for x in proto.graph.input if x.name not in constants]
    output_names = [x.name for x in proto.graph.output]

    files = {"model.onnx": proto.SerializeToString()}
    data_sets = list(data_sets)
    for index, (inputs, outputs) in enumerate(data_sets):
        for side, names, values in (
            ("input", input_names, inputs),
            ("output", output_names, outputs),
        ):
            if values is None and side == "output":
                continue
            if not isinstance(values, list | tuple) or len(values) != len(names):
                raise ValueError(
                    f"data set {index} needs a list with an {side} for each of {names}"
                )
            for i, (name, value) in enumerate(zip(names, values, strict=True)):
                files[f"test_data_set_{index}/{side}_{i}.pb"] = _encode(value, name)

    if os.path.lexists(folder):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(folder))
    Path(folder).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".tenon-", dir=Path(folder).parent) as aside:
        draft = Path(aside, "case")
        draft.mkdir()
        for index in range(len(data_sets)):
            (draft / f"test_data_set_{index}").mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
        draft.rename(folder)
