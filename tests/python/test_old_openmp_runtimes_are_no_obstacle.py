"""PyTorch and conda load an old OpenMP runtime first: under libgomp's name, or under another."""

import sys

import pytest

from omp2ptx.resources import PACKAGE

# What it has. All return 0, so a parallel region that it is given does nothing.
VERSIONS = {
    "OMP_1.0": "omp_get_num_threads omp_get_thread_num",
    "OMP_3.0": "omp_get_level",
    "OMP_4.0": "omp_get_num_teams omp_get_team_num omp_get_default_device_ omp_set_default_device_",
    "GOMP_1.0": "GOMP_atomic_start GOMP_atomic_end",
    "GOMP_4.0": "GOMP_parallel",
}
START = f"""
import ctypes, os, numpy as np
vars(os).pop("memfd_create", None)  # as in conda's Python
ctypes.CDLL("./old.so", ctypes.RTLD_GLOBAL)
x, samples = np.arange(100.0), "{PACKAGE.parent}/samples"
"""
BY_LOAD = """
import omp2ptx
for sample in ("vecadd", "dot"):
    lib = omp2ptx.load(f"{samples}/{sample}.c")
assert lib.dot(100, x, x) == x @ x
"""
BY_CTYPES = """
dot = ctypes.CDLL("./libdot.so").dot
dot.restype = ctypes.c_double
assert dot(100, x.ctypes, x.ctypes) == x @ x
"""


@pytest.fixture(params=["libgomp.so.1", "libgomp-a34b3233.so.1"])
def old_runtime(cc, request):
    names = " ".join(VERSIONS.values()).split()
    cc.write("old.c", "".join(f"int {name}(void) {{ return 0; }}\n" for name in names))
    lines = (f"{version} {{ {own.replace(' ', '; ')}; }};\n" for version, own in VERSIONS.items())
    cc.write("old.map", "".join(lines))
    options = f"-Wl,-soname={request.param},--version-script=old.map"
    cc.execute("cc", "-shared", "-fPIC", "old.c", options, "-o", "old.so").check()


def test_load_runs_regions_anywhere(cc, old_runtime, device):
    cc.run(sys.executable, device, ["-c", START + BY_LOAD]).check()


def test_plain_ctypes_runs_regions_on_a_device_and_refuses_the_host(cc, old_runtime, accelerator):
    cc("-O2", "-fPIC", "-shared", PACKAGE.parent / "samples/dot.c", "-o", "libdot.so").check()
    assert (
        cc.run(sys.executable, accelerator, ["-c", START + BY_CTYPES]).check().launches(accelerator)
    )
    refused = cc.run(sys.executable, "host", ["-c", START + BY_CTYPES])
    assert refused.returncode == 1
    assert "OpenMP runtime (./old.so) lacks GOMP_target_ext" in refused.stderr
