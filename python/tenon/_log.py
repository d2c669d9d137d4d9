"""Tenon's warnings, for the `tenon` logger."""

import logging

_WARNING = 2
_default_severity = _WARNING


def set_default_logger_severity(severity: int) -> None:
    """Set the level of sessions that have none: 0 verbose, 1 info, 2 warning, 3 error, 4 fatal."""
    global _default_severity
    if severity not in range(5):
        raise ValueError(f"the severity is {severity}, but must be from 0 to 4")
    _default_severity = severity


def set_default_logger_verbosity(verbosity: int) -> None:
    """Do nothing: Tenon logs only warnings."""


def warn(session_severity: int, message: str) -> None:
    if (_default_severity if session_severity < 0 else session_severity) <= _WARNING:
        logging.getLogger("tenon").warning("%s", message)
