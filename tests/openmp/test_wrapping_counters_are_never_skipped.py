"""A narrow counter may wrap around before its `!=`. Where the host cannot follow, it says so."""

from __future__ import annotations

import pytest

PROGRAM = """\
#include <stdio.h>
int main(int argc, char **argv)
{{
    unsigned char c, first = argc > 1 ? 251 : 1, last = first + 9;
    int count = 0, sums[256];
#pragma omp target parallel for map(sums) {clauses}
    {loops}
    printf("%d\\n", count);
}}
"""
UP, DOWN = "for (c = first; c != last; c++)", "for (c = last; c != first; c--)"
SUM = "reduction(+: count)"
SCAN = "{\ncount++;\n#pragma omp scan inclusive(count)\nsums[c] = count;\n}"
CASES = {
    "outer": (f"{SUM} collapse(2)", f"{UP} for (int i = 0; i < 1; i++) count++;"),
    "inner": (f"{SUM} collapse(2)", f"for (int i = 0; i < 1; i++) {DOWN} count++;"),
    "last value": (f"{SUM} lastprivate(c)", f"{UP} count++;"),
    "scan": ("reduction(inscan, +: count)", f"{UP} {SCAN}"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_loop_runs_or_is_refused(cc, case):
    clauses, loops = CASES[case]
    program = cc.build(PROGRAM.format(clauses=clauses, loops=loops))
    assert cc.run(program, "host").check().stdout == "9\n"
    assert cc.run(program, "sim", ["wrap"]).check().stdout == "9\n"
    refused = cc.run(program, "host", ["wrap"])
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "test.c:7: error: 'c' wraps around" in refused.stderr
