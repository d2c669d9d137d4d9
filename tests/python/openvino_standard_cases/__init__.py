"""Seeded random cases of OpenVINO's ordinary layers, and a check of many of them in one IR."""

from . import elementwise, movement, products  # noqa: F401 (they register their cases)
from .case import MAKERS, check_cases

__all__ = ["MAKERS", "check_cases"]
