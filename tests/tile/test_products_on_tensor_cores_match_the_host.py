"""Random products agree with the host compiler, on each family's tensor cores.

Types, layouts, loop orders, epilogues, sizes, alignments and schedule options all vary. A GPU runs
its own family's kernels and, from their PTX, those of the earlier ones. The environment variable
TILE_SEEDS=first:end tries more seeds.
"""

from __future__ import annotations

import os
import random
import re
import subprocess
from functools import cache
from pathlib import Path

import pytest

from omp2ptx.driver.gpus import remembered_capabilities
from omp2ptx.resources import host_compiler

HELPERS = Path(__file__).resolve().parents[1] / "programs" / "tile"
SEEDS = range(*map(int, os.environ.get("TILE_SEEDS", "0:1").split(":")))

# The operands' types, the sum's, and some for the result.
HALF = ("_Float16", "_Float16", "float", ("_Float16", "float"))
BFLOAT = ("__bf16", "__bf16", "float", ("__bf16", "float"))
TF32 = ("float", "float", "float", ("float", "double"))
DOUBLE = ("double", "double", "double", ("double", "float"))
BYTES = ("int8_t", "int8_t", "int", ("int", "int8_t"))
MIXED_BYTES = ("uint8_t", "int8_t", "int", ("int", "short"))
WEIGHTS = ("_Float16", "int8_t", "float", ("_Float16", "float"))
WIDENED = ("float", "short", "double", ("double", "float"))

# Each program has a product of each group.
TYPES = {
    "sm_75": ((HALF, WEIGHTS), (BYTES, MIXED_BYTES)),
    **dict.fromkeys(
        ("sm_80", "sm_90a", "sm_100a"),
        ((HALF, HALF, BFLOAT, WEIGHTS), (TF32, BYTES, MIXED_BYTES), (DOUBLE, DOUBLE, WIDENED)),
    ),
}


@cache
def has_bfloat() -> bool:
    command = [*host_compiler(), "-fsyntax-only", "-xc", "-"]
    source = b"float f(__bf16 x) { return x * x; }"
    return subprocess.run(command, input=source, capture_output=True).returncode == 0


def options(draw: random.Random) -> str:
    choices = {
        "i": (64, 128, 128, 256),
        "j": (64, 128, 192, 256),
        "stages": (2, 3, 4, 8),
        "cluster": (1, 2),
        "split": (0, 1),
        "alternate": (0, 0, 1),
        "persistent": (0, 1, 1, 1),
        "band": (1, 2, 8),
        "bulk_store": (0, 1, 1),
    }
    listed = (f"{name} in {{{draw.choice(values)}}}" for name, values in choices.items())
    return f"autotune({', '.join(listed)})"


def function(draw: random.Random, name: str, kinds: tuple) -> str:
    left, right, sum_, results = kinds
    batches, folds = draw.choice([(1, 1), (1, 1), (2, 1), (1, 2)])
    in_place = draw.random() < 0.3
    extents = {"i": "m", "j": "n", "k": "depth", "s": batches, "t": folds}
    declarations, elements = [], {}
    for array, type_, counters in (
        ("a", left, "ik"),
        ("b", right, "kj"),
        ("c", sum_ if in_place else draw.choice(results), "ij"),
    ):
        row, column = draw.sample(counters, 2)
        pitch = f"({extents[column]} + gap)"
        plane = {"a": f"s * {folds} + t", "b": "t", "c": "s"}[array]
        count = f"{batches * folds}L * {extents[row]} * {pitch}"
        declarations.append(f"ARRAY({type_}, {array}, {count}, shift)")
        elements[array] = f"{array}[(({plane}) * {extents[row]} + {row}) * {pitch} + {column}]"
    loop = {c: f"for (int {c} = 0; {c} < {extent}; {c}++)" for c, extent in extents.items()}
    for counter in "st":
        if extents[counter] == 1:
            loop[counter] = ""
            declarations.append(f"enum {{ {counter} }};")
    if is_triangular := draw.random() < 0.25:
        declarations.insert(0, "n = m;")
        loop["j"] = f"for (int j = {draw.choice(['0; j <= i', 'i; j < n'])}; j++)"
    a, b, c = elements.values()
    a = draw.choice([a, a, a, f"({left})({a} + shift - i % 2)", f"({left})fmax({a}, bias[i])"])
    b = draw.choice([b, b, b, f"({right})({b} * bias[k])"])
    term = " * ".join(draw.sample([f"({sum_}){a}", b], 2))
    if in_place:
        orders = ["ijtk", "itkj", "tkij" if is_triangular else "tkji"]
        order = " ".join(loop[counter] for counter in draw.choice(orders))
        nest = f"{loop['s']} {order} {c} {draw.choice('+-')}= {term};"
    else:
        start = draw.choice(["0", "bias[j]", "bias[i] + 1"])
        step = draw.choice([f"sum += {term};", f"{{ {sum_} p = {term}; sum = p + sum; }}"])
        ending = draw.choice(
            [
                f"{c} = sum;",
                f"{c} = 2 * sum - {c};",
                f"if (i != j) {c} = sum > 0 ? sum : j;",
                f"{c} = (sum + {c}) / (bias[j] + 5);",
            ]
        )
        inner = f"{sum_} sum = {start}; {loop['t']} {loop['k']} {step} {ending}"
        nest = f"{loop['s']} {loop['i']} {loop['j']} {{ {inner} }}"
    clauses = options(draw) + " precision(tf32)" * (left == "float")
    return f"""static void {name}(int m, int n, int depth, int gap, int shift)
{{
    {" ".join(declarations)}
    ARRAY({sum_}, bias, m + n + depth, 0)
    COMPARE({clauses}, {nest});
}}
"""


def calls(draw: random.Random, name: str) -> list[str]:
    """One aligned, with many tiles; one ragged; and one deep enough to be split."""
    return [
        f"{name}({draw.choice((272, 528))}, {draw.choice((144, 272))}, 80, 16, 0);",
        f"{name}({draw.randint(1, 140)}, {draw.randint(1, 140)}, {draw.randint(1, 300)}, "
        f"{draw.choice((0, 3))}, {draw.choice((0, 1))});",
        f"{name}(32, 48, {draw.choice((3072, 3001))}, 0, 0);",
    ]


def program(architecture: str, seed: int) -> tuple[str, int]:
    draw = random.Random(f"{architecture} {seed}")
    kinds = [draw.choice(group) for group in TYPES[architecture]]
    kinds = [HALF if kind is BFLOAT and not has_bfloat() else kind for kind in kinds]
    functions = [function(draw, f"product{n}", kind) for n, kind in enumerate(kinds)]
    made = [call for n in range(len(kinds)) for call in calls(draw, f"product{n}")]
    main = "\n".join(["int main(void)", "{", *made, "return finish();", "}", ""])
    return "\n".join(['#include "products.h"', *functions, main]), len(made)


def built_for(cc, source, architecture: str, accelerator: str) -> Path:
    if accelerator == "cuda":
        number, present = int(re.sub(r"\D", "", architecture)), remembered_capabilities()[0]
        if present < number or (architecture.endswith("a") and present != number):
            pytest.skip(f"this GPU cannot run {architecture} code")
    flags = (f"-I{HELPERS}", "-Wno-tile-hint", "-lm", f"--offload-arch={architecture}")
    return cc.build(source, *flags)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("architecture", TYPES)
def test_random_products(cc, accelerator, architecture, seed):
    source, count = program(architecture, seed)
    simulator = {"OMP2PTX_SIM": f"check,arch={architecture.removesuffix('a')}"}
    result = cc.verify(built_for(cc, source, architecture, accelerator), accelerator, env=simulator)
    assert len(re.findall(r"launch on .*_tensor_", result.stderr)) == count, result.stderr[-4000:]


@pytest.mark.gpu
@pytest.mark.parametrize("architecture", TYPES)
def test_large_products(cc, architecture):
    if cc.sanitizer:
        pytest.skip("too large for compute-sanitizer")
    source = Path(__file__).with_name("large_products.c")
    log = cc.verify(built_for(cc, source, architecture, "cuda"), "cuda").stderr
    assert len(re.findall(r"launch on .*_tensor_", log)) == (6 if architecture == "sm_75" else 12)
