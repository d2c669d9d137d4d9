"""`Joined`: several models that run as one."""

import dataclasses
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

ModelLike: TypeAlias = "str | os.PathLike[str] | bytes | Joined"


@dataclasses.dataclass(frozen=True)
class Joined:
    """Models with edges between them, to give wherever a model's path is taken.

    The input or output "x" of the model "first" is called "first/x".
    """

    models: Mapping[str, ModelLike]
    edges: Sequence[tuple[str, str]] = ()
    """Each is an output, and an input that it feeds."""
    _: dataclasses.KW_ONLY
    inputs: Sequence[str] = ()
    """In order. By default, those that no edge feeds."""
    outputs: Sequence[str] = ()
    """In order. By default, those that feed no edge."""

    def __post_init__(self) -> None:
        if not isinstance(self.models, Mapping):
            raise TypeError("models must be a dict of names and models")
        if isinstance(self.edges, Mapping) or any(
            isinstance(edge, str) or len(edge) != 2 for edge in self.edges
        ):
            raise TypeError("edges must be a list of pairs, as in [('first/y', 'second/x')]")
        if isinstance(self.inputs, str) or isinstance(self.outputs, str):
            raise TypeError("inputs and outputs must be lists of names")

    def _options(self) -> Iterator[str]:
        """Those of the `join` transform."""
        for start, end in self.edges:
            yield from (f"from={start}", f"to={end}")
        yield from (f"input={name}" for name in self.inputs)
        yield from (f"output={name}" for name in self.outputs)
