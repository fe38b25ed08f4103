"""Calls matadd.c with two-dimensional arrays, naming the arguments as its prototype does."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

rows, columns = 200, 301
a, b = np.random.default_rng(0).random((2, rows, columns), dtype=np.float32)
c = np.empty_like(a)
lib.matadd(rows=rows, columns=columns, a=a, b=b, c=c)

np.testing.assert_array_equal(c, a + b)
print(f"matadd: {rows} x {columns} sums ran on {omp2ptx.device_kind()}")
print("ok")
