"""Finds tables that lack `const` but never change, from tokens alone, as host code is not typed."""

from __future__ import annotations

import re

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.unit import Unit

_STEPS = ("++", "--")
_CHANGES = re.compile(r"\+\+|--|([-+*/%&|^]|<<|>>)?=")


def never_changes(unit: Unit, variable: tree.Variable) -> bool:
    """Whether it is a static number, or array of numbers, that the file visibly only reads."""
    rank, type_ = 0, variable.type
    while isinstance(type_, types.Array):
        rank, type_ = rank + 1, type_.element
    if variable.external or not variable.at or not isinstance(type_, types.Arithmetic):
        return False
    name, text = re.compile(rf"\b{re.escape(variable.name)}\b"), unit.source.text
    for chunk in (chunk for chunk in unit.chunks if name.search(text, chunk.start, chunk.end)):
        tokens = unit.lexer.tokens(chunk.start, chunk.end)
        words = [token.value for token in tokens]
        for index, token in enumerate(tokens):
            if token.type == "PPPRAGMA" and name.search(token.value):
                return False
            is_use = token.value == variable.name and token.offset != variable.at.offset
            if is_use and not _is_read(words, index, rank):
                return False
    return True


def _is_read(words: list[str], index: int, rank: int) -> bool:
    """Whether the name there has all its subscripts, and is the operand of no store or `&`."""
    before, after = index - 1, index + 1
    for _ in range(rank):
        if words[after] != "[":
            return False
        depth, after = 1, after + 1
        while depth:
            depth += (words[after] == "[") - (words[after] == "]")
            after += 1
    while words[before] == "(" and words[after] == ")":
        before, after = before - 1, after + 1
    is_asm_operand = words[before].endswith('"')
    is_operand = words[before] in ("&", "__real__", "__imag__", *_STEPS)
    return not (is_asm_operand or is_operand or _CHANGES.fullmatch(words[after]))
