"""One `TenonSession`: a feed goes in, and arrays that the caller owns come out."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenon import _native
from tenon._errors import Error, Status, error, require_type
from tenon._model import Model
from tenon._options import encode
from tenon._profile import Profile
from tenon._run_options import RunOptions
from tenon._values import NUMPY_TYPES, OPTIONAL, PLAIN, TENSOR, Value, from_value, to_value

# Below this size, to copy an output costs less than to bind an array for it.
_MIN_BOUND_BYTES = 32 << 10


def _is_plain(type_: Value) -> bool:
    return type_[0] == TENSOR and type_[1] in PLAIN


def _is_worth_binding(type_: Value) -> bool:
    _, dtype, dims, _, _ = type_
    if not _is_plain(type_) or dims is None:
        return False
    n_elements = math.prod(dim if isinstance(dim, int) else 0 for dim in dims)
    return bool(n_elements * NUMPY_TYPES[dtype].itemsize >= _MIN_BOUND_BYTES)


def _convert(name: str, thing: Any, type_: Value) -> Value:
    try:
        return to_value(thing, type_)
    except Error as cause:
        raise error(cause.status, f"input '{name}': {cause.message}") from None


class Runner:
    """One thread at a time. Each run binds every input anew, so no stale binding is ever read."""

    def __init__(self, model: Model, pairs: Mapping[str, str] | None = None) -> None:
        """Without `pairs` of inputs and outputs, the model's own state is fed, or starts anew."""
        options = encode(f"state={name}={output}" for name, output in (pairs or {}).items())
        self.model = model
        self.handle = _native.session_new(model.handle, model.session_options + options)
        self._may_be_unfed = {
            name
            for name, (c_name, _) in model.inputs.items()
            if _native.session_has_state(self.handle, c_name)
        }
        self.state = set() if pairs is None else self._may_be_unfed
        self._inputs = {
            name: (c_name, type_, NUMPY_TYPES[type_[1]] if _is_plain(type_) else None)
            for name, (c_name, type_) in model.inputs.items()
            if name not in self.state
        }
        self._planned_shapes: list[Any] | None = None
        self._large_outputs: dict[int, Value] = {}
        self._bound_outputs: list[int] = []

    def run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        run_options: RunOptions | None,
        profile: Profile | None,
    ) -> list[Any]:
        """Return the outputs with these `names`; if there are none, all of them."""
        indices = self.model.find_outputs(names)
        borrowed: list[Any] = []
        shapes = self._bind_inputs(feed, borrowed)
        if shapes != self._planned_shapes and not self.state:
            self._plan(shapes)
        arrays = self._bind_outputs(indices) if self._large_outputs or self._bound_outputs else {}
        if run_options is None and profile is None:
            _native.session_run(self.handle, None, _is_main_thread())
        else:
            self._run_watched(run_options or RunOptions(), profile)
        return [
            arrays[i] if i in arrays else from_value(_native.session_output(self.handle, i))
            for i in indices
        ]

    def _bind_inputs(self, feed: Mapping[str, Any], borrowed: list[Any]) -> list[Any]:
        """Return the inputs' shapes, and add to `borrowed` what must outlive the run."""
        if type(feed) is not dict:
            require_type("input_feed", feed, Mapping)
        if feed.keys() != self._inputs.keys():
            feed = self._complete(feed)
        shapes = []
        for name, (c_name, type_, numpy_type) in self._inputs.items():
            thing = feed[name]
            if (
                numpy_type is not None
                and type(thing) is np.ndarray
                and thing.dtype == numpy_type
                and _native.session_bind_array(self.handle, c_name, type_[1], thing)
            ):
                shapes.append(thing.shape)
            else:
                thing = _convert(name, thing, type_)
                _native.session_bind(self.handle, c_name, thing)
                shapes.append(thing[2])
            borrowed.append(thing)
        return shapes

    def _complete(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        """Check the names of `feed`, and add the optionals and the state that it leaves out."""
        for name in feed:
            if name not in self._inputs:
                why = "is state" if name in self.state else "is no input"
                raise error(Status.NOT_FOUND, f"'{name}' {why}; feed {list(self._inputs)}")
        feed = dict(feed)
        for name, (c_name, type_, _) in self._inputs.items():
            if name not in feed and name in self._may_be_unfed:
                _native.session_reset_state(self.handle, c_name)
                feed[name] = from_value(_native.session_get_state(self.handle, c_name))
            elif name not in feed and type_[0] != OPTIONAL:
                raise error(Status.INVALID_ARGUMENT, f"input '{name}' is missing from {list(feed)}")
        return {name: feed.get(name) for name in self._inputs}

    def _plan(self, shapes: list[Any]) -> None:
        self._planned_shapes = None
        self._large_outputs = {}
        self._bind_outputs(())
        names = self.model.c_output_names
        for index, type_ in enumerate(_native.session_plan(self.handle)):
            if _is_worth_binding(type_) and names.count(names[index]) == 1:
                self._large_outputs[index] = type_
        self._planned_shapes = shapes

    def _bind_outputs(self, indices: Sequence[int]) -> dict[int, NDArray[Any]]:
        """Give each large output among `indices` a new array, and unbind all others."""
        names = self.model.c_output_names
        wanted = [index for index in self._large_outputs if index in indices]
        for index in self._bound_outputs:
            if index not in wanted:
                _native.session_bind_output(self.handle, names[index], None)
        self._bound_outputs = wanted
        arrays = {}
        for index in wanted:
            kind, dtype, dims, _, _ = self._large_outputs[index]
            shape: Any = dims
            arrays[index] = array = np.empty(shape, NUMPY_TYPES[dtype])
            _native.session_bind_output(self.handle, names[index], (kind, dtype, dims, array, None))
        return arrays

    def _run_watched(self, run_options: RunOptions, profile: Profile | None) -> None:
        require_type("run_options", run_options, RunOptions)
        start_s = time.monotonic()
        run_options._sessions.append(self.handle)
        try:
            if run_options.terminate:
                raise error(Status.CANCELLED, "the run was cancelled")
            observer = profile.add_node if profile else None
            _native.session_run(self.handle, observer, _is_main_thread())
        finally:
            run_options._sessions.remove(self.handle)
        if profile:
            profile.add("Session", "model_run", start_s, time.monotonic() - start_s)


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident
