"""Calibration, quantisation to integers, and conversion to 16-bit floats.

report = tenon.quantization.quantize("model.onnx", "int8.onnx", samples, method="percentile")
"""

import copy
import dataclasses
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from tenon import _native
from tenon._errors import Status, error
from tenon._files import write_files
from tenon._joined import ModelLike
from tenon._options import Scope, SessionOptions, StrPath, encode, for_scope
from tenon._source import Source
from tenon._values import Value, to_value

__all__ = ["LayerError", "Report", "calibrate", "convert_precision", "quantize"]


class _DataReader(Protocol):
    """ONNX Runtime's `CalibrationDataReader`."""

    def get_next(self) -> Mapping[str, Any] | None: ...


_Samples: TypeAlias = Iterable[Any] | _DataReader
"""Each is a dict from input name to value or, for a model with one input, its value alone."""

_Layers: TypeAlias = str | Iterable[str]
"""Each is a name, a regular expression or "op:OPCODE"."""


@dataclasses.dataclass(frozen=True)
class LayerError:
    """An error is the norm of the difference from the float result, over that result's norm."""

    name: str
    opcode: str
    bits: int
    own_error: float
    """When every other layer is exact."""
    total_error: float


@dataclasses.dataclass(frozen=True)
class Report:
    layers: list[LayerError]
    """The worst own error first."""
    outputs: dict[str, float]
    """The error of each float output."""


class _Graph:
    """A model as its options cut, shape and transform it."""

    def __init__(self, model: ModelLike, options: SessionOptions | None) -> None:
        options = (options or SessionOptions())._snapshot()
        source = Source(model, options).load()
        self._handle = _native.graph_profile(source, for_scope(options, Scope.MODEL))
        self._inputs = dict(_native.graph_ends(self._handle)[0])
        self._session_options = for_scope(options, Scope.SESSION)

    def _import(self, sample: Any) -> list[Value | None]:
        names = list(self._inputs)
        if not isinstance(sample, Mapping):
            sample = dict.fromkeys(names[:1], sample)
        if unknown := [name for name in sample if name not in self._inputs]:
            raise error(Status.NOT_FOUND, f"{unknown[0]!r} is not among the inputs, {names}")
        return [to_value(sample[n], self._inputs[n]) if n in sample else None for n in names]

    def _arguments(
        self, settings: list[str], samples: Iterable[Any]
    ) -> tuple["_native.Graph", list[bytes], list[bytes], "_native.SampleReader"]:
        values = map(self._import, samples)
        return self._handle, encode(settings), self._session_options, lambda: next(values, None)

    def calibrate(self, settings: list[str], samples: Iterable[Any]) -> str:
        return _native.graph_calibrate(*self._arguments(settings, samples))

    def measure(self, settings: list[str], samples: Iterable[Any]) -> Report:
        rows = _native.graph_measure_quantization(*self._arguments(settings, samples))
        return Report(
            [LayerError(*row) for row in rows if row[1]],
            {name: total for name, opcode, _, _, total in rows if not opcode},
        )

    def save(self, path: StrPath, transform: str, settings: list[str]) -> None:
        option = f"transform={shlex.join([transform, *settings])}"
        _native.graph_save(_native.graph_profile(self._handle, encode([option])), os.fsencode(path))


def _spell(**settings: object) -> list[str]:
    words = {True: "on", False: "off"}
    return [
        f"{key}={words[value] if isinstance(value, bool) else value}"
        for key, value in settings.items()
        if value is not None
    ]


def _spell_layers(**choices: _Layers) -> list[str]:
    return [
        f"{key}={pattern}"
        for key, layers in choices.items()
        for pattern in ([layers] if isinstance(layers, str) else layers)
    ]


def _iterate(samples: _Samples, progress: Callable[[int], object] | None) -> Iterator[Any]:
    if isinstance(samples, str | bytes | os.PathLike | Mapping):
        raise TypeError(f"samples must be a list or a generator, not a {type(samples).__name__}")
    each = samples if isinstance(samples, Iterable) else iter(samples.get_next, None)
    for n_done, sample in enumerate(each, 1):
        yield sample
        if progress:
            progress(n_done)


def calibrate(
    model: ModelLike,
    samples: _Samples,
    *,
    method: str = "minmax",
    percentile: float | None = None,
    decay: float | None = None,
    progress: Callable[[int], object] | None = None,
    options: SessionOptions | None = None,
) -> str:
    """Return the text of a calibration cache. `samples` are read once, and none is kept.

    `progress` is called with the number of samples done. `options` give plugins, threads, shapes,
    transforms and state.
    """
    settings = _spell(method=method, percentile=percentile, decay=decay)
    return _Graph(model, options).calibrate(settings, _iterate(samples, progress))


def quantize(
    model: ModelLike,
    output: StrPath,
    samples: _Samples | None = None,
    *,
    cache: StrPath | None = None,
    method: str | None = None,
    percentile: float | None = None,
    decay: float | None = None,
    activations: str = "uint8",
    symmetric: bool = False,
    per_channel: bool = True,
    reduce_range: bool = False,
    power_of_two: str = "off",
    keep_float: _Layers = (),
    int16: _Layers = (),
    report_samples: int = 8,
    progress: Callable[[int], object] | None = None,
    options: SessionOptions | None = None,
) -> Report:
    """Write `model` with integer layers to `output`, and return their errors on the first samples.

    The ranges come from `cache` if that file exists; else from `samples`, and are written to it.
    """
    if samples is None and cache is None:
        raise TypeError("quantize() needs samples, or a cache made before")
    graph = _Graph(model, options)
    settings = _spell(
        method=method,
        percentile=percentile,
        decay=decay,
        activations=activations,
        symmetric=symmetric,
        per_channel=per_channel,
        reduce_range=reduce_range,
        power_of_two=power_of_two,
    ) + _spell_layers(int16=int16, float=keep_float)
    first: list[Any] = []

    def read() -> Iterator[Any]:
        for sample in () if samples is None else _iterate(samples, progress):
            if len(first) < report_samples:
                first.append(copy.deepcopy(sample))  # A generator may fill one array again.
            yield sample

    if cache is not None and (samples is None or os.path.exists(cache)):
        settings.append(f"cache={os.fspath(cache)}")
        for _ in zip(range(report_samples), read(), strict=False):
            pass
    else:
        ranges = graph.calibrate(settings, read())
        settings.append(f"ranges={ranges}")
        if cache is not None:
            write_files({Path(cache): ranges.encode()})
    graph.save(output, "quantize", settings)
    return graph.measure(settings, first) if first else Report([], {})


def convert_precision(
    model: ModelLike,
    output: StrPath,
    to: str = "mixed-fp16",
    *,
    fp32: _Layers = (),
    fp16: _Layers = (),
    bf16: _Layers = (),
    samples: _Samples | None = None,
    cache: StrPath | None = None,
    options: SessionOptions | None = None,
) -> None:
    """Write `model` in the precision `to`, but for the layers chosen by `fp32`, `fp16` and `bf16`.

    With `samples` or a minmax `cache`, overflow in activations is found too. Each overflow is a
    warning in Tenon's log.
    """
    graph = _Graph(model, options)
    ranges = None if samples is None else graph.calibrate([], _iterate(samples, None))
    settings = _spell(to=to, ranges=ranges, cache=cache)
    graph.save(output, "precision", settings + _spell_layers(fp16=fp16, bf16=bf16, fp32=fp32))
