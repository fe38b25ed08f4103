"""Times the kernels of the tile_*.c files on a GPU, each beside its peer, and checks them.

    python benchmarks/tile.py [NAME...]

It needs PyTorch, which supplies the peers (cuBLAS, a device copy) and the float64 references.
Times are the GPU's own, over every kernel and copy that a call starts: the median of several calls.
"""

from __future__ import annotations

import argparse
import importlib
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import omp2ptx

HERE = Path(__file__).resolve().parent
CALLS = 9
Tensor = Any
torch: Any = None  # imported by `start`


@dataclass
class Problem:
    arguments: list[Any]  # tensors among them
    output: Tensor
    reference: Callable[[], Tensor]  # in float64, from the arguments as they are before a call
    peer: Callable[[], Tensor] | None  # None: a device copy of as many bytes
    work: float  # operations, or else bytes read and written
    tolerance: float = 1e-6  # of the error's norm, beside the reference's


def random(*shape: int, dtype: str = "float32") -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=getattr(torch, dtype))


def vecadd(n: int) -> Problem:
    a, b, c = random(n), random(n), random(n)
    return Problem([n, a, b, c], c, lambda: a.double() + b.double(), None, 12 * n)


def sgemm(m: int, n: int, depth: int) -> Problem:
    a, b, c = random(m, depth), random(depth, n), random(m, n)
    return Problem(
        [m, n, depth, 1.5, a, b, 0.5, c],
        c,
        lambda: 1.5 * (a.double() @ b.double()) + 0.5 * c.double(),
        partial(c.clone().addmm_, a, b, alpha=1.5, beta=0.5),
        2 * m * n * depth,
        4e-6,
    )


def product(n: int, transposed: str) -> Problem:
    """`c += a b`, with these operands stored transposed."""
    a, b, c = random(n, n), random(n, n), random(n, n)
    left, right = (x.T if name in transposed else x for name, x in (("a", a), ("b", b)))
    peer = partial(c.clone().addmm_, left, right)
    return Problem(
        [n, a, b, c], c, lambda: c + left.double() @ right.double(), peer, 2 * n**3, 4e-6
    )


def product_ikj(n: int) -> Problem:
    return product(n, "")


def product_of_columns(n: int) -> Problem:
    return product(n, "a")


def product_of_rows(n: int) -> Problem:
    return product(n, "b")


def column_sums(rows: int, columns: int) -> Problem:
    a, sums = random(rows, columns), random(columns)
    return Problem(
        [rows, columns, a, sums],
        sums,
        lambda: sums + a.double().sum(0),
        None,
        4 * rows * columns,
        4e-6,
    )


def dgemm(n: int) -> Problem:
    a, b, c = (random(n, n, dtype="float64") for _ in range(3))
    peer = partial(c.clone().addmm_, a, b)
    return Problem([n, n, n, a, n, b, n, c, n], c, lambda: c + a @ b, peer, 2 * n**3, 1e-13)


def hgemm(n: int) -> Problem:
    a, b, c = (random(n, n, dtype="float16") for _ in range(3))
    return Problem(
        [n, n, n, a, b, c], c, lambda: a.double() @ b.double(), lambda: a @ b, 2 * n**3, 1e-3
    )


def transpose(rows: int, columns: int) -> Problem:
    source, target = random(rows, columns), random(columns, rows)
    return Problem(
        [rows, columns, source, target], target, source.T.double, None, 8 * rows * columns, 0
    )


def blur5x5(height: int, width: int) -> Problem:
    source, weight, target = random(height, width), random(5, 5), random(height, width)

    def reference() -> Tensor:
        result = target.double()
        inside = result[2:-2, 2:-2].zero_()
        for y, x in np.ndindex(5, 5):
            inside.add_(source[y : height - 4 + y, x : width - 4 + x], alpha=weight[y, x].item())
        return result

    return Problem(
        [height, width, source, weight, target], target, reference, None, 8 * height * width
    )


def softmax(rows: int, columns: int) -> Problem:
    source, target = random(rows, columns), random(rows, columns)
    return Problem(
        [rows, columns, source, target],
        target,
        lambda: source.double().softmax(1),
        None,
        8 * rows * columns,
    )


def layernorm(rows: int, columns: int) -> Problem:
    source, target, gain, bias = (
        random(rows, columns),
        random(rows, columns),
        random(columns),
        random(columns),
    )

    def reference() -> Tensor:
        return torch.layer_norm(source.double(), [columns], gain.double(), bias.double())

    return Problem(
        [rows, columns, source, gain, bias, target], target, reference, None, 8 * rows * columns
    )


# Each maker has the name of its kernel.
CASES: list[tuple[Callable[..., Problem], tuple[int, ...]]] = [
    (vecadd, (1 << 28,)),
    (sgemm, (1024, 1024, 1024)),
    (sgemm, (4096, 4096, 4096)),
    (sgemm, (8192, 8192, 8192)),
    (sgemm, (4097, 4095, 4099)),
    (product_ikj, (4096,)),
    (product_of_columns, (4096,)),
    (product_of_rows, (4096,)),
    (dgemm, (4096,)),
    (hgemm, (4096,)),
    (transpose, (16384, 8192)),
    (blur5x5, (16384, 16384)),
    (softmax, (16384, 8192)),
    (layernorm, (16384, 8192)),
    (column_sums, (16384, 8192)),
]


@contextmanager
def on_device(memory: Any, arguments: list[Any]) -> Iterator[list[Any]]:
    """The arguments, with each tensor as a host array that is mapped to it and never touched."""
    stand_ins = {}
    for position, tensor in enumerate(arguments):
        if torch.is_tensor(tensor):
            host = stand_ins[position] = np.empty(
                tensor.shape, str(tensor.dtype).removeprefix("torch.")
            )
            if memory.attach(host, tensor.data_ptr(), host.nbytes):
                raise RuntimeError("the runtime would not map an array to a tensor")
    yield [stand_ins.get(position, value) for position, value in enumerate(arguments)]
    for host in stand_ins.values():
        memory.detach(host)


def seconds(call: Callable[[], object]) -> float:
    call()
    torch.cuda.synchronize()
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CUDA], acc_events=True
    ) as profile:
        for _ in range(CALLS):
            call()
            torch.cuda.synchronize()
    by_kernel: dict[str, list[float]] = {}
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            by_kernel.setdefault(event.name, []).append(event.time_range.elapsed_us())
    return 1e-6 * sum(
        statistics.median(times) * max(1, round(len(times) / CALLS)) for times in by_kernel.values()
    )


def measure(memory: Any, kernel: Callable[..., None], problem: Problem) -> tuple[str, bool]:
    """A row of the table, and whether the result is right."""
    reference = problem.reference()
    with on_device(memory, problem.arguments) as arguments:
        torch.cuda.synchronize()
        kernel(*arguments)
        error = ((problem.output - reference).norm() / reference.norm()).item()
        own = seconds(lambda: kernel(*arguments))
    source = random(0 if problem.peer else int(problem.work) // 8)
    peer = seconds(problem.peer or partial(torch.empty_like(source).copy_, source))
    unit, name = ("TFLOP/s", "cuBLAS") if problem.peer else ("TB/s", "copy")
    rates = [f"{problem.work / time / 1e12:.3g}" for time in (own, peer)]
    cells = (
        f"{own * 1e3:.3f}",
        f"{rates[0]} {unit}",
        f"{name} {rates[1]}",
        f"{peer / own:.0%}",
        f"{error:.1e}",
    )
    return " | ".join(cells), error <= problem.tolerance


def start() -> Any:
    """Returns the library that maps arrays to tensors."""
    global torch  # noqa: PLW0603 (only this command needs PyTorch)
    memory = omp2ptx.load(HERE / "tile_memory.c")  # first, as PyTorch brings an older libgomp
    try:
        torch = importlib.import_module("torch")
    except ImportError:
        sys.exit("tile.py: this benchmark needs PyTorch, for its peers")
    if omp2ptx.device_kind() != "cuda" or not torch.cuda.is_available():
        sys.exit("tile.py: this benchmark needs a GPU")
    torch.backends.cuda.matmul.allow_tf32 = False
    return memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="kernels to run (default: all)")
    names = parser.parse_args().names
    if unknown := set(names) - {make.__name__ for make, _ in CASES}:
        parser.error(f"no kernel is named '{min(unknown)}'")
    memory = start()
    kernels = omp2ptx.load(
        [HERE / "tile_kernels.c", HERE / "tile_variants.c"], flags="-Wno-tile-hint"
    )
    print(torch.cuda.get_device_name(), end="\n\n")
    print("| Kernel | Size | ms | Rate | Peer | Share | Error |\n|---|---|---|---|---|---|---|")
    all_right = True
    for make, sizes in CASES:
        if make.__name__ in names or not names:
            row, is_right = measure(memory, getattr(kernels, make.__name__), make(*sizes))
            size = " x ".join(map(str, sizes))
            print(f"| {make.__name__} | {size} | {row}{'' if is_right else ' WRONG'} |", flush=True)
            all_right &= is_right
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
