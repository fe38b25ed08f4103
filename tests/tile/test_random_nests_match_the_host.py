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


def between(draw: random.Random, counter: str, size: str, others: str) -> str:
    """Of a loop, upwards or downwards, whose ends may move with other counters."""

    def end(usual: str) -> str:
        other = draw.choice(others)
        moved = draw.choice([other, other, f"{size} - {other}"])
        return draw.choice([usual, f"{moved} + {draw.choice([0, 0, 0, 1, -1, 4, -9, 18])}"])

    first, last = end("0"), end(f"{size} - 1")
    if draw.random() < 0.2:
        return f"for (int {counter} = {last}; {counter} >= {first}; {counter}--)"
    type_ = draw.choice(["int", "long"])
    return f"for ({type_} {counter} = {first}; {counter} <= {last}; {counter}++)"


def triangular(draw: random.Random) -> tuple[str, str]:
    sizes = dict(zip("ijk", ("m", "n", "depth"), strict=True))
    left, right, target = (element(draw, *names) for names in ("xik", "ykj", "zij"))
    clauses = f"{tiles(draw, *[(8, 16, 32)] * 3)} stages({draw.randint(1, 4)})"
    order = draw.choice(["ijk", "ijk", "jik", "ikj", "kij", "jki", "kji"])
    loops = [f"for (int {c} = 0; {c} < {sizes[c]}; {c}++)" for c in order]
    for place in draw.choice([(2,), (2,), (1,), (1, 2)]):
        loops[place] = between(draw, order[place], sizes[order[place]], order[:place])
    if order[2] != "k" or draw.random() < 0.3:
        return clauses, f"{' '.join(loops)} {target} {draw.choice(['+=', '='])} {left} * {right};"
    step = draw.choice([f"sum * 3 + {left} - {right} + k", f"sum + {left} * {right}"])
    body = f"unsigned sum = j; {loops[2]} sum = {step}; {target} = sum + i;"
    return clauses, f"{loops[0]} {loops[1]} {{ {body} }}"


def several_sums(draw: random.Random) -> tuple[str, str]:
    target = element(draw, "z", "i", "j")

    def fold() -> str:
        left, right = element(draw, "x", "i", "k"), element(draw, "y", "k", "j")
        loop = header(draw, "k", draw.choice(["depth", "depth", "n"]))
        loop = draw.choice([loop, loop, "for (size_t k = depth; k--;)"])
        term = draw.choice([f"{left} * {right}"] * 3 + [f"{left} * i"])
        return f"{loop} {draw.choice(['sum', 'other', target])} += {term};"

    others = [
        "for (int k = 0; k < 3; k++) sum = sum * 5 + y[j + k];",
        "for (int k = 0; k < depth; k++) other = other * 3 + k;",
        "while (other > 99999) other /= 1000;",
        f"{{ unsigned kept = sum + i; {fold()} sum ^= kept; }}",
        f"{target} -= sum;",
    ]
    parts = draw.sample([fold(), fold(), *draw.sample(others, 2)], 4)
    body = f"unsigned sum = x[i], other = j; {' '.join(parts)} {target} += sum * 7 + other;"
    loops = f"{header(draw, 'i', 'm')} {header(draw, 'j', 'n', draw.choice([None, None, 'i']))}"
    return f"sizes(16, 16) stages({draw.randint(1, 3)})", f"{loops} {{ {body} }}"


def convolution(draw: random.Random) -> tuple[str, str]:
    """Of `depth` channels, with taps and channels left out in various ways."""
    source = "x[(long)k * x_stride + j + t]"
    weight = draw.choice(["y[(i * depth + k) * 3 + t + 1]", "y[(long)i * y_stride + k - t]"])
    loops = [header(draw, "k", "depth"), "for (int t = -1; t <= 1; t++)"]
    outer, inner = draw.sample(loops, 2)
    tests = ["1", "j + t >= 0 && j + t < n", "(unsigned)(j + t) < n", "k <= i", "(k + j) % 3"]
    test = draw.choice([*tests, f"{weight} > 1", "x_stride & 1"])
    step = draw.choice(
        [f"sum += {source} * {weight};"] * 3 + [f"sum = sum * 3 + {source} - {weight};"]
    )
    inside = draw.choice([f"if ({test}) {step}", f"{{ if (!({test})) continue; {step} }}"])
    early = "k != i" if outer is loops[0] else "j + t >= 0"
    guard = draw.choice(["", f"if ({early})", f"if (!({early})) continue;"])
    body = f"unsigned sum = 1; {outer} {{ {guard} {inner} {inside} }} z[i * z_stride + j] = sum;"
    clauses = f"sizes(16, {draw.choice([16, 32])}) stages({draw.randint(1, 3)})"
    return clauses, f"{header(draw, 'i', 'm')} {header(draw, 'j', 'n')} {{ {body} }}"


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
    kinds = (irregular, irregular, product, stencil, row, columns)
    nests = [make(draw) for make in (*kinds, triangular, several_sums, convolution)]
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
