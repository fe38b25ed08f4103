"""Random nests, sizes, strides, alignments, overlaps and tiles agree with the host compiler.

The elements are unsigned, so every order of a sum gives the same bits. The environment variable
TILE_SEEDS=first:end tries more seeds.
"""

from __future__ import annotations

import os
import random
from pathlib import Path

import pytest

HELPERS = Path(__file__).resolve().parents[1] / "programs" / "tile"
SEEDS = range(*map(int, os.environ.get("TILE_SEEDS", "0:2").split(":")))
SIZES = (0, 1, 2, 3, 7, 16, 17, 20, 31, 32, 36, 37)
MARGIN = 2000  # elements before each array, for subscripts that go backwards


def header(draw: random.Random, counter: str, size: str, outer: str | None = None) -> str:
    """Of a loop within 0 and `size`, or nearly."""
    forms = [
        f"int {counter} = 0; {counter} < {size}; {counter}++",
        f"long {counter} = 1; {counter} <= {size} - 2; ++{counter}",
        f"unsigned {counter} = 0; {counter} < {size}; {counter}++",
    ]
    if outer is not None:
        forms += [
            f"int {counter} = {size} - 1; {counter} >= 0; {counter}--",
            f"int {counter} = 1; {counter} < {size}; {counter} += 3",
        ]
    if outer:
        forms += [
            f"int {counter} = {outer}; {counter} < {size}; {counter}++",
            f"int {counter} = 0; {counter} <= {outer}; {counter}++",
        ]
    return f"for ({draw.choice(forms)})"


def element(draw: random.Random, array: str, first: str, second: str) -> str:
    row, column = draw.sample([first, second], 2)
    return f"{array}[(long){row} * {array}_stride + {column}]"


def tiles(draw: random.Random, *choices: tuple[int, ...]) -> str:
    return f"sizes({', '.join(str(draw.choice(sizes)) for sizes in choices)})"


def irregular(draw: random.Random) -> tuple[str, str]:
    def subscript(counters: str) -> str:
        terms = [
            f"(long){c} * {draw.choice(['0', '1', '1', '-1', '2', 'x_stride'])}" for c in counters
        ]
        value = " + ".join([*terms, str(draw.randint(-2, 2))])
        return draw.choice(["{}", "{}", "({}) / 2", "({}) % (n + 1)", "labs({})"]).format(value)

    guard = draw.choice(
        ["1", "i != j", "j % 2", "i + j < m || j == 3", f"y[{subscript('ij')}] & 1"]
    )
    target = element(draw, "z", "i", "j")
    loops = f"{header(draw, 'i', 'm', '')} {header(draw, 'j', 'n', 'i')}"
    inner = draw.choice([header(draw, "k", "depth", "j"), "for (int k = 0; k < 2; k++)"])
    update = f"{target} {draw.choice(['=', '+=', '^='])} x[{subscript('ijk')}] + k;"
    return "", f"{loops} if ({guard}) {inner} {update}"


def product(draw: random.Random) -> tuple[str, str]:
    loops = {c: header(draw, c, size) for c, size in zip("ijk", ("m", "n", "depth"), strict=True)}
    left, right, target = (element(draw, *names) for names in ("xik", "ykj", "zij"))
    clauses = f"{tiles(draw, *[(16, 20, 32)] * 3)} stages({draw.randint(1, 4)})"
    if draw.random() < 0.5:
        order = " ".join(draw.sample(list(loops.values()), 3))
        return clauses, f"{order} {target} += {left} * {right};"
    step = draw.choice(
        [f"sum * 3 + {left} - {right}", f"{left} + {right} < sum ? {left} + {right} : sum"]
    )
    loops["j"] = header(draw, "j", "n", draw.choice([None, "i"]))
    body = f"unsigned sum = y[j]; {loops['k']} sum = {step}; {target} = sum + i;"
    return clauses, f"{loops['i']} {loops['j']} {{ {body} }}"


def stencil(draw: random.Random) -> tuple[str, str]:
    reads = [
        f"x[((long)i + {draw.randint(-2, 2)}) * x_stride + j + {draw.randint(-3, 3)}]"
        for _ in range(draw.choice([1, 7]))
    ]
    value = " + 3 * ".join([*reads, element(draw, "y", "i", "j")])
    loops = f"{header(draw, 'i', 'm')} {header(draw, 'j', 'n')}"
    update = f"z[(long)i * z_stride + j] {draw.choice(['=', '-='])} {value};"
    return tiles(draw, (1, 5, 16, 32), (16, 33, 64)), f"{loops} {update}"


def row(draw: random.Random) -> tuple[str, str]:
    loop, value = header(draw, "j", "n", draw.choice([None, "i"])), "x[(long)i * x_stride + j]"
    fold = draw.choice([f"total += {value};", f"if ({value} > total) total = {value};"])
    ending = draw.choice([f"{loop} z[(long)i * z_stride + j] = {value} - total;", "z[i] ^= total;"])
    body = f"unsigned total = y[i]; {loop} {fold} {ending}"
    return tiles(draw, (1,), (32, 64, 128)), f"{header(draw, 'i', 'm', '')} {{ {body} }}"


def columns(draw: random.Random) -> tuple[str, str]:
    loops = [header(draw, "i", "5 * m", ""), header(draw, "j", "n")]
    update = f"z[j] {draw.choice(['+=', '^=', '*='])} x[(long)i * n + j] | y[i];"
    return "", f"{' '.join(draw.sample(loops, 2))} {update}"


def arguments(draw: random.Random) -> str:
    is_aligned = draw.random() < 0.4
    sizes = [draw.choice((16, 20, 36) if is_aligned else SIZES) for _ in range(3)]
    strides = [40 if is_aligned else draw.choice((40, 41, 43, 43, 80, sizes[1], 5)) for _ in "xyz"]
    arrays = draw.choice(["abc", "abc", "abc", "aac", "cbc", "ccc"])
    shifts = [draw.choice((0, 4, 40) if is_aligned else (0, 0, 1, 3, 40, 1700)) for _ in "xyz"]
    pointers = [f"{array} + {MARGIN + shift}" for array, shift in zip(arrays, shifts, strict=True)]
    return ", ".join(map(str, [*sizes, *pointers, *strides]))


def program(seed: int) -> str:
    draw = random.Random(seed)
    nests = [make(draw) for make in (irregular, irregular, product, stencil, row, columns)]
    compared = "\n".join(f"    COMPARE({clauses}, {nest});" for clauses, nest in nests)
    calls = "\n".join(f"    nests({arguments(draw)});" for _ in range(10))
    return f"""#define ELEMENT unsigned
#define ROOM 16000
#include "compare.h"
static void nests(int m, int n, int depth, unsigned *x, unsigned *y, unsigned *z,
                  int x_stride, int y_stride, int z_stride)
{{
{compared}
}}
int main(void)
{{
{calls}
    return finish();
}}
"""


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nests(cc, accelerator, seed):
    built = cc.build(program(seed), f"-I{HELPERS}", "-Wno-tile-hint", "-O0", "-lm")
    cc.verify(built, accelerator)
