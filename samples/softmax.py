"""Takes the softmax of each row of a NumPy matrix with softmax.c."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

scores = np.random.default_rng(0).standard_normal((10, 600), dtype=np.float32)
result = np.empty_like(scores)
lib.softmax(*scores.shape, scores, result)

weights = np.exp(scores.astype(np.float64))
np.testing.assert_allclose(result, weights / weights.sum(axis=1, keepdims=True), rtol=1e-5)
print(f"softmax: ran on {omp2ptx.device_kind()}")
print("ok")
