"""A peer for benchmarks/tile.py: a plain Triton product, tuned over four configurations."""

from __future__ import annotations

import importlib
from typing import Any

triton: Any = importlib.import_module("triton")
tl: Any = importlib.import_module("triton.language")

# Rows, columns and depth of a tile; stages; warps.
_CHOICES = ((128, 256, 64, 3, 8), (128, 128, 64, 4, 4), (64, 128, 64, 4, 4), (128, 128, 32, 4, 4))


def _product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    depth: tl.tensor,
    rows: tl.constexpr,
    columns: tl.constexpr,
    step: tl.constexpr,
) -> None:
    down, across, plane = tl.cdiv(m, rows), tl.cdiv(n, columns), tl.program_id(1)
    tile = tl.program_id(0)
    tile_row, tile_column = tl.swizzle2d(tile // across, tile % across, down, across, 8)
    i = (tile_row * rows + tl.arange(0, rows))[:, None]
    j = (tile_column * columns + tl.arange(0, columns))[None, :]
    k = tl.arange(0, step)
    left = a + (plane * m + i) * depth + k[None, :]
    right = b + (plane * depth + k[:, None]) * n + j
    sums = tl.zeros((rows, columns), tl.float32)
    for done in range(0, depth, step):
        x = tl.load(left + done, (i < m) & (k[None, :] < depth - done), 0.0)
        y = tl.load(right + done * n, (k[:, None] < depth - done) & (j < n), 0.0)
        sums = tl.dot(x, y, sums)
    tl.store(c + (plane * m + i) * n + j, sums.to(c.dtype.element_ty), (i < m) & (j < n))


_configurations = [
    triton.Config({"rows": r, "columns": c, "step": k}, num_stages=stages, num_warps=warps)
    for r, c, k, stages, warps in _CHOICES
]
_tuned = triton.autotune(_configurations, key=["m", "n", "depth"])(triton.jit(_product))


def multiply(a: Any, b: Any, c: Any) -> Any:
    """`c = a b`, for contiguous matrices or batches of them."""
    m, depth, n = a.shape[-2], a.shape[-1], b.shape[-1]

    def grid(chosen: dict[str, int]) -> tuple[int, int]:
        tiles = triton.cdiv(m, chosen["rows"]) * triton.cdiv(n, chosen["columns"])
        return tiles, c.numel() // (m * n)

    _tuned[grid](a, b, c, m, n, depth)
    return c
