"""What a case is, and the means to write one down."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

Array = np.ndarray

INT64_MAX = 2**63 - 1
INT64_MIN = -(2**63)
BN_EPSILON = 0.125


@dataclass
class Case:
    """A model, its data sets (one tuple of inputs each) and any files beside the model."""

    model: onnx.ModelProto
    data_sets: Sequence[tuple[Array, ...]]
    oracle: Callable[..., Sequence[Array]] | None = None
    files: dict[str, bytes] = field(default_factory=dict)


class Rng:
    """Random tensors, seeded by the case name so that cases do not affect each other."""

    def __init__(self, name: str) -> None:
        self._generator = np.random.default_rng(zlib.crc32(name.encode()))

    def ints(self, low: int, high: int, *shape: int, dtype: type = np.int64) -> Array:
        """Return integers from low to high, both included."""
        return np.asarray(self._generator.integers(low, high + 1, shape), dtype)

    def floats(self, *shape: int) -> Array:
        """Return multiples of 1/64 in [-1, 1]: short dot products are exact in any order."""
        return np.asarray(self.ints(-64, 64, *shape) / 64, np.float32)

    def batch_norm(self, prefix: str, channels: int) -> dict[str, Array]:
        """Return BatchNormalization parameters that fold exactly with BN_EPSILON."""
        variance = 4.0 ** self.ints(-1, 1, channels) - BN_EPSILON
        parts = {f"{prefix}_{part}": self.floats(channels) for part in ("scale", "bias", "mean")}
        return {**parts, f"{prefix}_var": variance.astype(np.float32)}


CASES: dict[str, Callable[[Rng], Case]] = {}


def case(function: Callable[[Rng], Case]) -> Callable[[Rng], Case]:
    """Register a case under its function's name."""
    CASES[function.__name__] = function
    return function


def f32(values: object) -> Array:
    """Return a float32 tensor."""
    return np.array(values, np.float32)


def i32(values: object) -> Array:
    """Return an int32 tensor."""
    return np.array(values, np.int32)


def i64(values: object) -> Array:
    """Return an int64 tensor."""
    return np.array(values, np.int64)


def build(opset: int, text: str, /, **initializers: Array) -> onnx.ModelProto:
    """Build a model from ONNX text syntax: a graph signature and body, then any functions."""
    imports = [helper.make_opsetid("", opset)]
    ir_version = max(4, helper.find_min_ir_version_for(imports))
    model = onnx.parser.parse_model(f"<ir_version: {ir_version}> main {text}")
    if model.functions:
        imports.append(helper.make_opsetid("local", 1))
    model.opset_import.extend(imports)
    for name, value in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    return model
