"""`SessionOptions`, and how they become the option strings of the C API."""

import copy
import dataclasses
import enum
import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypeAlias

from tenon import _native
from tenon._errors import Status, error, require_type
from tenon._operator import Operator

StrPath: TypeAlias = str | os.PathLike[str]


class GraphOptimizationLevel(enum.IntEnum):
    """Tenon's rewrites are off at ORT_DISABLE_ALL, and on at every other level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """ORT_PARALLEL asks for the dataflow executor. The default leaves the choice to Tenon."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class Scope(enum.IntEnum):
    """`TenonOptionScope`."""

    RUNTIME = 0
    MODEL = 1
    SESSION = 2


FLUSH_SUBNORMALS = "session.set_denormal_as_zero"
DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_KNOWN_ENTRIES = {
    FLUSH_SUBNORMALS,
    DATA_FOLDER,
    # These tune ONNX Runtime's own machinery, and have no bearing on results.
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.load_model_format",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
}


def _list() -> Any:
    return dataclasses.field(default_factory=list)


@dataclasses.dataclass(kw_only=True, slots=True)
class SessionOptions:
    """How to load and run a model. A session reads them once, when it is made."""

    intra_op_num_threads: int = 0
    """The threads that work on a run, the caller included; 0 is one for each CPU."""
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "tenon_profile"
    log_severity_level: int = -1
    optimized_model_filepath: StrPath = ""
    """Where to save the graph with its shapes and transforms applied, but not the rewrites."""

    # Tenon's own.
    plugins: Sequence[StrPath] = _list()
    """Plugins, or folders of them."""
    operators: Sequence[Operator] = _list()
    transforms: Sequence[str] = _list()
    """Each is a transform's name and its options, as in "layout host=nhwc"."""
    extra_outputs: Sequence[str] = _list()
    """Operands to add to the model's outputs."""
    timeout: float | None = None
    """The seconds after which a run fails with TIMED_OUT."""
    pickle_by_path: bool = False
    """Whether a pickle names the files of the model and the plugins, and does not hold them."""
    settings: Sequence[str] = _list()
    """Any "key=value" options of a runtime, a model or a session. They outrank the above."""

    # ONNX Runtime's, with no effect here and none on its results.
    inter_op_num_threads: int = 0
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_verbosity_level: int = 0
    logid: str = ""

    _entries: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)
    _free_dims: dict[str, int] = dataclasses.field(default_factory=dict, repr=False)

    def register_custom_ops_library(self, path: StrPath) -> None:
        """Add a Tenon plugin. A library written for ONNX Runtime is refused on load."""
        self.plugins = [*self.plugins, path]

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        self._free_dims[dim_name] = dim_value

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key not in _KNOWN_ENTRIES:
            warnings.warn(f"Tenon ignores the config entry '{key}'", stacklevel=2)
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"there is no config entry '{key}'")
        return self._entries[key]

    def _snapshot(self) -> Self:
        """Return a copy that later changes to these options, or of directory, do not affect."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        for field in dataclasses.fields(self):
            if field.default is dataclasses.MISSING:
                if isinstance(fields[field.name], str | os.PathLike):
                    raise TypeError(f"{field.name} must be a list, as in [{fields[field.name]!r}]")
                fields[field.name] = copy.copy(fields[field.name])
        for operator in self.operators:
            require_type("each of the operators", operator, Operator)
        fields["plugins"] = [os.path.abspath(path) for path in self.plugins]
        return type(self)(**fields)


def encode(texts: Iterable[str]) -> list[bytes]:
    return [os.fsencode(text) for text in texts]


def _spell(options: SessionOptions) -> Iterator[str]:
    yield from (f"plugin={path}" for path in options.plugins)
    yield from (f"transform={transform}" for transform in options.transforms)
    if options.intra_op_num_threads > 0:
        yield f"threads={options.intra_op_num_threads}"
    if options._entries.get(FLUSH_SUBNORMALS) == "1":
        yield "subnormals=flush"
    if options.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL:
        yield "rewrites=off"
    if options.execution_mode == ExecutionMode.ORT_PARALLEL:
        yield "executor=dataflow"
    if not options.enable_mem_reuse:
        yield "reuse=none"
    if options.timeout is not None:
        if not 0 < options.timeout < math.inf:
            raise ValueError(f"timeout is {options.timeout}, but must be above 0, or None")
        yield f"timeout_ms={math.ceil(options.timeout * 1000)}"
    yield from options.settings


def for_scope(options: SessionOptions, scope: Scope) -> list[bytes]:
    """Return the option strings that belong to `scope`."""
    scopes = {key: each for each in Scope for key in _native.option_keys(each).split("|")}
    texts = list(_spell(options))
    for text in texts:
        if text.partition("=")[0] not in scopes:
            message = f"setting '{text}' is not KEY=VALUE with a KEY of {'|'.join(scopes)}"
            raise error(Status.INVALID_ARGUMENT, message)
    return encode(text for text in texts if scopes[text.partition("=")[0]] == scope)


def shape_option(name: str, dims: Iterable[int | str | None]) -> str:
    return f"shape={name}=" + "x".join(str(dim) if isinstance(dim, int) else "?" for dim in dims)
