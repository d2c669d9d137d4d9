"""Seeded random cases for the OpenVINO layers that index, rearrange, pool and normalise.

`DRAWERS` has a function for each layer that draws one case. Its expected outputs come from the
`openvino` package, unless the case brings its own.
"""

from . import arithmetic, images, indexing  # noqa: F401 (they register their cases)
from .case import DRAWERS, F32, I32, I64, Case, ask_openvino, check_cases, draw, side_by_side
from .images import binary_net

__all__ = [
    "DRAWERS",
    "F32",
    "I32",
    "I64",
    "Case",
    "ask_openvino",
    "binary_net",
    "check_cases",
    "draw",
    "side_by_side",
]
