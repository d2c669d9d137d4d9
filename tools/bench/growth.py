"""How Tenon's costs grow with a graph's nodes and with a Loop's turns.

Run it as `python -m tools.bench.growth`. Each figure is the cost per node, or per turn, of a model
ten times as large over that of the smaller one: 1 is linear and 10 is quadratic. Costs are CPU
time, the least of several processes, and peak memory.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import onnx

from tools.bench.growth_models import GRAPHS, LOOPS, Maker
from tools.bench.runner import Settings
from tools.bench.workloads import BenchError

ROOT = Path(__file__).resolve().parents[2]
N_NODES, N_TURNS, FACTOR = 10_000, 100_000, 10
UP_TO_A_RESULT = ["load", "compile", "plan", "run"]
GRAPH_STAGES = [*UP_TO_A_RESULT, "memory", "dataflow_plan", "dataflow_run"]
GRAPH_STAGES += ["engine_save", "engine_load", "onnx_save", "info"]
LOOP_STAGES = ["run", "memory", "dataflow_run"]

Costs = dict[str, float]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_once(settings: Settings, model: Path) -> Costs:
    lines = settings.output_of("bench/stages", model, model.parent).splitlines()
    costs = {stage: float(cost) for stage, cost in map(str.split, lines)}
    before = children_seconds()
    settings.output_of("cli/tenon", "info", model)
    return {**costs, "info": children_seconds() - before}


def measure(settings: Settings, maker: Maker, size: int) -> Costs:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        onnx.save(maker(size), model)
        starts = [measure_once(settings, model) for _ in range(settings.n_starts)]
    return {stage: min(costs[stage] for costs in starts) for stage in starts[0]}


def print_table(settings: Settings, makers: list[Maker], size: int, stages: list[str]) -> None:
    """The last two columns are the larger model's, from loading to its first result."""
    heads = ["model", *(stage.replace("_", " ") for stage in stages), "seconds", "MB"]
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    for maker in makers:
        small, large = measure(settings, maker, size), measure(settings, maker, FACTOR * size)
        cells = [f"{large[stage] / small[stage] / FACTOR:.1f}" for stage in stages]
        seconds = sum(large[stage] for stage in UP_TO_A_RESULT)
        cells += [f"{seconds:.2f}", f"{large['memory'] / 1e6:.0f}"]
        print(f"| {maker.__name__} | {' | '.join(cells)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="names from growth_models.py; default: all")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--starts", type=int, default=3, help="processes for each model")
    options = parser.parse_args()
    if unknown := set(options.models) - {maker.__name__ for maker in GRAPHS + LOOPS}:
        parser.error(f"there is no model called {', '.join(sorted(unknown))}")
    settings = Settings(options.build, ["tenon"], None, options.starts, 0, 0, 0)
    try:
        for makers, size, stages in (GRAPHS, N_NODES, GRAPH_STAGES), (LOOPS, N_TURNS, LOOP_STAGES):
            chosen = [m for m in makers if m.__name__ in options.models or not options.models]
            if chosen:
                print_table(settings, chosen, size, stages)
    except BenchError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
