"""The samples for several devices and for MPI."""

import os
import re
import shutil
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[2] / "samples"
# Ranks may outnumber cores, and they keep to shared memory and the loopback interface.
OPEN_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^tcp,openib,ofi,uct,usnic",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "PRTE_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


def test_product_is_split_over_all_devices(cc, device):
    program = cc.build(SAMPLES / "scaling" / "devices.c")
    result = cc.verify(program, device, env={"OMP2PTX_SIM_DEVICES": "4"})
    if device == "sim":
        assert "in 4 parts" in result.stdout
        assert set(re.findall(r"launch on sim (\d)", result.stderr)) == set("0123")


@pytest.mark.skipif(not shutil.which("ompi_info"), reason="Open MPI is not installed")
def test_mpi_jacobi_agrees_with_the_serial_one(cc, accelerator):
    serial = cc.verify(cc.build(SAMPLES / "jacobi.c", "-lm"), accelerator).stdout.splitlines()[0]
    source, compiler = SAMPLES / "scaling" / "jacobi_mpi.c", {"OMPI_CC": " ".join(cc.command)}
    cc.execute("mpicc", "-O2", "-Wall", "-Werror", source, "-lm", env=compiler).check()

    def run(ranks, **variables):
        as_root = ["--allow-run-as-root"] * (os.geteuid() == 0)
        command = [*as_root, "--oversubscribe", "-n", str(ranks), "./a.out"]
        env = {**OPEN_MPI, "OMP2PTX_SIM_DEVICES": "3", **variables}
        result = cc.verify(shutil.which("mpirun"), accelerator, command, env)
        solution, devices, _ = result.stdout.splitlines()
        assert solution == serial
        return devices.partition(" are ")[2]

    placements = [run(1), run(2), run(4), run(2, OMP_DEFAULT_DEVICE="0")]
    assert accelerator != "sim" or placements == ["0", "0 1", "0 1 2 0", "0 0"]
