import numpy as np
from pytest import raises

import omp2ptx


def many_calls(lib):
    x, y = np.ones((2, 100), np.float32)
    with omp2ptx.target_data(to=x, tofrom=[y]):
        for _ in range(5):
            lib.axpy(100, 1, x, y)
    assert (y == 6).all()


def updates(lib):
    x, y, z = np.ones((3, 8), np.float32)
    with omp2ptx.target_data(to=(x, y), from_=z):
        x[:] = 2
        omp2ptx.target_update(to=x[:4])
        lib.axpy(8, 1, x, y)
        lib.fill(0, 8, 9, z)
        assert (y == 1).all()
        omp2ptx.target_update(from_=y)
        assert y.tolist() == [3] * 4 + [2] * 4
    assert (z == 9).all()
    assert not lib.is_present(x)
    with raises(omp2ptx.DeviceError, match=r"residency.py:\d+: error: 'x' .* must be present"):
        omp2ptx.target_update(from_=x)
    with raises(KeyError), omp2ptx.target_data(tofrom=y):
        lib.fill(0, 8, 4, y)
        raise KeyError
    assert (y == 4).all()


def several_devices(lib):
    assert omp2ptx.device_count() == 2
    y = np.zeros(1, np.float32)
    with omp2ptx.target_data(tofrom=y, device=1):
        lib.store_on(1, y)
        assert y[0] == 0
        assert not lib.is_present(y)
    assert y[0] == 1
    with raises(omp2ptx.DeviceError, match="device 5 does not exist"):
        omp2ptx.target_data(to=y, device=5).__enter__()
