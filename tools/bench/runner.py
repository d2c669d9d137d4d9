"""Measures one model on each runtime: a process each, stopped while another has its turn."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

import numpy as np

from tools.bench.workloads import Array, BenchError


@dataclass(frozen=True)
class Peer:
    package: str
    library: str
    suffix: str  # of the models that it is given


PEERS = {
    "onnxruntime": Peer("onnxruntime", "onnxruntime/capi/libonnxruntime.so*", ".onnx"),
    "openvino": Peer("openvino", "openvino/libs/libopenvino_c.so*", ".onnx"),
    "litert": Peer("ai-edge-litert", "ai_edge_litert/libLiteRt.so", ".tflite"),
}


@dataclass(frozen=True)
class Settings:
    build: Path
    runtimes: list[str]
    isa: str | None
    n_starts: int
    n_rounds: int
    turn_seconds: float
    tolerance: float

    def environment(self) -> dict[str, str]:
        caps = {"TENON_ISA": self.isa, "ONEDNN_MAX_CPU_ISA": self.isa.upper()} if self.isa else {}
        return {**os.environ, **caps}

    def output_of(self, program: str, *arguments: object) -> str:
        command = [str(self.build / "tools" / program), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment())
        if done.returncode != 0:
            raise BenchError(done.stderr.strip())
        return done.stdout


@dataclass
class Figures:
    """Times are in seconds. Those of starting are the best of all starts."""

    load: float = np.inf
    first_result: float = np.inf
    peak_bytes: int = 0
    error: float = 0
    runs: list[float] = field(default_factory=list)

    @property
    def best(self) -> float:
        return min(self.runs)


def library_of(runtime: str) -> str:
    if runtime not in PEERS:
        return ""
    packages = Path(str(metadata.distribution(PEERS[runtime].package).locate_file("")))
    return str(next(packages.glob(PEERS[runtime].library)))


class Driver:
    """A process of driver.c."""

    def __init__(self, settings: Settings, runtime: str, arguments: list[str]) -> None:
        command = [f"{settings.build}/tools/bench/driver_{runtime}", library_of(runtime)]
        self.runtime = runtime
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 - close() does
        start = time.monotonic()
        self.process = subprocess.Popen(
            command + arguments,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            bufsize=1,
            env=settings.environment(),
        )
        self.load, first_result_at = self.answer()
        self.first_result = first_result_at - start

    def answer(self) -> list[float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            self.errors.seek(0)
            raise BenchError(f"{self.runtime} failed: {self.errors.read().strip()}")
        # Idle threads spin for a while, and would take a core from the next turn.
        self.process.send_signal(signal.SIGSTOP)
        return [float(word) for word in line.split()]

    def take_turn(self, seconds: float) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # It has died, which answer() reports.
            print(seconds, file=self.process.stdin)
        return self.answer()

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.errors.close()


def largest_error(expected: list[Array], folder: Path) -> float:
    """Return the worst error in any output, as a share of that output's largest magnitude."""
    errors = [0.0]
    for i, output in enumerate(expected):
        got = np.fromfile(folder / f"output_{i}", output.dtype).astype(np.float64)
        want = output.ravel().astype(np.float64)
        if got.size != want.size:
            raise BenchError(f"output {i} has {got.size} elements, but should have {want.size}")
        errors.append(np.abs(got - want).max(initial=0) / (np.abs(want).max(initial=0) or 1))
    return float(np.max(errors))


def measure(
    settings: Settings, model: Path, n_threads: int, folder: Path, expected: list[Array]
) -> tuple[dict[str, Figures], list[str]]:
    """Return the figures of the runtimes that run the model, and why any peer does not."""
    figures = {runtime: Figures() for runtime in settings.runtimes}
    arguments = [str(model.resolve()), str(n_threads), str(folder)]
    remarks = []
    with ExitStack() as stack:
        for _ in range(settings.n_starts):
            stack.close()
            drivers = []
            for runtime, own in list(figures.items()):
                try:
                    driver = Driver(settings, runtime, arguments)
                    stack.callback(driver.close)
                    own.error = largest_error(expected, folder)
                except BenchError as error:
                    if runtime == "tenon":
                        raise
                    remarks.append(str(error))
                    del figures[runtime]
                    continue
                own.load = min(own.load, driver.load)
                own.first_result = min(own.first_result, driver.first_result)
                drivers.append(driver)
        if not figures["tenon"].error <= settings.tolerance:
            raise BenchError(f"the error is {figures['tenon'].error:.1e}, above the tolerance")

        for _ in range(settings.n_rounds):
            for driver in drivers:
                figures[driver.runtime].runs += driver.take_turn(settings.turn_seconds)
        for driver in drivers:
            figures[driver.runtime].peak_bytes = driver.peak_bytes()
    return figures, remarks


def input_names(settings: Settings, model: Path) -> list[str]:
    report = json.loads(settings.output_of("cli/tenon", "info", model, "--json"))
    return [value["name"] for value in report["inputs"]]


def count_flops(settings: Settings, model: Path, folder: Path) -> float:
    """Return the operations of the model's products done the plain way, as Tenon counts them."""
    inputs = sorted(folder.glob("input_*.npy"), key=lambda path: (len(path.name), path))
    options = ["--profile", "--json", "--seconds=0", *(f"--input={path}" for path in inputs)]
    nodes = json.loads(settings.output_of("cli/tenon", "bench", model, *options))["nodes"]
    return float(sum(1e6 * node["gflops"] * node["ms"] for node in nodes))


def peak_flops(settings: Settings) -> float:
    """Return what one core does in a second, with the best instructions that are allowed."""
    model = Path(__file__).resolve().parents[2] / "docs/examples/digits.onnx"
    isa = json.loads(settings.output_of("cli/tenon", "bench", model, "--json", "--seconds=0"))[
        "isa"
    ]
    return 1e9 * float(settings.output_of(f"bench/peak_{isa}"))
