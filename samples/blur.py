"""Blurs a NumPy image with blur.c."""

from pathlib import Path

import numpy as np

import omp2ptx

lib = omp2ptx.load(Path(__file__).with_suffix(".c"))

image = np.random.default_rng(0).random((50, 140), dtype=np.float32)
result = np.zeros_like(image)
lib.blur(*image.shape, image, result)

windows = np.lib.stride_tricks.sliding_window_view(image, (5, 5))
np.testing.assert_allclose(result, np.pad(windows.mean(axis=(2, 3)), 2), rtol=1e-5)
print(f"blur: ran on {omp2ptx.device_kind()}")
print("ok")
