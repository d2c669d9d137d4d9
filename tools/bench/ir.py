"""Compares Tenon on ONNX files with Tenon on what `openvino.convert_model` makes of them.

Run it as `python -m tools.bench.ir`. The two take turns, and each is given its best time. Errors
are shares of the largest output: against ONNX Runtime, or with float16 weights against OpenVINO.
"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tools.bench.runner import Driver, Settings, largest_error
from tools.bench.workloads import SUITES, Array, BenchError, Workload, ask_onnxruntime, write_plan
from tools.zoo.cache import model_path

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE = 1e-4


class NotConvertedError(Exception):
    """OpenVINO lacks an operator of the model, so there is no IR to compare."""


def convert(model: Path, folder: Path) -> list[Array]:
    """Write full.xml and half.xml, and return OpenVINO's outputs for the latter."""
    os.environ["CI"] = "true"  # Else importing openvino reports to Intel.
    import openvino
    import openvino.frontend

    try:
        converted = openvino.convert_model(model)
    except openvino.frontend.OpConversionFailure as error:
        raise NotConvertedError(str(error).strip().splitlines()[-1].lstrip("- ")) from error
    openvino.save_model(converted, folder / "full.xml", compress_to_fp16=False)
    openvino.save_model(converted, folder / "half.xml", compress_to_fp16=True)
    exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    compiled = openvino.Core().compile_model(folder / "half.xml", "CPU", exact)
    inputs = [np.load(folder / f"input_{i}.npy") for i in range(len(compiled.inputs))]
    return [np.array(output) for output in compiled(inputs).to_tuple()]


def compare(settings: Settings, workload: Workload, n_threads: int, folder: Path) -> str:
    """Return a row of the table."""
    model = model_path(workload.name)
    steps, outputs = ask_onnxruntime(workload, model)
    write_plan(steps, outputs, folder)
    expected = list(outputs.values())
    sides = [(folder / "half.xml", convert(model, folder)), (model, expected)]
    sides.append((folder / "full.xml", expected))
    with ExitStack() as stack:
        drivers, errors = [], []
        for path, right in sides:
            drivers.append(Driver(settings, "tenon", [str(path), str(n_threads), str(folder)]))
            stack.callback(drivers[-1].close)
            errors.append(largest_error(right, folder))
        if not all(error <= max(TOLERANCE, workload.tolerance) for error in errors):
            raise BenchError(f"the errors with float16 weights, as ONNX and as IR are {errors}")
        turns = [
            [min(driver.take_turn(settings.turn_seconds)) for driver in drivers[1:]]
            for _ in range(settings.n_rounds)
        ]
    onnx_ms, ir_ms = 1e3 * np.min(turns, axis=0)
    # Of the two best times, only one may have met the machine's one quiet moment.
    ratio = np.median([ir / onnx for onnx, ir in turns])
    return (
        f"| {workload.name} | {onnx_ms:.3f} | {ir_ms:.3f} | {ratio:.2f} "
        f"| {1e3 * drivers[1].load:.0f} | {1e3 * drivers[2].load:.0f} "
        f"| {errors[2]:.0e} | {errors[0]:.0e} |"
    )


def main() -> int:
    suites = {name: suite for name, suite in SUITES.items() if name != "tflite"}
    workloads = {each.name: [each] for suite in suites.values() for each in suite} | suites
    parser = argparse.ArgumentParser(prog="python -m tools.bench.ir", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help="suites or their members (default: core and special)")
    add("--threads", type=int, default=1, help="default: 1")
    add("--rounds", type=int, default=12, help="turns for each side (default: 12)")
    add("--seconds", type=float, default=0.15, help="length of a turn (default: 0.15)")
    add("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    options = parser.parse_args()
    if unknown := set(options.models) - set(workloads):
        parser.error(f"{', '.join(unknown)} is none of: {', '.join(sorted(workloads))}")

    build, n_rounds = options.build.resolve(), max(options.rounds, 1)
    settings = Settings(build, ["tenon"], None, 1, n_rounds, options.seconds, TOLERANCE)
    status = 0
    print("| model | ONNX ms | IR ms | IR / ONNX | ONNX load ms | IR load ms | error | float16 |")
    print("|---|---|---|---|---|---|---|---|")
    for name in options.models or ["core", "special"]:
        for workload in workloads[name]:
            try:
                with tempfile.TemporaryDirectory() as folder:
                    print(compare(settings, workload, options.threads, Path(folder)), flush=True)
            except NotConvertedError as error:
                print(f"{workload.name}: skipped, as OpenVINO says: {error}", file=sys.stderr)
            except BenchError as error:
                print(f"{workload.name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
