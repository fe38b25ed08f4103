"""What the host's version of a file needs outside its functions' directives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from omp2ptx.diagnostics import Diagnostic
from omp2ptx.frontend import clauses, host, tree, types
from omp2ptx.frontend.host import HostDirective
from omp2ptx.frontend.lexer import split_at
from omp2ptx.frontend.printer import quote
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.selectors import Variant
from omp2ptx.frontend.toplevel import Chunk
from omp2ptx.frontend.unit import Unit
from omp2ptx.offload import advice
from omp2ptx.offload.device_code import DeviceCode

_Edit = tuple[int, int, str]


def edits(unit: Unit, found: list[HostDirective], warnings: list[Diagnostic]) -> Iterator[_Edit]:
    directives = unit.directives
    yield from ((chunk.start, chunk.end, "") for chunk in directives.removed)
    allocated = [variable for node in host.flatten(found) for variable in node.allocated]
    for directive in directives.others:
        if directive.name == "error":
            warnings += advice.for_error(clauses.check(Checker(unit), directive))
        elif directive.name == "allocate":
            allocated += clauses.listed_variables(Checker(unit), directive)
    for variable in dict.fromkeys(allocated):
        if variable.aligned and variable.at:
            offset = variable.at.offset
            yield offset, offset, f"__attribute__((aligned({variable.aligned}))) "
    for chunk in unit.chunks:
        if chunk.has_pragmas and any(chunk.start <= node.at.offset < chunk.end for node in found):
            yield from _without_register(unit, chunk)
    for chunk, variants in directives.variant_bases.items():
        pragmas = "".join(_variant_pragma(unit, variant) for variant in variants)
        yield chunk.start, chunk.start, pragmas + unit.source.marker_text(chunk.start)
    for chunk, variant in directives.variant_bodies.items():
        yield from _variant_body(unit, chunk, variant)


def _without_register(unit: Unit, chunk: Chunk) -> Iterator[_Edit]:
    """The shim takes addresses of variables. The keyword stays where it is more than a hint: with
    a named register, and as the only specifier."""
    if not re.search(r"\bregister\b", unit.source.text[chunk.start : chunk.end]):
        return
    tokens = unit.lexer.tokens(chunk.start, chunk.end)
    for index, token in enumerate(tokens):
        if token.value != "register":
            continue
        rest = [t.value for t in takewhile(lambda t: t.value not in ";{", tokens[index + 1 :])]
        stands_alone = tokens[index + 1].type == "ID" and rest[1:2] in ([], [","], ["="], [")"])
        if not stands_alone and not {"asm", "__asm", "__asm__"} & set(rest):
            yield token.offset, token.end, " " * len(token.value)


def _variant_body(unit: Unit, chunk: Chunk, variant: Variant) -> Iterator[_Edit]:
    """A definition in `begin declare variant` becomes a static function of another name, and then
    a `declare variant` of the base function."""
    text, resume = unit.source.text, unit.source.marker_text(chunk.end)
    if not host.is_for_host(unit, variant):
        yield chunk.start, chunk.end, resume
        return
    base = variant.name.rpartition("__variant")[0]
    name = next(t for t in unit.lexer.tokens(chunk.start, chunk.end) if t.value == base)
    result = re.sub(r"\b(extern|static|inline)\b", "", text[chunk.start : name.offset])
    yield chunk.start, name.end, f"static {result}{variant.name}"
    is_static = re.search(r"\bstatic\b", text[chunk.start : name.offset])
    prototype = f"{'static ' if is_static else ''}{result}{text[name.offset : chunk.body_start]};"
    yield chunk.end, chunk.end, _variant_pragma(unit, variant) + prototype + resume


def _variant_pragma(unit: Unit, variant: Variant) -> str:
    """The host compiler picks among variants itself, but for those of `dispatch`. Only the
    `construct` set is left to decide by now."""
    if any(t.value == "dispatch" for t in variant.selector) or not host.is_for_host(unit, variant):
        return ""
    around = [
        " ".join(token.value for token in tokens[3:-1])
        for tokens in split_at(",", variant.selector)
        if tokens[0].value == "construct"
    ]
    selector = f"construct={{{', '.join(around)}}}" if around else "user={condition(1)}"
    return f"\n#pragma omp declare variant({variant.name}) match({selector})\n"


def registration(code: DeviceCode) -> str:
    """A constructor that tells the runtime of the unit's globals and requirements."""
    if code.is_empty and not code.unit.directives.requirements:
        return ""
    entries = [
        _entry(variable, f"sizeof {variable.name}", known.symbol, "LINK" * known.by_reference)
        for variable, known in code.globals.items()
        if (variable.defined or known.by_reference)
        and not known.is_local
        and types.is_complete(variable.type)
    ]
    entries += [_entry(f, "0", holder, "INDIRECT") for f, holder in code.indirect_functions.items()]
    required = {
        "MEMORY": code.unified_memory,
        "ADDRESS": "unified_address" in code.unit.directives.requirements,
    }
    flags = (f"OMP2PTX_REQUIRES_UNIFIED_{name}" for name, needed in required.items() if needed)
    requirements = " | ".join(flags) or "0"
    listed = ", ".join(entries) or "{0}"
    return f"""
static const struct omp2ptx_global __omp2ptx_globals[] = {{{listed}}};
static const struct omp2ptx_unit __omp2ptx_unit = {{
    sizeof __omp2ptx_unit, OMP2PTX_ABI_VERSION, {quote(code.unit.source.path)},
    {requirements}, {len(entries)}, __omp2ptx_globals}};
__attribute__((constructor(101), no_profile_instrument_function))
static void __omp2ptx_start(void)
{{ __omp2ptx_register(&__omp2ptx_unit); }}
"""


def _entry(symbol: tree.Variable | tree.Function, size: str, device_name: str, flag: str) -> str:
    flags = f"OMP2PTX_GLOBAL_{flag}" if flag else "0"
    return (
        f"{{(void *)&{symbol.name}, {size}, {quote(device_name)}, {quote(symbol.name)}, {flags}}}"
    )
