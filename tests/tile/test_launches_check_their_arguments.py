"""What only the launch can know picks the kernel, and decides what is copied."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

PROGRAM = """#include <stdlib.h>
#include <string.h>
static float memory[4096];

static void add(int m, int n, int stride, const float *a, float *c)
{
    #pragma tile
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            c[i * stride + j] = a[i * stride + j] + 1;
}

int main(int count, char **words)
{
    int stride = atoi(words[1]), shift = atoi(words[2]), mapped = atoi(words[3]);
    #pragma omp target data map(memory[0:mapped])
    for (int again = 0; again < 2; again++)
        add(20, 10, stride, memory, memory + shift);
    return 0;
}
"""

# The host compiler's own arithmetic would overflow here, so it is given a device array.
LARGE = """#include <omp.h>
#include <stdio.h>
int main(void)
{
    int rows = 3, stride = 1 << 30, found = 0;
    char *data = omp_target_alloc(2ul * stride + 4, 0);
    #pragma tile is_device_ptr(data)
    for (int i = 0; i < rows; i++) {
        int start = i * stride;
        for (int j = 0; j < 4; j++)
            data[start + j] = i + j;
    }
    #pragma omp target is_device_ptr(data) map(from: found)
    found = data[2ul * stride + 3];
    puts(found == 5 ? "ok" : "wrong");
}
"""

UNDERIVABLE = """#include <stdlib.h>
static float memory[256];
int main(int count, char **words)
{
    unsigned long first = strtoul(words[1], 0, 0), factor = strtoul(words[2], 0, 0);
    float *c = memory;
    #pragma tile
    for (unsigned long i = first; i < first + 4; i++)
        for (unsigned char j = 0; j < count * 60; j += 100)
            if (i * factor < 5)
                c[(i - first) * 64 + j / 4] += 1;
}
"""


@pytest.fixture(scope="module")
def add(shared_cc):
    return shared_cc.build(shared_cc.write("tile_add.c", PROGRAM))


@pytest.mark.parametrize(
    ("stride", "shift", "is_parallel"),
    [
        (30, 1000, True),
        (30, 0, True),
        (30, 10, True),
        (30, 9, False),
        (30, 30, False),
        (9, 1000, False),
    ],
    ids=["apart", "in-place", "interleaved", "overlapping", "a-row-apart", "short-stride"],
)
def test_source_order_is_taken_only_when_needed(cc, add, accelerator, stride, shift, is_parallel):
    log = cc.run(add, accelerator, [str(stride), str(shift), "0"]).check().stderr
    warnings = re.findall(r"tile_add.c:7: warning: (.*)", log)
    assert len(warnings) == (not is_parallel), log
    assert all("source order" in text and "'c[(i * stride) + j]'" in text for text in warnings)


def test_only_what_is_needed_is_copied(cc, add, accelerator):
    log = cc.run(add, accelerator, ["30", "1000", "0"]).check().stderr
    copies = re.findall(r"copy (\w+) \((\d+) bytes\) (to|from)", log)
    assert copies == [("a", str(4 * (19 * 30 + 10)), "to"), ("c", str(4 * 200), "from")] * 2, log


def test_a_partly_mapped_array_is_an_error(cc, add, accelerator):
    result = cc.run(add, accelerator, ["30", "1000", "1100"])
    assert result.returncode != 0
    assert re.search(r"tile_add.c:7: error: 'c' .* overlaps, but is not inside", result.stderr)


def test_a_section_that_these_arguments_hide_is_an_error(cc, accelerator):
    program = cc.build(cc.write("hidden.c", UNDERIVABLE))
    cc.run(program, accelerator, ["1", "2"]).check()
    for words, reason in (
        (["0x9000000000000000", "0"], "the counter 'i' is beyond"),
        (["0", "0x9000000000000001"], "a product that decides on"),
        (["0", "1", "more"], "the counter 'j' may wrap around"),
    ):
        log = cc.run(program, accelerator, words).stderr
        assert re.search(f"hidden.c:7: error: cannot derive which part of 'c'.*{reason}", log), log


def test_signed_subscripts_have_64_bits(cc, accelerator):
    cc.verify(cc.build(LARGE), accelerator, env={"OMP2PTX_SIM": ""})


def test_every_form_of_subscript_is_found_parallel(cc, accelerator):
    source = Path(__file__).resolve().parents[1] / "programs" / "tile" / "subscripts.c"
    assert "source order" not in cc.verify(cc.build(source), accelerator).stderr
