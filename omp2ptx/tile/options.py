"""The clauses that only `#pragma tile` has."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import clauses, constants, expressions, limits, tree
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.frontend.lexer import Token, split_at
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.unit import Unit
from omp2ptx.tile.nest import Nest
from omp2ptx.tile.polynomials import Index

STAGES = "stages"
# The other choices of a product on tensor cores, which `autotune` can be given values for.
SWITCHES = ("cluster", "split", "alternate", "persistent", "band", "bulk_store")
Key = Index | str  # what a size is of: an index, STAGES or one of SWITCHES


@dataclass
class Options:
    fixed: dict[Key, int] = field(default_factory=dict)
    candidates: dict[Key, list[int]] = field(default_factory=dict)
    tunes: bool = False
    tf32: bool = False
    in_order: bool = False  # each floating-point accumulation keeps its source order
    is_sparing: bool = False  # a contraction has one kernel, for any launch, to keep builds short


def name_of(key: Key) -> str:
    return key if isinstance(key, str) else key.name


def read(unit: Unit, directive: Directive, construct: tree.Construct, nest: Nest) -> Options:
    options = Options(tf32=bool(construct.clause("precision")))
    if clause := construct.clause("sizes"):
        if len(clause.values) > len(nest.indices):
            message = (
                f"'sizes' has more sizes than the nest has counted loops ({len(nest.indices)})"
            )
            raise CompileError(message, clause.at)
        for index, value in zip(nest.indices, clause.values, strict=False):
            options.fixed[index] = _size(value, "sizes")
    if stages := construct.value(STAGES):
        options.fixed[STAGES] = _size(stages, STAGES)
    for syntax in (clause for clause in directive.clauses if clause.name == "autotune"):
        options.tunes = True
        for tokens in (part for whole in syntax.arguments for part in split_at(",", whole)):
            options.candidates |= _candidates(unit, directive, syntax, tokens, nest)
        lists = {name_of(key): sizes for key, sizes in options.candidates.items()}
        limits.CANDIDATES.require(prod(map(len, lists.values())), syntax.at)
    return options


def _size(value: tree.Expr, clause: str) -> int:
    limits.TILE_SIZE.require(size := clauses.positive_constant(value, clause), value.at)
    return size


def _candidates(
    unit: Unit, directive: Directive, clause: ClauseSyntax, tokens: list[Token], nest: Nest
) -> dict[Key, list[int]]:
    """name 'in' '{' constant (',' constant)* '}'"""
    words = [token.value for token in tokens]
    lists = split_at(",", tokens[3:-1])
    if len(words) < 5 or words[1:3] != ["in", "{"] or words[-1] != "}" or not all(lists):
        raise CompileError("expected 'autotune(counter in {size, ...}, ...)'", clause.at)
    keys: list[Key] = [loop.index for loop in nest.loops if loop.index and loop.name == words[0]]
    if not keys and words[0] not in (STAGES, *SWITCHES):
        message = f"'{words[0]}' is neither a counter of this nest nor '{STAGES}'"
        message += f", nor one of {', '.join(SWITCHES)}"
        raise CompileError(message, directive.locate(tokens[0]))
    checker = Checker(unit)
    values = []
    for part in lists:
        value = expressions.from_tokens(checker, part)
        is_off = not keys and words[0] in SWITCHES and constants.evaluate(value) == 0
        values.append(0 if is_off else _size(value, "autotune"))
    return {key: list(dict.fromkeys(values)) for key in keys or [words[0]]}
