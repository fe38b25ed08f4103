"""The benchmark's kernels are right, and each gets the schedule that makes it fast."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

KERNELS = Path(__file__).resolve().parents[2] / "benchmarks" / "tile_kernels.c"
SCHEDULES = {
    "vecadd": "pointwise",
    "sgemm": "contraction",
    **dict.fromkeys(("sgemm_tf32", "dgemm", "hgemm"), "tensor cores"),
    **dict.fromkeys(("linear_silu", "batched_hgemm"), "tensor cores"),
    **dict.fromkeys(("transpose", "blur5x5"), "tiled map"),
    **dict.fromkeys(("softmax", "layernorm"), "rows"),
}

# Small tiles keep the build short. The plain C is the same file, without its pragmas.
PROGRAM = """#define ELEMENT _Float16
#define ROOM 8192
#include "compare.h"
#include "tiled.c"
#include "plain.c"

#define BOTH(type, name, ...)                                                      \\
    do {                                                                           \\
        static type x[ROOM], y[ROOM], z[ROOM], wanted[ROOM];                       \\
        fill();                                                                    \\
        for (int i = 0; i < ROOM; i++)                                             \\
            x[i] = a[i], y[i] = b[i], z[i] = c[i];                                 \\
        plain_##name(__VA_ARGS__);                                                 \\
        for (int i = 0; i < ROOM; i++)                                             \\
            wanted[i] = z[i], z[i] = c[i];                                         \\
        name(__VA_ARGS__);                                                         \\
        int wrong = 0;                                                             \\
        for (int i = 0; i < ROOM; i++)                                             \\
            wrong += !(fabs(z[i] - wanted[i]) <= 1e-3 * fabs(wanted[i]) + 1e-5);   \\
        CHECK(#name && !wrong);                                                    \\
    } while (0)
#define XYZ (void *)x, (void *)y, (void *)z

int main(void)
{
    static float bias[64] = {1, -2, 3};
    for (int m = 24; m <= 25; m++) {
        int n = m + 8, depth = m - 8;
        BOTH(float, vecadd, m * n, XYZ);
        BOTH(float, sgemm, m, n, depth, 2, x, y, 3, z);
        BOTH(float, sgemm_tf32, m, n, depth, XYZ);
        BOTH(double, dgemm, m, n, depth, x, 20, y, 34, z, 36);
        BOTH(_Float16, hgemm, m, n, depth, XYZ);
        BOTH(_Float16, linear_silu, m, n, depth, (void *)x, (void *)y, bias, (void *)z);
        BOTH(_Float16, batched_hgemm, 2, m, XYZ);
        BOTH(float, transpose, m, n, x, z);
        BOTH(float, blur5x5, m, n, XYZ);
        BOTH(float, softmax, 3, 5 * n, (void *)x, (void *)z);
        BOTH(float, layernorm, 3, 5 * n, (void *)x, y, y + 4, (void *)z);
    }
    return finish();
}
"""


def test_the_kernels_are_right(cc, accelerator):
    text = KERNELS.read_text()
    small = re.sub(r"autotune.*", "sizes(16, 16, 8)", text)
    cc.write("tiled.c", small.replace("tile\n    for (int s", "tile sizes(1, 16, 16)\nfor (int s"))
    names = "|".join([*SCHEDULES, "silu"])
    cc.write("plain.c", re.sub(rf"\b({names})\(", r"plain_\1(", re.sub("#pragma.*", "", text)))
    helpers = Path(__file__).resolve().parents[1] / "programs" / "tile"
    family = ["--offload-arch=sm_90"] * (accelerator == "sim")
    built = cc.build(PROGRAM, f"-I{helpers}", "-O0", "-lm", *family)
    result = cc.verify(built, accelerator, env={"OMP2PTX_SIM": "check,arch=sm_90"})
    assert "warning" not in result.stderr
    for name, schedule in SCHEDULES.items():
        suffix = "" if schedule == "pointwise" else schedule.split()[0]
        assert len(re.findall(rf"launch on .*\b{name}_l\d+_{suffix}", result.stderr)) == 2, name


@pytest.fixture(scope="module")
def reports(shared_cc):
    text = KERNELS.read_text().replace(" autotune\n", "\n")
    source = shared_cc.write("tile_untuned.c", text)
    return shared_cc("--explain", "--emit=tile", "-Wno-tile-hint", source).check()


def test_the_explanation_names_loops_tiles_and_refusals(reports):
    text = reports.stderr + reports.stdout
    parts = dict(re.findall(r"pragma tile in '(\w+)'\n((?:  .*\n)+)", text))
    firsts = {name: re.search(r"arguments:\n +(.*?):", part)[1] for name, part in parts.items()}
    assert firsts == SCHEDULES
    assert re.search(r"loop 'k' \(line \d+\): accumulates into 'acc' \(\+\)", parts["sgemm"])
    assert re.search(
        r"i 128, j 256, k 8, stages 2, 256 threads, \d+ bytes of shared", parts["sgemm"]
    )
    assert "no contraction schedule, as the loop over 'dx' is too short" in parts["blur5x5"]


def test_a_product_has_one_barrier_in_each_step(reports):
    listing = reports.stdout.split("nest in 'sgemm'")[1]
    assert "read a[(i * depth) + k]: 4 bytes at a + 4*i*depth + 4*k" in listing.replace(
        "depth*i", "i*depth"
    )
    step = re.search(r"\n( +)repeat .*\n((?:\1 .*\n)+)", listing)[2]
    order = re.findall(r"^ *(load|barrier|map)\b", step, re.MULTILINE)
    assert order == ["load", "load", "map", "map", "map", "barrier", "map"]


@pytest.mark.parametrize(
    "other", ["i * n + n - 1", "(i + 1) * n - 1 - j", "i * 64 + 63", "i * 64 + 63 - j"]
)
def test_a_row_that_reads_its_own_end_stays_parallel(cc, other):
    width = "64" if "64" in other else "n"
    nest = (
        f"for (int i = 0; i < 5; i++) {{ for (int j = 0; j < {width}; j++) b[i * {width} + j]++; "
        f"for (int j = 0; j < {width}; j++) c[i * {width} + j] = b[{other}]; }}"
    )
    assert "warning" not in compared(cc, "", nest).stderr


def test_a_recurrence_from_the_end_of_each_row_keeps_the_rows_parallel(cc):
    nest = """for (int i = 0; i < 5; i++) for (int j = 2; j <= n; j++)
        c[i * n + n - j] += c[i * n + n - j + 1];"""
    assert "warning" not in compared(cc, "", nest).stderr


def test_a_test_and_its_branch_may_read_the_same_element(cc):
    nest = """for (int i = 0; i < 5; i++) { float top = 0; for (int j = 0; j < n; j++)
        if (a[i * n + j] * j > top) top = a[i * n + j] * j; c[i] = top; }"""
    assert "warning" not in compared(cc, "", nest).stderr


def test_a_function_with_many_early_returns_is_followed(cc):
    tests = "".join(f"if (x > {3 - k}) {{ if (y == {k % 9 - 4}) return {k}; }}" for k in range(8))
    function = f"static int classify(float x, float y) {{ {tests} return -1; }}"
    nest = "for (int i = 0; i < 300; i++) c[i] = classify(a[i], b[i]);"
    assert "warning" not in compared(cc, function, nest).stderr


def compared(cc, functions, nest):
    """The run of a program that checks the nest against the host's."""
    main = f"int main(int n, char **v) {{ n += 69; COMPARE(, {nest}); return finish(); }}"
    helpers = Path(__file__).resolve().parents[1] / "programs" / "tile"
    return cc.verify(cc.build(f'#include "compare.h"\n{functions}\n{main}', f"-I{helpers}"))
