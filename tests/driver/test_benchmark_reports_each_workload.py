"""benchmarks/workloads.py, at small sizes."""

import json
import sys

from omp2ptx.resources import PACKAGE

SCRIPT = PACKAGE.parent / "benchmarks" / "workloads.py"


def test_results_reach_the_table_and_the_json(cc):
    result = cc.execute(sys.executable, SCRIPT, "triad", "--small", "--json", "out.json").check()
    (triad,) = json.loads((cc.folder / "out.json").read_text())["workloads"]
    assert f"{triad['omp2ptx']['milliseconds']:.4f}" in result.stdout.splitlines()[2]


def test_a_failed_build_does_not_stop_the_rest(cc):
    result = cc.execute(sys.executable, SCRIPT, "triad", "dot", "--small", "--flags=-Ddot=+")
    assert result.returncode == 1
    rows = {line.split()[0]: line for line in result.stdout.splitlines()}
    assert "build failed" in rows["dot"]
    assert "failed" not in rows["triad"]
