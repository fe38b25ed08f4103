"""From sm_80, locks and the barrier of a small team also pass through mbarriers."""

import shutil
from pathlib import Path

import pytest

from omp2ptx.codegen import marks

PROGRAMS = Path(__file__).parent.parent / "programs" / "openmp"
RACE = """
int main(void)
{
    int out;
#pragma omp target map(from: out)
    {
        int guarded = 0, bare = 0;
#pragma omp parallel num_threads(40)
        {
#pragma omp critical
            guarded++;
#pragma omp barrier
            bare += guarded;
        }
        out = bare;
    }
    return !out;
}
"""


@pytest.mark.parametrize("name", ["locks_guard_a_teams_variables", "split_warps_meet_again"])
def test_programs_run_as_well_with_them(cc, name, with_ptxas):
    flags = ["-O2", "--offload-arch=sm_80", "-o", "app"]
    cc.execute(*with_ptxas(None), PROGRAMS / f"{name}.c", *flags).check()
    assert b"\t{ .reg .pred p, q;" in (cc.folder / "app").read_bytes()
    result = cc.run("app", env={"OMP2PTX_SIM": "check,arch=sm_80"}).check()
    assert result.stdout == "ok\n"


@pytest.mark.parametrize("missing", ["mbarrier.init", "mbarrier.inval"])
def test_they_stay_comments_beside_an_older_fork_or_join(cc, missing):
    lines = cc("--emit=ptx", cc.write("test.c", RACE)).check().stdout.splitlines(keepends=True)
    assert b".target sm_80" in marks.enabled("".join(lines).encode())
    older = "".join(line for line in lines if missing not in line).encode()
    assert marks.enabled(older) == older


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="no compute-sanitizer")
def test_racecheck_still_reports_a_true_race(cc):
    program = cc.build(RACE, "-g")
    printed = cc.execute("compute-sanitizer", "--tool=racecheck", program).stdout
    if "Device not supported" in printed:
        pytest.skip("compute-sanitizer does not support this system")
    assert "test.c:13" in printed
    assert "test.c:11" not in printed
