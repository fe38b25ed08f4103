"""Finds tables that lack `const` but never change, from tokens alone, as host code is not typed."""

from __future__ import annotations

import re
from itertools import accumulate

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.lexer import NESTING
from omp2ptx.frontend.unit import Unit

_STEPS = ("++", "--")
_CHANGES = re.compile(r"\+\+|--|([-+*/%&|^]|<<|>>)?=")
_ENDS_VALUE = re.compile(r"(?!(return|else|do|__extension__)$)\w+|\]")


def never_changes(unit: Unit, variable: tree.Variable) -> bool:
    """Whether it is static, holds no pointer, and the file visibly only reads it."""
    if variable.external or not variable.at or types.holds_pointer(variable.type):
        return False
    name, text = re.compile(rf"\b{re.escape(variable.name)}\b"), unit.source.text
    for chunk in (chunk for chunk in unit.chunks if name.search(text, chunk.start, chunk.end)):
        tokens = unit.lexer.tokens(chunk.start, chunk.end)
        words = [token.value for token in tokens]
        for index, token in enumerate(tokens):
            if token.type == "PPPRAGMA" and name.search(token.value):
                return False
            is_use = token.value == variable.name and token.offset != variable.at.offset
            if is_use and not _is_read(words, index, variable.type):
                return False
    return True


def _is_read(words: list[str], index: int, type_: types.Type) -> bool:
    """Whether the name there leads to no array, and is the operand of no store or `&`."""
    before, after = index - 1, index + 1
    while True:
        if words[after] == "[" and isinstance(type_, types.Array):
            type_, after = type_.element, _unmatched(words, after + 1, 1) + 1
        elif words[after] == "." and isinstance(type_, types.Record):
            if not (path := type_.path_to(words[after + 1])):
                return False
            type_, after = path[-1].type, after + 2
        else:
            break
    leading = [word for word in words[max(0, index - 3) : index] if word not in ("(", "*")]
    if leading[-1:] == ["sizeof"]:
        return True
    while True:
        if words[before] == "(" and words[after] == ")":
            before, after = before - 1, after + 1
        elif words[after] in (",", ")") and (choice := _choice_around(words, before, after)):
            before, after = choice
        else:
            break
    if isinstance(type_, types.Array) or words[after] in (".", "["):
        return False
    is_asm_operand = words[before].endswith('"')
    follows_value = _ENDS_VALUE.fullmatch(words[before - 1])
    is_operand = words[before] in ("__real__", "__imag__", *_STEPS, *([] if follows_value else "&"))
    return not (is_asm_operand or is_operand or _CHANGES.fullmatch(words[after]))


def _choice_around(words: list[str], before: int, after: int) -> tuple[int, int] | None:
    """What stands before and after the `_Generic`, or the like, of which that is an operand."""
    opening = _unmatched(words, before, -1)
    if not opening or words[opening - 1] not in ("_Generic", "__builtin_choose_expr"):
        return None
    return opening - 2, _unmatched(words, after, 1) + 1


def _unmatched(words: list[str], start: int, direction: int) -> int:
    """The bracket, in that direction, of the pair that `start` lies in; or else 0."""
    places = range(start, len(words) if direction > 0 else 0, direction)
    depths = accumulate(direction * NESTING.get(words[place], 0) for place in places)
    return next((place for place, depth in zip(places, depths, strict=True) if depth < 0), 0)
