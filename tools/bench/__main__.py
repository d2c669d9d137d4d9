"""Checks Tenon against ONNX Runtime on ONNX files, then compares their speed.

The two take turns, so that a busy moment on the machine hurts both, and each is given its best
time. A ratio above 1 means that Tenon is faster.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper

Arrays = dict[str, NDArray[Any]]

BUILT_TENON = Path(__file__).resolve().parents[2] / "build/tools/cli/tenon"


class BenchError(Exception):
    """A model cannot be compared. The message says why."""


@dataclass
class Tenon:
    """The `tenon` program, with a model and its saved inputs."""

    program: Path
    arguments: list[str]

    def call(self, command: str, *options: object) -> str:
        words = [str(self.program), command, *self.arguments, *map(str, options)]
        done = subprocess.run(words, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchError(done.stderr.strip() or f"tenon exited with {done.returncode}")
        return done.stdout

    def best_ms(self, n_threads: int, seconds: float) -> float:
        report = self.call("bench", "--json", "--threads", n_threads, "--seconds", seconds)
        return float(json.loads(report)["min_ms"])


def open_peer(model: Path, n_threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = n_threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def peer_best_ms(peer: Any, feeds: Arrays, seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        peer.run(None, feeds)
        times.append(time.perf_counter() - start)
    # Its threads spin for a while after a run, and would take a core from Tenon's turn.
    time.sleep(0.1)
    return 1000 * min(times)


def make_feeds(peer: Any, dims: dict[str, int]) -> Arrays:
    """Floats are random. Integers are 1, which is valid as a token, a mask or a type."""
    rng = np.random.default_rng(0)
    feeds = {}
    for value in peer.get_inputs():
        name = value.type.removeprefix("tensor(").removesuffix(")").upper()
        if name not in TensorProto.DataType.keys():  # noqa: SIM118 - an enum, not a dict
            raise BenchError(f"cannot make up input {value.name}, a {value.type}")
        dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
        shape = [dim if isinstance(dim, int) else dims.get(dim, 1) for dim in value.shape]
        array = rng.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)
        feeds[value.name] = array.astype(dtype)
    return feeds


def largest_error(tenon: Tenon, expected: list[NDArray[Any]], folder: Path) -> float:
    """Return the worst error in any output, as a share of that output's largest magnitude."""
    tenon.call("run", "--save", folder)
    errors = [0.0]
    for i, want in enumerate(expected):
        got = np.load(folder / f"output_{i}.npy").astype(np.float64)
        if got.shape != want.shape:
            raise BenchError(f"output {i} has shape {got.shape}, but should have {want.shape}")
        errors.append(np.abs(got - want).max(initial=0) / (np.abs(want).max(initial=0) or 1))
    return float(np.max(errors))


def compare(model: Path, options: argparse.Namespace, folder: Path) -> None:
    peer = open_peer(model, 1)
    feeds = make_feeds(peer, dict(options.dim))
    tenon = Tenon(options.tenon, [str(model)])
    for i, (name, array) in enumerate(feeds.items()):
        np.save(folder / f"input_{i}.npy", array)
        tenon.arguments += ["-i", f"{name}={folder}/input_{i}.npy"]

    error = largest_error(tenon, peer.run(None, feeds), folder)
    if not error <= options.tolerance:
        raise BenchError(f"the error is {error:.1e}, above the tolerance of {options.tolerance}")

    for n_threads in options.threads or sorted({1, len(os.sched_getaffinity(0))}):
        peer = open_peer(model, n_threads)
        rounds = [
            (peer_best_ms(peer, feeds, options.seconds), tenon.best_ms(n_threads, options.seconds))
            for _ in range(options.rounds)
        ]
        theirs, ours = np.min(rounds, axis=0)
        figures = f"{n_threads:7} {ours:10.3f} {theirs:10.3f} {theirs / ours:6.2f} {error:8.1e}"
        print(f"{figures}  {model}", flush=True)


def named_dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    return name, int(size)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python tools/bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="+", type=Path, metavar="MODEL")
    add("--tenon", type=Path, default=BUILT_TENON, help="the program (default: the one in build/)")
    add("--threads", type=int, action="append", help="repeatable (default: one, then all)")
    add("--dim", type=named_dim, action="append", default=[], help="NAME=SIZE; other dims are 1")
    add("--rounds", type=int, default=3, help="turns for each side (default: 3)")
    add("--seconds", type=float, default=1.0, help="length of a turn (default: 1)")
    add("--tolerance", type=float, default=1e-4, help="share of the largest output (default: 1e-4)")
    options = parser.parse_args()
    for path in (options.tenon, *options.models):
        if not path.is_file():
            parser.error(f"there is no file {path}")

    status = 0
    print("threads   tenon ms     ORT ms  ratio    error  model")
    for model in options.models:
        try:
            with tempfile.TemporaryDirectory() as folder:
                compare(model, options, Path(folder))
        except BenchError as error:
            print(f"{model}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
