"""A file that is clean under -Werror stays so, and real warnings still arrive."""

import pytest

from omp2ptx.resources import PACKAGE, host_compiler
from omp2ptx.settings import WARNINGS

STRICT = ("-O2", "-Wall", "-Wextra", "-Werror")

CLEAN = """
#define TILE 4
static int team_count(void) { return 2; }

void clear(int n, int *a, int threads)
{
    int length = n, first;
    first = 0;
#pragma omp target teams distribute parallel for map(from: a[first:length]) \\
    num_teams(team_count()) thread_limit(threads)
    for (int i = 0; i < n; i++) {
        switch (i % TILE) {
        case 0:
            a[i] = 1;
            /* fall through */
        default:
            a[i] = 0;
        }
    }
}
"""


@pytest.mark.parametrize("flags", [(), ("-std=c99", "-pedantic-errors", "-Wfatal-errors")])
def test_names_that_only_clauses_use_draw_no_warning(cc, flags):
    cc.write("clean.c", CLEAN)
    assert cc(*STRICT, *flags, "-MMD", "-c", "clean.c").check().stderr == ""
    assert (cc.folder / "clean.d").read_text() == "clean.o: clean.c\n"


def test_a_name_that_is_unused_in_its_own_scope_is_reported(cc):
    messages = cc.refuse("void other(void)\n{\n    int length;\n}\n" + CLEAN, *STRICT)
    assert "test.c:3:9: error: unused variable" in messages
    assert messages.count("error:") == 1


def test_warnings_of_code_generation_are_shown_once(cc):
    cc.write("test.c", CLEAN.replace("/* fall through */", ""))
    messages = cc("-Wimplicit-fallthrough", "-c", "test.c").check().stderr
    assert messages.count("warning:") == 1
    assert "[-Wimplicit-fallthrough" in messages


def test_the_hosts_message_is_preferred_for_plain_c(cc):
    source = CLEAN.replace("a[i] = 0;", "a[i] = nowhere;")
    messages = cc.refuse(source)
    assert messages == cc.execute(*host_compiler(), "-fsyntax-only", "test.c").stderr


def test_a_missing_header_is_the_hosts_error(cc):
    assert "absent.h" in cc.refuse('#include "absent.h"\n' + CLEAN)


def test_a_file_with_no_offloading_sees_our_openmp_and_loads_no_compiler(cc):
    cc.write("plain.c", '#include <omp.h>\n_Static_assert(_OPENMP == 202111, "");\n')
    imports = cc(*STRICT, "-c", "plain.c", env={"PYTHONPROFILEIMPORTTIME": "1"}).check().stderr
    assert "omp2ptx.driver.build" in imports
    assert not any(heavy in imports for heavy in ("pycparser", "llvmlite", "numpy", "warning:"))


def test_our_own_warnings_can_be_errors_or_silenced(cc):
    source = "int f(void)\n{\n    int x = 0;\n#pragma omp target\n    x = 1;\n    return x;\n}\n"
    assert "[-Werror=offload-lost-write]" in cc.refuse(source, "-Werror")
    assert "warning: " in cc("-c", "test.c").check().stderr
    assert cc("-c", "test.c", "-Werror", "-Wno-offload-lost-write").check().stderr == ""


def test_each_of_our_warnings_is_documented():
    page = (PACKAGE.parent / "docs" / "command.md").read_text()
    assert [name for name in WARNINGS if f"`-W{name}`" not in page] == []
