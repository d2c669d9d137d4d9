"""The files that a session is made from, and how they travel in a pickle."""

import dataclasses
import functools
import os
import tempfile
from pathlib import Path
from typing import Any

from tenon import _log, _native
from tenon._errors import Error, Status, error
from tenon._options import DATA_FOLDER, Scope, SessionOptions, StrPath, for_scope


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _files_at(path: StrPath) -> dict[str, bytes]:
    paths = sorted(Path(path).glob("*.so")) if Path(path).is_dir() else [Path(path)]
    return {file.name: file.read_bytes() for file in paths}


class Source:
    """A model, as a path or as bytes, with the options and the runtime that read it."""

    def __init__(self, model: StrPath | bytes, options: SessionOptions) -> None:
        if isinstance(model, bytes | bytearray | memoryview):
            self._model: Path | bytes = bytes(model)
        elif isinstance(model, str | os.PathLike):
            self._model = Path(model).absolute()
        else:
            raise TypeError(f"a model is a path or bytes, and not a {type(model).__name__}")
        self._stamp = _stamp(self._model) if isinstance(self._model, Path) else None
        self._unpacked: tempfile.TemporaryDirectory[str] | None = None
        self.options = options
        self._runtime = _native.runtime_new(
            for_scope(options, Scope.RUNTIME),
            tuple(operator._describe() for operator in options.operators),
            functools.partial(_log.warn, options.log_severity_level),
        )

    def load(self) -> "_native.Graph":
        if isinstance(self._model, Path):
            self._require_unchanged(self._model)
            return _native.graph_load(self._runtime, os.fsencode(self._model))
        if folder := self.options._entries.get(DATA_FOLDER):
            return _native.graph_load_memory(self._runtime, self._model, os.fsencode(folder))
        return _native.graph_load_memory(self._runtime, self._model)

    def _require_unchanged(self, path: Path) -> None:
        if _stamp(path) != self._stamp:
            raise error(Status.FILE_ERROR, f"{path} has changed since the session was made")

    def _whole_model(self) -> bytes | dict[str, bytes]:
        """Return the model's bytes, or its files if it has several."""
        graph = self.load()
        content = self._model.read_bytes() if isinstance(self._model, Path) else self._model
        try:
            _native.graph_load_memory(self._runtime, content)
        except Error:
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
        return _unpack, (self._whole_model(), list(map(_files_at, options.plugins)), options)


def _unpack(
    model: bytes | dict[str, bytes], plugins: list[dict[str, bytes]], options: SessionOptions
) -> Source:
    unpacked = tempfile.TemporaryDirectory(prefix="tenon-")

    def write(name: str, files: dict[str, bytes]) -> Path:
        folder = Path(unpacked.name, name)
        folder.mkdir()
        for file, content in files.items():
            (folder / file).write_bytes(content)
        return folder

    def place(index: int, path: StrPath) -> StrPath:
        """A plugin that is here as well loads from its own place, beside what it may link to."""
        if os.path.exists(path) and _files_at(path) == plugins[index]:
            return path
        folder = write(f"plugin{index}", plugins[index])
        return folder / Path(path).name if Path(path).name in plugins[index] else folder

    options.plugins = [place(index, path) for index, path in enumerate(options.plugins)]
    source = Source(
        model if isinstance(model, bytes) else write("model", model) / "model.onnx", options
    )
    source._unpacked = unpacked
    return source
