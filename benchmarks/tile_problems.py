"""What benchmarks/tile.py runs: for each kernel its data, its peers and the right answer."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

torch: Any = importlib.import_module("torch")
Tensor = Any


@dataclass
class Problem:
    arguments: list[Any]  # tensors among them; the last is the result
    formula: Callable[..., Tensor]  # of those tensors, in PyTorch; it may overwrite the last
    work: float  # operations; or bytes read and written, for a kernel whose peer is a copy
    peer: str = "cuBLAS"
    has_rows: bool = True  # the first argument counts rows, and fewer leave the others right
    allows_tf32: bool = False
    factors: tuple[Tensor, Tensor] | None = None  # if Triton's product is a peer too


def random(*shape: int, dtype: str = "float32") -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=getattr(torch, dtype))


def matrices(m: int, n: int, depth: int, dtype: str = "float32") -> list[Tensor]:
    return [random(*shape, dtype=dtype) for shape in ((m, depth), (depth, n), (m, n))]


def _set(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.matmul(a, b, out=c)


def _update(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return c.addmm_(a, b, alpha=1.5, beta=0.5)


def gemm(m: int, n: int, depth: int, dtype: str = "float16") -> Problem:
    a, b, c = matrices(m, n, depth, dtype)
    return Problem(
        [m, n, depth, a, b, c], _set, 2 * m * n * depth, allows_tf32=True, factors=(a, b)
    )


def sgemm(m: int, n: int, depth: int) -> Problem:
    a, b, c = matrices(m, n, depth)
    return Problem([m, n, depth, 1.5, a, b, 0.5, c], _update, 2 * m * n * depth)


def dgemm(n: int) -> Problem:
    a, b, c = matrices(n, n, n, "float64")
    return Problem([n, n, n, a, n, b, n, c, n], lambda a, b, c: c.addmm_(a, b), 2 * n**3)


def added(n: int, transposed: str = "") -> Problem:
    """`c += a b`, with these operands stored transposed."""

    def formula(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return c.addmm_(a.T if "a" in transposed else a, b.T if "b" in transposed else b)

    return Problem([n, *matrices(n, n, n)], formula, 2 * n**3, has_rows=False)


def product_relu(n: int) -> Problem:
    a, b, c = matrices(n, n, n)

    def formula(a: Tensor, b: Tensor, bias: Tensor, c: Tensor) -> Tensor:
        return torch.addmm(bias, a, b, out=c).relu_()

    return Problem([n, a, b, random(n), c], formula, 2 * n**3, "PyTorch", has_rows=False)


def triangular_product(n: int) -> Problem:
    """The peer multiplies the zeros too."""
    a, b, c = matrices(n, n, n)
    return Problem([n, a.tril(), b, c], _set, n**3, has_rows=False)


def two_products(n: int) -> Problem:
    def formula(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        return _set(a, b, c).addmm_(b, a, alpha=-1)

    return Problem([n, *matrices(n, n, n)], formula, 4 * n**3, has_rows=False)


def convolution(batch: int, depth: int, n: int) -> Problem:
    shapes = ((batch, depth, n + 2, n + 2), (depth, depth, 3, 3), (batch, depth, n, n))
    arguments = [batch, depth, n, *(random(*shape) for shape in shapes)]
    work = 18 * batch * depth**2 * n**2
    return Problem(arguments, lambda x, weight, _: torch.conv2d(x, weight), work, "PyTorch")


def half_ikj(n: int) -> Problem:
    def formula(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        wider = {} if a.dtype == c.dtype else {"out_dtype": c.dtype}
        return torch.addmm(c, a, b, **wider)

    a, b, _ = matrices(n, n, n, "float16")
    return Problem([n, a, b, random(n, n)], formula, 2 * n**3, has_rows=False)


def half_variant(n: int, formula: Callable[..., Tensor]) -> Problem:
    return Problem([n, n, n, *matrices(n, n, n, "float16")], formula, 2 * n**3, has_rows=False)


def batched_hgemm(batch: int, n: int) -> Problem:
    a, b, c = (random(batch, n, n, dtype="float16") for _ in range(3))
    return Problem([batch, n, a, b, c], _set, 2 * batch * n**3, has_rows=False, factors=(a, b))


def linear_silu(rows: int, outputs: int, inputs: int) -> Problem:
    x, weight, y = (
        random(*shape, dtype="float16")
        for shape in ((rows, inputs), (outputs, inputs), (rows, outputs))
    )
    bias = random(outputs, dtype="float16")  # PyTorch takes it in the operands' type

    def formula(x: Tensor, weight: Tensor, _bias: Tensor, _y: Tensor) -> Tensor:
        return torch.nn.functional.silu(torch.nn.functional.linear(x, weight, bias.to(x.dtype)))

    arguments = [rows, outputs, inputs, x, weight, bias.float(), y]
    return Problem(arguments, formula, 2 * rows * outputs * inputs, "PyTorch")


def vecadd(n: int) -> Problem:
    return Problem([n, random(n), random(n), random(n)], lambda a, b, _: a + b, 12 * n, "copy")


def column_sums(rows: int, columns: int) -> Problem:
    arguments = [rows, columns, random(rows, columns), random(columns)]
    work = 4 * rows * columns
    return Problem(arguments, lambda a, sums: sums + a.sum(0), work, "copy", has_rows=False)


def transpose(rows: int, columns: int) -> Problem:
    arguments = [rows, columns, random(rows, columns), random(columns, rows)]
    return Problem(arguments, lambda a, _: a.T, 8 * rows * columns, "copy", has_rows=False)


def blur5x5(height: int, width: int) -> Problem:
    def formula(source: Tensor, weight: Tensor, target: Tensor) -> Tensor:
        inside = target[2:-2, 2:-2].zero_()
        for y, x in np.ndindex(5, 5):
            inside.add_(source[y : height - 4 + y, x : width - 4 + x], alpha=weight[y, x].item())
        return target

    arguments = [height, width, random(height, width), random(5, 5), random(height, width)]
    return Problem(arguments, formula, 8 * height * width, "copy", has_rows=False)


def softmax(rows: int, columns: int) -> Problem:
    arguments = [rows, columns, random(rows, columns), random(rows, columns)]
    return Problem(arguments, lambda source, _: source.softmax(1), 8 * rows * columns, "copy")


def layernorm(rows: int, columns: int) -> Problem:
    def formula(source: Tensor, gain: Tensor, bias: Tensor, _: Tensor) -> Tensor:
        return torch.layer_norm(source, [columns], gain, bias)

    tensors = [random(rows, columns), random(columns), random(columns), random(rows, columns)]
    return Problem([rows, columns, *tensors], formula, 8 * rows * columns, "copy")


def cubes(*sides: int) -> list[tuple[int, ...]]:
    return [(side,) * 3 for side in sides]


_ODD, _ROWS = (4097, 4095, 4099), (16384, 8192)

# By the name of the kernel: what makes a problem, and the sizes to make it in.
CASES: dict[str, tuple[Callable[..., Problem], list[tuple[int, ...]]]] = {
    "hgemm": (gemm, [*cubes(1024, 2048, 4096, 8192), (128, 8192, 8192), _ODD]),
    "bfloat_gemm": (partial(gemm, dtype="bfloat16"), cubes(4096, 8192)),
    "batched_hgemm": (batched_hgemm, [(64, 1024)]),
    "linear_silu": (linear_silu, [(8192, 4096, 4096)]),
    "half_ikj": (half_ikj, [(4096,)]),
    "half_of_columns": (partial(half_variant, formula=lambda a, b, c: _set(a.T, b, c)), [(4096,)]),
    "half_of_rows": (partial(half_variant, formula=lambda a, b, c: _set(a, b.T, c)), [(4096,)]),
    "half_update": (partial(half_variant, formula=_update), [(4096,)]),
    "dgemm": (dgemm, [(4096,)]),
    "sgemm_tf32": (partial(gemm, dtype="float32"), cubes(4096)),
    "sgemm": (sgemm, [*cubes(1024, 4096, 8192), _ODD]),
    "product_ikj": (added, [(4096,)]),
    "product_of_columns": (partial(added, transposed="a"), [(4096,)]),
    "product_of_rows": (partial(added, transposed="b"), [(4096,)]),
    "product_relu": (product_relu, [(4096,)]),
    "triangular_product": (triangular_product, [(4096,)]),
    "two_products": (two_products, [(4096,)]),
    "convolution": (convolution, [(8, 128, 128)]),
    "vecadd": (vecadd, [(1 << 28,)]),
    "transpose": (transpose, [_ROWS]),
    "blur5x5": (blur5x5, [(16384, 16384)]),
    "softmax": (softmax, [_ROWS]),
    "layernorm": (layernorm, [_ROWS]),
    "column_sums": (column_sums, [_ROWS]),
}
