"""The files that a session is made from, and how they travel in a pickle."""

import dataclasses
import functools
import io
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from tenon import _log, _native
from tenon._errors import Error, Status, error
from tenon._joined import Joined, ModelLike
from tenon._options import DATA_FOLDER, Scope, SessionOptions, StrPath, encode, for_scope

Files: TypeAlias = dict[str, bytes]


def _map_parts(model: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to `model` or, if it is joined, to each of its own."""
    if not isinstance(model, Joined):
        return change(model)
    models = {name: _map_parts(part, change) for name, part in model.models.items()}
    return Joined(
        models, tuple(model.edges), inputs=tuple(model.inputs), outputs=tuple(model.outputs)
    )


def _package_files(path: Path) -> list[Path]:
    """Return the files of a package that is a folder, without those that links reach outside."""
    if not os.path.exists(path / "metadata/MANIFEST"):
        return []
    files = filter(Path.is_file, sorted(path.rglob("*")))
    return [file for file in files if file.resolve().is_relative_to(path.resolve())]


def _zipped(package: Path) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", strict_timestamps=False) as archive:
        for file in _package_files(package):
            archive.write(file, file.relative_to(package))
    return content.getvalue()


def _ir_weights(model: Path) -> Path:
    """Return the file that the loader has found: beside `model`, or beside what that links to."""
    beside = model.with_suffix(".bin")
    return beside if beside.exists() else model.resolve().with_name(beside.name)


def _stamp(path: Path) -> list[tuple[int, int, int]] | None:
    try:
        statuses = [file.stat() for file in _package_files(path) or [path]]
    except OSError:
        return None
    return [(status.st_ino, status.st_size, status.st_mtime_ns) for status in statuses]


def _files_at(path: StrPath) -> Files:
    paths = sorted(Path(path).glob("*.so")) if Path(path).is_dir() else [Path(path)]
    return {file.name: file.read_bytes() for file in paths}


class Source:
    """A model, as paths or as bytes, with the options and the runtime that read it."""

    def __init__(self, model: ModelLike, options: SessionOptions) -> None:
        self._stamps: dict[Path, object] = {}
        self._model: Path | bytes | Joined = _map_parts(model, self._pin)
        self._unpacked: tempfile.TemporaryDirectory[str] | None = None
        self.options = options
        self._runtime = _native.runtime_new(
            for_scope(options, Scope.RUNTIME),
            tuple(operator._describe() for operator in options.operators),
            functools.partial(_log.warn, options.log_severity_level),
        )

    def _pin(self, model: StrPath | bytes) -> Path | bytes:
        """Return what can be loaded again later, from any directory."""
        if isinstance(model, bytes | bytearray | memoryview):
            return bytes(model)
        if not isinstance(model, str | os.PathLike):
            raise TypeError(f"a model is a path or bytes, and not a {type(model).__name__}")
        path = Path(model).absolute()
        if path.is_fifo():
            return path.read_bytes()
        self._stamps[path] = _stamp(path)
        return path

    def load(self) -> "_native.Graph":
        return self._load(self._model)

    def _load(self, model: ModelLike) -> "_native.Graph":
        if isinstance(model, Joined):
            parts = [(os.fsencode(name), self._load(part)) for name, part in model.models.items()]
            return _native.graph_join(self._runtime, parts, encode(model._options()))
        settings = reversed(self.options.settings)
        signature = next((text for text in settings if text.startswith("signature=")), None)
        if not isinstance(model, bytes):
            if _stamp(Path(model)) != self._stamps[Path(model)]:
                raise error(Status.FILE_ERROR, f"{model} has changed since the session was made")
            return _native.graph_load(self._runtime, os.fsencode(model), signature)
        if folder := self.options._entries.get(DATA_FOLDER):
            return _native.graph_load_memory(self._runtime, model, signature, os.fsencode(folder))
        return _native.graph_load_memory(self._runtime, model, signature)

    def _whole(self, model: Path | bytes) -> bytes | Files:
        """Return the model's bytes, or its files if it has several."""
        graph = self._load(model)
        content = model
        if isinstance(content, Path):
            content = _zipped(content) if content.is_dir() else content.read_bytes()
        try:
            _native.graph_load_memory(self._runtime, content)
        except Error:
            if isinstance(model, Path) and model.suffix == ".xml":
                return {"model.xml": content, "model.bin": _ir_weights(model).read_bytes()}
            # Only the loader knows which other files it read, so Tenon writes the model anew.
            with tempfile.TemporaryDirectory() as folder:
                _native.graph_save(graph, os.fsencode(Path(folder, "model.onnx")))
                return {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        return content

    def __reduce__(self) -> tuple[Any, ...]:
        options = dataclasses.replace(self.options, optimized_model_filepath="")
        if options.pickle_by_path:
            self.load()
            return Source, (self._model, options)
        options.settings = [s for s in options.settings if not s.startswith("link_folder=")]
        plugins = list(map(_files_at, options.plugins))
        return _unpack, (_map_parts(self._model, self._whole), plugins, options)


def _unpack(model: bytes | Files | Joined, plugins: list[Files], options: SessionOptions) -> Source:
    unpacked = tempfile.TemporaryDirectory(prefix="tenon-")

    def write(files: Files) -> Path:
        folder = Path(tempfile.mkdtemp(dir=unpacked.name))
        for file, content in files.items():
            (folder / file).write_bytes(content)
        return folder

    def restore(part: bytes | Files) -> bytes | Path:
        if isinstance(part, bytes):
            return part
        return write(part) / ("model.xml" if "model.xml" in part else "model.onnx")

    def place(index: int, path: StrPath) -> StrPath:
        """A plugin that is here as well loads from its own place, beside what it may link to."""
        if os.path.exists(path) and _files_at(path) == plugins[index]:
            return path
        folder = write(plugins[index])
        return folder / Path(path).name if Path(path).name in plugins[index] else folder

    options.plugins = [place(index, path) for index, path in enumerate(options.plugins)]
    source = Source(_map_parts(model, restore), options)
    source._unpacked = unpacked
    return source
