"""benchmarks/python_calls.py, which checks its answers, and on a GPU its bound."""

import os
import sys

import pytest

from omp2ptx.resources import PACKAGE


def test_the_benchmark_passes(cc, accelerator):
    if accelerator == "cuda" and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("other tests share the GPU; run this one without -n")
    script = PACKAGE.parent / "benchmarks" / "python_calls.py"
    sizes = ["--calls=2", "--batches=1"] if accelerator == "sim" else []
    result = cc.execute(sys.executable, script, *sizes, env={"OMP2PTX_DEVICE": accelerator})
    rows = [line.split()[:2] for line in result.check().stdout.splitlines()]
    assert rows[2:4] == [["axpy", "NumPy"], ["blend", "NumPy"]]
