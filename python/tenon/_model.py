"""A compiled model, and the types of its inputs and outputs."""

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from tenon import _native
from tenon._errors import Status, error
from tenon._options import Scope, SessionOptions, encode, for_scope, shape_option
from tenon._values import Value, from_value, to_value


class Input(NamedTuple):
    c_name: bytes
    type: Value


class Model:
    """`graph` compiled under `options`, and further option strings."""

    def __init__(
        self, graph: "_native.Graph", options: SessionOptions, further: Iterable[str] = ()
    ) -> None:
        declared_inputs, declared_outputs = _native.graph_ends(graph)
        texts = list(further)
        for name, (_, _, dims, _, _) in declared_inputs:
            fixed = [options._free_dims.get(d, d) if isinstance(d, str) else d for d in dims or ()]
            if tuple(fixed) != (dims or ()):
                texts.append(shape_option(name, fixed))
        if options.extra_outputs:
            names = dict.fromkeys([*dict(declared_outputs), *options.extra_outputs])
            texts += [f"output={name}" for name in names]

        self.options = encode(texts) + for_scope(options, Scope.MODEL)
        self.session_options = for_scope(options, Scope.SESSION)
        self.handle = _native.model_compile(graph, self.options)
        saved = encode(_native.graph_entries(graph)[0].get("options", "").split("\n"))
        is_transformed = any(option.startswith(b"transform=") for option in saved + self.options)
        self._declared = {} if is_transformed else dict(declared_outputs)
        self.state_outputs = set(_native.graph_state_outputs(graph)) - dict(declared_outputs).keys()
        self._read_ends()

    def _read_ends(self) -> None:
        inputs, outputs = _native.model_ends(self.handle)
        self.inputs = {name: Input(os.fsencode(name), type_) for name, type_ in inputs}
        self.outputs = [(name, _merge(type_, self._declared.get(name))) for name, type_ in outputs]
        self._output_indices = {name: index for index, (name, _) in enumerate(outputs)}
        self.c_output_names = encode(name for name, _ in outputs)

    def weights(self) -> dict[str, Value]:
        return {os.fsdecode(name): type_ for name, type_ in _native.model_weights(self.handle)}

    def weight(self, name: str) -> Any:
        return from_value(_native.model_get_weight(self.handle, os.fsencode(name)))

    def refit(self, weights: Mapping[str, Any]) -> Self:
        if not weights:
            return self
        types = self.weights()
        if unknown := weights.keys() - types.keys():
            raise error(Status.REFIT_MISMATCH, f"the model has no weight {min(unknown)!r}")
        values = [to_value(thing, types[name]) for name, thing in weights.items()]
        refitted = copy.copy(self)
        refitted.handle = _native.model_refit(self.handle, encode(weights), values)
        refitted._read_ends()  # a weight may be a shape
        return refitted

    def find_outputs(self, names: Sequence[str] | None) -> Sequence[int]:
        if not names:
            return range(len(self.outputs))
        if isinstance(names, str):
            raise TypeError(f"the names of the outputs must be a list, as in [{names!r}]")
        try:
            return [self._output_indices[name] for name in names]
        except KeyError as name:
            known = list(self._output_indices)
            raise error(Status.NOT_FOUND, f"{name} is not among the outputs, {known}") from None


def _merge(inferred: Value, declared: Value | None) -> Value:
    """Where inference has found no size, prefer what the model's author wrote."""
    kind, dtype, dims, content, item_type = inferred
    stated = declared[2] if declared else None
    if dims is None:
        dims = stated
    elif stated is not None and len(stated) == len(dims):
        pairs = zip(dims, stated, strict=True)
        dims = tuple(
            ours if isinstance(ours, int) or theirs is None else theirs for ours, theirs in pairs
        )
    return kind, dtype, dims, content, item_type
