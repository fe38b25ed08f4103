"""Transposes a NumPy matrix with transpose.c."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

matrix = np.random.default_rng(0).random((100, 131), dtype=np.float32)
result = np.empty((131, 100), dtype=np.float32)
lib.transpose(*matrix.shape, matrix, result)

np.testing.assert_array_equal(result, matrix.T)
print(f"transpose: ran on {omp2ptx.device_kind()}")
print("ok")
