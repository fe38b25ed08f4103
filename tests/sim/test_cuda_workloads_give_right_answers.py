"""The benchmark's CUDA kernels, compiled by nvcc, run with every check on."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from omp2ptx.runtime import ptx

WORKLOADS = Path(__file__).resolve().parents[2] / "benchmarks" / "workloads"
BLOCK = 256


def blocks(count, each=BLOCK):
    return -(-count // each)


def blackscholes(launch, random):
    n = 1001
    spot, strike, years = random.uniform(20, 80, n), random.uniform(20, 80, n), random.random(n) + 1
    call, put = np.zeros(n), np.zeros(n)
    launch(blocks(n), BLOCK, n, spot, strike, years, call, put)
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    spread, discounted = 0.25 * np.sqrt(years), strike * np.exp(-0.03 * years)
    d1 = (np.log(spot / strike) + (0.03 + 0.25**2 / 2) * years) / spread
    assert_allclose(call, spot * cdf(d1) - discounted * cdf(d1 - spread), atol=1e-12)
    assert_allclose(put, call - spot + discounted, atol=1e-12)


def dot(launch, random):
    x, y, total = random.random(5003), random.random(5003), np.zeros(1)
    launch(3, BLOCK, len(x), x, y, total)
    assert_allclose(total, x @ y, rtol=1e-13)


def histogram(launch, random):
    data, counts = random.integers(0, 256, 20011, np.uint8), np.zeros(256, np.uint32)
    launch(3, BLOCK, len(data), data, counts)
    assert_array_equal(counts, np.bincount(data))


def jacobi2d(launch, random):
    n = 270
    u, v, residual = random.random((n, n)), np.zeros((n, n)), np.zeros(1)
    launch((blocks(n), blocks(n - 2, 16)), BLOCK, n, u, v, residual)
    inner = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    assert_allclose(v, np.pad(inner, 1))
    assert_allclose(residual, np.abs(inner - u[1:-1, 1:-1]).max())


def launch(launch, random):
    x, y = random.random(300), np.ones(300)
    launch(2, BLOCK, 300, x, y)
    assert_array_equal(y, x + 1)


def matmul(launch, random):
    a, b, c = (random.random((70, 70), np.float32) for _ in range(3))
    launch((2, 2), BLOCK, 70, a, b, c)
    assert_allclose(c, a @ b, rtol=1e-5)


def matvec(launch, random):
    a, (x, bias, y) = random.random((60, 60), np.float32), random.random((3, 60), np.float32)
    launch(60, BLOCK, 60, 1.5, a, x, bias, y)
    assert_allclose(y, 1.5 * a @ x + bias, rtol=1e-5)


def nbody(launch, random):
    n = 200
    bodies, accelerations = random.random((n, 4), np.float32), np.zeros((n, 3), np.float32)
    launch(2, 128, n, bodies, accelerations)
    apart = (bodies[None, :, :3] - bodies[:, None, :3]).astype(np.float64)
    pull = bodies[:, 3] * (0.01 + (apart**2).sum(2)) ** -1.5
    assert_allclose(accelerations, (pull[..., None] * apart).sum(1), atol=1e-3)


def spmv(launch, random):
    n = 101
    dense = random.random((n, n)) * (random.random((n, n)) < 0.15)
    rows, columns = dense.nonzero()
    start = np.searchsorted(rows, np.arange(n + 1)).astype(np.int32)
    x, y = random.random(n), np.zeros(n)
    launch(blocks(8 * n), BLOCK, n, start, columns.astype(np.int32), dense[rows, columns], x, y)
    assert_allclose(y, dense @ x)


def stencil3d(launch, random):
    n = 21
    old, new = random.random((n, n, n), np.float32), np.zeros((n, n, n), np.float32)
    launch((1, blocks(n, 4), blocks(n - 2, 16)), (64, 4), n, old, new)
    around = sum(np.roll(old, by, axis) for by in (-1, 1) for axis in range(3))
    assert_allclose(new, np.pad((0.4 * old + 0.1 * around)[1:-1, 1:-1, 1:-1], 1), rtol=1e-5)


def transfer(launch, random):
    x, y = random.random(300, np.float32), np.ones(300, np.float32)
    launch(2, BLOCK, 300, 2.0, x, y)
    assert_array_equal(y, 2 * x + 1)


def triad(launch, random):
    a, b, c = (random.random(777) for _ in range(3))
    launch(2, BLOCK, 777, 3.0, b, c, a)
    assert_allclose(a, b + 3 * c, rtol=1e-15)


CHECKS = [blackscholes, dot, histogram, jacobi2d, launch, matmul, matvec, nbody, spmv]
CHECKS += [stencil3d, transfer, triad]


def test_no_workload_is_left_out():
    assert {check.__name__ for check in CHECKS} == {path.stem for path in WORKLOADS.glob("*.cu")}


@pytest.mark.parametrize("check", CHECKS)
def test_workload(nvcc, accelerator, check):
    with ptx.load(nvcc(WORKLOADS / f"{check.__name__}.cu"), accelerator, "check") as module:
        (kernel,) = module.kernels
        check(lambda *arguments: module.launch(kernel, *arguments), np.random.default_rng(1))
