"""`InferenceSession`: one model for any number of threads, under ONNX Runtime's names."""

import concurrent.futures
import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tenon import _native, _providers
from tenon._errors import require_type
from tenon._io_binding import IOBinding, OrtValue
from tenon._joined import ModelLike
from tenon._metadata import Description, ModelMetadata, NodeArg, describe, node_arg
from tenon._model import Model
from tenon._options import SessionOptions, StrPath, shape_option
from tenon._profile import Profile
from tenon._providers import ProviderOptions, Providers
from tenon._run_options import RunOptions
from tenon._runner import Runner
from tenon._source import Source
from tenon._stream import Stream


class InferenceSession:
    """A model that is ready to run. Any number of threads may use it at once."""

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        *,
        disabled_optimizers: Iterable[str] = (),
        enable_fallback: bool = True,
    ) -> None:
        """The keywords concern ONNX Runtime's own optimizers and providers, and have no effect."""
        _providers.check_providers(providers, provider_options)
        sess_options = sess_options or SessionOptions()
        require_type("sess_options", sess_options, SessionOptions)
        self._open(Source(path_or_bytes, sess_options._snapshot()))

    def __getstate__(self) -> tuple[Source, Description, dict[str, Any]]:
        # The source may have to write the model anew, which keeps less than the description has.
        return self._source, (self._metadata, self._overridables), self._new_weights()

    def __setstate__(self, state: tuple[Source, Description, dict[str, Any]]) -> None:
        self._open(*state)

    def _new_weights(self) -> dict[str, Any]:
        return {name: self._model.weight(name) for name in self._refitted}

    def _open(
        self,
        source: Source,
        description: Description | None = None,
        weights: Mapping[str, Any] | None = None,
    ) -> None:
        options = source.options
        self._source = source
        self._graph = graph = source.load()
        self._refitted = set(weights or ())
        self._start(Model(graph, options).refit(weights or {}))
        self._metadata, self._overridables = description or describe(graph)
        if options.optimized_model_filepath:
            applied = _native.graph_profile(graph, self._model.options)
            _native.graph_save(applied, os.fsencode(options.optimized_model_filepath))
        if not self._overridables:  # it may hold a second copy of the weights
            del self._graph

    def _start(self, model: Model) -> None:
        options = self._source.options
        self._model = model
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._lock = threading.Lock()
        # A pool is a model with its idle runners. There is one for each set of overrides.
        self._pool = model, [Runner(model)]
        self._pools = {frozenset[str](): self._pool}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Return the outputs named, or all for None. They are the caller's to keep.

        Dense arrays are read in place, so leave them alone until this returns.
        """
        model, idle = self._pool_for(input_feed) if self._overridables else self._pool
        try:
            runner = idle.pop()
        except IndexError:
            runner = None
        runner = runner or Runner(model)
        try:
            return runner.run(output_names, input_feed, run_options, self._profile)
        finally:
            idle.append(runner)

    def _pool_for(self, feed: Mapping[str, Any]) -> tuple[Model, list[Runner]]:
        require_type("input_feed", feed, Mapping)
        overridden = frozenset(feed.keys() & self._overridables)
        if overridden not in self._pools:
            with self._lock:
                if overridden not in self._pools:
                    shapes = [shape_option(x, self._overridables[x].shape) for x in overridden]
                    model = Model(self._graph, self._source.options, shapes)
                    self._pools[overridden] = model.refit(self._new_weights()), []
        return self._pools[overridden]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object] | None = None,
        user_data: Any = None,
        run_options: RunOptions | None = None,
    ) -> concurrent.futures.Future[list[Any]]:
        """Start `run` on another thread, which then calls `callback(outputs, user_data, error)`.

        After a failure there are no outputs, and `error`, else empty, is its message.
        """

        def report(future: concurrent.futures.Future[list[Any]]) -> None:
            assert callback
            try:
                outputs, message = future.result(), ""
            except Exception as cause:
                outputs, message = [], str(cause) or repr(cause)
            callback(outputs, user_data, message)

        future = _executor_of(os.getpid()).submit(
            self.run, output_names, dict(input_feed), run_options
        )
        if callback:
            future.add_done_callback(report)
        return future

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value._content for name, value in input_dict_ort_values.items()}
        return [OrtValue(output) for output in self.run(output_names, feed, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        """Run on the bound inputs, and copy each output to its buffer if it has one."""
        iobinding._deliver(self.run(iobinding._output_names(), iobinding._inputs, run_options))

    def stream(self, state: Mapping[str, str] | None = None) -> Stream:
        """Start a series of runs that carry the model's own state.

        `state` names further inputs, and the outputs that feed them.
        """
        state = {} if state is None else state
        require_type("state", state, Mapping)
        return Stream(self._model, state, self._profile)

    def trim(self) -> None:
        """Give back the working memory that no run is using."""
        for _, idle in list(self._pools.values()):
            idle.clear()

    def save_engine(self, path: StrPath) -> None:
        """Write an engine file, with the weights packed for the shapes that have run so far."""
        _native.model_save(self._model.handle, os.fsencode(path))

    def serialize_engine(self) -> bytes:
        """Return what `save_engine` would write."""
        return _native.model_save_memory(self._model.handle)

    def get_weights(self) -> list[NodeArg]:
        """Return the constants that `refit` can replace."""
        return [node_arg(name, type_) for name, type_ in self._model.weights().items()]

    def get_weight(self, name: str) -> Any:
        """Return a copy of a weight."""
        return self._model.weight(name)

    def refit(self, weights: Mapping[str, Any]) -> "InferenceSession":
        """Return a session that has copies of these weights, and shares the rest with this one."""
        require_type("weights", weights, Mapping)
        refitted = object.__new__(type(self))
        vars(refitted).update(vars(self), _refitted=self._refitted | weights.keys())
        refitted._start(self._model.refit(weights))
        return refitted

    def get_inputs(self) -> list[NodeArg]:
        quantizations = _native.model_quantizations(self._model.handle)[0]
        inputs = zip(self._model.inputs.items(), quantizations, strict=True)
        return [node_arg(name, type_, coding) for (name, (_, type_)), coding in inputs]

    def get_outputs(self) -> list[NodeArg]:
        quantizations = _native.model_quantizations(self._model.handle)[1]
        outputs = zip(self._model.outputs, quantizations, strict=True)
        return [node_arg(name, type_, coding) for (name, type_), coding in outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Return the constants that a feed may replace. The first such feed compiles anew."""
        return list(self._overridables.values())

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._source.options._snapshot()

    def get_providers(self) -> list[str]:
        return _providers.get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self.get_providers()}

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        _providers.check_providers(providers, provider_options)

    def disable_fallback(self) -> None:
        """Do nothing: there is one provider."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """Write the profile and return its path, or "" if none is being taken."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_time_ns if self._profile else 0


@functools.cache
def _executor_of(pid: int) -> concurrent.futures.Executor:
    """Threads do not survive `fork`, so each process has its own."""
    return concurrent.futures.ThreadPoolExecutor(os.cpu_count(), "tenon-run")
