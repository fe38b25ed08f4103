"""Which products get tensor cores, and that each family of GPUs gets sound kernels of its own."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from omp2ptx.resources import find_ptxas

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
HELPERS = Path(__file__).resolve().parents[1] / "programs" / "tile"

NEST = """#include <math.h>
void f(int n, const {operand} *a, const {operand} *b, {sum} *c, float alpha)
{{
    #pragma tile sizes(16, 16)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {{
            {sum} sum = 0;
            for (int k = 0; k < n; k++) {{
                {operand} x = a[i * n + k], y = b[k * n + j];
                {step};
            }}
            c[i * n + j] = sum;
        }}
}}
"""
NOT_A_PRODUCT = "its step is not 'sum += x * y'"


@pytest.mark.parametrize(
    ("operand", "sum_", "step", "reason"),
    [
        ("float", "float", "sum += x * y", "'float' products need 'precision(tf32)'"),
        ("_Float16", "float", "sum += alpha * x * y", "'float' products need 'precision(tf32)'"),
        ("_Float16", "_Float16", "sum += x * y", "they do not add products of '_Float16' and"),
        (
            "_Float16",
            "float",
            "sum += (_Float16)(x * y)",
            "its step takes a sum in 'float' through",
        ),
        ("float", "double", "sum += x * y", "its step takes a sum in 'double' through 'float'"),
        ("char", "int", "sum += (float)x * y", "its step takes a sum in 'int' through 'float'"),
        ("char", "long", "sum += (long)x * y", "they do not add products of"),
        ("short", "int", "sum += x * y", "they do not add products of 'short' and 'short'"),
        ("double", "double", "sum = fmin(sum, x + y)", NOT_A_PRODUCT),
        ("double", "double", "sum += x * y * alpha", NOT_A_PRODUCT),
        ("double", "double", "sum = x * y - sum", NOT_A_PRODUCT),
        ("double", "double", "sum += x * sum * y", "'x * sum' cannot be computed before"),
    ],
)
def test_another_computation_stays_off_them(cc, operand, sum_, step, reason):
    source = cc.write("test.c", NEST.format(operand=operand, sum=sum_, step=step))
    result = cc(
        "--explain", "--emit=tile", "--offload-arch=sm_90", "-Wno-tile-hint", source
    ).check()
    text = (result.stderr + result.stdout).replace("(", "").replace(")", "")
    assert f"no tensor cores schedule, as {reason}".replace("(", "").replace(")", "") in text
    assert "contraction:" in text


SURROUNDED = """void f(int n, const double *a, const double *b, double *c)
{{
    int k;
    double x;
    #pragma tile sizes(16, 16) private(x)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {{
            double sum = 0, parts[2] = {{0}};
            {nest}
            c[i * n + j] = sum + parts[1];
        }}
}}
"""
FOLD, A, B = "for (k = 0; k < n; k++)", "a[i * n + k]", "b[k * n + j]"


@pytest.mark.parametrize(
    ("nest", "reason"),
    [
        (f"{FOLD} parts[k & 1] += {A} * {B};", "is not the same sum in every step"),
        (f"k = 3; double w = k; {FOLD} sum += w * {A} * {B};", "cannot be computed before"),
        (
            f"x = 3; double w = x; {FOLD} {{ x = {A}; sum += w * x * {B}; }}",
            "cannot be computed before",
        ),
        (
            f"for (int t = 0; t < n; t++) {{ double old = sum; {FOLD} sum = old + {A} * {B}; }}",
            "there are statements beside the loop",
        ),
    ],
)
def test_a_name_that_changes_its_meaning_keeps_a_product_off_them(cc, nest, reason):
    source = cc.write("test.c", SURROUNDED.format(nest=nest))
    result = cc("--explain", "--emit=tile", "--offload-arch=sm_90", "-w", source).check()
    assert reason in result.stderr + result.stdout
    assert "schedule tensor cores" not in result.stdout


def function(name: str) -> str:
    """One of the benchmark's, with only the kernels that it has when it is not tuned."""
    text = "".join((BENCHMARKS / f"tile_{each}.c").read_text() for each in ("kernels", "variants"))
    return re.search(rf"^[\w ]+ {name}\(.*?}}\n(?=\n|\Z)", text, re.M | re.S)[0].replace(
        " autotune\n", "\n"
    )


@pytest.mark.skipif(not find_ptxas(), reason="there is no ptxas")
@pytest.mark.parametrize(
    ("architecture", "names", "instructions"),
    [
        ("sm_75", "hgemm", "ldmatrix mma.sync.aligned.m16n8k8"),
        ("sm_80", "hgemm", "cp.async.cg ldmatrix mma.sync.aligned.m16n8k16"),
        ("sm_90", "sgemm product_ikj", "fma.rn.f32 ld.shared.v4"),
        ("sm_90a", "hgemm half_ikj dgemm silu linear_silu", "wgmma multicast setmaxnreg m16n8k4"),
        ("sm_100a", "hgemm silu linear_silu", "tcgen05.mma.cta_group::2 tcgen05.ld"),
    ],
)
def test_ptxas_neither_spills_nor_serialises(cc, architecture, names, instructions):
    cc.write("test.c", "#include <math.h>\n" + "".join(map(function, names.split())))
    cc("-O2", "--emit=ptx", f"--offload-arch={architecture}", "test.c", "-o", "test.ptx").check()
    ptx = (cc.folder / "test.ptx").read_text()
    assert [word for word in instructions.split() if word not in ptx] == []
    said = cc.execute(find_ptxas(), "-v", f"-arch={architecture}", "test.ptx").check().stderr
    assert "(C75" not in said
    spills = dict(
        re.findall(r"for (\w+_(?:tensor|contraction)_\w+)\n.* (\d+) bytes spill stores", said)
    )
    assert set(spills.values()) == {"0"}, spills


PROGRAM = """#include "products.h"
int main(void)
{{
    int m = 72, n = 136, depth = 200;
    ARRAY(_Float16, a, m * depth, 0) ARRAY(_Float16, b, depth * n, 0) ARRAY(float, c, m * n, 0)
    COMPARE({clauses}, for (int i = 0; i < m; i++) for (int k = 0; k < depth; k++)
        for (int j = 0; j < n; j++) c[i * n + j] += a[i * depth + k] * b[k * n + j];);
    return finish();
}}
"""


def test_one_program_serves_every_family(cc):
    built = cc.build(PROGRAM.format(clauses="sizes(64, 64, 64)"), f"-I{HELPERS}")
    launches = {}
    for capability in (75, 86, 90, 120):
        log = cc.verify(built, env={"OMP2PTX_SIM": f"check,arch=sm_{capability}"}).stderr
        (launches[capability],) = re.findall(r"launch on .* (\w+_tensor_\w+)", log)
    assert launches[120] == launches[86]
    assert len(set(launches.values())) == 3


def test_trials_add_a_product_once(cc, accelerator):
    source = PROGRAM.format(clauses="autotune(i in {64}, j in {64}, split in {0, 1})")
    built = cc.build(source, f"-I{HELPERS}", *["--offload-arch=sm_90"] * (accelerator == "sim"))
    env = {"OMP2PTX_SIM": "arch=sm_90", "OMP2PTX_TUNE": "again"}
    log = cc.verify(built, accelerator, env=env).stderr
    assert re.findall(r" ms .* split (\d)", log) == ["0", "1"]


FILTER = """#include <stdio.h>
#include <stdlib.h>
int main(void)
{
    int m = (1 << 18) + 1, n = 1, taps = 1024;
    double *x = calloc(m + taps, 8), *w = calloc(taps, 8), *y = calloc(m, 8);
    x[m + 4] = 2, w[5] = 3;
    #pragma tile sizes(64, 64)
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < taps; k++)
                y[i * n + j] += x[i + k] * w[k * n + j];
    puts(y[m - 1] == 6 ? "ok" : "failed");
}
"""


def test_overlapping_rows_are_not_packed_into_gigabytes(cc):
    built = cc.build(FILTER, "--offload-arch=sm_90", "-Wno-tile-hint")
    log = cc.verify(built, env={"OMP2PTX_SIM": "arch=sm_90"}).stderr
    assert not re.search(r"launch on .*(pack|_tensor_)", log)
