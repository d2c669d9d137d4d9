"""Tenon's failures as exceptions, and the way home for exceptions raised inside a run."""

import enum
import itertools
import re
from typing import Any


class Status(enum.IntEnum):
    """The `TenonStatus` codes of <tenon/base.h>."""

    INVALID_ARGUMENT = 1
    FILE_NOT_FOUND = 2
    FILE_ERROR = 3
    EMPTY_FILE = 4
    UNKNOWN_FORMAT = 5
    TRUNCATED_MODEL = 6
    MALFORMED_MODEL = 7
    GRAPH_CYCLE = 8
    UNDEFINED_OPERAND = 9
    INVALID_GRAPH = 10
    UNSUPPORTED_OPERATOR = 11
    UNSUPPORTED_TYPE = 12
    INVALID_ATTRIBUTE = 13
    TYPE_MISMATCH = 14
    SHAPE_MISMATCH = 15
    SHAPE_NOT_INFERABLE = 16
    INVALID_DATA = 17
    NOT_FOUND = 18
    OUT_OF_MEMORY = 19
    LIMIT_EXCEEDED = 20
    OVERFLOW = 21
    PLUGIN_ERROR = 22
    ABI_MISMATCH = 23
    CANCELLED = 24
    INTERNAL = 25
    BUSY = 26
    TIMED_OUT = 27
    CORRUPT_ENGINE = 28
    REFIT_MISMATCH = 29


class Error(RuntimeError):
    """A failure of Tenon's. Its subclasses have the names that ONNX Runtime uses."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(f"{status.name}: {message}")
        self.status = status
        self.message = message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, self.message), vars(self)


class InvalidArgument(Error, ValueError):
    """A name, type, shape, element or option is wrong."""


class NoSuchFile(Error):
    """A model, or a file that it refers to, is missing."""


class InvalidProtobuf(Error):
    """A file is no model, or is damaged."""


class InvalidGraph(Error):
    """A model's graph is unsound."""


class Fail(Error):
    """Any other failure."""


_CLASSES = {
    Status[name]: kind
    for kind, names in {
        InvalidArgument: "INVALID_ARGUMENT TYPE_MISMATCH SHAPE_MISMATCH INVALID_DATA NOT_FOUND "
        "REFIT_MISMATCH",
        NoSuchFile: "FILE_NOT_FOUND",
        InvalidProtobuf: "EMPTY_FILE UNKNOWN_FORMAT TRUNCATED_MODEL MALFORMED_MODEL CORRUPT_ENGINE",
        InvalidGraph: "GRAPH_CYCLE UNDEFINED_OPERAND INVALID_GRAPH INVALID_ATTRIBUTE",
    }.items()
    for name in names.split()
}


def error(status: Status, message: str) -> Error:
    return _CLASSES.get(status, Fail)(status, message)


# An operator may fail on any thread, and only its message is sure to reach the caller. So its
# exception waits here, and the message carries a ticket. Tenon drops some failures, as when a
# node cannot be folded: those that nobody has claimed make room for newer ones.
_MAX_PARKED = 256
_parked: dict[int, BaseException] = {}
_tickets = itertools.count()
_TICKET = re.compile(r"(.*?)(?:: )?Python exception #(\d+)", re.DOTALL)


def park(exception: BaseException) -> str:
    """Keep `exception` for `exception_for`, and return the message to fail with."""
    ticket = next(_tickets)
    _parked[ticket] = exception
    _parked.pop(ticket - _MAX_PARKED, None)
    return f"Python exception #{ticket}"


def exception_for(status: int, message: str) -> BaseException:
    """Return what to raise for a failure of the C API."""
    match = _TICKET.match(message) if status == Status.PLUGIN_ERROR else None
    if match and (exception := _parked.pop(int(match[2]), None)) is not None:
        exception.add_note(f"in {match[1]}")
        return exception
    return error(Status(status), message)


def require_type(name: str, thing: object, type_: type) -> None:
    if not isinstance(thing, type_):
        raise TypeError(f"{name} must be of type {type_.__name__}, not {type(thing).__name__}")
