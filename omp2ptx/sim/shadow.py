"""How undefined bits pass from an instruction's operands to its result, under `check`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from omp2ptx.sim.builder import Builder, Value, literal
from omp2ptx.sim.interface import CONSTANTS, constant

COMPUTED = CONSTANTS["ORIGIN_COMPUTED"]
UNTOUCHED = CONSTANTS["ORIGIN_UNTOUCHED"]


class Shadow(NamedTuple):
    """The undefined bits of a value, and where they came from. Both are zero, or neither is."""

    mask: Value
    origin: Value

    @property
    def is_clean(self) -> bool:
        """Whether it is known to be so at translation."""
        return self.origin.text == "0"


def clean(width: int) -> Shadow:
    return Shadow(literal(0, width), literal(0, 32))


def worst_origin(code: Builder, shadows: Sequence[Shadow]) -> Value:
    origins = [shadow.origin for shadow in shadows if not shadow.is_clean]
    return reduce(lambda a, b: code.extreme("ugt", a, b), origins) if origins else literal(0, 32)


def with_mask(code: Builder, mask: Value, origin: Value) -> Shadow:
    if origin.text == "0":
        return clean(mask.width)
    return Shadow(mask, code.select(code.compare("ne", mask, 0), origin, 0))


def computed(code: Builder, mask: Value, shadows: Sequence[Shadow]) -> Shadow:
    return with_mask(code, mask, code.apply("or", worst_origin(code, shadows), COMPUTED))


def mixed(code: Builder, shadows: Sequence[Shadow], width: int) -> Shadow:
    """Any undefined bit spoils the whole result."""
    origin = worst_origin(code, shadows)
    if origin.text == "0":
        return clean(width)
    spoiled = code.compare("ne", origin, 0)
    mask = code.select(spoiled, literal(-1, width), 0)
    return Shadow(mask, code.select(spoiled, code.apply("or", origin, COMPUTED), 0))


def merged(code: Builder, a: Shadow, b: Shadow) -> Shadow:
    if a.is_clean or b.is_clean:
        return b if a.is_clean else a
    return Shadow(code.apply("or", a.mask, b.mask), worst_origin(code, [a, b]))


def spliced(code: Builder, mask: Value, shadows: Sequence[Shadow]) -> Shadow:
    """Setting a bit-field reads the word around it, which may well have nothing in it yet."""
    return with_mask(code, mask, code.apply("and", worst_origin(code, shadows), ~UNTOUCHED))


def exact_mask(code: Builder, rule: str, values: Sequence[Value], masks: Sequence[Value]) -> Value:
    """By one of the rules of sim_propagate, for two operands."""
    mask = code.call("sim_propagate", constant("RULE", rule), *values, *masks)
    return code.resize(mask, values[0].width)


def resized(code: Builder, shadow: Shadow, width: int, signed: bool = False) -> Shadow:
    if shadow.is_clean:
        return clean(width)
    mask = code.resize(shadow.mask, width, signed)
    if width < shadow.mask.width:
        return with_mask(code, mask, shadow.origin)
    return Shadow(mask, shadow.origin)
