"""Seeded random nodes of OpenVINO's detection layers. `MAKERS` has a function for each kind."""

from . import (  # noqa: F401 (they register their cases)
    onnx_forms,
    priors,
    proposals,
    regions,
    suppression,
)
from .layer import MAKERS, Layer, boxes

__all__ = ["MAKERS", "Layer", "boxes"]
