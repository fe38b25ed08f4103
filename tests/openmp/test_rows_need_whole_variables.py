"""Threads in lockstep hand whole variables to each other, which a copy of a section is not."""

import pytest


@pytest.mark.parametrize(("section", "kernel"), [("3 : 2", "a team kernel"), ("0 : 6", "of rows")])
def test_a_reduced_section_must_fill_its_array(cc, pytestconfig, section, kernel):
    program = pytestconfig.rootpath / "tests/programs/openmp/rows_reduce_part_of_an_array.c"
    cc.write("test.c", program.read_text().replace("3 : 2", section))
    assert kernel in cc("--explain", "test.c").check().stdout
