"""Checks Tenon's outputs, then compares its speed with ONNX Runtime's, OpenVINO's or LiteRT's.

The runtimes take turns, so that a busy moment on the machine hurts all, and each is given its best
time. A ratio above 1 means that Tenon is faster.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tools.bench import report, runner, workloads
from tools.bench.engine import measure_engine
from tools.bench.workloads import SUITES, Array, BenchError, Workload
from tools.zoo.cache import model_path

ROOT = Path(__file__).resolve().parents[2]


def named_dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    return name, int(size)


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    add = parser.add_argument
    suites = ", ".join(SUITES)
    add("models", nargs="*", help=f"model files, suites ({suites}) or their members (default: all)")
    add("--peer", choices=runner.PEERS, action="append", help="repeatable (default: all)")
    add("--tiny", type=Path, help="the MLPerf Tiny models, as TINY/person_int8/model.tflite")
    add("--threads", type=positive, action="append", help="repeatable (default: one, then all)")
    add("--isa", choices=["avx2"], help="cap Tenon and OpenVINO; the others have no such cap")
    add("--dim", type=named_dim, action="append", default=[], help="NAME=SIZE, for your files")
    add("--starts", type=positive, default=2, help="loads of each model (default: 2)")
    add("--rounds", type=positive, default=12, help="turns for each side (default: 12)")
    add("--seconds", type=float, default=0.15, help="length of a turn (default: 0.15)")
    add("--tolerance", type=float, default=1e-4, help="share of the largest output (default: 1e-4)")
    add("--engines", action="store_true", help="time all engine files (default: resnet50's)")
    add("--build", type=Path, default=ROOT / "build", help="Tenon's build folder")
    add("--chart", type=Path, default=ROOT / "build/bench.png", help="where to draw the chart")
    options = parser.parse_args()

    known = {*SUITES, *(workload.name for suite in SUITES.values() for workload in suite)}
    for name in options.models:
        if name not in known and not Path(name).is_file():
            parser.error(f"{name} is no file, and none of: {', '.join(sorted(known))}")
    return options


def choose(options: argparse.Namespace) -> Iterator[tuple[str, Workload, Path]]:
    for name in options.models or SUITES:
        if Path(name).is_file():
            yield "files", Workload(name, [dict(options.dim)]), Path(name)
            continue
        for suite, members in SUITES.items():
            for workload in members:
                if name not in (suite, workload.name):
                    continue
                if not workload.is_given:
                    yield suite, workload, model_path(workload.name)
                elif options.tiny:
                    yield suite, workload, options.tiny / workload.name / "model.tflite"
                else:
                    print(f"Leaving out {workload.name}, which needs --tiny", file=sys.stderr)


def prepare(
    settings: runner.Settings, workload: Workload, model: Path, folder: Path
) -> list[Array]:
    """Write the files that the drivers read, and return the outputs that they should give."""
    if model.suffix == ".tflite":
        steps, expected = workloads.ask_litert(model, runner.input_names(settings, model))
    else:
        steps, expected = workloads.ask_onnxruntime(workload, model)
    workloads.write_plan(steps, expected, folder)
    return list(expected.values())


def main() -> int:
    options = parse_arguments()
    peers = options.peer or (["openvino"] if options.isa else list(runner.PEERS))
    settings = runner.Settings(
        options.build.resolve(),
        ["tenon"],
        options.isa,
        options.starts,
        options.rounds,
        options.seconds,
        options.tolerance,
    )
    results, engines, remarks, status = [], [], [], 0
    peak_flops = runner.peak_flops(settings)
    for suite, workload, model in list(choose(options)):
        print(f"Measuring {workload.name}", file=sys.stderr)
        settings = replace(
            settings,
            runtimes=["tenon", *(p for p in peers if runner.PEERS[p].suffix == model.suffix)],
            tolerance=max(options.tolerance, workload.tolerance),
        )
        try:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                expected = prepare(settings, workload, model, folder)
                n_flops = runner.count_flops(settings, model, folder)
                for n_threads in options.threads or sorted({1, len(os.sched_getaffinity(0))}):
                    figures, failures = runner.measure(settings, model, n_threads, folder, expected)
                    results.append(report.Result(suite, workload.name, n_threads, n_flops, figures))
                    remarks += [f"{workload.name}: {failure}" for failure in failures]
                    if "onnxruntime" in figures and (
                        options.engines or workload.name == "resnet50"
                    ):
                        loads = measure_engine(settings, model, n_threads, folder)
                        engines.append((workload.name, n_threads, loads))
        except BenchError as error:
            remarks.append(f"{workload.name}: {error}")
            status = 1
        peak_flops = max(peak_flops, runner.peak_flops(settings))

    if results:
        peers = [peer for peer in peers if any(peer in result.figures for result in results)]
        print(report.markdown(results, ["tenon", *peers], peak_flops))
        if engines:
            print(report.engine_table(engines))
        report.draw_chart(results, peers, options.chart)
        print(f"The chart is {options.chart}", file=sys.stderr)
    for remark in dict.fromkeys(remarks):
        print(remark, file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
