"""Calls vecadd.c with NumPy arrays."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

n = 100_000
a, b = np.random.default_rng(0).random((2, n), dtype=np.float32)
c = np.empty_like(a)
lib.vecadd(n, a, b, c)

np.testing.assert_array_equal(c, a + b)
print(f"vecadd: {n} sums ran on {omp2ptx.device_kind()}")
print("ok")
