"""Small inputs for the parsers, cut from the project's own tests."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from omp2ptx.frontend import toplevel
from omp2ptx.frontend.lexer import Lexer
from omp2ptx.frontend.preprocess import preprocess
from omp2ptx.resources import host_compiler
from tests.sim.conformance import cases, copies, harness, products
from tests.sim.conformance.forms import FAMILIES

ROOT = Path(__file__).parents[2]
PROGRAMS = sorted([*ROOT.glob("tests/programs/**/*.c"), *ROOT.glob("samples/*.c")])
MARKER = '\n# 1 "mutant.c"\n'


@cache
def excerpts(path):
    """For each function with directives, a Source of it and of all that it names.

    What comes from system headers is first, and then MARKER.
    """
    source = preprocess(host_compiler(), str(path))
    chunks = toplevel.split(Lexer(source))
    texts = {chunk: source.text[chunk.start : chunk.end] for chunk in chunks}
    declaring = {}
    for chunk in chunks:
        for name in chunk.names + chunk.enumerators + chunk.tags:
            declaring.setdefault(name, []).append(chunk)
    found = []
    for function in (chunk for chunk in chunks if chunk.has_pragmas):
        pending, kept = [function, *(chunk for chunk in chunks if chunk.is_pragma)], set()
        while pending:
            if (chunk := pending.pop()) not in kept:
                kept.add(chunk)
                pending += [
                    c for w in re.findall(r"\w+", texts[chunk]) for c in declaring.get(w, ())
                ]
        parts = {True: [], False: []}
        for chunk in sorted(kept, key=lambda chunk: chunk.start):
            text = re.sub(r"(?m)^# \d.*\n", "", texts[chunk])
            parts[source.marker_at(chunk.start).system].append(text)
        text = '# 1 "system.h" 3\n' + MARKER.join("\n".join(parts[each]) for each in (True, False))
        if function.names != ["main"] or not found:
            found.append(replace(source, text=text + "\n"))
    return found


@cache
def modules():
    """Lists of functions that each give a module's text, and the part that sets it apart."""
    plain = [
        [lambda form=form: (harness.module_text([form]), form.code) for form in forms]
        for forms in FAMILIES.values()
    ]
    families = (products.matrix_moves, products.warp_products, products.warpgroup_products)
    targets = dict.fromkeys((*families, copies.copies), "sm_90a")
    targets[products.tensor_products] = "sm_100a"
    return plain + [
        [lambda c=c, t=target: (cases.module_text([c], t), c.body.strip("\n")) for c in family()]
        for family, target in targets.items()
    ]
