"""The time that each node takes, in Chrome's trace format."""

import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from tenon._files import write_files


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_time_ns = time.time_ns()
        self._prefix = prefix
        self._start_s = time.monotonic()
        self._events: list[dict[str, Any]] = []

    def add_node(self, name: str, opcode: str, start_s: float, seconds: float) -> None:
        self.add("Node", f"{name or opcode}_kernel_time", start_s, seconds, op_name=opcode)

    def add(self, category: str, name: str, start_s: float, seconds: float, **args: str) -> None:
        """Record what this thread did from `start_s`, a reading of `time.monotonic`."""
        self._events.append(
            {
                "cat": category,
                "name": name,
                "ph": "X",
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "ts": (start_s - self._start_s) * 1e6,
                "dur": seconds * 1e6,
                "args": args,
            }
        )

    def write(self) -> str:
        """Write a new file, and return its path."""
        path = f"{self._prefix}_{self.start_time_ns}.json"
        write_files({Path(path): json.dumps(self._events).encode()})
        return path
