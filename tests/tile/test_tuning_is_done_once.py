"""`autotune` times its candidates on copies of the data, and remembers the winner."""

from __future__ import annotations

import pytest

from omp2ptx.cache import cache_dir

PROGRAM = """#include <stdio.h>
#include <stdlib.h>
static float a[40][40], c[40][40];
int main(int count, char **words)
{
    int n = atoi(words[1]);
    for (int i = 0; i < n; i++)
        a[i][i] = a[3][i] = c[3][i] = 1;
    for (int again = 0; again < 2; again++) {
        #pragma tile autotune(i in {16, 32}, j in {16}, k in {4})
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                for (int k = 0; k < n; k++)
                    c[i][j] += a[i][k] * a[j][k];
    }
    puts(c[3][3] == 1 + 2 * n && c[3][n - 1] == 3 ? "ok" : "wrong");
}
"""


@pytest.fixture
def tunings(cc, accelerator):
    """Runs the program, and counts its tunings. The folder's name makes it a new kernel."""
    program = cc.build(f'static const char *folder = "{cc.folder}";\n{PROGRAM}')

    def run(size: int, **env: str) -> int:
        return cc.verify(program, accelerator, [str(size)], env).stderr.count("tuned for")

    return run


def test_a_result_serves_its_class_of_sizes_until_it_is_damaged(tunings):
    records = cache_dir() / "tuning"
    before = set(records.glob("*"))
    assert tunings(20, OMP2PTX_TUNE="0") == 0
    assert tunings(20) == 1
    assert tunings(24) == 0
    assert tunings(8) == 1
    for record in set(records.glob("*")) - before:
        record.write_text(record.read_text().replace("variant", "damaged"))
    assert tunings(20) == 1
    assert tunings(20) == 0
    assert tunings(20, OMP2PTX_TUNE="again") == 1


def test_the_command_shows_each_candidate(cc):
    result = cc(
        "tune", cc.write("test.c", PROGRAM), "--", "17", env={"OMP2PTX_DEVICE": "sim"}
    ).check()
    rows = [line for line in result.stderr.splitlines() if " ms " in line]
    assert [row.split("ms")[1].split(",")[0].strip() for row in rows] == ["i 16", "i 32"]
    assert sum("(kept)" in row for row in rows) == 1
    assert result.stdout == "ok\n"


def test_a_candidate_with_other_results_is_dropped(cc, accelerator):
    source = """#include <omp.h>
    int out[2048];
    int main(void)
    {
        #pragma tile autotune(i in {256, 512})
        for (int i = 0; i < 2048; i++)
            out[i] = omp_get_num_teams();
        return out[5] != 8;
    }"""
    result = cc.run(cc.build(source), accelerator, env={"OMP2PTX_TUNE": "again"}).check()
    assert "tuning dropped the candidate 'i 512" in result.stderr
