"""OpenMP programs with one bug each: the report gives its line, variable, team and thread."""

import re

import pytest

PROGRAM = """#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {{
    int n = 99 + argc, *a = calloc(n, sizeof *a), *b = calloc(n, sizeof *b);
{body}
    printf("finished %d %d\\n", a[0], b[0]);
}}
"""
LOOP = "#pragma omp target teams distribute parallel for"


@pytest.fixture
def report(cc):
    """The standard error of a program that must fail, on its line marked BUG."""

    def run(body, options="", env={}):  # noqa: B006
        source = PROGRAM.format(body=body.strip("\n"))
        result = cc.run(cc.build(source), env={"OMP2PTX_SIM": options, "OMP2PTX_LOG": "0", **env})
        assert result.returncode > 0, result.stdout + result.stderr
        assert "finished" not in result.stdout
        lines = enumerate(source.splitlines(), 1)
        number, text = next((number, text) for number, text in lines if "BUG" in text)
        assert f"test.c:{number}: error: " in result.stderr, result.stderr
        assert f"{number} | {text.strip()}" in result.stderr
        assert re.search(r"in team \d+, thread \d+", result.stderr)
        return result.stderr

    return run


def test_access_past_a_section(report):
    text = report(f"""
{LOOP} num_teams(1) thread_limit(128) map(to: a[0:n - 1]) map(from: b[0:n])
    for (int i = 0; i < n; i++)
        b[i] = a[i]; // BUG
""")
    assert re.search(r"read of \d+ bytes past the end of 'a\[0:n ?- ?1\]'", text)
    assert "of 396" in text
    assert re.search(r"was mapped `to` at .*test.c:6", text)


def test_access_before_a_section(report):
    text = report("""
#pragma omp target map(a[10:20])
    a[n - 91] = 1; // BUG
""")
    assert "write of 4 bytes before the start of 'a[10:20]'" in text
    assert "byte -4 of 80" in text


def test_access_outside_every_mapping(report):
    text = report("""
    long wild = 0x0123456789abcd00 * argc;
#pragma omp target
    *(int *)wild = 1; // BUG
""")
    assert "write at 0x123456789abcd00, which is outside every mapping" in text


def test_access_after_unmapping(report):
    text = report("""
    int *kept;
#pragma omp target data map(a[0:n]) use_device_ptr(a)
    kept = a;
#pragma omp target is_device_ptr(kept)
    kept[3] = 1; // BUG
""")
    assert "write of 'a[0:n]' after it was unmapped" in text


def test_memory_of_another_device(report):
    body = """
    int *other = omp_target_alloc(4, 1);
#pragma omp target device(0) is_device_ptr(other)
    *other = 1; // BUG
"""
    assert "which is on device 1" in report(body, env={"OMP2PTX_SIM_DEVICES": "2"})


def test_unmapped_pointer(report):
    text = report(f"""
    int *unused = malloc(4);
{LOOP} map(from: b[0:n])
    for (int i = 0; i < n; i++)
        b[i] = a[i] + !unused; // BUG
""")
    assert "read through 'a', which is a host pointer" in text
    assert "add `map(to: a[0:N])`" in text


def test_unmapped_pointer_member(report):
    text = report(f"""
    struct {{ int n, *v, *w; }} field = {{n, a, b}}, *f = &field;
{LOOP} map(f[0:1], f->w[0:n])
    for (int i = 0; i < n; i++)
        f->v[i] = f->w[i]; // BUG
""")
    assert "write through 'f->v', which is a host pointer" in text
    assert "add `map(tofrom: f->v[0:N])`" in text


def test_unmapped_rows(report):
    text = report(f"""
    int *rows[] = {{a, b}};
{LOOP}
    for (int i = 0; i < 2; i++)
        rows[i][5] = i; // BUG
""")
    assert "through 'rows[i]', which is a host pointer" in text
    assert "map(to: rows[i][0:N])" in text


def test_misaligned_access(report):
    text = report("""
#pragma omp target map(a[0:n])
    *(double *)((char *)a + n - 97) = 1; // BUG
""")
    assert "misaligned write of 8 bytes in 'a[0:n]'" in text
    assert "3 more than a multiple of 8" in text


def test_barrier_that_not_all_threads_reach(report):
    text = report("""
#pragma omp target parallel num_threads(40) map(a[0:n])
    if (omp_get_thread_num() < 7) {
#pragma omp barrier // BUG
        a[omp_get_thread_num()] = 1;
    }
""")
    assert "assertion failed: every thread of the team reaches this barrier" in text


def test_deadlock(report):
    body = """
#pragma omp target parallel num_threads(2) map(a[0:2])
    {
        int own = omp_get_thread_num();
        while (!((volatile int *)a)[1 - own]) {} // BUG
#pragma omp atomic write
        a[own] = 1;
    }
"""
    text = report(body, "patience=0")
    assert "deadlock: this loop waits for a change to 'a[0:2]'" in text
    assert "thread 0 and 1 other wait in a loop" in text


def test_race_in_global_memory(report):
    body = f"""
{LOOP} map(a[0:n], b[0:n]) num_teams(2) thread_limit(1)
    for (int i = 0; i < 2; i++) {{
        b[i] = a[i]; // BUG
        a[1 - i] = i;
    }}
"""
    text = report(body, "check")
    assert "data race: read of 'a[0:n]'" in text
    assert re.search(r"the write by team 0, thread 0, at .*test.c:9\n +9 \| a\[1 - i\] = i;", text)
    assert "in team 1, thread 0" in text


def test_race_in_shared_memory(report):
    body = """
#pragma omp target teams num_teams(1) map(a[0:n])
    {
        int total = 0;
#pragma omp parallel num_threads(4)
        total = 3 * total + a[omp_get_thread_num()]; // BUG
        a[0] = total;
    }
"""
    text = report(body, "check")
    assert re.search("data race: (read|write) of 'total'", text)
    assert "in shared memory" in text


@pytest.mark.parametrize(
    ("statement", "what"),
    [
        ("a[i] += i;", "a result"),
        ("a[i] *= 2;", "a result"),
        ("b[i] = a[i];", "a result"),
        ('if (a[i] > 0) printf("positive");', "a branch"),
        ("b[a[i] % 8] = 1;", "an address"),
    ],
)
def test_from_where_tofrom_was_meant(report, statement, what):
    body = f"""
{LOOP} map(from: a[0:n]) map(b[0:n])
    for (int i = 0; i < n; i++)
        {statement} // BUG
"""
    text = report(body, "check")
    assert f"{what} depends on a value from 'a[0:n]' that nothing wrote" in text
    assert "use `map(tofrom: a[0:n])`" in text
