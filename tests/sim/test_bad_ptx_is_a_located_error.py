"""PTX that is malformed or not modelled is refused by name and line, never with a traceback."""

import random
import re

import pytest
from llvmlite import binding as llvm

from omp2ptx.sim.module import translate
from omp2ptx.sim.syntax import PtxError
from tests.sim.conformance.forms import FAMILIES
from tests.sim.conformance.harness import module_text

ROUNDS = 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("vadd.u32.u32.u32 r0, r1, r2;", "does not model the instruction 'vadd.u32.u32.u32'"),
        ("add.strange.s32 r0, r1, r2;", "does not model the instruction 'add.strange.s32'"),
        ("add.s32 r0, r1;", "'add.s32' cannot take 2 operands"),
        ("mov.b32 r9, 1;", "the register 'r9' is not declared"),
        ("mov.u32 r0, %pm7;", "'%pm7' is not declared"),
        ("bra nowhere;", "there is no label 'nowhere'"),
        ("call absent;", "the function 'absent' is not defined"),
        ("add.s32 r0, r1 r2;", "expected ',' or ';' before 'r2'"),
        ("{" * 100 + "}" * 100, "blocks nest more than 64 deep"),
    ],
)
def test_the_error_names_the_line(snippets, line, message):
    report = snippets.report(line)
    assert report.startswith("PTX line 13: error: ")
    assert message in report


@pytest.mark.parametrize("seed", range(4))
def test_mutated_ptx_translates_or_is_refused(seed):
    choose = random.Random(seed)
    forms = [form for family in FAMILIES.values() for form in choose.sample(family, 15)]
    vocabulary = re.findall(r"\.?\w+|\S", " ".join(form.code for form in forms) + module_text([]))
    outcomes = set()
    for form in forms * ROUNDS:
        text = module_text([form])
        start = text.index(form.code) if choose.random() < 0.7 else 0
        stop = start + len(form.code) if start else len(text)
        word = choose.choice(list(re.compile(r"\.?\w+|\S").finditer(text, start, stop)))
        other = choose.choice(vocabulary)
        replacement = choose.choice(["", other, other, word[0] + other, f"{word[0]} {word[0]}"])
        mutant = text[: word.start()] + replacement + text[word.end() :]
        try:
            ir = translate(mutant.encode(), checked=seed & 1 > 0, stepped=seed & 2 > 0)
        except PtxError:
            outcomes.add("refused")
        else:
            llvm.parse_assembly(ir).verify()
            outcomes.add("translated")
    assert outcomes == {"refused", "translated"}
