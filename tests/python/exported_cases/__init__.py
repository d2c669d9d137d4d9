"""Faults that users meet in exported models, as `CASES` for make_cases.py to write."""

from . import (  # noqa: F401 (they register their cases)
    forms,
    layers,
    rewrites,
    shapes,
    storage,
    structure,
    values,
)
from .case import CASES

__all__ = ["CASES"]
