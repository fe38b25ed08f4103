"""Multiplies two NumPy matrices with sgemm.c."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

m, n, depth = 50, 72, 36
generator = np.random.default_rng(0)
a = generator.random((m, depth), dtype=np.float32)
b = generator.random((depth, n), dtype=np.float32)
c = np.empty((m, n), dtype=np.float32)
lib.sgemm(m, n, depth, a, b, c)

np.testing.assert_allclose(c, a @ b, rtol=1e-5)
print(f"sgemm: ran on {omp2ptx.device_kind()}")
print("ok")
