"""The models that are measured, and the inputs that they get."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType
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
    is_given: bool = False  # no recipe makes it: it lies in a folder that the user names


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
    "tflite": [
        Workload("keras_mobilenetv2_float"),
        Workload("keras_mobilenetv2_int8", tolerance=QUANTIZED),
        Workload("keywords_hybrid", tolerance=QUANTIZED, is_given=True),
        Workload("keywords_int8", tolerance=QUANTIZED, is_given=True),
        Workload("person_float", is_given=True),
        Workload("person_int8", tolerance=QUANTIZED, is_given=True),
        Workload("cifar_float", is_given=True),
        Workload("cifar_int8", tolerance=QUANTIZED, is_given=True),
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


def ask_onnxruntime(workload: Workload, model: Path) -> tuple[list[Arrays], Arrays]:
    """Return the inputs of each step, and the right outputs of the last."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    oracle = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    steps = [
        {value.name: make_input(value, dims) for value in oracle.get_inputs()} | workload.override()
        for dims in workload.steps
    ]
    names = [value.name for value in oracle.get_outputs()]
    return steps, dict(zip(names, oracle.run(None, steps[-1]), strict=True))


def ask_litert(model: Path, input_names: list[str]) -> tuple[list[Arrays], Arrays]:
    """Likewise, by the reference kernels. Quantised inputs are spread over their codes."""
    oracle = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    oracle.allocate_tensors()
    feeds = {}
    for name, value in zip(input_names, oracle.get_input_details(), strict=False):
        x = np.random.default_rng(0).standard_normal(value["shape"])
        dtype, (scale, _) = np.dtype(value["dtype"]), value["quantization"]
        if scale:
            x = np.rint(np.interp(x, [-3, 3], [np.iinfo(dtype).min, np.iinfo(dtype).max]))
        feeds[name] = (x if scale or dtype.kind == "f" else np.ones_like(x)).astype(dtype)
        oracle.set_tensor(value["index"], feeds[name])
    oracle.invoke()
    return [feeds], {y["name"]: oracle.get_tensor(y["index"]) for y in oracle.get_output_details()}


def write_plan(steps: list[Arrays], expected: Arrays, folder: Path) -> None:
    """Write the files that driver.c reads."""
    plan: list[object] = [len(steps[-1]), len(expected), len(steps)]
    for name, output in expected.items():
        plan += [name, output.itemsize]
    for feeds in steps:
        for name, x in feeds.items():
            plan += [name, helper.np_dtype_to_tensor_dtype(x.dtype), x.itemsize, x.ndim, *x.shape]
    (folder / "plan").write_text("".join(f"{item}\n" for item in plan))
    for i, x in enumerate(steps[-1].values()):
        x.tofile(folder / f"input_{i}")
        np.save(folder / f"input_{i}.npy", x)
