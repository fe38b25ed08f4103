"""Calls dot.c, whose result comes back as a Python float."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

n = 100_000
x, y = np.random.default_rng(0).random((2, n))
product = lib.dot(n, x, y)

np.testing.assert_allclose(product, x @ y, rtol=1e-12)
print(f"dot: {n} products ran on {omp2ptx.device_kind()}")
print("ok")
