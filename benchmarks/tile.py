"""Times the kernels of the tile_*.c files on a GPU, each beside its peers, and checks them.

    python benchmarks/tile.py [NAME...]     the table; OMP2PTX_TUNE=0 leaves out the tuner
    python benchmarks/tile.py --switches    what each schedule option is worth to hgemm
    python benchmarks/tile.py --plot FILE   hgemm against size; needs matplotlib unless FILE is .csv

It needs PyTorch and Triton, which supply the peers and the float64 references.
"""

from __future__ import annotations

import argparse
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import omp2ptx

if TYPE_CHECKING:
    from tile_measuring import Measurement

_OWN = "omp2ptx"
_PLOTTED_SIDES = (512, 1024, 1536, 2048, 3072, 4096, 6144, 8192)

# What to change from the large tile's own options, and a shape for which that matters.
_SWITCHES = {
    "cluster in {1}": (4096, 4096, 4096),
    "persistent in {0}": (4096, 4096, 4096),
    "band in {1}": (8192, 8192, 8192),
    "bulk_store in {0}": (4096, 4096, 4096),
    "stages in {2}": (4096, 4096, 4096),
    "j in {128}, alternate in {1}": (4096, 4096, 4096),
    "j in {128}, cluster in {1}, split in {0}": (128, 8192, 8192),
    "j in {128}, cluster in {1}, split in {1}": (128, 8192, 8192),
}
_SWITCHED = """
void hgemm{number}(int m, int n, int depth, const _Float16 *a, const _Float16 *b, _Float16 *c)
{{
    #pragma tile autotune({options})
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {{
            float sum = 0;
            for (int k = 0; k < depth; k++)
                sum += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = sum;
        }}
}}
"""


def _print_row(*cells: str, measured: Measurement | None = None) -> bool:
    """Returns whether the result is right."""
    is_right = not measured or measured.error <= measured.allowed_error
    if measured:
        cells += (
            f"{measured.error:.1e} of {measured.allowed_error:.1e}{' WRONG' * (not is_right)}",
        )
    print(f"| {' | '.join(cells)} |", flush=True)
    return is_right


def _print_head(*cells: str) -> None:
    _print_row(*cells, "Error, of that allowed")
    _print_row(*["---"] * (len(cells) + 1))


def table(library: Any, names: list[str]) -> bool:
    from tile_measuring import measure
    from tile_problems import CASES

    _print_head("Kernel", "Size", "ms", "Rate", "Share of the peers' rates")
    results = []
    for name in names or CASES:
        make, all_sizes = CASES[name]
        if not hasattr(library, name):
            print(f"tile.py: the host compiler lacks a type that {name} needs", file=sys.stderr)
            continue
        for sizes in all_sizes:
            problem = make(*sizes)
            measured = measure(name, {_OWN: getattr(library, name)}, problem)
            own, unit = measured.seconds[_OWN], "TB/s" if problem.peer == "copy" else "TFLOP/s"
            shares = ", ".join(
                f"{time / own:.0%} of {peer}'s {problem.work / time / 1e12:.3g}"
                for peer, time in measured.seconds.items()
                if peer != _OWN
            )
            cells = (" x ".join(map(str, sizes)), f"{own * 1e3:.3f}")
            rate = f"{problem.work / own / 1e12:.3g} {unit}"
            results.append(_print_row(name, *cells, rate, shares, measured=measured))
    return all(results)


def switches() -> bool:
    from tile_measuring import measure
    from tile_problems import gemm

    listed = enumerate(["i in {128}", *_SWITCHES])
    library = omp2ptx.compile("".join(_SWITCHED.format(number=n, options=o) for n, o in listed))
    _print_head("Options", "Size", "Share of the rate without them")
    results = []
    for number, (options, sizes) in enumerate(_SWITCHES.items(), 1):
        kernels = {_OWN: library.hgemm0, options: getattr(library, f"hgemm{number}")}
        measured = measure("hgemm", kernels, gemm(*sizes))
        share = f"{measured.seconds[_OWN] / measured.seconds[options]:.0%}"
        size = " x ".join(map(str, sizes))
        results.append(_print_row(f"`{options}`", size, share, measured=measured))
    return all(results)


def plot(library: Any, path: Path, gpu: str) -> bool:
    from tile_measuring import measure
    from tile_problems import gemm

    points = {n: measure("hgemm", {_OWN: library.hgemm}, gemm(n, n, n)) for n in _PLOTTED_SIDES}
    rates = {
        name: [2 * side**3 / point.seconds[name] / 1e12 for side, point in points.items()]
        for name in points[_PLOTTED_SIDES[0]].seconds
    }
    if path.suffix == ".csv":
        rows = [("side", *points), *((name, *own) for name, own in rates.items())]
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    else:
        figure = importlib.import_module("matplotlib.figure").Figure(figsize=(6, 3.5))
        axes = figure.subplots()
        for name, own in rates.items():
            axes.plot(_PLOTTED_SIDES, own, marker="o", label=name)
        axes.set(
            xlabel="Side of the matrices", ylabel="TFLOP/s", title=f"hgemm on an {gpu}", ylim=0
        )
        axes.legend()
        figure.savefig(path, bbox_inches="tight")
    return all(point.error <= point.allowed_error for point in points.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="kernels to run (default: all)")
    parser.add_argument("--switches", action="store_true", help="change hgemm's options in turn")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot hgemm against size")
    options = parser.parse_args()
    if not importlib.util.find_spec("torch"):
        sys.exit("tile.py: this benchmark needs PyTorch, for its peers")
    from tile_measuring import SOURCES
    from tile_problems import CASES, torch

    if unknown := set(options.names) - CASES.keys():
        parser.error(f"no kernel is named '{min(unknown)}'")
    if not torch.cuda.is_available():
        sys.exit("tile.py: this benchmark needs a GPU")
    print(gpu := torch.cuda.get_device_name(), end="\n\n")
    if options.switches:
        return int(not switches())
    library = omp2ptx.load(SOURCES)
    is_right = plot(library, options.plot, gpu) if options.plot else table(library, options.names)
    return int(not is_right)


if __name__ == "__main__":
    sys.exit(main())
