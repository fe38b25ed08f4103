"""Builds new functions in a nest's file, less what in that file would need other files."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree
from omp2ptx.frontend.toplevel import Chunk
from omp2ptx.frontend.unit import Unit
from omp2ptx.runtime import library

_DECLARE_TARGET = re.compile(r"\s*#\s*pragma\s+omp\s+((begin|end)\s+)?declare\s+target\b")
_COMPLAINT = re.compile(r"undefined reference to .*|(?<=error: ).*")


def text_for(unit: Unit, needed: Collection[tree.Function | tree.Variable]) -> str:
    """Other functions lose their bodies, and other variables their place on the device. Tables
    stay, since their sizes may matter, but what they name in other files may be missing."""
    names = {each.name for each in needed if isinstance(each, tree.Function) or each.file_scope}
    source, pieces, end = unit.source, [], 0
    for chunk in unit.chunks:
        if chunk.is_pragma and _DECLARE_TARGET.match(source.text, chunk.start, chunk.end):
            pieces.append(source.text[end : chunk.start])
            end = chunk.end
        elif _is_own_function(unit, chunk) and names.isdisjoint(chunk.names):
            pieces += [source.text[end : chunk.body_start], "{}", source.marker_text(chunk.end)]
            end = chunk.end
    lines = ["".join([*pieces, source.text[end:]]), "#pragma pack()"]
    lines += (f"#pragma weak {name}" for name in sorted(set(_foreign_names(unit)) - names))
    for name in sorted(names):
        symbol, declared = unit.find(name), unit.directives.declared.get(name)
        if isinstance(symbol, tree.Variable) and declared:
            lines.append(f"#pragma omp declare target({name})")
        is_own = any(_is_own_function(unit, chunk) for chunk in unit.chunks_declaring(name))
        if is_own and _is_foreign(symbol):  # an inline definition, which this makes external
            lines.append(f"extern __typeof__({name}) {name};")
    return "\n".join(lines)


def _is_own_function(unit: Unit, chunk: Chunk) -> bool:
    return chunk.body_start is not None and not unit.source.marker_at(chunk.start).system


def _foreign_names(unit: Unit) -> Iterator[str]:
    """Those in initialisers. The C library's are left out: a weak one might not be linked."""
    for chunk in unit.chunks:
        if chunk.body_start is None and chunk.names:
            start = unit.source.text.find("=", chunk.start, chunk.end)
            for token in unit.lexer.tokens(start, chunk.end) if start >= 0 else ():
                if _is_foreign(unit.find(token.value)) and not unit.library_function(token.value):
                    yield token.value


def _is_foreign(symbol: object) -> bool:
    """Whether it is for another file to define."""
    if isinstance(symbol, tree.Function):
        return symbol.external and (not symbol.definition or "inline" in symbol.attributes)
    return isinstance(symbol, tree.Variable) and not symbol.defined


def build(text: str, flags: Sequence[str]) -> library.Library:
    """A failure's message is one line: its places are in a text that the user never sees."""
    try:
        return library.compile(text, flags=[*flags, "-w", "-fvisibility=default", "-lm"])
    except CompileError as error:
        complaint = _COMPLAINT.search(error.message)
        raise CompileError(complaint[0] if complaint else error.message.strip()) from None
