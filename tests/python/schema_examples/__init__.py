"""Small valid uses of the official operators: see `Example` in schema_cases.py.

An operator that is not listed needs no attribute, and takes inputs of shape (2, 3).
"""

from . import (  # noqa: F401 (they register their cases)
    arithmetic,
    control,
    layers,
    ml,
    movement,
    sequences,
    training,
)
from .registry import EXAMPLES

__all__ = ["EXAMPLES"]
