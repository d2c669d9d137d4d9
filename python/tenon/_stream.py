"""Runs that carry state from one to the next."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._errors import Status, error
from tenon._model import Input, Model
from tenon._profile import Profile
from tenon._run_options import RunOptions
from tenon._runner import Runner
from tenon._values import from_value, to_value


class Stream:
    """Made by `InferenceSession.stream`. One thread at a time; a second fails with BUSY."""

    def __init__(self, model: Model, state: Mapping[str, str], profile: Profile | None) -> None:
        self._runner = Runner(model, state)
        paired = {*state.values(), *model.state_outputs}
        self._plain_outputs = [name for name, _ in model.outputs if name not in paired]
        self._profile = profile
        self._lock = threading.Lock()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Run on the inputs that are not state. A run that fails leaves the state as it was.

        None asks for the outputs that are not state, or for all if that leaves none.
        """
        with self._alone():
            names = output_names or self._plain_outputs
            return self._runner.run(names, input_feed, run_options, self._profile)

    def get_state(self, name: str) -> Any:
        """Return a copy of what input `name` will be in the next run."""
        with self._alone():
            return from_value(_native.session_get_state(self._runner.handle, self._find(name)[0]))

    def set_state(self, name: str, value: Any) -> None:
        c_name, type_ = self._find(name)
        with self._alone():
            _native.session_set_state(self._runner.handle, c_name, to_value(value, type_))

    def reset_state(self, name: str | None = None) -> None:
        """Return input `name`, or all state, to its initial value."""
        with self._alone():
            for each in self._runner.state if name is None else [name]:
                _native.session_reset_state(self._runner.handle, self._find(each)[0])

    def _find(self, name: str) -> Input:
        if name not in self._runner.state:
            known = sorted(self._runner.state)
            raise error(Status.NOT_FOUND, f"'{name}' is not among the state, {known}")
        return self._runner.model.inputs[name]

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise error(Status.BUSY, "the stream is in use: give each thread one of its own")
        try:
            yield
        finally:
            self._lock.release()
