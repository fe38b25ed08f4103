"""Context selectors: which variant of a function or of a metadirective applies where."""

from __future__ import annotations

import platform
from dataclasses import dataclass, field

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, expressions, tree
from omp2ptx.frontend.directives import Directive
from omp2ptx.frontend.lexer import Token, split_at
from omp2ptx.frontend.scope import Checker

_DEVICE_TRAITS = {
    "kind": {"any", "nohost", "gpu"},
    "arch": {"nvptx", "nvptx64"},
    "isa": {"sm_75"},
    "vendor": {"nvidia"},
}
_HOST_TRAITS = {
    "kind": {"any", "host", "cpu"},
    "arch": {platform.machine()},
    "isa": set(),
    "vendor": set(),
}
_VENDORS = {"omp2ptx", "unknown"}


@dataclass
class Match:
    """A selector that fits, provided that its conditions hold when the program runs."""

    score: int = 1
    conditions: list[list[Token]] = field(default_factory=list)
    host_conditions: list[str] = field(default_factory=list)  # C text, about the target device
    directive: Directive | None = None


@dataclass(eq=False)
class Variant:
    """A function that stands in for another where its selector matches."""

    name: str
    directive: Directive
    selector: list[Token]


def match(checker: Checker, directive: Directive, selector: list[Token]) -> Match | None:
    """selector: (set '=' '{' (trait ('(' (score ':')? properties ')')?)* '}')*"""
    result = Match()
    for tokens in split_at(",", selector):
        words = [token.value for token in tokens]
        if words[1:3] != ["=", "{"] or words[-1] != "}":
            raise CompileError("expected a selector such as 'device={kind(gpu)}'", directive.at)
        traits = [(trait[0], trait[2:-1]) for trait in split_at(",", tokens[3:-1]) if trait]
        if words[0] not in _SETS:
            raise CompileError(f"unknown selector set '{words[0]}'", directive.locate(tokens[0]))
        for index, (name, inside) in enumerate(traits):
            if inside and inside[0].value == "score":
                score, inside = split_at(":", inside)[:2]
                result.score += constants.integer(
                    expressions.from_tokens(checker, score[1:]), "a score"
                )
                traits[index] = name, inside
        if not _SETS[words[0]](checker, directive, traits, result):
            return None
    return result


def choose_directives(checker: Checker, directive: Directive) -> list[Match]:
    """A metadirective's candidates, best first. The last, and only it, has no conditions."""
    candidates = []
    for selector, variant in directive.variants:
        if found := Match(score=0) if selector is None else match(checker, directive, selector):
            found.directive = variant
            candidates.append(found)
    candidates = [*sorted(candidates, key=lambda found: -found.score), Match()]
    last = next(
        i for i, found in enumerate(candidates) if not (found.conditions or found.host_conditions)
    )
    return candidates[: last + 1]


def best_variant(checker: Checker, name: str) -> Variant | None:
    best, best_score = None, 0
    for variant in checker.unit.directives.variants.get(name, ()):
        found = match(checker, variant.directive, variant.selector)
        if found and (found.conditions or found.host_conditions):
            raise CompileError(
                "a variant's selector must be known at compile time", variant.directive.at
            )
        if found and found.score > best_score:
            best, best_score = variant, found.score
    return best


def choose_variant(checker: Checker, function: tree.Function) -> tree.Function:
    variant = best_variant(checker, function.name)
    if variant is None:
        return function
    chosen = checker.unit.find(variant.name)
    if not isinstance(chosen, tree.Function):
        raise CompileError(f"'{variant.name}' is not a function", variant.directive.at)
    return chosen


_Traits = list[tuple[Token, list[Token]]]


def _properties(tokens: list[Token]) -> set[str]:
    return {token.value.strip('"') for token in tokens if token.value != ","}


def _construct(checker: Checker, directive: Directive, traits: _Traits, result: Match) -> bool:
    around, position = checker.constructs, len(checker.constructs)
    for name, _ in reversed(traits):
        position = next((p for p in reversed(range(position)) if around[p] == name.value), -1)
        if position < 0:
            return False
        result.score += 1 << position
    return True


def _device(checker: Checker, directive: Directive, traits: _Traits, result: Match) -> bool:
    known = _HOST_TRAITS if checker.on_host else _DEVICE_TRAITS
    for name, inside in traits:
        if name.value == "device_num":
            continue
        if name.value not in known:
            raise CompileError(f"unknown device trait '{name.value}'", directive.locate(name))
        if not _properties(inside) & known[name.value]:
            return False
        result.score += 1 << len(checker.constructs) + list(known).index(name.value)
    return True


def _target_device(checker: Checker, directive: Directive, traits: _Traits, result: Match) -> bool:
    if not checker.on_host:
        return _device(checker, directive, traits, result)
    number = next((directive.text_of(t) for name, t in traits if name.value == "device_num"), None)
    number = number or "__omp2ptx_default_device()"
    fits_host = _device(checker, directive, traits, result)
    fits_device = _device(Checker(checker.unit), directive, traits, Match())
    if fits_host != fits_device:
        is_device = f"((unsigned)({number}) < (unsigned)__omp2ptx_device_count())"
        result.host_conditions.append(is_device if fits_device else f"!{is_device}")
    return fits_host or fits_device


def _implementation(checker: Checker, directive: Directive, traits: _Traits, result: Match) -> bool:
    required = checker.unit.directives.requirements
    for name, inside in traits:
        offered = {"vendor": _VENDORS, "extension": set(), "requires": set(required)}.get(
            name.value
        )
        if offered is None:  # a requirement named as a trait
            if name.value not in required or _properties(inside) - {required[name.value]}:
                return False
        elif not _properties(inside) & offered:
            return False
    return True


def _user(checker: Checker, directive: Directive, traits: _Traits, result: Match) -> bool:
    for name, inside in traits:
        if name.value != "condition" or not inside:
            raise CompileError("expected 'user={condition(expression)}'", directive.locate(name))
        value = constants.evaluate(expressions.from_tokens(checker, inside))
        if value is None:
            result.conditions.append(inside)
        elif not value:
            return False
    return True


_SETS = {
    "construct": _construct,
    "device": _device,
    "target_device": _target_device,
    "implementation": _implementation,
    "user": _user,
}
