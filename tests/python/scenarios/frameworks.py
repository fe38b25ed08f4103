"""Arrays of CuPy, PyTorch and JAX. Each producer's last kernel is still running at the call."""

import os
from contextlib import contextmanager

import numpy as np
from pytest import raises

N = 1 << 26


@contextmanager
def watched():
    os.write(2, b"begin\n")
    yield
    os.write(2, b"end\n")


def cupy(lib):
    import cupy as cp

    for stream in (cp.cuda.Stream.null, cp.cuda.Stream(non_blocking=True), cp.cuda.Stream.ptds):
        with stream, watched():
            x, y = cp.zeros((2, N), cp.float32)
            for _ in range(50):
                x += 1
            lib.axpy(N, 2, x, y)
            assert bool((y == 100).all())
    refuses(lib, x, y.astype(cp.float64), y[::2], y[:3])


def torch(lib):
    import torch

    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream), watched():
            x, y = torch.zeros((2, N), device="cuda")
            for _ in range(50):
                x += 1
            lib.axpy(N, 2, x, y)
            assert bool((y == 100).all())
            lib.axpy(N, 2, DlpackOnly(x.add_(1)), DlpackOnly(y))
            assert bool((y == 202).all())
    refuses(lib, x, y.double(), y[::2], y[:3])


def torch_on_the_host(lib):
    import torch

    x, y = torch.ones(4, requires_grad=True), torch.ones(4)
    lib.axpy(4, 2, x, y)
    lib.axpy(4, 2, x, DlpackOnly(y))
    assert y.tolist() == [5] * 4
    with raises(ValueError, match=r"'y' .* requires grad"):
        lib.axpy(4, 2, y, x)
    with raises(TypeError, match="not one of bfloat16"):
        lib.axpy(4, 2, x, y.bfloat16())
    unfit = {
        "lazy view": torch.ones(1, dtype=torch.complex64).conj().imag,
        "sparse": y.to_sparse(),
        "meta": y.to("meta"),
        "contiguous": y[::2],
    }
    for why, tensor in unfit.items():
        with raises(ValueError, match=f"'x' .*{why}"):
            lib.axpy(1, 2, tensor, y)


def jax(lib):
    import jax.numpy as jnp

    x, y = jnp.arange(4, dtype=jnp.float32), np.zeros(4, np.float32)
    lib.axpy(4, 2, x + 1, y)
    assert y.tolist() == [2, 4, 6, 8]
    with raises(ValueError, match=r"'y' .* immutable"):
        lib.axpy(4, 2, y, x)


class DlpackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def refuses(lib, x, doubles, strided, short):
    for error, wrong in [(TypeError, doubles), (ValueError, strided), (ValueError, short)]:
        with raises(error, match="'y'"):
            lib.axpy(4, 1, x, wrong)
    with raises(ValueError, match=r"'x' .* host code read or wrote it"):
        lib.read_on_host(x)
