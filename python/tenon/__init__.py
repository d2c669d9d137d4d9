"""Tenon runs neural networks on the CPU. It takes the calls of ONNX Runtime's Python API.

session = tenon.InferenceSession("model.onnx")
(scores,) = session.run(None, {"image": image})
"""

from pathlib import Path as _Path

from tenon import _native, quantization
from tenon._errors import (
    Error,
    Fail,
    InvalidArgument,
    InvalidGraph,
    InvalidProtobuf,
    NoSuchFile,
    Status,
)
from tenon._io_binding import IOBinding, OrtValue
from tenon._joined import Joined
from tenon._log import set_default_logger_severity, set_default_logger_verbosity
from tenon._metadata import ModelMetadata, NodeArg
from tenon._operator import Operator
from tenon._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, SessionOptions
from tenon._providers import get_all_providers, get_available_providers, get_device
from tenon._run_options import RunOptions
from tenon._session import InferenceSession
from tenon._stream import Stream

__all__ = [
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "Joined",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "Operator",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "Status",
    "Stream",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "get_include",
    "quantization",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
__version__ = _native.VERSION


def get_include() -> str:
    """Return the folder to give a C compiler, so that it finds <tenon/plugin.h>."""
    return str(_Path(__file__).parent / "include")


def disable_telemetry_events() -> None:
    """Do nothing: Tenon has no telemetry."""
