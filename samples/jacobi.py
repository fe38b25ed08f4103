"""Calls jacobi.c to find the temperature of a plate with one hot edge."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

n = 15
plate = np.zeros((n, n))
plate[0, :] = 100
sweeps = lib.jacobi(n, plate, np.empty_like(plate), tolerance=1e-4, max_sweeps=10_000)

# Four such plates, turned and added, are hot throughout; so the middle of one has a quarter.
np.testing.assert_allclose(plate[n // 2, n // 2], 25, atol=0.01)
print(f"jacobi: {sweeps} sweeps of {n} x {n} ran on {omp2ptx.device_kind()}")
print("ok")
