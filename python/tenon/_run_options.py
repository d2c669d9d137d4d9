"""What the caller may say about a run, and how another thread stops it."""

import threading
import time

from tenon import _native


class RunOptions:
    """Only `terminate` has an effect; the rest is there for scripts that set it."""

    __slots__ = (
        "_sessions",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False
        self._terminate = False
        self._sessions: list[_native.Session] = []

    @property
    def terminate(self) -> bool:
        """While it is true, runs with these options fail with CANCELLED, begun or not."""
        return self._terminate

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        self._terminate = terminate
        if self._cancel():
            threading.Thread(target=self._insist, name="tenon-terminate", daemon=True).start()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Do nothing: ONNX Runtime's entries concern its arena and its accelerators."""

    def _cancel(self) -> bool:
        """Return whether there was a run to cancel.

        No Python code runs while the list is read, so none of its sessions can meanwhile pass to
        another caller.
        """
        return self._terminate and bool(list(map(_native.session_cancel, self._sessions)))

    def _insist(self) -> None:
        # A run that has seen `terminate` false, but has not yet begun, misses a cancellation.
        while self._cancel():
            time.sleep(0.001)
