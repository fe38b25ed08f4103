"""Calls on Dask arrays, each compared with the same call on one device."""

import itertools
import os
import re
import signal
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest

import omp2ptx
from omp2ptx.dask import SplitError, blocks, budget, tasks

HERE = Path(__file__).parent
KERNELS = ("sgemm", "blur5x5", "transpose", "softmax")
MEMORY = "omp2ptx.device-memory"
generator = np.random.default_rng(0)


def load(*names):
    on_gpu = os.environ["OMP2PTX_DEVICE"] == "cuda"
    flags = ["-lm", *["--offload-arch=sm_75"] * (not on_gpu)]
    return omp2ptx.load([HERE / name for name in names], flags=flags)


def random(*shape):
    return generator.random(shape, np.float32)


def problems():
    m, n, depth = 45, 38, 150
    return {
        "sgemm": [m, n, depth, 1.5, random(m, depth), random(depth, n), 0.5, random(m, n)],
        "blur5x5": [m, n, random(m, n), random(5, 5) / 250, random(m, n)],
        "transpose": [m, n, random(m, n), random(n, m)],
        "softmax": [m, n, random(m, n), random(m, n)],
    }


def on_one_device(function, arguments):
    """The arrays afterwards."""
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    function(*copies)
    return [each for each in copies if isinstance(each, np.ndarray)]


def lazily(function, arguments, sides):
    """The arrays take their chunks' sides from `sides` in turn."""
    sides = itertools.cycle(sides)
    return function(
        *(
            da.from_array(each, chunks=(next(sides), next(sides))) if np.ndim(each) else each
            for each in arguments
        )
    )


def agree(function, arguments, sides):
    wanted = on_one_device(function, arguments)
    results = lazily(function, arguments, sides)
    results = results if isinstance(results, tuple) else (results,)
    for result, expected in zip(dask.compute(*results), wanted[-len(results) :], strict=True):
        np.testing.assert_allclose(result, expected, rtol=2e-5, err_msg=function.__name__)
    return results[-1]


def block_tasks(array):
    nodes = dict(array.dask).values()
    return [node.func for node in nodes if isinstance(getattr(node, "func", None), tasks.Block)]


def kernels_agree():
    library = load("kernels.c")
    for name, arguments in problems().items():
        result = agree(getattr(library, name), arguments, [21, 16, 23])
        assert len(block_tasks(result)) > 1


def problems_outgrow_the_device():
    """The simulated device has 1 MiB."""
    library, (m, n) = load("kernels.c"), (610, 520)
    matrix = random(m, n)
    result = library.transpose(m, n, da.from_array(matrix), da.empty((n, m), dtype="f4"))
    np.testing.assert_array_equal(result.compute(), matrix.T)
    with dask.config.set({MEMORY: "10 kB"}):
        product = agree(library.sgemm, problems()["sgemm"], [-1])
    assert all(2 * block.job.footprint <= 10_000 for block in block_tasks(product))
    assert max(len(block.launches) for block in block_tasks(product)) > 3


def large_products_reuse_what_they_copy():
    """Only the graph is made."""
    library, n = load("kernels.c"), 32768
    budget.find = lambda _: budget.Budget(int(0.9 * (4 << 30)), 32 << 30, 1)
    for chunks in (-1, 2048, "auto"):
        a, b, c = (da.zeros((n, n), dtype="f4", chunks=chunks, name=name) for name in "abc")
        found = block_tasks(library.sgemm(n, n, n, 1, a, b, 1, c))
        buffers = [b for block in found for launch in block.launches for b in launch.buffers]
        copied = sum(4 * np.prod(part.shape) for buffer in buffers for part in buffer.parts)
        returned = sum(4 * np.prod(each.shape) for block in found for each in block.results)
        assert copied <= 7 * c.nbytes and returned == c.nbytes
        assert blocks._AT_ONCE * found[0].job.footprint <= 4 << 30


def forms_agree():
    library, (m, n) = load("forms.c"), (47, 40)
    for name in re.findall(r"^void (\w+)", (HERE / "forms.c").read_text(), re.MULTILINE):
        arguments = [m, n, random(m, n), random(m, n)]
        for memory, sides in (("1 MB", [13, 17, 30]), (200 if name == "wedge" else "3 kB", [-1])):
            with dask.config.set({MEMORY: memory}):
                assert len(block_tasks(agree(getattr(library, name), arguments, sides))) > 1, name


def surroundings_are_no_obstacle():
    library = load("surroundings.c", "elsewhere.c")
    for function, n in ((library.local_types, 9), (library.bounds, 9), (library.bounds, 6)):
        agree(function, [n, random(9, 8), random(9, 8)], [4])


def mistakes_are_explained():
    library, source = load("refused.c"), HERE / "refused.c"
    name = None
    for number, line in enumerate(source.read_text().splitlines()[1:], 2):
        name = found[1] if (found := re.match(r"void (\w+)", line)) else name
        if reason := re.search(r"/\* (.*) \*/", line):
            pattern = rf"refused.c:{number}:.* {name}\(\) cannot run .*{re.escape(reason[1])}"
            with pytest.raises(SplitError, match=pattern):
                getattr(library, name)(64, da.ones(64, dtype="f4", chunks=16))

    library, x = load("kernels.c"), da.ones((8, 8), dtype="f4", chunks=4)
    with pytest.raises(TypeError, match=r"'in_' .* of float32, not one of float64"):
        library.softmax(8, 8, x.astype("f8"), x)
    with pytest.raises(ValueError, match=r"kernels.c:\d+.* reaches outside 'in'"):
        library.softmax(9, 8, x, x)
    with dask.config.set({MEMORY: 40}), pytest.raises(SplitError, match="even one iteration"):
        library.softmax(8, 8, x, x)
    with dask.config.set({MEMORY: "plenty"}), pytest.raises(ValueError, match="must be a size"):
        library.softmax(8, 8, x, x)
    with pytest.raises(ValueError, match="its Dask array promises"):
        library.softmax(8, 8, x.map_blocks(lambda chunk: chunk[1:], dtype="f4"), x).compute()
    assert library.softmax(0, 8, x, x) is x


def short_arrays_are_refused():
    """Each function's comment has the length of `x` that is just enough."""
    library, y = load("short.c"), np.zeros(8, "f4")
    for enough, name in re.findall(r"(\d+) \*/\nvoid (\w+)", (HERE / "short.c").read_text()):
        function, x = getattr(library, name), random(int(enough))
        for short in (x[:-1], da.from_array(x[:-1])):
            with pytest.raises(ValueError, match=r"reaches outside 'x'|'x' .* too short"):
                function(8, short, y)
        result = function(8, da.from_array(x), da.from_array(y, chunks=3))
        np.testing.assert_array_equal(result, on_one_device(function, [8, x, y])[-1], name)


def killer(folder):
    """A worker kills itself as it finishes the first block of each kernel."""
    from distributed import WorkerPlugin

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            for name in KERNELS if (start, finish) == ("executing", "memory") else ():
                if str(key).startswith(f"('{name}-") and not (folder / name).exists():
                    (folder / name).touch()
                    os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


def cluster_survives_killed_workers():
    from distributed import Client, LocalCluster

    library, cases, folder = load("kernels.c"), problems(), Path.cwd()
    dask.config.set({"distributed.scheduler.allowed-failures": 10})
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", **options) as cluster,
        Client(cluster) as client,
    ):
        for name in KERNELS:
            agree(getattr(library, name), cases[name], [21, 16, 23])
        assert not any(client.run(lambda: {"pycparser", "llvmlite"} & {*sys.modules}).values())

        lazy = wanted = None
        for name in KERNELS:  # each takes the result of the one before
            function, arguments = getattr(library, name), cases[name]
            if name == "sgemm":
                lazy = lazily(function, arguments, [21, 16, 23])
            else:
                lazy = function(*wanted.shape, lazy, *arguments[3:-1], _output(name, lazy))
                arguments = [*wanted.shape, wanted, *arguments[3:-1], _output(name, wanted)]
            wanted = on_one_device(function, arguments)[-1]
        client.register_plugin(killer(folder))
        np.testing.assert_allclose(lazy.compute(optimize_graph=False), wanted, rtol=1e-4)
        assert all((folder / name).exists() for name in KERNELS)


def _output(name, array):
    return np.zeros(array.shape[::-1] if name == "transpose" else array.shape, "f4")
