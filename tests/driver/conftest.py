"""Small programs that the tests of the command build in many ways."""

import sys

import pytest

_SINGLE = r"""
#include <stdio.h>
int main(void)
{
    int squares[8];
#pragma omp target teams distribute parallel for map(from: squares)
    for (int i = 0; i < 8; i++)
        squares[i] = i * i;
    puts(squares[7] == 49 ? "ok" : "wrong");
    return 0;
}
"""

_SEVERAL = {
    "scale.h": """
#pragma omp declare target
extern int factor;
int scale(int x);
#pragma omp end declare target
int sum_scaled(int n);
""",
    "scale.c": """
#include "scale.h"
#pragma omp declare target
int factor = 3;
int scale(int x) { return factor * x; }
#pragma omp end declare target
""",
    "sum.c": """
#include "scale.h"
int sum_scaled(int n)
{
    int sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum)
    for (int i = 0; i < n; i++)
        sum += scale(i) + factor;
    return sum;
}
""",
    "main.c": """
#include <stdio.h>
int sum_scaled(int n);
int main(void)
{
    puts(sum_scaled(10) == 165 ? "ok" : "wrong");
    return 0;
}
""",
}


@pytest.fixture
def single(cc):
    """Writes single.c, a whole program with one region."""
    return cc.write("single.c", _SINGLE)


@pytest.fixture
def several(cc):
    """Writes main.c (no OpenMP), sum.c (a region), and scale.c (what that region uses)."""
    for name, text in _SEVERAL.items():
        cc.write(name, text)


@pytest.fixture
def with_ptxas():
    """Gives the command, as it is on a machine with that ptxas, or with none."""

    def command(path, setup=""):
        found = repr(path and str(path))
        script = f"import omp2ptx.resources as r; r.find_ptxas = lambda: {found}\n{setup}\n"
        return sys.executable, "-c", f"{script}import omp2ptx.driver.main as m; m.main()"

    return command
