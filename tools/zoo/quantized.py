"""Trained models in 8 bits, as ONNX Runtime's quantiser writes them."""

from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import quantization

from tools.zoo.cache import model_path, recipe


class Noise(quantization.CalibrationDataReader):
    """Images like those that the benchmark feeds."""

    def __init__(self) -> None:
        self.images = iter(np.random.default_rng(1).standard_normal((4, 1, 3, 224, 224), "f"))

    def get_next(self) -> dict[str, Any] | None:
        return next(({"image": image} for image in self.images), None)


def calibrate(name: str, path: Path, **options: Any) -> None:
    quantization.quantize_static(model_path(name), path, Noise(), **options)


@recipe
def resnet50_int8(path: Path) -> None:
    """The defaults: QDQ, int8, one scale for each tensor."""
    calibrate("resnet50", path)


@recipe
def mobilenetv2_int8(path: Path) -> None:
    calibrate("mobilenetv2", path)


@recipe
def minilm_int8(path: Path) -> None:
    quantization.quantize_dynamic(model_path("minilm"), path)


# ONNX Runtime keeps these wholly in integers on x86-64, which it does not with its defaults.
UNSIGNED = {"activation_type": quantization.QuantType.QUInt8}


@recipe
def resnet50_qlinear(path: Path) -> None:
    calibrate("resnet50", path, quant_format=quantization.QuantFormat.QOperator, **UNSIGNED)


@recipe
def resnet50_per_channel(path: Path) -> None:
    calibrate("resnet50", path, per_channel=True, **UNSIGNED)


@recipe
def mobilenetv2_uint8(path: Path) -> None:
    calibrate("mobilenetv2", path, **UNSIGNED)
