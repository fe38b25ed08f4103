"""Runs the functions of a file in `scenarios/`, each in a process of its own.

A process has one device, and a fault ends it. A test module names its file in `SCENARIOS`; its
tests get `play`, which calls one function with the library that `scenarios/kernels.c` builds.
"""

import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("scenarios")


@pytest.fixture(scope="session")
def kernels(tmp_path_factory, shared_cc):
    library = tmp_path_factory.mktemp("kernels") / "kernels.so"
    shared_cc("-O2", "-fPIC", "-shared", FOLDER / "kernels.c", "-o", library).check()
    return library


@pytest.fixture
def play(request, cc, kernels):
    def play(name, device="sim", **variables):
        module = request.module.SCENARIOS
        script = (
            f"import sys; sys.path.insert(0, {str(FOLDER)!r}); import {module}, omp2ptx; "
            f"{module}.{name}(omp2ptx.load({str(kernels)!r}))"
        )
        return cc.run(sys.executable, device, ["-B", "-c", script], variables).check()

    return play
