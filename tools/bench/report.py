"""The benchmark's figures as Markdown tables and as a chart."""

from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from tools.bench.runner import Figures

NAMES = {"tenon": "Tenon", "onnxruntime": "ORT", "openvino": "OpenVINO", "litert": "LiteRT"}


@dataclass
class Result:
    suite: str
    model: str
    n_threads: int
    n_flops: float
    figures: dict[str, Figures]

    def ratio(self, peer: str) -> float | None:
        """Return how many times faster Tenon is, by each side's best time."""
        theirs = self.figures.get(peer)
        return theirs.best / self.figures["tenon"].best if theirs else None


def number(value: float | None, scale: float = 1) -> str:
    if value is None:
        return "-"
    return f"{value * scale:.0f}" if value * scale >= 100 else f"{value * scale:.3g}"


def table(head: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    lines = [head, ["-" * width for width in widths], *rows]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def speed_table(results: list[Result], runtimes: list[str], peak_flops: float) -> str:
    peers = runtimes[1:]
    rows = []
    for suite in dict.fromkeys(result.suite for result in results):
        members = [result for result in results if result.suite == suite]
        for result in members:
            times = [result.figures[r].best if r in result.figures else None for r in runtimes]
            ours = result.figures["tenon"]
            share = result.n_flops / ours.best / (peak_flops * result.n_threads)
            ratios = [f"{r:.2f}" if (r := result.ratio(peer)) else "-" for peer in peers]
            rows.append([result.model, *(number(t, 1e3) for t in times), *ratios])
            rows[-1] += [f"{share:.0%}", f"{ours.error:.0e}"]
        known = [[r for result in members if (r := result.ratio(peer))] for peer in peers]
        means = [f"{geometric_mean(ratios):.2f}" if ratios else "-" for ratios in known]
        rows.append([f"*mean, {suite}*", *[""] * len(runtimes), *means, "", ""])
    head = [*(f"{NAMES[r]} ms" for r in runtimes), *(f"x {NAMES[peer]}" for peer in peers)]
    return table(["model", *head, "of peak", "error"], rows)


def detail_table(results: list[Result], runtimes: list[str]) -> str:
    def details(own: Figures | None) -> list[str]:
        if not own:
            return ["-"] * 5
        times = [*np.percentile(own.runs, [50, 99]), own.load, own.first_result]
        return [*(number(time, 1e3) for time in times), number(own.peak_bytes, 1e-6)]

    rows = []
    for result in results:
        columns = zip(*(details(result.figures.get(r)) for r in runtimes), strict=True)
        rows.append([result.model, *(" / ".join(column) for column in columns)])
    return table(["model", "median ms", "p99 ms", "load ms", "first result ms", "peak MB"], rows)


def engine_table(engines: list[tuple[str, int, list[float]]]) -> str:
    """Each is a model's name, the threads, and the times from `measure_engine`."""
    rows = [
        [name, str(n_threads), *(number(load, 1e3) for load in loads), f"{loads[2] / loads[0]:.1f}"]
        for name, n_threads, loads in engines
    ]
    head = ["model", "threads", "engine ms", "Tenon ms", "ORT ms", "engine x ORT"]
    return "Loading an engine file, with bit-identical outputs:\n\n" + table(head, rows)


def by_threads(results: list[Result]) -> dict[int, list[Result]]:
    counts = sorted({result.n_threads for result in results})
    return {n: [result for result in results if result.n_threads == n] for n in counts}


def markdown(results: list[Result], runtimes: list[str], peak_flops: float) -> str:
    parts = [f"One core's peak: {peak_flops / 1e9:.0f} GFLOP/s.\n"]
    for n_threads, group in by_threads(results).items():
        parts += [
            f"Best times on {n_threads} thread(s):\n",
            speed_table(group, runtimes, peak_flops),
            f"{' / '.join(NAMES[r] for r in runtimes)} on {n_threads} thread(s):\n",
            detail_table(group, runtimes),
        ]
    return "\n".join(parts)


def draw_chart(results: list[Result], peers: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    groups = by_threads(results)
    height = 1.5 + 0.35 * max(map(len, groups.values()))
    figure = Figure(figsize=(5.5 * len(groups), height), layout="constrained")
    for i, (n_threads, group) in enumerate(groups.items()):
        axes = figure.add_subplot(1, len(groups), i + 1)
        thickness = 0.8 / max(len(peers), 1)
        for j, peer in enumerate(peers):
            places = np.arange(len(group)) + (j + 0.5) * thickness - 0.4
            ratios = [result.ratio(peer) or np.nan for result in group]
            axes.bar_label(axes.barh(places, ratios, thickness, label=NAMES[peer]), fmt="%.2f")
        axes.axvline(1, color="black", linewidth=1)
        axes.set_yticks(range(len(group)), [result.model for result in group])
        axes.invert_yaxis()
        axes.margins(x=0.12, y=0.01)
        axes.set_xlabel(f"Tenon's speed as a multiple of the peer's, {n_threads} thread(s)")
        axes.legend()
    figure.savefig(path)
