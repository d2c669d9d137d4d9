"""The models that are measured, and the inputs that they get."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper

Array = NDArray[Any]
Arrays = dict[str, Array]


class BenchError(Exception):
    """A model cannot be compared. The message says why."""


@dataclass(frozen=True)
class Workload:
    """A model, with the sizes of its open dims in each step; a dim that is not named is 1."""

    name: str
    steps: list[dict[str, int]] = field(default_factory=lambda: [{}])
    override: Callable[[], Arrays] = dict
    tolerance: float = 0  # the least that is allowed, whatever the option says


def speech() -> Arrays:
    samples = np.sin(np.arange(576, dtype=np.float32) / 9)[None]
    return {"input": samples, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}


# One code that is rounded the other way in an early layer changes many in the later ones: two
# float evaluations of mobilenetv2_int8 differ by 0.11.
QUANTIZED = 0.15

DECODING = [{"past": n, "total": n + 1} for n in range(96, 128)]

SUITES = {
    "core": [
        Workload("resnet18"),
        Workload("resnet50"),
        Workload("mobilenetv2"),
        Workload("efficientnet_b0"),
        Workload("minilm", [{"sequence_length": 128}]),
        Workload("whisper_encoder"),
        Workload("lstm"),
    ],
    "special": [
        Workload("distilgpt2", DECODING),
        Workload("yolo"),
        Workload("silero_vad", override=speech),
        Workload("mlp"),
    ],
    "int8": [
        Workload("resnet50_int8", tolerance=QUANTIZED),
        Workload("mobilenetv2_int8", tolerance=QUANTIZED),
        Workload("minilm_int8", [{"sequence_length": 128}], tolerance=QUANTIZED),
    ],
    "uint8": [
        Workload("resnet50_qlinear", tolerance=QUANTIZED),
        Workload("resnet50_per_channel", tolerance=QUANTIZED),
        Workload("mobilenetv2_uint8", tolerance=QUANTIZED),
    ],
    "int4": [
        Workload("distilgpt2_int4", DECODING),
        Workload("distilgpt2_int4_level4", DECODING, tolerance=0.03),
    ],
    "further": [
        Workload("resnext50"),
        Workload("densenet121"),
        Workload("inception_v3"),
        Workload("mobilenetv3"),
        Workload("regnet_y"),
        Workload("convnext_tiny"),
        Workload("shufflenet_v2"),
        Workload("deeplabv3"),
        Workload("distilbert"),
        Workload("t5_encoder"),
        Workload("dinov2_small"),
        Workload("wav2vec2"),
    ],
}


def make_input(value: Any, dims: dict[str, int]) -> Array:
    """Floats are random. Integers are 1, which is valid as a token, a mask or a type."""
    name = value.type.removeprefix("tensor(").removesuffix(")").upper()
    if name == "STRING" or name not in TensorProto.DataType.keys():  # noqa: SIM118 - an enum
        raise BenchError(f"cannot make up input {value.name}, a {value.type}")
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    shape = [dim if isinstance(dim, int) else dims.get(dim, 1) for dim in value.shape]
    rng = np.random.default_rng(0)
    return np.asarray(rng.standard_normal(shape) if dtype.kind == "f" else np.ones(shape), dtype)


def prepare(workload: Workload, model: Path, folder: Path) -> list[Array]:
    """Write the files that driver.c reads, and return the right outputs of the last step."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    oracle = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    steps = [
        {value.name: make_input(value, dims) for value in oracle.get_inputs()} | workload.override()
        for dims in workload.steps
    ]
    expected: list[Array] = oracle.run(None, steps[-1])

    plan: list[object] = [len(steps[-1]), len(expected), len(steps)]
    for value, output in zip(oracle.get_outputs(), expected, strict=True):
        plan += [value.name, output.itemsize]
    for feeds in steps:
        for name, x in feeds.items():
            plan += [name, helper.np_dtype_to_tensor_dtype(x.dtype), x.itemsize, x.ndim, *x.shape]
    (folder / "plan").write_text("".join(f"{item}\n" for item in plan))
    for i, x in enumerate(steps[-1].values()):
        x.tofile(folder / f"input_{i}")
        np.save(folder / f"input_{i}.npy", x)
    return expected
