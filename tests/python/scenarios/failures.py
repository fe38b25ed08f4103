import threading

import numpy as np
from pytest import raises

import omp2ptx


def ones(n):
    return np.ones(n, np.float32)


def still_works(lib):
    y = ones(4)
    lib.axpy(4, 2, ones(4), y)
    assert y.tolist() == [3] * 4


def short_arrays(lib):
    y = ones(10)
    with raises(ValueError, match=r"'x' .* 'x\[0:n\]' at .*kernels.c:9 needs 10 elements, .* 9$"):
        lib.axpy(10, 1, ones(9), y)
    with raises(ValueError, match=r"'y' .* needs 11 elements, and it has 10"):
        lib.fill(8, 3, 0, y)
    with raises(ValueError, match=r"'y' .* starts 2 elements before it"):
        lib.fill(-2, 3, 0, y)
    with raises(ValueError, match=r"'y' .* and it has 0"):
        lib.fill(0, 1, 0, ones(0))
    with raises(ValueError, match=r"'x' .* needs 11 elements"):
        lib.shift(10, ones(10), y)
    with raises(ValueError, match=r"'y' .* needs 20 elements"):
        lib.axpy_later(20, ones(20), y)
    assert (y == 1).all()
    lib.fill(0, 5000, 0, y)  # it returns before it maps anything
    lib.fill(8, 2, 5, y)
    assert y.tolist() == [1] * 8 + [5, 5]
    lib.shift(9, y, y[:9])
    assert y.tolist() == [1] * 7 + [5, 5, 5]


def short_members(lib):
    y = ones(8)
    for length in (0, 4):
        with raises(ValueError, match=rf"'v' .* member 'd', .* 8 elements, and it has {length}"):
            lib.fill_member((8, y[:length]))

    def add(scale, a, b, out):
        lib.add_members(ones(scale), {"from": [(a, ones(a)), (b, ones(b))]}, (4, y[:out]))

    for name, lengths in {
        "'scale'": (0, 4, 4, 4),
        "'in_' .* member 'd', .* has 3": (1, 3, 4, 4),
        "'in_' .* member 'd', .* has 2": (1, 4, 2, 4),
        "'out' .* member 'd', .* has 1": (1, 4, 4, 1),
    }.items():
        with raises(ValueError, match=name):
            add(*lengths)
    assert (y == 1).all()
    add(1, 4, 4, 4)
    lib.fill_member((2, y[6:]))
    lib.fill_member((0, None))
    assert y.tolist() == [2, 2, 2, 2, 1, 1, 7, 7]


def a_failed_call_unmaps(lib):
    x, y, entered = ones(1), ones(1), ones(5)
    with raises(ValueError, match="'x'"):
        lib.axpy_in_regions(5, x, y, entered)
    assert not lib.is_present(y)
    assert not lib.is_present(entered)
    assert y[0] == 1
    with omp2ptx.target_data(tofrom=[y, entered]):
        with raises(ValueError, match="'x'"):
            lib.axpy_in_regions(5, x, y, entered)
        assert lib.is_present(y)
        assert lib.is_present(entered)


def a_mapping_error(lib):
    for later in (0, 1):
        with raises(omp2ptx.DeviceError, match=r"must be present.*\n.*#pragma omp") as caught:
            lib.require_present(ones(1), later)
        assert caught.value.file.endswith("kernels.c")
        assert caught.value.line == 67
    with raises(omp2ptx.DeviceError, match="device 99 does not exist"):
        lib.store_on(99, ones(1))
    still_works(lib)


def a_failure_among_host_threads(lib):
    for _ in range(3):
        with raises(ValueError, match=r"'y' .* needs 12 elements"):
            lib.axpy_by_threads(4, ones(4), ones(9))
        y = ones(12)
        lib.axpy_by_threads(4, ones(4), y)
        assert (y == 2).all()


def a_fault(lib):
    y = ones(4)
    with (
        raises(omp2ptx.DeviceError, match=r"(?s)kernels.c:72.*poisoned") as caught,
        omp2ptx.target_data(tofrom=y),
    ):
        lib.store(16)
    assert caught.value.line in (72, 73)
    for _ in range(2):
        with raises(omp2ptx.DeviceError, match=r"(?s)earlier kernel fault.*kernels.c:72"):
            still_works(lib)
    assert lib.read_on_host(y) == 1


def an_assertion(lib):
    lib.insist(1)
    with raises(omp2ptx.DeviceError, match=r"kernels.c:78"):
        lib.insist(0)


def no_device(lib):
    with raises(omp2ptx.DeviceError, match="mandatory"):
        still_works(lib)


def nowait_ends_with_the_call(lib):
    y = ones(1000)
    lib.axpy_later(1000, ones(1000), y)
    assert (y == 2).all()


def other_threads_run(lib):
    flags = np.zeros(2, np.int32)
    results = []
    thread = threading.Thread(target=lambda: results.append(lib.await_flag(flags)))
    thread.start()
    while not flags[0]:
        thread.join(0.001)
    with raises(ValueError, match="too short"):  # which must not touch the other call
        lib.axpy(10, 1, ones(9), ones(10))
    flags[1] = 7
    thread.join()
    assert results == [7]
