"""benchmarks/workloads.py, at small sizes."""

import json
import sys

from omp2ptx.resources import PACKAGE

SCRIPT = PACKAGE.parent / "benchmarks" / "workloads.py"


def rows_of(result):
    return {line.split()[1]: line for line in result.stdout.splitlines() if line.startswith("| ")}


def test_results_reach_the_table_and_the_json(cc):
    result = cc.execute(sys.executable, SCRIPT, "triad", "--small", "--json", "out.json").check()
    triad = json.loads((cc.folder / "out.json").read_text())["workloads"]["triad"]
    assert f"{triad['omp2ptx']['milliseconds']:.4f}" in rows_of(result)["triad"]


def test_a_report_compares_like_with_like(cc):
    def row(*times):
        cells = [{"milliseconds": t, "runs": [], "failure": None} for t in times]
        return dict(zip(("omp2ptx", "CUDA", "clang"), cells, strict=True))

    workloads = {"dot": row(8, 2, 4), "spmv": row(9, 1, 10), "spmv-fast": row(1, 1, 2)}
    workloads["transfer"] = row(1, 5, 7)
    cc.write("in.json", json.dumps({"where": "A GPU", "workloads": workloads}))
    printed = cc.execute(sys.executable, SCRIPT, "--report", "in.json").check().stdout
    assert "Geometric mean of omp2ptx / CUDA, without spmv, transfer: 2.00" in printed
    assert "Largest: 4.00, for dot" in printed
    assert "Faster than clang: all but dot" in printed


def test_a_failed_build_does_not_stop_the_rest(cc):
    result = cc.execute(sys.executable, SCRIPT, "triad", "dot", "--small", "--flags=-Ddot=+")
    assert result.returncode == 1
    rows = rows_of(result)
    assert "build failed" in rows["dot"]
    assert "failed" not in rows["triad"]
