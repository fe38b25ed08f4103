"""Evaluates the lengths of array parameters, which `omp2ptx.frontend.prototypes` describes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

Evaluator = Callable[[Sequence[Any]], int]


def _quotient(left: int, right: int) -> int:
    """Towards zero, as in C. What C leaves undefined asks for no elements."""
    return right and (abs(left) // abs(right)) * (-1 if (left < 0) != (right < 0) else 1)


_OPERATORS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "%": lambda left, right: left - right * _quotient(left, right),
    "<<": lambda left, right: left << right if 0 <= right < 64 else 0,
    ">>": lambda left, right: left >> right if 0 <= right < 64 else 0,
    "?": lambda condition, then, otherwise: then if condition else otherwise,
    "elements": lambda *lengths: math.prod(lengths) if min(lengths) > 0 else 0,
}


def evaluator(length: int | list[Any], places: Sequence[int]) -> Evaluator:
    """It takes the items of a frame; `places` has the index there of each parameter."""
    if isinstance(length, int):
        return lambda items: length
    name, *operands = length
    if name == "parameter":
        return operator.itemgetter(places[operands[0]])
    apply, parts = _OPERATORS[name], [evaluator(operand, places) for operand in operands]
    return lambda items: apply(*[part(items) for part in parts])
