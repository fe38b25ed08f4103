"""The table and the chart of what benchmarks/workloads.py measures."""

from __future__ import annotations

import importlib
import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

OURS, TWIN = "omp2ptx", "CUDA"
FAST = "-fast"
_COPYING = "transfer"  # times the bus, and no kernel


@dataclass
class Cell:
    milliseconds: float | None
    runs: list[float]
    failure: str | None


@dataclass
class Results:
    where: str
    workloads: dict[str, dict[str, Cell]]  # by name, and then by compiler

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> Results:
        saved = json.loads(path.read_text())
        rows = saved["workloads"].items()
        workloads = {name: {c: Cell(**cell) for c, cell in row.items()} for name, row in rows}
        return Results(saved["where"], workloads)

    @property
    def compilers(self) -> list[str]:
        return list(next(iter(self.workloads.values())))

    def ratio(self, name: str, compiler: str = OURS, other: str = TWIN) -> float | None:
        row = self.workloads[name]
        own, theirs = (
            row[each].milliseconds if each in row else None for each in (compiler, other)
        )
        return own / theirs if own and theirs else None


def markdown(rows: list[list[str]]) -> str:
    """The first row is the head, and every column but the first holds numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for first, *rest in rows:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        lines.append(f"| {' | '.join(cells)} |")
    rule = f"|{'-' * (widths[0] + 2)}|" + "".join(f"{'-' * (width + 1)}:|" for width in widths[1:])
    return "\n".join([lines[0], rule, *lines[1:]])


def text(results: Results) -> str:
    rows = [["Workload", *(f"{each}, ms" for each in results.compilers), f"{OURS} / {TWIN}"]]
    for name, row in results.workloads.items():
        times = [cell.failure or f"{cell.milliseconds:.4f}" for cell in row.values()]
        rows.append([name, *times, f"{ratio:.2f}" if (ratio := results.ratio(name)) else "-"])
    return "\n".join([results.where, "", markdown(rows), "", *_summary(results)]).rstrip()


def _summary(results: Results) -> list[str]:
    """A workload counts with -ffast-math where its twin takes such liberties."""
    names, lines = list(results.workloads), []
    left_out = [n for n in names if n == _COPYING or n + FAST in names or not results.ratio(n)]
    if ratios := {name: results.ratio(name) or 0 for name in names if name not in left_out}:
        mean = statistics.geometric_mean(ratios.values())
        without = f", without {', '.join(left_out)}" * bool(left_out)
        lines.append(f"Geometric mean of {OURS} / {TWIN}{without}: {mean:.2f}")
        worst = max(ratios, key=ratios.__getitem__)
        lines.append(f"Largest: {ratios[worst]:.2f}, for {worst}")
    for peer in (each for each in results.compilers if each not in (OURS, TWIN)):
        against = {name: results.ratio(name, OURS, peer) for name in names}
        slower = [name for name, ratio in against.items() if ratio and ratio >= 1]
        unknown = [name for name, ratio in against.items() if not ratio]
        verdict = f"all but {', '.join(slower)}" if slower else "all"
        verdict += f"; not compared: {', '.join(unknown)}" * bool(unknown)
        lines.append(f"Faster than {peer}: {verdict}")
    return lines


def plot(results: Results, path: Path) -> None:
    """A bar for each compiler's time over the twin's, on a logarithmic scale."""
    figure = importlib.import_module("matplotlib.figure").Figure(figsize=(8, 3.5))
    axes, names = figure.subplots(), list(results.workloads)
    compilers = [each for each in results.compilers if each != TWIN]
    width = 0.8 / len(compilers)
    for number, compiler in enumerate(compilers):
        ratios = {x: r for x, name in enumerate(names) if (r := results.ratio(name, compiler))}
        places = [x + (number + 0.5) * width - 0.4 for x in ratios]
        axes.bar(places, list(ratios.values()), width, label=compiler)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(yscale="log", ylabel="Time over hand-written CUDA's", title=results.where)
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right")
    axes.legend()
    figure.savefig(path, bbox_inches="tight")
