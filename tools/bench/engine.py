"""How much faster Tenon loads a model's engine file than ONNX Runtime loads the model."""

import math
from pathlib import Path

from tools.bench.runner import Driver, Settings
from tools.bench.workloads import BenchError


def _start(
    settings: Settings, runtime: str, model: Path, n_threads: int, folder: Path
) -> tuple[float, list[bytes]]:
    """Return the seconds that a new process takes to load, and its outputs."""
    driver = Driver(settings, runtime, [str(model.resolve()), str(n_threads), str(folder)])
    driver.close()
    return driver.load, [path.read_bytes() for path in sorted(folder.glob("output_*"))]


def measure_engine(settings: Settings, model: Path, n_threads: int, folder: Path) -> list[float]:
    """Return the best load times: of the engine, of the model, and of that in ONNX Runtime."""
    engine = folder / "model.tenon"
    inputs = sorted(folder.glob("input_*.npy"), key=lambda path: (len(path.name), path))
    settings.output_of(
        "cli/tenon", "compile", model, "-o", engine, *(f"--input={p}" for p in inputs)
    )
    sides = [("tenon", engine), ("tenon", model), ("onnxruntime", model)]
    best = [math.inf] * len(sides)
    for _ in range(settings.n_starts):
        starts = [_start(settings, *side, n_threads, folder) for side in sides]
        if starts[0][1] != starts[1][1]:
            raise BenchError("the outputs of the engine differ from those of the model")
        best = [min(seconds, start[0]) for seconds, start in zip(best, starts, strict=True)]
    return best
