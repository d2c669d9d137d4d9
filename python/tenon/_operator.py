"""Python functions as operators, for prototypes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from tenon._values import TENSOR, Value, from_value, to_value


@dataclasses.dataclass(frozen=True)
class Operator:
    """An operator that `run` computes, for `SessionOptions.operators`.

    `run` takes a copy of each input, or None where the node leaves one out, and the attributes as
    keywords. It returns the output, or a tuple of them. What it raises reaches the caller of the
    session. Several threads may be in it at once.

    `signature` and `attributes` are those of a `TenonOp`: see <tenon/op.h>. `infer` is called like
    `run`, with shapes in place of tensors; without it, what follows the node is planned anew in
    each run. An operator that `is_pure` may be computed once, if its inputs are constants.
    """

    opcode: str
    run: Callable[..., Any]
    _: dataclasses.KW_ONLY
    signature: str = "x: T -> y: T"
    attributes: str = ""
    infer: Callable[..., Any] | None = None
    is_pure: bool = False

    def _describe(self) -> tuple[Any, ...]:
        domain, _, name = self.opcode.rpartition("::")
        infer = self._call_infer if self.infer else None
        return domain, name, self.signature, self.attributes, self.is_pure, infer, self._call_run

    def _call_run(
        self, inputs: list[Value | None], attrs: dict[str, Any], types: list[Value | None]
    ) -> list[Value | None]:
        result = self.run(*(x and from_value(x) for x in inputs), **_keywords(attrs))
        outputs = self._one_each(result if isinstance(result, tuple) else [result], types)
        return [type_ and to_value(output, type_) for output, type_ in outputs]

    def _call_infer(
        self, inputs: list[Value | None], attrs: dict[str, Any], types: list[Value | None]
    ) -> list[Value | None]:
        assert self.infer
        result = self.infer(*(x and x[2] for x in inputs), **_keywords(attrs))
        is_several = result and all(isinstance(shape, Sequence) for shape in result)
        shapes = self._one_each(result if is_several else [result], types)
        return [(TENSOR, 0, _dims(shape), None, None) for shape, _ in shapes]

    def _one_each(
        self, results: Sequence[Any], types: list[Value | None]
    ) -> list[tuple[Any, Value | None]]:
        if len(results) < len(types):
            raise ValueError(f"{self.opcode} gave {len(results)} of {len(types)} outputs")
        return list(zip(results, types, strict=False))


def _keywords(attrs: dict[str, Any]) -> dict[str, Any]:
    return {name: from_value(x) if isinstance(x, tuple) else x for name, x in attrs.items()}


def _dims(shape: Sequence[int | None] | None) -> tuple[int | None, ...] | None:
    return None if shape is None else tuple(None if dim is None else int(dim) for dim in shape)
