"""For each TFLite builtin, a recipe that draws a model of random shapes and options."""

from . import elementwise, layers, movement, reductions  # noqa: F401 (they register their cases)
from .draw import CASES, Draw, check_case

__all__ = ["CASES", "Draw", "check_case"]
