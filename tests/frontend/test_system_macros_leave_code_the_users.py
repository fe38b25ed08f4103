"""A declaration belongs to the file that it stands in, wherever its words were spelled."""

import shutil

import pytest

from omp2ptx.frontend.preprocess import preprocess
from omp2ptx.frontend.prototypes import exported
from omp2ptx.frontend.unit import Unit
from omp2ptx.settings import Settings

HEADER = """
#define GETTER(name) int name(void) { return 1; }
#define RENAMED renamed
RESULT theirs(void) { return 0; }
"""
USER = """
#include <complex.h>
#include <stdbool.h>
#define RESULT long
#include <theirs.h>
bool positive(int x) { return x > 0; }
complex float turn(complex float z) { return z * I; }
GETTER(whole)
int RENAMED(void) { return 2; }
"""
LIBRARY = """
#include <stdbool.h>
#pragma omp declare target
bool on = true;
bool odd(int i) { return i & 1; }
#pragma omp end declare target
"""
MAIN = """
#include <stdbool.h>
#include <stdio.h>
#pragma omp declare target
extern bool on;
bool odd(int i);
#pragma omp end declare target
int main(void)
{
    bool both;
#pragma omp target map(from: both)
    both = odd(3) && on;
    puts(both ? "ok" : "wrong");
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_users_functions_are_exported_and_no_others(cc, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    folder = cc.write("system/theirs.h", HEADER).parent
    source = preprocess([compiler, "-isystem", str(folder)], str(cc.write("user.c", USER)))
    names = [prototype["name"] for prototype in exported(Unit(source, Settings()))]
    assert names == ["positive", "turn", "whole", "renamed"]


def test_declare_target_applies(cc):
    cc.verify(cc.build(MAIN, cc.write("library.c", LIBRARY)))
